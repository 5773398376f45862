"""A meta-analysis: each study's effect, their mean, and the effect in a new study."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import three_quantiles, three_shares
from bayescheck.problems.regression import Regression
from bayescheck.workflow.derived import values_of
from bayescheck.workflow.runs import Solved


class Studies(NamedTuple):
    """Arrays of an interval's lower end, its centre and its upper end."""

    labels: Sequence[str]
    reported: Floats
    fitted: Floats
    overall: Floats  # at the moderators' means


def is_meta_analysis(problem: object) -> bool:
    """Rows with known sds, whose groups, if there are any, differ only in their intercepts."""
    if not (isinstance(problem, Regression) and problem.arguments["known_sd"]):
        return False
    return all(group.effects == [f"1|{group.name}"] for group in problem.model.groups)


def _mean_effect(problem: Regression, draws: Floats) -> Floats:
    model = problem.model
    return model.offset.mean() + model.coefficients(draws) @ model.matrix.mean(axis=0)


def studies(problem: Regression, draws: Floats, level: float) -> Studies:
    model, outcome = problem.model, problem.model.outcome
    labels = [f"row {problem.design.table.row_number(row)}" for row in range(len(outcome.y))]
    for group in model.groups:
        if len(group.levels) == len(labels):
            labels = [group.levels[code] for code in group.codes]
    reported = outcome.y + np.outer(special.ndtri(three_shares(level)), outcome.size)
    fitted = three_quantiles(model.eta(draws, slice(None)), level)
    return Studies(labels, reported, fitted, three_quantiles(_mean_effect(problem, draws), level))


def prediction_intervals(fit: Solved) -> dict[str, Floats]:
    """Of a new study's true effect, by "mcmc" and by the "reference"; none without groups.

    Given the parameters it is normal, so its distribution is a mixture that needs no simulation
    (Higgins, Thompson and Spiegelhalter, 2009, JRSS A 172).
    """
    problem = fit.problem
    if not (isinstance(problem, Regression) and is_meta_analysis(problem) and problem.model.groups):
        return {}

    def centres_and_sds(draws: Floats) -> Floats:
        sds = np.linalg.norm(draws[:, len(problem.design.names) :], axis=1)
        return np.column_stack([_mean_effect(problem, draws), sds])

    centres, sds = values_of(fit, fit.layout.main, centres_and_sds)
    shares = three_shares(fit.settings.level)
    found = {"mcmc": _quantiles(centres.drawn, sds.drawn, None, shares)}
    if fit.reference and centres.points is not None and sds.points is not None:
        found["reference"] = _quantiles(centres.points, sds.points, fit.reference.weights, shares)
    return found


def _quantiles(centres: Floats, sds: Floats, weights: Floats | None, shares: list[float]) -> Floats:
    from scipy.optimize import brentq

    def excess(x: float, share: float) -> float:
        return float(np.average(special.ndtr((x - centres) / sds), weights=weights)) - share

    ends, precision = ((centres - 9 * sds).min(), (centres + 9 * sds).max()), np.median(sds) * 1e-6
    return np.array([brentq(excess, *ends, share, precision, maxiter=2000) for share in shares])
