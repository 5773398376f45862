"""Positive amounts whose sd is proportional to their mean: the variance is mean² / shape."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Gamma
from bayescheck.models.families.base import Family, Support


class GammaFamily(Family):
    title, name, support = "Gamma", "gamma", Support.POSITIVE
    ratio = "mean ratio"

    def logpdf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_ratio = np.log(y) - eta
        constant = shape * np.log(shape) - special.gammaln(shape)
        return shape * (log_ratio - np.exp(log_ratio)) + constant - np.log(y)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, shape: Any) -> Any:
        return pm.Gamma.dist(alpha=shape, beta=shape * pm.math.exp(-eta))

    def logsf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return np.log(special.gammaincc(shape, shape * y * np.exp(-eta)))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, shape: Floats) -> Floats:
        return rng.gamma(shape, np.exp(eta) / shape)

    def variance(self, eta: Floats, size: Floats, shape: Floats) -> Floats:
        return np.exp(2 * eta) / shape

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"shape": Gamma(shape=0.5, rate=0.01)}

    def total(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        logs, each = np.log(y).sum(), shape[:, 0]
        constant = len(y) * (each * np.log(each) - special.gammaln(each)) - logs
        return each * (logs - eta.sum(axis=1) - np.exp(-eta) @ y) + constant

    def score(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return self.weight(eta, y, size, shape) - shape

    def weight(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return shape * y * np.exp(-eta)
