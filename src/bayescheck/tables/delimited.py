"""CSV and its relatives: chardet decodes, CleverCSV finds the delimiter, Arrow parses."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from statistics import mode

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayescheck.arrays import Booleans
from bayescheck.errors import InputError
from bayescheck.tables import layout
from bayescheck.tables.numbers import evident_mark
from bayescheck.tables.options import Options
from bayescheck.tables.source import Cells, Source
from bayescheck.tables.words import counted, tidy

_HEAD_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def read_delimited(name: str, raw: bytes, options: Options) -> Source:
    data, notes = _utf8(name, raw, options.encoding)
    delimiter = _delimiter(name, data, options.delimiter)
    if delimiter == " ":  # columns lined up with runs of spaces
        data = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", data)
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    reader = csv.reader(map(_text, lines), delimiter=delimiter, skipinitialspace=True)
    try:
        head = [(row, reader.line_num) for row in islice(reader, layout.HEAD_ROWS)]
    except csv.Error:
        raise InputError(f"{name}, row {reader.line_num}: a quote is never closed") from None
    rows = [row for row, _ in head]
    position = layout.find_header(name, rows, options.header_row)
    header, below = [tidy(cell) for cell in rows[position]], rows[position + 1 :]
    start = sum(map(len, lines[: head[position][1]]))
    notes += layout.header_notes(position)

    filled = [row for row in below if layout.extent(row)]
    width = mode([len(row) for row in filled if len(row) > 1] or [len(header)])
    row_names = data.startswith(b'"', start) and filled and filled[0][-1].strip()
    if row_names and len(filled[0]) == len(header) + 1:
        header.insert(0, "")  # R's write.table gives its row names no heading
    elif len(header) == 1:
        delimiter = "\x1f"  # one column has nothing to separate: 0,435 is one cell
    elif all(layout.extent(row) <= len(header) for row in filled):
        header = (header + [""] * width)[: max(width, layout.extent(header))]

    end, footer = _footer(data, start, delimiter, filled, len(header))
    notes += footer
    if b'"' in data and data.count(b'"', start) % 2:
        _check_quotes(name, data, delimiter)

    body = _Body(name, data, start, end, delimiter, len(header), position + 2, notes)
    mark = evident_mark(pa.chunked_array([[c.strip() for row in filled for c in row]], pa.string()))
    return Source(name, header, body.fetch, options, mark, points_in_doubt=delimiter == ";")


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _utf8(name: str, raw: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    encoding = encoding or chardet.detect(raw, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a table in text, Excel or Parquet form; see --encoding")
    if encoding.lower() in ("utf-8", "utf-8-sig"):
        return raw.removeprefix(b"\xef\xbb\xbf"), ()
    try:
        data = raw.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"no encoding named {encoding!r}; try utf-8, cp1252 or utf-16") from None
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text; pass --encoding") from None
    return data, () if data == raw else (f"The text was read as {encoding}.",)


def _delimiter(name: str, data: bytes, given: str | None) -> str:
    if declared := re.match(rb'"?sep=(.)"?\s', data):  # Excel's own convention
        given = given or _text(declared[1])
    if given is not None:
        delimiter = _DELIMITERS.get(given, given)
        if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise InputError(f"--delimiter must be one character, tab or space, not {given!r}")
        return delimiter
    lines = data[:_HEAD_BYTES].splitlines()[:50]
    sample = _text(b"\n".join(lines))[:20_000].replace("\0", "")
    candidates = ",;\t|" + " " * name.lower().endswith((".txt", ".dat"))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(candidates))
    return (dialect and dialect.delimiter) or ","


def _footer(
    data: bytes, start: int, delimiter: str, head: list[list[str]], width: int
) -> tuple[int, tuple[str, ...]]:
    """Where the rows of data end, before any total and lines of prose."""
    end, notes = len(data), []
    for line in reversed(data[max(start, end - 65536) :].splitlines(keepends=True)):
        row = next(csv.reader([_text(line)], delimiter=delimiter), [])
        if line.count(b'"') % 2:  # the end of a cell that spans lines
            break
        if width > 1 and len(row) == 1 and re.search(r"[^\W\d]:? +\S", row[0]):
            notes.append("Skipped the text under the table.")
        elif layout.is_total(row, [other for other in head if other != row]):
            notes.append(layout.TOTAL_NOTE)
        elif layout.extent(row):
            break
        end -= len(line)
    return end, tuple(dict.fromkeys(notes))


def _check_quotes(name: str, data: bytes, delimiter: str) -> None:
    """Arrow would take all that follows an unclosed quote for one cell."""
    row = 1
    try:
        for _ in csv.reader(io.StringIO(_text(data), newline=""), delimiter=delimiter, strict=True):
            row += 1
    except csv.Error:
        raise InputError(f"{name}, row {row}: a quote is never closed") from None


@dataclass(frozen=True)
class _Body:
    """The rows under the header, as UTF-8 bytes."""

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
            blank = _blank(self._parse(list(range(self.width)), pa.binary())[0])
        if not skipped and not blank.any():
            return Cells(table.columns, numbers, self.notes)
        kept = np.setdiff1d(np.arange(numbers.start, numbers.stop), skipped, True)[~blank]
        note = f"Skipped {counted(len(numbers) - len(kept), 'blank or comment row')}."
        return Cells(table.filter(~blank).columns, kept, (*self.notes, note))

    def _parse(self, positions: list[int], kind: object = "string") -> tuple[pa.Table, list[int]]:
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
                        newlines_in_values=b'"' in self.data,
                        ignore_empty_lines=False,
                        invalid_row_handler=None if threads else set_aside,
                    ),
                    pyarrow.csv.ConvertOptions(
                        include_columns=names, column_types=dict.fromkeys(names, kind)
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
                "mend the row, or pass --delimiter or --header-row"
            )
        if "UTF8" in reason:
            raise InputError(f"{self.name} is not UTF-8 throughout; try --encoding cp1252")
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
