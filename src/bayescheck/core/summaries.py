"""Summaries of one parameter, and how many of their digits to show."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import exp, floor, isfinite, log10, nan
from typing import Self

from bayescheck.core.distributions import Distribution

SKEWED = 0.1  # how far the mean may be from the median, as a share of the interval's shorter arm
LARGEST_LOG = 230  # of a ratio that is written out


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
    def exactly(cls, distribution: Distribution, level: float) -> Self:
        lower, upper = distribution.interval(level)
        return cls(
            distribution.mean, distribution.sd, lower, float(distribution.quantile(0.5)), upper
        )

    @property
    def _shorter_arm(self) -> float:
        return min(self.median - self.lower, self.upper - self.median)

    @property
    def mean_misleads(self) -> bool:
        """Where the posterior is heavy-tailed, skewed or in clumps, and the median is quoted."""
        if not isfinite(self.sd):
            return True
        # A yes/no unknown has a median at one end of its interval, and a mean that is of use.
        return 0 < SKEWED * self._shorter_arm < abs(self.mean - self.median)

    @property
    def centre(self) -> float:
        return self.median if self.mean_misleads else self.mean

    @property
    def _grain(self) -> float:
        """The smallest difference that is worth telling a reader."""
        return self._shorter_arm / 20 if self.mean_misleads else max(self.mcse, self.sd / 10)

    def times(self, factor: float) -> "Estimate":
        """Of the parameter multiplied by a positive number."""
        return Estimate(*(factor * getattr(self, own.name) for own in fields(Estimate)))

    def show(self, value: float) -> str:
        """One of these numbers, to no more digits than the error supports."""
        if self.mcse == 0:
            return significant(value, 6)
        if isfinite(self.mcse) and (self.mcse < self._shorter_arm or not self.mean_misleads):
            return rounded(value, self.mcse)
        return self.say(value)

    def say(self, value: float) -> str:
        """One of these numbers for a sentence: to the posterior's own precision, too."""
        if not self.mean_misleads:
            return rounded(value, self._grain)
        # The far end of a long tail is known only to a share of its distance.
        return rounded(value, max(self._grain, abs(value - self.median) / 20))

    def say_ratio(self, value: float) -> str:
        """The exponential of one of these numbers, to the precision of the median's."""
        if abs(value) > LARGEST_LOG:
            return f"e^{self.say(value)}"
        ratio, middle = exp(value), exp(min(self.median, LARGEST_LOG))
        error = min(self._grain, 0.1)
        # An end many times the median, or a small part of it, keeps its own precision.
        return rounded(ratio, error * (middle if middle / 4 < ratio < 4 * middle else ratio))

    def sentence(self, level: float, unit: str = "") -> str:
        """For instance `1.57 per hour (posterior mean; 95% interval 1.29 to 1.89)`."""
        quoted = "median" if self.mean_misleads else "mean"
        interval = f"{percent(level)} interval {self.say(self.lower)} to {self.say(self.upper)}"
        return f"{self.say(self.centre)} {unit}".rstrip() + f" (posterior {quoted}; {interval})"


@dataclass(frozen=True)
class ChainEstimate(Estimate):
    """An estimate from MCMC draws, with ArviZ's diagnostics."""

    ess_bulk: float = nan
    ess_tail: float = nan
    r_hat: float = nan


def significant(value: float, digits: int = 3) -> str:
    """The value to so many significant digits; a dash if it is undefined."""
    if value != value:
        return "–"
    shortened = float(f"{value:.{digits}g}")
    return f"{shortened:,.0f}" if 1000 <= abs(shortened) < 1e12 else f"{shortened:.{digits + 3}g}"


def rounded(value: float, error: float) -> str:
    """The value, down to the decimal place of the error's leading digit.

    A value smaller than its error keeps one digit, so that a positive number never reads as 0.
    """
    if not (isfinite(value) and isfinite(error) and error > 0) or value == 0:
        return significant(value, 6)
    magnitude = floor(log10(abs(value)))
    place = max(min(floor(log10(error)), magnitude), magnitude - 14)
    if not -5 <= magnitude < 12:
        return f"{value:.{magnitude - place}e}"
    return f"{round(value, -place):,.{max(-place, 0)}f}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def counted(count: float, noun: str, plural: str = "") -> str:
    """For instance `1 event` or `1,200 events`."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(parts: Sequence[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    return ", ".join(parts[:most]) + f" and {len(parts) - most:,} more" * (len(parts) > most)
