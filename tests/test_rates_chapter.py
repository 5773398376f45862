"""Every figure printed in Kevin Ross's "Bayesian Analysis of Rates", to the digits printed."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import STANDARD_ERRORS, assert_mean_near
from pytest import approx

import bayescheck as bc
from bayescheck.report.pictures import curves
from models.earthquakes import model

DISCRETE = {0.25: 0.04, 0.50: 0.16, 0.75: 0.25, 1.00: 0.29, 1.25: 0.26}
PRIOR = "gamma(shape=4, rate=3)"
AFTER_TWO = [0.0648, 0.3123, 0.3307, 0.2054, 0.0867]
HUNDRED = bc.Rate(events=100, total_time=63.09, prior=PRIOR)


def assert_table(table, likelihood, product, posterior):
    printed = table[["likelihood", "product", "posterior"]].round(4).T.to_numpy().tolist()
    assert printed == [likelihood, product, posterior]


def test_one_wait_and_then_another():
    first = bc.Rate(waits=[3.2]).bayes_table(DISCRETE)
    assert_table(
        first,
        [0.1123, 0.1009, 0.0680, 0.0408, 0.0229],
        [0.0045, 0.0162, 0.0170, 0.0118, 0.0060],
        [0.0811, 0.2914, 0.3069, 0.2133, 0.1074],
    )
    assert_table(
        bc.Rate(waits=[1.6]).bayes_table(first["posterior"]),
        [0.1676, 0.2247, 0.2259, 0.2019, 0.1692],
        [0.0136, 0.0655, 0.0693, 0.0431, 0.0182],
        AFTER_TWO,
    )


def test_both_waits_at_once():
    assert_table(
        bc.Rate(waits=[3.2, 1.6]).bayes_table(DISCRETE),
        [0.0188, 0.0227, 0.0154, 0.0082, 0.0039],
        [0.0008, 0.0036, 0.0038, 0.0024, 0.0010],
        AFTER_TWO,
    )


def test_the_total_time_alone():
    table = bc.Rate(events=2, total_time=4.8).bayes_table(DISCRETE)
    assert_table(
        table,
        [0.0904, 0.1089, 0.0738, 0.0395, 0.0186],
        [0.0036, 0.0174, 0.0184, 0.0115, 0.0048],
        AFTER_TWO,
    )
    assert round(table["likelihood"][1.0] / table["likelihood"][1.25], 2) == 2.12


def test_the_prior():
    prior = bc.parse_prior("gamma(mean=4/3, sd=2/3)")
    assert (prior.shape, prior.rate) == approx((4, 3))
    assert np.round(prior.interval(), 7).tolist() == [0.3632885, 2.9224244]
    assert round(prior.cdf(5), 4) == 0.9998


@pytest.mark.parametrize(
    ("rate", "shape", "time", "mean", "sd", "peak"),
    [
        (bc.Rate(waits=[3.2], prior=PRIOR), 5, 6.2, 0.806, 0.361, 0.3125),
        (bc.Rate(waits=[3.2, 1.6], prior=PRIOR), 6, 7.8, 0.769, 0.314, 2 / 4.8),
        (bc.Rate(events=2, total_time=4.8, prior=PRIOR), 6, 7.8, 0.769, 0.314, 2 / 4.8),
        (HUNDRED, 104, 66.09, 1.574, 0.154, 1.585),
    ],
)
def test_closed_form_grid_and_plot(rate, shape, time, mean, sd, peak):
    exact = rate.posterior
    assert (exact.shape, exact.rate) == approx((shape, time))
    assert (round(exact.mean, 3), round(exact.sd, 3)) == (mean, sd)
    values = np.linspace(0, 5, 5001)
    grid = rate.grid(values)
    assert round(values @ grid["posterior"], 3) == mean
    assert abs(grid["likelihood"].idxmax() - peak) <= 0.001
    layers = {layer.label: layer for layer in curves(rate).layers}
    step = np.diff(layers["posterior"].x)[0]
    assert layers["95% interval"].x[[0, -1]] == approx(exact.interval(), abs=step)
    likelihood = layers["scaled likelihood"]
    assert likelihood.x[likelihood.y.argmax()] == approx(peak, abs=step)
    assert likelihood.y.max() == approx(layers["posterior"].y.max())
    assert layers["prior"].y == approx(13.5 * likelihood.x**3 * np.exp(-3 * likelihood.x))


def test_intervals():
    one = bc.Rate(waits=[3.2], prior=PRIOR).posterior
    assert np.round(one.interval(), 7).tolist() == [0.2618526, 1.6518691]
    assert np.round(HUNDRED.posterior.interval(), 6).tolist() == [1.285755, 1.890111]
    assert (round(HUNDRED.posterior.mean, 4), round(HUNDRED.posterior.sd, 4)) == (1.5736, 0.1543)


def test_the_posterior_mean_is_a_weighted_average():
    table = HUNDRED.update_table()
    assert table.round(3).to_numpy().tolist() == [
        [4, 100, 104],
        [3, 63.09, 66.09],
        [1.333, 1.585, 1.574],
        [0.045, 0.955, 1],
    ]
    assert table.loc["weight"][:2] @ table.loc["rate"][:2] == approx(HUNDRED.posterior.mean)


@pytest.mark.parametrize(
    ("name", "share", "printed"),
    [
        ("mean_wait", 0.025, 0.5293036),
        ("mean_wait", 0.975, 0.7772620),
        ("median_wait", 0.025, 0.3675249),
        ("median_wait", 0.975, 0.5393983),
        ("next_wait", 0.95, 1.886496),
    ],
)
def test_simulated_waits(name, share, printed):
    """The chapter's quantiles come from 10,000 draws, and so do ours."""
    exact = (HUNDRED.exact | {"next_wait": HUNDRED.next_wait})[name]
    ours = HUNDRED.simulate(10_000, seed=1)[name].quantile(share)
    error = np.sqrt(share * (1 - share) / 10_000)
    assert np.abs(exact.cdf([printed, ours]) - share).max() < STANDARD_ERRORS * error


def test_the_predictive_bound_is_not_the_198_of_the_text():
    assert round(HUNDRED.next_wait.quantile(0.95), 4) == 1.9314


def test_the_pymc_mirror_matches_the_closed_form_and_the_jags_output():
    reference = {"theta": HUNDRED.posterior}
    settings = {"sampler": "nuts", "chains": 3, "draws": 10_000, "warmup": 1000, "seed": 1}
    fit = bc.fit(model(np.full(100, 0.6309)), reference=reference, **settings)
    assert fit.verdict == "verified"
    assert_mean_near(fit, "theta", 1.5736983, error=0.0008986)
    ours, exact = fit.coda_summary().loc["theta"].iloc
    assert ours["Naive SE"] == approx(ours["SD"] / 30_000**0.5)
    assert ours["Time-series SE"] > ours["Naive SE"]
    chains = fit.chains("theta")
    sd_error = array_stats.mcse(chains, method="sd")
    assert (
        np.abs(np.array([ours["SD"], 0.1535573]) - exact["SD"]).max() < STANDARD_ERRORS * sd_error
    )
    printed = {0.025: 1.288, 0.25: 1.468, 0.5: 1.569, 0.75: 1.674, 0.975: 1.888}
    for share, jags in printed.items():
        error, column = array_stats.mcse(chains, method="quantile", prob=share), f"{100 * share:g}%"
        assert (
            np.abs(np.array([ours[column], jags]) - exact[column]).max() < STANDARD_ERRORS * error
        )
