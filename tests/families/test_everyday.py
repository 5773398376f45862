"""The other families as a user meets them, and weights and offsets in all."""

import numpy as np
import pandas as pd
import pytest
from helpers import STANDARD_ERRORS, assert_mean_near, run, simulated
from pytest import approx
from scipy import special, stats

import bayescheck as bc
from benchmarks.families import TWINS

SIZES = ["small", "medium", "large"]


def twin(name, terms="", rows=60, table=None, **more):
    options = TWINS[name].options | ({"event": "event"} if TWINS[name].below else {})
    table = TWINS[name].table(rows).assign(g=np.arange(rows) % 5) if table is None else table
    return bc.Regression(f"y ~ x1{terms}", table, **options, **more)


def ranked(levels=SIZES):
    table = TWINS["Ordinal"].table(100)
    return table.assign(y=np.array(levels)[table["y"] - 1])


@pytest.mark.parametrize("name", TWINS)
def test_every_workflow(name, tmp_path):
    fit, table = bc.fit(twin(name), seed=1), TWINS[name].table(60)
    assert "could not be drawn" not in fit.save(tmp_path).read_text()
    opened = bc.load(tmp_path)
    assert (opened.verdict, all(check.passed for check in opened.checks)) == ("verified", True)
    assert opened.predict(table).table.equals(fit.predict(table).table)
    row = bc.compare([opened, fit]).table.iloc[0]
    totals = fit.problem.model.total_log_likelihood(fit.draws.pooled)
    assert row["elpd"] == approx(totals.mean() - row["p_loo"] / 2, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", TWINS)
def test_with_groups(name):
    fit = bc.fit(twin(name, " + (1|g)"), seed=1)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", TWINS)
def test_pymcs_model_has_the_same_density(name, weighted):
    problem = twin(name, table=TWINS[name].table(20).assign(n=2), weights="n" if weighted else None)
    model, theirs = problem.model, problem.pymc_model()
    draw = problem.target.centre(problem.target.start[None])
    values = dict(zip(["Intercept", *problem.names[1:]], model.head(draw)[0], strict=True))
    for variable in theirs.free_RVs:
        theirs.set_initval(variable, values[variable.name.removesuffix(": gap")])
    logp = theirs.compile_logp(jacobian=False)(theirs.initial_point())
    assert logp == approx((model.log_prior(draw) + model.total_log_likelihood(draw)).item())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Ordinal", "Student-t", "Zero-inflated Poisson"])
def test_nuts(name):
    assert bc.fit(twin(name), sampler="nuts", draws=1000, seed=1).verdict == "verified"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Ordinal", "Weibull times"])
def test_simulation_based_calibration(name):
    priors = {"Intercept": "normal(0, 1)", "x1": "laplace(0, 0.5)"}
    priors |= {"gaps" if name == "Ordinal" else "shape": "lognormal(0, 0.3)"}
    table = TWINS[name].table(30).assign(n=1 + np.arange(30) % 2)
    fit = bc.fit(twin(name, table=table, priors=priors, weights="n"), draws=1000, seed=1)
    assert fit.calibrate(100).verdict == "calibrated"


@pytest.mark.parametrize(
    ("family", "terms"), [("normal", ""), ("normal", "+ (x|g)"), ("logistic", ""), ("poisson", "")]
)
def test_weights_are_repeated_rows(family, terms):
    table = simulated(family, groups=(5,)).assign(n=np.arange(60) % 4)
    repeated = table.loc[table.index.repeat(table["n"])]
    pairs = (table, "n"), (repeated, None)
    problems = [bc.Regression(f"y ~ x*z {terms}", t, family=family, weights=w) for t, w in pairs]
    assert "Dropped 15 rows with a weight of 0." in problems[0].description.facts
    assert [p.text for p in problems[0].description.priors] == [
        p.text for p in problems[1].description.priors
    ]
    one, other = (bc.fit(problem, seed=1) for problem in problems)
    assert (one.verdict, one.log_evidence.value) == (
        "verified",
        approx(other.log_evidence.value, abs=0.03),
    )
    for name in one.problem.model.layout.main:
        assert_mean_near(one, name, other.mcmc[name].mean, other.mcmc[name].mcse)
    first, second = (bc.compare([fit, fit]).table.iloc[0] for fit in (one, other))
    assert [first["elpd"], first["se"]] == approx([second["elpd"], second["se"]], rel=0.02)


def test_an_offset_is_an_exposure_or_a_shift(tmp_path):
    table = simulated("poisson")
    for family, (formula, same), options in [
        ("poisson", ("y ~ x + offset(log(size))", "y ~ x"), {"exposure": "size"}),
        ("normal", ("y ~ x + offset(z) + offset(2 * size)", "I(y - z - 2 * size) ~ x"), {}),
    ]:
        bc.fit(bc.Regression(formula, table, family=family), seed=1).save(tmp_path)
        one = bc.load(tmp_path)
        other = bc.fit(bc.Regression(same, table, family=family, **options), seed=2)
        assert_mean_near(
            one, "Intercept", other.mcmc["Intercept"].mean, other.mcmc["Intercept"].mcse
        )
        shift = (table["z"] + 2 * table["size"]) * (family == "normal")
        expected = [fit.predict(table).table["expected"] for fit in (one, other)]
        assert list(expected[0] - shift) == approx(list(expected[1]), rel=0.01, abs=0.05)


def test_where_an_order_comes_from(capsys, tmp_path):
    ranked().to_csv(data := tmp_path / "sizes.csv", index=False)
    status, _, error = run(capsys, "regress", data, "y ~ x1", "--family=ordinal")
    assert (status, "from lowest to highest" in error) == (2, True)
    ordered = ranked().astype({"y": pd.CategoricalDtype(SIZES, ordered=True)})
    ordered.to_parquet(tmp_path / "sizes.parquet")
    problems = [twin("Ordinal", table=t) for t in (ordered, tmp_path / "sizes.parquet")]
    problems += [twin("Ordinal", table=data, order="Small, medium,large")]
    assert {problem.names[::2] for problem in problems} == {
        ("cut[small|medium]", "cut[medium|large]")
    }
    problems += [twin("Ordinal", table=ranked(["2", "9", "10"]))]
    assert all((p.model.outcome.y == TWINS["Ordinal"].table(100)["y"] - 1).all() for p in problems)
    with pytest.raises(bc.InputError, match="from lowest to highest"):
        twin("Ordinal", table=ranked().astype({"y": "category"}))


def test_the_chance_of_each_level_and_one_that_no_row_has():
    fit = bc.fit(twin("Ordinal", table=ranked(), order=[*SIZES, "huge"]), seed=1)
    first, slope, *cuts = fit.draws.pooled.T
    below = special.expit(np.array([first, *cuts]) - 2 * slope).mean(axis=1)
    row = fit.predict({"x1": [2]}).table.iloc[0]
    assert fit.verdict == "verified"
    chances = [row[f"chance[{level}]"] for level in [*SIZES, "huge"]]
    assert chances == approx(np.diff(below, prepend=0, append=1))
    assert fit.ask("cut[small|medium] < cut[medium|large]").probability == 1


def test_perfectly_ordered_rows_get_a_finite_answer():
    fit = bc.fit(twin("Ordinal", table={"x1": np.arange(18), "y": np.arange(18) // 6}), seed=1)
    assert (fit.verdict, 0.3 < fit.mcmc["x1"].median < 10) == ("verified", True)
    assert "separated by x1" in fit.notes[0]


def test_a_robust_fit_finds_both_clusters():
    """By symmetry the two lines are equally likely."""
    x = np.linspace(1, 2, 20)
    y = 5 * x + np.random.default_rng(0).normal(0, 0.05, 20)
    priors = {"nu": "uniform(0.5, 0.6)", "sigma": "uniform(0.02, 0.1)"}
    rows = {"x": np.r_[x, x], "y": np.r_[y, -y]}
    fit = bc.fit(bc.Regression("y ~ 0 + x", rows, family="student", priors=priors), seed=1)
    answer = fit.ask("x > 0")
    assert (fit.verdict, answer.probability) == (
        "verified",
        approx(0.5, abs=STANDARD_ERRORS * answer.mcse),
    )


@pytest.mark.parametrize("terms", ["", " + (1|g)"])
def test_far_rows_with_leverage_do_not_hold_the_fit(terms):
    """Least squares, and a climb from it, follow the tenth that are wrong."""
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=90), rng.normal(15, 0.1, 10)]
    rows = {"x": x, "y": np.where(x < 10, x, -x) + rng.normal(0, 0.1, 100), "g": np.arange(100) % 5}
    fit = bc.fit(bc.Regression(f"y ~ x{terms}", rows, family="student"), seed=1)
    assert (fit.verdict, fit.mcmc["x"].median) == ("verified", approx(1, abs=0.05))


def test_two_clusters_with_groups_are_not_verified_on_one():
    x = np.tile(np.linspace(1, 2, 20), 2)
    y = 5 * x[:20] + np.random.default_rng(0).normal(0, 0.05, 20)
    priors = {"nu": "uniform(0.5, 0.6)", "sigma": "uniform(0.02, 0.1)", "sd(g)": "halfnormal(0.01)"}
    rows = {"x": x, "y": np.r_[y, -y], "g": np.arange(40) % 4}
    fit = bc.fit(bc.Regression("y ~ 0 + x + (1|g)", rows, family="student", priors=priors), seed=1)
    assert (fit.verdict, list(fit.words.causes)) == ("inconclusive", ["missed mode"])


def test_a_robust_fit_against_a_grid():
    y = np.r_[stats.norm.ppf(np.linspace(0.1, 0.9, 8)), 9, 11]
    priors = {"Intercept": "normal(0, 10)"}
    fit = bc.fit(bc.Regression("y ~ 1", {"y": y}, family="student", priors=priors), seed=1)
    mean, logs, above = np.meshgrid(
        np.linspace(-8, 12, 90), np.linspace(-3, 3.5, 60), np.linspace(-7, 5, 60)
    )
    logps = sum(stats.t.logpdf(each, 1 + np.exp(above), mean, np.exp(logs)) for each in y)
    logps += stats.gamma.logpdf(1 + np.exp(above), 2, scale=10) + above + logs - mean**2 / 200
    logps += stats.norm.logpdf(np.exp(logs), 0, 2.5 * y.std())
    for name, values in {"Intercept": mean, "sigma": np.exp(logs), "nu": 1 + np.exp(above)}.items():
        assert_mean_near(fit, name, (special.softmax(logps) * values).sum())


@pytest.mark.parametrize("family", ["student", "gamma", "weibull", "lognormal"])
def test_an_exact_fit_is_refused(family):
    x = np.linspace(1, 2, 40)
    y = np.where(np.arange(40) % 4, x, x**2) if family == "student" else np.exp(x)
    with pytest.raises(bc.InputError, match="exactly"):
        bc.Regression("y ~ x", {"x": x, "y": y}, family=family)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 0, 7], {"family": "gamma"}, "row 2.*family='poisson' would suit"),
        ([0.2, 1, 0.5], {"family": "beta"}, "row 2.*below 1; family='gamma' would suit"),
        ([0.2, 0, 0.5], {"family": "beta"}, "row 2.*family='binomial' on their counts"),
        ([0.2, 0.7, 0.5], {"family": "poisson"}, "row 1.*family='beta' would suit"),
        ([2, -1, 5], {"family": "negbinomial"}, "row 2.*family='normal' would suit"),
        (SIZES, {"family": "logistic"}, "family='ordinal' would suit"),
        (["no", "yes", "no"], {}, "row 1.*family='logistic' would suit"),
        (SIZES, {"family": "ordinal", "order": "small,large"}, "row 2.*not in order="),
        ([1, 2, 3], {"family": "weibul"}, "did you mean 'weibull'"),
        ([1, 2, 3], {"family": "Gaussian"}, "did you mean 'normal'"),
        ([1, 2, 3], {"family": "probit"}, "'binomial', with link='probit'"),
        ([1, 2, 3], {"family": "multinomial"}, "ordinal is for levels that have an order"),
        ([1, 2, 3], {"family": "tweedie"}, "choose from normal, student"),
        ([1, 2, 3], {"zero_inflated": True}, "does not go with family='normal'"),
        ([1, 2, 3], {"weights": "x"}, "row 1, column 'x'.*whole number"),
    ],
)
def test_bad_outcomes_and_names(y, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Regression("y ~ x", {"x": [0.5, 2, 4], "y": y}, **options)


@pytest.mark.parametrize("terms", ["x:offset(z)", "x - offset(z)", "x + (offset(z)|size)"])
def test_an_offset_stands_alone(terms):
    with pytest.raises(bc.InputError, match="added by itself"):
        bc.Regression(f"y ~ {terms}", simulated())


def test_a_column_may_be_named_as_another_familys_parameter():
    table = simulated().rename(columns={"x": "gaps", "z": "nu"})
    problem = bc.Regression("y ~ gaps + nu", table, priors={"gaps": "normal(0, 1)"})
    assert problem.model.scales[0].chosen.default
    with pytest.raises(bc.InputError, match=r"write I\(nu\)"):
        bc.Regression("y ~ nu", table, family="student")
