"""Predictions for new rows, on the outcome's own scale."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import blocks, serial_blas, threaded
from bayescheck.data import TableLike, read_table
from bayescheck.inference.solution import generator
from bayescheck.problems.base import BuiltIn, Forecast, built_in
from bayescheck.workflow.runs import Solved, require_sound

FEWEST_DRAWS = 1000


class Predictions(NamedTuple):
    problem: BuiltIn
    forecast: Forecast
    inputs: pd.DataFrame
    summaries: pd.DataFrame
    level: float
    draws: int


def predict(
    fit: Solved, new: TableLike, level: float | None = None, population: bool = False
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
    summaries = _summaries(forecast, draws, len(table), level, rng).assign(**forecast.flags)
    return Predictions(problem, forecast, table.frame(), summaries, level, len(draws))


def _quantities(
    forecast: Forecast, draws: Floats, rows: slice, rng: np.random.Generator
) -> dict[str, Floats]:
    """Arrays (draw, row). "new" is simulated, and the others are functions of the parameters."""
    model, quantities = forecast.model, {}
    if forecast.amounts:
        quantities["expected"], quantities["new"] = model.predict(draws, rows, rng)
    if forecast.chance:
        quantities["chance"] = -np.expm1(model.log_likelihood(draws, rows))
    return quantities


def _summaries(
    forecast: Forecast, draws: Floats, count: int, level: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The ends are order statistics, so that the interval of a count is in whole numbers."""
    lower = int((1 - level) / 2 * len(draws))

    def piece(task: tuple[slice, np.random.Generator]) -> dict[str, Floats]:
        columns = {}
        for name, values in _quantities(forecast, draws, *task).items():
            if name != "new":
                columns[name] = values.mean(axis=0)
            ends = np.sort(np.ascontiguousarray(values.T))[:, [lower, -1 - lower]]
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ends.T
        return columns

    rows = blocks(count, limits.BLOCK_VALUES // len(draws))
    with serial_blas():
        parts = threaded(piece, zip(rows, rng.spawn(len(rows)), strict=True))
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
