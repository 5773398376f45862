"""Predictive checks of a regression. Which suit it follows from the family's support."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Support
from bayescheck.models.model import Generative
from bayescheck.workflow.checks.statistics import (
    ALARM,
    MOST_ROWS,
    ROW_REPLICATES,
    Aspect,
    Comparison,
    dispersion_check,
    distribution_check,
    some_draws,
    worst_gap,
)

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

BINS = 10
MOST_AXES = 20
FARTHEST = 8.0  # a normal score

type Pair = tuple[Floats, Floats]  # of the data, and of the replicates


@np.errstate(over="ignore")
def regression_checks(
    problem: Regression, draws: Floats, rng: np.random.Generator
) -> list[Comparison]:
    model, family = problem.model, problem.model.family
    if model.outcome.correlation_root is not None:
        return []
    rows, draws = model.outcome.some_rows(rng, MOST_ROWS), some_draws(draws, rng, ROW_REPLICATES)
    outcome, table = model.outcome[rows], problem.design.table.take(rows)
    # Without the group effects: sorted by those, a right model's shrinkage looks like a trend.
    fitted = family.link.inverse(model.typical_eta(draws, rows).mean(axis=0))
    columns = filter(table.is_numeric, problem.design.predictors[:MOST_AXES])
    along = {None: fitted} | {column: table.numbers(column) for column in columns}
    axes = Axes(along, family.amounts(outcome.size))
    if family.support is Support.TIMES:
        scores = normal_scores(model, draws, rows, rng)
        checks = [*axes.check(Aspect.MEAN, scores, scores), *_spread(axes, scores)]
        return [*checks, distribution_check(Aspect.SCORES, *scores)]
    means, simulated = model.predict(draws, rows, rng)
    variances = family.variance(model.eta(draws, rows), outcome.size, **model.scales_of(draws))
    sds, values = np.sqrt(variances).clip(1e-75), (outcome.y, simulated)
    residuals = (outcome.y - means) / sds, (simulated - means) / sds
    if family.robust:  # whose averages would be at the mercy of one row
        values = residuals = np.arctan(residuals[0]), np.arctan(residuals[1])
    checks = axes.check(Aspect.MEAN, values, residuals)
    if not family.support.discrete:
        return [
            *checks,
            *_spread(axes, residuals),
            distribution_check(Aspect.RESIDUALS, *residuals),
        ]
    if family.support is Support.RANKS:
        return [*checks, *_spread(axes, residuals)]
    if family.support is Support.COUNTS:
        checks.append(distribution_check(Aspect.COUNTS, *values))
    # A scale was fitted to the dispersion, and single trials have none to spare.
    fitted_too = any(scale.name == "shape" for scale in model.scales)
    if fitted_too or (family.support is Support.SUCCESSES and outcome.size.max() <= 1):
        return checks
    # Too much scatter would fail the rest too, for the wrong reason.
    first = dispersion_check(*values, means, variances)
    return [first, *(check for check in checks if first.passed or check.passed)]


def _spread(axes: Axes, residuals: Pair) -> list[Comparison]:
    seen, others = (abs(r) / abs(r).mean(axis=1, keepdims=True).clip(1e-300) for r in residuals)
    return axes.check(Aspect.SPREAD, (seen, others), (seen, others))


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


@dataclass(frozen=True, eq=False)
class Axes:
    """What to look along: the fitted value, which has no name, and the numeric predictors."""

    values: Mapping[str | None, Floats]
    amounts: Floats  # of trials or exposure

    @cached_property
    def bins(self) -> dict[str | None, Floats]:
        """For each axis that varies, weights (row, bin) that average a stretch of it."""
        most, bins = int(np.clip(len(self.amounts) // 4, 2, BINS)), {}
        for name, axis in self.values.items():
            edges = np.quantile(axis, np.arange(1, most) / most)
            places = np.searchsorted(edges, axis) + np.searchsorted(edges, axis, "right")
            members = places[:, None] == np.unique(places)
            if members.shape[1] > 1:
                bins[name] = members / members.sum(axis=0)
        return bins

    @cached_property
    def bends(self) -> dict[str | None, Floats]:
        """For each axis, a parabola less its best straight line, which the fit has taken up."""
        bends = {}
        for name in (name for name, bins in self.bins.items() if bins.shape[1] > 2):
            axis = self.values[name]
            line = np.vander((axis - axis.mean()) / axis.std(), 2)
            parabola = (np.searchsorted(np.sort(axis), axis) / len(axis) - 0.5) ** 2
            bends[name] = parabola - line @ np.linalg.lstsq(line, parabola)[0]
        return bends

    def check(self, aspect: Aspect, values: Pair, scores: Pair) -> list[Comparison]:
        """Along the axis on which the data stray, or else the first.

        The averages of `values` in bins find a local fault, and `scores` find a gentle curve.
        """
        if not self.bins:
            return []
        weights = np.hstack([b / (self.amounts @ b).clip(1e-300) for b in self.bins.values()])
        owners = [name for name, bins in self.bins.items() for _ in bins.T]
        seen, score = (np.atleast_2d(pair[0]).mean(axis=0) for pair in (values, scores))
        curve, curves = seen @ weights, values[1] @ weights
        side, place = worst_gap(curve, curves, ALARM / 2)
        name = owners[place if side else 0]
        if self.bends:
            bends = np.column_stack(list(self.bends.values()))
            bent, place = worst_gap(score @ bends, scores[1] @ bends, ALARM / 2)
            side, name = (bent, list(self.bends)[place]) if bent else (side, name)
        shown, x = [owner == name for owner in owners], self.values[name] @ self.bins[name]
        return [Comparison(aspect, side, x, curve[shown], curves[:, shown], name)]
