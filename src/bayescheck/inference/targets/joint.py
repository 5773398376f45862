"""A regression with its coefficients among the outer parameters: w, and then the log scales."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Mode, Plain
from bayescheck.inference.obstacles import NoModeError
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.clusters import cluster_fits
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.spikes import between_prior_and_data
from bayescheck.inference.targets.surrogate import surrogate
from bayescheck.inference.targets.whitening import Unknowns, Whitened
from bayescheck.models.regression import RegressionModel

STEP = 1e-3  # of a difference in a log scale


class Joint(Target):
    """By the sum over the rows, for a model without groups."""

    model: RegressionModel

    def __init__(self, whitened: Whitened, start: Floats) -> None:
        self.whitened, self.model, self.start = whitened, whitened.model, start
        self.names = self.outer = self.model.layout.names[: len(start)]
        self.scale_count, self.plain_priors = len(start) - whitened.width, whitened.plain_priors

    @cached_property
    def smooth(self) -> Joint:
        if not self.whitened.stand_ins:
            return self
        twin = copy(self)
        twin.whitened = self.whitened.smooth
        return twin

    @cached_property
    def mode(self) -> Mode:
        if self.smooth is self:
            return self._peak()
        return replace(self.smooth.mode, logp=self(self.smooth.mode.point[None]).item())

    def _peak(self) -> Mode:
        return super().mode

    def other_starts(self, rng: np.random.Generator) -> Sequence[Floats]:
        if not self.model.family.robust:
            return ()
        sigma, nu = self.model.scales
        fits = zip(*cluster_fits(self.whitened, self.split(self.mode.point)[0], rng), strict=True)
        return [np.r_[w, sigma.near(scale), nu.near(1.5)] for w, scale in fits]

    def far_starts(self, mode: Mode, rng: np.random.Generator) -> Sequence[Mode]:
        return between_prior_and_data(self.whitened, lambda at: self.split(at)[0], mode, rng)

    @property
    def cost(self) -> int:  # type: ignore[override]
        each = 1 + self.whitened.width // 30 + 8 * bool(self.scale_count)
        return len(self.whitened.merged.z) * each + 20 * len(self.whitened.stand_ins)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        return points[..., : self.whitened.width], points[..., self.whitened.width :]

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        return self.whitened.merged.total(w, self.whitened.by_name(log_scales))

    def log(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.log_likelihood(w, log_scales) + self.whitened.log_prior(w, log_scales)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        whitened, (w, log_scales) = self.whitened.smooth, self.split(point)
        moved = log_scales + STEP * np.eye(len(log_scales) + 1, len(log_scales), -1)
        gradients, curvature = self.whitened.merged.derivatives(w, whitened.by_name(moved))
        gradient, between = gradients[0] + whitened.prior_gradient(w), gradients[0] - gradients[1:]
        curvature += whitened.prior_rows.T @ whitened.prior_rows
        if not len(log_scales):
            return gradient, curvature
        along = Plain(lambda s: self.log(np.hstack([np.tile(w, (len(s), 1)), s])), log_scales)
        slope, bend = along.derivatives(log_scales)
        curvature = np.block([[curvature, between.T / STEP], [between / STEP, bend]])
        return np.append(gradient, slope), curvature

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.whitened.parameters(Unknowns(w), log_scales)

    def locate(self, values: Mapping[str, float]) -> Floats:
        coefficients, scales = self.split(
            self.model.head(np.array([[values[n] for n in self.outer]]))
        )
        return np.append(coefficients, self.whitened.unconstrained(scales)) @ self.axes

    @property
    def axes(self) -> Floats:
        return block_diag(np.linalg.inv(self.whitened.to_user).T, np.eye(self.scale_count))


class LargeJoint(Joint):
    """By a polynomial about the mode, if one is accurate. Modes are sought on the sum itself."""

    def __init__(self, whitened: Whitened, start: Floats) -> None:
        super().__init__(whitened, start)
        self.summed = Joint(whitened, start)
        self.smooth = self.summed.smooth

    @cached_property
    def likelihood(self) -> Callable[[Floats], Floats]:
        def exact(points: Floats) -> Floats:
            return self.summed.log_likelihood(*self.split(points))

        try:
            return surrogate(exact, self.smooth.mode, self.cost) or exact
        except NoModeError:
            return exact

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        return self.likelihood(np.hstack([w, log_scales]))


class NormalJoint(Joint):
    """By sufficient statistics, in the normal family."""

    derivatives = Target.derivatives

    def __init__(
        self, marginal: Target, whitened: Whitened, system: Diagonal, w: Floats, root: Floats
    ) -> None:
        """`w` and `root` are the coefficients' normal distribution at the `marginal`'s start."""
        super().__init__(whitened, np.append(w, marginal.start))
        self.marginal, self.system, self.root = marginal, system, root
        self.to_c = np.linalg.inv(system.vectors).T

    def _peak(self) -> Mode:
        """Built on sigma's own mode: with few rows the joint one lies far down a funnel."""
        root = block_diag(self.root, self.marginal.mode.root) if self.scale_count else self.root
        return Mode(self.start, root, self(self.start[None]).item())

    @property
    def cost(self) -> int:  # type: ignore[override]
        return self.whitened.width + 20 * len(self.whitened.stand_ins)

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        about = self.system.linearisation
        c = (w - about.w - self.system.origin) @ self.to_c
        return self.system.log_likelihood(c, (log_scales - about.scales).sum(axis=1))
