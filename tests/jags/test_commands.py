"""Model files through `bayescheck run`, saved with --out and opened again."""

import json
from dataclasses import replace
from functools import partialmethod
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import assert_mean_near, run
from jags.examples import EXAMPLES, TWINS

import bayescheck as bc
from bayescheck.inference.samplers import engines, nuts
from benchmarks.real_jags import dump

CASES = Path(__file__).parents[1] / "cases"
MODELS = Path(__file__).parents[2] / "models"
BRIEF = ("--draws", 20, "--warmup", 20, "--chains", 2)

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.fixture
def fitted(capsys, tmp_path):
    """Run a model, and give the reopened fit and what was printed."""

    def fit(model, *flags):
        status, out, err = run(capsys, "run", model, *flags, "--seed", 1, "--out", tmp_path / "run")
        assert status in (0, 1), err
        opened = bc.load(tmp_path / "run")
        assert (status == 0) == (opened.verdict in ("verified", "converged"))
        assert opened.verdict in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
        return opened, " ".join(out.split())

    return fit


@pytest.fixture
def hasty_nuts(monkeypatch):
    """Short trajectories and no compiling, for tests of all that surrounds the sampler."""
    monkeypatch.setattr(nuts, "engine_for", lambda model, names, _: engines.PyMC(model, names))
    monkeypatch.setattr(nuts, "PILOT", replace(nuts.PILOT, draws=20, warmup=20))
    shallow = partialmethod(pm.NUTS.__init__, max_treedepth=2, early_max_treedepth=2)
    monkeypatch.setattr(pm.NUTS, "__init__", shallow)


def case(name):
    model = CASES / "jags" / f"{name}.jags"
    return model, "--data", next(path for path in model.parent.glob(f"{name}.*") if path != model)


# Means from JAGS 4.3.1 with their Monte Carlo errors, or else exact.
RIGHT = {
    "binomial_rows": {"p": (0.3713, 0.0002)},
    "zinb_fixed_size": {"psi": (0.501, 0.0002), "p": (0.4987, 0.0001)},
    "case_column": {"a": (8.368, 0.0025)},
    "equals": {"b": (2.05, 0.0003)},
    "zero_times_log": {"p": (0.1461, 0.0002), "resdev": (4.5168, 0.005)},
    "switched_off": {"a": (0.8997, 0.0009), "b": (1.1249, 0.0013), "c": (1.0102, 0.0004)},
    "hill_zero_dose": {"h": (0.6222, 0.0002)},
    "log_zero_dose": {"h": (0.622, 0.0002)},
    "zeros_trick": {"m": (0.0897, 0.001)},
    "occupancy": {"psi": (0.807, 0.0007), "p": (0.3451, 0.0004)},
    "probit_far": {"b": (1.4762, 0)},
}


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.slow
def test_a_model_at_an_edge_gets_its_right_values(fitted, name):
    fit, _ = fitted(*case(name), "--monitor", ",".join(RIGHT[name]))
    assert fit.verdict == "verified"
    for node, (mean, error) in RIGHT[name].items():
        assert_mean_near(fit, node, mean, error)
    assert all(check.passed for check in fit.checks)
    assert not fit.checks or name != "zeros_trick"
    assert fit.checks or name != "binomial_rows"


@pytest.mark.slow
def test_nuts_needs_no_gradient_at_a_dose_of_zero(fitted):
    with pytensor.config.change_flags(mode="NUMBA"):
        fit, _ = fitted(*case("hill_zero_dose"), "--sampler", "nuts", "--draws", 1000)
    assert_mean_near(fit, "h", *RIGHT["hill_zero_dose"]["h"])


def test_observations_are_counted_when_their_labels_are_summed_out(fitted):
    _, out = fitted(*case("occupancy"), "--monitor", "psi", "--draws", 200)
    assert "y has 90 observed values." in out


@pytest.mark.parametrize(
    ("name", "right"), [("recapture", {"phi": 0.661, "p": 0.559}), ("spike", {"g": 0.54})]
)
@pytest.mark.slow
def test_discrete_unknowns_end_right(fitted, name, right):
    with pytensor.config.change_flags(mode="NUMBA"):
        fit, _ = fitted(*case(name), "--monitor", ",".join(right))
    assert fit.judgement.sound
    for node, mean in right.items():
        assert_mean_near(fit, node, mean, 0.003)


@pytest.mark.usefixtures("hasty_nuts")
@pytest.mark.parametrize("name", [*EXAMPLES, *TWINS])
@pytest.mark.slow
def test_every_example_runs_and_opens_again(fitted, tmp_path, name):
    text, data, *_ = EXAMPLES.get(name) or ((MODELS / f"{name}.jags").read_text(), TWINS[name])
    (tmp_path / "model.jags").write_text(text)
    (tmp_path / "data.R").write_text(dump(data))
    # A scan is too slow to interpret.
    with pytensor.config.change_flags(mode="NUMBA" if "long recursion" in name else "FAST_COMPILE"):
        fit, out = fitted(tmp_path / "model.jags", "--data", tmp_path / "data.R", *BRIEF)
    saved = json.loads((tmp_path / "run" / "summary.json").read_text(encoding="utf-8"))
    assert list(saved["parameters"]) == list(fit.mcmc)
    assert all(np.isfinite(fit.chains(label)).all() for label in fit.mcmc)
    assert f"{fit.verdict}:" in out


def test_a_python_model_can_index_by_its_data(fitted):
    fit, _ = fitted(CASES / "pymc" / "indexed.py", "--data", CASES / "pymc" / "indexed.json")
    assert_mean_near(fit, "a[0]", 0.5 / 3)
    assert_mean_near(fit, "a[1]", 2.2 / 3)


def test_a_python_model_imports_the_file_beside_it(fitted):
    fit, _ = fitted(CASES / "pymc" / "sibling.py")
    assert fit.mcmc["a"].sd == pytest.approx(2, rel=0.05)
