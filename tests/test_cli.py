import json
import subprocess
import sys

import pytest
from helpers import run, simulated

RATE = ["rate", "--events", 100, "--total-time", 63.09, "--prior", "gamma(shape=4, rate=3)"]
FIVE = {"mean", "sd", "lower", "median", "upper"}


def summary(capsys, *words):
    status, out, err = run(capsys, *words, "--json", "--seed", 1)
    assert (status, err) == (0, "")
    return json.loads(out, parse_constant=pytest.fail)


def test_json_holds_the_documented_keys(capsys):
    found = summary(capsys, "rate", "data/aml.csv", "--waits", "time", "--event", "cens")
    assert (found["format"], found["verdict"], found["reference"]) == (1, "verified", "closed form")
    assert (found["data"]["rows_used"], found["data"]["rows_dropped"]) == (23, 0)
    assert list(found["parameters"]) == ["rate", "mean_wait", "median_wait"]
    rate = found["parameters"]["rate"]
    assert set(rate["mcmc"]) == FIVE | {"mcse", "ess_bulk", "ess_tail", "r_hat"}
    assert set(rate["reference"]) >= FIVE
    assert set(found["seconds"]) == {"read", "sample", "reference"}


def test_what_does_not_exist_is_null(capsys):
    wait = summary(capsys, "rate", "--events", 0, "--total-time", 5)["parameters"]["mean_wait"]
    assert (wait["mcmc"]["mean"], wait["reference"]["mean"]) == (None, None)


def test_the_exact_answer_comes_first_and_nothing_is_written(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run(capsys, *RATE, "--unit", "hours", "--seed", 1)
    assert status == 0
    assert out.index(
        "1.57 events per hour (posterior mean; 95% interval 1.29 to 1.89)"
    ) < out.index("MCMC")
    assert not list(tmp_path.iterdir())


def test_regress_with_priors_ratios_and_dropped_rows(capsys, tmp_path):
    table = simulated("logistic").rename(columns={"x": "dose (mg/kg)"}).assign(unused=None)
    table.loc[3, "z"] = None
    table.to_csv(tmp_path / "t.csv")
    words = ["y ~ `dose (mg/kg)` + z", "--family", "logistic"]
    prior = ["--prior", "dose (mg/kg)=normal(mean=0, sd=0.001)"]
    found = summary(capsys, "regress", tmp_path / "t.csv", *words, *prior)
    assert (found["data"]["rows_used"], found["data"]["rows_dropped"]) == (59, 1)
    assert found["parameters"]["dose (mg/kg)"]["odds_ratio"]["upper"] < 1.003


def test_a_python_model_file_with_data_and_a_reference(capsys, tmp_path):
    (tmp_path / "waits.csv").write_text("y\n3.2\n1.6\n")
    found = summary(capsys, "run", "models/earthquakes.py", "--data", tmp_path / "waits.csv")
    assert found["parameters"]["theta"]["reference"]["mean"] == pytest.approx(6 / 7.8, rel=1e-3)
    wrong = "from models.proportion import model\nprint('hi')\nreference = {'theta': 'beta(17, 7)'}"
    (tmp_path / "wrong.py").write_text(wrong)
    status, out, _ = run(capsys, "run", tmp_path / "wrong.py", "--json")
    assert (status, json.loads(out)["verdict"]) == (1, "mismatch")


def test_inconclusive_exits_with_1(capsys):
    status, out, _ = run(capsys, *RATE, "--jump", 0.001, "--start", "rate=9", "--draws", 200)
    assert status == 1
    assert "inconclusive:" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rate", "absent.csv", "--waits", "t"], "absent.csv"),
        (["rate", "data/aml.csv", "--waits", "tme"], "did you mean 'time'"),
        (["rate", "--events", 1, "--total-time", -1], "not negative"),
        ([*RATE[:5], "--prior", "gamma(shape=0, rate=1)"], "shape must be positive"),
        ([*RATE, "--level", 95], "between 0 and 1"),
        ([*RATE, "--chains", 0], "from 1 to"),
        ([*RATE, "--draws", 10**7], "from 10 to 8,000,000"),
        ([*RATE, "--draws", 2_000_001], "exceed the limit"),
        ([*RATE, "--where", "x > 0"], "--where needs a file"),
        ([*RATE, "--sampler", "nut"], "did you mean 'nuts'"),
        ([*RATE, "--start", "rat=1"], "did you mean 'rate'"),
        ([*RATE, "--start", "rate=-1"], "impossible"),
        ([*RATE, "--jump", 1, "--sampler", "nuts"], "do not apply to nuts"),
        ([*RATE, "--colour"], "unrecognized"),
        (["regress", "data/cloth.csv", "y ~ x", "--prior", "normal(0, 1)"], "NAME=DIST"),
        (["run", "models/earthquakes.py"], "needs y"),
        (["run", "absent.py"], "absent.py"),
        (["report", "data"], "holds no run"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(capsys, words, message):
    status, _, err = run(capsys, *words)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


def test_an_error_in_a_model_file_names_its_line(capsys, tmp_path):
    (tmp_path / "broken.py").write_text("x = 1\nmodel = undefined\n")
    assert "broken.py, line 2: NameError" in run(capsys, "run", tmp_path / "broken.py")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, bayescheck.cli as c; c.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "argparse" in loaded.split()
    assert not {"numpy", "pandas", "pymc"} & set(loaded.split())


def test_standard_input():
    command = [sys.executable, "-m", "bayescheck", "proportion", "-", "--outcome", "ok"]
    done = subprocess.run(command, input="ok\nyes\nno\nyes\n", capture_output=True, text=True)
    assert "beta(a=3, b=2)" in done.stdout


@pytest.mark.parametrize(
    ("model", "header"), [("models/earthquakes.py", "Y"), ("models/earthquakes.jags", "y")]
)
def test_a_models_table_feeds_it_but_may_not_be_empty(capsys, tmp_path, model, header):
    (tmp_path / "waits.csv").write_text(f"{header}\n3.2\n1.6\n")
    found = summary(capsys, "run", model, "--data", tmp_path / "waits.csv")
    assert found["parameters"]["theta"]["reference"]["mean"] == pytest.approx(6 / 7.8, rel=1e-3)
    (tmp_path / "waits.csv").write_text("y\n")
    assert "no rows" in run(capsys, "run", model, "--data", tmp_path / "waits.csv")[2]
