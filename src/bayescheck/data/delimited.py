"""CSV and its relatives: chardet names the encoding and CleverCSV the delimiter."""

import csv
import io
import re
from dataclasses import replace
from itertools import islice
from statistics import mode

import clevercsv
import pyarrow as pa

from bayescheck.core.errors import InputError, option
from bayescheck.core.text import as_utf8
from bayescheck.data import layout, totals
from bayescheck.data.body import Body
from bayescheck.data.numbers import evident_mark
from bayescheck.data.options import Options
from bayescheck.data.source import Source
from bayescheck.data.words import tidy

_HEAD_BYTES = 1 << 20
_OPEN_QUOTE = "a quote is never closed, or a cell is far too long"
_NO_DELIMITER = "\x1f"
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def read_delimited(name: str, raw: bytes, options: Options) -> Source:
    data, notes = _utf8(name, raw, options.encoding)
    delimiter = _delimiter(name, data, options.delimiter)
    if delimiter == " ":  # columns lined up with runs of spaces
        data = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", data)
    rows, ends = _head(name, data, delimiter)
    position = layout.find_header(name, rows, options.header_row)
    header, start = list(rows[position]), ends[position]
    below = [row for row in rows[position + 1 :] if layout.extent(row)]

    row_names = data.startswith(b'"', start) and below and below[0][-1].strip()
    if row_names and len(below[0]) == len(header) + 1:
        header.insert(0, "")  # R's write.table gives its row names no heading
    elif len(header) == 1 or {len(row) for row in below} == {1}:
        header, delimiter = [delimiter.join(header)], _NO_DELIMITER  # so 0,435 is one cell
        below = []
    elif all(layout.extent(row) <= len(header) for row in below):  # trailing delimiters
        width = mode([len(row) for row in below if len(row) > 1] or [len(header)])
        header = (header + [""] * width)[: max(width, layout.extent(header))]
    if data.find(b'"', start) >= 0 and data.count(b'"', start) % 2:
        _check_quotes(name, data, delimiter)

    notes += layout.header_notes(position)
    end, closing, prose = _footer(data, start, delimiter, below, len(header))
    body = Body(name, data, start, end, delimiter, len(header), position + 2, notes)
    source = Source(name, list(map(tidy, header)), body.fetch, options, *_marks(below, delimiter))
    kept, said = totals.sort_out(list(closing.values()), source)
    body = replace(body, end=[end, *closing][kept], notes=notes + said + prose)
    return replace(source, fetch=body.fetch)


def _marks(rows: list[list[str]], delimiter: str) -> tuple[str | None, bool]:
    """The file's decimal mark, unless it goes against the delimiter; whether 1.234 is in doubt."""
    mark = evident_mark(pa.chunked_array([[c.strip() for row in rows for c in row]], pa.string()))
    unusual = (delimiter, mark) in ((",", "comma"), (";", "point"))
    return None if unusual else mark, delimiter == ";" and mark != "point"


def _head(name: str, data: bytes, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the byte at which each ends."""
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)
    reader = csv.reader(map(_text, lines), delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, layout.HEAD_ROWS):
            rows.append(row)
            ends.append(sum(map(len, lines[: reader.line_num])))
    except csv.Error:
        raise InputError(f"{name}, row {len(rows) + 1}: {_OPEN_QUOTE}") from None
    return rows, ends


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _utf8(name: str, raw: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    data, encoding = as_utf8(name, raw, encoding)
    plain = encoding == "utf-8" or data == raw
    return data, () if plain else (f"The text was read as {encoding}.",)


def _delimiter(name: str, data: bytes, given: str | None) -> str:
    if declared := re.match(rb'"?sep=(.)"?\s', data):  # Excel's own convention
        given = given or _text(declared[1])
    if given is not None:
        delimiter = _DELIMITERS.get(given, given)
        if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise InputError(
                f"{option('delimiter')} must be one character, tab or space, not {given!r}"
            )
        return delimiter
    lines = data[:_HEAD_BYTES].splitlines()[:50]
    sample = _text(b"\n".join(lines))[:20_000].replace("\0", "")
    candidates = ",;\t|" + " " * name.lower().endswith((".txt", ".dat"))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(candidates))
    return (dialect and dialect.delimiter) or ","


def _footer(
    data: bytes, start: int, delimiter: str, head: list[list[str]], width: int
) -> tuple[int, dict[int, list[str]], tuple[str, ...]]:
    """Where the plain rows end; those after that may be totals, by their ends; a note on prose."""
    end, closing, prose = len(data), {}, False
    for line in reversed(data[max(start, end - 65536) :].splitlines(keepends=True)):
        row = next(csv.reader([_text(line)], delimiter=delimiter), [])
        if line.count(b'"') % 2:  # the end of a cell that spans lines
            break
        if width > 1 and len(row) == 1 and re.search(r"[^\W\d]:? +\S", row[0]):
            prose = True
        elif head.count(row) < 2 and totals.label(row, [one for one in head if one != row]):
            closing[end] = row
        elif layout.extent(row):
            break
        end -= len(line)
    return end, dict(reversed(closing.items())), ("Skipped the text under the table.",) * prose


def _check_quotes(name: str, data: bytes, delimiter: str) -> None:
    """Arrow would take all that follows an unclosed quote for one cell."""
    row = 1
    try:
        for _ in csv.reader(io.StringIO(_text(data), newline=""), delimiter=delimiter, strict=True):
            row += 1
    except csv.Error:
        raise InputError(f"{name}, row {row}: {_OPEN_QUOTE}") from None
