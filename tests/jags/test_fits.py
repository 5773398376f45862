"""Translated models, sampled as a user would sample them."""

import numpy as np
import pytest
from jags.examples import EXAMPLES
from jags.oracle import assert_same_posterior, needs_jags, started

import bayescheck as bc
from bayescheck.inference.samplers import engines, nuts
from bayescheck.inference.samplers.base import Plan
from bayescheck.jags import from_jags
from benchmarks.real_jags import run_jags


def test_a_conjugate_model_is_verified():
    text = """model { for (i in 1:n) { wait[i] ~ dexp(rate) }
    rate ~ dgamma(shape, hours); shape <- 4; hours <- 3 }"""
    fit = bc.fit(from_jags(text, {"wait": [0.5, 0.25, 1.25], "n": 3}), seed=1)
    assert fit.verdict == "verified"
    assert fit.summary().loc["rate", "reference_mean"] == pytest.approx(7 / 5, rel=1e-3)


@needs_jags
def test_compound_steps_agree_with_real_jags():
    text, data = EXAMPLES["hidden Markov chain"]
    theirs = run_jags(text, data, ["m[2]", "z"], draws=20_000)[0]
    fit = bc.fit(from_jags(text, data), draws=4000, chains=2, seed=1)
    assert_same_posterior({label: fit.chains(label) for label in theirs}, theirs)


@needs_jags
def test_labels_and_predictions_drawn_afterwards_agree_with_real_jags():
    text, data, inits = EXAMPLES["occupancy"]
    theirs = run_jags(text, data, ["p", "total", "y[3,2]"], draws=20_000, inits=inits)[0]
    fit = bc.fit(from_jags(text, data), seed=1)
    assert_same_posterior({label: fit.chains(label) for label in theirs}, theirs)


@pytest.mark.slow
def test_a_centred_funnel_is_sampled_exactly_and_alike_on_any_number_of_cores(monkeypatch):
    # The data says next to nothing, so log(sd) keeps its normal prior.
    text = """model { log.sd ~ dnorm(0, 1 / 1.5^2)
    for (i in 1:8) { a[i] ~ dnorm(0, exp(-2 * log.sd)); y[i] ~ dnorm(a[i], 1.0E-8) } }"""
    model, runs = from_jags(text, {"y": np.zeros(8)}), []
    for cores in (1, 2):
        monkeypatch.setattr(engines, "cores", lambda cores=cores: cores)
        runs.append(
            nuts.sample_model(
                started(model), ["log.sd"], model.bayescheck, Plan(), np.random.default_rng(1)
            )
        )
    np.testing.assert_array_equal(runs[0].values, runs[1].values)
    assert not runs[0].stats["diverging"].any()
    exact = np.random.default_rng(2).normal(0, 1.5, 100_000)
    assert_same_posterior({"log.sd": runs[0].values[..., 0]}, {"log.sd": exact})
