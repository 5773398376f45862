"""Files that were once misread, from the command line to the reopened run."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run

import bayescheck as bc

CASES = Path("tests/cases/tables")


@pytest.fixture
def fitted(capsys):
    def fit(command, file, *words):
        status, out, err = run(capsys, command, CASES / file, *words, "--seed=1", "--json")
        assert status == 0, err
        summary = json.loads(out)
        means = {name: own["mcmc"]["mean"] for name, own in summary["parameters"].items()}
        return means, summary["data"], " ".join(summary["data"]["read"])

    return fit


def as_text(file):
    return pd.read_csv(CASES / file, dtype=str, keep_default_na=False)


def test_plots_1_1_and_1_10_stay_apart_through_saving_and_predicting(fitted, capsys, tmp_path):
    means, _, read = fitted("regress", "plots.csv", "y ~ (1|plot)", f"--out={tmp_path}")
    assert "plot has 12 groups" in read
    assert means["sigma"] == pytest.approx(0.52, abs=0.03)
    averages = as_text("plots.csv").astype({"y": float}).groupby("plot")["y"].mean()
    for plot in ("1.1", "1.10"):
        (tmp_path / "new.csv").write_text(f"plot\n{plot}\n")
        out = run(capsys, "predict", tmp_path, tmp_path / "new.csv", "--csv")[1]
        shown, expected = out.splitlines()[1].split(",")[:2]
        assert (shown, float(expected)) == (plot, pytest.approx(averages[plot], abs=0.15))


def test_genes(fitted):
    means, data, read = fitted("regress", "genes.csv", "y ~ 0 + gene")
    assert data["rows_used"] == 24 and "'SOX2' and 'Sox2' were kept apart" in read
    for gene, y in as_text("genes.csv").astype({"y": float}).groupby("gene")["y"]:
        assert means[f"gene[{gene}]"] == pytest.approx(y.mean(), abs=0.05)


def test_a_quoted_na_is_a_region(fitted, tmp_path):
    means, data, _ = fitted("regress", "regions.csv", "sales ~ region", f"--out={tmp_path}")
    assert (data["rows_used"], means["region[NA]"]) == (40, pytest.approx(10.15, abs=0.05))
    expected = bc.load(tmp_path).predict({"region": ["NA"]}).table["expected"][0]
    assert expected == pytest.approx(means["Intercept"] + means["region[NA]"], abs=0.02)


def test_9999_is_remarked_on_beside_the_answer_and_can_be_dropped(fitted, capsys):
    out = run(capsys, "regress", CASES / "coded_9999.csv", "score ~ age", "--seed=1")[1]
    assert "has 9999 in rows 5 and 20" in " ".join(out.split())
    for flag in ("--missing=9999", "--where=age < 120"):
        means, data, _ = fitted("regress", "coded_9999.csv", "score ~ age", flag)
        assert (means["age"], data["rows_dropped"]) == (pytest.approx(0.32, abs=0.01), 2)


@pytest.mark.parametrize(
    ("file", "rows", "total"), [("typed_and_comma.xlsx", 5, 10.66), ("typed_and_na.xlsx", 4, 9.16)]
)
def test_typed_cells_among_text(file, rows, total):
    events = bc.Rate(CASES / file, waits="wait").events
    assert (events.count, events.time) == (rows, pytest.approx(total))


def test_a_categorical_of_numbers_in_parquet():
    names = bc.Regression("y ~ site", CASES / "int_category.parquet").names
    assert names == ("Intercept", "site[20]", "site[30]", "sigma")


def test_times_of_day_are_not_levels(capsys):
    status, _, err = run(capsys, "regress", CASES / "clock.xlsx", "y ~ t")
    assert status == 2 and "times of day or durations" in err


def test_years_as_the_header():
    made = bc.Regression("`2004` ~ `2001`", CASES / "years.csv").design
    assert made.matrix[:, 1].tolist() == [5.1, 4.2, 6.0, 3.8, 5.5, 4.7]


def test_one_cause_among_several(fitted):
    means, _, read = fitted("rate", "causes.csv", "--waits=days", "--event=status", "--success=2")
    assert "14 events in 7,228" in read and "'2' against '0' and '1'" in read
    assert means["rate"] == pytest.approx(14.5 / 7228, rel=0.02)


IDLE = {"k": [3, 0, 0, 5, 0, 2], "t": [2, 0, 1, 3, 0, 2], "g": list("aabbcb")}


@pytest.mark.parametrize("family", [None, "poisson", "negbinomial"])
def test_rows_with_no_exposure_and_no_events_are_dropped(family):
    def make(table):
        if family is None:
            return bc.Rate(table, counts="k", exposure="t")
        return bc.Regression("k ~ g", table, family=family, exposure="t")

    problem = make(IDLE)
    assert (problem.description.rows_used, problem.description.rows_dropped) == (4, 2)
    assert "Dropped 2 rows with no exposure and no events." in problem.description.facts
    assert "g[c]" not in problem.names
    with pytest.raises(bc.InputError, match=r"row 2.*events need a positive exposure"):
        make(IDLE | {"k": np.ones(6)})


def test_groups_keep_their_own_rows_when_idle_ones_are_dropped():
    problem = bc.Rate(IDLE, counts="k", exposure="t", prior="gamma(shape=1, rate=1)")
    table = bc.fit_groups(problem, "g", seed=1).table
    assert table["mean"].tolist() == pytest.approx([4 / 3, 8 / 7, 1])
