import numpy as np
import pytest
from scipy import stats

import bayescheck as bc


@pytest.mark.parametrize(
    ("successes", "out_of", "prior", "diagnosis", "words"),
    [
        (170, 240, "beta(1, 1)", "", "hardly change"),
        (170, 240, "beta(20, 80)", "conflict", "in conflict"),
        (1, 2, "beta(200, 200)", "weak data", "mostly the prior's"),
    ],
)
def test_diagnoses(successes, out_of, prior, diagnosis, words):
    fit = bc.fit(bc.Proportion(successes=successes, out_of=out_of, prior=prior), seed=1)
    found = fit.sensitivity()
    assert found.table.loc["proportion", "diagnosis"] == diagnosis
    assert words in repr(found).replace("\n", " ")


def test_a_conflict_over_a_slope_is_named(rows):
    fit = bc.fit(bc.Regression("y ~ x", rows, priors={"x": "normal(0, 0.2)"}), seed=1)
    assert fit.sensitivity().table.loc["x", "diagnosis"] == "conflict"


def test_sensitivities_are_arvizs(fits):
    import arviz as az

    fit = fits["poisson"]
    draws = fit.draws.pooled[::2]
    groups = {
        "posterior": {"x": draws[None, :, 1]},
        "log_prior": {"all": fit.problem.model.log_stated_prior(draws)[None]},
        "log_likelihood": {"all": fit.problem.model.total_log_likelihood(draws)[None]},
    }
    for group, own in fit.sensitivity().table.loc["x", ["prior", "likelihood"]].items():
        assert own == pytest.approx(float(az.psense(az.from_dict(groups), group=group)["x"]))


def test_every_report_shows_the_priors(each_fit):
    titles = [exhibit.title for exhibit in each_fit.exhibits if exhibit.charts]
    assert titles[-2:] == ["What the priors expect", "Does the prior matter?"]
    assert "rule that out" not in repr(each_fit.prior_predictive())


def test_prior_draws_and_density_are_those_given(rows):
    priors = {"Intercept": "normal(3, 2)", "x": "normal(-1, 0.5)", "variance": "inversegamma(3, 2)"}
    problem = bc.Regression("y ~ x", rows, priors=priors)
    draws = problem.model.draw_prior(2000, np.random.default_rng(1))
    laws = stats.norm(3, 2), stats.norm(-1, 0.5), stats.invgamma(3, scale=2)
    pairs = list(zip(laws, (draws ** [1, 1, 2]).T, strict=True))
    assert min(stats.kstest(values, law.cdf).pvalue for law, values in pairs) > 1e-3
    assert (
        np.ptp(problem.model.log_stated_prior(draws) - sum(law.logpdf(v) for law, v in pairs))
        < 1e-8
    )


def test_a_prior_in_the_wrong_unit_is_noticed_before_fitting(rows):
    problem = bc.Rate(rows, waits="wait", prior="gamma(lower=40, upper=90, mass=0.9)")
    assert "rule that out" in bc.prior_predictive(problem).exhibits[0].text
