"""Predictive checks for rates, waits and proportions.

With a constant rate, and given how many events there were, each event is equally likely to fall
in any moment at risk. That holds along the calendar (no drift) and along the length of the wait
(exponential waits), and under any censoring that does not foresee the event.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayescheck.core.arrays import Floats, some_rows
from bayescheck.models.families.poisson import poisson_counts
from bayescheck.problems.base import BuiltIn
from bayescheck.problems.events import Events
from bayescheck.workflow.checks.regression import normal_scores, replicated_rows
from bayescheck.workflow.checks.statistics import (
    REPLICATES,
    Aspect,
    Comparison,
    Curves,
    Departure,
    Hindrance,
    dispersion_check,
    distribution_check,
    rarest,
    some_draws,
    total_check,
    two_sided,
    worst_gap,
)

if TYPE_CHECKING:
    from bayescheck.problems.proportion import Proportion
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.weibull import Weibull

FEWEST_EVENTS = 5
STEPS = 60

type Hazard = Callable[[Floats], Floats]  # of waits: proportional to their cumulative hazard


def rate_checks(problem: Rate, draws: Floats, rng: np.random.Generator) -> list[Comparison]:
    if problem.events.bracketed:
        return _by_scores(problem, draws, rng)
    events, checks = problem.events, []
    if events.are_waits:
        checks = [drift_check(events, rng), shape_check(events, rng)]
    elif len(events.counts) > 1:
        dispersion = Comparison.not_made(Aspect.DISPERSION, Hindrance.FEW_EVENTS)
        if events.count >= FEWEST_EVENTS and events.time > 0:
            dispersion = _dispersion(problem, draws, rng)
        # Counts that rise by more than chance would scatter them are growing, and not just sorted.
        unequal = dispersion.passed is False and dispersion.side > 0
        checks = [drift_check(events, rng, unequal=unequal), dispersion]
    rates = problem.model.layout.take(some_draws(draws, rng), "rate")[:, 0]
    return [*checks, _total(problem, events.count, poisson_counts(rates * events.time, rng))]


def _total(problem: Rate | Proportion, observed: float, replicated: Floats) -> Comparison:
    """Only a prior can hold the posterior away from its total, and a default cannot."""
    if problem.prior.default:
        return Comparison.not_made(Aspect.TOTAL, Hindrance.DEFAULT_PRIOR)
    return total_check(observed, replicated)


def weibull_checks(problem: Weibull, draws: Floats, rng: np.random.Generator) -> list[Comparison]:
    """On the scale of the fitted cumulative hazard, the waits should be exponential."""
    if problem.events.incomplete:
        return _by_scores(problem, draws, rng)
    typical = np.median(draws, axis=0)[None]

    def hazard(waits: Floats) -> Floats:
        return -problem.model.log_survival(typical, waits)[0]

    shape = shape_check(problem.events, rng, hazard)
    return [drift_check(problem.events, rng, hazard), shape]


def _by_scores(problem: BuiltIn, draws: Floats, rng: np.random.Generator) -> list[Comparison]:
    scores = normal_scores(problem.model, *replicated_rows(problem.model, draws, rng), rng)
    return [distribution_check(Aspect.SCORES, *scores, rng)]


def proportion_checks(
    problem: Proportion, draws: Floats, rng: np.random.Generator
) -> list[Comparison]:
    draws = some_draws(draws, rng)
    total = _total(
        problem, problem.successes, problem.model.merged().simulate(draws, slice(None), rng)[:, 0]
    )
    several = len(problem.model.outcome.y) > 1 and problem.model.outcome.size.max() > 1
    return [_dispersion(problem, draws, rng), total] if several else [total]


def _sorted(events: Events) -> bool:
    """Whether the rows were put in order of size, which says nothing about drift."""
    steps = np.diff((events.counts if events.form == "counts" else events.times)[:10_000])
    return bool(min(np.sum(steps > 0), np.sum(steps < 0)) <= 0.1 * np.count_nonzero(steps) > 0)


def _accumulated(count: float, at_risk: Floats, rng: np.random.Generator) -> Floats:
    """Replicates of the running number of events, over stretches with these times at risk."""
    shares = at_risk / at_risk.sum()
    return rng.multinomial(int(count), shares, REPLICATES).cumsum(axis=1).astype(float)


def drift_check(
    events: Events, rng: np.random.Generator, hazard: Hazard = np.asarray, unequal: bool = False
) -> Comparison:
    """Whether events keep pace with `hazard` down the rows, if the rows' order can tell."""
    rows = len(events.times)
    if min(rows, events.count) < FEWEST_EVENTS or events.time == 0:
        return Comparison.not_made(Aspect.DRIFT, Hindrance.FEW_EVENTS)
    if events.form != "times" and _sorted(events) and not unequal:
        return Comparison.not_made(Aspect.DRIFT, Hindrance.SORTED)
    # A stretch of waits must end at an event, or at the close of the window, to be a gamma time.
    censored = events.form == "waits" and events.count < rows
    closers = np.flatnonzero(events.counts) if censored else range(rows)
    closed = np.unique(np.ceil(np.arange(1, STEPS + 1) * len(closers) / STEPS)).astype(int)
    stretches = [
        slice(*ends) for ends in pairwise([0, *(closers[last - 1] + 1 for last in closed)])
    ]
    observed = np.cumsum([events.counts[stretch].sum() for stretch in stretches], dtype=float)
    at_risk = np.array([hazard(events.times[stretch]).sum() for stretch in stretches])
    elapsed = np.cumsum([events.times[stretch].sum() for stretch in stretches])
    replicated = _accumulated(observed[-1], at_risk, rng)
    test = _crowded(closed, at_risk, rng) if events.are_waits else _ahead(observed, replicated)
    return Comparison(Aspect.DRIFT, test.p, test.side, Curves(elapsed, observed, replicated))


