"""Thousands of effects: their diagnostics, their reference, their sampler and their saved run."""

import numpy as np
import pytest
import xarray as xr
from helpers import STANDARD_ERRORS, regression
from multilevel.designs import problem
from pytest import approx
from scipy.signal import lfilter

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.inference.samplers import crossed
from bayescheck.inference.verdict.many import summarise_many
from bayescheck.inference.verdict.mixing import Diagnostic, summarise
from benchmarks.faults import distorting


@pytest.mark.parametrize(("chains", "draws"), [(4, 500), (1, 801), (3, 60)])
def test_the_diagnostics_are_arvizs(chains, draws):
    rng = np.random.default_rng(0)
    noises = rng.standard_t(4, (6, chains, draws)) + rng.normal(0, 0.05, (6, chains, 1))
    pairs = zip([-0.5, 0, 0, 0.3, 0.7, 0.9], noises, strict=True)
    series = np.stack([lfilter([1], [1, -rho], noise) for rho, noise in pairs], axis=-1)
    for column, ours in enumerate(summarise_many(series, 0.9)):
        assert vars(ours) == approx(vars(summarise(series[..., column], 0.9)), rel=0.01)


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (lambda draws: draws + 0.2 * draws.std(), "centre of 1|g[g299]"),
        (lambda draws: draws.mean() + 1.15 * (draws - draws.mean()), "spread of 1|g[g299]"),
        (lambda draws: draws + draws.std() * np.arange(4)[:, None], Diagnostic.R_HAT),
        (lambda draws: draws[:, ::50].repeat(50, axis=1), Diagnostic.ESS),
        (lambda draws: draws * np.arange(4).clip(max=1)[:, None], Diagnostic.NEVER_MOVED),
    ],
)
def test_a_fault_in_the_last_effect_is_caught(change, outcome):
    with distorting(change, -1):
        fit = bc.fit(regression(rows=900, groups=[300]), sampler="gibbs", draws=2000, seed=1)
    if isinstance(outcome, str):
        assert (fit.verdict, fit.words.worst) == ("mismatch", outcome)
    else:
        assert (outcome, "1|g[g299]") in [fault[:2] for fault in fit.judgement.faults]


def test_the_reference_of_many_effects_is_the_closed_form():
    """With every scale known, each effect's posterior is normal."""
    y = np.random.default_rng(0).normal(0, 2, 200)
    priors = {"Intercept": "normal(0, 1e-6)", "sd(g)": "gamma(mean=1, sd=1e-4)"}
    table = {"y": y, "g": range(200), "se": np.ones(200)}
    fit = bc.fit(bc.Regression("y ~ (1|g)", table, known_sd="se", priors=priors), level=0.8, seed=1)
    last, exact = fit.expected["1|g[199]"], bc.Normal(y[-1] / 2, 0.5**0.5)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])
    assert [last.mean, last.sd] == approx([exact.mean, exact.sd], abs=STANDARD_ERRORS * last.mcse)
    assert [last.lower, last.upper] == approx(exact.interval(0.8), abs=0.06)


def test_a_run_too_large_to_keep_whole_is_thinned_and_reopens_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_VALUES", 1_200_000)
    made, new = regression(rows=4000, groups=[2000]), {"x": [1], "z": [0], "g": ["g1999"]}
    fit = bc.fit(made, seed=1)
    fit.save(tmp_path)
    saved = bc.load(tmp_path)
    assert (fit.verdict, fit.draws.kept_every, fit.draws.values.shape[1]) == ("verified", 5, 120)
    assert fit.mcmc["1|g[g1999]"].ess_bulk > 1200
    with xr.open_dataset(tmp_path / "posterior.nc", group="posterior") as posterior:
        assert (posterior["1|g"].dtype, posterior["x"].dtype) == (np.float32, np.float64)
    assert np.array_equal(saved.draws.values, fit.draws.values)
    assert saved.predict(new).table.equals(fit.predict(new).table)
    assert "only 1 draw in 5 is kept" in " ".join(repr(saved).split())
    assert bc.fit(made, draws=600, seed=1).draws.values.shape[1] == 600


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(limits, "SWEPT_UNKNOWNS", 24)
    made = problem("(z|a) + (1|b) + (1|h) + (1|f:h:c)", rows=3000)
    assert [len(part.model.groups) for part in made.target.parts] == [3, 2]
    return made


@pytest.mark.slow
def test_large_crossed_groupings_are_sampled_in_turn(in_parts):
    fit = bc.fit(in_parts, seed=1)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", [])
    assert "one large grouping at a time" in fit.words.sampler


@pytest.mark.slow
def test_a_fault_between_the_parts_is_a_mismatch(in_parts, monkeypatch):
    right = crossed.Update.__init__

    def wrong(self, *arguments):
        right(self, *arguments)
        self.with_effects *= 0.9

    monkeypatch.setattr(crossed.Update, "__init__", wrong)
    assert not bc.fit(in_parts, draws=1000, seed=1).judgement.sound


def test_past_the_largest_factor_there_is_no_reference(monkeypatch):
    monkeypatch.setattr(limits, "SWEPT_UNKNOWNS", 24)
    monkeypatch.setattr(limits, "DENSE_UNKNOWNS", 24)
    fit = bc.fit(regression(rows=1500, groups=[60, 40]), seed=1)
    assert fit.verdict == "converged"
    assert "too many crossed groups" in fit.explanation
