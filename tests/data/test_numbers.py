import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.core.errors import InputError
from bayescheck.data import read_table


def numbers(cells, **options):
    return read_table({"x": cells}, **options).numbers("x").tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,435", "1,234"], [0.435, 1.234]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.234", "2.000"], [1.234, 2]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567.5"], [1234567.5]),
        (["−2", " +1e-9 ", ".5", "007"], [-2, 1e-9, 0.5, 7]),
    ],
)
def test_spellings(cells, expected):
    assert numbers(cells) == expected


@pytest.mark.parametrize(
    "content", ['x,n\n"1,234",1\n5,2\n', "x;n\n1,234;1\n5;2\n", "x;n\n1.234;1\n"]
)
def test_a_mark_in_doubt_asks_for_the_flag(saved, content):
    with pytest.raises(InputError, match=r"row 2, column 'x'.*decimal="):
        saved(content).numbers("x")
    either = {saved(content, decimal=mark).numbers("x")[0] for mark in ("point", "comma")}
    assert either == {1.234, 1234}


def test_the_other_columns_settle_the_mark(saved):
    table = saved("x;y;z\n1,234;1.234;0,5\n")
    assert [table.numbers(column)[0] for column in "xy"] == [1.234, 1234]


@pytest.mark.parametrize("stray", ["about 3", "inf", "1e999", "#DIV/0!", "<0.5", "3,5", "2²"])
def test_a_stray_cell_is_refused_by_row(stray):
    table = read_table({"x": ["1.5", stray, "2.5"]})
    assert table.is_numeric("x")
    with pytest.raises(InputError, match="row 2, column 'x'"):
        table.numbers("x")


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
)
def test_grouped_numbers_read_back(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert numbers(cells) == [n / 100 for n in cents]


def test_an_odd_column_does_not_change_the_mark_of_another(saved):
    assert saved('x,visits\n1.234,"1,2"\n').numbers("x").tolist() == [1.234]
    with pytest.raises(InputError, match="decimal="):
        saved("x;version\n1,234;1.2\n").numbers("x")
