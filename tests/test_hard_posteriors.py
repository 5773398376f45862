"""Posteriors on which a sampler and its reference could go wrong together."""

import json
import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import STANDARD_ERRORS, assert_mean_near, run
from scipy import special, stats

import bayescheck as bc
from bayescheck.inference.approximations import proposal, search
from bayescheck.inference.obstacles import DeclinedError
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers import metropolis
from bayescheck.inference.solution import generator
from bayescheck.inference.verdict.blind_spots import blind_spots
from bayescheck.inference.verdict.propriety import improprieties
from bayescheck.problems.program import Program
from benchmarks import calibration
from benchmarks.faults import distorting
from benchmarks.hard_models import HARD_MODELS
from benchmarks.random_problems import PROBLEMS

CASES = Path("tests/cases/verdict")
Y = np.random.default_rng(0).normal(1, 2, 8)


@pytest.fixture
def fitted(capsys, tmp_path):
    """The exit status and printed text of `run`, and the run opened again."""

    def fit(model, data=None, *flags):
        words = ["--data", CASES / data] if data else []
        status, out, _ = run(
            capsys, "run", CASES / model, *words, *flags, "--seed=1", "--out", tmp_path
        )
        return status, " ".join(out.split()), bc.load(tmp_path)

    return fit


def assert_share_near(fit, name, true, share):
    assert abs(true.mean() - share) < STANDARD_ERRORS * np.sqrt(
        share * (1 - share) / fit.mcmc[name].ess_tail
    )


def test_the_highest_of_many_peaks(fitted):
    t, y = np.loadtxt(CASES / "sine.csv", delimiter=",", skiprows=1).T
    w = np.linspace(0, 10, 100_001)
    mass = special.softmax(-6.25 / 2 * ((y - np.sin(np.outer(w, t))) ** 2).sum(axis=1))
    status, _, fit = fitted("sine.jags", "sine.csv")
    assert (status, fit.verdict, round(mass @ w, 3)) == (0, "verified", 7.7)
    assert_mean_near(fit, "w", mass @ w)


def test_a_far_cluster(fitted):
    x = np.linspace(-100, 100, 200_001)
    rows = stats.t(4, x[:, None], 0.5).logpdf([-0.2, 0, 0.1, 50, 50.1, 50.2, 49.9])
    _, _, fit = fitted("robust.py")
    assert fit.verdict == "verified"
    assert_mean_near(fit, "x", special.softmax(rows.sum(axis=1) - x**2 / 2e4) @ x)


def test_two_modes_in_their_proportions(fitted):
    _, out, fit = fitted("roots.py")
    assert fit.verdict == "verified"
    assert_share_near(fit, "x", fit.chains("x") > 65, special.expit((30**2 - 100**2) / 2e4))
    assert "has separate modes" in out
    assert "posterior median" in fit.answer


def test_the_two_sides_search_apart(monkeypatch):
    monkeypatch.setattr(metropolis, "find_modes", lambda *given, **_: search.find_modes(*given)[:1])
    model = runpy.run_path(str(CASES / "roots.py"))["model"]
    assert bc.fit(model, seed=1).verdict == "mismatch"


def test_a_cauchy_has_its_interval_and_no_moments(fitted, tmp_path):
    _, _, fit = fitted("cauchy.py")
    assert fit.verdict == "verified"
    assert_share_near(fit, "x", np.abs(fit.chains("x")) > stats.cauchy.ppf(0.975), 0.05)
    both = json.loads((tmp_path / "summary.json").read_text())["parameters"]["x"].values()
    assert [(side["mean"], side["sd"]) for side in both] == [(None, None)] * 2


def test_a_cauchy_never_gets_a_mean():
    model = runpy.run_path(str(CASES / "cauchy.py"))["model"]
    assert np.isnan([bc.fit(model, seed=seed).mcmc["x"].mean for seed in range(10)]).all()


def test_only_the_moments_that_are_missing_are_withheld():
    with pm.Model() as model:
        pm.StudentT("no sd", nu=1.8)
        pm.Deterministic("ratio", pm.Normal("a", 1) / pm.Normal("b", 1))
        pm.Exponential("skewed", 1)
    found = {n: (e.mean == e.mean, e.sd == e.sd) for n, e in bc.fit(model, seed=1).mcmc.items()}
    assert (found["no sd"][1], found["ratio"], found["skewed"]) == (
        False,
        (False, False),
        (True, True),
    )


