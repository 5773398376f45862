import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.core.errors import InputError
from bayescheck.data import read_table


def column(cells):
    return read_table({"y": cells})


def test_names_forgive_case_and_spaces_and_suggest_otherwise():
    table = read_table({"Waiting time": [1], "n": [1], "N": [2]})
    assert [table.resolve(name) for name in (" waiting_TIME", "N")] == ["Waiting time", "N"]
    with pytest.raises(InputError, match="did you mean 'Waiting time'"):
        table.resolve("wating time")


def test_only_the_columns_in_use_drop_rows():
    table = read_table({"x": ["1", "NA", "3", " n/a", "-", ""], "note": [None] * 6})
    used = table.complete(["x"])
    assert (used.columns, used.numbers("x").tolist(), used.rows_dropped) == (("x",), [1, 3], 4)
    assert used.notes == (
        "Dropped 4 rows with no value in column 'x' (written 'NA', 'n/a' and '-').",
    )
    with pytest.raises(InputError, match="no row has a value in column 'note'"):
        table.complete(["x", "note"])


def test_rows_keep_their_numbers_through_subsets():
    table = column([1, None, 2, -3, -4, -5]).complete(["y"]).take(slice(1, None))
    with pytest.raises(InputError) as error:
        table.require(table.numbers("y") >= 0, "y", "a wait cannot be negative")
    assert str(error.value) == (
        "data frame, row 4, column 'y': '-3', a wait cannot be negative "
        "(also row 5: '-4', and 1 more)"
    )


def test_fractional_counts_name_the_first_two_rows():
    with pytest.raises(InputError, match=r"row 1, column 'y': '0\.2'.*row 2: '1\.7'\)"):
        column([0.2, 1.7, 3.0]).counts("y")


@pytest.mark.parametrize(
    ("cells", "level"),
    [
        ([1, 0, 1], "1"),
        (["1.0", "0", "1"], "1"),
        ([True, False, True], "True"),
        (["Yes", "No", "Yes"], "Yes"),
        ([" yes ", "NO", "yes"], "yes"),
        (["T", "f", "TRUE"], "T"),
        (pd.Categorical(["y", "n", "y"], ["y", "n"]), "y"),
    ],
)
def test_yes_and_no_in_any_spelling(cells, level):
    values, modelled = column(cells).binary("y")
    assert (values.tolist(), modelled) == ([True, False, True], level)
    assert column(cells).binary("y", "no")[0].tolist() == [False, True, False]


@pytest.mark.parametrize(("cell", "total"), [(1, 40), (0, 0), ("no", 0)])
def test_outcomes_that_are_all_alike_are_valid(cell, total):
    assert column([cell] * 40).binary("y")[0].sum() == total


@pytest.mark.parametrize(
    ("cells", "success"),
    [([2, 1, 2], "2"), ([1, 2, 1], "1"), (["dead", "alive", "Dead "], "DEAD"), (list("TNT"), "t")],
)
def test_other_codings_ask_for_success(cells, success):
    with pytest.raises(InputError, match="which level means an event with success="):
        column(cells).binary("y", meaning="an event")
    assert column(cells).binary("y", success)[0].tolist() == [True, False, True]


def test_success_must_be_a_level_though_a_group_may_lack_it():
    table = column(["dead", "alive"])
    assert table.take(np.array([1])).binary("y", "dead")[0].tolist() == [False]
    with pytest.raises(InputError, match="did you mean 'dead'"):
        table.binary("y", "ded")


def test_a_third_level_is_refused_by_row():
    with pytest.raises(InputError, match="row 1, column 'y': 'maybe'"):
        column(["maybe", "yes", "no", "yes", "no"]).binary("y")


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["site 10", "Site 2", "a"], ("a", "Site 2", "site 10")),
        (["10", "9.0", "9", "-1"], ("-1", "9", "10")),
        (["007", "7", "12345678901234567891"], ("007", "7", "12345678901234567891")),
        (["Placebo", "PLACEBO", "Placebo", "drug"], ("drug", "Placebo")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["caf\u00e9", "cafe\u0301"], ("café",)),
        (["None", "Low", "-"], ("-", "Low", "None")),
        (["<script>", "$x$", "=SUM(A1)"], ("$x$", "<script>", "=SUM(A1)")),
        (["2 Jan 2024", "2024-01-01"], ("2024-01-01", "2024-01-02")),
        (pd.Categorical(["high", "low"], ["low", "mid", "high"]), ("low", "high")),
    ],
)
def test_levels(cells, levels):
    assert column(cells).labels("y")[1] == levels


def test_a_complete_table_can_go_to_another_process_without_the_rest(saved):
    copy = pickle.dumps(saved("x,name\n1,Alice\n2,Bob\n").complete(["x"]))
    assert pickle.loads(copy).numbers("x").tolist() == [1, 2]
    assert b"Alice" not in copy


def readings(table):
    """What each accessor gives, with None for a refusal."""
    for accessor in ("numbers", "counts", "times", "labels", "binary", "is_numeric"):
        try:
            yield getattr(table, accessor)("y")
        except InputError:
            yield None


POOLS = [
    ["1,234", "0,5", "7", "NA"],
    ["1", "0", "1,0", ""],
    ["007", "12", "12345678901234567891"],
    ["Yes", " no", "YES", "n", "-"],
    ["Placebo", "placebo", "Group A", "None", "NA"],
    ["03/04/2024", "13/04/2024 10:30:01.25", "2024-10-27 02:30+01:00", ""],
]


@given(st.sampled_from(POOLS).flatmap(lambda pool: st.lists(st.sampled_from(pool))), st.booleans())
def test_a_saved_frame_reads_back_the_same_without_options(cells, categorical):
    cells = [*cells, "7"] if set(cells) <= {"", "NA", "-"} else cells
    if categorical and not any(map(str.isdigit, "".join(cells))):
        cells = pd.Categorical(cells, sorted(set(cells), reverse=True))
    table = read_table({"y": cells}, decimal="comma", dates="dmy", timezone="Europe/Paris")
    table = table.complete(["y"])
    again = read_table(pd.read_parquet(io.BytesIO(table.frame().to_parquet())))
    np.testing.assert_equal(list(readings(again)), list(readings(table)))


def test_padding_with_nul_does_not_make_a_new_level():
    assert read_table({"g": ["North", "North\0", "South"]}).labels("g")[1] == ("North", "South")
