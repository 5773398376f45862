"""Which of several fits to the same outcomes would predict a new row best."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.problems.base import BuiltIn, built_in
from bayescheck.workflow.loo import Loo, loo
from bayescheck.workflow.runs import Solved, require_sound


def compare(fits: Mapping[str, Solved] | Sequence[Solved]) -> tuple[pd.DataFrame, dict[str, Loo]]:
    """Rank fits, given by name or in a list, by their expected log predictive density (elpd)."""
    if not isinstance(fits, Mapping):
        fits = {f"model {number}": fit for number, fit in enumerate(fits, start=1)}
    if len(fits) < 2:
        raise InputError("compare needs two or more different runs")
    _require_same_outcomes({n: built_in(f.problem, "compare") for n, f in fits.items()})
    for name, fit in fits.items():
        require_sound(fit, name)
    scores = {name: loo(fit) for name, fit in fits.items()}
    scores = dict(sorted(scores.items(), key=lambda pair: -pair[1].total(pair[1].elpd)))
    best = next(iter(scores.values()))
    table = pd.DataFrame(
        [_row(score, best) for score in scores.values()], pd.Index(scores, name="model")
    )
    return table, scores


def _require_same_outcomes(problems: Mapping[str, BuiltIn]) -> None:
    for name, problem in problems.items():
        if len(problem.model.outcome.y) < 2 or problem.model.outcome.correlation_root is not None:
            raise InputError(f"{name} has no independent rows to leave out")
    (first, problem), *others = problems.items()
    for name, rival in others:
        one, other = problem.model.outcome, rival.model.outcome
        if len(one.y) != len(other.y):
            why = f"they use {len(one.y):,} and {len(other.y):,} rows"
            why += "; drop the rows with missing values from the file, and fit both again"
        elif not np.allclose(one.y, other.y, rtol=1e-12, atol=0):
            why = f"the values of {problem.subject} and {rival.subject} differ"
            why += "; fit the same rows and outcome"
        elif np.any(one.censored != other.censored) or np.any(one.upper != other.upper):
            why = "they censor different rows"
        elif np.any(one.entry != other.entry) or np.any(one.weights != other.weights):
            why = "their entries or their weights differ"
        elif problem.model.family.support.discrete != rival.model.family.support.discrete:
            why = "one gives probabilities of counts and the other densities"
        else:
            continue
        raise InputError(f"{first} and {name} cannot be compared: {why}")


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
