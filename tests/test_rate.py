import numpy as np
import pytest
from helpers import assert_mean_near
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import bayescheck as bc

PRIOR = bc.Gamma(shape=2, rate=1)


def totals(rate):
    return rate.events.count, rate.events.time


@given(st.lists(st.tuples(st.floats(0, 5), st.booleans()), min_size=1, max_size=12))
def test_the_closed_form_is_the_integral_of_prior_times_likelihood(rows):
    waits, ended = map(np.array, zip(*rows, strict=True))
    rates = np.linspace(1e-9, 80, 40_001)[:, None]
    terms = np.where(ended, stats.expon.logpdf(waits, scale=1 / rates), -waits * rates)
    heights = np.exp(terms.sum(axis=1)) * stats.gamma.pdf(rates[:, 0], 2)
    mean = integrate.simpson(heights * rates[:, 0]) / integrate.simpson(heights)
    assert bc.Rate(waits=waits, event=ended, prior=PRIOR).posterior.mean == approx(mean, rel=1e-5)


def test_event_and_censored_are_opposite_codings():
    table = {"t": np.arange(1.0, 43), "flag": [1] * 30 + [0] * 12}
    assert "30 events, 12 censored." in bc.Rate(table, waits="t", event="flag").description.facts
    assert "12 events, 30 censored." in bc.Rate(table, waits="t", censored="flag").description.facts


def test_an_event_column_of_ones_is_the_same_as_none():
    assert bc.Rate(waits=[1, 2], event=[1, 1]).posterior == bc.Rate(waits=[1, 2]).posterior


def test_units_are_converted():
    rate = bc.Rate(waits=[30, 90], unit="min", per="hours", prior=PRIOR)
    assert (rate.posterior.shape, rate.posterior.rate) == approx((4, 3))


@pytest.mark.parametrize("factor", [2, 1e9, 1e-9])
def test_the_default_prior_gives_the_same_answer_in_any_unit(factor):
    counts, exposure = [0, 3, 1], np.array([1.0, 2.5, 0.5])
    plain, scaled = (
        bc.fit(bc.Rate(counts=counts, exposure=exposure * f), seed=1) for f in (1, factor)
    )
    assert scaled.verdict == "verified"
    assert scaled.expected["rate"].mean == approx(plain.expected["rate"].mean / factor)
    assert scaled.mcmc["rate"].ess_bulk == approx(plain.mcmc["rate"].ess_bulk, rel=0.01)


def test_timestamps_unsorted_tied_and_across_a_clock_change():
    times = ["2024-03-31T04:00+02:00", "2024-03-31T01:00+01:00", "2024-03-31T04:00+02:00"]
    assert totals(bc.Rate(times=times, per="hour")) == approx((2, 2))


def test_a_window_counts_the_first_event_and_the_time_since_the_last():
    times = ["2024-01-03", "2024-01-05", "2024-02-01"]
    rate = bc.Rate(times=times, per="day", start="2024-01-01", until="2024-01-11")
    assert totals(rate) == approx((2, 10))
    assert (rate.description.rows_used, rate.description.rows_dropped) == (2, 1)
    assert totals(bc.Rate(times=times, per="day", start="2023-01-01", until="2023-01-08")) == (0, 7)


def test_dates_written_as_digits_are_dates():
    assert totals(bc.Rate(times=["20240228", "20240301"], per="day")) == approx((1, 2))


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "data",
    [
        {"events": 0, "total_time": 12},
        {"waits": [0.0], "prior": PRIOR},
        {"waits": [2.5]},
        {"waits": [1] * 20 + [1000], "event": [1] * 20 + [0]},
        {"events": 10_000_000, "total_time": 3e-2},
    ],
    ids=["no events", "a zero wait", "one row", "a long censored wait", "vast"],
)
def test_edge_cases_are_verified(data, sampler):
    rate = bc.Rate(**data)
    fit = bc.fit(rate, sampler=sampler, seed=1)
    assert fit.verdict == "verified"
    assert_mean_near(fit, "rate", rate.posterior.mean)


def test_the_vague_prior_of_bugs_with_no_events():
    rate = bc.Rate(events=0, total_time=5, prior="gamma(shape=0.001, rate=0.001)")
    assert bc.fit(rate, seed=1).verdict == "verified"


@pytest.mark.parametrize("prior", [None, "halfnormal(1)"])
def test_a_moment_that_does_not_exist_is_withheld(prior):
    fit = bc.fit(bc.Rate(events=0, total_time=12, prior=prior), seed=1)
    assert np.isnan([fit.mcmc["mean_wait"].mean, fit.expected["mean_wait"].mean]).all()
    assert np.isfinite(fit.mcmc["mean_wait"].median)


def test_a_prior_that_is_not_conjugate_is_checked_by_quadrature():
    fit = bc.fit(bc.Rate(events=3, total_time=2, prior="halfcauchy(1)"), seed=1)
    moments = [
        integrate.quad(lambda r, k=k: r ** (3 + k) * np.exp(-2 * r) / (1 + r * r), 0, np.inf)[0]
        for k in (0, 1)
    ]
    assert (fit.verdict, fit.reference.method) == ("verified", "quadrature")
    assert_mean_near(fit, "rate", moments[1] / moments[0])


def test_gibbs_is_refused_because_its_check_could_not_fail():
    with pytest.raises(bc.InputError, match="use sampler='metropolis' or sampler='nuts'"):
        bc.fit(bc.Rate(events=3, total_time=2), sampler="gibbs")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"waits": [1, -2]}, "row 2.*cannot be negative"),
        ({"counts": [0.2, 1.7, 3.0]}, "row 1.*whole number.*also row 2"),
        ({"counts": [1], "exposure": [0]}, "positive exposure"),
        ({"waits": [0.0]}, "give prior="),
        ({"waits": [1], "per": "hour"}, "needs unit="),
        ({"waits": [1], "unit": "minuts", "per": "hour"}, "did you mean 'minute'"),
        ({"waits": [1], "event": [1], "censored": [0]}, "opposite codings"),
        ({"waits": [1], "exposure": [1]}, "goes with counts="),
        ({"waits": [1], "prior": "beta(1, 1)"}, "cannot be the prior of a rate"),
        ({"times": ["2024-01-01"]}, "needs per="),
        ({"times": [45361.5, 45363], "per": "day"}, "plain numbers and not dates"),
        ({"events": 2.5, "total_time": 1}, "whole number"),
        ({}, "give one of"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Rate(**data)


def test_coal_disasters_are_verified_but_do_not_fit():
    fit = bc.fit(bc.Rate("data/coal.csv", times="date", unit="years"), seed=1)
    assert fit.verdict == "verified"
    assert any("falls over time" in check.sentence and not check.passed for check in fit.checks)
