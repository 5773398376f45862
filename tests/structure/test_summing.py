"""Each way of summing discrete unknowns out, against plain enumeration."""

import json
from itertools import accumulate, product
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import STANDARD_ERRORS, assert_mean_near
from scipy import special, stats

import bayescheck as bc
from bayescheck.inference.methods import structure
from bayescheck.inference.structure import recognition
from bayescheck.problems.program import Program

Y = np.array([0.3, 2.1, -0.4, 1.7, 2.4])
SEEN = [[1, 0, 0], [0, 0, 0], [0, 1, 0]]


def labels():
    with pm.Model() as model:
        mu = pm.Normal("mu", [0, 1, 2])
        pm.Normal("y", mu[pm.Categorical("z", [0.2, 0.5, 0.3], shape=5)], observed=Y)
    return model


def occupancy():
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("psi", 2, 2), shape=3, initval=np.ones(3, int))
        pm.Bernoulli("y", z[:, None] * pm.Beta("p", 2, 2), observed=SEEN)
    return model


def change_point():
    with pm.Model() as model:
        k, step = pm.DiscreteUniform("k", 1, 4), pm.Normal("step")
        pm.Normal("y", pt.where(np.arange(5) < k, 0, step), observed=Y)
    return model


def indicators():
    with pm.Model() as model:
        used = pm.Bernoulli("used", 0.3, shape=4) * pm.Normal("b", shape=4)
        pm.Normal("y", np.vander(Y, 4) @ used, observed=Y[::-1])
    return model


def hidden_markov_chain():
    text = """model { s ~ dunif(0, 1); P[1, 1:2] <- c(s, 1 - s); P[2, 1:2] <- c(0.3, 0.7)
    z[1] ~ dcat(c(1, 2)); for (t in 2:5) { z[t] ~ dcat(P[z[t - 1], ]) }
    for (t in 1:5) { y[t] ~ dnorm(m[z[t]], 1) }  m[1] <- 0; m[2] ~ dnorm(2, 1) }"""
    return bc.from_jags(text, {"y": Y})


def several_states_that_vary_in_time():
    text = """model { s ~ dunif(0, 1); for (i in 1:2) { z[i, 1] <- i; for (t in 2:4) {
      for (k in 1:3) { P[k, i, t, 1:3] <- c(s * k, t, i) }
      z[i, t] ~ dcat(P[z[i, t - 1], i, t, ]); y[i, t] ~ dnorm(z[i, t], 1) } } }"""
    return bc.from_jags(text, {"y": [[np.nan, *Y[:3]], [np.nan, *Y[2:]]]})


def a_loop_of_parents():
    text = """model { q ~ dunif(0, 1); a ~ dbin(q, 2); b ~ dbern((a + 1) / 4)
    c ~ dbin(q / (a + 1), 3); d ~ dbern((b + c + 1) / 6)
    e ~ dbern((a + d + 1) / 5); y ~ dnorm(e + b, 1) }"""
    return bc.from_jags(text, {"y": 1.4})


@pytest.mark.parametrize(
    "define",
    [
        labels,
        occupancy,
        change_point,
        indicators,
        hidden_markov_chain,
        several_states_that_vary_in_time,
        a_loop_of_parents,
    ],
)
def test_sums_and_draws_are_those_of_enumeration(define):
    form, rng = structure(Program(define()).target), np.random.default_rng(0)
    core, point = form.core, form.start + rng.normal(0, 0.3, len(form.start))
    lowest, highest = (end[core.integers].astype(int) for end in core.support)
    states = np.array(list(product(*map(range, lowest, highest + 1, strict=False))))
    every = np.empty((len(states), len(core.start)))
    every[:, core.integers], every[:, ~core.integers] = states, point
    logps = core.by_pymc(every)[0]
    assert form(point[None]).item() == pytest.approx(special.logsumexp(logps), abs=1e-9)
    drawn = form.completed(np.tile(point, (20_000, 1)), rng).points[:, core.integers]
    counts = (drawn[:, None] == states).all(axis=2).sum(axis=0)
    tails = stats.binom(len(drawn), special.softmax(logps))
    assert np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min() > 1e-5 / len(states)


