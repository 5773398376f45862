"""Predictions for new rows, on the outcome's own scale."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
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
from bayescheck.problems.base import BuiltIn, Forecast, Problem
from bayescheck.problems.program import Program
from bayescheck.workflow.pointwise import OfProgram
from bayescheck.workflow.runs import Solved, require_sound

FEWEST_DRAWS = 1000
QUANTILES = (0.5, 0.1)  # of life, unless others are asked for
MOST_COMPARED = 30  # rows, whose predictions are also made from the reference
REFERENCE_POINTS = 20_000

# Arrays (draw, row) for some rows. "new" is simulated, and the others are functions of parameters.
type Quantities = Callable[[slice, np.random.Generator], dict[str, Floats]]


class Wanted(NamedTuple):
    """The keywords of `Fit.predict`."""

    level: float | None = None
    population: bool = False
    times: ArrayLike | None = None
    quantiles: ArrayLike | None = None
    draws: int | None = None


class Predictions(NamedTuple):
    problem: Problem
    forecast: Forecast | None
    inputs: pd.DataFrame
    summaries: pd.DataFrame
    level: float
    draws: int
    drawn: pd.DataFrame | None = None  # a line for each row and draw, if they were wanted
    reference: pd.DataFrame | None = None  # its summaries of the first rows


class Lives(NamedTuple):
    """What is asked of times to an event, by the name of its column."""

    shares: Mapping[str, float]  # that have failed by the age wanted
    times: Mapping[str, Floats]  # by row, to which to survive


def predict(fit: Solved, new: TableLike | None, wanted: Wanted) -> Predictions:
    """The new rows, each with its expected value, its interval, and one for a new observation."""
    problem, table = fit.problem, None if new is None else read_table(new)
    require_sound(fit)
    settings = fit.settings if wanted.level is None else replace(fit.settings, level=wanted.level)
    level, keep = settings.level, wanted.draws is not None
    if table is not None and not len(table):
        raise InputError(f"{table.name} has no rows of data")
    rng = generator(fit.settings.seed, "workflow")
    if isinstance(problem, Program):
        return _of_program(OfProgram(fit, problem), table, wanted, level, rng)
    assert isinstance(problem, BuiltIn) and table is not None
    forecast = problem.typical_forecast(table) if wanted.population else problem.forecast(table)
    draws = spaced(fit.draws.pooled, _count(wanted, len(table), len(fit.draws.pooled)))
    lives = _lives(problem, table, wanted.times, wanted.quantiles)
    quantities = partial(_quantities, forecast, lives, draws)
    summaries, drawn = _summaries(quantities, lives, (len(draws), len(table)), level, rng, keep)
    reference = None
    if (points := _reference_points(fit, forecast)) is not None:
        shape = len(points), min(len(table), MOST_COMPARED)
        again = partial(_quantities, forecast, lives, points)
        reference = _summaries(again, lives, shape, level, rng, False)[0]
    summaries = summaries.assign(**forecast.flags)
    return Predictions(
        problem, forecast, table.frame(), summaries, level, len(draws), drawn, reference
    )


def _count(wanted: Wanted, rows: int, held: int) -> int:
    """Of the draws to use."""
    if wanted.draws is None:
        return max(limits.PREDICTION_VALUES // rows, FEWEST_DRAWS)
    if not 1 <= wanted.draws <= (most := min(held, limits.PREDICTED_DRAWS // rows)):
        raise InputError(f"{option('draws')} can be from 1 to {most:,} for this run and these rows")
    return wanted.draws


def _reference_points(fit: Solved, forecast: Forecast) -> Floats | None:
    """Of equal weight, by systematic resampling; if they hold all that these rows depend on."""
    reference, model = fit.reference, forecast.model
    own = [parameter.name for parameter in model.bounded]
    names = model.layout.names if isinstance(model, RegressionModel) else own
    if reference is None or not reference.holds(names):
        return None
    count = min(REFERENCE_POINTS, limits.DRAWN_VALUES // len(names))
    shares = reference.weights.cumsum() / reference.weights.sum()
    chosen = shares.searchsorted((np.arange(count) + 0.5) / count)
    return np.column_stack([reference.column(name).ravel()[chosen] for name in names])


def _of_program(
    scorer: OfProgram, new: Table | None, wanted: Wanted, level: float, rng: np.random.Generator
) -> Predictions:
    from bayescheck.workflow.programs.new_rows import Predictor

    problem, others = scorer.problem, {"times": wanted.times, "quantiles": wanted.quantiles}
    refuse("goes with a regression", population=wanted.population or None, **others)
    rows = len(problem.outcome.y) + (0 if new is None else len(new))
    count = _count(wanted, rows * (1 if wanted.draws else 4), len(scorer.held))
    draws = scorer.table(spaced(scorer.held, count))
    if new is None:
        inputs, found = Predictor(scorer.joint, draws, rng).fitted_rows()
    else:
        found = Predictor(scorer.joint, draws, rng).new_rows(new, problem.recipe)
        frames = [
            new.frame().assign(**{"node": each.array} if len(found) > 1 else {}) for each in found
        ]
        inputs = pd.concat(frames, ignore_index=True)
    values = {"new": np.hstack([each.new for each in found])}
    if all(each.expected is not None for each in found):
        values = {"expected": np.hstack([each.expected for each in found])} | values  # type: ignore[misc]

    def quantities(rows: slice, _: np.random.Generator) -> dict[str, Floats]:
        return {name: each[:, rows] for name, each in values.items()}

    summaries, drawn = _summaries(
        quantities, None, values["new"].shape, level, rng, bool(wanted.draws)
    )
    if "expected" not in summaries:
        summaries.insert(0, "expected", values["new"].mean(axis=0))
    return Predictions(problem, None, inputs, summaries, level, len(draws), drawn)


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
    quantities: Quantities,
    lives: Lives | None,
    shape: tuple[int, ...],
    level: float,
    rng: np.random.Generator,
    keep: bool,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """And, if they are to be kept, the draws themselves.

    The ends are order statistics, so that the interval of a count is in whole numbers.
    A length of life is given by its posterior median, since it may have no mean.
    """
    lengths = [*lives.shares, "expected"] if lives else []
    (draws, count), lower = shape, int((1 - level) / 2 * shape[0])

    def piece(task: tuple[slice, np.random.Generator]) -> tuple[dict[str, Floats], ...]:
        columns, kept = {}, dict[str, Floats]()
        for name, values in quantities(*task).items():
            values = np.broadcast_to(values, (draws, len(range(count)[task[0]])))
            ranked = np.sort(np.ascontiguousarray(values.T))
            if name != "new":
                columns[name] = (
                    ranked[:, draws // 2].copy() if name in lengths else values.mean(axis=0)
                )
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ranked[:, [lower, -1 - lower]].T
            kept |= {name: values.T.ravel()} if keep else {}
        return columns, kept

    rows = [slice(s.start, min(s.stop, count)) for s in blocks(count, limits.BLOCK_VALUES // draws)]
    with serial_blas():
        parts = threaded(piece, zip(rows, rng.spawn(len(rows)), strict=True))
    summaries, drawn = (
        pd.DataFrame({name: np.concatenate([part[name] for part in each]) for name in each[0]})
        for each in zip(*parts, strict=True)
    )
    if not keep:
        return summaries, None
    row, draw = np.divmod(np.arange(draws * count), draws)
    return summaries, pd.DataFrame({"row": row + 1, "draw": draw + 1}).join(drawn)
