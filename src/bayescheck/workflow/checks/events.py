"""Predictive checks for event data.

With a constant rate, and given how many events there were, each event is equally likely to fall
in any moment at risk. That holds along the calendar (no drift) and along the length of the wait
(exponential waits), and under any censoring that does not foresee the event.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Chart, Check
from bayescheck.problems import checks
from bayescheck.problems.events import Events
from bayescheck.problems.generative import poisson

FEWEST_EVENTS = 5
STEPS = 60

type Hazard = Callable[[Floats], Floats]  # of waits: proportional to their cumulative hazard


def rate_checks(events: Events, rates: Floats, rng: np.random.Generator) -> list[Check]:
    found = drift_checks(events, rng)
    rates = checks.some_draws(rates, rng)
    if events.count >= FEWEST_EVENTS and events.time > 0 and len(events.counts) > 1:
        spread = shape_check(events, rng) if events.are_waits else _dispersion(events, rates, rng)
        found.append(spread)
    totals = poisson(rates * events.time, rng)
    return [*found, checks.total_check(events.count, totals, "events")]


def _sorted(events: Events) -> bool:
    """Whether the rows were put in order of size, which says nothing about drift."""
    steps = np.diff((events.counts if events.form == "counts" else events.times)[:10_000])
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) < 0.1)


def _accumulated(count: float, at_risk: Floats, rng: np.random.Generator) -> Floats:
    """Replicates of the running number of events, over stretches with these times at risk."""
    shares = at_risk / at_risk.sum()
    return rng.multinomial(int(count), shares, checks.REPLICATES).cumsum(axis=1).astype(float)


def drift_checks(
    events: Events, rng: np.random.Generator, hazard: Hazard = np.asarray
) -> list[Check]:
    """Whether events keep pace with `hazard` down the rows, if the rows' order can tell."""
    rows = len(events.times)
    if min(rows, events.count) < FEWEST_EVENTS or events.time == 0:
        return []
    if events.form != "times" and _sorted(events):
        return []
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
    side = (
        _crowded(closed, at_risk, rng) if events.are_waits else checks.strays(observed, replicated)
    )
    along = "over time" if events.form == "times" else "down the rows"
    sentence = f"The rate shows no drift {along}."
    if side:
        sentence = (
            f"The rate is not constant: it {'falls' if side > 0 else 'rises'} {along}, so one rate "
            "describes only the average. Fit periods apart, or a Poisson regression on time."
        )
    layers = checks.envelope(elapsed, observed, replicated)
    chart = Chart("Drift", f"time at risk so far ({events.units.many})", "events so far", layers)
    return [Check(not side, sentence, [chart])]


def _crowded(observed: NDArray[Any], at_risk: Floats, rng: np.random.Generator) -> int:
    """+1 if the running number of events is ahead of the time at risk, -1 if behind; else 0.

    These stretches end at events rather than at fixed times, so the test is on their lengths:
    as shares of the whole, they are Dirichlet with the numbers of events for parameters.
    """
    closing = np.flatnonzero(np.diff(observed, prepend=0) > 0)
    closing[-1] = len(observed) - 1
    lengths = rng.dirichlet(np.diff(observed[closing], prepend=0), checks.REPLICATES)
    shares = at_risk.cumsum()[closing] / at_risk.sum()
    return -checks.strays(shares[:-1], lengths.cumsum(axis=1)[:, :-1]) if len(closing) > 1 else 0


def shape_check(
    events: Events,
    rng: np.random.Generator,
    hazard: Hazard = np.asarray,
    law: str = "exponential",
    advice: str = "Try --family weibull.",
) -> Check:
    """Whether waits follow the law whose cumulative hazard is proportional to `hazard`."""
    rows = checks.some_rows(len(events.times), rng, 100_000)
    waits, ended = np.sort(events.times[rows]), np.sort(events.times[rows][events.counts[rows]])
    if len(ended) < FEWEST_EVENTS or waits[-1] == 0:
        return Check(True, "There are too few events to judge the waits' distribution.")
    if ended[0] == ended[-1]:
        return Check(False, f"The waits are not {law}: all are the same length.")
    x = np.append(
        np.unique(np.quantile(ended, np.arange(1, STEPS) / STEPS, method="lower")), np.inf
    )
    x = np.unique(np.minimum(x, waits[-1]))
    over = np.searchsorted(waits, x, "right")
    total = np.append(0, np.cumsum(hazard(waits)))[over] + (len(waits) - over) * hazard(x)
    observed = np.searchsorted(ended, x, "right").astype(float)
    at_risk = np.diff(total, prepend=0).clip(0)
    replicated, side = _accumulated(observed[-1], at_risk, rng), _crowded(observed, at_risk, rng)
    sentence = f"The waits look {law}."
    if side:
        how = "short waits are too common" if side > 0 else "short waits are too rare"
        sentence = f"The waits are not {law}: {how}. {advice}"
    layers = checks.envelope(x, observed, replicated)
    chart = Chart("Length of the waits", f"wait ({events.units.many})", "events by then", layers)
    return Check(not side, sentence, [chart])


def _dispersion(events: Events, rates: Floats, rng: np.random.Generator) -> Check:
    rows = checks.some_rows(len(events.counts), rng)
    means = np.outer(rates[: checks.ROW_REPLICATES], events.times[rows])
    advice = "Try a regression with --family negbinomial."
    replicated = poisson(means, rng)
    return checks.dispersion_check(events.counts[rows], replicated, means, means, advice)