def test_categorical_chains_do_not_link_the_animals():
    text = """model { s ~ dunif(0, 1); P[1, 1:2] <- c(s, 1 - s); P[2, 1:2] <- c(0, 1)
    for (i in 1:40) { z[i, 1] <- 1; for (t in 2:5) {
      z[i, t] ~ dcat(P[z[i, t - 1], ]); y[i, t] ~ dnorm(z[i, t], 1) } } }"""
    form = structure(Program(bc.from_jags(text, {"y": np.tile(Y, (40, 1))})).target)
    assert (form.summation.sets, len(form.summation.states)) == (40, 4)


def test_latent_counts_with_no_upper_bound():
    rng = np.random.default_rng(1)
    y = rng.binomial(rng.poisson(4, (12, 1)), 0.5, (12, 3))
    text = """model { lambda ~ dgamma(2, 0.3); p ~ dunif(0, 1)
    for (i in 1:12) { N[i] ~ dpois(lambda); for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) } }
    total <- sum(N) }"""
    fit = bc.fit(bc.from_jags(text, {"y": y}, monitor=["lambda", "p", "total"]), seed=1)
    rates, chances, counts = np.arange(0.05, 45, 0.1), np.arange(0.005, 1, 0.01), np.arange(110)
    seen = stats.binom.pmf(y[..., None, None], counts[:, None], chances).prod(axis=1)
    present = stats.poisson.pmf(counts, rates[:, None])
    by_site = present @ seen
    mass = special.softmax(
        np.log(by_site).sum(0) + stats.gamma(2, 0, 1 / 0.3).logpdf(rates)[:, None]
    )
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])
    assert_mean_near(fit, "lambda", mass.sum(axis=1) @ rates)
    assert_mean_near(fit, "total", np.vdot(mass, ((present * counts) @ seen / by_site).sum(0)))


def test_a_range_that_is_too_short_fails_the_audit(monkeypatch):
    monkeypatch.setattr(recognition, "_holds_its_counts", lambda *_: True)
    text = """model { lambda ~ dgamma(60, 2); p ~ dunif(0, 1)
    for (i in 1:6) { N[i] ~ dpois(lambda); y[i] ~ dbin(p, N[i]) } }"""
    model = bc.from_jags(text, {"y": [1, 0, 2, 1, 1, 0]}, inits={"N": [3] * 6}, monitor="p")
    assert not bc.fit(model, seed=1).judgement.audit.passed


def test_capture_and_recapture():
    """Against the Cormack-Jolly-Seber likelihood. Chi is the chance of no later sighting."""
    case = Path("tests/cases/jags/recapture.jags")
    data, grid = json.loads(case.with_suffix(".json").read_text()), np.arange(0.002, 1, 0.004)
    phi, p, logps = *np.ix_(grid, grid), 0
    chi = list(
        accumulate(range(data["T"]), lambda chi, _: 1 - phi + phi * (1 - p) * chi, initial=1)
    )
    for first, history in zip(data["first"], data["y"], strict=True):
        later = np.trim_zeros(np.array(history[first:]), "b")
        logps = logps + len(later) * np.log(phi * (1 - p)) + later.sum() * special.logit(p)
        logps = logps + np.log(chi[data["T"] - first - len(later)])
    fit = bc.fit(bc.from_jags(case.read_text(), data, monitor=["phi", "p"]), seed=1)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])
    for name, values in {"phi": phi, "p": p}.items():
        exact = (special.softmax(logps) * values).sum()
        assert abs(fit.expected[name].mean - exact) < STANDARD_ERRORS * fit.expected[name].mcse


def test_a_bounded_state_keeps_its_sd_however_rare_its_far_values():
    chances = np.append(1, 1e-3 / np.arange(1, 200) ** 1.5)
    with pm.Model() as model:
        pm.Normal(
            "y", 0 * pm.Categorical("k", chances / chances.sum()) + pm.Normal("x"), observed=0
        )
    assert bc.fit(model, seed=1).mcmc["k"].sd > 0
