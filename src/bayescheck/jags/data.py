"""Data or initial values by name, from JSON, an R dump, a mapping or a table."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, refuse
from bayescheck.core.text import listed, quoted, read_text
from bayescheck.data import Table, TableLike, read_table
from bayescheck.data.words import fold
from bayescheck.jags.rdump import read_dump

type Data = Entries | Columns
type DataLike = Data | Mapping[str, Any] | TableLike

DUMP = re.compile(r"(\s|#.*)*+(list\(|[\"'`]?[\w.]+[\"'`]?\s*(<-|=))")
NEVER_DUMPS = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz")


def numeric(source: DataLike) -> dict[str, Floats]:
    """Every array that is not text."""
    data = open_data(source)
    return {key: data.numbers(key) for key in data.keys if not data.is_text(key)}


def open_data(source: DataLike, **options: Any) -> Data:
    """`options` are those of `read_table`, and are refused for anything but a table."""
    if isinstance(source, Entries | Columns):
        return source
    name, content = "", source if isinstance(source, Mapping) else None
    if isinstance(source, str | os.PathLike):
        name = Path(source).name
        try:
            content = _read_mapping(Path(source).expanduser())
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if content is not None:
        refuse(f"is for a table, and {name or 'the data'} is not one", **options)
        return Entries(name, content)
    table = read_table(source, **options)
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    return Columns(table)


@dataclass(frozen=True)
class Entries:
    """Values of any shape. `name` is their file's, if they have one."""

    name: str
    content: Mapping[str, Any]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.content)

    def match(self, names: Collection[str], exact: Collection[str] = ()) -> dict[str, str]:
        return {name: name for name in names if name in self.content}

    def notes(self, matched: Mapping[str, str]) -> list[str]:
        return []

    def is_text(self, key: str) -> bool:
        cells = np.array(self.content[key], dtype=object).flat
        return any(isinstance(cell, str) and cell != "NA" for cell in cells)

    def numbers(self, key: str) -> Floats:
        """NaN stands for what is missing."""
        try:
            return _numbers(self.content[key])
        except InputError as error:
            raise InputError(f"{self.name}{': ' * bool(self.name)}{key}: {error}") from None

    def value(self, key: str) -> Any:
        """In its own type. JSON tells 2 from 2.0; R, which gives floats, does not."""
        given = self.content[key]
        cells = np.array(given, dtype=object)
        kinds = set(map(type, cells.flat))
        if kinds & {dict, list}:
            return given
        if self.is_text(key) or kinds in ({int}, {bool}):
            return cells[()] if not cells.ndim else np.array(given)
        numbers = self.numbers(key)
        return numbers[()] if isinstance(given, list) or type(given) is float else _whole(numbers)

    def refusal(self, key: str, position: int, problem: str) -> InputError:
        return _unsuited(self.name, problem)


@dataclass(frozen=True)
class Columns:
    """A table, each of whose columns is a vector."""

    table: Table

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def keys(self) -> tuple[str, ...]:
        return self.table.columns

    def match(self, names: Collection[str], exact: Collection[str] = ()) -> dict[str, str]:
        """The column of each name that has one. A space stands for an underscore.

        Except for the names in `exact`, case may differ too, unless it tells two names apart.
        """
        spelled = {"_".join(key.split()): key for key in self.keys} | {k: k for k in self.keys}
        matched = {name: spelled[name] for name in names if name in spelled}
        for name in set(names) - {*matched, *exact}:
            rivals, columns = (
                [n for n in side if fold(n) == fold(name)] for side in (names, self.keys)
            )
            if len(rivals) == len(columns) == 1:
                matched[name] = columns[0]
        return dict(sorted(matched.items(), key=lambda pair: self.keys.index(pair[1])))

    def notes(self, matched: Mapping[str, str]) -> list[str]:
        """How the file and the columns in use were read."""
        table, used = self.table, list(matched.values())
        notes = [*table.notes, *table.readings(used)]
        notes += [f"Column {key!r} was used as {n}." for n, key in matched.items() if n != key]
        for key in used:
            if spellings := table.gaps(key):
                notes.append(
                    f"In column {key!r}, {listed(spellings, 12, quoted)} stood for no value."
                )
            if (present := table.present(key)).any():
                notes += table.take(np.flatnonzero(present)).remarks([key])
        return list(dict.fromkeys(notes))

    def is_text(self, key: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self._cells(key))

    def _cells(self, key: str) -> pd.Series:
        """Those that have a value, by their place in the table."""
        rows = np.flatnonzero(self.table.present(key))
        if not len(rows):
            return pd.Series([], dtype=float)
        return self.table.take(rows).complete([key]).frame()[key].set_axis(rows)

    def numbers(self, key: str) -> Floats:
        """NaN stands for what is missing. The table names any cell that is not a number."""
        cells, values = self._cells(key), np.full(len(self.table), np.nan)
        rows = cells.index.to_numpy(int)
        typed = pd.api.types.is_numeric_dtype(cells)
        try:
            values[rows] = cells.to_numpy(float) if typed else self.table.take(rows).numbers(key)
        except InputError as error:
            advice = "; JAGS takes only numbers, so code its labels as 1, 2, 3 and so on"
            raise InputError(f"{error}{'' if self.table.is_numeric(key) else advice}") from None
        return values

    def value(self, key: str) -> np.ndarray:
        """In its own type. Text and times have None for what is missing."""
        cells = self._cells(key)
        if len(cells) == len(self.table) and cells.dtype.kind in "biu":
            return cells.to_numpy()
        if not self.is_text(key):
            return _whole(self.numbers(key))
        if self.table.is_numeric(key):
            self.numbers(key)  # refuses a stray word, and passes codes such as 007
        values = np.full(len(self.table), None)
        values[cells.index] = cells.to_numpy(object)
        return values

    def refusal(self, key: str, position: int, problem: str) -> InputError:
        if key in self.keys:
            try:
                fine = np.arange(len(self.table)) != position
                self.table.require(fine, key, f"which does not suit the model: {problem}")
            except InputError as error:
                return error
        return _unsuited(self.name, problem)


def _unsuited(name: str, problem: str) -> InputError:
    return InputError(f"{name} does not suit the model: {problem}" if name else problem)


def _whole(numbers: Floats) -> Any:
    """As integers, if they all are."""
    if not ((abs(numbers) < 2**53) & (numbers == numbers.round())).all():
        return numbers[()]
    return numbers.astype(np.int64) if numbers.ndim else int(numbers)


def _read_mapping(path: Path) -> Mapping[str, Any] | None:
    """None if the file is for the table reader, which also explains why it cannot be opened."""
    if path.suffix.lower() in NEVER_DUMPS or not path.is_file():
        return None
    text = read_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        try:
            content = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
        if not isinstance(content, dict):
            raise InputError('expected one JSON object, such as {"y": [1, 2], "n": 2}')
        return content
    return read_dump(text) if path.suffix.lower() == ".r" or DUMP.match(text) else None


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
    except TypeError, ValueError:
        raise InputError("expected a number, or a rectangular array of numbers and nulls") from None
