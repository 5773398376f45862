from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from jags.examples import EXAMPLES
from jags.oracle import log_density
from scipy import stats

from bayescheck.cli.flags import build_parser
from bayescheck.cli.model_file import read_model
from bayescheck.core.errors import InputError
from bayescheck.jags import from_jags
from bayescheck.jags.data import numeric
from bayescheck.jags.rdump import read_dump
from benchmarks.real_jags import dump

CASES = Path(__file__).parents[1] / "cases" / "jags"
COUNTS = {
    "missing data": {"x": 2, "y": 2, "k": 3},
    "mixture": {"z": 2, "y": 6},
    "censoring": {"t": 1, "side": 4, "above": 5, "y": 1},
}
MODEL = "model { m ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dnorm(m, n) } }"


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@given(arrays(float, array_shapes(max_dims=3), elements=st.floats(allow_infinity=False)))
def test_a_dump_reads_back(array):
    np.testing.assert_array_equal(read_dump(dump({"x": array}))["x"], array)


def test_the_forms_that_r_writes(tmp_path):
    text = """# arrays run down the columns
    `M` <-
    structure(1:6, dim = 2:3, dimnames = list(c("a", "b"), NULL))
    "old" <- structure(c(1, 2, 3, 4), .Dim = as.integer(c(2, 2))); n = 3L
    x.y <- c(first = -1e-2, NA, TRUE, NA_real_, -Inf)
    .RNG.name <- "base::Wichmann-Hill"
    """
    expected = {
        "M": [[1, 3, 5], [2, 4, 6]],
        "old": [[1, 3], [2, 4]],
        "n": 3,
        "x.y": [-0.01, np.nan, 1, np.nan, -np.inf],
    }
    np.testing.assert_equal(numeric(written(tmp_path, "data.txt", text)), expected)


def test_json_runs_along_the_rows_and_null_is_missing(tmp_path):
    path = written(tmp_path, "data.json", '{"M": [[1, null], ["NA", true]], "about": "text"}')
    np.testing.assert_equal(numeric(path), {"M": [[1, np.nan], [np.nan, 1]]})


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("kind", ["file", "frame"])
def test_a_table_supplies_its_number_of_rows_and_keeps_its_gaps(tmp_path, kind):
    path = written(tmp_path, "data.csv", "name,y\na,1.5\nb,NA\nc,2\n")
    model = from_jags(MODEL, path if kind == "file" else pd.read_csv(path), inits={"y": [0, 1, 0]})
    expected = stats.norm.logpdf(0) + stats.norm(0, 3**-0.5).logpdf([1.5, 1, 2]).sum()
    assert log_density(model) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"y": [1,\n 2}', "line 2, column 3"),
        ("a.json", "[1, 2]", "expected one JSON object"),
        ("a.json", '{"y": [[1, 2], [3]]}', "y: expected a number, or a rectangular array"),
        ("a.R", "y <- c(1, 2", "ends too soon"),
        ("a.R", 'N <- 1\ny <- system("ls")', r"y: line 2, column 6: system\(\) is not part"),
        ("a.R", "y <- structure(1:5, .Dim = c(2, 3))", "5 values do not fill"),
        ("a.txt", "list(y = c(1, 2))", "WinBUGS"),
        ("a.csv", "y,x\n1,1\n2,1\nthree,1\n", "row 4, column 'y'"),
    ],
)
def test_bad_data_is_refused_with_its_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        from_jags(MODEL, written(tmp_path, name, text))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        numeric(tmp_path / "absent.json")


def command(folder, model, data, *flags):
    """The problem that `bayescheck run` makes of two files, each a name and its text."""
    words = ["run", written(folder, *model), "--data", written(folder, *data), *flags]
    return read_model(build_parser().parse_args(list(map(str, words))))


LINE = (
    "line.jags",
    "model { b ~ dnorm(0, 1); for (i in 1:N) { y[i] ~ dnorm(b * x[i], 1) } }",
)


def test_a_column_is_not_data_for_a_node_that_differs_in_case():
    model = from_jags((CASES / "case_column.jags").read_text(), CASES / "case_column.csv")
    assert model.bayescheck.observed == {"y": 5}
    assert model.bayescheck.notes == [
        "N was taken to be the number of rows, 5.",
        "'MU' in the data was not used: the node mu is spelled differently, and stays unknown.",
    ]


