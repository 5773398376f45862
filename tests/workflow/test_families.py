"""The hooks that every problem gives the workflows, and the two families built on them."""

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc

ALL = slice(None)


def test_rows_add_up_to_the_total_likelihood(each_fit):
    problem, draws = each_fit.problem, each_fit.draws.pooled[::400]
    gaps = problem.log_likelihood(draws, ALL).sum(axis=1) - problem.total_log_likelihood(draws)
    assert np.ptp(gaps) < 1e-8


def test_a_saved_run_predicts_the_same(fits, rows, tmp_path):
    for kind in ("weibull", "negbinomial"):
        fits[kind].save(tmp_path / kind)
        assert bc.load(tmp_path / kind).predict(rows).csv() == fits[kind].predict(rows).csv()


def test_weibull_likelihood_is_scipys(fits, rows):
    draw = fits["weibull"].draws.pooled[:1]
    law = stats.weibull_min(draw[0, 1], scale=1 / draw[0, 0])
    expected = np.where(rows["worn"], law.logpdf(rows["wear"]), law.logsf(rows["wear"]))
    np.testing.assert_allclose(fits["weibull"].problem.log_likelihood(draw, ALL)[0], expected)
    np.testing.assert_allclose(draw[0, 2:], [law.mean(), law.median()])


def test_the_binned_weibull_density_is_the_plain_one(many_rows):
    problem = bc.Weibull(many_rows, waits="wear", event="worn")
    density = problem.density
    points = density.mode.point + np.random.default_rng(1).normal(0, 0.2, (20, 2))
    draws = density.parameters(points, points[:, :0])
    plain = problem.total_log_likelihood(draws) + problem.log_prior(draws)
    assert np.ptp(density(points) - plain - np.log(draws[:, 0])) < 1e-6


def test_the_weibull_density_is_pymcs(fits):
    problem = fits["weibull"].problem
    draws = fits["weibull"].draws.pooled[::1000]
    log_density = problem.pymc_model().compile_logp(jacobian=False, mode="FAST_COMPILE")
    found = [log_density({"rate_log__": a, "shape_log__": b}) for a, b in np.log(draws[:, :2])]
    np.testing.assert_allclose(
        found, problem.total_log_likelihood(draws) + problem.log_prior(draws)
    )


def test_weibull_is_the_same_in_any_unit(rows):
    hours, days = (
        bc.fit(bc.Weibull(rows, waits="wear", unit="hours", per=per), seed=1).expected
        for per in ("hour", "day")
    )
    assert abs(hours["shape"].mean - days["shape"].mean) < 5 * hours["shape"].mcse
    assert abs(24 * hours["rate"].mean - days["rate"].mean) < 5 * days["rate"].mcse


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"waits": [1, 0, 2]}, "row 2.*above 0"),
        ({"times": [1, 2, 2, 4]}, "share a time"),
        ({"waits": [2, 2, 2]}, "different waits"),
        ({"counts": [1, 2]}, "needs each wait"),
    ],
)
def test_weibull_refuses(arguments, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Weibull(**arguments)


def test_negative_binomial_likelihood_is_scipys_and_pymcs(fits, rows):
    import pymc as pm

    problem, draw = fits["negbinomial"].problem, fits["negbinomial"].draws.pooled[:1]
    intercept, slope, shape = draw[0]
    eta = (intercept + slope * rows["x"]).to_numpy()
    mean = rows["exposure"] * np.exp(eta)
    expected = stats.nbinom.logpmf(rows["clumped"], shape, shape / (shape + mean))
    np.testing.assert_allclose(problem.log_likelihood(draw, ALL)[0], expected)
    with pm.Model() as model:
        problem.family.observe(eta, problem.model.outcome, [shape])
    np.testing.assert_allclose(model.logp().eval(mode="FAST_COMPILE"), expected.sum())


def test_negative_binomial_derivatives(fits):
    family, outcome = fits["negbinomial"].problem.family, fits["negbinomial"].problem.model.outcome
    rest, step = (outcome.y, outcome.size, np.array([[1.7]])), 1e-5
    eta = np.random.default_rng(1).normal(size=(1, len(outcome.y)))

    def slope(function):
        return (function(eta + step, *rest) - function(eta - step, *rest)) / (2 * step)

    np.testing.assert_allclose(family.score(eta, *rest), slope(family.kernel), atol=1e-7)
    np.testing.assert_allclose(family.weight(eta, *rest), -slope(family.score), atol=1e-7)
    np.testing.assert_allclose(family.total(eta, *rest), family.kernel(eta, *rest).sum())


def test_correlated_errors_are_scored_and_simulated_jointly(rows):
    correlation = 0.7 ** np.abs(np.subtract.outer(range(8), range(8)))
    problem = bc.Regression("y ~ 1", rows[:8], correlation=correlation)
    draw = np.array([[1.0, 2.0]])
    expected = stats.multivariate_normal([1] * 8, 4 * correlation).logpdf(rows["y"][:8])
    np.testing.assert_allclose(problem.total_log_likelihood(draw), expected)
    simulated = problem.replicate(draw.repeat(10_000, axis=0), ALL, np.random.default_rng(1))
    assert np.abs(np.corrcoef(simulated.T) - correlation).max() < 4.5 / 10_000**0.5
