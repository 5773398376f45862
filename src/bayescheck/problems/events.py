"""The forms that event data come in, each read as events and time at risk, row by row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import isfinite
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.errors import InputError, option, refuse
from bayescheck.core.text import counted, significant
from bayescheck.data import Table
from bayescheck.data.words import fold
from bayescheck.models.families.lifetime import middles
from bayescheck.models.outcome import Outcome
from bayescheck.problems.base import Apart, Problem
from bayescheck.problems.inputs import ColumnLike, gather, whole
from bayescheck.problems.lifetimes import check_censoring, read_lifetimes
from bayescheck.problems.units import Units, units


@dataclass(frozen=True, eq=False)
class Events:
    """A wait is a row with one event, or with none if it is still running.

    Its time is that at risk, taken to the middle of any interval.
    """

    form: Literal["waits", "times", "counts", "totals"]
    counts: NDArray[Any]
    times: Floats  # in the rate's unit
    units: Units
    facts: Sequence[str]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # that read the table again
    table: Table | None = None
    outside: int = 0  # rows that fall outside the window
    instants: Floats | None = None  # of event times, in the table's order; NaN if outside
    exposed: Booleans | None = None  # which of the complete rows were kept for their exposure
    incomplete: Outcome | None = None  # the waits, if some entered late or lie in an interval

    @property
    def are_waits(self) -> bool:
        return self.form in ("waits", "times")

    @property
    def bracketed(self) -> bool:
        """Whether some event is known only to lie in an interval."""
        return self.incomplete is not None and self.incomplete.upper is not None

    @property
    def waits(self) -> Outcome:
        censored = ~self.counts if self.count < len(self.counts) else None
        ones = np.broadcast_to(1.0, self.times.shape)
        return self.incomplete or Outcome("wait", self.times, ones, censored)

    def apart(self, kind: Callable[..., Problem], codes: Integers) -> Apart:
        groups = pd.Series(codes).groupby(codes).indices.values()
        return [partial(kind, **self.columns_of(np.asarray(rows))) for rows in groups]

    def columns_of(self, rows: Integers) -> dict[str, Any]:
        """Keywords that give some of the table's rows, in the rate's unit."""
        if self.instants is not None:
            ends = {end: self.arguments[end] for end in ("start", "until")}
            window = {end: at * self.units.factor for end, at in ends.items() if at is not None}
            return {"times": self.instants[rows] * self.units.factor, **window}
        if not self.are_waits:
            if self.exposed is not None:
                rows = (self.exposed.cumsum() - 1)[rows[self.exposed[rows]]]
            return {"counts": self.counts[rows], "exposure": self.times[rows]}
        waits = self.waits[rows]
        return {"waits": waits.y, "upper": waits.ends, "entry": waits.entry}

    @cached_property
    def count(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def time(self) -> float:
        return float(self.times.sum())

    def periods(self, new: Table) -> Floats:
        """The length of each new row, in the rate's unit.

        A column named as at the fit is in the data's unit, and one named `within` in the rate's.
        """
        fitted = self.arguments.get("exposure") or self.arguments.get("waits")
        present = {fold(name): name for name in new.columns}
        for name, factor in (("within", 1.0), (fitted, self.units.factor)):
            if name and (column := present.get(fold(name))):
                lengths = new.numbers(column)
                new.require(lengths >= 0, column, "a period cannot be negative")
                return lengths * factor
        if self.form == "counts" and not fitted:
            return np.full(len(new), self.units.factor)
        raise InputError(
            f"{new.name} has no column {fitted or 'within'!r} for the length of each period; "
            f"add one, or give {option('within')}"
        )

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        return dict(zip(("events", "time"), self._by_group(codes), strict=True))

    def _by_group(self, codes: Integers) -> tuple[Floats, Floats]:
        """Each group's events and time at risk. With event times, each has its own clock."""
        if self.instants is None:
            kept, size = codes if self.exposed is None else codes[self.exposed], codes.max() + 1
            return np.bincount(kept, self.counts, size), np.bincount(kept, self.times, size)
        start, until = self.arguments["start"], self.arguments["until"]
        groups = pd.Series(self.instants).groupby(codes)
        opens = groups.min() if start is None else start
        closes = groups.max() if until is None else until
        counts = np.asarray(groups.count() - (start is None), float).clip(0)
        return counts, np.broadcast_to(
            np.nan_to_num(closes - opens), counts.shape
        ) * self.units.factor


