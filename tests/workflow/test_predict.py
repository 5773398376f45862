import csv
import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc


def assert_is_quantile(law, value, share, fit):
    ess = min(own.ess_tail for own in fit.mcmc.values())
    error = 4 * (share * (1 - share) / ess) ** 0.5
    assert law.cdf(value - 1e-9) - error < share < law.cdf(value) + error


def test_a_rate_matches_its_closed_forms():
    fit = bc.fit(bc.Rate(events=12, total_time=8, prior="gamma(shape=4, rate=3)"), seed=1)
    row = fit.predict(within=0.5).table.iloc[0]
    error = fit.mcmc["rate"].mcse * 0.5
    assert abs(row["expected"] - 16 / 11 * 0.5) < 4 * error
    assert abs(row["chance"] - fit.problem.next_wait.cdf(0.5)) < 4 * error
    assert_is_quantile(stats.gamma(16, scale=0.5 / 11), row["expected_lower"], 0.025, fit)
    assert_is_quantile(stats.nbinom(16, 11 / 11.5), row["new_upper"], 0.975, fit)


def test_a_proportion_matches_the_beta_binomial():
    fit = bc.fit(bc.Proportion(successes=17, out_of=24), seed=1)
    row = fit.predict(out_of=200, level=0.8).table.iloc[0]
    assert_is_quantile(stats.betabinom(200, 18, 8), row["new_lower"], 0.1, fit)
    assert_is_quantile(stats.betabinom(200, 18, 8), row["new_upper"], 0.9, fit)


def test_periods_named_as_at_the_fit_are_in_the_datas_unit(rows):
    fit = bc.fit(bc.Rate(rows, waits="wait", unit="minutes", per="hour"), seed=1)
    minutes, hours = fit.predict({"wait": [30]}).table, fit.predict(within=0.5).table
    assert minutes["expected"][0] == pytest.approx(hours["expected"][0])


@pytest.mark.parametrize(("kind", "outcome"), [("normal", "y"), ("negbinomial", "clumped")])
def test_intervals_cover_fresh_rows(kind, outcome, fits, many_rows):
    """Averaged over the posterior, outcomes fall inside at the stated rate; counts, no less."""
    fit, new = fits[kind], many_rows[:2000]
    table = fit.predict(new, level=0.8).table
    draws = fit.draws.pooled[::20]
    model = fit.problem.forecast(bc.read_table(new)).model
    simulated = model.simulate(draws, slice(None), np.random.default_rng(1))
    lower, upper = table["new_lower"].to_numpy(), table["new_upper"].to_numpy()
    closed = ((lower <= simulated) & (simulated <= upper)).mean(axis=1)
    strict = ((lower < simulated) & (simulated < upper)).mean(axis=1)
    error = 4 * closed.std() / len(closed) ** 0.5
    assert strict.mean() - error < 0.8 < closed.mean() + error
    assert table[outcome].equals(new[outcome])


def test_encodings_are_those_of_the_fit(rows):
    fit = bc.fit(bc.Regression("y ~ scale(x) + kind", rows), seed=1)
    alone, together = fit.predict(rows[5:6]).table, fit.predict(rows).table
    assert alone["expected"][0] == pytest.approx(together["expected"][5])


def test_an_unseen_group_comes_from_the_population(fits):
    fit = fits["mixed"]
    table = fit.predict({"x": [0, 0], "site": ["site 1", "elsewhere"]}).table
    assert table["unseen_site"].tolist() == [False, True]
    centres, sds = fit.chains("Intercept").ravel(), fit.chains("sd(site)").ravel()
    share = stats.norm.cdf(table["expected_upper"][1], centres, sds).mean()
    assert abs(share - 0.975) < 4 * (0.975 * 0.025 / len(sds)) ** 0.5


@pytest.mark.parametrize(
    ("kind", "new", "message"),
    [
        ("normal", {"x": [0], "kind": ["c"]}, "row 1.*'c'.*not a level"),
        ("normal", {"x": [0, None], "kind": ["a", "a"]}, "row 2"),
        ("poisson", {"x": [0]}, "no column named 'exposure'"),
        ("poisson", {"x": [0], "exposure": [-1]}, "must be positive"),
        ("counts", {"x": [0]}, "no column 'exposure'"),
        ("waits", {"within": [-1]}, "cannot be negative"),
        ("proportion", {"within": [1]}, "out_of="),
        ("waits", None, "give one of"),
    ],
)
def test_refusals(fits, kind, new, message):
    with pytest.raises(bc.InputError, match=message):
        fits[kind].predict(new)


def test_chains_that_did_not_mix_are_not_used():
    fit = bc.fit(bc.Rate(events=3, total_time=2), sampler="metropolis", draws=20, seed=1)
    with pytest.raises(bc.InputError, match="inconclusive"):
        fit.predict(within=1)


def test_csv_keeps_formulas_as_text(fits):
    new = pd.DataFrame({"x": [-1.5], "site": ["=SUM(A1)"], "@note": ["+1 up"], "expected": [3]})
    header, row = csv.reader(io.StringIO(fits["mixed"].predict(new).csv()))
    assert header[:5] == ["x", "site", "'@note", "expected (given)", "expected"]
    assert row[:3] == ["-1.5", "'=SUM(A1)", "'+1 up"]
