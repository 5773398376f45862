"""A user's model drawn over its data, where it reads a predictor."""

import numpy as np

from bayescheck.core.text import percent
from bayescheck.problems.base import Problem
from bayescheck.problems.program import Program
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.workflow.pointwise import OfProgram
from bayescheck.workflow.runs import Solved


def fit_exhibits(fit: Solved, problem: Problem, rng: np.random.Generator) -> list[Exhibit]:
    if not (isinstance(problem, Program) and problem.has_model and fit.judgement.sound):
        return []
    from bayescheck.workflow.programs.curves import fitted_curves

    if not (found := fitted_curves(OfProgram(fit, problem), rng)):
        return []
    layers = []
    for number, (label, x, y, (lower, median, upper)) in enumerate(found.series):
        series = number if len(found.series) > 1 else None
        layers.append(Layer("points", "data", x, y, (), "the data" * (series is None), series))
        if found.smooth:
            layers.append(Layer("band", "posterior", x, lower, upper, series=series))
            layers.append(Layer("line", "posterior", x, median, (), label or "fitted", series))
        else:
            layers.append(Layer("uprights", "posterior", x, lower, upper, "fitted"))
    level = percent(fit.settings.level)
    text = f"The expected value of {found.array} in each row, with its {level} interval."
    return [Exhibit("", text, [Chart(found.array, found.along, found.array, layers)])]
