"""Pictures of a fitted regression: its coefficients, its groups and each predictor's effect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.exhibits import Chart, Exhibit, Layer
from bayescheck.core.summaries import percent
from bayescheck.data import read_table
from bayescheck.data.design import Design
from bayescheck.problems.checks import some_draws, some_rows
from bayescheck.problems.forest import forest, three_quantiles
from bayescheck.problems.regression.cases import Cases

MOST_EFFECTS = 8
MOST_POINTS = 400
GRID = 60


def forests(
    design: Design, cases: Cases, slopes: Sequence[str], draws: Floats, level: float
) -> list[Exhibit]:
    def chart(title: str, label: str, names: Sequence[str], values: Floats) -> Chart:
        lower, median, upper = three_quantiles(values, level)
        return forest(title, label, names, lower, median, upper, rule=0)

    charts, (coefficients, _, _, *effects) = [], cases.model.parts(draws)
    if slopes:
        values = coefficients[:, [design.names.index(name) for name in slopes]]
        label = f"log {cases.family.ratio}" if cases.family.ratio else "coefficient"
        charts.append(chart("Coefficients", label, slopes, values))
    for group, own in zip(design.groups, effects, strict=True):
        charts.append(
            chart(f"Effects of {group.name}", "shift of the intercept", group.levels, own)
        )
    text = f"Medians and {percent(level)} intervals."
    return [Exhibit("Estimates", text, charts)] if charts else []


def effects(
    design: Design, cases: Cases, draws: Floats, level: float, rng: np.random.Generator
) -> list[Exhibit]:
    """Every value tried is one that the data hold, so any transform in the formula accepts it."""
    if not design.predictors:
        return []
    rows = some_rows(len(design.table), rng, 20_000)
    table, draws = design.table.take(rows), some_draws(draws, rng)
    frame, outcome, family = table.frame(), cases.model.outcome, cases.family
    y, amounts = outcome.y[rows], family.amounts(outcome.size[rows])
    binary = bool(np.isin(y, (0, 1)).all())
    if design.groups:
        y = _in_typical_group(y, cases[rows], draws.mean(axis=0)[None])
    typical = frame.iloc[[0]].assign(**{c: [_typical(frame[c])] for c in design.predictors})
    label = family.mean_label.format(outcome.subject)
    interval = f"{percent(level)} interval"

    def curve(column: str, shown: Integers) -> Floats:
        grid = typical.iloc[0 * shown].reset_index(drop=True)
        grid[column] = frame[column].iloc[shown].reset_index(drop=True)
        eta = replace(cases, matrix=design.apply(read_table(grid))[0]).fixed(draws)
        return family.mean(three_quantiles(eta, level), np.ones(1))

    def numeric(column: str) -> Chart:
        x = table.numbers(column)
        distinct, first = np.unique(x, return_index=True)
        wanted = np.append(np.linspace(x.min(), x.max(), GRID), np.quantile(x, np.linspace(0, 1)))
        shown = first[np.unique(np.searchsorted(distinct, wanted).clip(max=len(first) - 1))]
        lower, median, upper = curve(column, shown)
        layers = [
            _points(x, y, amounts, binary, rng),
            Layer("band", "posterior", x[shown], lower, upper, interval),
            Layer("line", "posterior", x[shown], median, label="fitted"),
        ]
        return Chart(column, column, label, layers)

    def categorical(column: str) -> Chart:
        codes, levels = table.labels(column)
        averages = np.bincount(codes, y) / np.bincount(codes, amounts).clip(1e-300)
        shown = np.unique(codes, return_index=True)[1]
        lower, median, upper = curve(column, shown)
        return forest(column, label, levels, lower, median, upper, seen=averages)

    columns = design.predictors[:MOST_EFFECTS]
    charts = [(numeric if table.is_numeric(c) else categorical)(c) for c in columns]
    text = "The fitted mean over the data."
    if len(design.predictors) > 1:
        text += (
            " Other predictors are held at their median or commonest level; in the data they vary."
        )
    if design.groups:
        text += " The fit is that of a typical group, and the data are moved to that group too."
    if len(columns) < len(design.predictors):
        text += f" These are the first {len(columns)} of {len(design.predictors)} predictors."
    return [Exhibit("The effect of each predictor", text, charts)]


def _in_typical_group(y: Floats, cases: Cases, draw: Floats) -> Floats:
    """Each row's mean without its group's effects, plus its residual carried through the link."""
    family, own, typical = cases.family, cases.eta(draw)[0], cases.fixed(draw)[0]
    means, typical_means = family.mean(own, cases.size), family.mean(typical, cases.size)
    own_slope, slope = (
        family.mean(eta + 1e-4, cases.size) - family.mean(eta - 1e-4, cases.size)
        for eta in (own, typical)
    )
    ratio = np.divide(slope, own_slope, np.ones(len(y)), where=own_slope > 0)
    return typical_means + (y - means) * (ratio if family.discrete else 1)


def _typical(values: pd.Series) -> Any:
    if values.dtype.kind in "fiu":
        return values.quantile(0.5, interpolation="lower")
    return values.mode().iloc[0]


def _points(x: Floats, y: Floats, amounts: Floats, binary: bool, rng: np.random.Generator) -> Layer:
    """The data; or their averages in bins, where zeros and ones would show nothing."""
    if len(y) > 40 and binary:
        bins = np.searchsorted(np.quantile(x, np.linspace(0, 1, min(len(y) // 10, 20))), x)
        bins = np.unique(bins.clip(1), return_inverse=True)[1]
        averages = np.bincount(bins, y) / np.bincount(bins, amounts).clip(1e-300)
        centres = np.bincount(bins, x) / np.bincount(bins)
        return Layer("points", "data", centres, averages, label="the data, averaged in bins")
    rows = some_rows(len(y), rng, MOST_POINTS)
    rows = rows[amounts[rows] > 0]
    label = "the data" if len(y) <= MOST_POINTS else "a sample of the data"
    return Layer("points", "data", x[rows], y[rows] / amounts[rows], label=label)
