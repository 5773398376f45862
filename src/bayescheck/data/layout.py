"""Where the table lies among a sheet's rows: under any titles."""

import re
from collections.abc import Sequence
from statistics import median_high

from bayescheck.core.errors import InputError, option
from bayescheck.core.text import counted
from bayescheck.data.gaps import MARKERS

type Row = Sequence[str]

HEAD_ROWS = 200  # how many rows are looked at to find the header

_COMMENTS = ("#", "sep=", "```")
_VALUE = re.compile(r"[-+−]?[.,]?\d[\d.,:/ TZ+-]*([eE][-+]?\d+)?")


def extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def find_header(name: str, rows: Sequence[Row], given: int | None) -> int:
    """The position of the header: the first row as wide as the table, past any preamble."""
    filled = [place for place, row in enumerate(rows) if extent(row)]
    if not filled:
        raise InputError(f"{name} is empty")
    if given is not None:
        if given - 1 not in filled:
            raise InputError(f"{name}: row {given} is empty; check {option('header_row')}")
        return given - 1
    plain = [place for place in filled if not rows[place][0].startswith(_COMMENTS)] or filled
    first = plain[0]
    if first and extent(rows[first - 1]) == extent(rows[first]) and _holds_data(rows[first:]):
        return first - 1  # a header such as "# of events"
    filled = plain
    width = median_high(extent(rows[place]) for place in filled[len(filled) // 2 :])
    wide = [place for place in filled if extent(rows[place]) > width / 2]
    named = [place for place in wide[:20] if _names_columns(rows[place], rows[place + 1 :])]
    for place in named:
        spans = sum(bool(cell.strip()) for cell in rows[place]) >= width - 1
        repeated = rows[place] in rows[:place]  # as when two files are pasted together
        if spans and place > wide[0] and not repeated and _ends_preamble(rows[:place], width):
            return place
    above = max((place for place in filled if place < wide[0]), default=wide[0])
    # A row of numbers is data under a short header, unless it is years or the like under a title.
    is_title = extent(rows[above]) == 1 and width > 2
    if not any(map(is_label, rows[wide[0]])) and not is_title and rows[wide[0]][0].strip():
        return above
    return wide[0]


def header_notes(position: int) -> tuple[str, ...]:
    return (f"Skipped {counted(position, 'row')} above the header.",) if position else ()


def _holds_data(rows: Sequence[Row]) -> bool:
    """Whether the first row has a number or date where the next has one too."""
    pairs = zip(rows[0], rows[min(1, len(rows) - 1)], strict=False)
    return any(is_value(above) and is_value(below) for above, below in pairs)


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell.strip()) is not None


def is_label(cell: str) -> bool:
    return cell.strip() not in ("", *MARKERS) and not is_value(cell)


def _names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row is all words, and unlike the values or repeated levels under it."""
    cells = [cell for later in below for cell in later if cell.strip()]
    names = [cell for cell in row if cell.strip()]
    if not all(map(is_label, names)) or set(names) & set(cells):
        return False
    return any(map(is_value, cells)) or len(set(cells)) < len(cells) / 2


def _ends_preamble(above: Sequence[Row], width: int) -> bool:
    """Whether these rows are a preamble: closed by a blank row, or narrower than the table."""
    narrow = all(sum(bool(cell.strip()) for cell in row) < width - (width > 3) for row in above)
    return narrow or not extent(above[-1])
