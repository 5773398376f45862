"""Times to an event: censoring and late entry, predictions, curves and checks."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mean_near, run
from pytest import approx
from scipy import special, stats

import bayescheck as bc
from bayescheck.models.outcome import Outcome
from bayescheck.workflow.survival import kaplan_meier

NONE = np.nan
# Seen, seen after a late entry, running, within an interval, and before a time.
ROWS = pd.DataFrame(
    [(2, 2, 0), (3, 3, 1), (0.5, 0.5, 0), (4, NONE, 2), (1, NONE, 0), (1, 2.5, 0.5), (0, 1.5, 0)]
    * 2,
    columns=["start", "end", "entry"],
)
DISTRIBUTIONS = {
    "weibull": lambda eta, shape: stats.weibull_min(shape, scale=np.exp(eta)),
    "lognormal": lambda eta, sigma: stats.lognorm(sigma, scale=np.exp(eta)),
}


def log_likelihood(times):
    def each(start, end, entry):
        inside = times.cdf(end if end > 0 else np.inf) - times.cdf(start)
        return (times.logpdf(start) if start == end else np.log(inside)) - times.logsf(entry)

    with np.errstate(all="ignore"):
        return np.nan_to_num(
            sum(each(*row) for row in ROWS.to_numpy()), nan=-np.inf, posinf=-np.inf
        )


def lives(rows=200, shape=1.5, limit=3.0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "arm": np.resize(["a", "b"], rows)})
    times = np.exp((0.5 * table["x"] + (table["arm"] == "b")) / shape) * rng.weibull(shape, rows)
    return table.assign(t=np.minimum(times, limit), died=times < limit)


@pytest.mark.parametrize(
    ("family", "sampler"),
    [
        *((family, "auto") for family in DISTRIBUTIONS),
        *(pytest.param(family, "nuts", marks=pytest.mark.slow) for family in DISTRIBUTIONS),
    ],
)
def test_every_kind_of_row_against_a_grid(family, sampler):
    name = {"weibull": "shape", "lognormal": "sigma"}[family]
    priors = {"Intercept": "normal(0, 1)", name: "lognormal(0, 0.5)"}
    options = {"family": family, "upper": "end", "entry": "entry", "priors": priors}
    fit = bc.fit(bc.Regression("start ~ 1", ROWS, **options), sampler=sampler, seed=1)
    eta, logs = np.meshgrid(np.linspace(-3, 4, 200), np.linspace(-2, 2, 200))
    logps = log_likelihood(DISTRIBUTIONS[family](eta, np.exp(logs))) - eta**2 / 2 - 2 * logs**2
    assert fit.verdict == "verified"
    assert_mean_near(fit, "Intercept", (special.softmax(logps) * eta).sum())
    assert_mean_near(fit, name, (special.softmax(logps) * np.exp(logs)).sum())
    assert (
        "6 events at a known time, 2 within an interval, 2 left-censored and 4 right-censored."
        in fit.problem.description.facts
    )


@pytest.mark.parametrize("family", ["exponential", "weibull"])
def test_a_rate_takes_intervals_and_entries(family, capsys, tmp_path):
    (ROWS * 60).to_csv(tmp_path / "rows.csv", index=False)
    flags = ["--waits=start", "--upper=end", "--entry=entry", "--unit=minutes", "--per=hour"]
    flags += ["--family", family, "--prior=gamma(shape=2, rate=4)", "--out", tmp_path / "run"]
    assert run(capsys, "rate", tmp_path / "rows.csv", *flags, "--seed=1")[0] == 0
    fit, shapes = bc.load(tmp_path / "run"), np.linspace(0.05, 8, 300) if family == "weibull" else 1
    rate, shape = np.meshgrid(np.linspace(0.002, 2.5, 400), shapes)
    logps = log_likelihood(stats.weibull_min(shape, scale=1 / rate)) + np.log(rate) - 4 * rate
    logps += stats.invgamma(2, scale=2).logpdf(shape)
    assert (fit.verdict, [check.passed for check in fit.checks]) == ("verified", [True])
    assert_mean_near(fit, "rate", (special.softmax(logps) * rate).sum())


def test_a_late_entry_keeps_the_closed_form():
    rate = bc.Rate(waits=[3, 5], entry=[1, 4.5], prior="gamma(shape=2, rate=4)")
    assert rate.posterior == bc.Gamma(shape=4, rate=6.5)


@pytest.mark.parametrize("kind", [bc.Weibull, bc.Rate])
def test_each_group_is_fitted_as_it_would_be_alone(kind):
    table = lives().assign(end=lambda t: np.where(t["died"], np.ceil(t["t"]), NONE))
    table = table.assign(t=np.floor(table["t"]))
    found = bc.fit_groups(kind(table, waits="t", upper="end"), "arm", seed=1)
    alone = bc.fit(kind(table[table["arm"] == "b"], waits="t", upper="end"), seed=2)
    assert (found.verdict, "shape" in found.table) == ("verified", kind is bc.Weibull)
    assert_mean_near(alone, "rate", found.table.loc["b", "mean"], found.table.loc["b", "mcse"])


def test_ratios_and_predictions_along_the_whole_path(capsys, tmp_path):
    table = lives().assign(status=lambda t: np.where(t["died"], 2, np.arange(200) % 2))
    table.to_csv(data := tmp_path / "lives.csv", index=False)
    flags = [
        "--family=weibull",
        "--event=status",
        "--success=2",
        "--seed=1",
        "--out",
        tmp_path / "r",
    ]
    status, out, _ = run(capsys, "regress", data, "t ~ x + arm", *flags)
    assert (status, "time ratio" in out, "hazard ratio" in out) == (0, True, True)
    assert f"{table['died'].sum()} events, {(~table['died']).sum()} censored." in out
    assert "Survival curves" in (tmp_path / "r/report.html").read_text()
    b0, slope, arm, shape = (fit := bc.load(tmp_path / "r")).draws.pooled.T
    saved = json.loads((tmp_path / "r/summary.json").read_text())["parameters"]["arm[b]"]
    assert saved["time_ratio"]["median"] == approx(np.exp(np.median(arm)))
    assert saved["hazard_ratio"]["median"] == approx(np.exp(np.median(-shape * arm)))
    row = fit.predict({"x": [1], "arm": ["b"], "t": [2]}, times=[0.5]).table.iloc[0]
    times = stats.weibull_min(shape, scale=np.exp(b0 + slope + arm))
    assert [row["survival"], row["survival_0.5"]] == approx([times.sf(t).mean() for t in (2, 0.5)])
    ends = [row[f"b10{end}"] for end in ("_lower", "", "_upper")]
    assert ends == approx(np.quantile(times.ppf(0.1), [0.025, 0.5, 0.975]), rel=1e-3)
    assert [row["median"], row["expected"]] == approx(
        np.median([times.median(), times.mean()], axis=1), rel=1e-3
    )
    out = run(capsys, "predict", tmp_path / "r", data, "--quantiles", 0.01, "--csv")[1]
    assert "b1_lower" in out.partition("\n")[0]


@pytest.mark.parametrize("family", ["exponential", "weibull", "lognormal"])
def test_a_group_with_no_events(family):
    table = lives(60).assign(died=lambda t: t["died"] & (t["arm"] == "a"))
    fit = bc.fit(bc.Regression("t ~ arm", table, family=family, event="died"), seed=1)
    assert (fit.verdict, fit.mcmc["arm[b]"].lower > 0) == ("verified", True)
    assert "separated by arm[b]" in fit.notes[0]


@pytest.mark.parametrize(("shape", "limit"), [(1.5, 0.1), (40, 1.0), (400, 2.0)])
def test_heavy_censoring_and_steep_shapes(shape, limit):
    table = lives(1000, shape, limit)
    fit = bc.fit(bc.Regression("t ~ x + arm", table, family="weibull", event="died"), seed=1)
    assert fit.verdict == "verified"
    assert abs(fit.mcmc["shape"].mean - shape) < 3 * fit.mcmc["shape"].sd


@pytest.mark.parametrize(
    ("formula", "family", "fits"),
    [
        ("t ~ x + arm", "weibull", True),
        ("t ~ x + arm", "exponential", False),
        ("t ~ I(x^3)", "weibull", False),
    ],
)
def test_the_checks_allow_for_censoring(formula, family, fits):
    table = lives(1000, 3, 1.1)
    fit = bc.fit(bc.Regression(formula, table, family=family, event="died"), seed=1)
    assert all(check.passed for check in fit.checks) == fits


def test_kaplan_meier_is_scipys():
    table = lives(limit=np.random.default_rng(1).exponential(3, 200)).round(1).query("t > 0")
    y, running = table["t"].to_numpy(), ~table["died"].to_numpy()
    times, seen = kaplan_meier(Outcome("t", y, 1 + 0 * y, running))
    assert seen == approx(
        stats.ecdf(stats.CensoredData.right_censored(y, running)).sf.evaluate(times)
    )


def test_kaplan_meier_with_late_entries_and_with_intervals():
    y, ones = np.array([1.0, 2, 3, 4]), np.ones(4)
    late = Outcome("t", y, ones, entry=np.array([0, 0, 1.5, 2.5]))
    assert kaplan_meier(late)[1] == approx([1, 1 / 2, 1 / 4, 1 / 8, 0])
    # With (0, 1] twice, (1, 2] once and (0, 2] once, the likelihood is p² (1 − p).
    inspected = Outcome("t", np.array([0.0, 0, 1, 0]), ones, ones > 0, np.array([1.0, 1, 2, 2]))
    assert kaplan_meier(inspected)[1] == approx([1, 1 / 3, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"end": 0.1}, {}, "row 1, column 'end'.*cannot end before it starts"),
        ({"start": [NONE, *ROWS["start"][1:]]}, {}, "row 1, column 'start'.*write 0 for"),
        ({"entry": 2.6}, {"entry": "entry"}, "row 1, column 'entry'.*later than 'start'"),
        ({"start": 0, "end": 0}, {}, "must come after time 0"),
        ({"start": -1}, {}, "cannot be negative.*; family='normal' would suit"),
        ({}, {"event": "entry"}, "does not go with upper="),
    ],
)
def test_bad_times(changes, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Regression("start ~ 1", ROWS.assign(**changes), family="weibull", upper="end", **options)


@pytest.mark.parametrize("running", ["", "NA", "Inf", "inf"])
def test_the_ways_to_write_still_running(running, tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False, na_rep=running)
    problem = bc.Regression("start ~ 1", tmp_path / "rows.csv", family="weibull", upper="end")
    bc.fit(problem, draws=200, seed=1).save(tmp_path / "run")
    for each in (problem, bc.load(tmp_path / "run").problem):
        assert each.model.outcome.ends == approx(ROWS["end"].fillna(np.inf))


def test_an_intervals_start_is_not_called_the_outcome(tmp_path):
    fit = bc.fit(bc.Regression("start ~ 1", ROWS, family="weibull", upper="end"), seed=1)
    page = fit.save(tmp_path).read_text()
    assert "What is the time to the event on average?" in page
    assert "The median of the time to the event is" in page


@pytest.mark.parametrize("events", [0, 2])
def test_no_more_events_than_coefficients(events):
    """A line meets them all, which must not widen the shape's prior for ever."""
    died = np.arange(20) < events
    rows = {
        "t": np.where(died, 2 + np.arange(20) / 3, 1),
        "x": np.linspace(-1, 1, 20),
        "died": died,
    }
    fit = bc.fit(bc.Regression("t ~ x", rows, family="weibull", event="died"), seed=1)
    assert (fit.verdict, fit.problem.description.priors[-1].mean) == ("verified", 5)
