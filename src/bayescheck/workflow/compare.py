"""Which of several fits to the same outcomes would predict a new row best."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.problems.base import Problem
from bayescheck.workflow.loo import Loo, loo
from bayescheck.workflow.runs import Solved, require_sound

type Fits = Mapping[str, Solved] | Sequence[Solved]


def _named(fits: Fits) -> Mapping[str, Solved]:
    if isinstance(fits, Mapping):
        return fits
    return {f"model {number}": fit for number, fit in enumerate(fits, start=1)}


def rivals(fits: Fits) -> Mapping[str, Solved]:
    """By name, once they are seen to be sound fits to the same outcomes."""
    fits = _named(fits)
    if len(fits) < 2:
        raise InputError("compare needs two or more different runs")
    (first, fit), *others = fits.items()
    for name, rival in others:
        if why := _difference(fit.problem, rival.problem):
            raise InputError(f"{first} and {name} cannot be compared: {why}")
    for name, fit in fits.items():
        require_sound(fit, name)
    return fits


def _difference(problem: Problem, rival: Problem) -> str:
    one, other = problem.outcome, rival.outcome
    if len(one.y) != len(other.y):
        advice = "drop the rows with missing values from the file, and fit both again"
        return f"they use {len(one.y):,} and {len(other.y):,} rows; {advice}"
    if not np.allclose(one.y, other.y, rtol=1e-12, atol=0, equal_nan=True):
        advice = "fit the same rows and outcome"
        return f"the values of {problem.subject} and {rival.subject} differ; {advice}"
    if not np.allclose(one.ends, other.ends, rtol=1e-12, atol=0, equal_nan=True):
        return "they censor different rows"
    if np.any(one.entry != other.entry) or np.any(one.weights != other.weights):
        return "their entries or their weights differ"
    if problem.discrete != rival.discrete:
        return "one gives probabilities of counts and the other densities"
    return ""


def compare(fits: Fits) -> tuple[pd.DataFrame, dict[str, Loo]]:
    """Rank fits, given by name or in a list, by their expected log predictive density (elpd)."""
    for name, fit in (fits := _named(fits)).items():
        if len(fit.problem.outcome.y) < 2 or fit.problem.outcome.correlation_root is not None:
            raise InputError(f"{name} has no independent rows to leave out")
    scores = {name: loo(fit) for name, fit in rivals(fits).items()}
    scores = dict(sorted(scores.items(), key=lambda pair: -pair[1].total(pair[1].elpd)))
    best = next(iter(scores.values()))
    table = pd.DataFrame(
        [_row(score, best) for score in scores.values()], pd.Index(scores, name="model")
    )
    return table, scores


def _standard_error(score: Loo, terms: Floats) -> float:
    return score.total((terms - np.average(terms, weights=score.weights)) ** 2) ** 0.5


def _row(score: Loo, best: Loo) -> dict[str, float]:
    return {
        "elpd": score.total(score.elpd),
        "se": _standard_error(score, score.elpd),
        "difference": score.total(score.elpd - best.elpd),
        "difference_se": _standard_error(score, score.elpd - best.elpd),
        "p_loo": score.total(score.penalty),
        "high_pareto_k": score.unreliable,
    }