@pytest.mark.parametrize(("model", "way"), [("improper.py", "logtau falls"), ("sep.py", "b grows")])
def test_an_improper_posterior_is_named(fitted, model, way):
    status, out, fit = fitted(model)
    assert (status, list(fit.words.causes)) == (1, ["improper"])
    assert f"improper: its probability does not run out as {way}." in out
    assert fit.summary().isna().all(axis=None)
    with pytest.raises(bc.InputError, match="improper"):
        fit.ask(f"{fit.problem.names[0]} > 0")


def log_flat_group_sd():
    tau = pm.HalfFlat("tau")
    pm.Potential("jeffreys", -pm.math.log(tau))
    pm.Normal("y", pm.Normal("theta", pm.Flat("mu"), tau, shape=8), 2, observed=Y)


def centred_groups(mu):
    pm.Normal("y", pm.Normal("theta", mu, pm.HalfCauchy("tau", 5), shape=8), 2, observed=Y)


def haldane():
    p = pm.Uniform("p")
    pm.Potential("haldane", -pm.math.log(p * (1 - p)))
    pm.Binomial("y", 10, p, observed=0)


def flat_normal(y):
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sd"), observed=y)


@pytest.mark.parametrize(
    ("define", "improper"),
    [
        (log_flat_group_sd, True),
        (haldane, True),
        (lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), observed=Y), True),
        (lambda: pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sd"), observed=[1.0] * 4), True),
        (lambda: flat_normal(Y[:2]), True),
        (lambda: flat_normal(Y[:3]), False),
        (lambda: centred_groups(pm.Normal("mu", 0, 5)), False),
        (lambda: centred_groups(pm.Flat("mu")), False),
        (lambda: flat_normal(1e9 * Y), False),
        (lambda: flat_normal(1e9 + Y), False),
        (lambda: pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=[0, 0]), False),
        (lambda: pm.Potential("box", pm.math.where(abs(pm.Flat("a")) < 100, 0, -np.inf)), False),
    ],
)
def test_improper_is_told_from_proper(define, improper):
    with pm.Model() as model:
        define()
    assert bool(improprieties(Program(model).target)) == improper


def test_an_index_with_two_far_values(fitted):
    k, m = np.arange(17), np.array(json.loads((CASES / "stuck_index.json").read_text())["m"])
    mass = stats.binom(16, 0.5).pmf(k) * stats.norm(m, 0.5).pdf(10) * stats.norm(k, 11**0.5).pdf(5)
    _, _, fit = fitted("stuck_index.jags", "stuck_index.json")
    assert fit.verdict == "verified"
    assert_mean_near(fit, "mu", np.average((k + 0.5) / 1.1, weights=mass))


def test_a_count_tied_to_a_weight(fitted):
    n = np.arange(1, 80)
    mass = stats.poisson(20).pmf(n) * stats.norm(50 * n, np.hypot(10 * n, 1)).pdf(1000)
    _, _, fit = fitted("stuck_count.jags", "stuck_count.json")
    assert fit.verdict == "verified"
    assert_mean_near(fit, "N", np.average(n, weights=mass))


@pytest.mark.slow
def test_discrete_unknowns_that_never_move_must_be_provably_fixed():
    def causes(seen):
        with pm.Model() as model:
            counts = pm.Poisson("count", 20, shape=4) if seen is None else None
            if counts is not None:
                pm.Normal(
                    "total", counts * pm.Normal("w", 50, 10, shape=4), 0.1, observed=[1e3] * 4
                )
            else:
                alive = pm.Bernoulli("alive", 0.5, shape=4, initval=np.ones(4, int))
                pm.Bernoulli("seen", alive * pm.Uniform("p"), observed=seen)
        return list(bc.fit(model, draws=1000, seed=1).words.causes)

    assert causes(None) == ["discrete unknown stuck"]
    assert causes([1, 1, 0, 0]) == []


