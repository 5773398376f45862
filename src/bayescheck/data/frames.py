"""Data that is already in columns: pandas and polars frames, mappings and Parquet."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from bayescheck.core.errors import InputError
from bayescheck.data.column import Raw
from bayescheck.data.levels import number_label
from bayescheck.data.options import Options
from bayescheck.data.source import Cells, Source, check_size
from bayescheck.data.words import tidy

_NAME = "data frame"
_NUMBERS = (int, float, Decimal, np.integer, np.floating)


def read_pandas(frame: pd.DataFrame, options: Options) -> Source:
    # Either call gives a frame that the caller's later edits do not reach.
    named_index = all(name is not None and name not in frame for name in frame.index.names)
    frame = frame.reset_index() if named_index else frame.copy(deep=False)
    labels = list(frame.columns)

    def fetch(positions: list[int]) -> Cells:
        arrays = [to_cells(frame[labels[position]]) for position in positions]
        return Cells(arrays, range(1, len(frame) + 1))

    return Source(_NAME, _header(_NAME, labels), fetch, options)


def read_mapping(columns: Mapping[str, Any], options: Options) -> Source:
    try:
        return read_pandas(pd.DataFrame(dict(columns)), options)
    except ValueError, TypeError:
        raise InputError("the columns must be sequences of one length") from None


def read_arrow(frame: object, options: Options) -> Source:
    """Any frame that exports an Arrow stream, as those of polars do."""
    table = pa.table(frame)

    def fetch(positions: list[int]) -> Cells:
        arrays = [Raw(cells, quoted=True) for cells in table.select(positions).columns]
        return Cells(arrays, range(1, len(table) + 1))

    return Source(_NAME, _header(_NAME, table.column_names), fetch, options)


def read_parquet(name: str, file: pa.NativeFile, options: Options) -> Source:
    damaged = InputError(f"{name} is a damaged or incomplete Parquet file")
    try:
        parquet = pyarrow.parquet.ParquetFile(file)
    except pa.ArrowException, OSError:
        raise damaged from None
    check_size(name, parquet.metadata.num_rows)
    labels = parquet.schema_arrow.names
    # Parquet keeps a categorical of numbers as plain numbers, and pandas notes what it was.
    noted = (parquet.schema_arrow.pandas_metadata or {}).get("columns", [])
    factors = {
        entry.get("field_name") for entry in noted if entry.get("pandas_type") == "categorical"
    }

    def fetch(positions: list[int]) -> Cells:
        wanted = [labels[position] for position in positions]
        try:
            table = parquet.read(wanted)
        except pa.ArrowInvalid, OSError:
            raise damaged from None
        arrays = [
            _as_factor(table[column]) if column in factors else table[column] for column in wanted
        ]
        return Cells([Raw(cells, quoted=True) for cells in arrays], range(1, len(table) + 1))

    shown = ["" if label.startswith("__index_level_") else label for label in labels]
    return Source(name, _header(name, shown), fetch, options)


def _as_factor(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type) or pa.types.is_nested(cells.type):
        return cells
    levels = pc.unique(cells).drop_null().sort()
    codes = pc.index_in(cells, levels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels)])


def to_cells(values: pd.Series | list[Any]) -> Raw:
    """Values of one type as that type, and a mixture as text."""
    if isinstance(values, pd.Series) and values.dtype == np.float64:
        return Raw(pa.chunked_array([pa.array(values.to_numpy())]))  # no copy, and NaN stays NaN
    if not isinstance(values, pd.Series) or values.dtype == object:
        kinds = {type(value) for value in values if value is not None}
        if len(kinds) > 1:  # Arrow would take True for 1, and cut a time to its date
            return _as_text(values)
    if isinstance(getattr(values, "dtype", None), pd.PeriodDtype | pd.IntervalDtype):
        return _as_text(values)
    try:
        cells = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return _as_text(values)
    if pa.types.is_dictionary(cells.type) and isinstance(cells.type.value_type, pa.ExtensionType):
        return to_cells(pd.Series(values).cat.rename_categories(str))  # the intervals of pd.cut
    return Raw(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]), True)


def _as_text(values: Iterable[object]) -> Raw:
    cells = pd.Series(list(values), dtype=object)
    gaps = cells.isna().to_numpy()
    text = [number_label(float(v)) if isinstance(v, float) else str(v) for v in cells]
    typed = np.array([type(v) is not bool and isinstance(v, _NUMBERS) for v in cells], bool) & ~gaps
    array = pa.array(text, pa.string(), mask=gaps)
    return Raw(pa.chunked_array([array]), True, typed if typed.any() else None)


def _header(name: str, labels: Iterable[object]) -> list[str]:
    if header := [tidy(str(label)) for label in labels]:
        return header
    raise InputError(f"{name} has no columns")
