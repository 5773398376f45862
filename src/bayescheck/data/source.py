"""Where a table's columns come from. Only those asked for are ever read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pyarrow as pa

from bayescheck.core import limits
from bayescheck.core.arrays import Integers
from bayescheck.core.errors import InputError
from bayescheck.data.column import Column, Raw
from bayescheck.data.options import Options


class Cells(NamedTuple):
    """Some columns of a source."""

    arrays: Sequence[Raw]
    row_numbers: range | Integers  # as the user's own program shows them
    notes: tuple[str, ...] = ()


@dataclass
class Source:
    name: str
    header: Sequence[str]  # empty where a column has no name
    fetch: Callable[[list[int]], Cells] | None  # None once every column is loaded
    options: Options
    usual_mark: str | None = None
    points_in_doubt: bool = False
    _columns: dict[str, Column] = field(default_factory=dict)
    _rows: Cells | None = None

    def load(self, names: Sequence[str]) -> list[Column]:
        """The named columns, reading in one pass those not yet read."""
        if wanted := [name for name in names if name not in self._columns]:
            for name in wanted:
                if self.header.count(name) > 1:
                    raise InputError(f"{self.name}: two columns are named {name!r}; rename one")
            arrays = self._fetch([self.header.index(name) for name in wanted]).arrays
            for name, raw in zip(wanted, arrays, strict=True):
                try:
                    raw = raw._replace(cells=_plain(raw.cells))
                except pa.ArrowException:
                    raise InputError(
                        f"{self.name}, column {name!r}: cannot use values of type "
                        f"{raw.cells.type}; convert them to numbers or text"
                    ) from None
                column = Column(raw, self.options, self.usual_mark, self.points_in_doubt)
                self._columns[name] = column
        return [self._columns[name] for name in names]

    @property
    def rows(self) -> Cells:
        """The row numbers and notes, which are known once any column has been read."""
        return self._rows or self._fetch([0])

    def only(self, names: Sequence[str]) -> Self:
        """These columns alone, with no hold on the file or on the others."""
        columns = dict(zip(names, self.load(names), strict=True))
        return replace(self, header=names, fetch=None, _columns=columns, _rows=self.rows)

    def also_missing(self, markers: tuple[str, ...]) -> Self:
        options = replace(self.options, missing=self.options.missing + markers)
        columns = {name: replace(column, options=options) for name, column in self._columns.items()}
        return replace(self, options=options, _columns=columns)

    @property
    def loaded(self) -> Mapping[str, Column]:
        return self._columns

    def _fetch(self, positions: list[int]) -> Cells:
        assert self.fetch is not None
        try:
            cells = self.fetch(positions)
        except MemoryError:
            raise InputError(f"{self.name}: the columns in use do not fit in memory") from None
        check_size(self.name, len(cells.row_numbers))
        self._rows = cells._replace(arrays=())
        return cells


def check_size(name: str, rows: int) -> None:
    if rows > limits.ROWS:
        raise InputError(f"{name} has {rows:,} rows, and the limit is {limits.ROWS:,}")


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as numbers, booleans, timestamps, a factor, or else text."""
    kind = str(cells.type)
    if kind.startswith(("int", "uint", "double", "float", "bool")):
        return pa.chunked_array([cells.combine_chunks()]) if cells.num_chunks > 1 else cells
    if kind.startswith(("date", "timestamp")):
        return cells
    if kind.startswith("dictionary"):
        return cells.cast(pa.dictionary(pa.int32(), pa.string(), cells.type.ordered))
    is_id = kind.startswith("decimal") and cells.type.scale == 0 and cells.type.precision > 15
    if kind.startswith(("decimal", "halffloat")) and not is_id:
        return cells.cast(pa.float64())
    if kind.startswith("duration"):  # as text it would be a bare number in an unstated unit
        raise pa.ArrowTypeError(kind)
    return cells.cast(pa.string())
