"""What is particular to times to an event: survival curves, and hazard ratios."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.estimates import Estimate, three_quantiles
from bayescheck.core.text import significant
from bayescheck.data import Table
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.model import Generative, Model
from bayescheck.models.outcome import Outcome
from bayescheck.models.regression import RegressionModel
from bayescheck.workflow.checks.statistics import some_draws

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_CHARTS, MOST_CURVES, SHARES = 6, 6, 3  # a numeric predictor is cut into so many shares
MOST_ROWS, AVERAGED_ROWS, DRAWS, GRID = 20_000, 100, 200, 50
MOST_STEPS, SETTLED = 2000, 1e-7  # of Turnbull's iteration


class Curve(NamedTuple):
    label: str
    x: Floats
    fitted: Floats  # the lower end, the median and the upper end at each time
    times: Floats  # from which each of the data's steps holds
    seen: Floats


@np.errstate(all="ignore")
def kaplan_meier(outcome: Outcome) -> tuple[Floats, Floats]:
    """Times, and the share that outlasts each.

    An event within an interval is shared among the times there, in proportion to their
    probabilities, until those settle (Turnbull, 1976, JRSS B 38).
    """
    ends = outcome.ends
    closed, times = np.isfinite(ends), np.unique(np.append(ends[np.isfinite(ends)], np.inf))
    weights = np.ones(len(ends)) if outcome.weights is None else outcome.weights
    last = times.searchsorted(ends)
    first = np.where(outcome.exact, last, times.searchsorted(outcome.y, "right"))
    entered = 0 * last if outcome.entry is None else times.searchsorted(outcome.entry, "right")

    def from_on(places: Integers, amounts: Floats) -> Floats:
        return np.bincount(places, amounts, len(times) + 1).cumsum()[:-1]

    present = from_on(np.minimum(entered, first), weights) - from_on(first, weights * ~closed)
    survival = np.linspace(1, 0, len(times) + 1)
    for _ in range(1 if outcome.upper is None else MOST_STEPS):
        shares = np.where(closed, weights / (survival[first] - survival[last + 1]).clip(1e-300), 0)
        events = -np.diff(survival) * (from_on(first, shares) - from_on(last + 1, shares))
        hazards = np.nan_to_num(events / (present - events.cumsum() + events)).clip(0, 1)
        before, survival = survival, np.append(1, np.cumprod(1 - hazards))
        if np.abs(survival - before).max() < SETTLED:
            break
    return np.append(0, times[:-1]), survival[:-1]


@np.errstate(all="ignore")
def curve(
    model: Generative,
    rows: Integers,
    draws: Floats,
    level: float,
    rng: np.random.Generator,
    label: str = "",
) -> Curve:
    """The average of the rows' fitted curves, given that they lasted to the earliest entry."""
    outcome, draws = model.outcome[rows], some_draws(draws, rng, DRAWS)
    times, seen = kaplan_meier(outcome.unweighted())
    start = 0.0 if outcome.entry is None else outcome.entry.min()
    x = np.linspace(start, max(outcome.y.max(), times[-1]), GRID)
    eta, scales = model.eta(draws, rng.permutation(rows)[:AVERAGED_ROWS]), model.scales_of(draws)
    logs = np.array([model.family.logsf(eta, np.array([t]), np.ones(1), **scales) for t in x])
    fitted = three_quantiles(np.exp(logs - logs[0]).mean(axis=2).T, level)
    return Curve(label, x, fitted, np.append(times.clip(start), x[-1]), np.append(seen, seen[-1]))


def curves_by_predictor(
    problem: Regression, draws: Floats, level: float, rng: np.random.Generator
) -> dict[str, list[Curve]]:
    rows = problem.model.outcome.some_rows(rng, MOST_ROWS)
    table, columns = problem.design.table.take(rows), problem.design.predictors[:MOST_CHARTS]
    splits = {column: list(_split(table, column)) for column in columns}
    return {
        column: [curve(problem.model, rows[some], draws, level, rng, name) for name, some in split]
        for column, split in (splits or {"": [("", np.arange(len(rows)))]}).items()
    }


def _split(table: Table, column: str) -> Iterator[tuple[str, Integers]]:
    """The rows of the commonest levels, or of each share of a number's range."""
    if table.is_numeric(column) and len(np.unique(x := table.numbers(column))) > MOST_CURVES:
        edges = np.quantile(x, np.linspace(0, 1, SHARES + 1), method="lower")
        for lower, upper in pairwise([-np.inf, *np.unique(edges[1:])]):
            rows = np.flatnonzero((lower < x) & (x <= upper))
            yield f"{significant(x[rows].min())} to {significant(upper)}", rows
        return
    codes, levels = table.labels(column)
    for code in np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CURVES]):
        yield levels[code], np.flatnonzero(codes == code)


def log_hazard_ratios(
    model: Model, names: Sequence[str], draws: Floats, level: float
) -> dict[str, Estimate]:
    """Of those slopes; none, unless the hazards are proportional."""
    if not (isinstance(model, RegressionModel) and isinstance(model.family, Lifetime)):
        return {}
    estimates, scales = {}, model.scales_of(draws)
    for name in names:
        logs = model.family.log_hazard_ratio(model.layout.take(draws, name), **scales)
        if logs is not None:
            ends = three_quantiles(logs[:, 0], level).tolist()
            estimates[name] = Estimate(float(logs.mean()), float(logs.std()), *ends)
    return estimates
