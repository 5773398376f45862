"""A regression's fitted mean along each predictor, beside the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats, Integers, some_rows
from bayescheck.core.estimates import three_quantiles
from bayescheck.data import read_table
from bayescheck.models.families.base import Support
from bayescheck.models.families.links import IDENTITY
from bayescheck.models.regression import RegressionModel
from bayescheck.workflow.checks.statistics import some_draws

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_EFFECTS = 8
MOST_ROWS, MOST_POINTS = 20_000, 400
GRID = 60


@dataclass(frozen=True, eq=False)
class Effect:
    """With the other predictors at their median or commonest level, in a typical group."""

    column: str
    places: Floats | Sequence[str]
    fitted: Floats  # the lower end, the median and the upper end at each place
    seen: Floats  # the data; for a factor, their average at each level
    x: Floats | None = None  # of the data, for a number
    binned: bool = False


def effects(
    problem: Regression, draws: Floats, level: float, rng: np.random.Generator
) -> list[Effect]:
    """Every value tried is one that the data hold, so any transform in the formula accepts it."""
    design, model = problem.design, problem.model
    if not design.predictors:
        return []
    rows, family = model.outcome.some_rows(rng, MOST_ROWS), model.family
    table, some = design.table.take(rows), some_draws(draws, rng)
    frame, y, offset = table.frame(), model.outcome.y[rows], model.outcome.mean(model.offset)
    amounts = family.amounts(model.outcome.size[rows])
    binned = family.support is Support.RANKS or np.isin(y, (0, 1)).all()
    if model.groups or model.offset.any():
        y = _in_typical_group(model, rows, draws.mean(axis=0)[None], offset)
    typical = frame.iloc[[0]].assign(**{c: [_typical(frame[c])] for c in design.predictors})

    def curve(column: str, shown: Integers) -> Floats:
        grid = typical.iloc[0 * shown].reset_index(drop=True)
        grid[column] = frame[column].iloc[shown].reset_index(drop=True)
        eta = offset + model.coefficients(some) @ design.apply(read_table(grid)).T
        with np.errstate(over="ignore", invalid="ignore"):
            means = family.expected(eta, np.ones(len(shown)), **model.scales_of(some))
            return three_quantiles(means, level)

    def averages(codes: Integers) -> Floats:
        return np.bincount(codes, y) / np.bincount(codes, amounts).clip(1e-300)

    def numeric(column: str) -> Effect:
        x = table.numbers(column)
        distinct, first = np.unique(x, return_index=True)
        wanted = np.append(np.linspace(x.min(), x.max(), GRID), np.quantile(x, np.linspace(0, 1)))
        shown = first[np.unique(np.searchsorted(distinct, wanted).clip(max=len(first) - 1))]
        if binned and len(y) > 40:  # zeros and ones would show nothing
            bins = np.searchsorted(np.quantile(x, np.linspace(0, 1, min(len(y) // 10, 20))), x)
            bins = np.unique(bins.clip(1), return_inverse=True)[1]
            centres = np.bincount(bins, x) / np.bincount(bins)
            return Effect(column, x[shown], curve(column, shown), averages(bins), centres, True)
        few = some_rows(len(y), rng, MOST_POINTS)
        few = few[amounts[few] > 0]
        return Effect(column, x[shown], curve(column, shown), y[few] / amounts[few], x[few])

    def categorical(column: str) -> Effect:
        codes, levels = table.labels(column)
        shown = np.unique(codes, return_index=True)[1]
        return Effect(column, levels, curve(column, shown), averages(codes))

    columns = design.predictors[:MOST_EFFECTS]
    return [(numeric if table.is_numeric(column) else categorical)(column) for column in columns]


def _in_typical_group(
    model: RegressionModel, rows: Integers, draw: Floats, offset: float
) -> Floats:
    """Each row's mean at one offset and no effects, plus its residual carried through the link."""
    outcome, steps = model.outcome[rows], np.array([[0], [1e-4], [-1e-4]])
    etas = model.eta(draw, rows), model.typical_eta(draw, rows) - model.offset[rows] + offset
    scales = model.scales_of(draw)
    fitted, typical = (model.family.expected(eta + steps, outcome.size, **scales) for eta in etas)
    slopes, typical_slopes = fitted[1] - fitted[2], typical[1] - typical[2]
    usable = (slopes > 0) & (model.family.link is not IDENTITY)
    ratios = np.divide(typical_slopes, slopes, np.ones(len(rows)), where=usable)
    return typical[0] + (outcome.y - fitted[0]) * ratios


def _typical(values: pd.Series) -> Any:
    if values.dtype.kind in "fiu":
        return values.quantile(0.5, interpolation="lower")
    return values.mode().iloc[0]
