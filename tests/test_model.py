"""A user's own PyMC model."""

import numpy as np
import pymc as pm
import pytest
from helpers import assert_mean_near

import bayescheck as bc


@pytest.mark.parametrize(("size", "method"), [(2, "quadrature"), (8, "importance sampling")])
def test_a_continuous_model_gets_a_numerical_reference(size, method):
    counts = np.arange(size) + 3
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", alpha=2, beta=1, shape=size), observed=counts)
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, fit.reference.method) == ("verified", method)
    assert_mean_near(fit, "rate[1]", (2 + 4) / 2)
    prior = fit.problem.description.priors[0]
    assert (prior.text, prior.mean) == ("gamma(shape=2, rate=1)", 2)


def test_both_modes_are_found_and_sampled():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", 0.5, 3) ** 2, 0.2, observed=[4.0])
    fit = bc.fit(model, seed=1)
    assert fit.verdict == "verified"
    odds = np.exp(2 * 0.5 * 2 / 9)
    assert (fit.chains("theta") > 0).mean() == pytest.approx(odds / (1 + odds), abs=0.04)


def test_discrete_unknowns_have_no_reference():
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Normal("x", pm.Bernoulli("coin", 0.3), dims="side")
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, list(fit.mcmc)) == ("converged", ["coin", "x[left]", "x[right]"])
    assert_mean_near(fit, "coin", 0.3)


def test_the_predictive_check_can_fail():
    rng = np.random.default_rng(0)
    passed = []
    for data in (rng.normal(size=200), rng.exponential(size=200)):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sd"), observed=pm.Data("data", data))
        passed.append(all(check.passed for check in bc.fit(model, seed=1).checks))
    assert passed == [True, False]


def test_bad_input():
    with pm.Model() as model:
        pm.Exponential("y", pm.HalfNormal("theta"), observed=[-1.0])
    with pytest.raises(bc.InputError, match="did you mean 'theta'"):
        bc.fit(model, reference={"thta": bc.Beta(1, 1)})
    with pytest.raises(bc.InputError, match="no probability"):
        bc.fit(model)
    with pytest.raises(bc.InputError, match="cannot fit a str"):
        bc.fit("y ~ x")


def test_a_value_that_never_changes_is_still_told():
    with pm.Model() as model:
        certain = pm.Bernoulli("k", 0.5, initval=1)
        pm.Normal("y", 100 * certain + pm.Normal("x"), observed=[100.0])
    fit = bc.fit(model, draws=500, seed=1)
    assert list(fit.mcmc) == ["x"]
    assert "k = 1" in fit.history[-1]
