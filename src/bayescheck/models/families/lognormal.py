"""Times whose log is normal, with the mean eta and the sd `sigma`."""

from math import log, pi
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, HalfNormal
from bayescheck.models.families.base import Typical
from bayescheck.models.families.lifetime import Lifetime, log_spread
from bayescheck.models.families.links import PROBIT
from bayescheck.models.outcome import Outcome


class LogNormalTimes(Lifetime):
    title, name = "Lognormal survival", "lognormal"

    def logpdf(self, eta: Floats, y: Floats, size: Floats, sigma: Floats) -> Floats:
        return -(((np.log(y) - eta) / sigma) ** 2) / 2 - np.log(sigma * y) - log(2 * pi) / 2

    def logsf(self, eta: Floats, y: Floats, size: Floats, sigma: Floats) -> Floats:
        return special.log_ndtr((eta - np.log(y)) / sigma)

    def log_between(self, eta: Floats, lower: Floats, upper: Floats, sigma: Floats) -> Floats:
        return PROBIT.log_between(*((np.log(end) - eta) / sigma for end in (lower, upper)))

    def age(self, eta: Floats, log_survival: Floats, sigma: Floats) -> Floats:
        return np.exp(eta - sigma * special.ndtri_exp(log_survival))

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, sigma: Any) -> Any:
        return pm.LogNormal.dist(eta, sigma)

    def expected(self, eta: Floats, size: Floats, sigma: Floats) -> Floats:
        return np.exp(eta + sigma**2 / 2)

    def typical(self, outcome: Outcome) -> Typical:
        return super().typical(outcome)._replace(scales={"sigma": max(log_spread(outcome), 0.1)})

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"sigma": HalfNormal(2.5)}

    def width(self, sigma: Floats) -> Floats:
        return sigma

    def kernel(self, eta: Floats, y: Floats, size: Floats, sigma: Floats) -> Floats:
        return np.square(np.log(y) - eta) / (-2 * sigma**2) - np.log(sigma)

    def total(self, eta: Floats, y: Floats, size: Floats, sigma: Floats) -> Floats:
        gaps = np.log(y) - eta
        return np.vecdot(gaps, gaps) / (-2 * sigma[:, 0] ** 2) - len(y) * np.log(sigma[:, 0])
