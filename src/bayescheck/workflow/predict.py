"""Predictions for new rows, on the outcome's own scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Exhibit, Layer, Role
from bayescheck.core.parallel import blocks, serial_blas, threaded
from bayescheck.core.estimates import percent, rounded, significant
from bayescheck.data import TableLike, read_table
from bayescheck.inference.solution import Result, generator
from bayescheck.report.forest import evenly
from bayescheck.problems.generative import CELLS, Forecast, generative
from bayescheck.report.finding import Finding
from bayescheck.workflow.runs import require_sound, spaced

BUDGET = 4 * 10**7  # draws × rows, beyond which fewer draws are used
FEWEST_DRAWS = 1000
MOST_SHOWN = 30


def predict(result: Result, new: TableLike, level: float | None = None) -> Finding:
    """The new rows, each with its expected value, its interval, and one for a new observation."""
    problem, table = generative(result.problem, "predict"), read_table(new)
    require_sound(result)
    level = result.settings.level if level is None else replace(result.settings, level=level).level
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    forecast = problem.forecast(table)
    draws = spaced(result.draws.pooled, max(BUDGET // len(table), FEWEST_DRAWS))
    rng = generator(result.settings.seed, "workflow")
    found = _summaries(forecast, draws, len(table), level, rng).assign(**forecast.flags)
    inputs = table.frame()
    inputs = inputs.rename(columns={name: f"{name} (given)" for name in inputs if name in found})
    whole = pd.concat([inputs, found], axis=1)
    text = f"{forecast.text} Intervals hold {percent(level)}."
    if len(whole) > MOST_SHOWN:
        text += f" These are the first {MOST_SHOWN} of {len(whole):,} rows; --csv gives all."
    cells = _cells(inputs[:MOST_SHOWN], found[:MOST_SHOWN])
    exhibit = Exhibit("Predictions", text, [_chart(found)], cells)
    return Finding("Predictions", whole, [exhibit], details={"level": level, "draws": len(draws)})


def _summaries(
    forecast: Forecast, draws: Floats, count: int, level: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The ends are order statistics, so that the interval of a count is in whole numbers."""
    lower = int((1 - level) / 2 * len(draws))

    def piece(task: tuple[slice, np.random.Generator]) -> dict[str, Floats]:
        columns = {}
        for name, values in forecast.draw(draws, *task).items():
            if name != "new":
                columns[name] = values.mean(axis=0)
            ends = np.sort(np.ascontiguousarray(values.T))[:, [lower, -1 - lower]]
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ends.T
        return columns

    rows = blocks(count, CELLS // len(draws))
    with serial_blas():
        parts = threaded(piece, zip(rows, rng.spawn(len(rows)), strict=True))
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def _cells(inputs: pd.DataFrame, found: pd.DataFrame) -> list[list[str]]:
    """Each number to a small part of its interval's width."""
    columns = {
        str(name): [f"{cell:.10g}" if isinstance(cell, float) else str(cell) for cell in column]
        for name, column in inputs.iloc[:, :6].items()
    }
    for name in (name.removesuffix("_lower") for name in found.columns if name.endswith("_lower")):
        lower, upper = found[f"{name}_lower"], found[f"{name}_upper"]
        errors = (upper - lower) / 30

        def shown(values: pd.Series, errors: pd.Series = errors) -> list[str]:
            whole = (values == values.round()).all()
            return [
                significant(v, 9) if whole else rounded(v, e)
                for v, e in zip(values, errors, strict=True)
            ]

        if name in found:
            columns[name] = shown(found[name])
        heading = "new observation" if name == "new" else f"interval of {name}"
        columns[heading] = [f"{a} to {b}" for a, b in zip(shown(lower), shown(upper), strict=True)]
    for flag, flags in found.select_dtypes(bool).items():
        if flags.any():
            columns[str(flag).replace("_", " ", 1)] = ["yes" * raised for raised in flags]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _chart(found: pd.DataFrame) -> Chart:
    name = str(found.columns[0])
    ranks = evenly(len(found))
    few = len(found) <= MOST_SHOWN
    shown = found if few else found.sort_values(name).iloc[ranks]
    rows = [f"row {number}" for number in ranks + 1]

    def span(of: str, role: Role, label: str) -> Layer:
        lower, upper = shown[f"{of}_lower"].to_numpy(), shown[f"{of}_upper"].to_numpy()
        if few:
            return Layer("intervals", role, lower, rows, upper, label)
        return Layer("band", role, ranks + 1, lower, upper, label)

    layers = [span("new", "prior", "new observation")] if "new_lower" in found else []
    layers.append(span(name, "posterior", name))
    centres = shown[name].to_numpy()
    if few:
        return Chart("", "prediction", "", [*layers, Layer("points", "posterior", centres, rows)])
    line = Layer("line", "posterior", ranks + 1, centres)
    return Chart(
        "", "rows, from the lowest prediction to the highest", "prediction", [*layers, line]
    )
