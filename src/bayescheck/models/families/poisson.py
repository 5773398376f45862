"""Counts over an exposure, with a log link."""

from math import log
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Family, Support, Typical, added
from bayescheck.models.outcome import Outcome

LARGEST_MEAN = 1e18  # that NumPy can simulate


def poisson_counts(means: Floats, rng: np.random.Generator) -> Floats:
    return rng.poisson(np.fmin(means, LARGEST_MEAN)).astype(float)


class Poisson(Family):
    title, name, support = "Poisson", "Poisson", Support.COUNTS
    ratio, options = "rate ratio", ("exposure", "zero_inflated")

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        constant = special.xlogy(y, size) - special.gammaln(y + 1)
        return y * eta - size * np.exp(eta) + constant

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Poisson.dist(size * pm.math.exp(eta))

    def logsf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return np.log(np.where(y < 0, 1, special.gammainc(y + 1, self.expected(eta, size))))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats) -> Floats:
        return poisson_counts(self.expected(eta, size), rng)

    def variance(self, eta: Floats, size: Floats) -> Floats:
        return self.expected(eta, size)

    def typical(self, outcome: Outcome) -> Typical:
        events = outcome.total(outcome.y) + 0.5
        return Typical(log(events / outcome.total(outcome.size)), 1.0, events)

    def directions(self, outcome: Outcome) -> Floats:
        return -(outcome.y == 0).astype(float)

    def kernel(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y * eta - self.expected(eta, size)

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return eta @ y - np.exp(eta) @ size

    def score(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y - self.expected(eta, size)

    def weight(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return self.expected(eta, size)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome] | None:
        return self, added(outcome, kinds)