def read_events(
    source: Any = None,
    *,
    waits: ColumnLike = None,
    event: ColumnLike = None,
    censored: ColumnLike = None,
    success: str | None = None,
    upper: ColumnLike = None,
    entry: ColumnLike = None,
    times: ColumnLike = None,
    start: str | float | None = None,
    until: str | float | None = None,
    counts: ColumnLike = None,
    exposure: ColumnLike = None,
    events: float | None = None,
    total_time: float | None = None,
    unit: str | None = None,
    per: str | None = None,
) -> Events:
    if sum(form is not None for form in (waits, times, counts, events)) != 1:
        raise InputError(
            f"give one of {option('waits')}, {option('times')}, {option('counts')}, or "
            f"{option('events')} with {option('total_time')}"
        )
    if waits is None:
        refuse(
            f"goes with {option('waits')}", event=event, censored=censored, upper=upper, entry=entry
        )
    check_censoring({"event": event, "censored": censored, "success": success, "upper": upper})
    if times is None:
        refuse(f"goes with {option('times')}", from_=start, until=until)
    if counts is None:
        refuse(f"goes with {option('counts')}", exposure=exposure)
    if events is not None:
        if source is not None or total_time is None:
            raise InputError(
                f"{option('events')} goes with {option('total_time')}, and without a file"
            )
        return _totals(events, total_time, unit, per)
    refuse(f"goes with {option('events')}", total_time=total_time)
    table, columns = gather(
        source,
        waits=waits,
        event=event,
        censored=censored,
        upper=upper,
        entry=entry,
        times=times,
        counts=counts,
        exposure=exposure,
    )
    arguments = columns | {"unit": unit, "per": per}
    if waits is not None:
        return _waits(table, arguments | {"success": success})
    if counts is not None:
        return _counts(table, arguments)
    return _times(table, arguments | {"start": start, "until": until})


def _totals(events: float, total_time: float, unit: str | None, per: str | None) -> Events:
    if not (isfinite(total_time) and total_time >= 0):
        raise InputError(
            f"{option('total_time')} is {total_time:g}; give a number that is not negative"
        )
    scale = units(unit, per)
    arguments = {"events": float(events), "total_time": float(total_time), "unit": unit, "per": per}
    counts, times = np.array([whole(events, "events")]), np.array([total_time * scale.factor])
    return Events("totals", counts, times, scale, ["The data were given as totals."], arguments)


def _waits(table: Table, arguments: dict[str, Any]) -> Events:
    column, scale = arguments["waits"], units(arguments["unit"], arguments["per"])
    waits = table.numbers(column)
    table.require(waits >= 0, column, "a wait cannot be negative")
    outcome = Outcome("wait", waits, np.broadcast_to(1.0, waits.shape))
    outcome, facts = read_lifetimes(table, column, outcome, arguments)
    facts = [f"Waits are in column {column!r}.", *facts, *table.remarks([column])]
    if scale.factor != 1:
        times = {name: getattr(outcome, name) for name in ("y", "upper", "entry")}
        outcome = replace(
            outcome, **{n: t * scale.factor for n, t in times.items() if t is not None}
        )
    if outcome.upper is None and outcome.entry is None:
        return Events("waits", outcome.exact, outcome.y, scale, facts, arguments, table)
    at_risk = middles(outcome) - (0 if outcome.entry is None else outcome.entry)
    ended = np.isfinite(outcome.ends)
    return Events("waits", ended, at_risk, scale, facts, arguments, table, incomplete=outcome)


