"""The verdict must be able to fail, and for the right reason."""

import re

import numpy as np
import pymc as pm
import pytest
from helpers import regression, simulated

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.inference.references.base import Integration, Reference
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.inference.verdict.agreement import compare
from bayescheck.inference.verdict.mixing import summarise
from benchmarks import calibration
from benchmarks.faults import FAULTS, distorting

WAITS = np.array([3.2, 1.6, 0.4, 0.9])
EXACT = {"theta": bc.Gamma(shape=8, rate=3 + WAITS.sum())}


@pytest.mark.parametrize(
    ("beta", "factor", "verdict"),
    [(3, 1, "verified"), (1 / 3, 1, "mismatch"), (3, 60, "mismatch")],
    ids=["right", "scale taken for rate", "minutes taken for hours"],
)
def test_slips_in_a_model(beta, factor, verdict):
    with pm.Model() as model:
        theta = pm.Gamma("theta", alpha=4, beta=pm.Data("beta", float(beta)))
        pm.Exponential("y", lam=theta, observed=pm.Data("waits", WAITS * factor))
    fit = bc.fit(model, reference=EXACT, sampler="nuts", seed=1)
    assert fit.verdict == verdict


def test_a_dropped_jacobian_is_a_mismatch_and_is_not_retried(monkeypatch):
    right = ConstantTarget.log
    monkeypatch.setattr(
        ConstantTarget, "log", lambda self, points: right(self, points) - points[:, 0]
    )
    fit = bc.fit(bc.Rate(waits=WAITS, prior="gamma(shape=4, rate=3)"), seed=1)
    assert (fit.verdict, fit.words.history) == ("mismatch", [])


@pytest.mark.parametrize("stuck", [slice(0, 1), slice(None)], ids=["one chain", "all"])
def test_a_stuck_chain(stuck):
    def freeze(chains):
        chains[stuck] = 0.7
        return chains

    with distorting(freeze, 0):
        fit = bc.fit(bc.Proportion(successes=17, out_of=24), sampler="metropolis", seed=1)
    assert fit.verdict == "inconclusive"
    assert "never moved" in fit.explanation


def test_tiny_values_keep_their_true_error():
    walk = np.random.default_rng(0).normal(size=(4, 500)).cumsum(axis=1)
    assert summarise(1e-20 * walk, 0.95).mcse == pytest.approx(1e-20 * summarise(walk, 0.95).mcse)


def test_a_ridge_of_the_wrong_width_is_caught():
    table = simulated().assign(x=lambda t: t["x"] + 200)
    noise = np.random.default_rng(0).normal

    def blur(chains):
        return chains + 0.01 * chains.std() * noise(size=chains.shape)

    with distorting(blur, 0):
        fit = bc.fit(bc.Regression("y ~ x", table), seed=1)
    assert (fit.verdict, fit.words.worst) == ("mismatch", "joint spread")


@pytest.mark.parametrize(
    ("shift", "settings", "cause"),
    [
        (-3, {"jump": 5.0}, "jump too large"),
        (-3, {"jump": 0.002}, "jump too small"),
        (30, {"jump": {"Intercept": 0.3, "x": 0.01}}, "correlated"),
        (-3, {"jump": 0.3, "start": {"Intercept": 30}, "warmup": 0}, "trend"),
        (-3, {"proposal": "random-walk", "draws": 200}, "too few draws"),
    ],
)
def test_the_cause_is_found_from_the_draws(shift, settings, cause):
    table = simulated("logistic").assign(x=lambda t: t["x"] + shift)
    problem = bc.Regression("y ~ x", table, family="logistic")
    fit = bc.fit(problem, seed=1, **{"draws": 1000} | settings)
    assert (fit.verdict, list(fit.words.causes)[:1]) == ("inconclusive", [cause])


@pytest.mark.slow
def test_the_advice_on_a_regression_helps():
    problem = regression(rows=12, groups=(3,), priors={"sd(g)": "halfcauchy(50)"})
    stumbling = bc.fit(problem, target_accept=0.3, draws=500, seed=1)
    assert "leave the choice of sampler" in stumbling.words.causes["divergences"]
    assert bc.fit(problem, seed=1).verdict == "verified"


def test_draws_are_advised_only_where_they_would_fit(monkeypatch):
    problem = regression("logistic", groups=(6,))
    short = bc.fit(problem, draws=100, seed=1)
    wanted = int(re.search(r"try draws=(\d+)", short.explanation)[1])
    assert bc.fit(problem, draws=wanted, seed=1).verdict == "verified"
    monkeypatch.setattr(limits, "VALUES", 3 * short.draws.values.size)
    assert "drop the terms" in bc.fit(problem, draws=100, seed=1).explanation


def test_divergences_are_inconclusive():
    with pm.Model() as funnel:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3)), shape=4)
    fit = bc.fit(funnel, target_accept=0.6, draws=500, seed=1)
    assert fit.verdict == "inconclusive"
    assert "divergences" in fit.words.causes


def test_auto_draws_more_and_says_so_unless_told_how_many():
    fit = bc.fit(regression("logistic"), proposal="random-walk", seed=1)
    assert fit.verdict == "verified"
    assert "started again" in fit.words.history[0]
    told = bc.fit(regression("logistic"), proposal="random-walk", draws=300, seed=1)
    assert (told.draws.values.shape[1], told.words.history) == (300, [])


def test_no_reference_is_converged_and_says_why(monkeypatch):
    monkeypatch.setattr(limits, "IMPORTANCE_UNKNOWNS", 8)
    fit = bc.fit(regression("binomial", rows=200, groups=[6, 8]), draws=1000, seed=1)
    assert (fit.verdict, fit.reference) == ("converged", None)
    assert "too many crossed groups" in fit.explanation


def test_one_chain_is_judged_by_its_halves():
    assert bc.fit(bc.Proportion(successes=3, out_of=9), chains=1, seed=1).verdict == "verified"


@pytest.mark.parametrize("case", calibration.RUNS["default"])
@pytest.mark.slow
def test_correct_runs_are_verified(case):
    runs = max(calibration.RUNS["default"][case] // 60, 2)
    assert {calibration.verdict(case, "default", 0, n) for n in range(runs)} == {"verified"}


@pytest.mark.parametrize("case", FAULTS)
@pytest.mark.slow
def test_planted_faults_are_caught(case):
    assert {calibration.caught(case, 0, n) for n in range(6)} <= {"agreement", "audit"}


def test_draws_too_small_to_interpolate_are_still_compared():
    points = np.random.default_rng(0).normal(size=(2, 16, 500, 2)) * [1, 1e-312]
    reference = Reference(
        Integration.IMPORTANCE, ("a", "b"), points[0], np.full((16, 500), 1 / 8000)
    )
    columns = dict(zip("ab", points[1].reshape(4, -1, 2).transpose(2, 0, 1), strict=True))
    assert np.isfinite(compare(columns, reference, 8000).worst_z)
