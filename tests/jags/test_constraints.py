"""Observed functions, and data that the model simulates."""

import numpy as np
import pytest
from helpers import assert_mean_near
from jags.oracle import assert_same_posterior, log_density, needs_jags
from scipy import special, stats

import bayescheck as bc
from bayescheck.jags.rdump import read_dump
from benchmarks.real_jags import run_jags

ROUNDED = """model { mu ~ dnorm(0, 0.1); sd ~ dunif(0, 2)
for (i in 1:7) { t[i] ~ dnorm(mu, 1 / sd^2); y[i] ~ dround(t[i], 0) } }"""
READINGS = np.array([1.0, 1, 2, 1, 0, 1, np.nan])
SUMS = """model { p ~ dunif(0, 1); for (i in 1:4) { a[i] ~ dbin(p, 6); b[i] ~ dpois(2)
s[i] ~ dsum(a[i], b[i]) } }"""
TOTALS = np.array([3, 7, 5, 6])


def test_a_rounded_value_has_the_probability_of_its_interval():
    model = bc.from_jags(
        ROUNDED, {"y": READINGS}, inits={"mu": 0.7, "sd": 0.4}, monitor=["mu", "sd"]
    )
    cdf = stats.norm(0.7, 0.4).cdf
    rows = np.nansum(np.log(cdf(READINGS + 0.5) - cdf(READINGS - 0.5)))
    assert log_density(model) == pytest.approx(
        rows + stats.norm(0, 10**0.5).logpdf(0.7) - np.log(2)
    )


def test_an_observed_sum_is_a_convolution():
    p, a = np.arange(0.0005, 1, 0.001), np.arange(7)[:, None]
    joint = stats.binom.pmf(a, 6, p) * stats.poisson.pmf(TOTALS[:, None, None] - a, 2)
    mass = special.softmax(np.log(joint.sum(axis=1)).sum(axis=0))
    fit = bc.fit(bc.from_jags(SUMS, {"s": TOTALS}), seed=1)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])
    assert_mean_near(fit, "p", mass @ p)
    assert_mean_near(fit, "a[2]", mass @ ((a * joint[1]).sum(axis=0) / joint[1].sum(axis=0)))


@needs_jags
def test_rounding_is_that_of_real_jags():
    data, names = {"y": READINGS[:6]}, ["mu", "sd"]
    text = ROUNDED.replace("1:7", "1:6")
    theirs = run_jags(text, data, names, draws=40_000, inits={"t": READINGS[:6] + 0.1})[0]
    fit = bc.fit(bc.from_jags(text, data, monitor=names), seed=1)
    assert_same_posterior({name: fit.chains(name) for name in names}, theirs)


def test_a_data_block_draws_each_node_after_its_parents():
    text = """data { for (i in 1:4000) { y[i] ~ dnorm(twice, 4) }
    twice <- 2 * m; m ~ dunif(3, 3.001) }
    model { mu ~ dnorm(0, 0.01); for (i in 1:4000) { y[i] ~ dnorm(mu, 4) } }"""
    model = bc.from_jags(text)
    y = model.rvs_to_values[model["y"]].eval()
    assert stats.kstest(y, stats.norm(6.001, 0.5).cdf).pvalue > 1e-4
    assert "The data block simulated y and m" in model.bayescheck.notes[-1]


def test_escaped_quotes_in_a_dump():
    read = read_dump(r'label <- "a \"b\" \\"' + "\n`n` <- 3")
    assert read == {"label": 'a "b" \\', "n": 3}


def test_pnorm_of_a_vector():
    text = "model { a ~ dnorm(0, 1); y ~ dnorm(sum(pnorm(x, a, 4)), 1) }"
    model = bc.from_jags(text, {"x": [0, 1], "y": 0}, inits={"a": 0.5})
    assert log_density(model) == pytest.approx(stats.norm.logpdf([0.5, 1]).sum())


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("x ~ dgamma(4, 3); for (i in 1:2) { y[i] ~ dexp(x) }", bc.Gamma(shape=6, rate=8)),
        ("x ~ dunif(0, 1); for (i in 1:2) { y[i] ~ dbin(x, 9) }", bc.Beta(6, 14)),
        ("x ~ dnorm(0, 2); for (i in 1:2) { y[i] ~ dnorm(x, 1) }", bc.Normal(1.25, 0.5)),
        ("x ~ dgamma(4, 3) T(, 9); for (i in 1:2) { y[i] ~ dexp(x) }", None),
        ("x ~ dt(0, 2, 500); for (i in 1:2) { y[i] ~ dnorm(x, 1) }", None),
    ],
)
def test_a_conjugate_text_shows_its_exact_posterior(text, exact, tmp_path):
    bc.fit(bc.from_jags(f"model {{ {text}; twice <- 2 * x }}", {"y": [2, 3]}), seed=1).save(
        tmp_path
    )
    fit = bc.load(tmp_path)
    assert (fit.verdict, set(fit.expected)) == ("verified", {"x", "twice"})
    assert fit.reference.exact.get("x") == exact
    assert (f"exact posterior is x ~ {exact}" in " ".join(repr(fit).split())) == bool(exact)