@pytest.mark.slow
def test_a_mode_that_nuts_misses_is_found_without_a_reference():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 100)
        pm.StudentT("y", nu=4, mu=x, sigma=0.5, observed=[-0.2, 0, 0.1, 50, 50.1, 50.2, 49.9])
        pm.Normal("total", pm.Normal("others", shape=70).sum(), observed=0)
    model.bayescheck = bc.Hints(scaled=True)
    fit = bc.fit(model, draws=1000, seed=1)
    assert (fit.verdict, list(fit.words.causes)) == ("inconclusive", ["missed mode"])
    assert "x = 50.0" in fit.explanation


def test_a_quantity_that_is_sometimes_undefined(fitted, tmp_path):
    _, out, fit = fitted("sometimes_nan.py")
    precision = 3 + 1 / 25
    undefined = np.isnan(fit.chains("logmu"))
    assert_share_near(fit, "mu", undefined, stats.norm(2.4 / precision, precision**-0.5).cdf(0))
    sentence = f"logmu in {100 * undefined.mean():.2g}% of the draws"
    assert all(
        sentence in text for text in (out, *(p.read_text() for p in tmp_path.glob("*.[hj]*")))
    )
    assert "same in every draw" not in out


@pytest.mark.slow
def test_thinning_hides_no_divergence():
    with pm.Model() as funnel:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3)), shape=4)
    whole, thinned = (
        bc.fit(funnel, target_accept=0.6, draws=500 // thin, thin=thin, seed=1).draws.stats[
            "diverging"
        ]
        for thin in (1, 50)
    )
    assert whole.any()
    assert np.array_equal(thinned, whole.reshape(4, -1, 50).any(axis=2))


def test_unmonitored_variables_are_judged():
    with pm.Model() as model:
        pm.Normal("easy")
        pm.Normal("y", pm.Normal("sign", 0, 3) ** 2, 0.1, observed=[4.0])
    model.bayescheck = bc.Hints(monitor=["easy"])
    fit = bc.fit(model, proposal="random-walk", draws=3000, seed=1)
    assert (fit.verdict, list(fit.mcmc)) == ("inconclusive", ["easy"])
    assert "R-hat of unmonitored sign" in fit.explanation
    assert fit.draws.values.shape[-1] == 1


def test_repeated_labels_stay_apart(tmp_path):
    with pm.Model(coords={"site": ["a", "b", "a"]}) as model:
        pm.Normal("x", [0, 5, 10], dims="site")
    bc.fit(model, seed=1).save(tmp_path)
    fit = bc.load(tmp_path)
    assert list(fit.mcmc) == ["x[a]", "x[b]", "x[a (2)]"]
    assert_mean_near(fit, "x[a]", 0)
    assert_mean_near(fit, "x[a (2)]", 10)


def test_a_partial_reference_says_what_it_leaves_out():
    with pm.Model() as model:
        pm.Normal("a")
        pm.Normal("b", shape=2)
    fit = bc.fit(model, reference={"a": bc.Normal(0, 1)}, seed=1)
    assert fit.verdict == "verified"
    assert fit.explanation.startswith(
        "In part: the reference covers 1 of 3 parameters, and not 2 of b"
    )


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_a_model_of_pymc_dims(sampler, tmp_path):
    import pymc.dims as pmd

    with pm.Model(coords={"site": ["a", "b"], "row": range(8)}) as model:
        mu = pmd.Normal("mu", 0, 2, dims="site")
        site, y = (pmd.as_xtensor(values, dims=("row",)) for values in (np.arange(8) % 2, Y))
        pmd.Normal("y", mu.isel(site=site), 2, observed=y)
    fit = bc.fit(model, sampler=sampler, seed=1)
    fit.save(tmp_path)
    assert (fit.verdict, len(fit.checks)) == ("verified", 4)
    assert_mean_near(fit, "mu[b]", Y[1::2].sum() / 5)


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.slow
def test_single_precision_in_pytensor(sampler, tmp_path):
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as own:
            pm.Binomial("k", 24, pm.Beta("proportion", 1, 1), observed=17)
        jags = bc.from_jags(
            "model { k ~ dbin(proportion, 24); proportion ~ dbeta(1, 1) }", {"k": 17}
        )
        for problem in (own, jags, bc.Proportion(successes=17, out_of=24)):
            fit = bc.fit(problem, sampler=sampler, draws=1000, seed=1)
            fit.save(tmp_path)
            assert fit.verdict == "verified"
            assert_mean_near(fit, "proportion", 18 / 26)


