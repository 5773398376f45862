import io
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.core import limits
from bayescheck.core.errors import InputError
from bayescheck.data import read_table
from bayescheck.data.design import design

rng = np.random.default_rng(1)
N = 120
FRAME = pd.DataFrame(
    {
        **{name: rng.uniform(1, 2, N) for name in "yxz"},
        "g": rng.choice(["Control", "Group A", "Group B"], N),
        "h": rng.choice(["no", "yes"], N),
        "k": rng.integers(0, 2, N),
        "id": [f"p{row}" for row in range(N)],
    }
)
TABLE = read_table(FRAME)


def test_names_terms_and_margins():
    made = design("log(y) ~ x*g + I(x^2) + I(x**3)", TABLE)
    assert made.names == (
        *("Intercept", "x", "g[Group A]", "g[Group B]", "I(x^2)", "I(x**3)"),
        *("x:g[Group A]", "x:g[Group B]"),
    )
    assert made.terms["g"] == (2, 3)
    assert made.margins == ((), (), (), (), (1,), (1, 4), (1, 2), (1, 3))
    assert (made.response, made.response_column, made.predictors) == ("log(y)", None, ("x", "g"))
    assert made.table.columns == ("y", "x", "g")
    assert made.notes == ("The baseline level of 'g' is 'Control'.",)
    np.testing.assert_array_equal(made.response_values(), np.log(FRAME.y))
    np.testing.assert_array_equal(made.matrix[:, 4], FRAME.x**2)
    np.testing.assert_array_equal(made.matrix[:, 7], FRAME.x * (FRAME.g == "Group B"))


@given(
    terms=st.lists(
        st.lists(st.sampled_from(["x", "g", "h", "C(k)", "poly(z, 2)"]), min_size=1, max_size=3),
        min_size=1,
        max_size=4,
    ),
    intercept=st.sampled_from("01"),
)
def test_the_matrix_spans_what_formulaic_builds(terms, intercept):
    formula = f"y ~ {intercept} + {' + '.join(map(':'.join, terms))}"
    ours, theirs = design(formula, TABLE).matrix, formulaic.model_matrix(formula, FRAME).rhs
    assert ours.shape == theirs.shape
    rank = np.linalg.matrix_rank
    assert rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 1", ("Intercept",)),
        ("y ~ -1 + h", ("h[no]", "h[yes]")),
        ("y ~ . - id - g + (1|h)", ("Intercept", "x", "z", "k")),
        ("y ~ (x + z)^2", ("Intercept", "x", "z", "x:z")),
        ("Y ~ C(h, ref='Yes')", ("Intercept", "C(h, ref='Yes')[no]")),
    ],
)
def test_formula_language(formula, names):
    made = design(formula, TABLE)
    assert (made.names, made.has_intercept) == (names, "Intercept" in names)


# From R: (1:8) %*% model.matrix(formula, data)
R_COLUMNS = {
    "bs(x, degree=1)": [36, 18.3],
    "bs(x, degree=2)": [36, 10.32, 13.14],
    "bs(x, df=4, degree=1)": [36, 3.5057, 11.2421, 6.3143, 7.2857],
    "I(x > 0):z": [36, 21, 141],
    "z + I(x > 0):z": [36, 162, 141],
    "0 + I(x > 0)": [12, 24],
    'I(g == "a"):z': [36, 141, 21],
    "I(x > 0 & !(z > 2))": [36, 2],
    'I(g %in% c("a", "c"))': [36, 21],
    "I(z %% 2)": [36, 18],
    "x + (z - 1)": [19.5, 162],
    "(x + z - 1)^2": [19.5, 162, 214.5],
    "x*(g + 0)": [19.5, 12, 15, 9, 12, 24],
    "x - (z - 1)": [36, 19.5],
    "0 + x + 1": [36, 19.5],
    "(1 + x):z": [36, 214.5],
    "(1 + x)*z": [36, 19.5, 162, 214.5],
    "x %in% g": [36, -16.5, 12, 24],
    "g/x - 1": [12, 15, 9, -16.5, 12, 24],
    "as.factor(g)": [36, 15, 9],
}


@pytest.mark.parametrize("terms", R_COLUMNS)
def test_the_matrix_is_that_of_r(terms):
    x, z = [-1.5, 0.5, 2, -0.25, 1, 3, -2, 0.75], [3, 1, 4, 1, 5, 9, 2, 6]
    made = design(f"y ~ {terms}", read_table({"y": z, "x": x, "z": z, "g": list("abcabcab")}))
    assert np.arange(1, 9) @ made.matrix == pytest.approx(R_COLUMNS[terms], abs=1e-4)


