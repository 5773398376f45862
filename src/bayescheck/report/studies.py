"""A meta-analysis in a sentence and a forest plot."""

from typing import TYPE_CHECKING

import numpy as np

from bayescheck.core.arrays import Floats, spaced
from bayescheck.core.layout import numbered
from bayescheck.core.text import percent
from bayescheck.report.digits import median_and_span
from bayescheck.report.exhibits import Chart, Exhibit, Layer, Role
from bayescheck.report.forest import forest
from bayescheck.workflow.runs import Solved
from bayescheck.workflow.studies import prediction_intervals, studies

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_STUDIES = 80  # that are named
DRAWS = 4000


def new_study_sentence(fit: Solved) -> str:
    if not (intervals := prediction_intervals(fit)):
        return ""
    where = ", at the predictors' means," * (len(fit.problem.design.names) > 1)  # type: ignore[attr-defined]
    return (
        f"In a new study{where} the true effect would be {median_and_span(*intervals['mcmc'])}: "
        f"that is the {percent(fit.settings.level)} prediction interval."
    )


def studies_exhibit(fit: Solved, problem: Regression) -> Exhibit:
    level, intervals = fit.settings.level, prediction_intervals(fit)
    labels, reported, fitted, overall = studies(problem, spaced(fit.draws.pooled, DRAWS), level)
    text = f"Each study's own {percent(level)} interval, and the model's for its true effect."
    rows = [
        [f"by {side.replace('mcmc', 'MCMC')}", median_and_span(*e)] for side, e in intervals.items()
    ]
    table = [["", "a new study's true effect"], *rows] * bool(rows)
    if len(labels) > MOST_STUDIES:
        chart = forest("The studies", problem.subject, labels, reported, overall[1])
        return Exhibit("The studies", "Their own intervals, in order.", [chart], table)
    *labels, mean, new = numbered([*labels, "Overall", "A new study"])

    def spans(role: Role, ends: Floats, names: list[str], label: str, shift: float) -> list[Layer]:
        return [
            Layer("intervals", role, ends[0], names, ends[2], label, shift=shift),
            Layer("points", role, ends[1], names, shift=shift),
        ]

    layers = spans("data", reported, labels, "as reported", -0.17)
    layers += spans("posterior", fitted, labels, "by the model", 0.17)
    layers += spans("posterior", overall[:, None], [mean], "", 0)
    layers += spans("prior", intervals["mcmc"][:, None], [new], "", 0) if intervals else []
    layers += [Layer("rules", "reference", [0])] * bool(
        np.prod([reported.min(), reported.max()]) < 0
    )
    return Exhibit("The studies", text, [Chart("", problem.subject, "", layers)], table)
