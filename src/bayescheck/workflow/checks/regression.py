"""Predictive checks of a regression. Which suit it follows from the family's support."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Support
from bayescheck.models.model import Generative
from bayescheck.workflow.checks.axes import MOST_AXES, Axes, Pair
from bayescheck.workflow.checks.outliers import outlier_check
from bayescheck.workflow.checks.statistics import (
    MOST_ROWS,
    Aspect,
    Comparison,
    Hindrance,
    dispersion_check,
    distribution_check,
    replicates_of,
    some_draws,
)
from bayescheck.workflow.checks.terms import interaction_checks, slope_checks

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

FARTHEST = 8.0  # a normal score
MOST_LEVELS = 12  # of a factor that is an axis


def replicated_rows(
    model: Generative, draws: Floats, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """A draw for each replicate, and the observations' rows in random order."""
    rows = rng.permutation(model.outcome.some_rows(rng, MOST_ROWS))
    return some_draws(draws, rng, replicates_of(len(rows))), rows


@np.errstate(over="ignore")
def regression_checks(
    problem: Regression, draws: Floats, rng: np.random.Generator
) -> list[Comparison]:
    model = problem.model
    if model.outcome.correlation_root is not None:
        return [Comparison.not_made(Aspect.RESIDUALS, Hindrance.CORRELATED)]
    some, rows = replicated_rows(model, draws, rng)
    axes = _axes(problem, some, rows, rng)
    checks, residuals = _by_support(model, some, rows, axes, rng)
    if checks and checks[0].aspect is Aspect.DISPERSION and not checks[0].passed:
        # Too much scatter would fail every check. Scaled down, it may still show a missing term.
        residuals = residuals[0] / max(checks[0].details["ratio"], 1) ** 0.5, residuals[1]
        means = (
            replace(c, details=c.details | {"scaled": True})
            for c in axes.check(Aspect.MEAN, residuals, residuals)
        )
        return [*means, *_terms(problem, rows, residuals, rng), checks[0]]
    checks += _terms(problem, rows, residuals, rng)
    if model.family.support is not Support.RANKS and model.outcome.count > 1:
        checks.append(outlier_check(model, draws))
    return checks


def _terms(
    problem: Regression, rows: Integers, residuals: Pair, rng: np.random.Generator
) -> list[Comparison]:
    return interaction_checks(problem, rows, residuals, rng) + slope_checks(
        problem, rows, residuals
    )


def _axes(problem: Regression, draws: Floats, rows: Integers, rng: np.random.Generator) -> Axes:
    model, design = problem.model, problem.design
    # Without the group effects: sorted by those, a right model's shrinkage looks like a trend.
    eta = model.typical_eta(draws.mean(axis=0)[None], rows)[0]
    fitted = model.family.link.inverse(eta)
    if model.family.support is Support.RANKS:
        scales = model.scales_of(draws.mean(axis=0)[None])
        fitted = model.family.expected(eta[None], np.ones(len(rows)), **scales)[0]
    values: dict[str | None, Floats] = {None: fitted.clip(max=1e150)}
    levels: dict[str | None, tuple[str, ...]] = {}
    for name in design.predictors[:MOST_AXES]:
        if design.table.is_numeric(name) and name not in design.baselines:
            values[name] = design.table.numbers(name)[rows]
        elif len((labelled := design.table.labels(name))[1]) <= MOST_LEVELS:
            values[name], levels[name] = labelled[0][rows].astype(float), tuple(labelled[1])
    if len(design.covariates) == 1 < len(values):  # the fitted value would say the same
        del values[None]
    return Axes(values, model.family.amounts(model.outcome.size[rows]), rng, levels)


def _by_support(
    model: Generative, draws: Floats, rows: Integers, axes: Axes, rng: np.random.Generator
) -> tuple[list[Comparison], Pair]:
    """And the residuals, each of about variance 1."""
    family, outcome = model.family, model.outcome[rows]
    if family.support is Support.TIMES:
        scores = normal_scores(model, draws, rows, rng)
        checks = [*axes.check(Aspect.MEAN, scores, scores), *axes.spread(scores)]
        return [*checks, distribution_check(Aspect.SCORES, *scores, rng)], scores
    means, simulated = model.predict(draws, rows, rng)
    variances = family.variance(model.eta(draws, rows), outcome.size, **model.scales_of(draws))
    sds, values = np.sqrt(variances).clip(1e-75), (outcome.y, simulated)
    residuals = (outcome.y - means) / sds, (simulated - means) / sds
    if family.robust:  # whose averages would be at the mercy of one row
        values = residuals = np.arctan(residuals[0]), np.arctan(residuals[1])
    checks = axes.check(Aspect.MEAN, values, residuals)
    if not family.support.discrete or family.support is Support.RANKS:
        checks += axes.spread(residuals)
    if not family.support.discrete:
        checks.append(distribution_check(Aspect.RESIDUALS, *residuals, rng))
    if family.support is Support.COUNTS:
        checks.append(distribution_check(Aspect.COUNTS, *values, rng))
    if family.support is Support.COUNTS and checks and len(rows) == model.outcome.count:
        checks[0].details["totals"] = means.sum(axis=1).mean(), outcome.y.sum()
    # A shape was fitted to the dispersion, and single trials have none to spare.
    repeated = family.support is Support.SUCCESSES and outcome.size.max() > 1
    if repeated or (family.support is Support.COUNTS and "shape" not in model.scales_of(draws)):
        checks.insert(0, dispersion_check(*values, means, variances, rng))
    return checks, residuals


@np.errstate(all="ignore")
def normal_scores(
    model: Generative, draws: Floats, rows: Integers, rng: np.random.Generator
) -> Pair:
    """Of each time under its own distribution, with a censored one drawn within what is known.

    They are standard normal if the model is right, under any censoring that does not foresee the
    event (Dunn and Smyth, 1996, J. Comput. Graph. Stat. 5).
    """
    outcome, eta, scales = model.outcome[rows], model.eta(draws, rows), model.scales_of(draws)
    entry = 0 * outcome.y if outcome.entry is None else outcome.entry
    entered, start, end = (
        model.family.logsf(eta, times, outcome.size, **scales)
        for times in (entry, outcome.y, outcome.ends)
    )
    logs = start - entered + np.log1p(rng.random(start.shape) * np.expm1(np.fmin(end - start, 0)))
    scores = np.nan_to_num(-special.ndtri_exp(logs)).clip(-FARTHEST, FARTHEST)
    return scores, rng.standard_normal(scores.shape)
