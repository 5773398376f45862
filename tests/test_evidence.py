"""The log evidence, against closed forms and plain integrals."""

import json

import numpy as np
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS, run, simulated
from scipy import special, stats

import bayescheck as bc

TABLE = simulated(rows=24, groups=[4])
X, Y = np.column_stack([np.ones(24), TABLE["x"]]), TABLE["y"].to_numpy()
SAME_GROUP = np.equal.outer(TABLE["g"].to_numpy(), TABLE["g"].to_numpy())
PRIORS = {"Intercept": "normal(0, 2)", "x": "normal(0, 2)"}


def assert_evidence(problem, exact, **settings):
    value, error = bc.fit(problem, seed=1, **settings).log_evidence
    assert error < 0.02
    assert abs(value - exact) < STANDARD_ERRORS * error + 1e-5


def log_integral(logps, *axes):
    return special.logsumexp(logps) + sum(np.log(axis[1] - axis[0]) for axis in axes)


def test_conjugate_models():
    counts, exposure = np.array([3, 0, 7]), np.array([1.5, 0.2, 2])
    total = stats.nbinom.logpmf(10, 2, 3 / (3 + 3.7))
    exact = total + stats.multinomial.logpmf(counts, 10, exposure / 3.7)
    assert_evidence(
        bc.Rate(counts=counts, exposure=exposure, prior="gamma(shape=2, rate=3)"), exact
    )
    wait = bc.Rate(waits=[4.0], prior="gamma(shape=2, rate=3)")
    assert_evidence(wait, stats.lomax.logpdf(4, 2, scale=3))
    proportion = bc.Proportion(successes=17, out_of=24, prior="beta(5, 2)")
    assert_evidence(proportion, stats.betabinom.logpmf(17, 24, 5, 2))


def test_a_regression_with_known_sds():
    covariance = 4 * X @ X.T + np.diag(TABLE["size"] ** 2)
    problem = bc.Regression("y ~ x", TABLE, known_sd="size", priors=PRIORS)
    assert_evidence(problem, stats.multivariate_normal(cov=covariance).logpdf(Y))


