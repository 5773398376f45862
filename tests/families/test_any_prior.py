"""Priors that are not normal, against a plain grid."""

import numpy as np
import pytest
from helpers import STANDARD_ERRORS, assert_mean_near, regression
from pytest import approx
from scipy import special, stats

import bayescheck as bc
from bayescheck.inference.approximations import search

PRIORS = {
    "student(3, 0, 0.2)": stats.t(3, 0, 0.2),
    "cauchy(0, 0.002)": stats.cauchy(0, 0.002),
    "laplace(0, 0.1)": stats.laplace(0, 0.1),
    "lognormal(-1, 0.5)": stats.lognorm(0.5, scale=np.exp(-1)),
    "exponential(4)": stats.expon(scale=1 / 4),
    "uniform(-1, 0.3)": stats.uniform(-1, 1.3),
    "normal(0, 1, upper=0)": stats.truncnorm(-np.inf, 0),
    "normal(0, 0.1, lower=2, upper=3)": stats.truncnorm(20, 30, scale=0.1),
}
RNG = np.random.default_rng(4)
G, X = np.arange(24) % 6, RNG.normal(size=24)
ROWS = {"x": X, "g": G, "se": np.ones(24), "y": 0.8 * X + RNG.normal(size=24)}
ROWS["count"] = RNG.poisson(np.exp(0.6 * X))


@pytest.mark.parametrize("text", PRIORS)
def test_the_distributions_are_scipys(text):
    ours, scipys, shares = bc.parse_prior(text), PRIORS[text], np.array([0.01, 0.4, 0.99])
    assert (x := ours.quantile(shares)) == approx(scipys.ppf(shares))
    assert [*ours.cdf(x), *ours.log_density(x)] == approx([*shares, *scipys.logpdf(x)])
    assert [ours.mean, ours.sd] == approx([scipys.mean(), scipys.std()], rel=1e-3, nan_ok=True)
    assert bc.parse_prior(format(ours, ".17g")) == ours


@pytest.mark.parametrize(
    ("text", "kind", "settings"),
    [
        *((text, kind, {}) for text in PRIORS for kind in ("normal", "poisson", "groups")),
        ("laplace(0, 0.1)", "groups", {"proposal": "hamiltonian"}),
        *(
            pytest.param(text, "poisson", {"sampler": "nuts"}, marks=pytest.mark.slow)
            for text in ("normal(0, 1, upper=0)", "student(3, 0, 0.2)")
        ),
    ],
)
def test_the_posterior_of_a_slope(text, kind, settings):
    prior, priors = PRIORS[text], {"x": text, "Intercept": "normal(0, 1)"}
    x = np.union1d(np.linspace(-2, 3, 1001), prior.ppf(np.linspace(1e-6, 1 - 1e-6, 1000)))
    x = x[(prior.logpdf(x) > -np.inf) & (abs(x) <= 3)]
    if kind == "poisson":
        problem = bc.Regression("count ~ x", ROWS, family="poisson", priors=priors)
        levels = np.linspace(-7, 2, 120)[:, None]
        logps = stats.poisson.logpmf(ROWS["count"], np.exp(levels[..., None] + np.outer(x, X)))
        logps = special.logsumexp(logps.sum(axis=2) - levels**2 / 2, axis=0)
    else:
        priors |= {"sd(g)": "uniform(0, 2)"} if kind == "groups" else {}
        formula = "y ~ x" + " + (1|g)" * (kind == "groups")
        problem = bc.Regression(formula, ROWS, known_sd="se", priors=priors)
        sds = np.linspace(0.02, 1.98, 50) if kind == "groups" else [0]
        errors = (
            stats.multivariate_normal(cov=np.eye(24) + 1 + sd**2 * (G[:, None] == G)) for sd in sds
        )
        logps = special.logsumexp([e.logpdf(ROWS["y"] - np.outer(x, X)) for e in errors], axis=0)
    density = np.exp(logps + prior.logpdf(x) - logps.max())
    fit = bc.fit(problem, seed=1, **settings)
    assert fit.verdict == "verified", fit.explanation
    assert_mean_near(fit, "x", np.trapezoid(density * x, x) / np.trapezoid(density, x))
    assert ("conflict" in " ".join(fit.notes)) or "upper" not in text


@pytest.mark.parametrize(
    ("terms", "scale", "y"), [("", 1e-12, 8), (" + z", 1e-6, 6), (" + z + (1|g)", 0.003, 4.5)]
)
def test_a_spike_and_the_data_each_get_their_mode(terms, scale, y):
    """The data put x at y, with a standard error of 1, whatever the other terms are."""
    rows = {"x": [1, -1, 1, -1], "z": [1, 1, -1, -1], "g": [1, 1, 2, 2], "se": [2] * 4}
    rows["y"], priors = y * np.array(rows["x"]), {"x": bc.Cauchy(0, scale)}
    fit = bc.fit(bc.Regression(f"y ~ 0 + x{terms}", rows, known_sd="se", priors=priors), seed=1)
    x = np.geomspace(scale / 1e6, 20, 20_000)
    x = np.r_[-x[::-1], x]
    density = stats.cauchy.pdf(x, 0, scale) * stats.norm.pdf(x, y)
    far, answer = np.trapezoid(density * (x > 2), x) / np.trapezoid(density, x), fit.ask("x > 2")
    assert (fit.verdict, 0.1 < far < 0.9) == ("verified", True)
    assert answer.probability == approx(far, abs=STANDARD_ERRORS * answer.mcse)


def test_chains_that_miss_the_spike_are_inconclusive(monkeypatch):
    monkeypatch.setattr(search, "_with_far_modes", lambda _, modes, rng: modes)
    rows, priors = {"x": [1.0], "y": [8.0], "se": [1.0]}, {"x": bc.Cauchy(0, 1e-12)}
    fit = bc.fit(bc.Regression("y ~ 0 + x", rows, known_sd="se", priors=priors), seed=1)
    assert (fit.verdict, list(fit.words.causes)) == ("inconclusive", ["missed mode"])


def test_a_run_keeps_its_priors_and_simulates_from_them(tmp_path):
    priors = {"x": "student(4, 0, 1, lower=0)", "z": "laplace(0, 1)", "sigma": "exponential(1)"}
    bc.fit(problem := regression(priors=priors), seed=1).save(tmp_path)
    model = bc.load(tmp_path).problem.model
    assert model.prior.chosen == problem.model.prior.chosen
    slopes = model.draw_prior(2000, np.random.default_rng(0))[:, 1]
    assert stats.kstest(slopes, lambda x: 2 * stats.t.cdf(x, 4) - 1).pvalue > 0.001


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"sigma": "student(3, 0, 1)"}, "add lower=0 inside its brackets"),
        ({"sigma": "uniform(1, 2)"}, "lower bound must be 0"),
        ({"x": "uniform(2, 1)"}, "lower must be below upper"),
        ({"x": "exponential(1, upper=-1)"}, "no probability lies within"),
        ({"x": "lkj(2)"}, "it is for cor"),
    ],
)
def test_bad_priors(priors, message):
    with pytest.raises(bc.InputError, match=message):
        regression(priors=priors)
