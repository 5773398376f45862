"""Waits with the survival function exp(-(rate t)^shape), where eta is the log rate."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Family, Pooled, added
from bayescheck.models.families.exponential import ExponentialTimes
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.families.poisson import Poisson
from bayescheck.models.families.weibull import WeibullTimes
from bayescheck.models.outcome import Outcome

ORDERS = np.arange(9)  # of the series within a bin
LEAST_TIME = 1e-100  # stands in for none, in which a Poisson count could only be 0


def wait_summaries(rate: Any, shape: Any = 1.0, gamma: Any = special.gamma) -> dict[str, Any]:
    """Of arrays, or of tensors with PyTensor's gamma function."""
    return {
        "mean_wait": gamma(1 + 1 / shape) / rate,
        "median_wait": np.log(2) ** (1 / shape) / rate,
    }


class ByRate(Lifetime):
    """Another family, with eta negated."""

    times: Lifetime

    def logpdf(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.times.logpdf(-eta, y, size, **scales)

    def logsf(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.times.logsf(-eta, y, size, **scales)

    def age(self, eta: Floats, log_survival: Floats, **scales: Floats) -> Floats:
        return self.times.age(-eta, log_survival, **scales)

    def expected(self, eta: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.times.expected(-eta, size, **scales)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, **scales: Any) -> Any:
        return self.times.in_pymc(pm, -eta, size, **scales)

    def logsf_in_pymc(self, pm: ModuleType, eta: Any, y: Any, **scales: Any) -> Any:
        return self.times.logsf_in_pymc(pm, -eta, y, **scales)


class ExponentialWaits(ByRate):
    name, times = "exponential", ExponentialTimes()

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome] | None:
        """Waits have the likelihood of a Poisson count of their events, in their total time."""
        if outcome.upper is not None:
            return None
        at_risk = outcome.y if outcome.entry is None else outcome.y - outcome.entry
        totals = added(Outcome(outcome.name, outcome.exact, at_risk), kinds)  # type: ignore[arg-type]
        return Poisson(), Outcome(outcome.name, totals.y, totals.size.clip(LEAST_TIME))


class WeibullWaits(ByRate):
    name, times = "Weibull", WeibullTimes()

    def pooled(self, outcome: Outcome) -> Pooled | None:
        """It needs Σ t^shape. Log waits go in narrow bins, each a short series in its moments."""
        if outcome.upper is not None or outcome.entry is not None:
            return None
        ended = np.log(outcome.y[outcome.exact])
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
