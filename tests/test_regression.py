import re

import numpy as np
import pytest
from helpers import assert_mean_near, regression, simulated
from pytest import approx

import bayescheck as bc


def assert_same_posterior(first, second, name, factor=1.0):
    """Of two references, which one seed makes almost identical."""
    ours, theirs = first.expected[name], second.expected[name]
    assert abs(ours.mean - factor * theirs.mean) < 4.5 * np.hypot(ours.mcse, factor * theirs.mcse)
    assert abs(ours.sd - factor * theirs.sd) < 4.5 * np.hypot(ours.mcse, factor * theirs.mcse)


def test_a_flat_prior_gives_least_squares():
    table = simulated()
    priors = {"Intercept": "normal(0, 1e8)", "coefficients": "normal(0, 1e8)"}
    fit = bc.fit(bc.Regression("y ~ x + z", table, priors=priors), seed=1)
    x = np.column_stack([np.ones(60), table["x"], table["z"]])
    for name, value in zip(fit.mcmc, np.linalg.lstsq(x, table["y"])[0], strict=False):
        assert_mean_near(fit, name, value)


def test_eight_schools_matches_posteriordb():
    """Against the summaries of stan-dev/posteriordb's reference draws, with their own errors."""
    schools = {"school": range(8), "y": [28, 8, -3, 7, -1, 1, 18, 12]}
    schools["se"] = [15, 10, 16, 11, 9, 11, 10, 18]
    priors = {"Intercept": "normal(0, 5)", "sd(school)": "halfcauchy(5)"}
    fit = bc.fit(bc.Regression("y ~ 1 + (1|school)", schools, known_sd="se", priors=priors), seed=1)
    assert fit.verdict == "verified"
    assert_mean_near(fit, "Intercept", 4.41052, error=0.0330)
    assert_mean_near(fit, "sd(school)", 3.60206, error=0.0319)


@pytest.mark.parametrize("family", ["normal", "logistic", "poisson"])
@pytest.mark.parametrize(
    ("formula", "name", "power"),
    [
        ("y ~ x + z", "x", 1),
        ("y ~ x * z", "x:z", 1),
        ("y ~ x + I(x**2)", "I(x**2)", 2),
        ("y ~ 0 + g + x", "x", 1),
    ],
)
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-9, 0), (1, 2000)])
def test_default_priors_do_not_depend_on_units(family, formula, name, power, factor, shift):
    table = simulated(family, groups=[3])
    tables = table, table.assign(x=factor * table["x"] + shift)
    plain, moved = (bc.fit(bc.Regression(formula, t, family=family), seed=1) for t in tables)
    assert moved.verdict == "verified"
    name = next(label for label in plain.mcmc if label.replace(" ", "") == name)
    assert_same_posterior(plain, moved, name, factor**power)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1|g)", "y ~ 0 + g + x"])
@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_nor_on_the_outcomes(formula, factor, shift):
    table = simulated(groups=[5])
    tables = table, table.assign(y=factor * table["y"] + shift)
    plain, moved = (bc.fit(bc.Regression(formula, t), seed=1) for t in tables)
    assert moved.verdict == "verified"
    assert_same_posterior(moved, plain, "x", factor)
    assert_same_posterior(moved, plain, "sigma", factor)


def test_doubling_every_exposure_halves_the_rate():
    table = simulated("poisson")
    once, twice = (
        bc.fit(bc.Regression("y ~ x", t, family="poisson", exposure="size"), seed=1)
        for t in (table, table.assign(size=2 * table["size"]))
    )
    assert_mean_near(twice, "Intercept", once.expected["Intercept"].mean - np.log(2))


def test_a_given_prior_is_on_the_coefficient_as_the_user_sees_it():
    priors = {"Intercept": "normal(7, 1e-6)", "x": "normal(-2, 1e-6)"}
    fit = bc.fit(bc.Regression("y ~ x * z", simulated(), priors=priors), seed=1)
    assert [fit.mcmc[name].mean for name in priors] == approx([7, -2], abs=1e-6)
    assert [fit.mcmc[name].sd for name in priors] == approx([1e-6, 1e-6], rel=0.05)


