"""lme4's data sets, against long runs of JAGS with the same priors.

The data are under the GPL, so they are read from R. benchmarks/multilevel.py made jags.json.
"""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import STANDARD_ERRORS, run

import bayescheck as bc
from benchmarks.contenders.ours import multilevel
from benchmarks.multilevel import LME4

JAGS = json.loads(Path("tests/multilevel/jags.json").read_text())
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name != "sleepstudy")) for name in LME4]


@pytest.fixture(scope="module", autouse=True)
def needs_lme4():
    loading = ["Rscript", "-e", "data(cbpp, package='lme4')"]
    if not shutil.which("Rscript") or subprocess.run(loading, capture_output=True).returncode:
        pytest.skip("R's lme4 is not installed")


@pytest.mark.parametrize("name", NAMES)
def test_the_defaults_are_verified(name, capsys, tmp_path):
    LME4[name].write(tmp_path)
    assert run(capsys, *LME4[name].command(tmp_path)[1:], "--out", tmp_path / "run")[0] == 0
    fit = bc.load(tmp_path / "run")
    assert (fit.verdict, set(fit.expected)) == ("verified", set(fit.problem.names))


@pytest.mark.parametrize("name", NAMES)
def test_the_posterior_is_that_of_jags(name):
    fit = bc.fit(multilevel(vars(LME4[name]), LME4[name].table()), seed=1)
    names = [*fit.problem.names[:-1][:12], fit.problem.names[-1]]
    assert fit.verdict == "verified"
    for label, (mean, error, sd, sd_error) in zip(names, JAGS[name], strict=True):
        ours, squares = fit.mcmc[label], (fit.chains(label) - fit.mcmc[label].mean) ** 2
        assert abs(ours.mean - mean) < STANDARD_ERRORS * np.hypot(ours.mcse, error), label
        own_error = squares.std() / np.sqrt(min(ours.ess_bulk, ours.ess_tail)) / (2 * ours.sd)
        assert abs(ours.sd - sd) < STANDARD_ERRORS * np.hypot(own_error, sd_error), label
