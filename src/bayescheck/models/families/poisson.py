"""Counts over an exposure, with a log link."""

from math import log
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Family, Outcome, Support, Typical, added

LARGEST_MEAN = 1e18  # that NumPy can simulate


def poisson_counts(means: Floats, rng: np.random.Generator) -> Floats:
    return rng.poisson(np.minimum(means, LARGEST_MEAN)).astype(float)


class Poisson(Family):
    title, name, support = "Poisson", "Poisson", Support.COUNTS

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        constant = special.xlogy(y, size) - special.gammaln(y + 1)
        return y * eta - size * np.exp(eta) + constant

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Poisson.dist(size * pm.math.exp(eta))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats) -> Floats:
        return poisson_counts(self.expected(eta, size), rng)

    def variance(self, mean: Floats, size: Floats) -> Floats:
        return mean

    def typical(self, outcome: Outcome) -> Typical:
        events = float(outcome.y.sum()) + 0.5
        return Typical(log(events / outcome.size.sum()), 1.0, events)

    def directions(self, y: Floats, size: Floats) -> Floats:
        return -(y == 0).astype(float)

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
