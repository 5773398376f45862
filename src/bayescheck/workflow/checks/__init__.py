"""Posterior predictive checks: whether the model suits the data, which the verdict does not say."""

from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.problems.base import Problem
from bayescheck.workflow.checks.events import proportion_checks, rate_checks, weibull_checks
from bayescheck.workflow.checks.regression import regression_checks
from bayescheck.workflow.checks.statistics import Comparison

CHECKS: dict[str, Any] = {
    "Rate": rate_checks,
    "Weibull": weibull_checks,
    "Proportion": proportion_checks,
    "Regression": regression_checks,
}


def predictive_checks(
    problem: Problem, draws: Floats, rng: np.random.Generator
) -> list[Comparison]:
    """Of a built-in model."""
    return CHECKS[problem.kind](problem, draws, rng)
