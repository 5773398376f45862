"""Effects integrated out of a user's model, against closed forms and plain grids."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import STANDARD_ERRORS, assert_mean_near
from scipy import sparse, special, stats

import bayescheck as bc
from bayescheck.inference.methods import reference_of, structure
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.structure import terms
from bayescheck.inference.structure.collapsed import Collapsed
from bayescheck.problems.program import Program
from benchmarks import calibration
from benchmarks.faults import lost_neck
from benchmarks.latent_models import LATENT_MODELS

RNG = np.random.default_rng(3)
ROWS = 36
Y, X = RNG.normal(1, 2, ROWS), RNG.normal(size=ROWS)
G, H, COUNTS = np.arange(ROWS) // 6, np.arange(ROWS) % 5, RNG.negative_binomial(2, 0.3, 12)
SPREAD = np.array([[1, 0.5], [0.5, 2]])


def same(codes):
    return codes[:, None] == codes


def normal(build):
    """A model whose means, given the scale s, are normal."""
    with pm.Model() as model:
        pm.Normal("y", build(pm.HalfNormal("s", 2)), 1.5, observed=Y)
    return model


def slopes(s):
    b = pm.MvNormal("b", np.zeros(2), s**2 * SPREAD, shape=(6, 2))
    return b[G, 0] + b[G, 1] * X


STEPS = np.minimum.outer(np.arange(ROWS), np.arange(ROWS))
LINES = np.column_stack([np.ones(ROWS), X])
# The means; their covariance as a function of s; and the number of plates.
NORMAL = {
    "centred": (lambda s: pm.Normal("a", 0, s, shape=6)[G], lambda s: s**2 * same(G), 6),
    "correlated": (slopes, lambda s: s**2 * same(G) * (LINES @ SPREAD @ LINES.T), 6),
    "nested": (
        lambda s: pm.Normal("b", pm.Normal("a", 0, s, shape=6).repeat(3)).repeat(2),
        lambda s: s**2 * same(G) + same(np.arange(ROWS) // 2),
        6,
    ),
    "crossed": (
        lambda s: pm.Normal("a", 0, s, shape=6)[G] + pm.Normal("b", 0, 2 * s, shape=5)[H],
        lambda s: s**2 * (same(G) + 4 * same(H)),
        1,
    ),
    "summed into rows": (
        lambda s: pt.zeros(6)[np.arange(12) % 6].inc(pm.Normal("a", 0, s, shape=12))[G],
        lambda s: 2 * s**2 * same(G),
        6,
    ),
    "random walk": (
        lambda s: pm.GaussianRandomWalk("x", sigma=s, init_dist=pm.Normal.dist(), shape=ROWS),
        lambda s: 1 + s**2 * STEPS,
        1,
    ),
}


@pytest.mark.parametrize("name", NORMAL)
def test_normal_effects_are_integrated_exactly(name):
    build, covariance, plates = NORMAL[name]
    form, scales = structure(Program(normal(build)).target), np.array([0.05, 0.7, 3])
    assert (form.outer, form.integrated.plates, form.integrated.nodes) == (("s",), plates, 1)
    noise = 1.5**2 * np.eye(ROWS)
    exact = [stats.multivariate_normal(cov=covariance(s) + noise).logpdf(Y) for s in scales]
    exact += stats.halfnorm(0, 2).logpdf(scales) + np.log(scales)
    assert form(np.log(scales)[:, None]) == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize("name", NORMAL)
def test_what_a_term_reads_is_what_moves_it(name):
    target = Program(normal(NORMAL[name][0])).target
    graph, size = terms.TermGraph(target), len(target.start)
    points = RNG.normal(size=size) + np.eye(size + 1, size)
    values = terms.Terms(graph, np.zeros(size, int))(points, points[:, None, :0], np.empty((1, 0)))
    moved, reads = (values[:-1, 0, 0] != values[-1, 0, 0]).T, graph.reads.toarray()
    assert reads[moved].all()
    assert values[:, 0, 0].sum(axis=1) == pytest.approx(target.by_pymc(points)[0])


def gamma_poisson():
    with pm.Model() as model:
        shape = pm.Exponential("shape", 0.5)
        pm.Poisson("y", pm.Gamma("rate", shape, 0.4, shape=12), observed=COUNTS)
        pm.Poisson("new", pm.Gamma("new_rate", shape, 0.4))
    return model


def test_the_estimate_is_unbiased_on_a_rough_lattice():
    form = structure(Program(gamma_poisson()).target)
    form.lay(2)
    points = np.log(0.6) + 1e-12 * np.arange(20_000)[:, None]
    exact = stats.nbinom(0.6, 0.4 / 1.4).logpmf(COUNTS).sum() + stats.expon(0, 2).logpdf(0.6)
    ratios = np.exp(form(points) - exact - np.log(0.6))
    assert ratios.std() > 0.2
    assert abs(ratios.mean() - 1) < STANDARD_ERRORS * stats.sem(ratios)


def test_the_effects_and_the_predictions_are_covered(tmp_path):
    shapes = np.arange(0.005, 12, 0.01)
    logps = stats.nbinom(shapes[:, None], 0.4 / 1.4).logpmf(COUNTS).sum(axis=1)
    logps += stats.expon(0, 2).logpdf(shapes)
    shape = special.softmax(logps) @ shapes
    bc.fit(gamma_poisson(), seed=1).save(tmp_path)
    fit = bc.load(tmp_path)
    assert (fit.verdict, set(fit.expected)) == ("verified", set(fit.mcmc))
    for name, mean in {
        "shape": shape,
        "rate[3]": (shape + COUNTS[3]) / 1.4,
        "new": shape / 0.4,
    }.items():
        assert_mean_near(fit, name, mean)
    evidence = fit.log_evidence
    assert abs(evidence.value - special.logsumexp(logps, b=0.01)) < STANDARD_ERRORS * evidence.error


def test_states_within_plates():
    """Each animal may exist, and has its own chance of being seen."""
    seen = [2, 1, 4, 1, 0, 0, 0, 0]
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("psi", 1, 1), shape=8, initval=np.ones(8, int))
        pm.Binomial("y", 5, z * pt.sigmoid(pm.Normal("e", pm.Normal("mu"), shape=8)), observed=seen)
    form, e = structure(Program(model).target), np.linspace(-9, 9, 1801)
    assert (form.integrated.states, form.integrated.plates) == (8, 8)
    given = stats.binom.pmf(np.array(seen)[:, None], 5, special.expit(e))
    each = 0.5 * given @ stats.norm.pdf(e, -0.5) / 100 + 0.5 * np.equal(seen, 0)
    exact = np.log(each).sum() + np.log(0.25) + stats.norm.logpdf(-0.5)
    ratios = np.exp(form([0, -0.5] + 1e-12 * np.arange(2000)[:, None]) - exact)
    assert abs(ratios.mean() - 1) < STANDARD_ERRORS * stats.sem(ratios)


def test_a_funnel_whose_neck_is_cut_off_is_caught():
    with lost_neck(np.random.default_rng(0)) as problem:
        fit = bc.fit(problem, seed=1)
    assert (fit.verdict, fit.judgement.faults) == ("mismatch", ())
    assert "tau" in fit.words.worst


@pytest.mark.slow
@pytest.mark.parametrize("family", LATENT_MODELS)
def test_random_models_agree_with_a_grid(family):
    assert calibration.judged(family, 0, 0) == ("verified", True)


def test_plates_that_are_not_independent_fail_the_audit(monkeypatch):
    right = terms.dependence

    def blind(*arguments):
        """To the second of the two effects that a row reads."""
        reads = right(*arguments).toarray()
        reads[reads.sum(axis=1) == 2, 2:] &= ~np.roll(reads, 1, axis=1)[reads.sum(axis=1) == 2, 2:]
        return sparse.csr_array(reads)

    monkeypatch.setattr(terms, "dependence", blind)
    monkeypatch.setattr(Collapsed, "in_other_peaks", lambda *_: np.zeros(1))  # which would decline
    with pm.Model() as model:
        s = pm.HalfNormal("s")
        a = pm.Normal("a", 0, s, shape=12)
        pm.Normal("y", a[:-1] + 0.03 * a[1:], observed=Y[:11])
    fit = bc.fit(model, seed=1)
    assert (fit.verdict, fit.judgement.audit.passed) == ("mismatch", False)


def test_effects_with_two_modes_are_left_alone():
    with pm.Model() as model:
        effects = pm.Normal("a", 0.1, pm.HalfNormal("s", 3), shape=8)
        pm.Normal("y", effects**2, 0.2, observed=4 + X[:8])
    assert structure(Program(model).target).obstacle is Obstacle.PLATE_MODES


def test_effects_with_a_mode_for_each_state_are_left_alone():
    """The modes are thousands of sds apart."""
    with pm.Model() as model:
        weights = pm.Normal("w", pm.Normal("mean", 50, 1), 10, shape=6)
        pm.Normal("total", pm.Poisson("count", 20, shape=6) * weights, 0.01, observed=[1e3] * 6)
    assert structure(Program(model).target).integrated[:3] == (0, 0, 6)


def test_the_estimate_holds_a_slab_that_has_no_peak():
    with pm.Model() as model:
        sds = pm.HalfNormal("s") * np.array([1e-4, 1])
        pm.Normal("y", pm.NormalMixture("b", [0.9, 0.1], 0, sds, shape=5), observed=np.zeros(5))
    form = structure(Program(model).target)
    exact = 5 * np.log([0.9, 0.1] @ stats.norm.pdf(0, 0, [1, 2**0.5])) + stats.halfnorm.logpdf(1)
    ratios = np.exp(form(1e-12 * np.arange(100_000)[:, None]) - exact)
    assert abs(ratios.mean() - 1) < STANDARD_ERRORS * stats.sem(ratios) < 0.25


def test_effects_that_are_normal_only_near_their_peak_get_a_lattice():
    with pm.Model() as model:
        z = pm.Flat("a", shape=6) / (s := pm.HalfNormal("s"))
        pm.Potential("huber", pt.where(abs(z) < 6, -(z**2) / 2, 18 - 6 * abs(z)) - pt.log(s))
    assert structure(Program(model).target).integrated.nodes > 1


def test_a_flung_node_whose_density_is_absurd_counts_for_nothing(monkeypatch):
    """As where the terms of a density cancel, and leave only their rounding error."""
    monkeypatch.setattr(Collapsed, "in_other_peaks", lambda *_: np.zeros(1))  # which would decline
    with pm.Model() as model:
        a = pm.StudentT("a", 30, sigma=pm.HalfNormal("s"), shape=6)
        pm.Potential("error", pt.where((abs(a) > 1e3) & (abs(a) < 2e3), 1e4, 0))
    form = structure(Program(model).target)
    ratios = np.exp(form(1e-12 * np.arange(20_000)[:, None]) - stats.halfnorm.logpdf(1))
    assert abs(ratios.mean() - 1) < STANDARD_ERRORS * stats.sem(ratios) < 0.05


def test_a_grouped_model_whose_sd_runs_to_0_is_improper():
    with pm.Model() as model:
        a = pm.Normal("a", 0, pm.HalfNormal("s"), shape=6)
        pm.Normal("y", a[G], pm.HalfNormal("sigma"), observed=Y[G])
    assert "sigma falls" in bc.fit(model, seed=1).words.causes["improper"]


def test_predictions_with_no_parent_differ_between_draws():
    with gamma_poisson() as model:
        pm.Deterministic("noisy", model["shape"] + pm.Normal("noise", 0, 3))
    assert bc.fit(model, seed=1).chains("noise").std() == pytest.approx(3, rel=0.05)


def test_unmonitored_effects_are_drawn_only_to_check_their_own_prior():
    text = """model { s ~ dunif(0, 3); for (i in 1:6) {
      base[i] ~ dnorm(0, 1); u[i] ~ dnorm(0, 1 / s^2)
      y[i] ~ dnorm(base[i], 4); x[i] ~ dnorm(u[i], 1) } }"""
    fit = bc.fit(bc.from_jags(text, {"y": [9, 0, 0, 0, 0, 0], "x": X[:6]}, monitor="s"), seed=1)
    assert (fit.verdict, fit.judgement.judged, fit.judgement.unchecked) == ("verified", 7, [])
    assert fit.judgement.conflicts == ["unmonitored base[0]"]


def test_what_stood_in_the_way_is_the_reason_for_no_reference():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.5, shape=20).sum(), observed=11)
    with pytest.raises(DeclinedError, match="JOINT_STATES"):
        reference_of(Program(model).target, RNG)
