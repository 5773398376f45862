"""Times with a constant hazard, exp(−eta)."""

from types import ModuleType
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.models.families.lifetime import Lifetime


class ExponentialTimes(Lifetime):
    title, name = "Exponential survival", "exponential"

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return self.logsf(eta, y, size) - eta

    def logsf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return np.exp(-eta) * -y

    def age(self, eta: Floats, log_survival: Floats) -> Floats:
        return -log_survival * np.exp(eta)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Exponential.dist(pm.math.exp(-eta))

    def logsf_in_pymc(self, pm: ModuleType, eta: Any, y: Any) -> Any:
        return -pm.math.exp(-eta) * y

    def log_hazard_ratio(self, slope: Floats) -> Floats:
        return -slope

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return -np.exp(-eta) @ y - eta.sum(axis=1)
