"""`pymc_model()` and `from_jags` give models that a PyMC user could have written."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from helpers import regression, simulated
from pytest import approx
from scipy import stats

import bayescheck as bc

ROWS = np.arange(60)
COUNTS = simulated("poisson").assign(amount=lambda t: t["y"] + 0.5)
PROBLEMS = {
    "waits": partial(bc.Rate, waits=[1, 2, 4], event=[1, 0, 1], prior="halfcauchy(2)"),
    "counts": partial(bc.Rate, counts=[0, 3], exposure=[1, 2.5], prior="inversegamma(2, 3)"),
    "proportion": partial(bc.Proportion, successes=3, out_of=11, prior="beta(2, 0.7)"),
    "Weibull": partial(bc.Weibull, waits=[1, 2, 4, 5], event=[1, 0, 1, 1]),
    "linear": regression,
    "interaction": partial(bc.Regression, "y ~ x * z + I(x^2)", simulated()),
    "variance": partial(regression, priors={"variance": "inversegamma(2, 3)"}),
    "joint prior": partial(
        regression, priors={"coefficients": bc.MultivariateNormal([1, 0, -1], np.eye(3) + 0.9)}
    ),
    "correlated": partial(regression, correlation=0.7 ** np.abs(ROWS - ROWS[:, None])),
    "known sds": partial(regression, groups=[7], known_sd="size"),
    "crossed": partial(regression, "binomial", groups=[3, 7]),
    "probit": partial(regression, "logistic", link="probit"),
    "poisson": partial(regression, "poisson", groups=[4]),
    "negbinomial": partial(bc.Regression, "y ~ x", COUNTS, family="negbinomial"),
    "gamma": partial(bc.Regression, "amount ~ x", COUNTS, family="gamma"),
}


pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_plain_density_is_pymcs_and_the_usual_tools_work(name):
    problem = PROBLEMS[name]()
    ours, theirs, fit = problem.model, problem.pymc_model(), bc.fit(problem, draws=50, seed=1)
    assert not theirs.potentials
    draws, posterior = fit.draws.values[0, :3], fit.idata.posterior.isel(chain=[0], draw=range(3))
    tree = xr.DataTree.from_dict({"posterior": posterior})
    rows = pm.compute_log_likelihood(
        tree, model=theirs, extend_inferencedata=False, progressbar=False
    )
    (by_row,) = rows.data_vars.values()
    assert by_row.values.reshape(3, -1).sum(axis=1) == approx(ours.total_log_likelihood(draws))
    terms = pm.stats.compute_log_prior(
        tree, model=theirs, extend_inferencedata=False, progressbar=False
    )
    log_prior = sum(term.values.reshape(3, -1).sum(axis=1) for term in terms.data_vars.values())
    assert log_prior == approx(ours.log_prior(draws))
    first = theirs.free_RVs[0].name
    fixed = pm.do(theirs, {first: 0.25})
    simulated = pm.sample_prior_predictive(4, model=fixed, random_seed=1)
    assert simulated.prior_predictive[by_row.name].shape == (1, 4, len(ours.outcome.y))
    assert first not in [variable.name for variable in fixed.free_RVs]


def test_the_plain_density_is_the_textbook_one():
    priors = {"Intercept": "normal(1, 3)", "coefficients": "normal(0.5, 0.2)"}
    model = regression("binomial", groups=[4], priors=priors | {"sd(g)": "halfcauchy(2)"}).model
    table, draws = simulated("binomial", groups=[4]), np.random.default_rng(0).random((5, 8))
    for draw in draws:
        b0, b1, b2, sd, *effects = draw
        eta = (
            b0 + b1 * table["x"] + b2 * table["z"] + np.take(effects, table["g"].str[1].astype(int))
        )
        rows = stats.binom.logpmf(table["y"], table["size"], 1 / (1 + np.exp(-eta)))
        prior = stats.norm.logpdf([b0, b1, b2], [1, 0.5, 0.5], [3, 0.2, 0.2]).sum()
        prior += stats.halfcauchy.logpdf(sd, scale=2) + stats.norm.logpdf(effects, 0, sd).sum()
        assert model.log_likelihood(draw[None])[0] == approx(rows)
        assert model.log_prior(draw[None]) == approx(prior)


def test_a_jags_model_can_be_simulated_fixed_and_scored():
    text = (
        "model { mu ~ dnorm(0, 1); tau ~ dgamma(2, 1); for (i in 1:3) { y[i] ~ dnorm(mu, tau) } }"
    )
    model = bc.from_jags(text, {"y": [1.0, 2.0, 0.5]}, inits={"tau": 3})
    assert model.bayescheck.initial["tau"] == 3
    y = pm.sample_prior_predictive(200, model=pm.do(model, {"mu": 50.0, "tau": 4.0}), random_seed=1)
    assert (
        stats.kstest(y.prior_predictive["y"].values.ravel(), stats.norm(50, 0.5).cdf).pvalue > 1e-4
    )
    fit = bc.fit(model, draws=20, seed=1)
    scored = pm.compute_log_likelihood(fit.idata, model=model, progressbar=False).log_likelihood
    mu, sd = fit.chains("mu")[..., None], fit.chains("tau")[..., None] ** -0.5
    assert scored["y"].values == approx(stats.norm.logpdf([1.0, 2.0, 0.5], mu, sd))
