"""Normal errors with the sd `sigma`, or with a known sd for each row."""

from math import log, pi
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, HalfNormal
from bayescheck.models.families.base import Family, Support
from bayescheck.models.families.links import IDENTITY


class NormalFamily(Family):
    title, name, support, gaussian = "Linear", "normal", Support.REAL, True
    link, options = IDENTITY, ("known_sd", "correlation")

    def logpdf(self, eta: Floats, y: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        sd = size * sigma
        return -(((y - eta) / sd) ** 2) / 2 - np.log(sd) - log(2 * pi) / 2

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, sigma: Any = 1.0) -> Any:
        return pm.Normal.dist(eta, size * sigma)

    def logsf(self, eta: Floats, y: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        return special.log_ndtr((eta - y) / (size * sigma))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        return eta + size * sigma * rng.standard_normal(eta.shape)

    def variance(self, eta: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        return (size * sigma) ** 2

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"sigma": HalfNormal(2.5 * unit)}

    def score(self, eta: Floats, y: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        return (y - eta) / (size * sigma) ** 2

    def weight(self, eta: Floats, y: Floats, size: Floats, sigma: Any = 1.0) -> Floats:
        return np.broadcast_to((size * sigma) ** -2, eta.shape)
