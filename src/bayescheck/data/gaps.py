"""Which cells stand for a missing value."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.core.arrays import Booleans
from bayescheck.data.levels import is_word, yes_no_pair
from bayescheck.data.numbers import matches
from bayescheck.data.times import resembles_times

# Missing in any column, unless it holds words and the source marks the cell as text.
MARKERS = (
    *("NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "#NA", "<NA>"),
    *("NaN", "nan", "NaT", "null", "NULL", "\\N", ".", "?"),
)
# Levels in a column of words (sodium is Na; a dose may be none), and missing in any other.
_AMONG_VALUES = {
    case(word)
    for word in (*MARKERS, "none", "missing", "-", "--", "–", "—")
    for case in (str, str.lower, str.upper, str.title)
} | {""}


def without(text: pa.ChunkedArray, words: Collection[str]) -> pa.ChunkedArray:
    absent = pc.is_in(text, pa.array(words, pa.string()))
    return pc.if_else(absent, None, text) if pc.any(absent).as_py() else text


def without_markers(text: pa.ChunkedArray, quoted: Booleans | bool) -> pa.ChunkedArray:
    """Trimmed text, with null for what is missing."""
    rest = without(text, _AMONG_VALUES)
    if rest.null_count == text.null_count or not holds_words(rest):
        return rest
    if not np.any(quoted):
        return without(text, ["", *MARKERS])
    return pc.if_else(quoted, without(text, [""]), without(text, ["", *MARKERS]))


def without_declared(
    cells: pa.ChunkedArray, markers: Collection[str], mark: str | None
) -> pa.ChunkedArray:
    """Null for the user's own markers. 9999 is also 9999.0, and a word is so in any case."""
    if not any(markers):
        return cells
    patterns = []
    zeros = r"(,0*|\.00?)?" if mark == "comma" else r"(\.0*|,00?)?"  # 99,000 may be thousands
    for marker in filter(None, markers):
        pattern = re.escape(marker).replace("\\ ", " ")
        if number := re.fullmatch(r"(-?\d+)(?:[.,](\d*?)0*)?", marker):
            whole, decimals = number.groups("")
            pattern = whole.replace("-", "[-−]")
            pattern += f"[.,]{decimals}0*" if decimals else zeros
        elif re.fullmatch(r"\d{4}-\d\d-\d\d", marker):
            pattern += r"([ T]00:00:00(\.0+)?Z?)?"
        patterns.append(f"(?i:{pattern})" if is_word(marker) else pattern)
    text = cells.cast(pa.string())
    distinct = pa.chunked_array([pc.unique(text)])
    meant = distinct.filter(matches(distinct, rf'^\s*"?({"|".join(patterns)})"?\s*$'))
    return pc.if_else(pc.is_in(text, meant.combine_chunks()), None, cells) if len(meant) else cells


def holds_words(text: pa.ChunkedArray) -> bool:
    """Whether the cells that are present are anything but numbers, times, or yes and no."""
    if not len(text := without(sample(text), _AMONG_VALUES).drop_null()):
        return True
    numeric = matches(text, r"^[-+−]?([\d.,]+[ '’\x{a0}\x{202f}])*[\d.,]+([eE][-+]?\d+)?$").all()
    return not (numeric or resembles_times(text) or yes_no_pair(text.to_pylist()))


def sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Up to a thousand of the cells that are present."""
    head = text[:1000].drop_null()
    return head if len(head) > 100 else text.drop_null()[:1000]