def _ahead(observed: Floats, replicated: Floats) -> Departure:
    """Whether a running total strays at one place, or on the whole, as under a steady trend."""
    on_the_whole = two_sided(observed.sum(), replicated.sum(axis=1))
    return rarest(worst_gap(observed, replicated), on_the_whole)


def _crowded(observed: NDArray[Any], at_risk: Floats, rng: np.random.Generator) -> Departure:
    """On the side of +1 if the running number of events is ahead of the time at risk.

    These stretches end at events rather than at fixed times, so the test is on their lengths:
    as shares of the whole, they are Dirichlet with the numbers of events for parameters.
    """
    closing = np.flatnonzero(np.diff(observed, prepend=0) > 0)
    closing[-1] = len(observed) - 1
    lengths = rng.dirichlet(np.diff(observed[closing], prepend=0), REPLICATES)
    shares = at_risk.cumsum()[closing] / at_risk.sum()
    return (
        _ahead(-shares[:-1], -lengths.cumsum(axis=1)[:, :-1]) if len(closing) > 1 else Departure(1)
    )


def shape_check(
    events: Events, rng: np.random.Generator, hazard: Hazard = np.asarray
) -> Comparison:
    """Whether the waits' cumulative hazard is proportional to `hazard`.

    If all are of one length, there is no curve.
    """
    rows = some_rows(len(events.times), rng, 100_000)
    waits, ended = np.sort(events.times[rows]), np.sort(events.times[rows][events.counts[rows]])
    if len(ended) < FEWEST_EVENTS or waits[-1] == 0:
        return Comparison.not_made(Aspect.WAITS, Hindrance.FEW_EVENTS)
    if ended[0] == ended[-1]:
        return Comparison(Aspect.WAITS, 0.0, -1)
    x = np.append(
        np.unique(np.quantile(ended, np.arange(1, STEPS) / STEPS, method="lower")), np.inf
    )
    x = np.unique(np.minimum(x, waits[-1]))
    over = np.searchsorted(waits, x, "right")
    total = np.append(0, np.cumsum(hazard(waits)))[over] + (len(waits) - over) * hazard(x)
    observed = np.searchsorted(ended, x, "right").astype(float)
    at_risk = np.diff(total, prepend=0).clip(0)
    replicated, test = _accumulated(observed[-1], at_risk, rng), _crowded(observed, at_risk, rng)
    return Comparison(Aspect.WAITS, test.p, test.side, Curves(x, observed, replicated))


def _dispersion(problem: BuiltIn, draws: Floats, rng: np.random.Generator) -> Comparison:
    model = problem.model
    draws, rows = replicated_rows(model, draws, rng)
    outcome, (means, replicated) = model.outcome[rows], model.predict(draws, rows, rng)
    variances = model.family.variance(model.eta(draws, rows), outcome.size)
    return dispersion_check(outcome.y, replicated, means, variances, rng)