def test_a_condition_names_its_levels_only_where_both_have_a_column():
    made = design("y ~ I(x > 1.5) + I(x > 1.5):z", TABLE)
    assert made.names[1:] == ("I(x > 1.5)", "I(x > 1.5)[False]:z", "I(x > 1.5)[True]:z")


def test_a_variable_crossed_with_itself_gets_a_remark():
    assert design("y ~ x:x", TABLE).remarks == (
        "In a formula x:x is only x; its square is I(x^2).",
    )


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x^2 + 1)", 1 - FRAME.x**2),
        ("scale(log(x))", (np.log(FRAME.x) - np.log(FRAME.x).mean()) / np.log(FRAME.x).std()),
        ("I((x > 1.5) * z)", (FRAME.x > 1.5) * FRAME.z),
        ("I(g != 'Control')", FRAME.g != "Control"),
    ],
)
def test_transforms(term, expected):
    np.testing.assert_allclose(design(f"y ~ {term}", TABLE).matrix[:, 1], expected, atol=1e-12)


def test_awkward_column_names_keep_distinct_labels():
    names = ["1b", "chain", "dose (mg/kg)", "<script>", "sigma", "Intercept", "sd(g)"]
    table = read_table(dict.fromkeys(["y", "lambda.1", *names], FRAME.x))
    made = design(f"y ~ `{'` + `'.join(names)}` + log(lambda.1) + log(`dose (mg/kg)`)", table)
    assert made.names == (
        *("Intercept", "1b", "chain", "dose (mg/kg)", "<script>"),
        *("`sigma`", "`Intercept`", "`sd(g)`", "log(lambda.1)", "log(dose (mg/kg))"),
    )
    with pytest.raises(InputError, match=r"backticks: `dose \(mg/kg\)`"):
        design("y ~ dose (mg/kg)", table)


def test_groups():
    made = design("y ~ (1|g/h) + (1 | id)", TABLE)
    assert [group.name for group in made.groups] == ["g", "g:h", "id"]
    both = made.groups[1]
    assert [both.levels[code] for code in both.codes] == list(FRAME.g + ":" + FRAME.h)


@pytest.mark.parametrize(
    ("terms", "sets"),
    [
        ("(x|id)", [["Intercept", "x"]]),
        ("(1 + x + z || id)", [["Intercept"], ["x"], ["z"]]),
        ("(1|id) + (0 + x|id) + (1|id)", [["Intercept"], ["x"]]),
        ("(x - 1|id)", [["x"]]),
        ("(-1 + x|id)", [["x"]]),
        ("((x + z)^2 | id)", [["Intercept", "x", "z", "x:z"]]),
        ("(0 + h + scale(x) | id)", [["h[no]", "h[yes]", "scale(x)"]]),
    ],
)
def test_a_group_terms_columns_are_those_of_the_same_formula(terms, sets):
    made = design(f"y ~ z + {terms} - 1", TABLE)
    (group,) = made.groups
    assert (made.names, [list(each.names) for each in group.sets]) == (("z",), sets)
    plain = design("y ~ x * z + scale(x)", TABLE), design("y ~ 0 + h", TABLE)
    columns = {name: c for d in plain for name, c in zip(d.names, d.matrix.T, strict=True)}
    assert np.array_equal(group.matrix.T, [columns[name] for each in sets for name in each])
    assert np.array_equal(made.groups_of(TABLE.take(slice(3)))[0].matrix, group.matrix[:3])


def test_rows_are_dropped_for_the_columns_in_use_alone():
    table = read_table({"y": [1, 2, 3], "n": [5, None, 5], "other": [None, 1, None]})
    made = design("y ~ 1", table, also=["N"])
    assert (made.response_values().tolist(), made.table.rows_dropped) == ([1, 3], 1)


