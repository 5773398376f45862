"""Predictive checks: the data against replicates simulated from the fitted model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from math import exp, isnan, nan, sqrt
from typing import Any, NamedTuple, Self

import numpy as np

from bayescheck.core.arrays import Floats

ALARM = 0.005  # the chance that a check fails a model that is right, unless ALARMS has it
REPLICATES = 1000  # of a total, or of a curve that is quick to simulate
ROW_REPLICATES, FEWEST_REPLICATES = 400, 8  # of every row
REPLICATED_VALUES = 800_000  # replicates × rows, which the fewest replicates may exceed
MOST_ROWS = 250_000
BLOCKS = 64  # of rows, where few replicates are recombined into many
GRID = 80  # points of a distribution function
TAIL = 0.05  # of the replicates, to which an exponential tail is fitted


class Aspect(Enum):
    TOTAL = auto()
    DISPERSION = auto()
    DRIFT = auto()
    WAITS = auto()  # their distribution
    MEAN = auto()  # along an axis
    SPREAD = auto()
    OUTLIER = auto()
    INTERACTION = auto()
    SLOPES = auto()  # whether they differ between groups
    # The distribution of:
    RESIDUALS = auto()
    SCORES = auto()  # of times that may be censored
    COUNTS = auto()
    VALUES = auto()
    STANDARDISED = auto()


# A regression has up to six checks, which together may fail 2 right models in 100.
ALARMS = {Aspect.OUTLIER: 0.001, Aspect.INTERACTION: 0.002, Aspect.SLOPES: 0.002}


class Hindrance(Enum):
    FEW_EVENTS = auto()
    SORTED = auto()  # so the order of the rows says nothing
    DEFAULT_PRIOR = auto()  # which cannot keep the posterior from the total
    CORRELATED = auto()
    FEW_VALUES = auto()
    NO_SIMULATION = auto()


class Departure(NamedTuple):
    p: float
    side: int = 0  # on which the data stray: 1 or -1
    place: int = 0  # where they stray most


class Curves(NamedTuple):
    """A curve of the data over `x`, and the same curve of each replicate."""

    x: Any
    observed: Floats
    replicated: Floats


@dataclass(frozen=True, eq=False)
class Comparison:
    aspect: Aspect
    p: float
    side: int = 0
    curves: Curves | None = None
    of: str | None = None  # the predictor
    details: dict[str, Any] = field(default_factory=dict)  # what else its sentence tells
    hindrance: Hindrance | None = None

    @classmethod
    def not_made(cls, aspect: Aspect, hindrance: Hindrance, **details: Any) -> Self:
        return cls(aspect, nan, details=details, hindrance=hindrance)

    @property
    def passed(self) -> bool | None:
        return None if isnan(self.p) else bool(self.p > ALARMS.get(self.aspect, ALARM))


def some_draws(draws: Floats, rng: np.random.Generator, count: int = REPLICATES) -> Floats:
    return draws[rng.integers(len(draws), size=count)]


def replicates_of(rows: int) -> int:
    return int(np.clip(REPLICATED_VALUES // rows, FEWEST_REPLICATES, ROW_REPLICATES))


def rarity(observed: Floats | float, replicated: Floats) -> float:
    """The chance that a replicate is at least the observed value, or at least its own of them.

    Far out, a count would be 0 or 1 by luck, so an exponential is fitted to the tail instead.
    """
    gaps = replicated - observed
    share, edge = np.mean(~(gaps < 0)), np.quantile(gaps, 1 - TAIL, method="lower")
    if share >= TAIL:
        return float(share)
    if not (excesses := gaps[gaps > edge] - edge).size:
        return 1 / (len(gaps) + 1)
    return max(float(share), excesses.size / len(gaps) * exp(edge / excesses.mean()))


def two_sided(observed: Floats | float, replicated: Floats) -> Departure:
    high, low = rarity(observed, replicated), rarity(-observed, -replicated)
    return Departure(2 * min(high, low), 1 if high < low else -1)


def worst_gap(observed: Floats, replicated: Floats) -> Departure:
    """Whether a curve leaves its replicates anywhere, in units of their sd there."""
    curves = np.vstack([observed, replicated])
    gaps = (curves - curves.mean(axis=0)) / np.maximum(curves.std(axis=0), 1e-150)
    widest, place = np.abs(gaps).max(axis=1), int(np.abs(gaps[0]).argmax())
    return Departure(rarity(widest[0], widest[1:]), int(np.sign(gaps[0, place])), place)


def rarest(*tests: Departure) -> Departure:
    """With Bonferroni's correction."""
    worst = min(tests)
    return worst._replace(p=worst.p * len(tests))


