"""A regression outside the normal family, with its nested effects integrated out plate by plate.

A plate is a group of the topmost nested grouping, with all the groups inside it. The plates are
independent given the scales θ and the dense unknowns, and their variates u are nearly standard
normal. So each is integrated on a lattice of its own, without bias.

The coordinates are the dense unknowns' variates, nearly standard normal at every θ, and then θ.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.approximations.climbing import climb
from bayescheck.inference.approximations.lattice import Lattice, hashed, pick
from bayescheck.inference.density import Mode, Plain
from bayescheck.inference.targets.base import Integrated, Target
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.factored import Factored
from bayescheck.inference.targets.regression import Conditional, RegressionTarget
from bayescheck.inference.targets.spikes import between_prior_and_data
from bayescheck.inference.targets.terms import totals_by
from bayescheck.models.regression import RegressionModel

PAIRS = (2, 4)  # numbers of nodes
BROADER = 1.5  # are the lattices of plates that need two, whose effects are far from normal
MOST_STEPS = 12  # of a climb from the guide's mode


class Weighed(NamedTuple):
    """The nodes of the plates at some points. The first three are arrays (node, point, ...)."""

    u: Floats
    logps: Floats  # of each plate
    ratios: Floats  # the logs of its weights
    rest: Floats  # the terms that are in no plate


def _possible(logps: Floats) -> Floats:
    return np.where(logps < np.inf, logps, -np.inf)


def _log_mean(logs: Floats) -> Floats:
    highest = logs.max(axis=0).clip(-1e300)
    return highest + np.log(np.exp(logs - highest).mean(axis=0))


class ByPlate(Target):
    """The one variate seeds the choice of a node in each plate."""

    guide: RegressionTarget
    model: RegressionModel
    latent = 1

    def __init__(self, guide: RegressionTarget, nodes: int) -> None:
        assert isinstance(guide.system, Blocked)
        self.guide, self.system = guide, guide.system
        self.model, self.names = guide.model, guide.names
        self.outer = (*self.model.coefficient_names, *guide.outer)
        self.start = np.append(np.zeros(len(self.system.dense)), guide.start)
        self.scale_count, self.noise = len(guide.start), 0.0
        self.plain_priors = guide.whitened.plain_priors
        self.terms = [guide.whitened.terms[index] for index in self.system.nested]
        top = np.arange(self.terms[-1].groups)
        plates = [*accumulate(reversed(self.system.parents), np.take, initial=top)][::-1]
        pairs = zip(plates, self.terms, strict=True)
        self.plate_of = np.concatenate([np.tile(own, len(term.z)) for own, term in pairs])
        self.lattice = Lattice(self.plate_of, nodes, flings=False)
        self._of_rows, self._of_effects = totals_by(self.terms[-1].codes), totals_by(self.plate_of)
        self._cells = nodes * (len(guide.whitened.z) + 3 * len(self.plate_of))
        self.cost = 2 * self.system.cost + 3 * self._cells

    @property
    def integrated(self) -> Integrated:
        plates = self.terms[-1].groups
        return Integrated(len(self.plate_of), self.lattice.nodes, 0, plates, self.noise)

    @property
    def leading(self) -> int:
        return self.guide.leading

    @property
    def single_will_do(self) -> bool:
        return self.guide.single_will_do

    @cached_property
    def _unbounded(self) -> Floats:
        """1 for the effects that only the prior holds in, as in a group with no events."""
        directions = self.model.family.directions(self.model.outcome)
        if directions is None or self.lattice.nodes in PAIRS:
            return np.zeros(len(self.plate_of))
        means = (np.bincount(t.codes, directions) / np.bincount(t.codes) for t in self.terms)
        pairs = zip(means, self.terms, strict=True)
        return np.concatenate([np.tile(abs(mean) == 1, len(t.z)) for mean, t in pairs]) * 1.0

    def split(self, points: Floats) -> list[Floats]:
        return np.hsplit(points, [len(self.system.dense)])

    def _terms(self, given: Conditional, dense: Floats, u: Floats) -> tuple[Floats, Floats, Floats]:
        """By (node, point): each row's log density, and each effect's. Last, the other terms."""
        whitened, scales = self.guide.whitened, given.scales
        assert isinstance(given.normal, Factored)
        parts = np.split(u, np.cumsum([term.size for term in self.terms[:-1]], dtype=int), axis=2)
        nested = [p.reshape(*u.shape[:2], *t.shape) for p, t in zip(parts, self.terms, strict=True)]
        x = given.normal.transform_apart(dense, nested)
        eta = whitened.predictor(unknowns := given.scaled(x)).reshape(-1, len(whitened.z))
        rows = whitened.of_rows(whitened.likelihood.kernel, eta, np.tile(scales, (len(u), 1)))
        s = np.concatenate([x.effects[i].reshape(*u.shape[:2], -1) for i in self.system.nested], 2)
        rest = whitened.log_prior(unknowns.w, scales) + given.normal.log_volume
        rest -= sum((x.effects[index] ** 2).sum(axis=(1, 2)) for index in self.system.crossed) / 2
        return rows.reshape(*u.shape[:2], -1), s**2 / -2, rest

    def _reach(self, given: Conditional, effects: slice = slice(None)) -> Floats | None:
        assert isinstance(given.normal, Factored)
        return (given.normal.sds**-self._unbounded)[:, effects] if self._unbounded.any() else None

    def _weigh(self, points: Floats, shifts: Floats, rng: np.random.Generator | None) -> Weighed:
        dense, scales = self.split(points)
        u, log_q, _ = self.lattice(shifts, self._reach(given := self.guide.given(scales)))
        rows, effects, rest = self._terms(given, dense, u)
        logps = _possible(self._of_rows(rows) + self._of_effects(effects))
        return Weighed(u, logps, logps - self._of_effects(log_q), rest)

    def _in_blocks(self, work: Callable[[slice], Floats], count: int) -> Floats:
        """Threads repay only the long loops of a point that fills a block by itself."""
        size = 4 * limits.TILE_VALUES // (self._cells + self.system.cells)
        each = map if size > 1 else threaded
        return np.concatenate(list(each(np.errstate(all="ignore")(work), blocks(count, size))))

    def by_plate(self, points: Floats, keys: Floats) -> Floats:
        """The log of each plate's estimate, and last the other terms. `keys` fix the shifts."""

        def work(rows: slice) -> Floats:
            weighed = self._weigh(points[rows], hashed(keys[rows], len(self.plate_of)), None)
            return np.column_stack([_log_mean(weighed.ratios), weighed.rest])

        return self._in_blocks(work, len(points))

    def log(self, points: Floats) -> Floats:
        pieces = blocks(len(points), limits.COLLAPSED_CELLS // self.terms[-1].groups)
        return np.concatenate([self.by_plate(points[p], points[p]).sum(axis=1) for p in pieces])

    def picked(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """All the guide's variates, with a node picked in each plate; and its log joint there."""
        places = np.r_[self.system.dense, *(self.system.places[i] for i in self.system.nested)]
        seed, order = rng.integers(2**63), np.argsort(places)

        def work(rows: slice) -> Floats:
            some, own = points[rows], np.random.default_rng([seed, rows.start])
            u, logps, ratios, rest = self._weigh(some, hashed(some, len(self.plate_of)), own)
            picks = pick(ratios, own)
            chosen = np.take_along_axis(u, picks[..., self.plate_of], 0)[0]
            total = rest + np.take_along_axis(logps, picks, 0)[0].sum(axis=1)
            return np.column_stack([np.hstack([self.split(some)[0], chosen])[:, order], total])

        both = self._in_blocks(work, len(points))
        return both[:, :-1], both[:, -1]

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        rng = np.random.default_rng(variates[:4].flatten().view(np.uint32))
        return self.guide.parameters(self.split(points)[1], self.picked(points, rng)[0])

    def lifted(self, modes: Sequence[Mode]) -> tuple[Floats, Floats]:
        """The points and the roots of the guide's modes, with standard normal dense variates."""
        zeros = np.zeros(len(self.system.dense))
        roots = [block_diag(np.eye(len(zeros)), mode.root) for mode in modes]
        return np.array([np.append(zeros, mode.point) for mode in modes]), np.array(roots)

    def above(self, modes: Sequence[Mode]) -> Sequence[Mode]:
        starts, roots = self.lifted([*modes, *(rival.mode for rival in self.guide.rivals)])
        steps = 0 if self.guide.whitened.stand_ins else MOST_STEPS  # they centre it within bounds
        points, _, logps = climb(self.steady, starts, roots, steps, enough=0.05)
        return list(map(Mode, points, roots, logps.tolist(), strict=True))

    def steady(self, points: Floats) -> Floats:
        """With the same shifts at every point the estimate is smooth, and can be climbed."""
        return Plain(lambda at: self.by_plate(at, at[:, :0]).sum(axis=1), self.start)(points)

    def far_starts(self, mode: Mode, rng: np.random.Generator) -> Sequence[Mode]:
        def w(points: Floats) -> Floats:
            dense, scales = self.split(points)
            variates = np.zeros((len(points), self.guide.latent))
            variates[:, self.system.dense] = dense
            return self.guide.given(scales).unknowns(variates).w

        return between_prior_and_data(self.guide.whitened, w, mode, rng)

    @cached_property
    def mode(self) -> Mode:
        return self.above([self.guide.mode])[0]


class ByLeaf(ByPlate):
    """At each node of a plate's upper effects, each of its leaves has a lattice of its own.

    One lattice for a plate of many leaves would be too rough.
    """

    def __init__(self, guide: RegressionTarget, nodes: int, inner: int) -> None:
        super().__init__(guide, nodes * inner)
        leaves, self.first = self.terms[0], self.terms[0].size  # of the upper effects
        self.leaf_of = np.tile(np.arange(leaves.groups), len(leaves.z))
        self.inner = Lattice(self.leaf_of, inner, flings=False, width=BROADER)
        self.upper = Lattice(self.plate_of[self.first :], nodes, flings=False, width=BROADER)
        self._leaf_rows, self._leaf_effects = totals_by(leaves.codes), totals_by(self.leaf_of)
        self._of_leaves = totals_by(self.plate_of[: leaves.groups])
        self._of_upper = totals_by(self.plate_of[self.first :])

    def _weigh(self, points: Floats, shifts: Floats, rng: np.random.Generator | None) -> Weighed:
        """Only with `rng` is a node picked in each leaf, which `u` and `logps` need."""
        (dense, scales), below, above = self.split(points), np.s_[: self.first], np.s_[self.first :]
        given = self.guide.given(scales)
        inner, inner_q, _ = self.inner(shifts[:, below], self._reach(given, below))
        upper, upper_q, _ = self.upper(shifts[:, above], self._reach(given, above))
        u = np.dstack([inner.repeat(len(upper), axis=0), np.tile(upper, (len(inner), 1, 1))])
        rows, effects, rest = self._terms(given, dense, u)
        leaves = _possible(self._leaf_rows(rows) + self._leaf_effects(effects[..., below]))
        leaves = leaves.reshape(len(inner), len(upper), *leaves.shape[1:])
        weights = leaves - self._leaf_effects(inner_q)[:, None]
        prior = self._of_upper(effects[: len(upper), :, above])
        ratios = _possible(self._of_leaves(_log_mean(weights)) + prior - self._of_upper(upper_q))
        if rng is None:
            return Weighed(u, ratios, ratios, rest)
        picks = pick(weights, rng)
        chosen = np.take_along_axis(inner[:, None], picks[..., self.leaf_of], 0)[0]
        logps = self._of_leaves(np.take_along_axis(leaves, picks, 0)[0]) + prior
        return Weighed(np.dstack([chosen, upper]), logps, ratios, rest)
