"""A regression's target: the log scales are outer, and the coefficients and effects are latent.

Given the scales θ, those are x = μ(θ) + A(θ) u. In the normal family u is exactly standard normal,
and the density of θ is exact. In any other, μ and A come from a linearisation of the likelihood,
and the joint density of θ and u at u = 0 is Laplace's approximation to that of θ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.blocked import Blocked, feasible
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.joint import Joint, NormalJoint
from bayescheck.inference.targets.whitening import Linearisation, Whitened
from bayescheck.models.regression import RegressionModel


class Gaussian(Protocol):
    """The normal distribution of x, or its stand-in, at each of several values of the scales."""

    @property
    def log_volume(self) -> Floats:
        """log det A, less the log sds of the effects' priors."""

    @property
    def log_integral(self) -> Floats:
        """The log integral over x of its prior times the linearised likelihood."""

    @property
    def root(self) -> Floats:
        """R with R'R the covariance of w, at the first value of the scales."""

    def transform(self, variates: Floats) -> Floats:
        """x, from u."""

    def pull_back(self, gradient: Floats) -> Floats:
        """A gradient by u, from one by x."""


class RegressionTarget(Target):
    """`rivals` are the same regression about other modes of its scales.

    With too many crossed groups to factorise, the `system` ignores the groups, and is only a guide.
    """

    model: RegressionModel

    def __init__(
        self,
        whitened: Whitened,
        system: Diagonal | Blocked,
        start: Floats,
        rivals: Sequence["RegressionTarget"] = (),
    ) -> None:
        self.whitened, self.system, self.start, self.rivals = whitened, system, start, rivals
        self.model, self.names = whitened.model, whitened.model.layout.names
        self.outer = tuple(parameter.name for parameter in self.model.bounded)
        self.gaussian, self.feasible = self.model.family.gaussian, feasible(self.model)
        self.latent, self.cost, self.scale_count = system.size, system.cost, len(start)
        self.other_starts = [rival.start for rival in rivals]
        if isinstance(system, Blocked):  # the scales come between the coefficients and the effects
            self.separate = slice(
                system.separate.start + len(start), system.separate.stop + len(start)
            )

    def given(self, points: Floats) -> "Conditional":
        log_scales, log_sds = np.hsplit(points, [len(self.model.scales)])
        moved = log_scales - self.system.linearisation.log_scales[: log_scales.shape[1]]
        log_sigma = moved.sum(axis=1) * self.gaussian  # other families' scales move no weight
        return Conditional(self, points, self.system.given(log_sds, log_sigma))

    def _in_blocks(self, points: Floats, work: Callable[["Conditional", slice], Floats]) -> Floats:
        if len(points) == 1:
            return work(self.given(points), slice(None))
        cells = self.system.cells + (0 if self.gaussian else len(self.whitened.z))
        pieces = blocks(len(points), 2 * limits.TILE_VALUES // cells + 1)
        return np.concatenate(threaded(lambda rows: work(self.given(points[rows]), rows), pieces))

    def log(self, points: Floats) -> Floats:
        if not self.gaussian:
            return self.log_joint(points, np.zeros((len(points), self.latent)))
        evidence = self._in_blocks(points, lambda given, _: given.normal.log_integral)
        return evidence + self.whitened.log_scale_prior(points)

    def log_joint(self, points: Floats, variates: Floats) -> Floats:
        if self.gaussian:
            return super().log_joint(points, variates)
        return self._in_blocks(points, lambda given, rows: given.log(variates[rows]))

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        return self._in_blocks(points, lambda given, rows: given.parameters(variates[rows]))

    def laplace(self) -> tuple[Floats, Floats]:
        """Roughly the posterior mean of w, and a root of its covariance, at the starting scales."""
        given = self.given(self.start[None])
        return given.unknowns(np.zeros((1, self.latent)))[0][0], given.normal.root

    def relinearised(self) -> Linearisation:
        """About the centre, at the starting scales."""
        w, effects = self.given(self.start[None]).unknowns(np.zeros((1, self.latent)))
        return self.whitened.linearised(w[0], self.predictor(w, effects)[0], self.start)

    def predictor(self, w: Floats, effects: Floats) -> Floats:
        eta, first = w @ self.whitened.z.T, 0
        for group in self.model.groups if self.feasible else ():
            eta += effects[:, first : (first := first + len(group.levels))].take(
                group.codes, axis=1
            )
        return eta

    @cached_property
    def joint(self) -> Joint:
        """With the coefficients outer too, for a model without groups."""
        if not (self.gaussian and isinstance(self.system, Diagonal)):
            return Joint(self.whitened, np.append(self.system.linearisation.w, self.start))
        return NormalJoint(self, self.whitened, self.system, *self.laplace())


@dataclass(frozen=True, eq=False)
class Conditional:
    """The joint density as a function of the variates u, at fixed scales."""

    target: RegressionTarget
    log_scales: Floats
    normal: Gaussian

    def unknowns(self, variates: Floats) -> tuple[Floats, Floats]:
        """w, and the effects."""
        x, w = self.normal.transform(variates), self.target.system.linearisation.w
        return w + x[:, : len(w)], x[:, len(w) :]

    @cached_property
    def _precisions(self) -> Floats:
        """Of each effect's prior."""
        model = self.target.model
        sizes = [len(group.levels) for group in model.groups]
        return np.exp(-2 * self.log_scales[:, len(model.scales) :]).repeat(sizes, axis=1)

    def _likelihood(self, part: Callable[..., Floats], w: Floats, effects: Floats) -> Floats:
        target, outcome = self.target, self.target.model.outcome
        scales = target.whitened.scales(self.log_scales)
        return part(target.predictor(w, effects), outcome.y, outcome.size, **scales)

    def log(self, variates: Floats) -> Floats:
        target, (w, effects) = self.target, self.unknowns(variates)
        prior = target.whitened.log_prior(w, self.log_scales)
        prior -= np.vecdot(effects * self._precisions, effects) / 2
        likelihood = self._likelihood(target.model.family.total, w, effects)
        return likelihood + prior + self.normal.log_volume

    def gradient(self, variates: Floats) -> Floats:
        target, (w, effects) = self.target, self.unknowns(variates)
        scores = self._likelihood(target.model.family.score, w, effects)
        by_w = scores @ target.whitened.z + target.whitened.prior_gradient(w)
        gradient = np.hstack([by_w, *((sums @ scores.T).T for sums in target.system.sums)])
        gradient[:, w.shape[1] :] -= effects * self._precisions
        return self.normal.pull_back(gradient)

    def parameters(self, variates: Floats) -> Floats:
        w, effects = self.unknowns(variates)
        return self.target.whitened.parameters(w, self.log_scales, effects)
