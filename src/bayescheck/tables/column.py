"""One column's cells, and their readings as numbers, times and levels.

Each reading is made once, from the whole column, so that every subset of rows agrees on it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.arrays import Booleans, Integers
from bayescheck.tables import levels
from bayescheck.tables.numbers import (
    NOT_A_NUMBER,
    Parsed,
    matches,
    parse_numbers,
    plain_numbers,
    resembles_numbers,
)
from bayescheck.tables.options import Options
from bayescheck.tables.times import NOT_A_TIME, parse_times, plain_times, resembles_times
from bayescheck.tables.words import tidy

type Rows = Integers | slice


@dataclass(frozen=True, eq=False)
class Column:
    cells: pa.ChunkedArray
    options: Options
    usual_mark: str | None = None  # the decimal mark that the rest of the file shows
    points_in_doubt: bool = False  # whether 1.234 may well mean 1234 in this file

    @property
    def is_factor(self) -> bool:
        return pa.types.is_dictionary(self.cells.type)

    @property
    def is_text(self) -> bool:
        return self.is_factor or pa.types.is_string(self.cells.type)

    @cached_property
    def _is_number(self) -> bool:
        return pa.types.is_floating(self.cells.type) or pa.types.is_integer(self.cells.type)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as trimmed text, null where missing."""
        text = pc.utf8_trim_whitespace(self.cells.cast(pa.string()))
        if matches(text[:100], '^".*"$').any():  # quotes after a space, as in: 1, "Group A"
            text = pc.replace_substring_regex(text, '^"(.*)"$', r"\1")
        text = _without(text, levels.MISSING)
        if self.is_factor:
            return text
        rest = _without(text, levels.MISSING_UNLESS_WORDS)
        if rest.null_count == text.null_count:
            return text
        return text if _holds_words(_sample(rest)) else rest

    @cached_property
    def _plain(self) -> Parsed | None:
        """The numbers, if the cells need no cleaning."""
        if self._is_number or pa.types.is_boolean(self.cells.type):
            values = self.cells.cast(pa.float64(), safe=False).to_numpy()
            return Parsed(values, NOT_A_NUMBER)
        return plain_numbers(self.cells) if self._takes_points else None

    @property
    def _takes_points(self) -> bool:
        mark = self.options.decimal or self.usual_mark
        is_text = pa.types.is_string(self.cells.type)
        return is_text and (mark == "point" or (mark is None and not self.points_in_doubt))

    @cached_property
    def _plain_times(self) -> Parsed | None:
        return None if self._plain else plain_times(self.cells, self.options)

    @cached_property
    def missing(self) -> Booleans:
        if plain := self._plain or self._plain_times:
            return np.isnan(plain.values)
        return np.asarray(self.text.is_null())

    @cached_property
    def numbers(self) -> Parsed:
        if self._plain_times:
            return self._nothing(NOT_A_NUMBER)
        if plain := self._plain or (self._takes_points and plain_numbers(self.text)):
            return plain
        if not resembles_numbers(_sample(self.text)):
            return self._nothing(NOT_A_NUMBER)
        usual = self.usual_mark
        if self._takes_points and not matches(self.text, ",").any():
            usual = "point"
        return parse_numbers(self.text, self.options.decimal, usual)

    @cached_property
    def times(self) -> Parsed:
        if self._plain_times:
            return self._plain_times
        text = self.cells[:1000].cast(pa.string()) if self._plain else self.text
        if not resembles_times(_sample(text)):
            return self._nothing(NOT_A_TIME)
        return parse_times(self.text, self.options)

    def _nothing(self, rule: str) -> Parsed:
        return Parsed(np.broadcast_to(np.nan, len(self.cells)), rule)

    @cached_property
    def note(self) -> str:
        """What the reader should know of how the column was read."""
        if self._plain or self.is_factor:
            return ""
        if self._plain_times or self.times.note or self.is_numeric(slice(1000)):
            return self.numbers.note or self.times.note
        words = [tidy(word) for word in pc.unique(self.text[:100_000]).drop_null().to_pylist()]
        merged = any(word != level for word, level in levels.merge(words).items())
        return "different spellings of a word as one level" if merged else ""

    def is_numeric(self, rows: Rows) -> bool:
        """Whether at least half of the cells are numbers: a stray word does not make levels."""
        if self._is_number or self.is_factor or pa.types.is_boolean(self.cells.type):
            return self._is_number
        numbers = np.count_nonzero(~np.isnan(self.numbers.values[rows]))
        return bool(2 * numbers >= np.count_nonzero(~self.missing[rows]))

    def typed(self, rows: Rows) -> pd.Series:
        """The cells in the plainest type that holds them all, which needs no options to read."""
        present = ~self.missing[rows]
        if self._is_number or pa.types.is_boolean(self.cells.type):
            cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows)
            return cells.to_pandas()
        if self.is_factor:
            names = self.cells.unify_dictionaries().chunk(0).dictionary.cast(pa.string())
            order = pc.unique(pc.utf8_trim_whitespace(names)).drop_null().to_pylist()
            return self._texts(rows).to_pandas().astype(pd.CategoricalDtype(order))
        if np.isfinite(values := self.numbers.values[rows])[present].all():
            return self._texts(rows).to_pandas() if self._is_code else pd.Series(values)
        if np.isfinite(values := self.times.values[rows])[present].all():
            zone = getattr(self.cells.type, "tz", None) or self.options.timezone or "UTC"
            stamps = pd.Series(np.round(values * 1e6).astype("datetime64[us]"))
            return stamps.dt.tz_localize("UTC").dt.tz_convert(zone)
        return self._texts(rows).to_pandas()

    def _texts(self, rows: Rows) -> pa.ChunkedArray:
        return self.text[rows] if isinstance(rows, slice) else self._joined_text.take(rows)

    @cached_property
    def _joined_text(self) -> pa.ChunkedArray:
        """Arrow joins the chunks for every `take`, which would be once a group."""
        return pa.table([self.text], ["text"]).combine_chunks()[0]

    @cached_property
    def _is_code(self) -> bool:
        """Whether the cells are digits that a float would spoil, such as 007 or a long ID."""
        text = _sample(self.text) if self._plain is None else self.cells[:1000]
        return bool(matches(text, r"^(0\d+|\d{16,})$").any() and not matches(text, r"\D").any())

    def labels(self, rows: Rows) -> tuple[Integers, tuple[str, ...]]:
        """Codes and levels of cells that are all present."""
        values = self.typed(rows)
        is_text = isinstance(values.dtype, pd.StringDtype)
        codes, distinct = pd.factorize(values, sort=not is_text)
        names = _names(distinct)
        order = list(dict.fromkeys(names))
        if is_text:
            commonest = sorted(zip((-np.bincount(codes)).tolist(), names, strict=True))
            level = levels.merge([name for _, name in commonest])
            names = [level[name] for name in names]
            order = sorted(set(names), key=levels.natural)
            if levels.yes_no_pair(order):
                order.sort(key=lambda name: bool(levels.truth(name)))
        place = {name: code for code, name in enumerate(order)}
        return np.array([place[name] for name in names], np.intp)[codes], tuple(order)

    @cached_property
    def every_level(self) -> tuple[str, ...]:
        return self.labels(np.flatnonzero(~self.missing))[1]

    def shown(self, row: int) -> str:
        """A cell as the file has it."""
        value = self.cells[row].as_py()
        return levels.number_label(value) if isinstance(value, float) else str(value).strip()


def _names(distinct: pd.Index) -> list[str]:
    if isinstance(distinct, pd.DatetimeIndex):
        clock = distinct.tz_localize(None)
        return [str(stamp).removesuffix(" 00:00:00") for stamp in clock]
    if distinct.dtype.kind == "f":
        return [levels.number_label(value) for value in distinct.tolist()]
    return [tidy(str(value)) for value in distinct.tolist()]


def _holds_words(text: pa.ChunkedArray) -> bool:
    """Whether the cells are anything but numbers, times, or yes and no."""
    if not len(text):
        return True
    numeric = matches(text, r"^[-+−]?[\d.,]+([eE][-+]?\d+)?$").all()
    return not (numeric or resembles_times(text) or levels.yes_no_pair(text.to_pylist()))


def _without(text: pa.ChunkedArray, words: tuple[str, ...]) -> pa.ChunkedArray:
    spellings = {case(word) for word in words for case in (str, str.upper, str.title)}
    found = pc.is_in(text, pa.array(spellings | {"NaN", "NaT"}))
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text


def _sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Up to a thousand of the cells that are present."""
    head = text[:1000].drop_null()
    return head if len(head) > 100 else text.drop_null()[:1000]