def recombined(
    total: Callable[[slice], Floats], replicated: Floats, rng: np.random.Generator
) -> Floats:
    """Many replicates of sums over the rows, from `total`: those (replicate, sum) of some rows.

    A large table has few replicates. Its rows are independent and in random order, so each block
    of them may take any replicate. The spread then allows for the error in the mean of so few.
    """
    count, rows = replicated.shape
    if count >= ROW_REPLICATES:
        return total(slice(None))
    ends = np.unique(np.linspace(0, rows, BLOCKS + 1).astype(int))
    picks = rng.integers(count, size=(len(ends) - 1, ROW_REPLICATES))
    parts = np.array([total(slice(*ends[block : block + 2])) for block in range(len(picks))])
    sums = np.take_along_axis(parts, picks[..., None], axis=1).sum(axis=0)
    centre = parts.mean(axis=1).sum(axis=0)
    return centre + (sums - centre) * sqrt((count + 1) / (count - 1))


def weighted(replicated: Floats, weights: Any, rng: np.random.Generator) -> Floats:
    """Replicates of the sums with these weights (row, sum), which may be sparse."""
    return recombined(lambda rows: replicated[:, rows] @ weights[rows], replicated, rng)


def total_check(observed: float, replicated: Floats) -> Comparison:
    """Whether the posterior predicts the total that it was fitted to."""
    p, side, _ = two_sided(observed, replicated)
    return Comparison(Aspect.TOTAL, p, side, Curves(None, np.array([observed]), replicated))


def dispersion_check(
    observed: Floats, replicated: Floats, means: Floats, variances: Floats, rng: np.random.Generator
) -> Comparison:
    """Whether counts scatter about their means as the model says. Arrays are (replicate, row)."""
    squares = [(y - means) ** 2 / np.maximum(variances, 1e-150) for y in (observed, replicated)]
    simulated = weighted(squares[1], np.ones((len(observed), 1)), rng)[:, 0]
    seen = np.resize(squares[0].sum(axis=1), len(simulated))
    details = {"ratio": np.median(seen) / max(np.median(simulated), 1e-300)}
    p, side, _ = two_sided(seen, simulated)
    curves = distributions(observed, replicated, rng)
    return Comparison(Aspect.DISPERSION, p, side, curves, details=details)


def distribution_check(
    aspect: Aspect, observed: Floats, replicated: Floats, rng: np.random.Generator
) -> Comparison:
    """Whether the values are distributed as their replicates (replicate, row) are."""
    _, curve, others = curves = distributions(observed, replicated, rng)
    # The body has a test of its own, since a stray value in the tails can outweigh it.
    body = np.abs(others.mean(axis=0) - 0.5) < 0.48
    parts = [part for part in (np.ones_like(body), body) if part.any()]
    tests = [worst_gap(curve[part], others[:, part]) for part in parts]
    if aspect is Aspect.COUNTS and (edges := np.flatnonzero(body)).size > 1:
        # A wide family can match a heap of zeros, or of whatever count is least, but then expects
        # many small counts beside it.
        small = edges[1 : 1 + max(len(edges) // 5, 1)][-1]
        tests.append(two_sided(*(2 * each[..., 0] - each[..., small] for each in (curve, others))))
    p, side, _ = rarest(*tests)
    return Comparison(aspect, p, side, curves)


def distributions(observed: Floats, replicated: Floats, rng: np.random.Generator) -> Curves:
    """A grid, and on it the distribution functions of the data and of each replicate.

    Data that depend on the parameters, as residuals do, have a row for each draw, and are averaged.
    """
    observed, count = np.atleast_2d(observed), replicated.shape[1]
    pooled = np.append(replicated[:20, :5000], observed[0, :5000])
    lowest, highest = np.quantile(pooled, [0.001, 0.999], method="nearest")
    least, most = observed[0].min(), observed[0].max()
    if 0 < (span := most - least) < (highest - lowest) / GRID:  # one step would hold all the data
        lowest, highest = max(lowest, least - 2 * span), min(highest, most + 2 * span)
    x = np.linspace(lowest, highest, GRID)
    if (pooled == np.round(pooled)).all():
        x = np.unique(np.round(x))

    def shares(values: Floats) -> Floats:
        return np.array([row.searchsorted(x, "right") for row in np.sort(values, axis=1)]) / count

    others = recombined(lambda rows: shares(replicated[:, rows]), replicated, rng)
    return Curves(x, shares(observed).mean(axis=0).round(12), others.round(12))