@pytest.mark.parametrize("family", HARD_MODELS)
@pytest.mark.slow
def test_random_hard_models_agree_with_a_grid(family):
    assert {calibration.judged(family, 0, number) for number in range(4)} == {("verified", True)}


def test_the_grid_can_fail_a_fit():
    hard = HARD_MODELS["bounded"](np.random.default_rng(1))
    fit = bc.fit(hard.model, seed=1)
    fit.draws.values[..., 0] += 0.2 * fit.draws.values[..., 0].std()
    assert not hard.is_right(fit)


def test_rounding_error_at_an_astronomical_shape_is_no_mode():
    k = np.random.default_rng(0).binomial(20, np.linspace(0.3, 0.7, 15))
    with pm.Model() as model:
        size = pm.Pareto("size", 1.5, 1)
        pm.BetaBinomial("k", n=20, alpha=size / 2, beta=size / 2, observed=k)
    sizes = np.geomspace(1, 1e6, 5000)
    rows = stats.betabinom(20, sizes[:, None] / 2, sizes[:, None] / 2).logpmf(k)
    mass = special.softmax(rows.sum(axis=1) - 1.5 * np.log(sizes))
    fit = bc.fit(model, seed=1)
    assert fit.verdict == "verified"
    assert_share_near(fit, "size", fit.chains("size") > 20, mass[sizes > 20].sum())


def test_the_order_of_what_is_only_sorted_is_not_judged():
    text = (
        "model { for (k in 1:2) { c0[k] ~ dnorm(0, 0.01); y[k] ~ dnorm(c[k], 1) } c <- sort(c0) }"
    )
    model = bc.from_jags(text, {"y": [-9, 9]})
    fit = bc.fit(model, proposal="random-walk", seed=1)
    assert (fit.verdict, list(fit.mcmc)) == ("verified", ["c[1]", "c[2]"])


def test_labels_that_were_summed_out_make_no_false_mode():
    text = """model { phi ~ dunif(0.5, 1)
        for (i in 1:6) { z[i] ~ dbern(0.5); k[i] ~ dbin(ifelse(z[i], phi, 0.5), 40) } }"""
    problem = Program(bc.from_jags(text, {"k": [21, 17, 22, 34, 35, 36]}, monitor=["phi", "z[6]"]))
    for phi, causes in (((0.78, 0.95), []), ((0.5, 0.55), ["missed mode"])):
        columns = dict(
            zip(problem.names, [np.linspace(*phi, 1000)[None], np.ones((1, 1000))], strict=True)
        )
        symptoms = blind_spots(problem.model, columns, (), np.random.default_rng(0))
        assert [symptom.cause for symptom in symptoms] == causes


def test_a_slab_under_a_spike():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [0, 0], [1e-4, 100])
    fit = bc.fit(model, seed=1)
    assert fit.verdict == "verified"
    assert_share_near(fit, "x", np.abs(fit.chains("x")) > 0.01, 0.5)


@pytest.mark.parametrize("groups", [4, 8, 12])
@pytest.mark.slow
def test_a_reference_reaches_the_neck_of_a_funnel_or_declines(groups):
    rng = np.random.default_rng(5)
    errors = rng.uniform(1, 2, groups)
    y = rng.normal(0, np.hypot(errors, rng.uniform(0.3, 2.5)))
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=groups)
        pm.Normal("y", theta, errors, observed=y)
    tau, mu = np.geomspace(1e-5, 1e3, 1500)[:, None], np.linspace(-20, 20, 401)
    logp = sum(stats.norm.logpdf(a, mu, np.hypot(b, tau)) for a, b in zip(y, errors, strict=True))
    cdf = special.softmax(logp - mu**2 / 50 - np.log(5 / tau + tau / 5)).sum(axis=1).cumsum()
    try:
        end = numerical_reference(Program(model).target, rng).quantile("tau", 0.025)
    except DeclinedError:
        assert groups > 4
    else:
        assert np.interp(end, tau[:, 0], cdf) == pytest.approx(0.025, abs=0.008)


