"""The reader leaves the data as they are, and says so where it does not."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bayescheck import Rate
from bayescheck.cli.flags import build_parser, table_options
from bayescheck.core.errors import InputError
from bayescheck.data import read_table
from bayescheck.data.design import design, restore_design

IDS = ["12345678901234567891", "12345678901234567892"]


def each_label(table, column="g"):
    codes, levels = table.complete([column]).labels(column)
    return [levels[code] for code in codes]


def lines(cells):
    return "g,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10", "1.0", "2.50"],
        ["03", "3", "1.5"],
        ["1e2", "100", "1E2"],
        [*map(str, range(1500)), *IDS, "007"],
        ["Na", "Nat", "Nan", "Null", "Ca"],
        ["Sox2", "SOX2", "Myc", "MYC"],
    ],
    ids=lambda cells: cells[-1],
)
def test_labels_keep_their_text_in_the_fit_and_in_the_saved_run(saved, cells):
    made = design("y ~ (1|g)", saved(lines(cells)))
    frame = pd.read_parquet(io.BytesIO(made.table.frame().to_parquet()))
    for (group,) in (made.groups, restore_design("", read_table(frame), made.coding()).groups):
        assert [group.levels[code] for code in group.codes] == cells


def test_a_level_is_not_missing_in_the_saved_rows(saved):
    made = design("y ~ g", saved(lines(["yes", "no", "None", "maybe"]), where="y < 3"))
    again = restore_design("", read_table(made.table.frame()), made.coding())
    assert len(made.matrix) == 3 and np.array_equal(again.matrix, made.matrix)


def test_labels_with_decimal_commas_and_long_typed_ids(saved):
    assert each_label(saved("g;y\n1,1;2\n1,10;3\n")) == ["1.1", "1.10"]
    for kind in (int, Decimal):
        assert each_label(read_table({"g": list(map(kind, IDS))})) == IDS


@pytest.mark.parametrize(
    ("fitted", "new", "places"),
    [
        (["03", "04"], [4, 3], [1, 0]),
        (["1.50", "2.25"], ["1.5", "\uff12.25"], [0, 1]),
        ([1.5, 2.0], ["1.50", "1.5", "2.0"], [0, 0, 1]),
        (["1.1", "1.2"], ["1.1", "1.10"], [0, -1]),
        (["1.1", "1.10", "1.2"], ["1.10", "1.20"], [1, -1]),
        (["1.1", "1.10", "1.20"], [1.2], [2]),
        (["1.0", "1.1", "1.10"], ["1.0"], [0]),
        (["Sox2", "SOX2", "Myc", "MYC"], ["Myc", "MYC"], [1, 0]),
        (["drug", "Placebo"], ["PLACEBO", "placebo", "Drug"], [1, 1, 0]),
    ],
)
def test_new_rows_find_their_level_where_that_is_clear(fitted, new, places):
    made = design("y ~ (1|g)", read_table({"g": fitted, "y": range(len(fitted))}))
    assert made.groups_of(read_table({"g": new}))[0].codes.tolist() == places


def test_a_number_that_two_levels_spell_is_refused():
    made = design("y ~ C(g)", read_table({"g": ["1.1", "1.10"], "y": [1, 2]}))
    with pytest.raises(InputError, match="several levels"):
        made.apply(read_table({"g": [1.1]}))


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["Placebo", "PLACEBO", "Placebo", "x"], "'PLACEBO' as 'Placebo'"),
        (["yes", "Y", "yes", "no"], "'Y' as 'yes'"),
        (["9", "9.0", "10"], "'9.0' as '9'"),
        (["a", "b", "NA", "?"], "(written 'NA' and '?')"),
        (["a", '"NA"'], "'NA' as text"),
    ],
)
def test_merges_and_drops_name_the_spellings(saved, cells, note):
    assert note in " ".join(design("y ~ C(g)", saved(lines(cells))).table.notes)


def test_quotes_make_na_a_level_only_among_words(saved):
    table = saved('"g","x","ok"\n"EU","1.5","yes"\n\n"NA","NA","NA"\nNA,"2","no"\n"","3","no"\n')
    assert each_label(table) == ["EU", "NA"]
    assert table.complete(["x"]).numbers("x").tolist() == [1.5, 2, 3]
    assert table.complete(["ok"]).binary("ok")[0].tolist() == [True, False, False]
    assert each_label(saved('g,y\nEU,1\n"NA",2\n', missing="NA")) == ["EU"]
    assert each_label(saved("g,y\nEU,1\nNA,2\n,3\n", missing="")) == ["EU", "NA"]


@pytest.mark.parametrize("cells", [["EU", "NA", None], ["EU", "NA", np.nan, pd.NaT]])
def test_a_frame_has_its_own_missing_values(cells):
    for column in (cells, pd.Series(cells, dtype=object), pd.Categorical(cells)):
        assert each_label(read_table({"g": column})) == ["EU", "NA"]


def test_typed_numbers_are_not_parsed_again(saved, workbook):
    cells = [1.234, 2, "1.000,5", None]
    book = workbook(data=[["x", "n"], *([cell, 1] for cell in cells)])
    for table in (read_table({"x": cells}, decimal="comma"), saved(book)):
        assert table.complete(["x"]).numbers("x").tolist() == [1.234, 2, 1000.5]
    with pytest.raises(InputError, match=r"row 2.*decimal="):
        read_table({"x": [1.5, "1,234"]}).numbers("x")


PEOPLE = {
    "age": [17, 18, 9999, 40, None, 70],
    "arm": ["a", "b", "a", "Unknown", "b", "c & d"],
    "or": [0.5, -99.0, 1.5, 2.5, 3.5, 4.5],
    "ok": [True, False, True, True, False, False],
    "day": [dt.datetime(2024, 1, day) for day in range(1, 7)],
    "row": range(6),
}


@pytest.fixture(params=["mapping", "polars", "csv", "european", "parquet", "xlsx"])
def people(request, saved, workbook):
    frame = pd.DataFrame(PEOPLE)
    return lambda **options: {
        "mapping": lambda: read_table(PEOPLE, **options),
        "polars": lambda: read_table(pl.DataFrame(PEOPLE), **options),
        "csv": lambda: saved(frame.to_csv(), **options),
        "european": lambda: saved(frame.to_csv(sep=";", decimal=","), **options),
        "parquet": lambda: saved(frame.to_parquet(), **options),
        "xlsx": lambda: saved(
            workbook(data=[list(PEOPLE), *zip(*PEOPLE.values(), strict=True)]), **options
        ),
    }[request.param]()


def test_missing_and_where_for_every_source(people):
    table = people(missing=[9999, "-99", "unknown", "2024-01-06"]).complete(PEOPLE)
    assert table.numbers("row").tolist() == [0]
    assert "(written '9999" in " ".join(table.notes)
    table = people(missing=9999, where="age >= 18 & day < '2024-01-06' & !ok | arm == 'c & d'")
    assert (table.numbers("row").tolist(), table.rows_dropped) == ([1, 5], 4)
    table = read_table(people(), missing="9999", where="age > 20")
    assert table.numbers("row").tolist() == [3, 5]


def test_a_marker_matches_its_own_value_only(saved):
    table = saved("x;y\n99.000;0,5\n99,000;1\n990;2\n", missing=99)
    assert table.complete(["x"]).numbers("x").tolist() == [99_000, 990]
    cells = ["Na", "NA", "(n.d.) #1", "(nada) #1"]
    for column in (cells, pd.Categorical(cells)):
        assert each_label(read_table({"g": column}, missing=cells[1:3])) == ["Na", "(nada) #1"]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("18 <= age < 70", [1, 3]),
        ("age > 50 or arm == 'b'", [1, 2, 4, 5]),
        ("not age > 50", [0, 1, 3]),
        ("!(age > 50 && ok)", [0, 1, 3, 4, 5]),
        ("arm in ('a', 'b') and not ok", [1, 4]),
        ('arm %in% c("a")', [0, 2]),
        ("age not in [17, 18]", [2, 3, 5]),
        ("ok == TRUE and log(age) > 3", [2, 3]),
        ("or > 2 and row %% 2 == 1", [3, 5]),
    ],
)
def test_conditions(where, rows):
    assert read_table(PEOPLE, where=where).numbers("row").tolist() == rows


def test_a_condition_tells_long_ids_apart(saved):
    assert saved(lines(IDS), where=f"g != {IDS[0]}").numbers("y").tolist() == [1]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("arm == b", "text goes in quotes"),
        ("arm = 'b'", "=="),
        ("arm == 'e'", "no level of 'arm'"),
        ("arm > 1", "row 1, column 'arm'"),
        ("age + 1", "not a condition"),
        ("age", "two levels"),
        ("age < 0", "no row meets"),
        ("open('x')", "no formula function"),
        ("", "cannot read"),
    ],
)
def test_bad_conditions(where, message):
    with pytest.raises(InputError, match=message):
        read_table(PEOPLE, where=where)


def test_the_flags_may_be_repeated():
    words = [
        "rate",
        "--missing",
        "-99",
        "--missing=9999",
        "--where=age > 17",
        "--where=ok | or > 4",
    ]
    table = read_table(PEOPLE, **table_options(build_parser().parse_args(words)))
    assert table.numbers("row").tolist() == [3, 5]


RATED = [["rating", "x"], ["Good", 7.5], ["Poor", 2.1], ["Good", 8.3], ["Fair", 4.0]]


@pytest.mark.parametrize(
    ("closing", "rows"),
    [
        ([["Average", 5.1]], 5),
        ([["Average", 5]], 5),  # the mean when rounded, as many a score would be
        ([["Average", 5.475]], 4),
        ([["Mean", 5.48]], 4),
        ([["Total", 21.9]], 4),
        ([["Total", 19.9]], 4),  # out of date
        ([["Total", 6.2]], 5),
        ([["Total", 21.9], ["Average", 5.475]], 4),
        ([["Average", 5.1], ["Total", 27]], 5),
    ],
    ids=str,
)
def test_a_closing_row_is_data_unless_its_numbers_sum_up_the_rest(saved, workbook, closing, rows):
    text = "".join(f"{label},{x}\n" for label, x in RATED + closing)
    european = text.replace(",", ";").replace(".", ",")
    for content in (text, european, workbook(data=RATED + closing)):
        table = saved(content)
        assert table.numbers("x").tolist() == [x for _, x in (RATED + closing)[1 : rows + 1]]
        assert repr(closing[0][0]) in " ".join(table.notes)


def test_a_header_of_years_under_a_title(saved):
    for title in ("Yields\n", "Yields,,\n,,\n"):
        assert saved(f"{title}2001,2002,2003\n1.5,2,3\n4,5,6\n").numbers("2001")[0] == 1.5


@pytest.mark.parametrize("cells", [["9:30", "10:15"], ["01/02/2024", "03/04/2024"]])
def test_clock_times_and_unclear_dates_are_levels_only_on_request(cells):
    table = read_table({"y": [1, 2], "t": cells})
    with pytest.raises(InputError, match=r"C\(t\)"):
        design("y ~ t", table)
    assert len(design("y ~ C(t)", table).names) == 2


def test_one_level_against_several():
    def events(cells, success):
        return Rate({"t": [1] * len(cells), "y": cells}, waits="t", event="y", success=success)

    assert events(["AA", "Aa", "aa", "b", "c"], "aa").events.count == 1
    assert events(["A", "a"], "a").events.counts.tolist() == [False, True]
    for third, message in (("NA", "missing="), ("Y", "may mean 'yes'")):
        with pytest.raises(InputError, match=f"row 3.*{message}"):
            events(["yes", "maybe", third], "yes")
    with pytest.raises(InputError, match="success="):
        events([0, 1, 2], None)


AGES = list(range(20, 70))


@pytest.mark.parametrize(
    ("values", "remark"),
    [
        ([*AGES, 999], "999 in row 51,"),
        ([-999, *AGES, 9998, 9999], "-999, 9998 and 9999 in rows 1, 52 and 53"),
        ([*AGES, *[9999] * 20], "and 10 more"),
        ([*AGES, 4500], "4500 in row 51"),
        ([-99, *(1000 * age**2 for age in AGES)], "-99 in row 1"),
        ([0, 1, 1, 0, 99], "99 in row 5"),
        ([*np.linspace(0, 1, 50_000), 999.9], "999.9 in row 50001"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_far_values_are_named(values, remark):
    assert remark in read_table({"x": values}).remarks(["x"])[0]


@pytest.mark.parametrize("size", [10, 30, 300])
def test_skewed_data_seldom_get_a_remark(size):
    rng = np.random.default_rng(1)
    draws = [
        lambda: rng.lognormal(0, 1.5, size),
        lambda: rng.exponential(20, size).round(),
        lambda: rng.negative_binomial(0.3, 0.02, size),
        lambda: rng.standard_t(3, size),
        lambda: rng.choice([0, 1, 10, 100, 1000], size),
    ]
    table = read_table({f"x{i}": draws[i % 5]() for i in range(500)})
    assert len(table.remarks(table.columns)) <= 5
