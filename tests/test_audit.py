"""The audit passes every right density, however awkward its numbers, and fails a wrong one."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
from helpers import regression, simulated

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.inference.methods import SAMPLERS, integrand
from bayescheck.inference.targets import batch
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.verdict.audit import audit
from bayescheck.problems.program import Program
from benchmarks import calibration, faults

ROWS = np.arange(60)
COUNTS = simulated("poisson", groups=[4]).assign(amount=lambda t: t["y"] + 0.5)
ORDINARY = {
    **{
        f"rate, {prior}": partial(bc.Rate, waits=[1, 2, 4], event=[1, 0, 1], prior=prior)
        for prior in (None, "halfnormal(2)", "halfcauchy(2)", "inversegamma(2, 3)")
    },
    "proportion": partial(bc.Proportion, successes=3, out_of=11, prior="beta(2, 0.7)"),
    "Weibull": partial(bc.Weibull, waits=np.random.default_rng(0).weibull(2, 20_000)),
    "conjugate": partial(
        regression, priors={"variance": "inversegamma(2, 3)", "x": "normal(2, 0.5)"}
    ),
    "joint prior": partial(
        regression, priors={"coefficients": bc.MultivariateNormal([1, 0, -1], np.eye(3) + 0.9)}
    ),
    "correlated": partial(regression, correlation=0.7 ** np.abs(ROWS - ROWS[:, None])),
    "known sds": partial(regression, known_sd="size"),
    "known sds, groups": partial(regression, groups=[7], known_sd="size"),
    "crossed": partial(regression, groups=[3, 7]),
    "logistic": partial(regression, "logistic", rows=1100),
    "merged": partial(bc.Regression, "y ~ g", COUNTS, family="poisson", exposure="size"),
    "probit, groups": partial(regression, "binomial", groups=[5], link="probit"),
    "negbinomial, groups": partial(bc.Regression, "y ~ x + (1|g)", COUNTS, family="negbinomial"),
    "gamma, groups": partial(bc.Regression, "amount ~ x + (1|g)", COUNTS, family="gamma"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_every_form_is_exact_far_beyond_the_tolerance(name):
    target, rng = ORDINARY[name]().target, np.random.default_rng(1)
    for form in {integrand(target), *filter(None, (method.form(target) for method in SAMPLERS))}:
        points = form.start + np.zeros((32, 1))
        if len(form.start):
            points = form.mode.point + 2 * rng.normal(size=points.shape) @ form.mode.root
        checked = audit(form, points, rng)
        assert checked.draws == 32
        assert checked.gap < 1e-5


def shifted(formula, **columns):
    return bc.Regression(formula, simulated(groups=[6]).assign(**columns))


AWKWARD = {
    "a vast count": partial(bc.Rate, events=1e12, total_time=1e-30),
    "no events, and a vague prior": partial(
        bc.Rate, events=0, total_time=1, prior="gamma(shape=0.01, rate=1)"
    ),
    "nearly certain": partial(bc.Proportion, successes=1e9, out_of=1e9),
    "nearly never": partial(bc.Proportion, successes=0, out_of=1e12, prior="beta(0.1, 0.1)"),
    "a spike at 1": partial(bc.Proportion, successes=9, out_of=9, prior="beta(0.1, 0.1)"),
    "timestamps": partial(shifted, "y ~ x + (1|g)", x=lambda t: t["x"] + 1.7e9),
    "squared years": partial(shifted, "y ~ x + I(x^2) + I(x^3)", x=lambda t: t["x"] + 2000),
    "collinear": partial(shifted, "y ~ x + z", z=lambda t: 2 * t["x"]),
    "hardly any noise": partial(shifted, "y ~ x + (1|g)", y=lambda t: 1e6 + t["x"] + 1e-7 * t["y"]),
    "a vague sd": partial(
        regression, groups=[30], priors={"sd(g)": "gamma(shape=0.05, rate=0.01)"}
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_rounding_error_is_no_fault(name):
    for seed in range(3):
        judgement = bc.fit(AWKWARD[name](), seed=seed).judgement
        assert judgement.faults or (judgement.audit.passed and judgement.audit.draws)


def test_an_audit_that_rounding_defeats_says_so():
    fit = bc.fit(bc.Proportion(successes=1e12, out_of=1e12), seed=1)
    assert fit.verdict == "verified"
    assert "could not be audited" in fit.explanation


def test_a_shared_density_that_could_not_be_audited_verifies_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr("bayescheck.inference.verdict.audit.ROUNDING", 1.0)
    fit = bc.fit(regression("logistic"), seed=1)
    assert (fit.verdict, fit.reference) == ("converged", None)
    assert "could not be audited" in fit.explanation
    fit.save(tmp_path)
    assert bc.load(tmp_path).verdict == "converged"


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_that_both_sides_share_is_a_mismatch_that_says_so(seed, tmp_path):
    with faults.wrong_conditional(np.random.default_rng(seed)):
        fit = bc.fit(regression(groups=[6]), seed=seed)
    assert fit.judgement.agreement.agrees
    assert (fit.verdict, fit.log_evidence) == ("mismatch", None)
    assert "The audit failed" in fit.save(tmp_path).read_text()
    assert bc.load(tmp_path).verdict == "mismatch"


def test_a_closed_form_that_is_slightly_wrong_fails():
    problem = bc.Rate(events=100, total_time=50, prior="gamma(shape=4, rate=3)")
    problem.exact = {"rate": bc.Gamma(shape=104.2, rate=53)}
    fit = bc.fit(problem, seed=1)
    assert (fit.verdict, fit.judgement.audit.passed) == ("mismatch", False)


def test_a_gross_fault_is_not_taken_for_rounding_error():
    with faults.wrong_whitening(np.random.default_rng(0)):
        problem = bc.Regression("y ~ 1", simulated(rows=300_000).assign(y=lambda t: t["y"] + 100))
    assert not bc.fit(problem, seed=1).judgement.audit.passed


def test_a_fault_is_caught_where_there_is_no_reference(monkeypatch):
    monkeypatch.setattr(limits, "IMPORTANCE_UNKNOWNS", 8)
    with faults.wrong_whitening(np.random.default_rng(0)):
        fit = bc.fit(regression("binomial", rows=200, groups=[6, 8]), draws=1000, seed=1)
    assert (fit.verdict, fit.reference) == ("mismatch", None)


def test_nuts_owes_nothing_to_the_whitening():
    right = bc.fit(regression("logistic"), seed=1).expected["x"]
    with faults.wrong_whitening(np.random.default_rng(0)):
        fit = bc.fit(regression("logistic"), sampler="nuts", seed=1)
    assert abs(fit.mcmc["x"].mean - right.mean) < 4.5 * fit.mcmc["x"].mcse
    assert not fit.judgement.audit.passed


@pytest.mark.parametrize("part", ["density", "parameters"])
def test_a_users_model_is_held_to_pymcs_own_graph(part, monkeypatch):
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("a"), observed=[1, 1, 0])
    if part == "density":
        monkeypatch.setitem(batch.IN_NUMPY, batch.ps.Softplus, lambda x: batch.pt.maximum(x, 0))
    else:
        monkeypatch.setattr(ProgramTarget, "parameters", lambda self, points, _: points + 0.05)
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, fit.judgement.agreement.agrees) == ("mismatch", True)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_quantity_that_is_only_rounding_error_hides_nothing(factor, monkeypatch):
    with pm.Model() as model:
        effects = pm.ZeroSumNormal("a", shape=3)
        pm.Deterministic("nothing", effects.sum())
        pm.Normal("y", effects, observed=[1.0, 0, -1])
    right = ProgramTarget.log
    monkeypatch.setattr(ProgramTarget, "log", lambda self, points: factor * right(self, points))
    target, rng = Program(model).target, np.random.default_rng(0)
    assert audit(target, rng.normal(size=(32, 2)), rng).passed == (factor == 1)


def test_probability_where_the_model_has_none_fails(monkeypatch):
    target, rng = regression("logistic").target.joint, np.random.default_rng(0)
    monkeypatch.setattr(
        type(target.model), "log_prior", lambda _, draws: np.full(len(draws), -np.inf)
    )
    assert not audit(target, rng.normal(size=(32, 3)), rng).passed


@pytest.mark.parametrize("name", ["probit, groups", "negbinomial, groups", "merged"])
def test_the_plain_likelihood_uses_no_speed_up(name, monkeypatch):
    target = ORDINARY[name]().target
    draws = target.centre(target.start[None])
    for speed_up in ("kernel", "total", "score", "weight", "merged"):
        monkeypatch.setattr(type(target.model.family), speed_up, None)
    assert np.isfinite(target.model.log_likelihood(draws)).all()


def test_the_methods_paragraph_says_what_is_shared(tmp_path):
    page = bc.fit(regression(groups=[6]), seed=1).save(tmp_path).read_text()
    methods = page.partition("<blockquote>")[2]
    assert "share one collapsed density, and the exact conditional" in methods
    assert "at the worst of 32 draws" in methods


def test_a_fault_that_drives_a_scale_to_the_end_of_floating_point_is_caught():
    assert calibration.caught("Shared: a lost Jacobian", 2027, 179) == "audit"
