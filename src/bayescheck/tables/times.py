"""Dates and times to seconds since 1970-01-01 UTC."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.arrays import Floats
from bayescheck.tables.numbers import Parsed, matches
from bayescheck.tables.options import Options

_TIMESTAMP = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>\d{1,4})"
    r"(?:(?:T|,? +(?:at )?)(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r"\pZ*(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>[-+a-z][^ ]*(?: [^ ]+)?)?)?$"
)
DAY = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$"  # a number that is surely a date
_COMPACT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Hours east of Greenwich. CST, IST and BST each name several zones, and are left out.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
NOT_A_TIME = "expected a date or time such as 2024-03-31 14:05:00+02:00"


def resembles_times(text: pa.ChunkedArray) -> bool:
    return bool((matches(text, _TIMESTAMP) | matches(text, _COMPACT)).any())


def parse_times(cells: pa.ChunkedArray, options: Options) -> Parsed:
    """Read a column of timestamps, dates or text."""
    if not pa.types.is_string(cells.type):
        zone = getattr(cells.type, "tz", None)
        return _instants(cells.cast(pa.timestamp("us", zone), safe=False), options)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):  # ISO 8601 throughout is the quick case
            cells[:100].cast(pa.timestamp("us", zone))
            return _instants(cells.cast(pa.timestamp("us", zone)), options)
    return _spelled(cells, options)


def _instants(stamps: pa.ChunkedArray, options: Options) -> Parsed:
    seconds = np.asarray(stamps.cast(pa.int64())) / 1e6
    return Parsed(seconds, NOT_A_TIME) if stamps.type.tz else _localise(seconds, options.timezone)


def _localise(clock: Floats, zone: str | None) -> Parsed:
    """Wall-clock readings in a zone, as instants."""
    if zone is None:
        return Parsed(clock, NOT_A_TIME, "times taken as UTC (see --timezone)")
    whole = np.floor(clock)
    local = pd.DatetimeIndex(whole.astype("datetime64[s]"))
    utc = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
    seconds = clock + (utc - local).total_seconds().to_numpy()
    if (doubtful := np.isnan(seconds) & ~np.isnan(clock)).any():
        rule = f"a clock change in {zone} skips or repeats this time; write its UTC offset"
        return Parsed(np.where(doubtful, np.inf, seconds), rule)
    return Parsed(seconds, NOT_A_TIME, f"times taken as {zone}")


def _spelled(text: pa.ChunkedArray, options: Options) -> Parsed:
    text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3T\4:\5:\6")
    text = pc.replace_substring_regex(text, DAY, r"\1-\2-\3")
    fields = pc.extract_regex(text, _TIMESTAMP)
    parts = {field.name: pc.struct_field(fields, field.name) for field in fields.type}
    days = _days(parts, options.dates)
    seconds = days.values + _time_of_day(parts)
    if np.isinf(seconds).any():
        return Parsed(seconds, days.rule)

    codes, zones = pd.factorize(parts["zone"].to_pandas())
    rule, notes = NOT_A_TIME, [days.note]
    for code, zone in enumerate(zones):
        rows = codes == code
        if not zone and options.timezone is None and len(zones) > 1:
            rule = "other rows have a UTC offset and this has none; pass --timezone"
            seconds[rows] = np.inf
            continue
        placed = _place(seconds[rows], zone) if zone else _localise(seconds[rows], options.timezone)
        seconds[rows] = placed.values
        notes.append("" if zone else placed.note)
        rule = placed.rule if np.isinf(placed.values).any() else rule
    return Parsed(np.round(seconds * 1e6) / 1e6, rule, " and ".join(filter(None, notes)))


def _place(clock: Floats, zone: str) -> Parsed:
    """Readings that are followed by an offset, an abbreviation or a zone's name."""
    if offset := re.match(r"(?i)(?:UTC|GMT)? ?([-+])([01]?\d)(?::?([0-5]\d))?(?![\d:])", zone):
        sign, hours, minutes = offset.groups("0")
        return Parsed(clock - int(sign + "60") * (60 * int(hours) + int(minutes)), NOT_A_TIME)
    if zone.upper() in _ZONES:
        return Parsed(clock - 3600 * _ZONES[zone.upper()], NOT_A_TIME)
    with suppress(KeyError, ValueError, OSError):
        return _localise(clock, ZoneInfo(zone).key)
    return Parsed(clock + np.inf, "the time zone is unknown or ambiguous; write a UTC offset")


