"""A regression with its coefficients among the outer parameters: w, and then the log scales."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Mode, Plain
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.whitening import Unknowns, Whitened


class Joint(Target):
    """By the sum over the rows, for a model without groups."""

    def __init__(self, whitened: Whitened, start: Floats) -> None:
        self.whitened, self.model, self.start = whitened, whitened.model, start
        self.names = self.outer = self.model.layout.names[: len(start)]
        self.scale_count = len(start) - whitened.width

    @property
    def cost(self) -> int:  # type: ignore[override]
        return len(self.whitened.merged.z) * (1 + self.whitened.width // 30 + 8 * self.scale_count)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        return points[..., : self.whitened.width], points[..., self.whitened.width :]

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        return self.whitened.merged.total(w, self.whitened.by_name(log_scales))

    def log(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.log_likelihood(w, log_scales) + self.whitened.log_prior(w, log_scales)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Leaves out the curvature between coefficients and scales, whose expectation is 0."""
        whitened, (w, log_scales) = self.whitened, self.split(point)
        gradient, curvature = whitened.merged.derivatives(w, whitened.by_name(log_scales[None]))
        gradient += whitened.prior_gradient(w)
        curvature += whitened.prior_rows.T @ whitened.prior_rows
        if not len(log_scales):
            return gradient, curvature
        along = Plain(lambda s: self.log(np.hstack([np.tile(w, (len(s), 1)), s])), log_scales)
        slope, bend = along.derivatives(log_scales)
        return np.append(gradient, slope), block_diag(curvature, bend)

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.whitened.parameters(Unknowns(w), log_scales)

    def locate(self, values: Mapping[str, float]) -> Floats:
        coefficients, scales = self.split(np.array([values[name] for name in self.outer]))
        return np.append(coefficients, np.log(scales)) @ self.axes

    @property
    def axes(self) -> Floats:
        return block_diag(np.linalg.inv(self.whitened.to_user).T, np.eye(self.scale_count))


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

    @cached_property
    def mode(self) -> Mode:
        """Built on sigma's own mode: with few rows the joint one lies far down a funnel."""
        root = block_diag(self.root, self.marginal.mode.root) if self.scale_count else self.root
        return Mode(self.start, root, self(self.start[None]).item())

    @property
    def cost(self) -> int:  # type: ignore[override]
        return self.whitened.width

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        about = self.system.linearisation
        c = (w - about.w - self.system.origin) @ self.to_c
        return self.system.log_likelihood(c, (log_scales - about.scales).sum(axis=1))
