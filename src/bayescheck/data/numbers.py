"""Text to numbers, with a decimal point or a decimal comma."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.errors import option


class Parsed(NamedTuple):
    """A column's values: NaN where a cell is of another kind, infinite where it is in doubt."""

    values: Floats
    rule: str  # what to say of a cell that is not finite
    note: str = ""  # what to tell the reader about how the column was read
    numerals: pa.ChunkedArray | None = None  # the digits as written, with a decimal point


def _pattern(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{separator}\d\d)*{separator}\d{{3}}|[ '’]\d{{3}})+"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


_PATTERNS = {"point": _pattern(r"\.", ","), "comma": _pattern(",", r"\.")}
NOT_A_NUMBER = "expected a finite number"


def matches(text: pa.ChunkedArray, pattern: str) -> Booleans:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def resembles_numbers(text: pa.ChunkedArray) -> bool:
    """Whether any cell is a number with either mark."""
    return bool(matches(_plain_signs(text), "|".join(_PATTERNS.values())).any())


def evident_mark(text: pa.ChunkedArray) -> str | None:
    """The decimal mark that more cells need, or None if the cells do not tell."""
    point, comma = (matches(text, pattern).sum() for pattern in _PATTERNS.values())
    return None if point == comma else "point" if point > comma else "comma"


def plain_numbers(text: pa.ChunkedArray) -> Parsed | None:
    """The quick reading of a column in which every cell is a number as programs write it."""
    try:
        text[:100].cast(pa.float64())  # fail early on a column of words
        return Parsed(np.asarray(text.cast(pa.float64())), NOT_A_NUMBER, numerals=text)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pa.ChunkedArray, decimal: str | None, usual: str | None) -> Parsed:
    """Read with the mark given, else the one the cells need, else the file's usual one."""
    text = _plain_signs(text)
    if mark := decimal or evident_mark(text) or usual:
        return _read(text, mark)
    with_points = _read(text, "point")
    point, comma = with_points.values, _read(text, "comma").values
    doubtful = (point != comma) & ~(np.isnan(point) & np.isnan(comma))
    if not doubtful.any():
        return with_points
    rule = (
        f"the mark may be for decimals or thousands; pass {option('decimal', 'point')} "
        f"or {option('decimal', 'comma')}"
    )
    return with_points._replace(values=np.where(doubtful, np.inf, point), rule=rule, note="")


def _plain_signs(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Typographic minus signs and spaces as plain ones."""
    text = pc.replace_substring_regex(text, r"^[−–]", "-")
    return pc.replace_substring_regex(text, r"[\x{a0}\x{2009}\x{202f}]", " ")


def _read(text: pa.ChunkedArray, mark: str) -> Parsed:
    valid = pc.if_else(matches(text, _PATTERNS[mark]), text, None)
    separator, other = (",", "commas") if mark == "point" else (".", "points")
    notes = {"decimal commas": ","} if mark == "comma" else {}
    notes[f"{other} between thousands"] = separator
    seen = [note for note, sign in notes.items() if pc.any(pc.match_substring(valid, sign)).as_py()]
    for sign in " '’" + separator:
        valid = pc.replace_substring(valid, sign, "")
    numerals = pc.replace_substring(valid, ",", ".")
    rule = NOT_A_NUMBER + (" with a decimal comma" if mark == "comma" else "")
    return Parsed(np.asarray(numerals.cast(pa.float64())), rule, " and ".join(seen), numerals)
