"""A table whose columns are read as the model needs them, or refused by row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescheck.core.arrays import Booleans, Floats, Integers, Rows
from bayescheck.core.errors import InputError, option, unknown
from bayescheck.core.text import counted, listed, quoted
from bayescheck.data import levels
from bayescheck.data.column import Column, Raw
from bayescheck.data.gaps import MARKERS
from bayescheck.data.numbers import Parsed
from bayescheck.data.outliers import far_values
from bayescheck.data.source import Source
from bayescheck.data.words import find, tidy

INFINITE = ("inf", "+inf", "infinity", "∞")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Some rows of a file or data frame. Made by `read_table`."""

    _source: Source
    _rows: Rows = field(default_factory=lambda: slice(None))
    _notes: tuple[str, ...] = ()
    rows_dropped: int = 0

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, self._source.header)))

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on how the file was read."""
        merges = ((name, column.level_note) for name, column in self._source.loaded.items())
        notes = (f"Column {name!r} was read with {note}." for name, note in merges if note)
        return (*self._source.rows.notes, *self._notes, *notes)

    def __len__(self) -> int:
        return len(self._source.rows.row_numbers if isinstance(self._rows, slice) else self._rows)

    def __repr__(self) -> str:
        return f"<Table {self.name}: {', '.join(self.columns)}>"

    def resolve(self, name: str) -> str:
        """The column's own name, whatever the case and spacing of the one given."""
        try:
            return find("column", str(name), self.columns)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def load(self, columns: Iterable[str]) -> None:
        """Read these columns in one pass over the file, rather than one pass each."""
        self._source.load(list(dict.fromkeys(map(self.resolve, columns))))

    def complete(self, columns: Iterable[str], gappy: Iterable[str] = ()) -> Self:
        """Only these columns, without the rows that have a missing value in any but the `gappy`."""
        names = list(dict.fromkeys(map(self.resolve, columns)))
        source = self._source.only(kept := list(dict.fromkeys([*names, *map(self.resolve, gappy)])))
        keep = np.ones(len(self), bool)
        if not len(keep):
            raise InputError(f"{self.name} has no rows of data")
        notes = [*self._notes, *self.readings(kept)]
        for name in names:
            if (missing := ~self.present(name)).any():
                keep &= ~missing
                rows = counted(int(missing.sum()), "row")
                spellings = self.gaps(name)
                written = f" (written {listed(spellings, 12, quoted)})" if spellings else ""
                notes.append(f"Dropped {rows} with no value in column {name!r}{written}.")
                if not keep.any():
                    others = "" if missing.all() else " and in the other columns in use"
                    raise InputError(f"{self.name}: no row has a value in column {name!r}{others}")
        return replace(self.keeping(keep), _source=source, _notes=tuple(dict.fromkeys(notes)))

    def keeping(self, keep: Booleans, *notes: str) -> Self:
        """Some of the rows, with the others counted as dropped."""
        dropped = len(keep) - int(np.count_nonzero(keep))
        return replace(
            self.take(np.flatnonzero(keep)) if dropped else self,
            _notes=self._notes + notes,
            rows_dropped=self.rows_dropped + dropped,
        )

    def also_missing(self, markers: tuple[str, ...]) -> Self:
        return replace(self, _source=self._source.also_missing(markers))

    def exposed(self, counts: str, exposure: str) -> Self:
        """Without the rows that have no exposure and no events, which say nothing of a rate."""
        times = self.numbers(exposure)
        self.require(times >= 0, exposure, "an exposure cannot be negative")
        keep = times > 0
        if keep.all():
            return self
        self.require(keep | (self.counts(counts) == 0), exposure, "events need a positive exposure")
        rows = counted(int(np.count_nonzero(~keep)), "row")
        note = f"Dropped {rows} with no exposure and no events."
        return self.keeping(keep, note) if keep.any() else self

    def take(self, rows: Integers | slice) -> Self:
        """Some of the rows, by position. No cells are copied."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        return replace(self, _rows=self._places(rows))

    def present(self, column: str) -> Booleans:
        return ~self._column(column).missing[self._rows]

    def gaps(self, column: str) -> list[str]:
        """How the column's missing values are spelled, where they are not empty."""
        return self._column(column).spellings(self._places(np.flatnonzero(~self.present(column))))

    def readings(self, columns: Iterable[str]) -> list[str]:
        """The choices made in reading these columns."""
        notes = ((name, self._column(name).note) for name in columns)
        return [f"Column {name!r} was read with {note}." for name, note in notes if note]

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant as numbers. `numbers` refuses any stray text in it."""
        return self._column(column).is_numeric(self._rows)

    def is_text(self, column: str) -> bool:
        """Whether the cells are spelled out, rather than typed as numbers, times or booleans."""
        return self._column(column).is_text

    def is_time(self, column: str) -> bool:
        """Whether the column holds dates or times, numbers such as 20240331 included."""
        return not np.isnan(self._column(column).times.values[self._rows]).all()

    def numbers(self, column: str) -> Floats:
        return self._finite(column, self._column(column).numbers)

    def upper_ends(self, column: str) -> Floats:
        """Numbers, in which an empty cell stands for infinity."""
        parsed, present = self._column(column).numbers, self.present(column)
        ends = np.where(present, parsed.values[self._rows], np.inf)
        if (unread := np.flatnonzero(np.isnan(ends))).size:
            codes, names = self.take(unread).labels(column)
            ends[unread[np.isin([name.casefold() for name in names], INFINITE)[codes]]] = np.inf
        self.require(~np.isnan(ends), column, parsed.rule)
        return ends

    def order(self, column: str) -> list[str] | None:
        """The levels of an ordered categorical, the unused ones too."""
        return self._column(column).order

    def counts(self, column: str) -> Floats:
        values = self.numbers(column)
        whole = (values >= 0) & (values == np.floor(values))
        self.require(whole, column, "a count must be a whole number, zero or more")
        return values

    def times(self, column: str) -> Floats:
        """Seconds since 1970-01-01 UTC."""
        return self._finite(column, self._column(column).times)

    def instant(self, text: str) -> float:
        """One date or time, read under the table's options."""
        parsed = Column(Raw(pa.chunked_array([[str(text)]])), self._source.options).times
        if not np.isfinite(parsed.values[0]):
            raise InputError(f"{quoted(text)}: {parsed.rule}")
        return float(parsed.values[0])

    def labels(self, column: str, *, merged: bool = True) -> tuple[Integers, tuple[str, ...]]:
        """Each row's code, and the levels that the codes index; or every spelling, unmerged."""
        self._require_present(column)
        return self._column(column).labels(self._rows, merged)

    def binary(
        self, column: str, success: str | None = None, *, meaning: str = "a success"
    ) -> tuple[Booleans, str]:
        """Which rows hold the level that means `meaning`, and that level's name."""
        return self.split(column, success, meaning)[:2]

    def split(
        self, column: str, success: str | None, meaning: str, *, several: bool = False
    ) -> tuple[Booleans, str, str]:
        """As `binary`, with a clause that names the sides if there are more than two spellings.

        With `several`, the level is set against any number of others, as one cause of death is.
        """
        codes, names = self.labels(column)
        if len({name.casefold() for name in names}) > 2 and not levels.yes_no_pair(names):
            if not several:
                advice = f"leave the others out with {option('missing')} or {option('where')}"
                self._refuse_third_level(column, codes, names, advice)
            if success is None:
                self._refuse_third_level(column, codes, names, _ask_for_success(meaning))
        meant = self._meant(column, codes, names, success, meaning)
        rest = [name for name in names if name not in meant]
        sides = f": {listed(meant, 6, quoted)} against {listed(rest, 12, quoted)}"
        return np.isin(names, meant)[codes], meant[0], sides * (len(names) > 2)

    def _meant(
        self,
        column: str,
        codes: Integers,
        names: tuple[str, ...],
        success: str | None,
        meaning: str,
    ) -> list[str]:
        where = f"{self.name}, column {self.resolve(column)!r}"
        pair = levels.yes_no_pair(names)
        if pair and (says := levels.truth("1" if success is None else str(success))) is not None:
            return [name for name in names if levels.truth(name) == says] or [pair[says]]
        folded = {name.casefold() for name in names}
        if success is None:
            held = listed(names, 4, quoted)
            raise InputError(f"{where} holds {held}; {_ask_for_success(meaning)}")
        # The level may be absent from a group's rows, but not from the whole column.
        known = self._column(column).every_level if len(folded) < 2 else names
        text = tidy(str(success))
        # Two outcomes may each be typed in several cases, such as ok and OK.
        meant = [name for name in names if name.casefold() == text.casefold()]
        if len(folded) != 2 or not meant:
            if (level := levels.named(text, names) or levels.named(text, known)) is None:
                raise InputError(f"{where}: {unknown('level', text, known)}")
            meant = [level]
        if len(folded) > 2:
            self._refuse_doubtful_rest(column, codes, names, meant[0])
        return meant

    def remarks(self, columns: Iterable[str]) -> tuple[str, ...]:
        """A sentence for each column of numbers in which a few lie far from the rest."""
        remarks = []
        for name in filter(self.is_numeric, columns):
            values = self._column(name).numbers.values[self._rows]
            if not np.isfinite(values).all() or not (far := far_values(values)):
                continue
            is_far = np.isin(values, far)
            rest, places = values[~is_far], self._places(np.flatnonzero(is_far))
            numbers = [str(self._source.rows.row_numbers[place]) for place in places]
            shown = list(map(levels.number_label, far))
            remarks.append(
                f"Column {name!r} has {listed(shown)} in row{'s' * (len(places) > 1)} "
                f"{listed(numbers, 10)}, far from its other values ({rest.min():g} to "
                f"{rest.max():g}). If that stands for a missing value, pass "
                f"{' '.join(f'{option("missing", text)}' for text in shown)}."
            )
        return tuple(remarks)

    def row_number(self, row: int) -> int:
        """As the user's own program shows it."""
        return int(self._source.rows.row_numbers[int(self._places(np.array([row]))[0])])

    def require(self, ok: Booleans, column: str, rule: str) -> None:
        """Refuse the table unless every row is `ok`, naming the first two that are not."""
        if np.all(ok):
            return
        cells, bad = self._column(column), np.flatnonzero(~ok)
        first = self._places(bad[:2]).tolist()
        numbers = list(map(self.row_number, bad[:2]))
        values = ["no value" if cells.missing[row] else quoted(cells.shown(row)) for row in first]
        message = f"{self.name}, row {numbers[0]}, column {self.resolve(column)!r}: "
        message += f"{values[0]}, {rule}"
        if len(bad) > 1:
            more = f", and {len(bad) - 2:,} more" if len(bad) > 2 else ""
            message += f" (also row {numbers[1]}: {values[1]}{more})"
        raise InputError(message)

    def frame(self) -> pd.DataFrame:
        """Typed, cleaned columns that read back the same with no options."""
        columns = zip(self.columns, self._source.load(self.columns), strict=True)
        return pd.DataFrame({name: column.typed(self._rows) for name, column in columns})

    def _places(self, rows: Integers) -> Integers:
        """Where these of the table's rows are in its source."""
        return rows if isinstance(self._rows, slice) else self._rows[rows]

    def _column(self, name: str) -> Column:
        return self._source.load([self.resolve(name)])[0]

    def _require_present(self, column: str) -> None:
        self.require(self.present(column), column, "but one is needed")

    def _finite(self, column: str, parsed: Parsed) -> Floats:
        values = np.array(parsed.values[self._rows])
        if not np.isfinite(values).all():
            self._require_present(column)
            self.require(~np.isinf(values), column, parsed.rule)
            self.require(~np.isnan(values), column, parsed.rule)
        return values

    def _refuse_third_level(
        self, column: str, codes: Integers, names: tuple[str, ...], advice: str
    ) -> None:
        """Blame the rows that hold neither of the two commonest levels."""
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:2])
        keys = np.array([name.casefold() for name in names])
        one, other = (quoted(names[code]) for code in common)
        rule = f"expected only two levels, such as {one} and {other}; or {advice}"
        self.require(np.isin(keys, keys[common])[codes], column, rule)

    def _refuse_doubtful_rest(
        self, column: str, codes: Integers, names: tuple[str, ...], level: str
    ) -> None:
        """One level is set against all others, so none of those may be a gap or mean the same."""
        gap = np.isin(names, MARKERS)
        self.require(
            ~gap[codes], column, f"which may be a missing value; pass {option('missing')} with it"
        )
        says = levels.truth(level)
        same = np.array(
            [name != level and levels.truth(name) is says is not None for name in names]
        )
        self.require(~same[codes], column, f"which may mean {quoted(level)}; spell them alike")


def _ask_for_success(meaning: str) -> str:
    return f"say which level means {meaning} with {option('success', 'LEVEL')}"
