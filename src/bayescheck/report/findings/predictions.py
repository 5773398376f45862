"""Predictions for new rows."""

from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.text import counted, percent, rounded, significant
from bayescheck.data.words import fold
from bayescheck.models.families.base import Support
from bayescheck.problems.base import Forecast, Problem
from bayescheck.problems.regression import Regression
from bayescheck.report.exhibits import Chart, Exhibit, Layer, Role
from bayescheck.report.findings.base import Finding
from bayescheck.report.forest import evenly
from bayescheck.report.subjects import explained, extrapolation
from bayescheck.workflow.marginal import Marginal
from bayescheck.workflow.predict import Predictions

MOST_SHOWN = 30


def predictions_finding(predictions: Predictions) -> Finding:
    problem, forecast, inputs, summaries, level, draws, drawn, reference = predictions
    inputs = inputs.rename(
        columns={name: f"{name} (given)" for name in inputs if name in summaries}
    )
    table = pd.concat([inputs, summaries], axis=1) if drawn is None else drawn
    text = _meaning(problem, forecast)
    if drawn is None:
        text += f" Intervals hold {percent(level)}."
    else:
        text += f" Each row has {counted(draws, 'draw')}."
    if len(table) > MOST_SHOWN:
        text += f" These are the first {MOST_SHOWN} of {len(table):,} rows; the CSV has all."
    text = f"{text} {_extrapolation(problem, predictions.inputs)}".rstrip()
    if drawn is None:
        cells = _cells(inputs[:MOST_SHOWN], summaries[:MOST_SHOWN], reference)
        exhibit = Exhibit("Predictions", text, [_chart(inputs, summaries)], cells)
    else:
        exhibit = Exhibit.of_frame("Predictions", text, drawn[:MOST_SHOWN].set_index("row"), 4)
    details = {"level": level, "draws": draws}
    details["reference"] = None if reference is None else reference.to_dict("records")  # type: ignore[assignment]
    return Finding("Predictions", table, [exhibit], details=details)


def _extrapolation(problem: Problem, inputs: pd.DataFrame) -> str:
    if not isinstance(problem, Regression):
        return ""
    marginal = Marginal(problem)
    given = {fold(str(name)): name for name in inputs.select_dtypes("number")}
    numbers = (
        n for n in problem.design.predictors if n not in marginal.labelled and fold(n) in given
    )
    return extrapolation(marginal, {n: inputs[given[fold(n)]].to_numpy(float) for n in numbers})


def _meaning(problem: Any, forecast: Forecast | None) -> str:
    if forecast is None:
        return "The expected value of each observation, and a new one."
    among = f"the trials in column {forecast.column!r}" if forecast.column else "one trial"
    text = {
        "Rate": (
            "The expected count in each period, a new count, and the chance of at least one event."
        ),
        "Weibull": "The chance that a wait which starts now ends within the period.",
        "Proportion": f"The expected successes in {among}, and a new count of them.",
        "Regression": f"The expected value of {problem.subject}, and a new observation.",
    }[problem.kind]
    if problem.kind == "Regression":
        text = {
            Support.RANKS: f"The chance of each level of {problem.subject}.",
            Support.TIMES: (
                f"Quantiles of {explained(problem)} (b10 is the age by which 10% have failed) and "
                "its mean, each by its posterior median; the chance of surviving to any time that "
                "was given; and a new observation."
            ),
        }.get(problem.model.family.support, text)
    text += " They are for a typical group, whose effects are all 0." * forecast.typical
    unseen = any(flag.any() for flag in forecast.flags.values())
    return (
        text + " A group that the fit did not see is drawn from the population of groups." * unseen
    )


def _cell(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _cells(
    inputs: pd.DataFrame, summaries: pd.DataFrame, reference: pd.DataFrame | None
) -> list[list[str]]:
    """Each number to a small part of its interval's width."""
    columns = {str(name): list(map(_cell, column)) for name, column in inputs.iloc[:, :6].items()}
    if "expected" in summaries and "expected_lower" not in summaries:
        columns["expected"] = list(map(significant, summaries["expected"]))
    for name in (
        name.removesuffix("_lower") for name in summaries.columns if name.endswith("_lower")
    ):
        lower, upper = summaries[f"{name}_lower"], summaries[f"{name}_upper"]
        centre = summaries.get(name, lower)  # a mean may lie outside its interval
        errors = (np.maximum(upper, centre) - np.minimum(lower, centre)) / 30

        def shown(values: pd.Series, errors: pd.Series = errors) -> list[str]:
            whole = (values == values.round()).all()
            return [
                significant(v, 9) if whole else rounded(v, e)
                for v, e in zip(values, errors, strict=True)
            ]

        if name in summaries:
            columns[name] = shown(summaries[name])
        if reference is not None and name == summaries.columns[0]:
            columns["by the reference"] = shown(reference[name])
        heading = "new observation" if name == "new" else f"interval of {name}"
        columns[heading] = [f"{a} to {b}" for a, b in zip(shown(lower), shown(upper), strict=True)]
    for flag, flags in summaries.select_dtypes(bool).items():
        if flags.any():
            columns[str(flag).replace("_", " ", 1)] = ["yes" * raised for raised in flags]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _chart(inputs: pd.DataFrame, summaries: pd.DataFrame) -> Chart:
    name = str(summaries.columns[0])
    ranks = evenly(len(summaries))
    few = len(summaries) <= MOST_SHOWN
    shown = summaries if few else summaries.sort_values(name).iloc[ranks]
    firsts = inputs.iloc[ranks, :2].itertuples(index=False)
    rows = [
        f"{n}: {', '.join(map(_cell, cells))}" for n, cells in zip(ranks + 1, firsts, strict=True)
    ]

    def span(of: str, role: Role, label: str) -> Layer:
        lower, upper = shown[f"{of}_lower"].to_numpy(), shown[f"{of}_upper"].to_numpy()
        if few:
            return Layer("intervals", role, lower, rows, upper, label)
        return Layer("band", role, ranks + 1, lower, upper, label)

    layers = [span("new", "prior", "new observation")] if "new_lower" in summaries else []
    layers += [span(name, "posterior", name)] if f"{name}_lower" in summaries else []
    centres = shown[name].to_numpy()
    if few:
        return Chart("", "prediction", "", [*layers, Layer("points", "posterior", centres, rows)])
    line = Layer("line", "posterior", ranks + 1, centres)
    return Chart(
        "", "rows, from the lowest prediction to the highest", "prediction", [*layers, line]
    )
