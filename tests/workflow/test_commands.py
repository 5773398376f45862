import io
import json
from pathlib import Path

import pandas as pd
import pytest

WEAR = ("rate", "rows.csv", "--waits", "wear", "--event", "worn", "--seed", 1)


def test_from_a_failed_check_to_a_prediction(command):
    status, printed, _ = command(*WEAR, "--out", "constant")
    assert status == 0
    assert "--family weibull" in " ".join(printed.split())
    _, printed, _ = command(
        *WEAR, "--family", "weibull", "--ask", "shape > 1", "--json", "--out", "worn"
    )
    assert printed == Path("worn/summary.json").read_text()
    assert json.loads(printed)["questions"][0]["probability"] > 0.99
    assert "Does the prior matter?" in Path("worn/report.html").read_text()

    assert json.loads(command("compare", "constant", "worn", "--json")[1])["best"] == "worn"
    assert "to the likelihood" in command("priors", "worn")[1]
    status, printed, _ = command("calibrate", "constant", "--simulations", 20, "--out", "ranks")
    assert (status, "calibrated: 20 of 20" in printed) == (0, True)
    assert "<img" in Path("ranks/report.html").read_text()

    _, printed, _ = command("predict", "worn", "--within", 0, 100, "--csv", "--out", "forecast")
    assert pd.read_csv(io.StringIO(printed))["chance"].tolist() == [0, 1]
    assert Path("forecast/table.csv").read_text() == printed

    status, _, error = command("predict", "worn", "--within", 1, "--out", "worn")
    assert (status, "holds a run" in error) == (2, True)
    assert Path("worn/posterior.nc").exists()


def test_groups_are_saved_and_can_be_saved_again(command):
    for _ in range(2):
        words = "proportion", "rows.csv", "--outcome", "yes", "--by", "site", "--out", "sites"
        status, printed, _ = command(*words, "--seed", 1)
        assert (status, "The chance of being highest" in printed) == (0, True)
    saved = json.loads(Path("sites/summary.json").read_text())
    assert (saved["verdict"], len(saved["table"]), len(saved["contrasts"])) == ("verified", 6, 15)


def test_groups_that_do_not_mix_exit_with_1(command):
    assert command(*WEAR, "--by", "kind", "--draws", 20, "--sampler", "metropolis")[0] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--ask", "rte > 1"), "did you mean 'rate'"),
        (("--shape-prior", "halfnormal(1)"), "goes with --family weibull"),
        (("--csv",), "goes with --by"),
        (("--by", "site", "--csv", "--json"), "not both"),
    ],
)
def test_bad_flags_are_refused_before_any_work(command, words, message):
    status, printed, error = command(*WEAR, *words)
    assert (status, printed, message in error) == (2, "", True)


def test_csv_is_utf8_in_any_locale(command, monkeypatch):
    Path("names.csv").write_text("who,yes\nZoë,1\nAl,0\n", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert (
        command("proportion", "names.csv", "--outcome", "yes", "--by", "who", "--csv", "--seed", 1)[
            0
        ]
        == 0
    )
    assert "Zoë".encode() in pipe.buffer.getvalue()
