"""The parts of the fast densities that the audit does not see, against obvious slow ones."""

import numpy as np
import pytest
from helpers import regression, simulated
from pytest import approx

import bayescheck as bc
from bayescheck.inference.density import LogDensity
from bayescheck.inference.samplers.gibbs import variance_prior


def near(density, count=6):
    normals = np.random.default_rng(0).normal(size=(count, len(density.start)))
    return density.mode.point + 2 * normals @ density.mode.root


@pytest.mark.parametrize("family", ["logistic", "binomial", "poisson"])
def test_derivatives(family):
    joint = regression(family, rows=1100, priors={"x": "normal(1, 0.1)"}).target.joint
    point = near(joint)[0]
    for ours, differenced in zip(
        joint.derivatives(point), LogDensity.derivatives(joint, point), strict=True
    ):
        assert ours == approx(differenced, abs=1e-5)


def test_merged_rows_and_extreme_predictors():
    table = simulated("logistic", rows=500).assign(x=lambda t: t["x"] > 3)
    rng = np.random.default_rng(0)
    for formula, rows in (("y ~ x", 2), ("y ~ z", 500)):
        whitened = bc.Regression(formula, table, family="logistic").target.whitened
        assert len(whitened.merged.z) == rows
        w = rng.normal(size=(4, 2)) * [[1], [1e2], [1e3], [1e6]]
        eta = w @ whitened.z.T
        slow = (table["y"].to_numpy() * eta - np.logaddexp(0, eta)).sum(axis=1)
        assert whitened.merged.total(w, {}) == approx(slow)


@pytest.mark.parametrize(
    "priors", [{"variance": "inversegamma(2, 3)"}, {"sigma": "halfcauchy(0.3)"}]
)
def test_the_gibbs_samplers_form_of_the_prior_is_the_prior(priors):
    (sigma,), variances = regression(priors=priors).model.scales, np.array([0.5, 0.9, 1.4, 3.0])
    prior = variance_prior(sigma, 0.1, 60)
    ours = -prior.shape * np.log(variances) - prior.scale / variances
    ours += prior.remainder(np.log(variances)) if prior.remainder else 0
    assert np.ptp(ours - sigma.log_density(variances**0.5) - np.log(variances) / 2) < 1e-9
