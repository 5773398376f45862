"""Whether the closing rows of a table are its totals and averages, or data like the rest."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.data.column import Column, Raw
from bayescheck.data.frames import to_cells
from bayescheck.data.layout import Row, is_label, is_value
from bayescheck.data.source import Source

_LABEL = re.compile(r"(?i)(?:(?P<total>(?:grand |sub)?totals?|sum|summe|gesamt)|average|mean):?")
CHANCE = 0.05  # of a row of data lying as near to the columns' means as a rounded average does


def label(row: Row, others: Sequence[Row]) -> str | None:
    """The word, such as Total, that this row alone has and that may mark it as a summary."""
    first = next((cell.strip() for cell in row if is_label(cell)), "")
    if not (_LABEL.fullmatch(first) and others and any(map(is_value, row))):
        return None
    return None if any(first == cell.strip() for other in others for cell in other) else first


def sort_out(closing: Sequence[Sequence[Any]], above: Source) -> tuple[int, tuple[str, ...]]:
    """How many of these labelled rows, from the first, are data; and a note on each."""
    if not closing:
        return 0, ()
    assert above.fetch is not None
    width = min(len(above.header), *map(len, closing))
    places = [p for p in range(width) if any(is_value(str(row[p])) for row in closing)]

    def read(raw: Raw) -> Column:
        return Column(raw, above.options, above.usual_mark, above.points_in_doubt)

    columns = [_numbers(read(raw)) for raw in above.fetch(places).arrays] if places else []
    kept, notes = 0, []
    for count, row in enumerate(closing, 1):
        word = next(str(cell).strip() for cell in row if is_label(str(cell)))
        cells = [read(to_cells([row[place]])) for place in places]
        if kept == count - 1 and not _is_summary(word, cells, columns):
            kept = count
            columns = [np.append(*pair) for pair in zip(columns, map(_numbers, cells), strict=True)]
            notes.append(f"Kept the closing row {word!r} as data: its numbers are no summary.")
        else:
            notes.append(f"Skipped the closing row {word!r}, a total or average of the others.")
    return kept, tuple(notes)


def _numbers(column: Column) -> Floats:
    """The finite numbers. A mark in doubt is read as a point, in the total as in its parts."""
    if (numerals := column.numbers.numerals) is None:
        values = column.numbers.values
    else:
        values = np.asarray(numerals.cast("float64"))
    return values[np.isfinite(values)]


def _is_summary(word: str, cells: Sequence[Column], columns: Sequence[Floats]) -> bool:
    """A total may be out of date, so need only be near the sum. An average must be right."""
    is_total = bool((match := _LABEL.fullmatch(word)) and match["total"])
    pairs = [(c, v) for c, v in zip(cells, columns, strict=True) if len(_numbers(c)) and len(v)]
    chances = []
    for cell, values in pairs:
        (value,), numerals = _numbers(cell), cell.numbers.numerals
        written = Decimal(numerals[0].as_py() if numerals else cell.shown(0))
        step = 10.0 ** int(written.as_tuple().exponent)
        if is_total and abs(value - values.sum()) < abs(value - values).min():
            return True
        miss = min(abs(value - values.sum()), abs(value - values.mean()))
        if miss <= 1e-9 * abs(value):
            chances.append(float(values.std() == 0))
        elif miss <= step / 2 + 1e-9 * abs(value):
            chances.append(step / max(step, 2.5 * values.std()))
    if not pairs:
        return is_total
    return 2 * len(chances) >= len(pairs) and bool(np.prod(chances) <= CHANCE)
