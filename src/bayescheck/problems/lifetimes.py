"""Times to an event, with what says how each was cut short and when it began to be watched."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option, refuse
from bayescheck.core.text import counted
from bayescheck.data import Table
from bayescheck.models.outcome import Outcome

MEANINGS = {"event": "an event", "censored": "a censored wait"}


def check_censoring(given: Mapping[str, Any]) -> None:
    """Of the options, each None if it was not given."""
    event, censored = given["event"], given["censored"]
    if event is None and censored is None:
        refuse(f"goes with {option('event')} or {option('censored')}", success=given["success"])
    if event is not None and censored is not None:
        raise InputError(
            f"{option('event')} and {option('censored')} are opposite codings of one fact; give one"
        )
    if given["upper"] is not None:
        reason = f"does not go with {option('upper')}, where an empty cell means still running"
        refuse(reason, event=event, censored=censored)


def require_starts(source: Table, column: str, upper: str) -> None:
    """To drop the rows that have only an end would lose the earliest events."""
    rule = f"but {upper!r} has one; write 0 for an event before that time"
    source.require(source.present(column) | ~source.present(upper), column, rule)


def read_lifetimes(
    table: Table, column: str, outcome: Outcome, given: Mapping[str, Any]
) -> tuple[Outcome, list[str]]:
    """The outcome of `column` with its censoring and its entries; and how they were read."""
    facts = []
    for role in (role for role in MEANINGS if given.get(role)):
        meaning = MEANINGS[role]
        marked, level, sides = table.split(given[role], given["success"], meaning, several=True)
        censored = ~marked if role == "event" else marked
        outcome = replace(outcome, censored=censored if censored.any() else None)
        facts.append(f"In column {given[role]!r}, {level} marks {meaning}{sides}.")
    if upper := given.get("upper"):
        outcome = _with_ends(table, upper, outcome, table.upper_ends(upper))
        facts.append(f"Each interval ends at column {upper!r}; with none, it is still running.")
    facts.append(_tally(outcome))
    if entry := given.get("entry"):
        outcome = _with_entries(table, entry, column, outcome)
        late = counted(outcome.total(table.numbers(entry) > 0), "wait")
        facts.append(f"{late} entered late, at the time in column {entry!r}.")
    return outcome, facts


def _with_ends(table: Table, column: str, outcome: Outcome, ends: Floats) -> Outcome:
    table.require(ends >= outcome.y, column, "an interval cannot end before it starts")
    censored = ends > outcome.y
    upper = np.where(censored, ends, np.inf)
    return replace(
        outcome,
        censored=censored if censored.any() else None,
        upper=upper if np.isfinite(upper).any() else None,
    )


def _with_entries(table: Table, column: str, start: str, outcome: Outcome) -> Outcome:
    """An event known only to be before some time came after the row's entry."""
    entry, ends = table.numbers(column), outcome.ends
    table.require(entry >= 0, column, "an entry cannot be negative")
    y = np.where((outcome.y == 0) & (entry < ends) & np.isfinite(ends), entry, outcome.y)
    table.require(entry <= y, column, f"an entry cannot be later than {start!r}")
    return replace(outcome, y=y, entry=entry if entry.any() else None)


def _tally(outcome: Outcome) -> str:
    events = outcome.total(outcome.exact)
    if outcome.upper is None:
        return f"{counted(events, 'event')}, {outcome.count - events:,.0f} censored."
    closed = np.isfinite(outcome.upper)
    left, inside = (outcome.total(closed & ((outcome.y > 0) == late)) for late in (False, True))
    running = outcome.count - events - inside - left
    return (
        f"{counted(events, 'event')} at a known time, {inside:,.0f} within an interval, "
        f"{left:,.0f} left-censored and {running:,.0f} right-censored."
    )
