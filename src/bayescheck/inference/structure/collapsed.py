"""A user's model with its discrete unknowns summed out, and then its effects integrated out."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from math import log, pi
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks
from bayescheck.inference.approximations.lattice import Lattice, hashed, pick
from bayescheck.inference.density import Opaque
from bayescheck.inference.structure.peaks import DIFFERENCE, RESOLUTION, Newton, Peaks, Plates
from bayescheck.inference.structure.predictions import Completion
from bayescheck.inference.structure.summing import Summation
from bayescheck.inference.structure.terms import TermGraph, Terms, Treatment
from bayescheck.inference.targets.base import Integrated, Target
from bayescheck.inference.targets.program import ProgramTarget

MOST_STEPS, SEARCH_STEPS = 20, 10
# What Newton's next step may leave to be gained: before a lattice is laid, and for a search.
ROUGH, FINE = 0.2, 1e-6
ONE_STEP = 1e3  # the same, where the step is exact but for rounding
RESTARTS, DECADES = 16, (0.5, 6)  # of their distances from a plate's peak, in its sds
ABSURD = 50.0  # a log density this far above its plate's peak
FAR = 5.0  # sds from a plate's peak, beyond which its lattice has no nodes to speak of


class Completed(NamedTuple):
    """Points of the whole model, and the log density that they should have there."""

    points: Floats
    logps: Floats


class Collapsed(Target, Opaque):
    """The coordinates are the outer ones of `core`, which is the model without its predictions.

    With none, a standard normal one stands in. The one variate seeds the draw of all the rest.
    """

    latent = 1

    def __init__(
        self,
        core: ProgramTarget,
        graph: TermGraph,
        treatments: Integers,
        summation: Summation | None,
    ) -> None:
        self.core, self.model, self.summation = core, core.model, summation
        self.columns = {
            treatment: np.flatnonzero(treatments == treatment) for treatment in Treatment
        }
        self._terms = Terms(graph, treatments, len(summation.states) if summation else 1)
        axes = self.columns[Treatment.OUTER]
        self.outer = tuple(core.outer[axis] for axis in axes)
        self.start = core.start[axes] if self.outer else np.zeros(1)
        self.integers, self.transformed = (
            kind[axes] if self.outer else np.zeros(1, bool)
            for kind in (core.integers, core.transformed)
        )
        self.cut = ~np.isfinite(core.support[1][self.columns[Treatment.STATE]])
        self.lattice: Lattice | None = None
        self.noise, self.normal = 0.0, False  # whether the effects are, given the outer parameters
        if len(self.columns[Treatment.EFFECT]):
            reads = graph.reads[:, self.columns[Treatment.EFFECT]]
            self.plates = Plates(summation.merging @ reads if summation else reads)
            self._newton = Newton(self.plates, self._left)
            self._unordered = self.plates.order.argsort()
            start = core.start[self.columns[Treatment.EFFECT]][self.plates.order]
            self.first_guess = start, DIFFERENCE * np.maximum(1, np.abs(start) / 100)
            self.dear = True
            self.lay(1)

    def lay(self, nodes: int) -> None:
        self.lattice = Lattice(self.plates.of, nodes, flings=True)

    @property
    def integrated(self) -> Integrated:
        states = len(self.columns[Treatment.STATE])
        if not self.lattice:
            return Integrated(states=states)
        return Integrated(
            self.plates.size, self.lattice.nodes, states, self.plates.count, self.noise
        )

    @property
    def cost(self) -> int:  # type: ignore[override]
        if not self.lattice:
            return 10 + self._terms.once // 4
        steps = 1 if self.normal else 2
        nodes = self.lattice.nodes + steps * len(self._newton.stencil)
        banded = self.plates.size * (self.plates.band + 1) ** 2 // 4
        return 10 + ((steps + 1) * self._terms.once + nodes * self._terms.each + banded) // 2

    @property
    def ran_away(self) -> float:
        """How far the peak is from the model's own start, in its furthest log or logit."""
        moves = self.start[: len(self.outer)] - self.core.start[self.columns[Treatment.OUTER]]
        return float(np.abs(moves * self.transformed[: len(moves)]).max(initial=0))

    @cached_property
    def _completion(self) -> Completion:
        """What is integrated out, and nobody asked for, is drawn only to check a fixed prior."""
        outer = {self.core.owners[axis].name for axis in self.columns[Treatment.OUTER]}
        inner = {owner.name for owner in self.core.owners} - outer
        unmonitored = inner - {variable.name for variable in self.model.layout.variables}
        return Completion(self.core, unmonitored - set(self.core.model.known_priors))

    @cached_property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(label for labels in self._completion.labels.values() for label in labels)

    def _by_state(self, outer: Floats, effects: Floats) -> Floats:
        """Terms (point × node, state, term)."""
        effects = effects[..., self._unordered] if self.lattice else effects
        states = self.summation.states if self.summation else np.empty((1, 0))
        terms = self._terms(outer, effects, states)
        return terms.reshape(-1, *terms.shape[2:])

    def _left(self, outer: Floats, effects: Floats) -> Floats:
        """Terms (point, node, term), with the states summed out."""
        terms = self._by_state(outer, effects)
        left = self.summation(terms) if self.summation else terms
        return left.reshape(*effects.shape[:2], -1)

    def _by_node(self, outer: Floats, effects: Floats) -> Floats:
        """Log densities (node, point, plate), and last that of the terms which read no effect."""
        terms = self._left(outer, effects.swapaxes(0, 1))
        logps = self.plates.adding @ terms.reshape(-1, terms.shape[2]).T
        return logps.T.reshape(*terms.shape[:2], -1).swapaxes(0, 1)

    @np.errstate(all="ignore")
    def _in_blocks(self, work: Callable[[Floats], Floats], points: Floats, each: int = 1) -> Floats:
        nodes = max(self.lattice.nodes, len(self._newton.stencil)) if self.lattice else 1
        size = limits.COLLAPSED_CELLS // ((self._terms.once + self._terms.each * nodes) * each)
        return np.concatenate([work(points[rows]) for rows in blocks(len(points), size)])

    def _log(self, work: Callable[[Floats], Floats], points: Floats) -> Floats:
        logps, possible = np.full(len(points), -np.inf), np.isfinite(points).all(axis=1)
        if self.integers.any():  # a number outside its support may be outside an array too
            lowest, highest = (end[self.columns[Treatment.OUTER]] for end in self.core.support)
            whole = points.round()
            possible &= ((lowest <= whole) & (whole <= highest) & (abs(whole) < 1e15)).all(axis=1)
        if possible.any():
            logps[possible] = self._in_blocks(work, points[possible])
        return logps + self._log_stand_in(points)

    def _log_stand_in(self, points: Floats) -> Floats | float:
        return 0.0 if self.outer else -(points[:, 0] ** 2 + log(2 * pi)) / 2

    def peaks(self, points: Floats, enough: float, most: int = MOST_STEPS) -> Peaks:
        return self._newton.climb(
            points, *self.first_guess, most, ONE_STEP if self.normal else enough
        )

    def _log_masses(self, peaks: Peaks) -> Floats:
        """Of each plate, by Laplace's approximation."""
        volumes = self.plates.totals(log(2 * pi) / 2 - np.log(peaks.factors[..., 0]))
        return peaks.logps[:, :-1] + volumes

    def _resolved(self, peaks: Peaks) -> Floats:
        """The log of 1 where floating point can tell each effect's spread, and else of 0."""
        return np.log((peaks.steps > RESOLUTION * np.abs(peaks.centres)).all(axis=1) * 1.0)

    def _weigh(self, outer: Floats, peaks: Peaks) -> tuple[Floats, Floats, Floats]:
        """By (node, point): the effects, their log densities as `_by_node`, and log q by plate."""
        assert self.lattice
        u, log_q, flung = self.lattice(hashed(outer, self.plates.size))
        effects = peaks.centres + peaks.solve(u, transposed=True)
        logps = self._by_node(outer, effects)
        # So far out, the terms of a density may cancel and leave only their rounding error.
        absurd = (self.plates.totals(flung) > 0) & (logps[..., :-1] > peaks.logps[:, :-1] + ABSURD)
        impossible = ~(logps < np.inf) | np.pad(absurd, [(0, 0), (0, 0), (0, 1)])
        log_q = self.plates.totals(log_q + np.log(peaks.factors[..., 0]))
        return effects, np.where(impossible, -np.inf, logps), log_q

    def by_plate(self, points: Floats) -> Floats:
        """The log of each plate's estimate, and last that of the terms which read no effect."""
        if not self.lattice:
            return self._left(points, np.empty((len(points), 1, 0))).sum(axis=2)
        peaks = self.peaks(points, ROUGH)
        _, logps, log_q = self._weigh(points, peaks)
        estimates = special.logsumexp(logps[..., :-1] - log_q, 0) - log(self.lattice.nodes)
        return np.column_stack([estimates, logps[0, :, -1] + self._resolved(peaks)])

    def log(self, points: Floats) -> Floats:
        return self._log(lambda some: self.by_plate(some).sum(axis=1), points)

    def _laplace(self, points: Floats) -> Floats:
        peaks = self.peaks(points, FINE, SEARCH_STEPS)
        settled = np.log((peaks.gains < (ONE_STEP if self.normal else 1)).all(axis=1) * 1.0)
        total = self._log_masses(peaks).sum(axis=1) + peaks.logps[:, -1]
        return total + settled + self._resolved(peaks)

    @property
    def smooth(self) -> Self:
        if not self.lattice:
            return self
        twin = copy(self)
        twin.log = lambda points: self._log(self._laplace, points)  # type: ignore[method-assign]
        return twin

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        if not self.outer:
            return rng.standard_normal((count, 1))
        return self.core.draw_prior(count, rng, self.columns[Treatment.OUTER])

    def _whole(self, points: Floats) -> Floats:
        whole = np.tile(self.core.start, (len(points), 1))
        whole[:, self.columns[Treatment.OUTER]] = points[:, : len(self.outer)]
        return whole

    def _picked(self, outer: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The effects at a node of each plate, and the log density there with the states summed."""
        if not self.lattice:
            return outer[:, :0], self.by_plate(outer)[:, 0]
        nodes, logps, log_q = self._weigh(outer, self.peaks(outer, ROUGH))
        picks = pick(logps[..., :-1] - log_q, rng)
        total = np.take_along_axis(logps[..., :-1], picks, 0)[0].sum(axis=1) + logps[0, :, -1]
        return np.take_along_axis(nodes, picks[..., self.plates.of], 0)[0], total

    def completed(self, points: Floats, rng: np.random.Generator) -> Completed:
        """In each plate a node is picked by its weight, and then the states are drawn exactly."""

        def work(outer: Floats) -> Floats:
            whole, (effects, logps) = self._whole(outer), self._picked(outer, rng)
            if self.lattice:
                whole[:, self.columns[Treatment.EFFECT]] = effects[:, self._unordered]
            if self.summation:
                states, given = self.summation.draw(self._by_state(outer, effects[:, None]), rng)
                whole[:, self.columns[Treatment.STATE]], logps = states, logps + given
            return np.column_stack([whole, logps])

        both = self._in_blocks(work, points)
        return Completed(both[:, :-1], both[:, -1])

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        rng = np.random.default_rng(variates[:4].flatten().view(np.uint32))
        inner = np.delete(self._completion.reads, self.columns[Treatment.OUTER]).any()

        def of(some: Floats) -> Floats:
            whole = self.completed(some, rng).points if inner else self._whole(some)
            return self._completion(whole, rng)

        size = limits.COLLAPSED_CELLS // len(self.core.start)
        return np.concatenate([of(points[rows]) for rows in blocks(len(points), size)])

    def locate(self, values: Mapping[str, float]) -> Floats:
        return self.core.locate(values)[self.columns[Treatment.OUTER]] if self.outer else self.start

    def in_rims(self, points: Floats) -> Floats:
        """At each point, the probability that an unbounded count is near the end of its range."""

        def work(outer: Floats) -> Floats:
            assert self.summation
            effects = self.peaks(outer, FINE).centres if self.lattice else outer[:, :0]
            return self.summation.rim(self._by_state(outer, effects[:, None]), self.cut)

        return self._in_blocks(work, points) if self.cut.any() else np.zeros(len(points))

    def in_other_peaks(self, points: Floats, rng: np.random.Generator) -> Floats:
        """At each point, roughly the probability of the plates' peaks that only restarts find."""

        def work(outer: Floats) -> Floats:
            return self._other_peaks(outer, self.peaks(outer, FINE), rng).max(axis=0).sum(axis=1)

        if self.normal or not self.lattice:
            return np.zeros(len(points))
        return self._in_blocks(work, points, RESTARTS)

    def _jumps(self, peaks: Peaks, rng: np.random.Generator) -> Floats:
        """Standardised moves (restart, point, effect), with each restart further than the last."""
        shape = RESTARTS, len(peaks.centres), self.plates.count
        shares = (np.arange(RESTARTS)[:, None, None] + rng.random(shape)) / RESTARTS
        distances = 10 ** np.interp(shares, (0, 1), DECADES)[..., self.plates.of]
        return distances * rng.standard_normal(distances.shape)

    def _other_peaks(self, outer: Floats, peaks: Peaks, rng: np.random.Generator) -> Floats:
        """The share (restart, point, plate) of the peak that each restart reaches, if it is far."""
        starts = peaks.centres + peaks.solve(self._jumps(peaks, rng), transposed=True)
        points, steps = np.tile(outer, (RESTARTS, 1)), np.tile(peaks.steps, (RESTARTS, 1))
        others = self._newton.climb(points, starts.reshape(steps.shape), steps, MOST_STEPS, ROUGH)
        gaps = np.abs(others.centres.reshape(starts.shape) - peaks.centres) * peaks.factors[..., 0]
        far = self.plates.totals(gaps > FAR) > 0
        masses = np.where(others.gains <= ROUGH, self._log_masses(others), -np.inf)
        return np.where(far, special.expit(masses.reshape(far.shape) - self._log_masses(peaks)), 0)

    def falls_as_a_normal(self, points: Floats, rng: np.random.Generator) -> bool:
        """Whether no plate's density, however far from its peak, is much above a normal one."""

        def work(outer: Floats) -> Floats:
            jumps = self._jumps(peaks := self.peaks(outer, FINE), rng)
            effects = peaks.centres + peaks.solve(jumps, transposed=True)
            falls = peaks.logps[:, :-1] - self._by_node(outer, effects)[..., :-1]
            return (falls < 0.9 * self.plates.totals(jumps**2) / 2 - 1).sum(
                axis=(0, 2), dtype=float
            )

        return not self._in_blocks(work, points, RESTARTS).any()
