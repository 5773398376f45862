"""How many of an estimate's digits to show."""

from math import exp, isfinite, nan

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import percent, rounded, significant
from bayescheck.problems.base import Description

LARGEST_LOG = 230  # of a ratio that is written out


def _grain(estimate: Estimate) -> float:
    """The smallest difference that is worth telling a reader."""
    if estimate.mean_misleads:
        return estimate.shorter_arm / 20
    return max(estimate.mcse, estimate.sd / 10)


def show(estimate: Estimate, value: float) -> str:
    """One of its numbers, to no more digits than the error supports."""
    if (error := estimate.mcse) == 0:
        return significant(value, 6)
    if isfinite(error) and (error < estimate.shorter_arm or not estimate.mean_misleads):
        return rounded(value, error)
    return say(estimate, value)


def say(estimate: Estimate, value: float) -> str:
    """One of its numbers for a sentence: to the posterior's own precision, too."""
    # The far end of a long tail is known only to a share of its distance.
    far = abs(value - estimate.median) / 20 if estimate.mean_misleads else 0
    return rounded(value, max(_grain(estimate), far))


def span(estimate: Estimate, like: Estimate | None = None) -> str:
    """The interval, to its own precision or to that of another."""
    return " to ".join(say(like or estimate, end) for end in (estimate.lower, estimate.upper))


def median_and_span(lower: float, median: float, upper: float) -> str:
    """For instance `1.6 (1.3 to 1.9)`."""
    return (
        f"{say(estimate := Estimate(median, nan, lower, median, upper), median)} ({span(estimate)})"
    )


def sentence(estimate: Estimate, level: float, unit: str = "") -> str:
    """For instance `1.57 per hour (posterior mean; 95% interval 1.29 to 1.89)`."""
    quoted = "median" if estimate.mean_misleads else "mean"
    centre = f"{say(estimate, getattr(estimate, quoted))} {unit}".rstrip()
    return f"{centre} (posterior {quoted}; {percent(level)} interval {span(estimate)})"


def ratio_step(description: Description, name: str, slope: Estimate) -> float:
    """The change in a predictor for which its ratio is quoted: 1, if that can be read."""
    step, size = description.steps.get(name, 1.0), max(abs(slope.lower), abs(slope.upper))
    return step if (size > 10 and step < 1) or (size < 0.005 and step > 1) else 1.0


def ratios(slope: Estimate) -> tuple[str, str]:
    """The exponential of its median, and of its interval, to the precision of the median's."""

    def ratio(value: float) -> str:
        if abs(value) > LARGEST_LOG:
            return f"e^{say(slope, value)}"
        size, middle = exp(value), exp(min(slope.median, LARGEST_LOG))
        # An end many times the median, or a small part of it, keeps its own precision.
        scale = middle if middle / 4 < size < 4 * middle else size
        return rounded(size, min(_grain(slope), 0.1) * scale)

    return ratio(slope.median), f"{ratio(slope.lower)} to {ratio(slope.upper)}"


def ratio_cells(description: Description, name: str, slope: Estimate) -> list[str]:
    middle, ends = ratios(slope.times(step := ratio_step(description, name, slope)))
    return [middle + f" per {significant(step)}" * (step != 1), ends]