def _days(parts: dict[str, pa.ChunkedArray], order: str | None) -> Parsed:
    """The start of each day. One order of day and month must suit the whole column."""
    first, second, third = (_number(parts[name]) for name in ("first", "second", "third"))
    named_first, named_second = _month(parts["first"]), _month(parts["second"])
    year_first = matches(parts["first"], r"^\d{4}$")
    year = np.where(third < 69, third + 2000, third + 1900)
    year = np.where(matches(parts["third"], r"^\d\d$"), year, np.nan)
    year = np.where(matches(parts["third"], r"^\d{4}$"), third, year)

    day_first = _date(year, np.fmax(second, named_second), first)
    month_first = _date(year, np.fmax(first, named_first), second)
    iso = _date(np.where(year_first, first, np.nan), np.fmax(second, named_second), third)
    clear = year_first | ~np.isnan(named_first) | ~np.isnan(named_second)
    known = np.fmax(iso, np.fmax(day_first, month_first))
    dmy, mdy = np.where(clear, known, day_first), np.where(clear, known, month_first)
    if np.array_equal(dmy, mdy, equal_nan=True):
        return Parsed(dmy, NOT_A_TIME)

    lead = np.isnan(mdy).sum() - np.isnan(dmy).sum()
    if order == "dmy" or (order is None and lead > 0):
        return Parsed(dmy, NOT_A_TIME, "the day before the month")
    if order == "mdy" or lead < 0:
        return Parsed(mdy, NOT_A_TIME, "the month before the day")
    rule = "the day or the month may come first; pass --dates dmy or --dates mdy"
    return Parsed(np.where((dmy == mdy) | np.isnan(known), dmy, np.inf), rule)


def _date(year: Floats, month: Floats, day: Floats) -> Floats:
    """Seconds at the start of a day, or NaN if the calendar has no such day."""
    months = np.where((month >= 1) & (month <= 12), (year - 1970) * 12 + month - 1, np.nan)
    start, end = (
        (np.nan_to_num(months) + step).astype("datetime64[M]").astype("datetime64[D]").astype(float)
        for step in (0, 1)
    )
    exists = ~np.isnan(months) & (day >= 1) & (day <= end - start)
    return np.where(exists, (start + day - 1) * 86400, np.nan)


def _time_of_day(parts: dict[str, pa.ChunkedArray]) -> Floats:
    hour, minute, seconds = (
        np.nan_to_num(_number(pc.replace_substring(parts[name], ",", ".")))
        for name in ("hour", "minute", "seconds")
    )
    am, pm = matches(parts["half"], "[aA]"), matches(parts["half"], "[pP]")
    total = 3600 * np.where(am | pm, hour % 12 + 12 * pm, hour) + 60 * minute + seconds
    valid = (hour <= np.where(am | pm, 12, 24)) & (minute < 60) & (seconds < 61) & (total < 86401)
    return np.where(valid, total, np.nan)


def _number(text: pa.ChunkedArray) -> Floats:
    return np.asarray(pc.if_else(matches(text, r"^\d"), text, None).cast(pa.float64()))


def _month(text: pa.ChunkedArray) -> Floats:
    short = pc.utf8_lower(pc.utf8_slice_codeunits(text, 0, 3))
    return np.asarray(pc.index_in(short, pa.array(_MONTHS)).cast(pa.float64())) + 1
