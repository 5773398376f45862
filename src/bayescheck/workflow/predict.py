"""Predictions for new rows, on the outcome's own scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.core.errors import InputError, option, refuse
from bayescheck.core.parallel import blocks, serial_blas, threaded
from bayescheck.data import Table, TableLike, read_table
from bayescheck.data.words import fold
from bayescheck.inference.solution import generator
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.regression import RegressionModel
from bayescheck.problems.base import BuiltIn, Forecast, built_in
from bayescheck.workflow.runs import Solved, require_sound

FEWEST_DRAWS = 1000
QUANTILES = (0.5, 0.1)  # of life, unless others are asked for


class Predictions(NamedTuple):
    problem: BuiltIn
    forecast: Forecast
    inputs: pd.DataFrame
    summaries: pd.DataFrame
    level: float
    draws: int


class Lives(NamedTuple):
    """What is asked of times to an event, by the name of its column."""

    shares: Mapping[str, float]  # that have failed by the age wanted
    times: Mapping[str, Floats]  # by row, to which to survive


def predict(
    fit: Solved,
    new: TableLike,
    level: float | None = None,
    population: bool = False,
    times: ArrayLike | None = None,
    quantiles: ArrayLike | None = None,
) -> Predictions:
    """The new rows, each with its expected value, its interval, and one for a new observation."""
    problem, table = built_in(fit.problem, "predict"), read_table(new)
    require_sound(fit)
    level = fit.settings.level if level is None else replace(fit.settings, level=level).level
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    forecast = problem.typical_forecast(table) if population else problem.forecast(table)
    draws = spaced(fit.draws.pooled, max(limits.PREDICTION_VALUES // len(table), FEWEST_DRAWS))
    rng = generator(fit.settings.seed, "workflow")
    lives = _lives(problem, table, times, quantiles)
    summaries = _summaries(forecast, lives, draws, len(table), level, rng).assign(**forecast.flags)
    return Predictions(problem, forecast, table.frame(), summaries, level, len(draws))


def _lives(
    problem: BuiltIn, table: Table, times: ArrayLike | None, quantiles: ArrayLike | None
) -> Lives | None:
    """A column named as the outcome holds each row's own time."""
    if not (
        isinstance(problem.model, RegressionModel) and isinstance(problem.model.family, Lifetime)
    ):
        refuse("goes with a regression of times to an event", times=times, quantiles=quantiles)
        return None
    shares = np.ravel(QUANTILES if quantiles is None else quantiles).astype(float)
    ages = np.ravel(() if times is None else times).astype(float)
    if not (((shares > 0) & (shares < 1)).all() and ((ages >= 0) & (ages < np.inf)).all()):
        raise InputError(
            f"{option('quantiles')} are between 0 and 1, and {option('times')} cannot be negative"
        )
    by_row = {f"survival_{age:.10g}": np.full(len(table), age) for age in ages}
    for column in (name for name in table.columns if fold(name) == fold(problem.subject)):
        table.require((own := table.numbers(column)) >= 0, column, "a time cannot be negative")
        by_row["survival"] = own
    return Lives({"median" if q == 0.5 else f"b{100 * q:.10g}": q for q in shares}, by_row)


@np.errstate(all="ignore")
def _quantities(
    forecast: Forecast, lives: Lives | None, draws: Floats, rows: slice, rng: np.random.Generator
) -> dict[str, Floats]:
    """Arrays (draw, row). "new" is simulated, and the others are functions of the parameters."""
    model, quantities = forecast.model, {}
    family, scales, size = model.family, model.scales_of(draws), model.outcome.size[rows]
    if isinstance(family, Ordinal):
        eta, levels = model.eta(draws, rows, rng), enumerate(family.levels)
        return {
            f"chance[{name}]": np.exp(family.logpdf(eta, rank * size, size, **scales))
            for rank, name in levels
        }
    if lives and isinstance(family, Lifetime):
        eta = model.eta(draws, rows, rng)
        for name, share in lives.shares.items():
            quantities[name] = family.age(eta, np.log1p(-share), **scales)
        for name, times in lives.times.items():
            quantities[name] = np.exp(family.logsf(eta, times[rows], size, **scales))
        quantities["expected"] = family.expected(eta, size, **scales)
        return quantities | {"new": family.draw(rng, eta, size, **scales)}
    if forecast.amounts:
        quantities["expected"], quantities["new"] = model.predict(draws, rows, rng)
    if forecast.chance:
        quantities["chance"] = -np.expm1(model.log_likelihood(draws, rows))
    return quantities


def _summaries(
    forecast: Forecast,
    lives: Lives | None,
    draws: Floats,
    count: int,
    level: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The ends are order statistics, so that the interval of a count is in whole numbers.

    A length of life is given by its posterior median, since it may have no mean.
    """
    lengths = [*lives.shares, "expected"] if lives else []
    lower = int((1 - level) / 2 * len(draws))

    def piece(task: tuple[slice, np.random.Generator]) -> dict[str, Floats]:
        columns = {}
        for name, values in _quantities(forecast, lives, draws, *task).items():
            ranked = np.sort(np.ascontiguousarray(values.T))
            if name != "new":
                columns[name] = (
                    ranked[:, len(draws) // 2].copy() if name in lengths else values.mean(axis=0)
                )
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ranked[:, [lower, -1 - lower]].T
        return columns

    rows = blocks(count, limits.BLOCK_VALUES // len(draws))
    with serial_blas():
        parts = threaded(piece, zip(rows, rng.spawn(len(rows)), strict=True))
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
