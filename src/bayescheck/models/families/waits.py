"""Waits with the survival function exp(-(rate t)^shape), where eta is the log rate."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.models.families.base import Family, Outcome, Pooled, Support, added
from bayescheck.models.families.poisson import Poisson

ORDERS = np.arange(9)  # of the series within a bin
LEAST_TIME = 1e-100  # stands in for none, in which a Poisson count could only be 0


def wait_summaries(rate: Any, shape: Any = 1.0, gamma: Any = special.gamma) -> dict[str, Any]:
    """Of arrays, or of tensors with PyTensor's gamma function."""
    return {
        "mean_wait": gamma(1 + 1 / shape) / rate,
        "median_wait": np.log(2) ** (1 / shape) / rate,
    }


class Exponential(Family):
    name, support = "exponential", Support.POSITIVE

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return eta + self.logsf(eta, y, size)

    def logsf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return -np.exp(eta) * y

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Exponential.dist(pm.math.exp(eta))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats) -> Floats:
        return rng.standard_exponential((len(eta), len(size))) * np.exp(-eta)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome]:
        """Waits have the likelihood of a Poisson count of their events, in their total time."""
        ended = outcome.size if outcome.censored is None else ~outcome.censored
        totals = added(Outcome(outcome.name, ended, outcome.y), kinds)  # type: ignore[arg-type]
        return Poisson(), Outcome(outcome.name, totals.y, totals.size.clip(LEAST_TIME))


class WeibullFamily(Family):
    name, support = "Weibull", Support.POSITIVE

    def logpdf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_hazards = shape * (eta + np.log(y))
        return np.log(shape) - np.log(y) + log_hazards - np.exp(log_hazards)

    def logsf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return -np.exp(shape * (eta + np.log(y)))

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, shape: Any) -> Any:
        return pm.Weibull.dist(shape, pm.math.exp(-eta))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, shape: Floats) -> Floats:
        return rng.standard_exponential((len(eta), len(size))) ** (1 / shape) * np.exp(-eta)

    def pooled(self, outcome: Outcome) -> Pooled:
        """It needs Σ t^shape. Log waits go in narrow bins, each a short series in its moments."""
        waits = outcome.y if outcome.censored is None else outcome.y[~outcome.censored]
        if len(waits) < 2 or not 0 < waits.min() < waits.max():
            raise InputError("a Weibull shape needs at least two events with different waits")
        ended = np.log(waits)
        origin = -float(ended.mean())
        logs = np.log(outcome.y[outcome.y > 0]) + origin
        bins = np.unique(logs // (ended.std() / 16), return_inverse=True)[1]
        centres = np.bincount(bins, logs) / np.bincount(bins)
        gaps = logs - centres[bins]
        moments = np.array([np.bincount(bins, gaps**order) for order in ORDERS])
        series = moments / special.factorial(ORDERS)[:, None]

        def total(eta: Floats, shape: Floats) -> Floats:
            level = shape * (eta - origin)
            sums = np.vecdot(np.exp(level + shape * centres), shape**ORDERS @ series)
            return len(ended) * (level + np.log(shape))[:, 0] - np.abs(sums)

        return Pooled(total, origin, 4 * len(centres))
