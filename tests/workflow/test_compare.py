import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.workflow.loo import loo


def test_against_exact_leave_one_out(rows):
    """Left out, a wait is Lomax and a censored one has the Lomax survival probability."""
    waits, ended = rows["wait"][:30].to_numpy(), rows["ended"][:30].to_numpy()
    problem = bc.Rate(waits=waits, event=ended, prior="gamma(shape=2, rate=2)")
    law = stats.lomax(2 + ended.sum() - ended, scale=2 + waits.sum() - waits)
    exact = np.where(ended, law.logpdf(waits), law.logsf(waits))
    found = np.array([loo(bc.fit(problem, seed=seed)).elpd for seed in range(20)])
    errors = found.std(axis=0, ddof=1) / 20**0.5
    assert (np.abs(found.mean(axis=0) - exact) < stats.t.isf(1e-3 / 60, 19) * errors).all()
    assert abs(found.sum(axis=1).mean() - exact.sum()) < 4 * found.sum(axis=1).std() / 20**0.5


def test_against_arviz_on_every_row(fits):
    from arviz_stats.base import array_stats

    fit = fits["mixed"]
    heights = fit.problem.model.log_likelihood(fit.draws.pooled[::2], slice(None))
    elpd, _, penalty = array_stats.loo(heights.T[:, None])
    own = loo(fit)
    assert 0 < np.count_nonzero(own.pareto_k) < len(elpd)
    # Within a tenth of the Monte Carlo error of either.
    errors = heights.std(axis=0) / len(heights) ** 0.5
    assert (np.abs(own.elpd - elpd) < errors / 10).all()
    assert (np.abs(own.penalty - penalty) < errors / 10).all()


def test_the_advice_leads_to_a_better_model(fits, rows):
    counts = bc.fit(bc.Rate(rows, counts="clumped", exposure="exposure"), seed=1)
    waits = bc.fit(bc.Rate(rows, waits="wear", event="worn"), seed=1)
    for plain, better in ((counts, "negbinomial"), (waits, "weibull")):
        found = bc.compare({"plain": plain, better: fits[better]})
        assert found.explanation.startswith(f"{better} predicts best")


def test_one_model_written_two_ways_ties(fits, rows):
    problem = bc.Regression("even_hits ~ 1", rows, family="logistic", trials="trials")
    assert "equally well" in bc.compare([fits["proportion"], bc.fit(problem, seed=1)]).explanation


def test_a_row_that_sways_the_fit_is_named(rows):
    wild = rows[:20].assign(y=[*rows["y"][:19], 60], x=[*rows["x"][:19], -8])
    found = bc.compare([bc.fit(bc.Regression(f, wild), seed=1) for f in ("y ~ x", "y ~ 1")])
    assert found.table["high_pareto_k"].min() >= 1
    assert "row 20" in found.explanation


@pytest.mark.parametrize(
    ("kind", "other", "message"),
    [
        ("normal", lambda rows: bc.Regression("y ~ x", rows[1:]), "120 and 119 rows"),
        ("normal", lambda rows: bc.Regression("shifted ~ x", rows), "values of y and shifted"),
        ("waits", lambda rows: bc.Rate(rows, waits="wait"), "censor different rows"),
        ("poisson", lambda rows: bc.Regression("count ~ x", rows), "densities"),
        ("counts", lambda rows: bc.Rate(events=3, total_time=2), "no independent rows"),
    ],
)
def test_refusals(fits, rows, kind, other, message):
    with pytest.raises(bc.InputError, match=message):
        bc.compare([fits[kind], bc.fit(other(rows), seed=1)])


def test_memory_does_not_grow_with_draws_times_rows(monkeypatch):
    monkeypatch.setattr("bayescheck.core.parallel.cores", lambda: 2)
    x, noise = np.random.default_rng(1).normal(size=(2, 100_000))
    fit = bc.fit(bc.Regression("y ~ x", {"x": x, "y": x + noise}), seed=1)
    tracemalloc.start()
    try:
        found = loo(fit)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6  # the whole log likelihood would take 800 MB
    assert abs(found.penalty.sum() - 3) < 4 * (2 * 3 / 1000) ** 0.5


def test_a_swaying_row_has_the_number_that_the_outlier_check_gives_it(tmp_path):
    x = np.r_[np.linspace(0, 1, 29), 1.5]
    y = np.r_[np.nan, np.sin(40 * x[1:-1]), 30]
    pd.DataFrame({"x": x, "y": y}).to_csv(path := tmp_path / "t.csv", index=False)
    fits = {text: bc.fit(bc.Regression(text, path), seed=1) for text in ("y ~ x", "y ~ 1")}
    assert "the worst is row 31" in bc.compare(fits).explanation
    assert any("Row 31 is an outlier" in check.sentence for check in fits["y ~ 1"].checks)
