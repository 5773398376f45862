"""The polynomial that stands in for a likelihood of many rows: against the sum, and a grid."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_mean_near, regression, run, simulated
from scipy import special, stats

import bayescheck as bc
from bayescheck.inference.targets import joint
from bayescheck.inference.targets.surrogate import ACCURACY, Surrogate, surrogate
from benchmarks.families import TWINS

ROWS = 6000


@pytest.mark.parametrize("name", TWINS)
def test_it_is_the_sum_over_the_rows_near_the_mode_and_far_away(name):
    twin = TWINS[name]
    target = bc.Regression("y ~ x1 + x2", twin.table(ROWS), **twin.job()["options"]).target.joint
    assert isinstance(target.likelihood, Surrogate)
    normals = np.random.default_rng(1).standard_normal((300, len(target.start)))
    points = target.mode.point + np.repeat([1, 2, 20], 100)[:, None] * normals @ target.mode.root
    np.testing.assert_allclose(target(points), target.summed(points), rtol=0, atol=ACCURACY)


def test_the_posterior_and_the_evidence_are_those_of_a_grid(capsys, tmp_path):
    table = simulated("logistic", ROWS)
    table.to_csv(data := tmp_path / "data.csv", index=False)
    flags = ["--prior=Intercept=normal(0, 2)", "--prior=z=normal(0, 0.1)", "--seed=1"]
    folder = tmp_path / "run"
    assert (
        run(capsys, "regress", data, "y ~ z", "--family=logistic", *flags, "--out", folder)[0] == 0
    )
    fit = bc.load(folder)
    assert isinstance(fit.problem.target.joint.likelihood, Surrogate)

    a, b = np.meshgrid(np.linspace(0.1, 0.6, 51), np.linspace(-0.5, 0, 51))
    logps = stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(b, 0, 0.1)
    for z, y in zip(table["z"], table["y"], strict=True):
        logps += special.log_expit((2 * y - 1) * (a + b * z))
    weights = special.softmax(logps)
    assert weights[1:-1, 1:-1].sum() > 1 - 1e-8
    for name, values in {"Intercept": a, "z": b}.items():
        assert_mean_near(fit, name, mean := (weights * values).sum())
        sd = np.sqrt((weights * (values - mean) ** 2).sum())
        assert fit.expected[name].sd == pytest.approx(sd, rel=0.005)
    assert fit.log_evidence.value == pytest.approx(special.logsumexp(logps, b=0.01**2), abs=0.005)


@pytest.mark.parametrize("events", [0, 3])
def test_a_rare_level_leaves_the_rows_to_be_summed(events):
    table = simulated("logistic", ROWS).assign(rare=np.arange(ROWS) < 30)
    table.loc[:29, "y"] = 1 * (np.arange(30) < events)
    problem = bc.Regression("y ~ x + rare", table, family="logistic")
    assert not isinstance(problem.target.joint.likelihood, Surrogate)


def test_a_wrong_polynomial_is_a_mismatch(monkeypatch):
    def wrong(*arguments):
        right = surrogate(*arguments)
        return replace(right, to_ball=1.02 * right.to_ball)

    monkeypatch.setattr(joint, "surrogate", wrong)
    fit = bc.fit(regression("logistic", ROWS), seed=1)
    assert fit.verdict == "mismatch"
    assert not fit.judgement.audit.passed
