"""Errors that are `sigma` times Student's t, with `nu` degrees of freedom: robust to outliers.

By default nu is at least 1. Below that, a few tied rows leave the posterior improper.
"""

from math import log, pi
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Gamma, HalfNormal, Truncated
from bayescheck.models.families.base import Family, Support
from bayescheck.models.families.links import IDENTITY, summed_logs


class StudentFamily(Family):
    title, name, support, link = "Robust", "Student-t", Support.REAL, IDENTITY
    robust = True

    def logpdf(self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        return _log_height(sigma, nu) - (nu + 1) / 2 * np.log1p(((y - eta) / sigma) ** 2 / nu)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, sigma: Any, nu: Any) -> Any:
        return pm.StudentT.dist(nu, mu=eta, sigma=sigma)

    def logsf(self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        return np.log(special.stdtr(nu, (eta - y) / sigma))

    def draw(
        self, rng: np.random.Generator, eta: Floats, size: Floats, sigma: Floats, nu: Floats
    ) -> Floats:
        return eta + sigma * rng.standard_t(nu, eta.shape)

    def variance(self, eta: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        return sigma**2

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"sigma": HalfNormal(2.5 * unit), "nu": Truncated(Gamma(shape=2, rate=0.1), 1)}

    def width(self, sigma: Floats, nu: Floats) -> Floats:
        return sigma

    def total(self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        ratios = np.square(y - eta)
        ratios *= 1 / nu / sigma**2  # their product may overflow
        logs = summed_logs(ratios + 1)
        if (lost := ~np.isfinite(logs) | (nu[:, 0] > 1e6)).any():
            logs[lost] = np.log1p(ratios[lost]).sum(axis=1)
        return len(y) * _log_height(sigma, nu)[:, 0] - (nu[:, 0] + 1) / 2 * logs

    def score(self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        return (nu + 1) * (y - eta) / (nu * sigma**2 + (y - eta) ** 2)

    def weight(self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats) -> Floats:
        spread, squares = nu * sigma**2, (y - eta) ** 2
        return (nu + 1) * (spread - squares) / (spread + squares) ** 2

    def information(
        self, eta: Floats, y: Floats, size: Floats, sigma: Floats, nu: Floats
    ) -> Floats:
        return (nu + 1) / (nu + 3) / sigma**2 * np.ones(eta.shape)


def _log_height(sigma: Floats, nu: Floats) -> Floats:
    return np.log(special.poch(nu / 2, 0.5) / sigma) - (np.log(nu) + log(pi)) / 2
