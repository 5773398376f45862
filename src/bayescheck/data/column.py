"""One column's cells, and their readings as numbers, times and levels.

Each reading is made once, from the whole column, so that every subset of rows agrees on it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescheck.core.arrays import Booleans, Integers, Rows
from bayescheck.core.errors import option
from bayescheck.core.text import listed, quoted
from bayescheck.data import gaps, levels
from bayescheck.data.numbers import (
    NOT_A_NUMBER,
    Parsed,
    matches,
    parse_numbers,
    plain_numbers,
    resembles_numbers,
)
from bayescheck.data.options import Options
from bayescheck.data.times import NOT_A_TIME, parse_times, plain_times, resembles_times
from bayescheck.data.words import tidy

MOST_SPELLINGS = 100_000  # that are searched for merges to tell of


class Raw(NamedTuple):
    """A column as its source has it."""

    cells: pa.ChunkedArray
    quoted: Booleans | bool = False  # the cells that the source marks as text, even if they say NA
    typed: Booleans | None = None  # the cells that were numbers, in a column turned to text


@dataclass(frozen=True, eq=False)
class Column:
    raw: Raw
    options: Options
    usual_mark: str | None = None  # the decimal mark that the rest of the file shows
    points_in_doubt: bool = False  # whether 1.234 may well mean 1234 in this file
    # The level of each numeral, once the column has been read as levels.
    _levels: dict[str, str] = field(default_factory=dict, init=False)

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        mark = self.options.decimal or self.usual_mark
        return gaps.without_declared(self.raw.cells, self.options.missing, mark)

    @property
    def is_factor(self) -> bool:
        return pa.types.is_dictionary(self.cells.type)

    @property
    def order(self) -> list[str] | None:
        cells = self.raw.cells
        if not (pa.types.is_dictionary(cells.type) and cells.type.ordered):
            return None
        names = _names(pd.Index(cells.unify_dictionaries().chunk(0).dictionary.to_pandas()))
        return [name for name in names if name not in self.options.missing]

    @property
    def is_text(self) -> bool:
        return self.is_factor or pa.types.is_string(self.cells.type)

    @cached_property
    def _is_number(self) -> bool:
        return pa.types.is_floating(self.cells.type) or pa.types.is_integer(self.cells.type)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as trimmed text, null where missing."""
        text, quoted = pc.utf8_trim_whitespace(self.cells.cast(pa.string())), self.raw.quoted
        if matches(text[:100], '^".*"$').any():  # quotes after a space, as in: 1, "Group A"
            quoted = quoted | matches(text, '^".*"$')
            text = pc.replace_substring_regex(text, '^"(.*)"$', r"\1")
        if self.is_factor:
            return gaps.without(text, [""])
        return gaps.without_markers(text, quoted | ("" in self.options.missing))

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
        is_text = pa.types.is_string(self.cells.type) and self.raw.typed is None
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
        if self.raw.typed is not None:
            return self._partly_typed(self.raw.typed)
        if plain := self._plain or (self._takes_points and plain_numbers(self.text)):
            return plain
        if not resembles_numbers(gaps.sample(self.text)):
            return self._nothing(NOT_A_NUMBER)
        usual = self.usual_mark
        if self._takes_points and not matches(self.text, ",").any():
            usual = "point"
        return parse_numbers(self.text, self.options.decimal, usual)

    def _partly_typed(self, typed: Booleans) -> Parsed:
        """Only the text is parsed, and the typed cells say nothing of its decimal mark."""
        rest = Raw(pc.if_else(typed, None, self.text))
        parsed = Column(rest, self.options, self.usual_mark, self.points_in_doubt).numbers
        numerals = pc.if_else(typed, self.text, parsed.numerals or pa.scalar(None, pa.string()))
        values = np.where(typed, numerals.cast(pa.float64()), parsed.values)
        return parsed._replace(values=values, numerals=numerals)

    @cached_property
    def times(self) -> Parsed:
        if self._plain_times:
            return self._plain_times
        text = self.cells[:1000].cast(pa.string()) if self._plain else self.text
        if not resembles_times(gaps.sample(text)):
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
        codes, spellings = self._distinct_texts
        words = _commonest_first(np.bincount(codes[codes >= 0]), spellings[:MOST_SPELLINGS])
        readings = [_merges(levels.merge(words))]
        if kept := [word for word in words if word in gaps.MARKERS]:
            shown = listed(kept, show=quoted)
            readings.append(f"{shown} as text, not as missing (see {option('missing')})")
        return ", and ".join(filter(None, readings))

    @property
    def level_note(self) -> str:
        """The numerals that became one level."""
        spellings = Counter(self._levels.values())
        return _merges(
            {text: level for text, level in self._levels.items() if spellings[level] > 1}
        )

    def spellings(self, rows: Integers) -> list[str]:
        """How the source spells these cells. An empty one is left out."""
        cells = self.raw.cells.take(rows).cast(pa.string())
        texts = pc.unique(pc.utf8_trim_whitespace(cells)).to_pylist()
        return [text for text in texts if text and (self.is_text or text != "nan")]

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
            return _take(self.cells, rows).to_pandas()
        if self.is_factor:
            names = self.cells.unify_dictionaries().chunk(0).dictionary.cast(pa.string())
            order = pc.unique(pc.utf8_trim_whitespace(names)).drop_null().to_pylist()
            return self._texts(rows).to_pandas().astype(pd.CategoricalDtype(order))
        if np.isfinite(values := self.numbers.values[rows])[present].all():
            if self._keeps_numerals:
                return _take(self._numerals, rows).to_pandas()
            return pd.Series(values)
        if np.isfinite(values := self.times.values[rows])[present].all():
            zone = getattr(self.cells.type, "tz", None) or self.options.timezone or "UTC"
            stamps = pd.Series(np.round(values * 1e6).astype("datetime64[us]"))
            return stamps.dt.tz_localize("UTC").dt.tz_convert(zone)
        text = self._texts(rows)
        # These rows may lack the words that made a level of None.
        if not gaps.holds_words(text) and not gaps.without_markers(text, True).equals(text):
            return text.to_pandas().astype("category")
        return text.to_pandas()

    def _texts(self, rows: Rows) -> pa.ChunkedArray:
        return self.text[rows] if isinstance(rows, slice) else self._joined_text.take(rows)

    @cached_property
    def _joined_text(self) -> pa.ChunkedArray:
        """Arrow joins the chunks for every `take`, which would be once a group."""
        return pa.table([self.text], ["text"]).combine_chunks()[0]

    @cached_property
    def _numerals(self) -> pa.ChunkedArray:
        numerals = self.numbers.numerals or self.text
        if (gap := ~np.isfinite(self.numbers.values)).any():
            numerals = pc.if_else(gap, None, numerals)
        return pa.table([numerals], ["text"]).combine_chunks()[0]

    @property
    def _keeps_numerals(self) -> bool:
        """Whether a float would spoil the cells: a code like 007, or a level like 1.10."""
        return self._has_odd_levels if self._levels else self._is_code

    @cached_property
    def _has_odd_levels(self) -> bool:
        return any(level != levels.number_label(float(level)) for level in self._levels.values())

    @cached_property
    def _is_code(self) -> bool:
        text = gaps.sample(self.text) if self._plain is None else self.cells[:1000]
        return bool(matches(text, r"^(0\d+|\d{16,})$").any() and not matches(text, r"\D").any())

    @cached_property
    def _distinct_texts(self) -> tuple[Integers, pd.Index]:
        return pd.factorize(self.text.to_pandas())

    @cached_property
    def _distinct_numerals(self) -> tuple[Integers, pd.Index]:
        codes, numerals = pd.factorize(self._numerals.to_pandas())
        self._levels.update(levels.merge(numerals.tolist()))
        return codes, numerals

    def labels(self, rows: Rows, merged: bool = True) -> tuple[Integers, tuple[str, ...]]:
        """Codes and levels of cells that are all present. From now on, `typed` keeps their text."""
        is_spelled = self.is_text and not self.is_factor
        if is_spelled and np.isfinite(self.numbers.values[rows]).all():
            every, spellings = self._distinct_numerals
        elif is_spelled and not np.isfinite(self.times.values[rows]).all():
            every, spellings = self._distinct_texts
        else:
            codes, distinct = pd.factorize(self.typed(rows), sort=True)
            names = _names(distinct)
            return _recoded(codes, dict(enumerate(names)), list(dict.fromkeys(names)))
        codes = every[rows]
        used = np.flatnonzero(counts := np.bincount(codes))
        names = _commonest_first(counts[used], spellings[used])
        level = levels.merge(names) if merged else {name: name for name in names}
        named = {
            code: level[name]
            for code, name in zip(used.tolist(), _names(spellings[used]), strict=True)
        }
        return _recoded(codes, named, levels.ordered(set(level.values())))

    @cached_property
    def every_level(self) -> tuple[str, ...]:
        return self.labels(np.flatnonzero(~self.missing))[1]

    def shown(self, row: int) -> str:
        """A cell as the file has it."""
        value = self.raw.cells[row].as_py()
        return levels.number_label(value) if isinstance(value, float) else str(value).strip()


