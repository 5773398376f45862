"""Survival curves over Kaplan-Meier's, and hazard ratios."""

from typing import TYPE_CHECKING

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.text import percent
from bayescheck.models.model import Generative
from bayescheck.problems.base import Problem
from bayescheck.report.digits import ratio_cells
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.subjects import explained
from bayescheck.workflow import survival

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression


def _estimator(model: Generative) -> str:
    return "Kaplan-Meier" if model.outcome.upper is None else "Turnbull"


def waiting_chart(
    model: Generative, label: str, draws: Floats, level: float, rng: np.random.Generator
) -> Chart:
    rows = model.outcome.some_rows(rng, survival.MOST_ROWS)
    _, x, (lower, median, upper), times, seen = survival.curve(model, rows, draws, level, rng)
    layers = [
        Layer("band", "posterior", x, lower, upper, f"{percent(level)} interval"),
        Layer("line", "posterior", x, median, label="fitted"),
        Layer("steps", "data", times, seen, label=_estimator(model)),
    ]
    return Chart("Survival", label, "share still waiting", layers)


def survival_exhibits(
    problem: Regression, draws: Floats, level: float, rng: np.random.Generator
) -> list[Exhibit]:
    charts = []
    for column, curves in survival.curves_by_predictor(problem, draws, level, rng).items():
        layers = []
        for series, (label, x, (lower, median, upper), times, seen) in enumerate(curves):
            layers += [
                Layer("band", "posterior", x, lower, upper, series=series),
                Layer("steps", "data", times, seen, series=series),
                Layer("line", "posterior", x, median, label=label or "fitted", series=series),
            ]
        charts.append(Chart(column, explained(problem), "share surviving", layers))
    text = (
        f"The steps are {_estimator(problem.model)} estimates. Each smooth curve is the average of "
        f"the fitted curves of the same rows, with its {percent(level)} interval."
    )
    if problem.model.outcome.entry is not None:
        text += " Both are for those that lasted to the earliest entry."
    note = "Above 1, events come sooner." + " They hold within a group." * bool(
        problem.model.groups
    )
    table = hazard_table(problem, problem.slopes, draws, level)
    return [Exhibit("Survival curves", text, charts), Exhibit("Hazard ratios", note, table=table)]


def hazard_table(
    problem: Problem, names: list[str], draws: Floats, level: float
) -> list[list[str]]:
    """Empty, unless the hazards are proportional."""
    logs = survival.log_hazard_ratios(problem.model, names, draws, level)
    rows = [[name, *ratio_cells(problem.description, name, log)] for name, log in logs.items()]
    return [["", "hazard ratio", f"{percent(level)} interval"], *rows] * bool(rows)