def test_yes_and_no_in_mixed_spellings_are_one_pair():
    table = read_table({"y": range(5), "smoker": ["Yes", " yes", "NO", "Yes", "n"]})
    made = design("y ~ smoker", table)
    assert (made.names[1], made.matrix[:, 1].tolist()) == ("smoker[Yes]", [1, 1, 0, 1, 0])
    assert made.apply(read_table({"smoker": [False, True]}))[:, 1].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "l0", "4"], "row 3, column 'x': 'l0'"),
        (["1", "2", "3", *["low"] * 5], r"mixes numbers and text.*C\(x\)"),
        (["5 kg", "7 kg"], "mixes numbers and text"),
        (["2024-01-01", "2024-01-02"], "holds dates"),
        (["a", "a"], "in every row used"),
    ],
)
def test_a_column_never_turns_into_categories_by_accident(cells, message):
    with pytest.raises(InputError, match=message):
        design("y ~ x", read_table({"y": range(len(cells)), "x": cells}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", "such as 'y ~ x"),
        ("y ~ x +", "cannot read"),
        ("y ~ `x", "cannot read"),
        ("y ~ 0", "no terms"),
        ("y ~ y", "both sides"),
        ("y ~ xx", "did you mean 'x'"),
        ("y ~ lg(x)", "did you mean 'log'"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ z*x*x", r"I\(x\^2\)"),
        ("y ~ 1/x", r"inside I\(\)"),
        ("y ~ 2*x", r"inside I\(\)"),
        *(
            (f"y ~ {terms}", "in brackets of its own")
            for terms in ("x + 1|g", "x - (1|g)", "x:(1|g)")
        ),
        ("y ~ (1|g + h)", "in brackets of its own"),
        ("y ~ (1|g) + (x|g)", r"Intercept varies by g in two terms.*\(0 \+ x\|g\)"),
        ("y ~ (0|g)", "has no effects"),
        ("y ~ (1|log(x))", "groups come from a column"),
        ("y ~ (y|g)", "both sides"),
        ("y ~ (poly(x, 12)|g)", "13 effects vary by g"),
        ("y ~ cbind(x)", "trials="),
        ("y ~ log(k)", r"row \d+, column 'k': '0', for which log\(k\) is not a finite"),
        ("y ~ I(log(k) > 0)", "not a finite"),
        ("y ~ poly(k, 2)", "distinct values"),
        ("y ~ id", r"like an ID.*\(1\|id\)"),
        ("y ~ C(id):g:poly(x, 4)", "limit of 1,000 columns"),
        ("y ~ poly(x, 10000)", "1 to 50"),
        ("y ~ " + "(" * 21 + "x" + ")" * 21, "20 deep"),
        ("y ~ I(" + "-" * 9000 + "x)", "operators"),
        ("y ~ " + "*".join(f"I(x + {n})" for n in range(40)), "expands to more than"),
        ("y ~ x" + " + x" * 9000, "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas(formula, message):
    with pytest.raises(InputError, match=message):
        design(formula, TABLE)


@pytest.mark.parametrize(
    "call",
    ["open({!r}, 'w')", "I(open({!r}, 'w'))", "poly(x, open({!r}, 'w'))", "I(x.tofile({!r}))"],
)
def test_a_formula_runs_no_code(call, tmp_path):
    with pytest.raises(InputError):
        design("y ~ " + call.format(str(tmp_path / "made")), TABLE)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"xg.012+-*:/^()|`',= ", "log(", "poly(", "C(", "(1|g)"])))
def test_any_text_is_coded_or_refused_in_one_line(pieces):
    try:
        made = design("y ~ " + "".join(pieces), TABLE)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert made.matrix.shape == (N, len(made.names)) and np.isfinite(made.matrix).all()


FITTED = "y ~ scale(x)*g + poly(z, 2) + bs(x, df=4) + I(h == 'yes') + (1|id) + (1|g:h)"


def test_new_rows_are_coded_as_at_the_fit():
    made = design(FITTED, TABLE)
    new = read_table(FRAME[5:7].drop(columns="y").assign(id=["p5", "?!"]))
    matrix, (ids, pairs) = made.apply(new), (group.codes for group in made.groups_of(new))
    np.testing.assert_allclose(matrix, made.matrix[5:7], atol=1e-12)
    assert (ids.tolist(), pairs.tolist()) == ([5, -1], made.groups[1].codes[5:7].tolist())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": ["Control", "Group C"]}, "not a level that the fit saw"),
        ({"x": [1, None]}, "no value"),
    ],
)
def test_new_rows_that_cannot_be_coded(change, message):
    with pytest.raises(InputError, match=f"row 2.*{message}"):
        design(FITTED, TABLE).apply(read_table(FRAME[:2].assign(**change)))


def test_a_saved_frame_gives_the_same_design(saved):
    made = design(FITTED, saved(FRAME.to_csv(sep=";", decimal=",")))
    again = design(FITTED, read_table(pd.read_parquet(io.BytesIO(made.table.frame().to_parquet()))))
    assert again.names == made.names
    np.testing.assert_array_equal(again.matrix, made.matrix)


def test_too_many_cells(monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 2 * N)
    with pytest.raises(InputError, match="120 rows by 3 columns is over the limit"):
        design("y ~ x + z", TABLE)


def test_the_data_is_copied_about_once():
    frame = pd.DataFrame({name: np.arange(50_000.0) for name in "yabcdefghij"})
    tracemalloc.start()
    matrix = design("y ~ .", read_table(frame)).matrix
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * matrix.nbytes
