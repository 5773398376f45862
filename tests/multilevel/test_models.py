"""Varying slopes as a user meets them: names, priors, messages and every workflow."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from helpers import STANDARD_ERRORS, run
from multilevel.designs import TERMS, problem, table
from pytest import approx
from scipy import special, stats

import bayescheck as bc
from bayescheck.inference.methods import integrand
from bayescheck.inference.targets.plates import ByLeaf, ByPlate
from bayescheck.inference.verdict.audit import audit


def assert_alike(first, second, name, other=None, factor=1.0):
    ours, theirs = first.expected[name], second.expected[other or name]
    allowed = STANDARD_ERRORS * np.hypot(ours.mcse, factor * theirs.mcse)
    assert [ours.mean, ours.sd] == approx([factor * theirs.mean, factor * theirs.sd], abs=allowed)


def test_the_names():
    model = problem("(1 + x + f | a) + (0 + log(x + 9) | h) + (1 + z || h)").model
    assert list(model.layout.columns)[2:] == [
        *["sigma", "sd(a)", "sd(x|a)", "sd(f[q]|a)", "sd(f[r]|a)", "sd(log(x + 9)|h)", "sd(h)"],
        *["sd(z|h)", "cor(1,x|a)", "cor(1,f[q]|a)", "cor(1,f[r]|a)", "cor(x,f[q]|a)"],
        *["cor(x,f[r]|a)", "cor(f[q],f[r]|a)", "1|a", "x|a", "f[q]|a", "f[r]|a"],
        *["log(x + 9)|h", "1|h", "z|h"],
    ]
    assert model.layout.names[-1] == "z|h[4]"


@pytest.mark.parametrize(
    ("name", "family"),
    [
        *((name, "normal") for name in TERMS if name not in ("six effects", "three levels")),
        ("slopes", "logistic"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("six effects", "normal"),
                ("three levels", "poisson"),
                ("nested and crossed", "poisson"),
                ("slopes", "negbinomial"),
                ("slopes", "gamma"),
            ]
        ),
    ],
)
@pytest.mark.slow
def test_every_kind_of_term_is_verified_with_its_effects(name, family):
    fit = bc.fit(problem(TERMS[name], family), seed=1)
    assert (fit.verdict, fit.judgement.unchecked) == ("verified", []), fit.explanation


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("normal", {"sampler": "nuts"}),
        ("poisson", {"sampler": "nuts", "draws": 1500}),
        ("poisson", {"proposal": "hamiltonian"}),
    ],
)
def test_samplers_that_integrate_nothing_agree(family, settings):
    assert bc.fit(problem("(1|a) + (z|b)", family), seed=1, **settings).verdict == "verified"


def test_groups_with_no_events_are_integrated_at_a_large_sd():
    """Their effects are then far wider than the linearisation has them."""
    rows = {"g": np.arange(160) % 4, "y": np.arange(160) % 32 == 0}
    form = integrand(bc.Regression("y ~ 1 + (1|g)", rows, family="logistic").target)
    model, b, logs = form.model, np.linspace(-250, 250, 20_001), []
    for point in ([0, form.start[1]], [0, np.log(25)]):
        intercept, sd = form.centre(np.array([point]))[0, :2]
        given = special.log_expit(np.outer([1, -1], intercept + b))
        each = np.array([[5, 35], *[[0, 40]] * 3]) @ given + stats.norm.logpdf(b, 0, sd)
        prior = stats.norm.logpdf(intercept, 0, model.prior.chosen["Intercept"].prior.sd)
        stretch = form.centre(np.add([point], [1, 0]))[0, 0] - intercept
        exact = special.logsumexp(each, axis=1).sum() + prior + np.log(abs(stretch) * sd)
        exact += model.bounded[0].log_density(sd)
        logs.append(form(point + 1e-12 * np.arange(500)[:, None]) - exact)
    assert np.ptp(logs) < 2
    assert np.exp(logs[1] - np.mean(logs[0])).mean() == approx(1, abs=0.05)


def test_a_lattice_within_a_lattice_estimates_the_same_integral():
    guide, rng = problem("(1|b) + (1|b:f)", "logistic").target, np.random.default_rng(0)
    forms = ByLeaf(guide, 7, 7), ByPlate(guide, 251)
    points = forms[0].start + 0.3 + 1e-12 * np.arange(300)[:, None]
    ratios = [np.exp(form(points) - forms[1](points[:1])) for form in forms]
    assert abs(stats.ttest_ind(*ratios, equal_var=False).statistic) < STANDARD_ERRORS
    assert (max(map(stats.sem, ratios)) < 0.02, audit(forms[0], points, rng).passed) == (True, True)


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-7, 0), (1, 2000)])
def test_the_defaults_do_not_depend_on_units(factor, shift):
    tables = table(), table().assign(z=lambda t: factor * t["z"] + shift)
    plain, moved = (bc.fit(bc.Regression("y ~ z + (z|b)", t), seed=1) for t in tables)
    assert moved.verdict == "verified"
    assert_alike(plain, moved, "sigma")
    for name in ("z", "sd(z|b)", "z|b[3]"):
        assert_alike(plain, moved, name, factor=factor)


def test_the_defaults_are_the_stated_priors_of_the_centred_model():
    default, centred = problem("(x|b)"), table().assign(c=lambda t: t["x"] - t["x"].mean())
    stated = {prior.name.partition(" ")[0]: prior.text for prior in default.description.priors}
    priors = {"sd(b)": stated["sd(b)"], "sd(c|b)": stated["sd(x|b)"], "cor(b)": stated["cor(b)"]}
    given = bc.Regression("y ~ x + (c|b)", centred, priors=priors)
    one, other = bc.fit(default, seed=1), bc.fit(given, seed=2)
    assert_alike(one, other, "sd(x|b)", "sd(c|b)")
    errors = np.hypot(one.log_evidence.error, other.log_evidence.error)
    assert abs(one.log_evidence.value - other.log_evidence.value) < STANDARD_ERRORS * errors


def test_given_priors_are_on_what_is_reported():
    priors = {"sd(1|b)": "gamma(mean=2, sd=0.001)", "sd(x|b)": "gamma(mean=0.1, sd=0.0001)"}
    fit = bc.fit(problem("(x|b)", priors=priors | {"cor(b)": "lkj(1e6)"}), seed=1)
    means = [fit.mcmc[name].mean for name in ("sd(b)", "sd(x|b)", "cor(1,x|b)")]
    assert means == approx([2, 0.1, 0], abs=2e-3)


def test_a_true_sd_of_zero_shows():
    rng = np.random.default_rng(0)
    rows = {"x": rng.normal(size=3000), "g": np.arange(3000) % 30}
    rows["y"] = rows["x"] + rng.normal(size=30)[rows["g"]] + rng.normal(size=3000)
    sd = bc.fit(bc.Regression("y ~ x + (x|g)", rows), seed=1).mcmc["sd(x|g)"]
    assert sd.lower < sd.upper / 20  # as where the density is highest at 0


@pytest.mark.parametrize("eta", [0.7, 3])
def test_the_prior_is_lkj(eta):
    """Among k effects, each (1 + r) / 2 is Beta(eta - 1 + k / 2). The density is normalised."""
    priors = {
        "cor(b)": bc.LKJ(eta),
        **dict.fromkeys(["sd(b)", "sd(x|b)", "sd(z|b)"], "halfnormal(1)"),
    }
    (covariance,) = problem("(x + z|b)", priors=priors).model.covariances
    scales = covariance.draw(5000, rng := np.random.default_rng(0))
    for shares in (1 + scales.T[3:]) / 2:
        assert stats.kstest(shares, stats.beta(eta + 0.5, eta + 0.5).cdf).pvalue > 1e-4
    cube = np.column_stack([np.ones((40_000, 3)), rng.uniform(-1, 1, (40_000, 3))])
    a, b, c = cube.T[3:]
    inside = 1 + 2 * a * b * c - a**2 - b**2 - c**2 > 0
    densities = np.exp(covariance.log_stated_prior(cube)) * inside / stats.halfnorm.pdf(1) ** 3
    assert abs(8 * densities.mean() - 1) < STANDARD_ERRORS * 8 * stats.sem(densities) < 0.1


def test_pymcs_model_has_the_same_prior():
    made = problem("(x + z|b)", priors={"cor(b)": "lkj(2)"}), problem("(x|b)")
    for each in made:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            model = each.pymc_model()
            names = [*each.model.scale_names, "x|b"]
            theirs = pm.draw([model[name] for name in names], 400, random_seed=1)
        ours = each.model.draw_prior(4000, np.random.default_rng(0))
        for name, drawn in zip(names, theirs, strict=True):
            column = each.model.layout.take(ours, name)[:, 0]
            assert stats.ks_2samp(drawn.reshape(400, -1)[:, 0], column).pvalue > 1e-4, name


def test_the_evidence_against_a_plain_grid():
    rows, r = table(rows=60).assign(g=np.arange(60) % 6), np.linspace(-0.999, 0.999, 400)
    sds = {"sigma": 1.1, "sd(g)": 0.8, "sd(z|g)": 0.5}
    priors = {name: bc.Gamma.from_moments(sd, 1e-4) for name, sd in sds.items()}
    priors |= {"Intercept": "normal(0, 2)", "cor(g)": "lkj(2)"}
    z, same = rows["z"].to_numpy(), np.equal.outer(rows["g"].to_numpy(), rows["g"].to_numpy())
    fixed = 4 + 1.1**2 * np.eye(60) + same * (0.8**2 + 0.5**2 * np.outer(z, z))
    each = (fixed + same * 0.4 * cor * np.add.outer(z, z) for cor in r)
    logps = [stats.multivariate_normal(cov=covariance).logpdf(rows["y"]) for covariance in each]
    logps += np.log(0.75 * (1 - r**2))
    fit = bc.fit(bc.Regression("y ~ (z|g)", rows, priors=priors), seed=1)
    cor, (value, error) = fit.expected["cor(1,z|g)"], fit.log_evidence
    assert abs(cor.mean - special.softmax(logps) @ r) < STANDARD_ERRORS * cor.mcse
    assert abs(value - special.logsumexp(logps, b=r[1] - r[0])) < STANDARD_ERRORS * error + 1e-4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit = bc.fit(problem("(x + f|b)"), seed=1)
    fit.save(folder := tmp_path_factory.mktemp("run"))
    return fit, folder


def test_predictions_for_seen_unseen_and_typical_groups(saved, capsys, tmp_path):
    fit, new = bc.load(saved[1]), {"x": [5.0, 5.0], "f": ["q", "q"], "b": [7, 99]}
    assert fit.predict(new).table.equals(saved[0].predict(new).table)
    typical = fit.chains("Intercept") + 5 * fit.chains("x")
    own = typical + fit.chains("1|b[7]") + 5 * fit.chains("x|b[7]") + fit.chains("f[q]|b[7]")
    parts = {
        "1": fit.chains("sd(b)"),
        "x": 5 * fit.chains("sd(x|b)"),
        "f[q]": fit.chains("sd(f[q]|b)"),
    }
    variance = sum(part**2 for part in parts.values())
    for a, b in ("1", "x"), ("1", "f[q]"), ("x", "f[q]"):
        variance += 2 * parts[a] * parts[b] * fit.chains(f"cor({a},{b}|b)")
    seen, unseen = fit.predict(new).table.to_dict("records")
    assert seen["expected"] == approx(own.mean())
    below = stats.norm.cdf(unseen["expected_lower"], typical, np.sqrt(variance)).mean()
    assert abs(below - 0.025) < STANDARD_ERRORS * np.sqrt(0.025 / typical.size)
    (tmp_path / "new.csv").write_text("x\n5\n")
    status, out, _ = run(capsys, "predict", saved[1], tmp_path / "new.csv", "--population", "--csv")
    assert (status, float(out.splitlines()[1].split(",")[1])) == (0, approx(typical.mean()))


def test_the_other_workflows(saved, capsys):
    fit = bc.load(saved[1])
    draws = fit.draws.pooled[:5]
    assert fit.problem.model.log_prior(draws) == approx(saved[0].problem.model.log_prior(draws))
    assert fit.ask("cor(1,x|b) < 0").probability == (fit.chains("cor(1,x|b)") < 0).mean()
    assert "sd(x|b)" in fit.sensitivity().table.index
    assert run(capsys, "priors", saved[1])[0] == 0
    none, slopes = (bc.fit(problem(terms), seed=1) for terms in ("z", "(z|b)"))
    assert list(bc.compare({"none": none, "slopes": slopes}).table.index) == ["slopes", "none"]
    assert "Effects of b on f[q]" in (saved[1] / "report.html").read_text()


@pytest.mark.slow
def test_simulation_based_calibration():
    made = bc.Regression("y ~ (z|c)", table(rows=60), priors={"sd(z|c)": "halfnormal(1)"})
    assert bc.fit(made, draws=1000, seed=1).calibrate(100).verdict == "calibrated"


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("(1|one)", {}, r"\(1 \| one\): one is 'k' in every row"),
        ("(c|b)", {}, r"\(1 \+ c \| b\): c never varies within a group of b"),
        ("(1 + z + c || b)", {}, r"\(1 \+ z \+ c \|\| b\): c never varies"),
        ("(time|b)", {}, r"write center\(time\)"),
        ("(x|b)", {"priors": {"cor(1,x|b)": "lkj(2)"}}, r"write cor\(b\)=lkj\(2\)"),
        ("(x|b)", {"priors": {"cor(b)": "normal(0, 1)"}}, "use lkj"),
        ("(x||b)", {"priors": {"cor(b)": "lkj(2)"}}, "no parameter named 'cor"),
    ],
)
def test_bad_terms(terms, options, message):
    rows = table().assign(one="k", time=lambda t: t["z"] + 1.7e9)
    with pytest.raises(bc.InputError, match=message):
        bc.Regression(f"y ~ {terms}", rows, **options)


def test_too_many_effects_are_noted():
    assert "(1 | row) has 240 effects for 240 rows" in problem("(1|row)").description.notes[0]
    assert "300 effects for 240 rows" in problem("(x + z + f|a)", "poisson").description.notes[0]
    assert not problem("(1|row)", "poisson").description.notes