def test_an_outcome_that_differs_in_case_is_not_left_unobserved(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv: 'Y' is not data for the node y"):
        command(tmp_path, LINE, ("a.csv", "x,Y\n1,2\n3,4\n"))


def test_a_name_that_the_model_does_not_define_may_differ_in_case(tmp_path):
    problem = command(tmp_path, LINE, ("a.csv", "X,y,n,I\n1,2,7,a\n3,4,7,b\n"))
    assert problem.description.notes == [
        "Column 'X' was used as x.",
        "N was taken to be the number of rows, 2.",
    ]


@pytest.mark.usefixtures("uncompiled")
def test_table_flags_apply_and_the_reading_is_told(tmp_path):
    table = "a.csv", "x;y;site\n1,5;2,5;a\n2,5;-99;a\n3,5;7,5;b\n0,5;1,5;a\n"
    problem = command(tmp_path, LINE, table, "--missing", "-99", "--where", "site == 'a'")
    assert problem.description.facts == ["y has 2 observed values."]
    notes = " ".join(problem.description.notes)
    for words in ("site == 'a'", "decimal comma", "'-99' stood for no value", "rows, 3."):
        assert words in notes
    assert problem.outcome.y.tolist() == [2.5, 1.5]
    with pytest.raises(InputError, match=r"header_row= is for a table, and a\.json is not one"):
        command(tmp_path, LINE, ("a.json", '{"N": 1}'), "--header-row", 2)


def test_an_outcome_that_sizes_its_own_loop_is_asked_for():
    with pytest.raises(InputError, match="y is not in the data"):
        from_jags(Path("models/poisson.jags").read_text(), {"x": [1, 2], "exposure": [1, 1]})


def test_a_gap_is_refused_by_its_file_and_row(capsys):
    status, _, err = run(capsys, "run", CASES / "gap.jags", "--data", CASES / "gap.csv")
    assert status == 2
    assert "gap.csv, row 2, column 'hours': no value" in err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "y,n,g\n1,3,1\n4,3,1\n", "a.csv, row 3, column 'y': '4'.* cannot produce"),
        ("a.csv", "y,n,g\n1,3,1\n0,-3,1\n", "a.csv, row 3, column 'n': '-3'.* whole number"),
        ("a.csv", "y,n,g\n1,3,1\n1,3,0\n", "a.csv, row 3, column 'g': '0'.* out of the range"),
        ("a.csv", "y,n,g\n1,3,1.5\n1,3,1\n", "a.csv, row 2, column 'g': '1.5'.* whole number"),
        ("a.csv", "y,n,g\n1,3,1\n1,3,\n", "a.csv, row 3, column 'g': no value"),
        ("a.csv", "y,g\n1,1\n1,1\n", "a.csv does not suit .* n is not in the data"),
        (
            "a.json",
            '{"N": 2, "y": [1, 1], "n": [3, null], "g": [1, 1]}',
            r"a.json .* n\[2\] has no",
        ),
    ],
)
def test_data_that_does_not_suit_the_model_is_refused_with_its_place(tmp_path, name, text, message):
    model = "model { p[1] ~ dbeta(1, 1); for (i in 1:N) { y[i] ~ dbin(p[g[i]], n[i]) } }"
    with pytest.raises(InputError, match=message):
        from_jags(model, written(tmp_path, name, text))


def test_observed_values_are_counted_however_they_enter_the_likelihood():
    counts = {name: from_jags(*EXAMPLES[name][:2]).bayescheck.observed for name in COUNTS}
    assert counts == COUNTS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"g": [0, 1], "x": [1.5, 2], "gap": [1, null], "label": ["a", "b 1"]}'),
        ("a.R", 'g <- c(0, 1); x <- c(1.5, 2); gap <- c(1, NA); label <- c("a", "b 1")'),
        ("a.csv", "g,x,gap,label\n0,1.5,1,a\n1,2,,b 1\n"),
    ],
)
def test_a_python_model_gets_each_value_in_its_own_type(tmp_path, name, text):
    code = """import pymc as pm
def model(g, x, gap, label):
    with pm.Model() as m:
        pm.Normal("a")
    m.given = g, x, gap, label
    return m"""
    g, x, gap, label = command(tmp_path, ("m.py", code), (name, text)).pymc_model().given
    assert [values.dtype.kind for values in (g, x, gap)] == ["i", "f", "f"]
    np.testing.assert_equal([g, x, gap], [[0, 1], [1.5, 2], [1, np.nan]])
    assert label.tolist() == ["a", "b 1"]