def _counts(table: Table, arguments: dict[str, Any]) -> Events:
    scale = units(arguments["unit"], arguments["per"], "exposure")
    fact, exposed = f"Counts are in column {arguments['counts']!r}", None
    if column := arguments.get("exposure"):
        exposure, table = table.numbers(column), table.exposed(arguments["counts"], column)
        if len(table) < len(exposure):
            exposed = exposure > 0
            exposure = exposure[exposed]
        fact += f", and exposure in {column!r}."
    else:
        exposure = np.ones(len(table))
        fact += "; each row is one unit of exposure."
    counts, times = table.counts(arguments["counts"]), exposure * scale.factor
    facts = [fact, *table.remarks(filter(None, [arguments["counts"], column]))]
    return Events("counts", counts, times, scale, facts, arguments, table, exposed=exposed)


def _times(table: Table, arguments: dict[str, Any]) -> Events:
    column, unit, per = arguments["times"], arguments["unit"], arguments["per"]
    if table.is_numeric(column) and not table.is_time(column):
        if per is not None and unit is None:
            raise InputError(
                f"column {column!r} holds plain numbers and not dates, so "
                f"{option('per')} needs {option('unit')}; "
                "a spreadsheet's serial dates are in days"
            )
        instants, scale = table.numbers(column), units(unit, per)
        start, until = (_number(arguments[end]) for end in ("start", "until"))
    else:
        refuse(
            f"does not apply to dates and times; {option('per')} sets the rate's unit", unit=unit
        )
        if per is None:
            raise InputError(
                f"{option('times')} needs {option('per')}, the rate's "
                f"unit, such as {option('per', 'day')}"
            )
        instants, scale = table.times(column), units("second", per)
        scale = Units(scale.one, scale.many, scale.factor)
        start, until = (_instant(table, arguments[end]) for end in ("start", "until"))
    if start is not None and until is not None and start >= until:
        raise InputError(f"{option('from')} must come before {option('until')}")
    inside = (start is None or instants >= start) & (until is None or instants <= until)
    kept = np.sort(instants[np.broadcast_to(inside, instants.shape)])
    edges = np.concatenate(
        [[] if start is None else [start], kept, [] if until is None else [until]]
    )
    if len(edges) == 0 or (len(kept) == 0 and len(edges) < 2):
        raise InputError(f"{table.name}: no time in column {column!r} lies within the window")
    waits = np.diff(edges) * scale.factor
    ended = np.ones(len(waits), bool)
    ended[-1:] = until is None
    facts = [f"Event times are in column {column!r}."]
    facts.append(
        "The clock starts at the first event, which is therefore not counted."
        if start is None
        else "The clock starts at the opening of the window."
    )
    facts.append(
        "It stops at the last event."
        if until is None
        else "It stops at the close of the window: the time since the last event counts."
    )
    if outside := len(instants) - len(kept):
        facts.append(f"{counted(outside, 'row')} outside the window dropped.")
    arguments = arguments | {"start": start, "until": until}
    seen = np.where(inside, instants, np.nan)
    return Events("times", ended, waits, scale, facts, arguments, table, outside, seen)


def _number(end: str | float | None) -> float | None:
    try:
        if end is None or isfinite(float(end)):
            return None if end is None else float(end)
    except ValueError:
        pass
    raise InputError(f"the times are plain numbers, so the window's end {end!r} must be one too")


def _instant(table: Table, end: str | float | None) -> float | None:
    """Seconds since 1970, which is also how a saved run keeps its window."""
    return end if end is None or isinstance(end, float) else table.instant(str(end))


def describe(events: Events) -> list[str]:
    """What was read, in sentences."""
    total = f"{significant(events.time, 6)} {events.units.many}"
    notes = events.table.notes if events.table else ()
    sentences = [*notes, *events.facts, events.units.conversion]
    total = "about " * events.bracketed + total
    return [*filter(None, sentences), f"In all, {counted(events.count, 'event')} in {total}."]
