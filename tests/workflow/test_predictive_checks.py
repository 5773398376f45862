from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import bayescheck as bc
from bayescheck.inference.samplers.base import Plan
from bayescheck.inference.samplers.gibbs import gibbs
from bayescheck.workflow.checks import predictive_checks
from bayescheck.workflow.checks import statistics as checks


def complaints(problem):
    return " ".join(check.sentence for check in bc.fit(problem, seed=1).checks if not check.passed)


def test_a_right_model_passes(each_fit):
    assert each_fit.verdict == "verified"
    assert each_fit.checks
    assert all(check.passed for check in each_fit.checks)


def test_a_right_model_rarely_fails(fits, rows):
    rng, problem, failed = np.random.default_rng(1), fits["normal"].problem, []
    for truth in fits["normal"].draws.pooled[:100, None]:
        y = problem.model.simulate(truth, slice(None), rng)[0]
        twin = bc.Regression("y ~ x + kind", rows.assign(y=y))
        draws = gibbs(twin.target, Plan(4, 100), rng).pooled
        failed += [not check.passed for check in predictive_checks(twin, draws, rng)]
    assert sum(failed) <= stats.binom.isf(0.001, len(failed), checks.ALARM)


@pytest.mark.parametrize(
    ("family", "outcome", "complaint"),
    [
        ("normal", lambda x, rng: x**2 / 2 + rng.normal(size=len(x)), "bend away"),
        ("normal", lambda x, rng: rng.normal(x, np.exp(x / 2)), "spread of the residuals"),
        ("normal", lambda x, rng: x + rng.standard_t(2, len(x)), "distribution of the residuals"),
        ("logistic", lambda x, rng: rng.random(len(x)) < expit(x**2 - 1), "poorly calibrated"),
        ("poisson", lambda x, rng: rng.negative_binomial(2, 0.3, len(x)), "family='negbinomial'"),
        ("poisson", lambda x, rng: rng.binomial(6, 0.7, len(x)), "underdispersed"),
        ("negbinomial", lambda x, rng: rng.poisson(np.exp(1 + x**2 / 4)), "bend away"),
        ("negbinomial", lambda x, rng: rng.poisson(12 * (rng.random(len(x)) < 0.7)), "zeros"),
    ],
)
def test_a_wrong_regression_is_told_why(family, outcome, complaint):
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    rows = {"x": x, "y": outcome(x, rng)}
    assert complaint in complaints(bc.Regression("y ~ x", rows, family=family))


def test_successes_that_clump_are_overdispersed():
    rng = np.random.default_rng(1)
    rows = {"y": rng.binomial(20, rng.beta(2, 2, 80)), "n": [20] * 80}
    regression = bc.Regression("y ~ 1", rows, family="logistic", trials="n")
    assert "overdispersed" in complaints(regression)
    assert "overdispersed" in complaints(bc.Proportion(rows, outcome="y", trials="n"))


def test_censored_wear_is_not_exponential(rows):
    assert "family='weibull'" in complaints(bc.Rate(rows, waits="wear", event="worn"))


def test_a_mixture_is_not_weibull():
    rng = np.random.default_rng(1)
    waits = rng.weibull(4, 300) * rng.choice([1, 10], 300)
    assert "not Weibull" in complaints(bc.Weibull(waits=waits))


@pytest.mark.parametrize("kind", [bc.Rate, bc.Weibull])
def test_a_rate_that_drifts(kind):
    waits = np.random.default_rng(1).exponential(np.repeat([1, 4], 100))
    assert "it falls" in complaints(kind(waits=waits))


def test_five_hundred_groups_are_drawn_by_rank():
    rng = np.random.default_rng(1)
    groups = np.arange(1500) % 500
    rows = {"g": groups, "y": rng.normal(size=500)[groups] + rng.normal(size=1500)}
    fit = bc.fit(bc.Regression("y ~ (1|g)", rows), sampler="gibbs", draws=50, seed=1)
    (chart,) = fit.exhibits[0].charts
    assert chart.x_label == "rank among 500"
    assert (np.diff(chart.layers[1].y) >= 0).all()


def test_an_effect_chart_follows_the_fitted_curve(fits):
    fit = fits["poisson"]
    line = fit.exhibits[0].charts[0].layers[-1]
    own = fit.mcmc
    gaps = np.log(line.y) - own["Intercept"].mean - own["x"].mean * line.x
    spread = own["Intercept"].sd + own["x"].sd * np.abs(line.x)
    assert (np.abs(gaps) < 4 * 1.25 * spread / checks.REPLICATES**0.5).all()


def test_a_wide_family_does_not_hide_a_missing_curve():
    downs = Path(__file__).parents[2] / "data" / "downs.csv"
    line, curve = (
        bc.Regression(formula, downs, family="negbinomial", exposure="m")
        for formula in ("r ~ age", "r ~ age + I(age**2)")
    )
    assert "bend away" in complaints(line)
    assert not complaints(curve)


def test_clockwork_is_not_exponential():
    assert "same length" in complaints(bc.Rate(times=range(20)))
