"""One harness for every sampler: its draws must be verified against the problem's reference."""

import os
from functools import partial

import numpy as np
import pytest
from helpers import regression, simulated

import bayescheck as bc
from bayescheck.inference.methods import SAMPLERS
from bayescheck.inference.samplers import metropolis

ROWS = np.arange(60)
PROBLEMS = {
    "rate": lambda: bc.Rate(events=4, total_time=3),
    "proportion": lambda: bc.Proportion(successes=2, out_of=9),
    "linear": partial(regression, rows=12),
    "conjugate": partial(regression, priors={"variance": "inversegamma(2, 1)"}),
    "firm sigma": partial(regression, rows=12, priors={"sigma": "gamma(mean=3, sd=0.3)"}),
    "correlated errors": partial(regression, correlation=0.6 ** np.abs(ROWS - ROWS[:, None])),
    "known sds": partial(regression, known_sd="size"),
    "normal groups": partial(regression, groups=[6], priors={"sd(g)": "halfcauchy(1)"}),
    "crossed": partial(regression, groups=[5, 8]),
    "logistic": partial(regression, "logistic"),
    "probit": partial(regression, "logistic", link="probit"),
    "gamma": partial(bc.Regression, "exp(y) ~ x", simulated(), family="gamma"),
    "poisson": partial(regression, "poisson"),
    "binomial groups": partial(regression, "binomial", groups=[8]),
    "poisson groups": partial(regression, "poisson", groups=[8]),
}
CASES = [
    pytest.param(
        name, sampler.name, sampler.proposal, marks=[pytest.mark.slow] * (sampler.name == "nuts")
    )
    for name, make in PROBLEMS.items()
    for target in [make().target]
    for sampler in {(m.name, m.proposal): m for m in SAMPLERS if m.form(target)}.values()
    if sampler.proposal != "random-walk" or name in ("rate", "linear", "logistic", "normal groups")
    if sampler.name != "nuts" or name not in ("firm sigma", "known sds", "poisson groups")
]


def harness(name, **settings):
    return bc.fit(PROBLEMS[name](), seed=1, **settings)


@pytest.mark.parametrize(("name", "sampler", "proposal"), CASES)
def test_every_sampler_is_verified(name, sampler, proposal):
    fit = harness(name, sampler=sampler, proposal=proposal)
    assert (fit.verdict, fit.sampler) == ("verified", sampler), fit.explanation


@pytest.mark.parametrize("name", ["rate", "logistic", "normal groups"])
def test_a_kernel_without_its_hastings_term_fails(name, monkeypatch):
    monkeypatch.setattr(metropolis.Independence, "log_density", lambda self, points: 0.0)
    assert harness(name, sampler="metropolis").verdict == "mismatch"


def test_the_accept_loop_is_the_textbook_one():
    rng = np.random.default_rng(0)
    scores, uniforms = rng.normal(size=(3, 50)), rng.random((3, 50))
    held = metropolis._latest(metropolis._accept(scores, scores - np.log(uniforms)))
    for chain in range(3):
        current = 0
        for step in range(1, 50):
            if uniforms[chain, step] < np.exp(scores[chain, step] - scores[chain, current]):
                current = step
            assert held[chain, step] == 50 * chain + current


@pytest.mark.parametrize("one_at_a_time", [False, True])
def test_the_random_walk_tunes_itself(one_at_a_time):
    table = simulated("logistic").assign(x=lambda t: t["x"] - 3)
    problem = bc.Regression("y ~ x", table, family="logistic")
    fit = bc.fit(problem, proposal="random-walk", one_at_a_time=one_at_a_time, seed=1)
    assert fit.verdict == "verified"
    assert list(fit.draws.acceptance) == (["Intercept", "x"] if one_at_a_time else ["all"])
    assert all(0.30 <= rate <= 0.45 for rate in fit.draws.acceptance.values())


def test_starts_and_jumps_are_in_the_users_units():
    start, jump = {"Intercept": 1.0, "x": -2.0, "z": 3.0}, {"Intercept": 1e-3, "x": 1e-5, "z": 1e-7}
    fit = harness("logistic", start=start, jump=jump, warmup=0, draws=500)
    for name in start:
        steps = np.diff(fit.chains(name), prepend=start[name])
        assert steps[steps != 0].std() == pytest.approx(jump[name], rel=0.15)


def test_thinning_keeps_every_nth_draw():
    whole = harness("logistic", proposal="random-walk", draws=300)
    thinned = harness("logistic", proposal="random-walk", draws=100, thin=3)
    assert thinned.draws.values == pytest.approx(whole.draws.values[:, 2::3])


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot choose the cores here")
@pytest.mark.parametrize(
    ("make", "sampler"),
    [
        (partial(regression, "logistic", rows=3000), "metropolis"),
        (partial(regression, rows=3000, groups=[300]), "gibbs"),
        (PROBLEMS["rate"], "nuts"),
    ],
)
def test_one_seed_gives_the_same_draws_on_any_number_of_cores(make, sampler):
    cores = os.sched_getaffinity(0)
    on_all = bc.fit(make(), sampler=sampler, draws=300, seed=5).draws.values
    os.sched_setaffinity(0, {min(cores)})
    try:
        on_one = bc.fit(make(), sampler=sampler, draws=300, seed=5).draws.values
    finally:
        os.sched_setaffinity(0, cores)
    assert np.array_equal(on_one, on_all)