def _names(distinct: pd.Index) -> list[str]:
    if isinstance(distinct, pd.DatetimeIndex):
        clock = distinct.tz_localize(None)
        return [str(stamp).removesuffix(" 00:00:00") for stamp in clock]
    if distinct.dtype.kind == "f":
        return [levels.number_label(value) for value in distinct.tolist()]
    return [tidy(str(value)) for value in distinct.tolist()]


def _commonest_first(counts: Integers, spellings: pd.Index) -> list[str]:
    ranked = sorted(zip((-counts).tolist(), _names(spellings), strict=False))
    return list(dict.fromkeys(name for _, name in ranked))


def _recoded(
    codes: Integers, names: Mapping[int, str], order: list[str]
) -> tuple[Integers, tuple[str, ...]]:
    place = {name: code for code, name in enumerate(order)}
    places = np.zeros(max(names, default=-1) + 1, np.intp)
    places[list(names)] = [place[name] for name in names.values()]
    return places[codes], tuple(order)


def _take(cells: pa.ChunkedArray, rows: Rows) -> pa.ChunkedArray:
    return cells[rows] if isinstance(rows, slice) else cells.take(rows)


def _merges(level: Mapping[str, str]) -> str:
    changes = [f"{quoted(text)} as {quoted(name)}" for text, name in level.items() if text != name]
    return listed(changes, 12)
