"""Summaries of one parameter's posterior."""

from dataclasses import dataclass, fields
from math import isfinite, nan
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution

SKEWED = 0.1  # how far the mean may be from the median, as a share of the interval's shorter arm


def three_shares(level: float) -> list[float]:
    """The probability below an interval's lower end, the median, and its upper end."""
    return [(1 - level) / 2, 0.5, (1 + level) / 2]


def three_quantiles(draws: Floats, level: float) -> Floats:
    return np.quantile(draws, three_shares(level), axis=0)


def sorted_quantiles(rows: Floats, shares: list[float]) -> Floats:
    """An array (share, row), of rows that are in order."""
    below, part = np.divmod(np.multiply(shares, rows.shape[1] - 1), 1)
    lower, upper = (rows[:, below.astype(int) + step] for step in (0, 1))
    return (lower + part * (upper - lower)).T


def weighted_quantile(values: Floats, weights: Floats, probabilities: ArrayLike) -> Floats:
    order = np.argsort(values, axis=None)
    mass = weights.ravel()[order]
    middles = np.cumsum(mass) - mass / 2
    return np.interp(np.asarray(probabilities, float), middles, values.ravel()[order])


@dataclass(frozen=True)
class Estimate:
    """A posterior in five numbers, and the numerical error of its mean. NaN is undefined."""

    mean: float
    sd: float
    lower: float
    median: float
    upper: float
    mcse: float = 0.0

    @classmethod
    def exactly(cls, exact: Distribution, level: float) -> Self:
        return cls(exact.mean, exact.sd, *exact.quantile(three_shares(level)).tolist())

    @property
    def shorter_arm(self) -> float:
        return min(self.median - self.lower, self.upper - self.median)

    @property
    def mean_misleads(self) -> bool:
        """Where the posterior is heavy-tailed, skewed or in clumps, and the median is quoted."""
        # A yes/no unknown has a median at one end of its interval, and a mean that is of use.
        return not isfinite(self.sd) or 0 < SKEWED * self.shorter_arm < abs(self.mean - self.median)

    def times(self, factor: float) -> Estimate:
        """Of the parameter multiplied by a positive number."""
        return Estimate(*(factor * getattr(self, field.name) for field in fields(Estimate)))


@dataclass(frozen=True)
class ChainEstimate(Estimate):
    """An estimate from MCMC draws, with ArviZ's diagnostics."""

    ess_bulk: float = nan
    ess_tail: float = nan
    r_hat: float = nan
