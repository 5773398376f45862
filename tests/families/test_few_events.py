"""With few events a tiny shape frees the coefficients: a funnel's mouth, far from the mode."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS
from pytest import approx
from scipy import special, stats

import bayescheck as bc

X = np.column_stack([np.ones(16), np.random.default_rng(0).normal(size=(16, 3))])
Y = np.zeros(16)
Y[EVENTS := np.argsort(X[:, 1])[-2:]] = 2, 9
SD, TINY = 30, 0.1


@cache
def chance_of_a_tiny_shape(count=1_000_000):
    """By weighted draws from the priors. Most have the events' predictors near their counts."""
    rng, rows = np.random.default_rng(1), X[EVENTS]
    prior = stats.multivariate_normal(cov=SD**2 * rows @ rows.T)
    near = stats.multivariate_normal(np.log(Y[EVENTS]), 1)
    etas = np.vstack([each.rvs(count // 2, random_state=rng) for each in (prior, near)])
    beta = rng.normal(0, SD, (count, 4))
    beta += (etas - beta @ rows.T) @ np.linalg.pinv(rows).T
    shape, zi = np.exp(rng.uniform(-12, 7.5, (count, 1))), rng.random((count, 1))
    chances = special.expit(np.log(shape) - beta @ X.T).clip(1e-300)
    likelihood = (zi * (Y == 0) + (1 - zi) * stats.nbinom.pmf(Y, shape, chances)).prod(axis=1)
    weights = likelihood * (shape * stats.gamma.pdf(shape, 0.5, scale=100))[:, 0]
    weights *= prior.pdf(etas) / (prior.pdf(etas) + near.pdf(etas))
    return np.average(shape[:, 0] < TINY, weights=weights)


def built_in():
    table = {"y": Y, "a": X[:, 1], "b": X[:, 2], "c": X[:, 3]}
    priors = dict.fromkeys(["Intercept", "a", "b", "c"], bc.Normal(0, SD))
    options = {"family": "negbinomial", "zero_inflated": True, "priors": priors}
    return bc.Regression("y ~ a + b + c", table, **options)


def in_pymc():
    with pm.Model() as model:
        mean, shape = pm.math.exp(X @ pm.Normal("b", 0, SD, shape=4)), pm.Gamma("shape", 0.5, 0.01)
        pm.ZeroInflatedNegativeBinomial("y", 1 - pm.Uniform("zi"), mean, shape, observed=Y)
    return model


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("problem", [built_in, pytest.param(in_pymc, marks=pytest.mark.slow)])
def test_both_sides_reach_the_mouth(problem, seed):
    fit = bc.fit(problem(), seed=seed)
    assert fit.verdict == "verified"
    expected, reference = chance_of_a_tiny_shape(), fit.reference
    error = np.sqrt(expected / fit.mcmc["shape"].ess_tail)
    assert np.mean(fit.chains("shape") < TINY) == approx(expected, abs=STANDARD_ERRORS * error)
    tiny = reference.column("shape").ravel() < TINY
    assert reference.weights.ravel() @ tiny == approx(expected, rel=0.2)  # which errs by 4%
