"""Text to numbers, with a decimal point or a decimal comma."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.arrays import Booleans, Floats


class Parsed(NamedTuple):
    """A column's values: NaN where a cell is of another kind, infinite where it is in doubt."""

    values: Floats
    rule: str  # what to say of a cell that is not finite
    note: str = ""  # what to tell the reader about how the column was read


def _pattern(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{separator}\d\d)*{separator}\d{{3}}|[ '’]\d{{3}})+"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


_PATTERNS = {"point": _pattern(r"\.", ","), "comma": _pattern(",", r"\.")}
_NOT_A_NUMBER = "expected a finite number"


def matches(text: pa.ChunkedArray, pattern: str) -> Booleans:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def evident_mark(text: pa.ChunkedArray) -> str | None:
    """The decimal mark that more cells need, or None if the cells do not tell."""
    point, comma = (matches(text, pattern).sum() for pattern in _PATTERNS.values())
    return None if point == comma else "point" if point > comma else "comma"


def plain_numbers(text: pa.ChunkedArray) -> Parsed | None:
    """The quick reading of a column in which every cell is a number as programs write it."""
    try:
        text[:100].cast(pa.float64())  # fail early on a column of words
        return Parsed(np.asarray(text.cast(pa.float64())), _NOT_A_NUMBER)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pa.ChunkedArray, decimal: str | None, usual: str | None) -> Parsed:
    """Read with the mark given, else the one the cells need, else the file's usual one."""
    text = pc.replace_substring_regex(text, r"^[−–]", "-")
    text = pc.replace_substring_regex(text, r"[\x{a0}\x{2009}\x{202f}]", " ")
    if mark := decimal or evident_mark(text) or usual:
        return _read(text, mark)
    point, comma = _read(text, "point").values, _read(text, "comma").values
    doubtful = (point != comma) & ~(np.isnan(point) & np.isnan(comma))
    if not doubtful.any():
        return Parsed(point, _NOT_A_NUMBER)
    rule = "the mark may be for decimals or thousands; pass --decimal point or --decimal comma"
    return Parsed(np.where(doubtful, np.inf, point), rule)


def _read(text: pa.ChunkedArray, mark: str) -> Parsed:
    valid = pc.if_else(matches(text, _PATTERNS[mark]), text, None)
    commas = pc.any(pc.match_substring(valid, ",")).as_py()
    for separator in " '’" + ("," if mark == "point" else "."):
        valid = pc.replace_substring(valid, separator, "")
    values = np.asarray(pc.replace_substring(valid, ",", ".").cast(pa.float64()))
    if mark == "comma":
        rule = f"{_NOT_A_NUMBER} with a decimal comma"
        return Parsed(values, rule, "decimal commas" if commas else "")
    return Parsed(values, _NOT_A_NUMBER, "commas between thousands" if commas else "")
