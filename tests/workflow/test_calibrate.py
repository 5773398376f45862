from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.inference.samplers.base import Draws, Sampler
from bayescheck.workflow.calibrate import ALARM, RANKS, rank_test


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("bayescheck.workflow.cluster.cores", lambda: 1)


def with_sampler(fit, values):
    """The fit, as if its problem's sampler returned `values(problem, count, rng)`."""

    class Faulty(type(fit.problem)):
        def samplers(self):
            def run(plan, rng):
                drawn = values(self, plan.chains * plan.draws, rng)
                return Draws(drawn.reshape(plan.chains, plan.draws, -1), "a faulty sampler", 0)

            return [Sampler("metropolis", run)]

    problem = Faulty.restore(fit.problem.specification(), fit.problem.table)
    return replace(fit, problem=problem, settings=replace(fit.settings, draws=500))


@pytest.mark.parametrize("kind", ["waits", "counts", "weibull", "proportion", "mixed", "logistic"])
def test_a_right_procedure_passes(fits, kind):
    assert fits[kind].calibrate(50).verdict == "calibrated"


def test_the_negative_binomial_passes(rows):
    priors = {"Intercept": "normal(1, 1)", "shape": "gamma(mean=3, sd=1.5)"}
    problem = bc.Regression("clumped ~ 1", rows[:30], family="negbinomial", priors=priors)
    assert bc.fit(problem, seed=1).calibrate(50).verdict == "calibrated"


@pytest.mark.parametrize("kind", ["proportion", "normal"])
def test_only_the_likelihood_betrays_a_sampler_that_ignores_the_data(fits, kind):
    deaf = with_sampler(fits[kind], lambda problem, count, rng: problem.prior_draws(count, rng))
    found = deaf.calibrate(50)
    assert (found.verdict, found.sound) == ("miscalibrated", False)
    assert list(found.table.index[~found.table["passed"]]) == ["log likelihood"]


def test_a_posterior_that_is_too_narrow_fails(fits):
    def narrow(problem, count, rng):
        return rng.beta(4 * problem.posterior.a, 4 * problem.posterior.b, count)

    assert not with_sampler(fits["proportion"], narrow).calibrate().table["passed"]["proportion"]


def test_failed_fits_are_counted(fits):
    def frail(problem, count, rng):
        if problem.posterior.mean > 0.5:
            raise FloatingPointError
        return rng.beta(problem.posterior.a, problem.posterior.b, count)

    found = with_sampler(fits["proportion"], frail).calibrate(100)
    assert found.verdict == "inconclusive"
    assert abs(found.details["failures"]["could not be fitted"] - 50) < 4 * 5


def test_when_every_fit_fails(fits, tmp_path):
    found = with_sampler(fits["proportion"], lambda _, count, rng: np.full(count, 0.5)).calibrate(
        20
    )
    assert (found.verdict, found.details["failures"]) == ("inconclusive", {"did not mix": 20})
    assert "0 of 20" in found.save(tmp_path).read_text()


def test_the_priors_stay_frozen(fits):
    for kind in ("waits", "weibull", "normal"):
        problem = fits[kind].problem
        twin, draws = problem.with_outcomes(problem.observed.values / 50), fits[kind].draws.pooled
        np.testing.assert_array_equal(twin.log_prior(draws), problem.log_prior(draws))


def test_uniform_ranks_rarely_fail():
    ranks = np.random.default_rng(1).integers(RANKS, size=(2000, 200, 4))
    failed = sum((rank_test(own)[0] <= ALARM).any() for own in ranks)
    assert failed <= stats.binom.isf(0.001, len(ranks), ALARM)
