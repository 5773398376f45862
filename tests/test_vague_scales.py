"""Under a vague prior, a scale has a long level tail that both sides could miss together."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS
from scipy import special, stats

import bayescheck as bc

OFFSETS = np.array([-1.5, -0.8, -0.2, 0.3, 0.8, 1.4])
LOG_SDS = np.r_[np.arange(-1500, -8, 2.0), np.arange(-8, 3, 0.05)]
VAGUE = "gamma(shape=0.01, rate=0.01)"
LOG_PRIORS = {
    VAGUE: 0.01 * (LOG_SDS - np.exp(LOG_SDS)),
    "gamma(shape=0.3, rate=0.01)": 0.3 * LOG_SDS - 0.01 * np.exp(LOG_SDS),
    "lognormal(0, 10)": -(LOG_SDS**2) / 200,
}
TEXT = """model {{ for (i in 1:6) {{ u[i] ~ dnorm({}, 1 / (s * s))
for (j in 1:5) {{ y[i, j] ~ dnorm({} + u[i], 1 / (e * e)) }} }}
a ~ dnorm(0, 1e-6); e ~ dnorm(0, 0.04) T(0, ); s ~ dgamma({}, 0.01) }}"""


def batches(spread):
    return np.add.outer(spread * OFFSETS, [-1.3, -0.6, 0, 0.6, 1.3])


def near_zero(log_likelihood, prior):
    """The probability that the log of the group sd is below -5."""
    weights = special.softmax(log_likelihood + LOG_PRIORS[prior] + np.log(np.gradient(LOG_SDS)))
    return weights[LOG_SDS < -5].sum()


@cache
def of_batches(spread, prior):
    y, log_sigma = batches(spread), np.linspace(-1, 2.5, 150)
    within, between = 30 * y.var(axis=1).mean(), 30 * y.mean(axis=1).var()
    variance = np.exp(2 * log_sigma) + 5 * np.exp(2 * LOG_SDS[:, None])
    logps = -23 * log_sigma - within / 2 / np.exp(2 * log_sigma) - np.exp(2 * log_sigma) / 50
    logps = logps - 2.5 * np.log(variance) - between / 2 / variance
    return near_zero(special.logsumexp(logps, axis=1), prior)


def assert_finds(fit, name, share, where=lambda values: values < np.exp(-5)):
    error = STANDARD_ERRORS * np.sqrt(share * (1 - share) / 2500)
    assert fit.verdict == "verified"
    assert where(fit.chains(name)).mean() == pytest.approx(share, abs=error)
    found = np.vdot(fit.reference.weights, where(fit.reference.column(name)))
    assert found == pytest.approx(share, abs=error)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prior", LOG_PRIORS)
@pytest.mark.parametrize("spread", [0.9, 1.38])
def test_normal_groups(spread, prior, seed):
    table = pd.DataFrame({"y": batches(spread).ravel(), "g": np.repeat(range(6), 5)})
    priors = {"sd(g)": prior, "sigma": "halfnormal(5)", "Intercept": "normal(0, 1000)"}
    fit = bc.fit(bc.Regression("y ~ 1 + (1|g)", table, priors=priors), seed=seed)
    assert_finds(fit, "sd(g)", of_batches(spread, prior))


def test_two_groupings_whose_tails_meet():
    noise = np.random.default_rng(0).normal(size=(6, 6))
    noise -= noise.mean(axis=0)
    y = np.add.outer(OFFSETS, OFFSETS) + noise - noise.mean(axis=1)[:, None]
    log_sigma = np.linspace(-1, 2, 60)[:, None]
    variance = np.exp(2 * log_sigma) + 6 * np.exp(2 * LOG_SDS)
    each = -2.5 * np.log(variance) - 18 * OFFSETS.var() / variance
    each = np.exp(each + LOG_PRIORS[VAGUE]) * np.gradient(LOG_SDS)
    within = 36 * (y.var() - 2 * OFFSETS.var())
    rest = np.exp(-24 * log_sigma - within / 2 / np.exp(2 * log_sigma) - np.exp(2 * log_sigma) / 50)
    whole, near = each.sum(axis=1), each[:, LOG_SDS < -5].sum(axis=1)
    table = pd.DataFrame({"y": y.ravel(), "g": np.arange(36) // 6, "h": np.arange(36) % 6})
    priors = {"sd(g)": VAGUE, "sd(h)": VAGUE, "sigma": "halfnormal(5)"}
    priors["Intercept"] = "normal(0, 1000)"
    problem = bc.Regression("y ~ 1 + (1|g) + (1|h)", table, priors=priors)
    for seed in range(2):
        share = np.vdot(rest, near * whole) / np.vdot(rest, whole**2)
        assert_finds(bc.fit(problem, seed=seed), "sd(g)", share)


def test_poisson_groups():
    y, intercepts = np.round(20 * np.exp(OFFSETS / 2)), np.linspace(0, 6, 121)
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    eta = intercepts[:, None, None] + np.exp(LOG_SDS[-240:, None]) * nodes
    logps = sum(special.logsumexp(k * eta - np.exp(eta), b=weights, axis=2) for k in y)
    logps = special.logsumexp(logps - intercepts[:, None] ** 2 / 200, axis=0)
    share = near_zero(np.pad(logps, (len(LOG_SDS) - 240, 0), "edge"), VAGUE)
    priors = {"sd(g)": VAGUE, "Intercept": "normal(0, 10)"}
    table = pd.DataFrame({"y": y, "g": range(6)})
    problem = bc.Regression("y ~ 1 + (1|g)", table, family="poisson", priors=priors)
    for seed in range(3):
        assert_finds(bc.fit(problem, seed=seed), "sd(g)", share)


def test_degrees_of_freedom_up_to_the_largest_number():
    y = np.random.default_rng(4).standard_t(5, 36)
    log_nus = np.r_[np.arange(-1.5, 12, 0.25), np.arange(12, 700, 4.0)]
    mu, sigma, nu = np.ix_(np.linspace(-1, 1, 30), np.linspace(0.3, 2.5, 40), np.exp(log_nus))
    logps = sum(stats.t.logpdf(each, nu.clip(max=1e6), mu, sigma) for each in y)
    logps += -0.01 * (np.log(nu) + 1 / nu) - (sigma**2 + mu**2) / 50 + np.log(np.gradient(log_nus))
    share = special.softmax(logps)[..., log_nus > 100].sum()
    priors = {"nu": "inversegamma(0.01, 0.01)", "sigma": "halfnormal(5)"}
    priors["Intercept"] = "normal(0, 5)"
    problem = bc.Regression("y ~ 1", pd.DataFrame({"y": y}), family="student", priors=priors)
    assert_finds(bc.fit(problem, seed=1), "nu", share, lambda values: np.log(values) > 102)


def in_jags(spread, centre, added, seed, shape=0.01):
    text = TEXT.format(centre, added, shape)
    return bc.fit(bc.from_jags(text, {"y": batches(spread)}, monitor="s"), seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_users_groups(seed):
    assert_finds(in_jags(1.38, 0, "a", seed), "s", of_batches(1.38, VAGUE))


@pytest.mark.slow
def test_a_tail_that_floating_point_cuts_short_is_inconclusive():
    fit = in_jags(0.9, "a", 0, seed=1)
    assert (fit.chains("s") < np.exp(-5)).mean() < of_batches(0.9, VAGUE) - 0.3
    assert fit.verdict == "inconclusive"
    assert "The prior of s is so vague" in fit.explanation
    assert in_jags(0.9, "a", 0, seed=1, shape=0.3).verdict == "verified"


@pytest.mark.parametrize("centre", [-20, -40, -60])
def test_a_long_tail_that_fades_by_itself_is_not_cut_short(centre):
    with pm.Model() as model:
        pm.LogNormal("s", centre, -centre / 5)
    assert bc.fit(model, seed=1).verdict == "verified"
