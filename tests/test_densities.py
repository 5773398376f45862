"""The parts of the fast densities that the audit does not see, against obvious slow ones."""

import numpy as np
import pytest
from helpers import regression, simulated
from pytest import approx
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.inference.density import LogDensity
from bayescheck.inference.samplers.gibbs import variance_prior
from bayescheck.inference.targets.quadrature import ByGroup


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
    table, rng = (
        simulated("logistic", rows=500).assign(x=lambda t: t["x"] > 3),
        np.random.default_rng(0),
    )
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


@pytest.mark.parametrize(
    ("family", "groups"), [("poisson", [5]), ("binomial", [3, 7]), ("logistic", [])]
)
def test_the_hamiltonian_gradient(family, groups):
    target, rng = regression(family, groups=groups).target, np.random.default_rng(0)
    steps = 1e-5 * np.eye(target.latent)
    for scales in target.start + rng.normal(size=(5, len(groups))):
        given = target.given(np.tile(scales, (target.latent, 1)))
        here = np.tile(rng.normal(size=target.latent), (target.latent, 1))
        slope = (given.log(here + steps) - given.log(here - steps)) / 2e-5
        assert given.gradient(here)[0] == approx(slope, abs=1e-5)


def test_effects_integrated_by_group_against_a_plain_integral():
    target = regression("poisson", groups=[4]).target
    density, model, effects = ByGroup(target, nodes=17), target.model, np.linspace(-8, 8, 8001)
    points = near(density, 4)
    slow = target.whitened.log_prior(*density.split(points))
    for index, (*beta, sd) in enumerate(density.outer_values(points)):
        for rows in (model.groups[0].codes == group for group in range(4)):
            means = model.outcome.size[rows] * np.exp(model.matrix[rows] @ beta + effects[:, None])
            logps = stats.poisson.logpmf(model.outcome.y[rows], means).sum(axis=1)
            slow[index] += np.log(integrate.simpson(np.exp(logps) * stats.norm.pdf(effects, 0, sd)))
    assert np.ptp(slow) > 0.1
    assert np.ptp(density(points) - slow) < 1e-6
