"""What models of event data share: the outcomes, their replicates, and periods to predict."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.data import Table
from bayescheck.data.words import fold
from bayescheck.problems.events import Events
from bayescheck.problems.generative import Observed

WITHIN = "within"


def observed(events: Events) -> Observed:
    if not events.are_waits:
        return Observed(events.arguments.get("counts", "events"), events.counts, True)
    return Observed(f"the wait ({events.units.many})", events.times, False, ~events.counts)


def limits(events: Events) -> Floats:
    """Where a simulated wait is cut short: only the censored rows are known to have had a limit."""
    return np.where(events.counts, np.inf, events.times)


def with_outcomes(events: Events, values: Floats) -> Events:
    if events.are_waits:
        return replace(events, counts=values < limits(events), times=values)
    return replace(events, counts=values)


def periods(events: Events, new: Table) -> Floats:
    """The length of each new row, in the rate's unit.

    A column named as at the fit is in the data's unit, and one named `within` is in the rate's.
    """
    fitted = events.arguments.get("exposure") or events.arguments.get("waits")
    present = {fold(name): name for name in new.columns}
    for name, factor in ((WITHIN, 1.0), (fitted, events.units.factor)):
        if name and (column := present.get(fold(name))):
            lengths = new.numbers(column)
            new.require(lengths >= 0, column, "a period cannot be negative")
            return lengths * factor
    if events.form == "counts" and not fitted:
        return np.full(len(new), events.units.factor)
    raise InputError(
        f"{new.name} has no column {fitted or WITHIN!r} for the length of each period; "
        "add one, or give --within"
    )


def survival(events: Events, at: Floats) -> Floats:
    """The Kaplan-Meier estimate of the share of waits that outlast each time."""
    order = np.lexsort((~events.counts, events.times))
    steps = np.cumprod(1 - events.counts[order] / np.arange(len(order), 0, -1))
    return np.append(1, steps)[np.searchsorted(events.times[order], at, "right")]


def group_totals(events: Events, codes: Integers) -> tuple[Floats, Floats]:
    """Each group's events and time at risk. With event times, each group has its own clock."""
    if events.instants is None:
        kept = codes if events.exposed is None else codes[events.exposed]
        seen, at_risk = (
            np.bincount(kept, own, codes.max() + 1) for own in (events.counts, events.times)
        )
        return seen.astype(float), at_risk.astype(float)
    start, until = events.arguments["start"], events.arguments["until"]
    groups = pd.Series(events.instants).groupby(codes)
    opens, closes = (
        groups.min() if start is None else start,
        groups.max() if until is None else until,
    )
    counts = np.asarray(groups.count() - (start is None), float).clip(0)
    spans = np.broadcast_to(np.nan_to_num(closes - opens), counts.shape)
    return counts, spans * events.units.factor
