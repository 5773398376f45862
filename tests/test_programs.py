"""A user's own PyMC model."""

import numpy as np
import pymc as pm
import pytest
from helpers import assert_mean_near
from pytensor.conditional.op import ifelse

import bayescheck as bc
from bayescheck.problems.program import Program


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


@pytest.mark.parametrize(("coins", "verdict"), [(1, "verified"), (4, "converged")])
@pytest.mark.slow
def test_only_a_few_discrete_unknowns_have_a_reference(coins, verdict):
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Normal("x", pm.Bernoulli("coin", 0.3, shape=coins).mean(), dims="side")
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, list(fit.mcmc)[-2:]) == (verdict, ["x[left]", "x[right]"])
    assert_mean_near(fit, "coin[0]", 0.3)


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


def test_a_reference_for_only_what_is_undefined_is_none():
    with pm.Model() as model:
        pm.Deterministic("log_a", pm.math.log(pm.Normal("a")))
    fit = bc.fit(model, reference={"log_a": bc.Normal(0, 1)}, seed=1)
    assert (fit.verdict, fit.reference) == ("converged", None)


def test_a_value_that_never_changes_is_still_told():
    with pm.Model() as model:
        certain = pm.Bernoulli("k", 0.5, initval=1)
        pm.Normal("y", 100 * certain + pm.Normal("x"), observed=[100.0])
    fit = bc.fit(model, draws=500, seed=1)
    assert list(fit.mcmc) == ["x"]
    assert "k = 1" in fit.words.history[-1]


def regression_with_everything():
    x = np.linspace(-1, 1, 6)
    eta = pm.Normal("a", shape=2)[np.arange(6) % 2] + pm.HalfNormal("b") ** 3 * pm.Data("x", x)
    pm.Bernoulli("y", logit_p=eta.clip(-2, 2), observed=x > 0.5)
    pm.NormalMixture("z", pm.Dirichlet("w", [1, 2]), eta[:2], observed=x)
    pm.Censored("c", pm.Exponential.dist(pm.math.exp(eta)), 0.5, None, observed=np.full(6, 0.5))


def branches():
    a = pm.Normal("a")
    pm.Normal("y", ifelse(a > 0, a, a**2), observed=1.0)


@pytest.mark.parametrize("define", [regression_with_everything, branches])
def test_the_density_of_many_points_is_pymcs(define):
    with pm.Model() as model:
        define()
    density, logp = Program(model).target, model.compile_logp(mode="FAST_COMPILE")
    points = np.random.default_rng(0).normal(size=(20, len(density.start)))
    shapes = {name: value.shape for name, value in model.initial_point().items()}
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])[:-1]
    slow = [
        logp(
            {n: part.reshape(shapes[n]) for n, part in zip(shapes, np.split(p, ends), strict=True)}
        )
        for p in points
    ]
    assert density(points) == pytest.approx(np.array(slow))
