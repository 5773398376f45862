"""Densities whose coordinates are the coefficients and then the log scales."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Density
from bayescheck.problems.regression.family import Model


class Joint(Density):
    def __init__(self, model: Model, w: Floats, log_scales: Floats) -> None:
        self.model, self.start = model, np.append(w, log_scales)
        self.names = self.free = model.names[: len(self.start)]
        self.log_scales = len(log_scales)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        return points[..., : self.model.width], points[..., self.model.width :]

    def log_prior(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.model.coefficients.log_prior(w) + self.model.log_scale_prior(log_scales)

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        return self.model.report(*self.split(points))

    def locate(self, values: Mapping[str, float]) -> Floats:
        coefficients, scales = self.split(np.array([values[name] for name in self.free]))
        return np.append(coefficients, np.log(scales)) @ self.axes

    @property
    def axes(self) -> Floats:
        from_user = np.linalg.inv(self.model.coefficients.to_user).T
        return block_diag(from_user, np.eye(len(self.start) - len(from_user)))
