from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.inference import sampling
from bayescheck.inference.methods import Method
from bayescheck.inference.samplers.base import Draws
from bayescheck.workflow.calibrate import ALARM, RANKS, rank_test


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("bayescheck.workflow.cluster.cores", lambda: 1)


@pytest.fixture
def with_sampler(monkeypatch):
    """The fit, with the only sampler one that returns `values(model, count, rng)`."""

    def faulty(fit, values):
        def run(target, plan, rng):
            drawn = values(target.model, plan.chains * plan.draws, rng)
            return Draws(drawn.reshape(plan.chains, plan.draws, -1), None, 0)

        monkeypatch.setattr(sampling, "SAMPLERS", [Method("metropolis", None, lambda t: t, run)])
        return replace(fit, settings=replace(fit.settings, draws=500))

    return faulty


def posterior(model):
    successes = model.outcome.y.sum()
    return np.array([1 + successes, 1 + model.outcome.size.sum() - successes])


@pytest.mark.parametrize("kind", ["waits", "counts", "weibull", "proportion", "mixed", "logistic"])
def test_a_right_procedure_passes(fits, kind):
    assert fits[kind].calibrate(50).verdict == "calibrated"


def test_the_negative_binomial_passes(rows):
    priors = {"Intercept": "normal(1, 1)", "shape": "gamma(mean=3, sd=1.5)"}
    problem = bc.Regression("clumped ~ 1", rows[:30], family="negbinomial", priors=priors)
    assert bc.fit(problem, seed=1).calibrate(50).verdict == "calibrated"


@pytest.mark.parametrize("kind", ["proportion", "normal"])
def test_only_the_likelihood_betrays_a_sampler_that_ignores_the_data(fits, kind, with_sampler):
    deaf = with_sampler(fits[kind], lambda model, count, rng: model.draw_prior(count, rng))
    found = deaf.calibrate(50)
    assert (found.verdict, found.sound) == ("miscalibrated", False)
    assert list(found.table.index[~found.table["passed"]]) == ["log likelihood"]


def test_a_posterior_that_is_too_narrow_fails(fits, with_sampler):
    def narrow(model, count, rng):
        return rng.beta(*4 * posterior(model), count)

    assert not with_sampler(fits["proportion"], narrow).calibrate().table["passed"]["proportion"]


def test_failed_fits_are_counted(fits, with_sampler):
    def frail(model, count, rng):
        if np.greater(*posterior(model)):
            raise bc.InputError("refused")
        return rng.beta(*posterior(model), count)

    found = with_sampler(fits["proportion"], frail).calibrate(100)
    assert found.verdict == "inconclusive"
    assert abs(found.details["failures"]["could not be fitted"] - 50) < 4 * 5


def test_when_every_fit_fails(fits, tmp_path, with_sampler):
    found = with_sampler(fits["proportion"], lambda _, count, rng: np.full(count, 0.5)).calibrate(
        20
    )
    assert (found.verdict, found.details["failures"]) == ("inconclusive", {"did not mix": 20})
    assert "0 of 20" in found.save(tmp_path).read_text()


def test_a_bug_of_ours_is_not_counted_as_a_failed_fit(fits, with_sampler):
    with pytest.raises(ValueError, match="planted"):
        with_sampler(fits["proportion"], lambda *_: int("planted")).calibrate(20)


def test_the_priors_stay_frozen(fits):
    for kind in ("waits", "weibull", "normal"):
        model, draws = fits[kind].problem.model, fits[kind].draws.pooled
        twin = model.with_outcomes(model.outcome.y / 50)
        np.testing.assert_array_equal(twin.log_prior(draws), model.log_prior(draws))


def test_uniform_ranks_rarely_fail():
    ranks = np.random.default_rng(1).integers(RANKS, size=(2000, 200, 4))
    failed = sum((rank_test(own)[0] <= ALARM).any() for own in ranks)
    assert failed <= stats.binom.isf(0.001, len(ranks), ALARM)
