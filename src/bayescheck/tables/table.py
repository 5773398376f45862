"""A table whose columns are read as the model needs them, or refused by row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescheck.arrays import Booleans, Floats, Integers
from bayescheck.errors import InputError, unknown
from bayescheck.summaries import counted
from bayescheck.tables import levels
from bayescheck.tables.column import Column, Rows
from bayescheck.tables.numbers import Parsed
from bayescheck.tables.source import Source
from bayescheck.tables.words import find, quoted, tidy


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
        return self._source.rows.notes + self._notes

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

    def complete(self, columns: Iterable[str]) -> Self:
        """Only these columns, without the rows that have a missing value in any of them."""
        names = list(dict.fromkeys(map(self.resolve, columns)))
        source = self._source.only(names)
        keep = np.ones(len(self), bool)
        if not len(keep):
            raise InputError(f"{self.name} has no rows of data")
        notes = list(self._notes)
        for name, column in zip(names, source.load(names), strict=True):
            if column.note:
                notes.append(f"Column {name!r} was read with {column.note}.")
            if (missing := column.missing[self._rows]).any():
                keep &= ~missing
                rows = counted(int(missing.sum()), "row")
                notes.append(f"Dropped {rows} with no value in column {name!r}.")
                if not keep.any():
                    others = "" if missing.all() else " and in the other columns in use"
                    raise InputError(f"{self.name}: no row has a value in column {name!r}{others}")
        dropped = len(keep) - int(np.count_nonzero(keep))
        return replace(
            self.take(np.flatnonzero(keep)) if dropped else self,
            _source=source,
            _notes=tuple(dict.fromkeys(notes)),
            rows_dropped=self.rows_dropped + dropped,
        )

    def exposed(self, counts: str, exposure: str) -> Self:
        """Without the rows that have no exposure and no events, which say nothing of a rate."""
        times = self.numbers(exposure)
        self.require(times >= 0, exposure, "an exposure cannot be negative")
        keep = times > 0
        if keep.all():
            return self
        self.require(keep | (self.counts(counts) == 0), exposure, "events need a positive exposure")
        if not keep.any():
            raise InputError(f"{self.name}: no row has any exposure in column {exposure!r}")
        dropped = len(keep) - int(np.count_nonzero(keep))
        note = f"Dropped {counted(dropped, 'row')} with no exposure and no events."
        return replace(
            self.take(np.flatnonzero(keep)),
            _notes=(*self._notes, note),
            rows_dropped=self.rows_dropped + dropped,
        )

    def take(self, rows: Integers | slice) -> Self:
        """Some of the rows, by position. No cells are copied."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        return replace(self, _rows=rows if isinstance(self._rows, slice) else self._rows[rows])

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
        parsed = Column(pa.chunked_array([[str(text)]]), self._source.options).times
        if not np.isfinite(parsed.values[0]):
            raise InputError(f"{quoted(text)}: {parsed.rule}")
        return float(parsed.values[0])

    def labels(self, column: str) -> tuple[Integers, tuple[str, ...]]:
        """Each row's code, and the levels that the codes index."""
        self._require_present(column)
        return self._column(column).labels(self._rows)

    def binary(
        self, column: str, success: str | None = None, *, meaning: str = "a success"
    ) -> tuple[Booleans, str]:
        """Which rows hold the level that means `meaning`, and that level's name."""
        codes, names = self.labels(column)
        pair = levels.yes_no_pair(names)
        keys = [levels.truth(name) if pair else name.casefold() for name in names]
        if len(set(keys)) > 2:
            self._refuse_third_level(column, codes, names)
        where = f"{self.name}, column {self.resolve(column)!r}"
        if pair and (says := levels.truth("1" if success is None else str(success))) is not None:
            level = names[keys.index(says)] if says in keys else pair[says]
            return np.array([key == says for key in keys])[codes], level
        if success is None:
            listed = " and ".join(map(quoted, names[:4]))
            advice = f"say which level means {meaning} with --success LEVEL"
            raise InputError(f"{where} holds {listed}; {advice}")
        # The level may be absent from a group's rows, but not from the whole column.
        known = names if len(set(keys)) == 2 else (*names, *self._column(column).every_level)
        for level in known:
            if (key := level.casefold()) == tidy(str(success)).casefold():
                return np.array([name.casefold() == key for name in names])[codes], level
        raise InputError(f"{where}: {unknown('level', str(success), known)}")

    def require(self, ok: Booleans, column: str, rule: str) -> None:
        """Refuse the table unless every row is `ok`, naming the first two that are not."""
        if np.all(ok):
            return
        cells, bad = self._column(column), np.flatnonzero(~ok)
        first = (bad[:2] if isinstance(self._rows, slice) else self._rows[bad[:2]]).tolist()
        numbers = [self._source.rows.row_numbers[row] for row in first]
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

    def _column(self, name: str) -> Column:
        return self._source.load([self.resolve(name)])[0]

    def _require_present(self, column: str) -> None:
        self.require(~self._column(column).missing[self._rows], column, "but one is needed")

    def _finite(self, column: str, parsed: Parsed) -> Floats:
        values = np.array(parsed.values[self._rows])
        if not np.isfinite(values).all():
            self._require_present(column)
            self.require(~np.isinf(values), column, parsed.rule)
            self.require(~np.isnan(values), column, parsed.rule)
        return values

    def _refuse_third_level(self, column: str, codes: Integers, names: tuple[str, ...]) -> None:
        """Blame the rows that hold neither of the two commonest levels."""
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:2])
        keys = np.array([name.casefold() for name in names])
        one, other = (quoted(names[code]) for code in common)
        rule = f"expected only two levels, such as {one} and {other}"
        self.require(np.isin(keys, keys[common])[codes], column, rule)
