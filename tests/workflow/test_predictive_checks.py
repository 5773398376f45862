import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import in_r, run
from scipy import stats
from scipy.special import expit

import bayescheck as bc
from bayescheck.inference.samplers.base import Plan
from bayescheck.inference.samplers.gibbs import gibbs
from bayescheck.workflow.checks import predictive_checks
from bayescheck.workflow.checks import statistics as checks
from benchmarks import misfits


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


@pytest.mark.parametrize("name", misfits.WRONG)
def test_each_planted_misfit_is_named(name):
    make, words = misfits.WRONG[name]
    failed = complaints(make(np.random.default_rng(0)))
    assert failed
    assert words in failed


@pytest.fixture(scope="module")
def r_data(tmp_path_factory):
    script = """data(roaches, package = 'rstanarm'); data(sleepstudy, package = 'lme4')
    for (n in c('roaches', 'sleepstudy', 'hills', 'lung'))
      write.csv(get(n), n, row.names = FALSE)"""
    in_r("MASS survival", script, folder := tmp_path_factory.mktemp("r"))
    return folder


@pytest.mark.parametrize(
    ("data", "formula", "options", "complaint"),
    [
        ("sleepstudy", "Reaction ~ Days + (1|Subject)", {}, "(1 + Days | Subject)"),
        ("hills", "time ~ dist + climb", {}, "Row 19 is an outlier: its time of 78.65"),
        ("roaches", "y ~ roach1", {"family": "negbinomial"}, "Try log(roach1 + 1)"),
        (
            "roaches",
            "y ~ roach1 + treatment + senior",
            {"family": "negbinomial", "exposure": "exposure2"},
            "in all, against 6,720",
        ),
    ],
)
@pytest.mark.slow
def test_rs_wrong_models_fail_with_any_seed(r_data, data, formula, options, complaint):
    fit = bc.fit(bc.Regression(formula, r_data / data, **options), seed=1)
    for seed in range(20):
        checks = replace(fit, settings=replace(fit.settings, seed=seed)).checks
        assert complaint in " ".join(check.sentence for check in checks if not check.passed)


def test_groups_are_checked_together(r_data, capsys):
    words = "rate", r_data / "lung", "--waits=time", "--event=status", "--success=2", "--by=sex"
    for seed in range(10):
        checks = json.loads(run(capsys, *words, "--json", "--seed", seed)[1])["checks"]
        assert any("--family weibull" in c["sentence"] and not c["passed"] for c in checks)


def test_what_cannot_be_judged_is_not_a_pass(tmp_path):
    fit = bc.fit(bc.Rate(waits=[3.2, 1.6, 0.4]), seed=1)
    assert (fit.checks, len(fit.review.not_checked)) == ([], 3)
    assert "Model: not checked" in fit.save(tmp_path).read_text()
    assert bc.load(tmp_path).review.not_checked == fit.review.not_checked


def test_growing_counts_drift_and_sorted_ones_are_not_checked():
    assert "it rises" in complaints(bc.Rate(counts=[1, 2, 4, 7, 12, 20, 33, 54]))
    counts = np.sort(np.random.default_rng(1).poisson(5, 60))
    assert "sorted" in bc.fit(bc.Rate(counts=counts), seed=1).review.not_checked[0]


def test_one_outlier_in_a_large_table_is_found(many_rows):
    y = many_rows["y"] + 9 * (np.arange(len(many_rows)) == 12_344)
    assert "Row 12,345 " in complaints(bc.Regression("y ~ x", many_rows.assign(y=y)))


def test_a_negative_outcome_is_not_told_to_take_its_log():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    told = complaints(bc.Regression("y ~ x", {"x": x, "y": rng.normal(x, np.exp(x))}))
    assert ("spread" in told, "log" in told) == (True, False)


def test_recombined_replicates_vary_as_fresh_ones_do():
    """A new sum, less their centre, should be standard in units of their sd."""
    rng, weights, gaps = np.random.default_rng(1), np.ones((640, 1)), []
    for _ in range(1500):
        sums = checks.weighted(rng.exponential(size=(8, 640)), weights, rng)
        gaps.append((rng.exponential(size=640).sum() - sums.mean()) / sums.std())
    assert np.std(gaps) == pytest.approx(1, abs=4 / np.sqrt(3000))


def test_a_missing_curve_is_not_blamed_on_scatter_alone():
    downs = Path(__file__).parents[2] / "data" / "downs.csv"
    told = complaints(bc.Regression("r ~ age", downs, family="poisson", exposure="m"))
    assert told.index("curve in age") < told.index("overdispersed")


def test_curves_that_differ_between_groups_are_found():
    rng = np.random.default_rng(1)
    g, t = np.divmod(np.arange(300), 10)
    y = t + rng.normal(0, 0.2, 30)[g] * (t - 4.5) ** 2 + rng.normal(size=300)
    problem = bc.Regression("y ~ poly(t, 2) + (t | g)", {"g": g, "t": t, "y": y})
    assert "(1 + poly(t, 2) | g)" in complaints(problem)


@pytest.mark.parametrize(("count", "passed"), [(1, True), (5, False)])
def test_a_few_vast_replicates_do_not_hide_the_small_counts(count, passed):
    rng = np.random.default_rng(0)
    replicated = rng.choice([0, 1, 1e17], (400, 200), p=[0.5, 0.49, 0.01])
    observed = np.tile([0.0, count], 100)
    assert (
        checks.distribution_check(checks.Aspect.COUNTS, observed, replicated, rng).passed == passed
    )
