"""A regression's target: the scales θ are outer, and the coefficients and effects are latent.

Given θ, those are x = μ(θ) + A(θ) u. In the normal family u is exactly standard normal, and the
density of θ is exact. In any other, μ and A come from a linearisation of the likelihood, and the
joint density of θ and u, averaged over two opposite values of u, is a guide to that of θ.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.joint import Joint, LargeJoint, NormalJoint
from bayescheck.inference.targets.whitening import Linearisation, Unknowns, Whitened
from bayescheck.models.regression import RegressionModel

MOVES = np.linspace(-8, 8, 17)  # of a family's log scale, at which its weights are tabulated


class Gaussian(Protocol):
    """The normal distribution of x, or its stand-in, at each of several values of the scales."""

    @property
    def log_volume(self) -> Floats:
        """log det A."""

    @property
    def log_integral(self) -> Floats:
        """The log integral over x of its prior times the linearised likelihood."""

    @property
    def root(self) -> Floats:
        """R with R'R the covariance of w, where there is one value of the scales."""

    def transform(self, variates: Floats) -> Unknowns:
        """x, from u."""

    def pull_back(self, gradient: Unknowns) -> Floats:
        """A gradient by u, from one by x."""


class RegressionTarget(Target):
    """`rivals` are the same regression about other modes of its scales.

    With many crossed groups, each of its `parts` has one large grouping and all the small ones.
    With too many to factorise, the `system` is that of one part, and is only a guide.
    """

    model: RegressionModel
    rivals: Sequence[RegressionTarget] = ()
    landmarks: Sequence[
        tuple[str, float]
    ] = ()  # values of coefficients, at modes that may be missed

    def __init__(
        self,
        whitened: Whitened,
        system: Diagonal | Blocked,
        start: Floats,
        parts: Sequence[RegressionTarget] = (),
    ) -> None:
        self.whitened, self.system, self.start = whitened, system, start
        self.parts = parts
        self.model, self.names = whitened.model, whitened.model.layout.names
        self.outer, self.linear = self.model.scale_names, self.model.family.gaussian
        self.gaussian = self.linear and not whitened.stand_ins
        self.plain_priors = whitened.plain_priors
        self.latent, self.scale_count = len(self.names) - len(start), len(start)
        self.feasible, self.sparing = system.size == self.latent, bool(parts)
        self.cost = system.cost + (0 if self.gaussian else 3 * len(whitened.z))
        if isinstance(system, Blocked) and self.feasible:
            places = ((np.r_[system.places[i]], whitened.terms[i].shape) for i in system.nested)
            self.blocks = [variates.reshape(shape).T for variates, shape in places]

    def other_starts(self, rng: np.random.Generator) -> Sequence[Floats]:
        return [rival.start for rival in self.rivals]

    @property
    def leading(self) -> int:
        return min(len(self.names), len(self.model.layout.main) + limits.LEADING_EFFECTS)

    @property
    def single_will_do(self) -> bool:
        """Unless the effects dwarf the noise, which their rounding would then swamp."""
        sds = np.exp(self.start[len(self.model.scales) : len(self.model.bounded)])
        precision = self.system.linearisation.weights.max() / np.exp(
            2 * self._log_sigma(self.start[None])
        )
        return bool(np.linalg.norm(sds / self.whitened.sd_units) ** 2 * precision < 1e8)

    def given(self, points: Floats) -> Conditional:
        factors = self.whitened.factors(points)
        normal = self.system.given(factors, self._log_sigma(points))
        return Conditional(self, points, factors, normal)

    def _log_sigma(self, points: Floats) -> Floats:
        """The family's scales are taken to divide every weight alike, by sigma²."""
        count = len(self.model.scales)
        moved = points[:, :count] - self.system.linearisation.scales[:count]
        if self.linear:
            return moved.sum(axis=1)
        each = (
            np.interp(s, MOVES, logs) for s, logs in zip(moved.T, self._dispersions, strict=True)
        )
        return sum(each, np.zeros(len(points)))

    @cached_property
    def _dispersions(self) -> list[Floats]:
        """For each of the family's scales, log sigma at each of its moves.

        That follows the family's width, if the scale changes it, and else the mean weight.
        """
        about, whitened, tables = self.system.linearisation, self.whitened, []
        etas = np.broadcast_to(about.eta, (len(MOVES), len(about.eta)))
        for axis in np.eye(len(about.scales))[: len(self.model.scales)]:
            scales = about.scales + MOVES[:, None] * axis
            logs = -2 * np.log(list(map(whitened.eta_width, scales)))
            if not np.ptp(logs):
                with np.errstate(all="ignore"):
                    weights = whitened.of_rows(whitened.likelihood.information, etas, scales)
                logs = np.log(np.nan_to_num(weights).clip(1e-100, 1e100).mean(axis=1))
            tables.append((logs[len(MOVES) // 2] - logs) / 2)
        return tables

    def _in_blocks(
        self, points: Floats, work: Callable[[Conditional, slice], Floats], cells: int = 0
    ) -> Floats:
        """`work` holds so many cells for each point. A dear point is factorised once for a run."""
        if len(points) == 1:
            return work(self.given(points), slice(None))
        size = 4 * limits.TILE_VALUES // (self.system.cells + cells)
        if self.sparing or size < 2:
            changes = np.flatnonzero(np.diff(points, axis=0).any(axis=1)) + 1
            runs = [slice(*ends) for ends in pairwise([0, *changes, len(points)])]

            def run(rows: slice) -> Floats:
                values = work(self.given(points[rows][:1]), rows)
                return np.broadcast_to(values, (rows.stop - rows.start, *values.shape[1:]))

            return np.concatenate(threaded(run, runs))
        pieces = blocks(len(points), size)
        return np.concatenate([work(self.given(points[rows]), rows) for rows in pieces])

    def probes(self, pairs: int) -> Floats:
        """Fixed variates, each followed by its opposite."""
        normals = np.random.default_rng(0).standard_normal((pairs, 1, self.latent))
        return np.hstack([normals, -normals]).reshape(2 * pairs, -1)

    def log(self, points: Floats) -> Floats:
        """With stand-ins for any priors that are not normal."""
        if self.linear:
            evidence = self._in_blocks(points, lambda given, _: given.normal.log_integral)
            return evidence + self.whitened.log_scale_prior(points)
        probes = self.probes(1)[:, None]
        return self._in_blocks(
            points,
            lambda given, _: np.mean([given.log(u, smooth=True) for u in probes], 0),
            len(self.whitened.z),
        )

    def log_joint(self, points: Floats, variates: Floats) -> Floats:
        if self.gaussian:
            return super().log_joint(points, variates)
        rows = len(self.whitened.z)
        return self._in_blocks(points, lambda given, some: given.log(variates[some]), rows)

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        cells = self.latent
        return self._in_blocks(points, lambda given, rows: given.parameters(variates[rows]), cells)

    def outer_values(self, points: Floats) -> Floats:
        return self.whitened.reported(points)

    def locate(self, values: Mapping[str, float]) -> Floats:
        return self.whitened.unconstrained(np.array([[values[name] for name in self.outer]]))[0]

    def laplace(self) -> tuple[Floats, Floats]:
        """Roughly the posterior mean of w, and a root of its covariance, at the starting scales."""
        if self.parts:  # which leaves out what the other parts' effects add to the covariance
            return min(
                (part.laplace() for part in self.parts), key=lambda fit: -np.linalg.norm(fit[1])
            )
        given = self.given(self.start[None])
        return given.unknowns(np.zeros((1, self.latent))).w[0], given.normal.root

    def relinearised(self) -> Linearisation:
        """About the centre, at the starting scales."""
        guide = self.parts[-1] if self.parts else self
        centre = guide.given(guide.start[None]).unknowns(np.zeros((1, guide.latent)))
        eta = guide.whitened.predictor(centre) + guide.model.offset - self.model.offset
        return self.whitened.linearised(centre.w[0], eta, self.start)

    @cached_property
    def joint(self) -> Joint:
        """With the coefficients outer too, for a model without groups."""
        if not (self.linear and isinstance(self.system, Diagonal)):
            form = LargeJoint if len(self.whitened.merged.z) >= limits.SURROGATE_ROWS else Joint
            return form(self.whitened, np.append(self.system.linearisation.w, self.start))
        return NormalJoint(self, self.whitened, self.system, *self.laplace())


@dataclass(frozen=True, eq=False)
class Conditional:
    """The joint density as a function of the variates u, at fixed scales."""

    target: RegressionTarget
    scales: Floats
    factors: Sequence[Floats]
    normal: Gaussian

    def scaled(self, x: Unknowns) -> Unknowns:
        """w and the effects b = Λ s."""
        pairs = zip(self.factors, x.effects, strict=True)
        effects = [factor @ s if factor.shape[1] > 1 else factor * s for factor, s in pairs]
        return Unknowns(self.target.system.linearisation.w + x.w, effects)

    def unknowns(self, variates: Floats) -> Unknowns:
        return self.scaled(self.normal.transform(variates))

    def log(self, variates: Floats, smooth: bool = False) -> Floats:
        whitened, x = self.target.whitened, self.normal.transform(variates)
        eta = whitened.predictor(unknowns := self.scaled(x))
        likelihood = whitened.of_rows(whitened.likelihood.total, eta, self.scales)
        squares = sum(np.vecdot(s, s).sum(axis=1) for s in x.effects)
        prior = (whitened.smooth if smooth else whitened).log_prior(unknowns.w, self.scales)
        return likelihood + prior - squares / 2 + self.normal.log_volume

    def gradient(self, variates: Floats) -> Floats:
        whitened, x = self.target.whitened, self.normal.transform(variates)
        eta = whitened.predictor(unknowns := self.scaled(x))
        by_w, by_s = self.carried(whitened.of_rows(whitened.likelihood.score, eta, self.scales))
        by_s = [own - s for own, s in zip(by_s, x.effects, strict=True)]
        return self.normal.pull_back(Unknowns(by_w + whitened.prior_gradient(unknowns.w), by_s))

    def carried(self, by_eta: Floats) -> Unknowns:
        """A gradient by x, from one by the linear predictor."""
        whitened = self.target.whitened
        pairs = zip(self.factors, whitened.terms, strict=True)
        return Unknowns(by_eta @ whitened.z, [f.mT @ term.gathered(by_eta) for f, term in pairs])

    def parameters(self, variates: Floats) -> Floats:
        return self.target.whitened.parameters(self.unknowns(variates), self.scales)
