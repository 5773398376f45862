"""Times with the survival function exp(−(t / exp(eta))^shape). Above 1, things wear out."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Gamma
from bayescheck.models.families.base import Typical
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.outcome import Outcome


class WeibullTimes(Lifetime):
    title, name = "Weibull survival", "Weibull"

    def logpdf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_hazards = shape * (np.log(y) - eta)
        return np.log(shape) - np.log(y) + log_hazards - np.exp(log_hazards)

    def logsf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return -np.exp(shape * (np.log(y) - eta))

    def age(self, eta: Floats, log_survival: Floats, shape: Floats) -> Floats:
        return (-log_survival) ** (1 / shape) * np.exp(eta)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, shape: Any) -> Any:
        return pm.Weibull.dist(shape, pm.math.exp(eta))

    def logsf_in_pymc(self, pm: ModuleType, eta: Any, y: Any, shape: Any) -> Any:
        return -pm.math.exp(shape * (pm.math.log(y) - eta))

    def expected(self, eta: Floats, size: Floats, shape: Floats) -> Floats:
        return np.exp(eta + special.gammaln(1 + 1 / shape))

    def log_hazard_ratio(self, slope: Floats, shape: Floats) -> Floats:
        return -shape * slope

    def typical(self, outcome: Outcome) -> Typical:
        return super().typical(outcome)._replace(scales={"shape": 1.0})

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"shape": Gamma(shape=1, rate=0.2)}

    def width(self, shape: Floats) -> Floats:
        return 1 / shape

    def kernel(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_hazards = shape * (np.log(y) - eta)
        return np.log(shape) + log_hazards - np.exp(log_hazards)

    def total(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_hazards = np.log(y) - eta
        log_hazards *= shape
        linear = len(y) * np.log(shape[:, 0]) + log_hazards.sum(axis=1)
        return linear - np.exp(log_hazards, out=log_hazards).sum(axis=1)

    def score(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return -shape * (1 + self.logsf(eta, y, size, shape))