def test_a_funnel_that_holds_nothing_does_not_hide_the_mode():
    """The joint density has no bound as tau goes to 0, though these data rule that out."""
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=16)
        pm.Normal("y", theta, 0.3, observed=np.linspace(-3, 3, 16))
    assert bc.fit(model, seed=1).verdict == "verified"


@pytest.mark.parametrize("run", [62, 218, 511])
@pytest.mark.slow
def test_many_small_modes_add_up(run):
    """Of a frequency: hundreds of narrow peaks, dozens of ridges, a peak 4 prior sd out."""
    assert calibration.judged("periodic", 2027, run) == ("verified", True)


def test_modes_that_get_no_component_cost_the_reference(monkeypatch):
    with pm.Model() as model:
        pm.NormalMixture("x", np.full(5, 0.2), 40.0 * np.arange(5), 0.01)
    target = Program(model).target
    assert numerical_reference(target, np.random.default_rng(1)).names == ("x",)
    monkeypatch.setattr(proposal, "MOST_MODES", 2)
    monkeypatch.setattr(proposal, "shoulders", lambda *_: [])  # which would find the others again
    with pytest.raises(DeclinedError, match="FUNNEL"):
        numerical_reference(target, np.random.default_rng(1))


def test_the_tips_of_a_bent_ridge():
    assert calibration.judged("polynomial", 2027, 118) == ("verified", True)


def test_an_interval_that_is_too_short_is_a_mismatch():
    """The outer 2.5% on one side are drawn in, which leaves the 5% point where it was."""

    def shorten(chains):
        inner, outer = np.quantile(chains, [0.96, 0.988])
        return np.where((inner < chains) & (chains < outer), inner, chains)

    with distorting(shorten, 0):
        fit = bc.fit(bc.Proportion(successes=17, out_of=24), seed=1)
    assert (fit.verdict, fit.words.worst) == ("mismatch", "upper tail of proportion")


@pytest.mark.parametrize("seed", [0, 1, 863957102])
def test_a_negative_binomials_second_regime(seed):
    """With two events, a few per cent of the posterior is nearly Poisson.

    The share and its error are those of 300,000 iterations of JAGS 4.3.1.
    """
    rng = calibration.generator("negative binomial default", 2027, 186)
    target = PROBLEMS["negative binomial"](rng).target.joint
    reference = numerical_reference(target, generator(seed, "reference"))
    share = np.vdot(reference.weights, reference.column("shape") > 1)
    assert abs(share - 0.0363) < STANDARD_ERRORS * 0.0024


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 7))
def test_the_reference_reaches_the_far_end_of_a_vague_precision(seed):
    """Under gamma(0.001, 0.001), the log of a small group variance has a long, thin plateau."""
    batches = [1505, 1528, 1564, 1498, 1600, 1470]
    y = np.add.outer(batches, [-63, -31, 0, 31, 63])
    text = """model { for (i in 1:6) { mu[i] ~ dnorm(theta, between)
    for (j in 1:5) { y[i, j] ~ dnorm(mu[i], within) } }
    theta ~ dnorm(0, 1.0E-10); within ~ dgamma(0.001, 0.001); between ~ dgamma(0.001, 0.001) }"""
    start = {"theta": 1500, "within": 1, "between": 1}
    fit = bc.fit(bc.from_jags(text, {"y": y}, inits=start, monitor="between"), seed=seed)
    within, between = np.meshgrid(np.geomspace(2e-5, 7e-3, 200), np.geomspace(1e-8, 1e5, 2000))
    variance = 1 / between + 1 / within / 5  # of a batch's mean
    logps = 0.001 * (np.log(within * between) - within - between) + 12 * np.log(within)
    logps -= (
        15 * y.var(axis=1).mean() * within + 2.5 * np.log(variance) + 3 * np.var(batches) / variance
    )
    exact = np.exp(logps - logps.max())
    found = fit.reference.weights[fit.reference.column("between") > 1].sum()
    assert (fit.verdict, found) == (
        "verified",
        pytest.approx(exact[between > 1].sum() / exact.sum(), abs=0.005),
    )
