"""Times to an event, whose log is eta plus an error: an accelerated failure time model."""

from abc import abstractmethod
from math import log
from types import ModuleType
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.outcome import Outcome


class Lifetime(Family):
    support, ratio = Support.TIMES, "time ratio"
    options = ("event", "censored", "success", "upper", "entry")

    @abstractmethod
    def age(self, eta: Floats, log_survival: Floats, **scales: Floats) -> Floats:
        """The inverse of `logsf`."""

    def logsf_in_pymc(self, pm: ModuleType, eta: Any, y: Any, **scales: Any) -> Any:
        return pm.logccdf(self.in_pymc(pm, eta, 1.0, **scales), y)

    def log_hazard_ratio(self, slope: Floats, **scales: Floats) -> Floats | None:
        """None if the hazards are not proportional."""
        return None

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.age(eta, -rng.standard_exponential((len(eta), len(size))), **scales)

    def typical(self, outcome: Outcome) -> Typical:
        """As if the rate were constant, and each interval had ended in its middle."""
        closed = np.isfinite(outcome.ends)
        events, time = outcome.total(closed) + 0.5, outcome.total(middles(outcome))
        return Typical(log(time / events), 1.0, events)

    def directions(self, outcome: Outcome) -> Floats:
        earliest = 0.0 if outcome.entry is None else outcome.entry
        running = np.isinf(outcome.ends)
        return running.astype(float) - (~outcome.exact & ~running & (outcome.y <= earliest))


def middles(outcome: Outcome) -> Floats:
    """Of the intervals; and for the other rows, their own time."""
    return np.where(np.isfinite(ends := outcome.ends), outcome.y / 2 + ends / 2, outcome.y)


def log_spread(outcome: Outcome) -> float:
    """The sd of the log times, with censoring ignored; or 1."""
    some = outcome[np.flatnonzero(middles(outcome))]
    return some.sd(np.log(middles(some))) or 1.0
