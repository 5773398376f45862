"""Each JAGS file in models/ means the same as the PyMC file beside it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from jags.examples import TWINS
from jags.oracle import assert_same_posterior, log_density, needs_jags

import bayescheck as bc
from bayescheck.jags import from_jags
from benchmarks.real_jags import run_jags

MODELS = Path(__file__).parents[2] / "models"


def mirror(name):
    return runpy.run_path(str(MODELS / f"{name}.py"))["model"](**TWINS[name])


def twin(name):
    return (MODELS / f"{name}.jags").read_text()


def test_every_model_has_a_twin_and_is_tested():
    for suffix in ("py", "jags"):
        assert {path.stem for path in MODELS.glob(f"*.{suffix}")} == set(TWINS)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("name", TWINS)
def test_twins_have_the_same_log_density(name):
    model, rng, gaps = mirror(name), np.random.default_rng(1), []
    for _ in range(4):
        point = {v.name: rng.uniform(0.05, 0.95, v.shape.eval()) for v in model.free_RVs}
        for variable in model.free_RVs:
            model.set_initval(variable, point[variable.name])
        jacobian = 0
        if name == "linear":  # the twin's unknown is the precision
            point["precision"] = 1 / point.pop("variance")
            jacobian = 2 * np.log(point["precision"])
        translated = from_jags(twin(name), TWINS[name], inits=point)
        gaps.append(log_density(translated) + jacobian - log_density(model))
    assert np.ptp(gaps) < 1e-8


@needs_jags
@pytest.mark.parametrize("name", TWINS)
def test_real_jags_agrees_with_the_mirror(name):
    model = mirror(name)
    monitor = [variable.name for variable in model.free_RVs + model.deterministics]
    theirs = run_jags(twin(name), TWINS[name], monitor, draws=20_000, warmup=2000)[0]
    fit = bc.fit(model, seed=1)
    assert set(fit.summary().index) == set(theirs)
    assert_same_posterior({label: fit.chains(label) for label in theirs}, theirs)
