"""The blocked factor and the plates, against dense matrices and plain integrals."""

import numpy as np
import pytest
from helpers import STANDARD_ERRORS, regression
from multilevel.designs import TERMS, problem
from pytest import approx
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.inference.targets.plates import ByPlate
from bayescheck.inference.verdict.audit import audit


def near(target, count=4):
    return target.start + np.random.default_rng(0).normal(0, 0.7, (count, len(target.start)))


def marginal(model, named):
    """The log density of y given the scales, from its whole covariance matrix."""
    rows, means = model.prior.on_user
    spread = model.matrix @ np.linalg.inv(rows)
    covariance = spread @ spread.T + named["sigma"] ** 2 * np.eye(len(spread))
    for group in model.groups:
        columns = [name.partition("|")[0] for name in group.effects]
        sds = [named.get(f"sd({c}|{group.name})") or named[f"sd({group.name})"] for c in columns]
        upper = np.array(
            [[named.get(f"cor({a},{b}|{group.name})", 0) for b in columns] for a in columns]
        )
        sigma = (np.eye(len(sds)) + upper + upper.T) * np.outer(sds, sds)
        covariance += np.equal.outer(group.codes, group.codes) * (
            group.matrix @ sigma @ group.matrix.T
        )
    return stats.multivariate_normal(spread @ means, covariance).logpdf(model.outcome.y)


@pytest.mark.parametrize("tabulated", [True, False])
@pytest.mark.parametrize("name", TERMS)
def test_the_normal_density_is_the_dense_one(name, tabulated, monkeypatch):
    monkeypatch.setattr(limits, "TABULATED", limits.TABULATED * tabulated)
    points = near(target := problem(TERMS[name]).target)
    values = target.outer_values(points)
    slow = [marginal(target.model, dict(zip(target.outer, row, strict=True))) for row in values]
    assert np.ptp(slow) > 1
    assert np.ptp(target(points) - target.whitened.log_scale_prior(points) - slow) < 1e-7
    assert target(points[:1]) == approx(target(points)[:1])
    assert target.locate(dict(zip(target.outer, values[0], strict=True))) == approx(points[0])


@pytest.mark.parametrize("family", ["normal", "poisson"])
@pytest.mark.parametrize("name", TERMS)
def test_the_audit_finds_it_exact(name, family):
    target = problem(TERMS[name], family).target
    checked = audit(target, near(target, 8), np.random.default_rng(0))
    assert checked.draws == 32
    assert checked.gap < 1e-5


@pytest.mark.parametrize("name", TERMS)
def test_the_gradient(name):
    target, rng = problem(TERMS[name], "logistic").target, np.random.default_rng(0)
    given = target.given(near(target))
    here, along = rng.normal(size=(2, 4, target.latent))
    slope = (given.log(here + 1e-5 * along) - given.log(here - 1e-5 * along)) / 2e-5
    assert np.vecdot(given.gradient(here), along) == approx(slope, abs=1e-5)


@pytest.mark.parametrize("nodes", [2, 8, 13])
def test_the_plates_are_integrated_without_bias(nodes):
    target = regression("poisson", groups=[4]).target
    form, model, effects = ByPlate(target, nodes), target.model, np.linspace(-8, 8, 8001)
    gaps, errors = [], []
    for point in near(form, 3):
        (*beta, sd), scales = form.outer_values(point[None])[0], point[None, -1:]
        given, ends = target.given(scales), np.eye(4, target.latent)
        slow = model.prior.log_density(np.array([beta])) + target.whitened.log_scale_prior(scales)
        slow += np.linalg.slogdet(
            np.diff(given.parameters(ends * [[1], [1], [1], [0]])[:, :3], axis=0)
        )[1]
        for rows in (model.groups[0].codes == group for group in range(4)):
            means = model.outcome.size[rows] * np.exp(model.matrix[rows] @ beta + effects[:, None])
            logps = stats.poisson.logpmf(model.outcome.y[rows], means).sum(axis=1)
            slow += np.log(integrate.simpson(np.exp(logps) * stats.norm.pdf(effects, 0, sd)))
        logs = form(point + 1e-12 * np.arange(4000)[:, None]) - slow
        ratios = np.exp(logs - logs.mean())
        gaps.append(logs.mean() + np.log(ratios.mean()))
        errors.append(stats.sem(ratios) / ratios.mean())
    assert np.ptp(gaps) < STANDARD_ERRORS * np.linalg.norm(errors) < 0.02


def test_rows_in_the_wrong_plates_fail_the_audit(monkeypatch):
    """Every row still counts once, so the joint density is right."""
    right = ByPlate.__init__

    def wrong(self, *arguments):
        right(self, *arguments)
        totals = self._of_rows
        self._of_rows = lambda values: np.roll(totals(values), 1, axis=-1)

    made = regression("logistic", groups=[6], priors={"sd(g)": "halfnormal(0.05)"})
    assert bc.fit(made, seed=1).verdict == "verified"
    monkeypatch.setattr(ByPlate, "__init__", wrong)
    form = ByPlate(made.target, 7)
    assert not audit(form, near(form, 32), np.random.default_rng(0)).passed
