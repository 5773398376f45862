import datetime as dt
import io
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest

from bayescheck.core import limits
from bayescheck.core.errors import InputError
from bayescheck.data import read_table

COLUMNS = {
    "x": [0.5, None, 2.0],
    "ok": [True, False, False],
    "g": ["b", "a", "a"],
    "day": [dt.datetime(1970, 1, day) for day in (2, 3, 4)],
}


@pytest.fixture(params=["mapping", "pandas", "polars", "csv", "parquet", "xlsx", "stdin"])
def table(request, saved, workbook, monkeypatch):
    frame = pd.DataFrame(COLUMNS)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv().encode())))
    rows = [["Title"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
    return {
        "mapping": lambda: read_table(COLUMNS),
        "pandas": lambda: read_table(frame.set_index("day")),
        "polars": lambda: read_table(pl.DataFrame(COLUMNS)),
        "csv": lambda: saved(frame.to_csv()),
        "parquet": lambda: saved(frame.to_parquet(), "data.parquet"),
        "xlsx": lambda: saved(workbook(data=rows, notes=[["Read me"], ["Thanks"]]), "data.xlsx"),
        "stdin": lambda: read_table("-"),
    }[request.param]()


def test_every_source_gives_the_same_columns(table):
    assert (sorted(table.columns), len(table)) == (sorted(COLUMNS), 3)
    table = table.complete(COLUMNS)
    assert table.numbers("x").tolist() == [0.5, 2]
    assert table.binary("ok")[0].tolist() == [True, False]
    assert table.labels("g")[1] == ("a", "b")
    assert table.times("day").tolist() == [86400, 3 * 86400]
    assert table.rows_dropped == 1
    assert read_table(table) is table


def test_several_sheets_ask_for_a_choice(saved, workbook):
    book = workbook(first=[["x", "y"], [1, 2]], second=[["x", "y"], [3, 4], [True, 5]])
    with pytest.raises(InputError, match="sheet="):
        saved(book)
    with pytest.raises(InputError, match="did you mean 'second'"):
        saved(book, sheet="secnd")
    assert saved(book, sheet="1").numbers("y").tolist() == [2]
    with pytest.raises(InputError, match="row 3, column 'x': 'True'"):
        saved(book, sheet="Second").numbers("x")


def test_later_edits_to_a_frame_do_not_reach_the_table():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    table = read_table(frame)
    frame.loc[0, "x"] = 9
    table.numbers("x")[1] = 9
    assert table.numbers("x").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("no such file.csv", {}, "no such file or directory"),
        ([1, 2], {}, "not a list"),
        ({"x": [1], "y": [1, 2]}, {}, "one length"),
        ({"x": pd.to_timedelta([1], "s")}, {}, "convert them to numbers"),
        ({"x": [1]}, {"decimal": "dot"}, "point or comma"),
        ({"x": [1]}, {"timezone": "Europe/Pariss"}, "did you mean 'Europe/Paris'"),
    ],
)
def test_bad_sources_and_options(given, options, message):
    with pytest.raises(InputError, match=message):
        read_table(given, **options).numbers("x")


@pytest.mark.parametrize("content", [b"PK\x03\x04 cut short", b"PAR1\x15 cut short"])
def test_a_damaged_file_is_named_as_such(saved, content):
    with pytest.raises(InputError, match="damaged"):
        saved(content)


def test_too_many_rows(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(InputError, match="3 rows, and the limit is 2"):
        read_table(COLUMNS).complete(["x"])


def test_reading_does_not_import_the_formula_library():
    code = "import sys, bayescheck.data; print('formulaic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
