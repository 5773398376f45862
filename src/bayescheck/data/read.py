"""Choose the reader for a file or a data frame."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from bayescheck.core.errors import InputError, option
from bayescheck.data import frames
from bayescheck.data.options import Options
from bayescheck.data.source import Source
from bayescheck.data.table import Table


class ArrowFrame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type TableLike = Table | str | os.PathLike[str] | pd.DataFrame | ArrowFrame | Mapping[str, Any]

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: TableLike,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    missing: str | float | Iterable[str | float] = (),
    where: str | None = None,
) -> Table:
    """Open a file ("-" is standard input), a pandas or polars frame, or a mapping of columns.

    The options settle what a file leaves ambiguous: `decimal` is "point" or "comma", `dates` is
    "dmy", "mdy" or "ymd", and `timezone` is the zone of times that have no offset.
    `missing` adds to the values that stand for a missing one, and `where` keeps the rows that
    meet a condition, such as "age >= 18".
    """
    given = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    markers = tuple(str(marker).strip() for marker in given if marker is not None)
    if isinstance(source, Table):
        table = source.also_missing(markers) if markers else source
    else:
        options = Options(sheet, decimal, dates, timezone, encoding, delimiter, header_row, markers)
        table = Table(_read(source, options))
    if where is None:
        return table
    from bayescheck.data.selection import select

    return select(table, where)


def _read(source: TableLike, options: Options) -> Source:
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source), options)
    if isinstance(source, pd.DataFrame):
        return frames.read_pandas(source, options)
    if isinstance(source, Mapping):
        return frames.read_mapping(source, options)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        return frames.read_arrow(source, options)
    kind = type(source).__name__
    raise InputError(f"expected a path, a data frame or a mapping of columns, not a {kind}")


def _read_file(path: Path, options: Options) -> Source:
    """The first bytes tell the format, since names and pipes do not."""
    piped = str(path) == "-"
    name = "standard input" if piped else path.name
    try:
        raw = sys.stdin.buffer.read() if piped else path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in memory") from None

    # The readers below are imported late, to keep their libraries off the other paths.
    if raw.startswith(_WORKBOOKS):
        from bayescheck.data.workbook import read_workbook

        return read_workbook(name, raw, options)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so {option('sheet')} does not apply")
    if raw.startswith(_PARQUET + b"\x15"):
        return frames.read_parquet(name, pa.BufferReader(raw), options)
    from bayescheck.data.delimited import read_delimited

    return read_delimited(name, raw, options)
