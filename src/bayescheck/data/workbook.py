"""Excel and OpenDocument workbooks, read by calamine."""

import io

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bayescheck.core.errors import InputError, option
from bayescheck.data import layout, totals
from bayescheck.data.frames import to_cells
from bayescheck.data.options import Options
from bayescheck.data.source import Cells, Source
from bayescheck.data.words import find, tidy


def read_workbook(name: str, raw: bytes, options: Options) -> Source:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheet = _choose_sheet(name, workbook, options.sheet)
        cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
    except CalamineError as error:
        raise InputError(
            f"{name} is damaged, too large or not a workbook: {tidy(str(error))}"
        ) from None
    grid = cells.to_python(skip_empty_area=False)

    head = [_texts(row) for row in grid[: layout.HEAD_ROWS]]
    position = layout.find_header(name, head, options.header_row)
    notes = (f"Read the sheet {sheet!r}.",) * (len(workbook.sheet_names) > 1)
    notes += layout.header_notes(position)
    body = [row for row in range(position + 1, len(grid)) if any(v != "" for v in grid[row])]
    closing: list[int] = []
    while body and totals.label(_texts(grid[body[-1]]), head[position + 1 : body[-1]]):
        closing.insert(0, body.pop())

    def fetch(positions: list[int]) -> Cells:
        columns = ([grid[row][place] for row in body] for place in positions)
        arrays = [to_cells([None if v == "" else v for v in column]) for column in columns]
        # People type NA into a sheet for a missing value, as they do in a text file.
        arrays = [raw._replace(quoted=False) for raw in arrays]
        return Cells(arrays, np.array(body, np.intp) + 1, notes)

    header = [tidy(cell) for cell in head[position]]
    source = Source(name, header, fetch, options, points_in_doubt=True)
    kept, said = totals.sort_out([grid[row] for row in closing], source)
    body += closing[:kept]
    notes += said
    return source


def _choose_sheet(name: str, workbook: CalamineWorkbook, given: str | int | None) -> str:
    """The sheet given by name or number, or else the only visible one that holds a table."""
    names = workbook.sheet_names
    if given is not None:
        by_number = {str(number): sheet for number, sheet in enumerate(names, 1)}
        if str(given) in by_number and str(given) not in names:
            return by_number[str(given)]
        return find(f"sheet in {name}", str(given), names)
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) > 1:
        sheets = [workbook.get_sheet_by_name(sheet, load_merged_cells=False) for sheet in visible]
        tall = [sheet for sheet in sheets if sheet.height > 1]
        visible = [sheet.name for sheet in [sheet for sheet in tall if sheet.width > 1] or tall]
    if len(visible) > 1:
        listed = ", ".join(map(repr, visible[:12]))
        raise InputError(f"{name} has several sheets ({listed}); choose one with {option('sheet')}")
    return (visible or names)[0]


def _texts(row: list) -> layout.Row:
    return [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in row]
