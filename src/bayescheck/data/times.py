"""Dates and times to seconds since 1970-01-01 UTC."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import option
from bayescheck.data.numbers import Parsed, matches
from bayescheck.data.options import Options

_TIMESTAMP = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>\d{1,4})"
    r"(?:(?:T|,? +(?:at )?)(?P<hour>\d{1,2})"
    r"(?:[:.h](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r"\pZ*(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>[-+a-z][^ ]*(?: [^ ]+)?)?)?$"
)
_DAY = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$"
_COMPACT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
_MONTHS = "january february march april may june july august september october november december"
# Hours east of Greenwich. CST, IST and BST each name several zones, and are left out.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
NOT_A_TIME = "expected a date or time such as 2024-03-31 14:05:00+02:00"


def resembles_times(text: pa.ChunkedArray) -> bool:
    """Whether any cell is spelled as a time, or all are numbers such as 20240331."""
    spelled = matches(text, _TIMESTAMP) | matches(text, _COMPACT)
    return bool(spelled.any() or matches(text, _DAY).all())


def plain_times(cells: pa.ChunkedArray, options: Options) -> Parsed | None:
    """The quick reading of a column of timestamps, or of ISO 8601 text throughout."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        return _instants(cells.cast(pa.timestamp("us", zone), safe=False), options)
    for zone in (None, "UTC") if pa.types.is_string(cells.type) else ():
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.timestamp("us", zone))  # fail early
            return _instants(cells.cast(pa.timestamp("us", zone)), options)
    return None


def _instants(stamps: pa.ChunkedArray, options: Options) -> Parsed:
    seconds = np.asarray(stamps.cast(pa.int64())) / 1e6
    return Parsed(seconds, NOT_A_TIME) if stamps.type.tz else _localise(seconds, options.timezone)


def _localise(clock: Floats, zone: str | None) -> Parsed:
    """Wall-clock readings in a zone, as instants."""
    if zone is None:
        return Parsed(clock, NOT_A_TIME, f"times taken as UTC (see {option('timezone')})")
    whole = np.floor(clock)
    local = pd.DatetimeIndex(whole.astype("datetime64[s]"))
    utc = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
    seconds = clock + (utc - local).total_seconds().to_numpy()
    if (doubtful := np.isnan(seconds) & ~np.isnan(clock)).any():
        rule = f"a clock change in {zone} skips or repeats this time; write its UTC offset"
        return Parsed(np.where(doubtful, np.inf, seconds), rule)
    return Parsed(seconds, NOT_A_TIME, f"times taken as {zone}")


def parse_times(text: pa.ChunkedArray, options: Options) -> Parsed:
    """Read trimmed text in any of the usual spellings."""
    if plain := plain_times(text, options):
        return plain
    text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3T\4:\5:\6")
    text = pc.replace_substring_regex(text, _DAY, r"\1-\2-\3")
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
            rule = f"other rows have a UTC offset and this has none; pass {option('timezone')}"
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
    month = np.fmax(second, named_second)
    year = _year(parts["third"])
    readings = {
        "dmy": _date(year, month, first),
        "mdy": _date(year, np.fmax(first, named_first), second),
        "ymd": _date(_year(parts["first"]), month, third),
    }
    # A four-digit year in front or a month's name leaves no doubt.
    named = np.fmax(readings["dmy"], readings["mdy"])
    known = np.where(np.isnan(np.fmax(named_first, named_second)), np.nan, named)
    known = np.where(matches(parts["first"], r"^\d{4}$"), readings["ymd"], known)
    readings = {key: np.where(np.isnan(known), days, known) for key, days in readings.items()}

    misfits = {key: np.isnan(days).sum() for key, days in readings.items()}
    best = [order] if order else [key for key in misfits if misfits[key] == min(misfits.values())]
    days = readings[best[0]]
    if all(np.array_equal(days, readings[key], equal_nan=True) for key in best):
        evident = np.array_equal(days, known, equal_nan=True)
        return Parsed(days, NOT_A_TIME, "" if evident else f"dates as {_ORDERS[best[0]]}")
    doubtful = np.isnan(known) & ~np.isnan([readings[key] for key in best]).all(axis=0)
    flags = " or ".join(f"{option('dates', key)}" for key in best)
    return Parsed(np.where(doubtful, np.inf, days), f"the date is ambiguous; pass {flags}")


def _year(text: pa.ChunkedArray) -> Floats:
    year = _number(text)
    short = np.where(matches(text, r"^\d\d$"), year + np.where(year < 69, 2000, 1900), np.nan)
    return np.where(matches(text, r"^\d{4}$"), year, short)


def _date(year: Floats, month: Floats, day: Floats) -> Floats:
    """Seconds at the start of a day, or NaN if the calendar has no such day."""
    possible = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    digits = np.where(possible, year * 10_000 + month * 100 + day, 0).astype(np.int64)
    distinct, which = np.unique(digits, return_inverse=True)
    dates = pd.to_datetime(np.char.mod("%08d", distinct), format="%Y%m%d", errors="coerce")
    return (dates - pd.Timestamp(0).as_unit("s")).total_seconds().to_numpy()[which]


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
    """The number of a month's English name, whole or cut to three letters or more."""
    spellings = [name[:length] for name in _MONTHS.split() for length in range(3, 10)]
    place = pc.index_in(pc.utf8_lower(text), pa.array(spellings))
    return np.asarray(place.cast(pa.float64())) // 7 + 1
