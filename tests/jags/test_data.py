import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from jags.oracle import dump, log_density
from scipy import stats

from bayescheck.errors import InputError
from bayescheck.jags import from_jags, read_data
from bayescheck.jags.rdump import read_dump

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
    np.testing.assert_equal(read_data(written(tmp_path, "data.txt", text)), expected)


def test_json_runs_along_the_rows_and_null_is_missing(tmp_path):
    path = written(tmp_path, "data.json", '{"M": [[1, null], ["NA", true]], "about": "text"}')
    np.testing.assert_equal(read_data(path), {"M": [[1, np.nan], [np.nan, 1]]})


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
        read_data(tmp_path / "absent.json")
