"""Summaries of one parameter, and how many of their digits to show."""

from dataclasses import dataclass
from math import exp, floor, isfinite, log10, nan
from typing import Self

from bayescheck.distributions import Distribution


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
    def centre(self) -> float:
        """The mean, or the median where the tails are too heavy for the mean to be of use."""
        return self.mean if isfinite(self.sd) else self.median

    def show(self, value: float) -> str:
        """One of these numbers, to no more digits than the error supports."""
        if self.mcse == 0:
            return significant(value, 6)
        return rounded(value, self.mcse) if isfinite(self.mcse) else significant(value, 2)

    def say(self, value: float) -> str:
        """One of these numbers for a sentence: to the posterior's own precision, too."""
        if not isfinite(self.sd):
            return significant(value, 2)
        return rounded(value, max(self.mcse, self.sd / 10))

    def say_ratio(self, value: float) -> str:
        """The exponential of one of these numbers, to the precision of the median's."""
        ratio, middle = exp(min(value, 700)), exp(min(self.median, 700))
        error = max(self.mcse, self.sd / 10)
        # An end many times the median, or a small part of it, keeps its own precision.
        return rounded(ratio, error * (middle if middle / 4 < ratio < 4 * middle else ratio))

    def sentence(self, level: float, unit: str = "") -> str:
        """For instance `1.57 per hour (95% interval 1.29 to 1.89)`."""
        interval = f"{percent(level)} interval {self.say(self.lower)} to {self.say(self.upper)}"
        return f"{self.say(self.centre)} {unit}".rstrip() + f" ({interval})"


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