@pytest.mark.parametrize("family", ["normal", "logistic"])
def test_collinear_columns_get_a_posterior_and_are_named(family):
    table = simulated(family).assign(double=lambda t: 2 * t["x"], same=5.0)
    fit = bc.fit(bc.Regression("y ~ x + z + double + same", table, family=family), seed=1)
    assert fit.verdict == "verified"
    assert "effects of x, double, same apart" in " ".join(fit.problem.description.notes)


@pytest.mark.parametrize(
    ("family", "outcome", "named"),
    [
        ("logistic", lambda t: t["x"] > 3, "x"),
        ("logistic", lambda t: t["x"] + 2 * t["z"] > 3, "x, z"),
        ("logistic", lambda t: t["y"] * (t["g"] != "g2"), "g[g2]"),
        ("poisson", lambda t: t["y"] * (t["g"] != "g2"), "g[g2]"),
    ],
)
def test_separated_data_get_a_posterior_and_a_note(family, outcome, named):
    table = simulated(family, rows=200, groups=[3]).assign(y=outcome)
    fit = bc.fit(bc.Regression("y ~ x + z + g", table, family=family), seed=1)
    assert fit.verdict == "verified"
    assert f"separated by {named}" in fit.problem.description.notes[0]


def test_ordinary_data_get_no_note():
    assert not regression("logistic", rows=30).description.notes


def test_more_coefficients_than_rows():
    assert bc.fit(regression(rows=2), seed=1).verdict == "verified"


def test_a_second_nuts_fit_of_the_same_shape_compiles_nothing():
    from numba.core import event

    def fit(seed):
        table = simulated("logistic", groups=[12], seed=seed)
        priors = {"sd(g)": bc.HalfNormal(1 + seed)}
        problem = bc.Regression("y ~ x + (1|g)", table, family="logistic", priors=priors)
        bc.fit(problem, sampler="nuts", chains=1, draws=20, warmup=20, seed=seed)

    fit(1)
    with event.install_recorder("numba:compile") as compiled:
        fit(2)
    assert not compiled.buffer


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"priors": {"sigam": "halfnormal(1)"}}, "did you mean 'sigma'"),
        ({}, {"priors": {"sigma": "normal(0, 1)"}}, "use halfnormal"),
        ({}, {"priors": {"sigma": "normal(0, 1)"}}, "cannot be the prior of sigma"),
        ({}, {"priors": {"sigma": "halfnormal(1)", "variance": "halfnormal(1)"}}, "two priors"),
        ({}, {"family": "poison"}, "did you mean 'poisson'"),
        ({}, {"family": "poisson"}, "row 1.*whole number"),
        ({}, {"trials": "size"}, "does not go with family='normal'"),
        ({}, {"known_sd": "sise"}, "did you mean 'size'"),
        ({}, {"correlation": np.ones((60, 60))}, "positive definite"),
        ({"y": 9}, {"family": "logistic", "trials": "size"}, "row 1.*cannot exceed"),
        ({"y": list("ab") * 29 + list("ac")}, {"family": "logistic", "success": "a"}, "row 60"),
        ({"y": lambda t: 2 * t["x"]}, {}, "exactly"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.fit(bc.Regression("y ~ x", simulated().assign(**change), **options))


def test_the_answer_does_not_read_an_interaction_as_one_more_unit():
    answer = bc.fit(bc.Regression("y ~ x * size + z", simulated()), seed=1).answer
    assert re.search(r"unit of z changes the mean of y by \S+ \([^)]*\)\.", answer)
    assert re.search(r"unit of x changes the mean of y by \S+ \([^)]*\) where size is 2", answer)


def test_numbers_that_may_be_codes_are_remarked_on():
    table = simulated().assign(site=np.arange(60) % 4 + 1)
    facts = " ".join(bc.Regression("y ~ x + site", table).description.facts)
    assert "write C(site)" in facts and "C(x)" not in facts


def test_counts_given_as_a_logistic_outcome_point_to_trials():
    with pytest.raises(bc.InputError, match="out of several trials give trials"):
        bc.Regression("y ~ x", simulated("binomial"), family="logistic")
