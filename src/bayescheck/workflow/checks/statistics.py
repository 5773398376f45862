"""Predictive checks: the data against replicates simulated from the fitted model."""

from dataclasses import dataclass
from enum import Enum, auto
from math import nan

import numpy as np

from bayescheck.core.arrays import Floats

REPLICATES = 1000
ALARM = 0.005  # the chance that a check fails a model that is right
# Replicating row by row is dear, so it takes a sample of rows, and the fewest replicates
# among which a value can be as rare as ALARM.
MOST_ROWS = 1000
ROW_REPLICATES = 400


class Aspect(Enum):
    TOTAL = auto()
    DISPERSION = auto()
    DRIFT = auto()
    WAITS = auto()  # their distribution
    MEAN = auto()  # along an axis
    SPREAD = auto()
    # The distribution of:
    RESIDUALS = auto()
    SCORES = auto()  # of times that may be censored
    COUNTS = auto()
    VALUES = auto()
    STANDARDISED = auto()


@dataclass(frozen=True, eq=False)
class Comparison:
    """A curve of the data over `x`, and the same curve of each replicate."""

    aspect: Aspect
    side: int  # on which the data stray by more than chance: 1 or -1; else 0
    x: Floats
    observed: Floats
    replicated: Floats
    of: str | None = None  # the predictor, or the observed array
    ratio: float = nan  # of the data's scatter to the model's

    @property
    def passed(self) -> bool:
        return not self.side


def some_draws(draws: Floats, rng: np.random.Generator, count: int = REPLICATES) -> Floats:
    return draws[rng.integers(len(draws), size=count)]


def tails(observed: Floats | float, replicated: Floats) -> tuple[float, float]:
    """The shares of replicates that are at most, and at least, the observed value."""
    low, high = np.sum(replicated <= observed), np.sum(replicated >= observed)
    return float(low + 1) / (len(replicated) + 1), float(high + 1) / (len(replicated) + 1)


def worst_gap(observed: Floats, replicated: Floats, alarm: float = ALARM) -> tuple[int, int]:
    """The side on which a curve leaves its replicates, if any, and where it is furthest out."""
    curves = np.vstack([observed, replicated])
    gaps = (curves - curves.mean(axis=0)) / np.maximum(curves.std(axis=0), 1e-150)
    widest, place = np.abs(gaps).max(axis=1), int(np.abs(gaps[0]).argmax())
    strayed = tails(widest[0], widest[1:])[1] <= alarm
    return int(np.sign(gaps[0, place])) if strayed else 0, place


def _side(observed: Floats | float, replicated: Floats) -> int:
    low, high = tails(observed, replicated)
    return (high <= ALARM / 2) - (low <= ALARM / 2)


def total_check(observed: float, replicated: Floats) -> Comparison:
    """Whether the posterior predicts the total that it was fitted to. A firm prior may not."""
    total = np.array([observed])
    return Comparison(Aspect.TOTAL, _side(observed, replicated), total, total, replicated)


def dispersion_check(
    observed: Floats, replicated: Floats, means: Floats, variances: Floats
) -> Comparison:
    """Whether counts scatter about their means as the model says. Arrays are (replicate, row)."""
    seen, simulated = (
        ((counts - means) ** 2 / np.maximum(variances, 1e-150)).mean(axis=1)
        for counts in (observed, replicated)
    )
    ratio = np.median(seen) / max(np.median(simulated), 1e-300)
    curves = _distributions(observed, replicated)
    return Comparison(Aspect.DISPERSION, _side(seen, simulated), *curves, ratio=ratio)


def distribution_check(
    aspect: Aspect, observed: Floats, replicated: Floats, name: str | None = None
) -> Comparison:
    """Whether the values are distributed as their replicates (replicate, row) are."""
    x, curve, curves = _distributions(observed, replicated)
    # The body has a test of its own, since a stray value in the tails can outweigh it.
    body = np.abs(curves.mean(axis=0) - 0.5) < 0.48
    parts = [part for part in (np.ones_like(body), body) if part.any()]
    sides = (worst_gap(curve[part], curves[:, part], ALARM / 2)[0] for part in parts)
    return Comparison(aspect, max(sides, key=abs), x, curve, curves, name)


def _distributions(observed: Floats, replicated: Floats) -> tuple[Floats, Floats, Floats]:
    """A grid, and on it the distribution functions of the data and of each replicate.

    Data that depend on the parameters, as residuals do, have a row for each draw, and are averaged.
    """
    pooled = np.append(replicated[:20], np.atleast_2d(observed)[0])
    lowest, highest = np.quantile(pooled, [0.001, 0.999], method="nearest")
    x = np.linspace(lowest, highest, 80)
    if (pooled == np.round(pooled)).all():
        x = np.unique(np.round(x))
    rows = np.sort(np.vstack([observed, replicated]), axis=1)
    curves = np.array([row.searchsorted(x, "right") for row in rows]) / rows.shape[1]
    return x, curves[: -len(replicated)].mean(axis=0), curves[-len(replicated) :]
