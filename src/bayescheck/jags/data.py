"""Data or initial values as named arrays of numbers, with NaN for what is missing."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.arrays import Floats
from bayescheck.errors import InputError
from bayescheck.jags.rdump import read_dump
from bayescheck.tables import Table, TableLike, read_table
from bayescheck.tables.words import fold

type DataLike = Mapping[str, Any] | TableLike

DUMP = re.compile(r"(\s|#.*)*+(list\(|[\"'`]?[\w.]+[\"'`]?\s*(<-|=))")
NEVER_DUMPS = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz")


def read_data(
    path: str | os.PathLike[str], wanted: Collection[str] | None = None
) -> dict[str, Floats]:
    """The wanted arrays of a JSON file, an R dump or a table; or all that are numeric."""
    return load(path, wanted)[0]


def load(
    source: DataLike, wanted: Collection[str] | None = None
) -> tuple[dict[str, Floats], int | None]:
    """The wanted arrays, or all that are numeric; and the number of rows, if it is a table."""
    where = ""
    if isinstance(source, str | os.PathLike):
        where = f"{source}: "
        try:
            content = _read_mapping(Path(source))
        except InputError as error:
            raise InputError(f"{where}{error}") from None
        source = source if content is None else content
    if not isinstance(source, Mapping):
        table = read_table(source)
        return _columns(table, wanted), len(table)
    arrays = {}
    for name, value in source.items():
        try:
            if wanted is None or name in wanted:
                arrays[name] = _numbers(value)
        except InputError as error:
            if wanted is not None or not _is_text(value):
                raise InputError(f"{where}{name}: {error}") from None
    return arrays, None


def _read_mapping(path: Path) -> Mapping[str, Any] | None:
    """None if the file is for the table reader, which also explains why it cannot be opened."""
    if path.suffix.lower() in NEVER_DUMPS or not path.is_file():
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        try:
            content = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
        if not isinstance(content, dict):
            raise InputError('expected one JSON object, such as {"y": [1, 2], "n": 2}')
        return content
    return read_dump(text) if path.suffix.lower() == ".r" or DUMP.match(text) else None


def _is_text(value: Any) -> bool:
    return any(isinstance(cell, str) for cell in np.array(value, dtype=object).flat)


def _numbers(value: Any) -> Floats:
    if isinstance(value, InputError):
        raise value
    try:
        cells = np.ma.asarray(value)
        if cells.dtype.kind in "biuf":
            return np.ma.filled(cells.astype(float), np.nan)
        objects = np.array(value, dtype=object)
        objects[pd.isna(objects)] = np.nan
        objects[objects == "NA"] = np.nan  # as R's jsonlite writes it
        return objects.astype(float)
    except (TypeError, ValueError):
        raise InputError("expected a number, or a rectangular array of numbers and nulls") from None


def _columns(table: Table, wanted: Collection[str] | None) -> dict[str, Floats]:
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    frame, arrays = table.frame(), {}
    for column in table.columns:
        name = column if wanted is None else _meant(column, table, wanted)
        if name is None:
            continue
        if pd.api.types.is_numeric_dtype(frame[column]):
            arrays[name] = frame[column].to_numpy(float, na_value=np.nan)
        elif wanted is not None:  # the table names the first cell that is not a number
            present = np.flatnonzero(frame[column].notna())
            arrays[name] = np.full(len(table), np.nan)
            arrays[name][present] = table.take(present).numbers(column)
    return arrays


def _meant(column: str, table: Table, wanted: Collection[str]) -> str | None:
    """The model's name for a column. Case may differ, unless it tells two names apart."""
    if column in wanted:
        return column
    names, columns = (
        [n for n in own if fold(n) == fold(column)] for own in (wanted, table.columns)
    )
    return names[0] if len(names) == len(columns) == 1 else None
