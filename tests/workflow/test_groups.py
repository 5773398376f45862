import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.inference.verdict.agreement import FALSE_ALARM
from bayescheck.workflow import groups
from benchmarks.faults import distorting

PRIOR = "gamma(shape=2, rate=1)"


@pytest.mark.parametrize(
    "columns",
    [
        {"waits": "wait", "event": "ended", "unit": "days", "per": "week"},
        {"counts": "count", "exposure": "exposure"},
        {"times": "y"},
        {"times": "y", "start": 0},
        {"times": "y", "until": 3},
        {"times": "y", "start": 0, "until": 3},
    ],
)
def test_each_group_is_what_it_would_be_alone(rows, columns):
    found = bc.fit_groups(bc.Rate(rows, prior=PRIOR, **columns), "kind", ask="rate > 5", seed=1)
    assert found.verdict == "verified"
    for kind, own in rows.groupby("kind"):
        alone = bc.Rate(own, prior=PRIOR, **columns).posterior
        row = found.table.loc[kind, ["mean", "sd", "P(rate > 5)"]].tolist()
        assert row == pytest.approx([alone.mean, alone.sd, 1 - alone.cdf(5)])


def test_contrasts_match_integration():
    rows = {"arm": ["a", "b", "c"], "cured": [12, 8, 12], "treated": [20, 20, 20]}
    found = bc.fit_groups(bc.Proportion(rows, outcome="cured", trials="treated"), "arm", seed=1)
    high, low = stats.beta(13, 9), stats.beta(9, 13)
    ahead = integrate.quad(lambda p: high.pdf(p) * low.cdf(p), 0, 1)[0]
    highest = integrate.quad(lambda p: high.pdf(p) * low.cdf(p) * high.cdf(p), 0, 1)[0]
    error = 4 * (0.25 / found.table["ess_bulk"].min()) ** 0.5
    first, twins, _ = found.details["contrasts"]
    assert abs(first["chance_first_higher"] - ahead) < error
    assert abs(found.table["highest"]["a"] - highest) < error
    assert twins["difference_lower"] < 0 < twins["difference_upper"]
    assert twins["ratio_lower"] < 1 < twins["ratio_upper"]


def test_many_groups_share_one_false_alarm(monkeypatch):
    alarms, solve = [], groups.solve
    monkeypatch.setattr("bayescheck.workflow.cluster.cores", lambda: 1)
    monkeypatch.setattr(groups, "solve", lambda *given: alarms.append(given[-1]) or solve(*given))
    rng = np.random.default_rng(1)
    rows = {"g": range(300), "n": rng.poisson(2, 300), "t": rng.uniform(1, 2, 300)}
    found = bc.fit_groups(bc.Rate(rows, counts="n", exposure="t"), "g", seed=1)
    assert found.table["verdict"].tolist() == ["verified"] * 300
    assert set(alarms) == {FALSE_ALARM / 300}


def test_one_wrong_group_fails_the_run():
    rows = {"arm": ["a", "b"], "cured": [12, 8], "treated": [20, 20]}
    with distorting(lambda draws: draws * (0.9 if draws.mean() < 0.5 else 1), 0):
        found = bc.fit_groups(bc.Proportion(rows, outcome="cured", trials="treated"), "arm", seed=1)
    assert found.table["verdict"].tolist() == ["verified", "mismatch"]
    assert (found.verdict, found.sound) == ("mismatch", False)
    assert "In b" in found.explanation


def test_rows_without_a_group_are_dropped_and_counted():
    rows = pd.DataFrame({"g": ["=SUM(A1)", None, "b"], "y": [1, 0, 0]})
    found = bc.fit_groups(bc.Proportion(rows, outcome="y"), "g", seed=1)
    assert found.details["data"] == {"rows_used": 2, "rows_dropped": 1}
    assert "\n'=SUM(A1)," in found.csv()


@pytest.mark.parametrize(
    ("problem", "by", "message"),
    [
        (lambda rows: bc.Rate(events=1, total_time=1), "site", "a table is needed"),
        (lambda rows: bc.Rate(rows, waits="wait"), "sight", "did you mean 'site'"),
        (lambda rows: bc.Rate(rows, waits="wait"), "wait", "holds the data"),
        (lambda rows: bc.Regression("wait ~ 1", rows), "site", "a rate or a proportion"),
    ],
)
def test_refusals(rows, problem, by, message):
    with pytest.raises(bc.InputError, match=message):
        bc.fit_groups(problem(rows), by)


def test_a_default_prior_does_not_come_from_the_other_groups():
    rows = pd.read_csv("tests/cases/defaults/by.csv")
    rows = pd.concat([rows, pd.DataFrame({"g": ["quiet"], "k": [0], "t": [3]})])
    found = bc.fit_groups(bc.Rate(rows, counts="k", exposure="t"), "g", seed=1)
    assert found.verdict == "verified"
    plant = found.table.loc["plant", ["mean", "lower", "upper"]].tolist()
    assert plant == pytest.approx([0.170, 0.076, 0.302], abs=0.001)
    for group, own in rows.groupby("g"):
        alone = bc.Rate(own, counts="k", exposure="t").posterior
        assert found.table.loc[group, ["mean", "sd"]].tolist() == pytest.approx(
            [alone.mean, alone.sd]
        )
    assert "the default prior that it would have alone" in found.exhibits[0].text


def test_a_group_with_no_time_gets_no_estimate_without_a_prior(tmp_path):
    rows = {"g": list("abbbccc"), "at": [5, 1, 2, 4, 1, 3, 9]}
    found = bc.fit_groups(bc.Rate(rows, times="at"), "g", ask="log(rate - 0.3) > 0", seed=1)
    assert found.table["verdict"].tolist() == ["not fitted", "verified", "verified"]
    assert found.table["mean"].isna().tolist() == [True, False, False]
    assert found.table["highest"].sum() == pytest.approx(1)
    assert found.table["P(log(rate - 0.3) > 0 is undefined)"]["c"] > 0.5
    assert "Not fitted: a, as no time was observed" in found.explanation
    assert "nan" not in repr(found)
    assert "could not be drawn" not in found.save(tmp_path).read_text()
    with pytest.raises(bc.InputError, match="no group of 'g' can be fitted"):
        bc.fit_groups(bc.Rate({"g": ["a", "b"], "at": [1, 2]}, times="at"), "g")


def test_a_mean_that_does_not_exist_is_not_shown():
    rows = {"g": list("abbb"), "at": [5, 1, 2, 4]}
    found = bc.fit_groups(bc.Rate(rows, times="at", prior="halfcauchy(1)"), "g", seed=1)
    assert found.table.loc["a", ["mean", "sd", "mcmc_mean"]].isna().all()
    header, first, _ = found.exhibits[1].table
    assert (header[3], float(first[3])) == ("median", pytest.approx(1, abs=0.05))