def normal_logpdfs(covariances):
    squares = np.linalg.solve(covariances, Y) @ Y
    return -(squares + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2


@pytest.mark.parametrize("sampler", ["gibbs", "metropolis"])
def test_a_prior_on_the_variance(sampler):
    logs = np.linspace(-4, 4, 400)
    variances = np.exp(logs)
    logps = normal_logpdfs(4 * X @ X.T + variances[:, None, None] * np.eye(24))
    exact = log_integral(logps + stats.invgamma.logpdf(variances, 2, scale=3) + logs, logs)
    problem = bc.Regression("y ~ x", TABLE, priors=PRIORS | {"variance": "inversegamma(2, 3)"})
    assert_evidence(problem, exact, sampler=sampler)


def test_normal_groups():
    log_sigmas, log_sds = np.linspace(-2, 2, 80), np.linspace(-14, 3, 170)
    sigma, sd = np.meshgrid(np.exp(log_sigmas), np.exp(log_sds))
    covariances = np.multiply.outer(sigma**2, np.eye(24)) + np.multiply.outer(sd**2, SAME_GROUP)
    prior = stats.halfnorm.logpdf(sigma, scale=2) + stats.halfnorm.logpdf(sd) + np.log(sigma * sd)
    exact = log_integral(normal_logpdfs(4 * X @ X.T + covariances) + prior, log_sigmas, log_sds)
    priors = PRIORS | {"sigma": "halfnormal(2)", "sd(g)": "halfnormal(1)"}
    assert_evidence(bc.Regression("y ~ x + (1|g)", TABLE, priors=priors), exact)


def test_poisson_groups():
    y = np.array([3, 9, 1, 14, 6])
    a, log_sds, u = np.linspace(-3, 6, 120), np.linspace(-12, 2, 140), np.linspace(-7, 7, 400)
    sd = np.exp(log_sds)
    means = np.exp(a[:, None, None] + sd[:, None] * u)
    logps = sum(
        np.log(stats.poisson.pmf(n, means) @ stats.norm.pdf(u) * (u[1] - u[0]) + 1e-300) for n in y
    )
    logps += stats.norm.logpdf(a, 0, 2)[:, None] + stats.halfnorm.logpdf(sd) + log_sds
    priors = {"Intercept": "normal(0, 2)", "sd(g)": "halfnormal(1)"}
    problem = bc.Regression(
        "y ~ (1|g)", {"y": y, "g": list("abcde")}, family="poisson", priors=priors
    )
    assert_evidence(problem, log_integral(logps, a, log_sds))


def test_censored_weibull_waits():
    waits = np.array([1, 2, 4.0])
    log_rates = np.linspace(-16, 4, 900)
    log_shapes = np.linspace(-6, 4, 400)
    rate, shape = np.meshgrid(np.exp(log_rates), np.exp(log_shapes))
    with np.errstate(all="ignore"):
        logps = sum(stats.weibull_min.logpdf(t, shape, scale=1 / rate) for t in waits)
        logps = np.nan_to_num(logps - (5 * rate) ** shape, nan=-np.inf)
    logps += stats.gamma.logpdf(rate, 2) + stats.gamma.logpdf(shape, 3) + np.log(rate * shape)
    priors = {"prior": "gamma(shape=2, rate=1)", "shape_prior": "gamma(shape=3, rate=1)"}
    problem = bc.Weibull(waits=[*waits, 5], event=[1, 1, 1, 0], **priors)
    assert_evidence(problem, log_integral(logps, log_rates, log_shapes))


@pytest.mark.parametrize("size", [1, 6])
def test_a_pymc_model(size):
    counts = np.arange(size) + 3
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", alpha=2, beta=1, shape=size), observed=counts)
    assert_evidence(model, stats.nbinom.logpmf(counts, 2, 0.5).sum())


def test_a_jags_model_with_a_discrete_unknown():
    text = "model { g ~ dbern(0.3); b ~ dnorm(0, 1 / 4); y ~ dnorm(g * b, 1) }"
    exact = np.log(0.3 * stats.norm.pdf(2.5, 0, 5**0.5) + 0.7 * stats.norm.pdf(2.5))
    assert_evidence(bc.from_jags(text, {"y": 2.5}), exact)


def test_bounded_priors_and_a_simplex():
    with pm.Model() as model:
        pm.Multinomial("y", 9, pm.Dirichlet("p", [1, 2, 3]), observed=[4, 0, 5])
        pm.Binomial("k", 6, pm.Uniform("q", 0, 1), observed=2)
    assert_evidence(model, stats.dirichlet_multinomial.logpmf([4, 0, 5], [1, 2, 3], 9) - np.log(7))


def weighted():
    pm.Potential("tilt", -((mu := pm.Normal("mu")) ** 2))
    return mu


@pytest.mark.parametrize(
    "mean",
    [
        lambda: pm.Flat("mu"),
        lambda: pm.Normal(
            "mu", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1]
        ),
        lambda: pm.Normal("mu", transform=pm.distributions.transforms.log, initval=1),
        weighted,
    ],
    ids=["flat", "ordered", "cut short", "weighted"],
)
def test_a_prior_without_its_constant_has_no_evidence(mean):
    with pm.Model() as model:
        pm.Normal("y", mean(), observed=[1.0, 2.0])
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, fit.log_evidence) == ("verified", None)


def test_events_in_no_time_have_no_evidence():
    fit = bc.fit(bc.Rate(events=3, total_time=0, prior="gamma(shape=2, rate=1)"), seed=1)
    assert (fit.verdict, fit.log_evidence) == ("verified", None)


def test_it_is_printed_and_saved(capsys, tmp_path):
    out = run(
        capsys,
        "proportion",
        "--successes",
        2,
        "--out-of",
        9,
        "--json",
        "--seed",
        1,
        "--out",
        tmp_path,
    )[1]
    assert json.loads(out)["log_evidence"]["value"] == pytest.approx(-np.log(10))
    assert bc.load(tmp_path).log_evidence.value == pytest.approx(-np.log(10))
    assert "log evidence is -2.3026" in (tmp_path / "report.html").read_text()
