"""The rows under a text file's header, parsed by Arrow a few columns at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayescheck.core.arrays import Booleans
from bayescheck.core.errors import InputError, option
from bayescheck.core.text import counted
from bayescheck.data import gaps
from bayescheck.data.column import Raw
from bayescheck.data.source import Cells


@dataclass(frozen=True)
class Body:
    """The bytes `data[start:end]` of a UTF-8 file, which begin at row `first_row`."""

    name: str
    data: bytes
    start: int
    end: int
    delimiter: str
    width: int
    first_row: int
    notes: tuple[str, ...]

    def fetch(self, positions: list[int]) -> Cells:
        table, skipped = self._parse(positions)
        numbers = range(self.first_row, self.first_row + len(table) + len(skipped))
        blank = _blank(table)
        if blank.any():  # only now is it worth looking at the other columns
            blank = _blank(self._parse(list(range(self.width)), "binary")[0])
        quoted = [self._quoted(*column) for column in zip(positions, table.columns, strict=True)]
        if not skipped and not blank.any():
            return Cells(list(map(Raw, table.columns, quoted, strict=True)), numbers, self.notes)
        quoted = [marks if isinstance(marks, bool) else marks[~blank] for marks in quoted]
        kept = np.setdiff1d(np.arange(numbers.start, numbers.stop), skipped, True)[~blank]
        note = f"Skipped {counted(len(numbers) - len(kept), 'blank or comment row')}."
        arrays = list(map(Raw, table.filter(~blank).columns, quoted, strict=True))
        return Cells(arrays, kept, (*self.notes, note))

    def _quoted(self, position: int, cells: pa.ChunkedArray) -> Booleans | bool:
        """Which cells are in quotes, if a column of words has one such as "NA"."""
        if self.data.find(b'"', self.start) < 0 or not gaps.holds_words(cells[:1000]):
            return False
        markers = pc.unique(cells.filter(pc.is_in(cells, pa.array(gaps.MARKERS)))).to_pylist()
        if not any(f'"{marker}"'.encode() in self.data for marker in markers):
            return False
        return np.asarray(self._parse([position], nulls=markers)[0][0].is_valid())

    def _parse(
        self, positions: list[int], kind: str = "string", nulls: Sequence[str] = ()
    ) -> tuple[pa.Table, list[int]]:
        """Some columns, and the numbers of the rows that are not part of the table."""
        names = [str(position) for position in positions]
        if self.start >= self.end:
            return pa.table({name: pa.array([], kind) for name in names}), []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip" if row.number is not None and _is_aside(row) else "error"

        for threads in (True, False):  # Arrow numbers the rows only when it reads them in turn
            ragged.clear()
            try:
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(self.data)[self.start : self.end],
                    pyarrow.csv.ReadOptions(
                        use_threads=threads, column_names=list(map(str, range(self.width)))
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.delimiter,
                        newlines_in_values=self.data.find(b'"', self.start) >= 0,
                        ignore_empty_lines=False,
                        invalid_row_handler=None if threads else set_aside,
                    ),
                    pyarrow.csv.ConvertOptions(
                        include_columns=names,
                        column_types=dict.fromkeys(names, kind),
                        null_values=list(nulls),
                        strings_can_be_null=bool(nulls),
                        quoted_strings_can_be_null=False,
                    ),
                )
            except pa.ArrowInvalid as error:
                reason = str(error)
            else:
                return table, [self.first_row + row.number - 1 for row in ragged]
        if ragged and not _is_aside(row := ragged[-1]):
            raise InputError(
                f"{self.name}, row {self.first_row + row.number - 1}: "
                f"{counted(row.actual_columns, 'cell')} where the table has {self.width}; "
                f"mend the row, or pass {option('delimiter')} or {option('header_row')}"
            )
        if "UTF8" in reason:
            raise InputError(
                f"{self.name} is not UTF-8 throughout; try {option('encoding', 'cp1252')}"
            )
        raise InputError(f"{self.name} cannot be read as a table: {reason.splitlines()[0][:100]}")


def _is_aside(row: pyarrow.csv.InvalidRow) -> bool:
    """Whether a row of the wrong length is blank, a rule or a comment."""
    return re.fullmatch(r"[\s,;|=`\x1a-]*|\s*#.*", row.text) is not None


def _blank(table: pa.Table) -> Booleans:
    blank = np.ones(len(table), bool)
    for cells in table.columns:
        text = pa.chunked_array([chunk.view(pa.string()) for chunk in cells.chunks], pa.string())
        blank &= np.asarray(pc.or_(pc.equal(text, ""), pc.ascii_is_space(text)))
        if not blank.any():
            break
    return blank
