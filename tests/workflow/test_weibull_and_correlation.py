"""What the workflows need of a model, in the two that differ most from the rest."""

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc

ALL = slice(None)


def test_rows_add_up_to_the_total_likelihood(each_fit):
    problem, draws = each_fit.problem, each_fit.draws.pooled[::400]
    gaps = problem.model.log_likelihood(draws, ALL).sum(
        axis=1
    ) - problem.model.merged().total_log_likelihood(draws)
    assert np.ptp(gaps) < 1e-8


def test_a_saved_run_predicts_the_same(fits, rows, tmp_path):
    for kind in ("weibull", "negbinomial"):
        fits[kind].save(tmp_path / kind)
        assert bc.load(tmp_path / kind).predict(rows).csv() == fits[kind].predict(rows).csv()


def test_weibull_likelihood_is_scipys(fits, rows):
    draw = fits["weibull"].draws.pooled[:1]
    law = stats.weibull_min(draw[0, 1], scale=1 / draw[0, 0])
    expected = np.where(rows["worn"], law.logpdf(rows["wear"]), law.logsf(rows["wear"]))
    np.testing.assert_allclose(fits["weibull"].problem.model.log_likelihood(draw, ALL)[0], expected)
    np.testing.assert_allclose(draw[0, 2:], [law.mean(), law.median()])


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


def test_correlated_errors_are_scored_and_simulated_jointly(rows):
    correlation = 0.7 ** np.abs(np.subtract.outer(range(8), range(8)))
    problem = bc.Regression("y ~ 1", rows[:8], correlation=correlation)
    draw = np.array([[1.0, 2.0]])
    expected = stats.multivariate_normal([1] * 8, 4 * correlation).logpdf(rows["y"][:8])
    np.testing.assert_allclose(problem.model.total_log_likelihood(draw), expected)
    simulated = problem.model.simulate(draw.repeat(10_000, axis=0), ALL, np.random.default_rng(1))
    assert np.abs(np.corrcoef(simulated.T) - correlation).max() < 4.5 / 10_000**0.5
