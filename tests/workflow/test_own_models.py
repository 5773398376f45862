"""The workflows on JAGS and PyMC models, against closed forms, enumeration and real JAGS."""

import json
from itertools import product
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS, in_r
from jags.examples import EXAMPLES
from pytest import approx
from scipy import stats

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.inference.targets.forward import forward
from bayescheck.workflow.loo import loo
from bayescheck.workflow.pointwise import pointwise

X = np.linspace(0, 4, 30)
Y = 1 + 0.5 * X + np.random.default_rng(3).normal(size=30)
LINE = """model { for (i in 1:N) { y[i] ~ dnorm(a + b * (x[i] - mean(x[])), 1) }
a ~ dnorm(0, 0.25); b ~ dnorm(0, 1) }"""
PYTHON = """import pymc as pm
def model(x, y):
    with pm.Model() as made:
        pm.Normal("y", pm.Normal("a", 0, 2) + pm.Normal("b") * (x - {}), 1, observed=y)
    return made
"""
GROUPS = """model { for (i in 1:N) { y[i] ~ dnorm(u[g[i]], 1) }
for (j in 1:max(g)) { u[j] ~ dnorm(mu, 1) }
mu ~ dnorm(0, 0.25) }"""
G = np.arange(30) % 6 + 1


def kernel(x, z):
    """The prior covariance of the line's means."""
    return 4 + np.outer(x - 2, z - 2)


def exact_elpd(covariance):
    precision = np.linalg.inv(covariance)
    diagonal = np.diag(precision)
    return stats.norm.logpdf(precision @ Y / diagonal, 0, diagonal**-0.5).sum()


def exact_prediction(x):
    gain = kernel(x, X) @ np.linalg.inv(kernel(X, X) + np.eye(30))
    return gain @ Y, np.diag(kernel(x, x) - gain @ kernel(X, x))


def assert_predicts(table, means, variances):
    errors = STANDARD_ERRORS * np.sqrt(variances / 2000)
    assert (abs(table["expected"] - means) < errors).all()
    widths = (table["new_upper"] - table["new_lower"]).to_numpy()
    assert widths == approx(3.92 * np.sqrt(1 + variances), rel=0.06)


@pytest.fixture
def files(command):
    pd.DataFrame({"x": X, "y": Y, "g": G}).to_csv("d.csv", index=False)
    texts = {"line.jags": LINE, "groups.jags": GROUPS, "line.py": PYTHON.format(2)}
    for name, text in (texts | {"new.csv": "x,g\n1,2\n9,7\n"}).items():
        Path(name).write_text(text)

    def fit(model, *flags):
        out = model.replace(".", "_")
        assert command("run", model, "--data=d.csv", "--seed=1", "--out", out, *flags)[0] == 0
        return out

    return fit


def table_of(command, *words):
    status, text, errors = command(*words, "--json")
    assert status == 0, errors
    return pd.DataFrame(json.loads(text)["table"])


def test_many_rows_are_scored_in_blocks_at_fewer_draws(monkeypatch):
    fit = bc.fit(bc.from_jags(LINE, {"x": X, "y": Y, "N": 30}), seed=1)
    monkeypatch.setattr(limits, "DRAWN_VALUES", 5000)
    monkeypatch.setattr(limits, "LOO_HELD", 30 * 400)
    scorer = pointwise(fit)
    a, b = fit.draws.pooled[draws := scorer.some(400)].T
    expected = stats.norm.logpdf(Y, a[:, None] + np.outer(b, X - X.mean()))
    assert scorer.log_likelihood(draws)(slice(None)) == approx(expected)
    assert scorer.total_log_likelihood(draws) == approx(expected.sum(axis=1))
    assert loo(fit).limit == approx(1 - 1 / np.log10(400))


def test_saved_jags_runs_compare_and_predict_whatever_is_monitored(files, command):
    line, groups = files("line.jags", "--monitor=b"), files("groups.jags", "--monitor=mu")
    for name in "line.jags", "groups.jags", "d.csv":
        Path(name).unlink()
    elpd = table_of(command, "compare", line, groups).set_index("model")["elpd"]
    grouped = 4 + (G[:, None] == G) + np.eye(30)
    assert elpd[line] == approx(exact_elpd(kernel(X, X) + np.eye(30)), abs=0.15)
    assert elpd[groups] == approx(exact_elpd(grouped), abs=0.3)
    # The new rows do not move mean(x[]).
    assert_predicts(
        table_of(command, "predict", line, "new.csv"), *exact_prediction(np.array([1, 9]))
    )
    assert_predicts(table_of(command, "predict", line), *exact_prediction(X))
    shared = 4 + (np.array([[2], [7]]) == G)
    gain = shared @ np.linalg.inv(grouped)
    assert_predicts(
        table_of(command, "predict", groups, "new.csv"), gain @ Y, 5 - np.diag(gain @ shared.T)
    )
    assert "from the priors alone" in command("priors", groups)[1]
    Path("none.csv").write_text("z\n1\n")
    assert "needs a column for x" in command("predict", line, "none.csv")[2]


def test_a_python_file_is_asked_for_again_and_must_be_the_same(files, command):
    run, again = files("line.py"), ["--model=line.py", "--data=d.csv"]
    assert b"import pymc" not in Path(run, "posterior.nc").read_bytes()
    assert "give it again with --model" in command("predict", run, "new.csv")[2]
    assert_predicts(
        table_of(command, "predict", run, "new.csv", *again), *exact_prediction(np.array([1, 9]))
    )
    Path("line.py").write_text(PYTHON.format(2.1))
    assert "not the model, or not the data" in command("priors", run, *again)[2]
    Path("line.py").write_text(PYTHON.format("x.mean()"))
    assert "change what the model says" in command("predict", run, "new.csv", *again)[2]


def line_in_pymc(slope_sd=1):
    with pm.Model() as model:
        x = pm.Data("x", X)
        pm.Normal("y", pm.Normal("a", 0, 2) + pm.Normal("b", 0, slope_sd) * (x - 2), 1, observed=Y)
    return model


def test_a_pymc_model_predicts_by_its_data_containers(tmp_path):
    bc.fit(line_in_pymc(), seed=1).save(tmp_path)
    fit = bc.load(tmp_path, model=line_in_pymc())
    assert_predicts(fit.predict({"x": [1, 9]}).table, *exact_prediction(np.array([1, 9])))
    assert set(fit.sensitivity().table["diagnosis"]) == {""}
    assert len(fit.predict({"x": [1, 9]}, draws=7).table) == 14


def test_a_firm_prior_of_a_users_is_in_conflict():
    assert bc.fit(line_in_pymc(0.1), seed=1).sensitivity().table.loc["b", "diagnosis"] == "conflict"


MIXTURE = """model { for (i in 1:6) { z[i] ~ dbern(p); for (j in 1:2) {
y[i, j] ~ dbern(z[i] * q) } }; p ~ dbeta(2, 2); q ~ dbeta(2, 2) }"""
CHAIN = """model { z[1] ~ dbern(0.5); for (i in 2:6) { z[i] ~ dbern(ifelse(z[i - 1], p, 1 - p)) }
for (i in 1:6) { for (j in 1:2) { y[i, j] ~ dbern(z[i] * q) } }
p ~ dbeta(2, 2); q ~ dbeta(2, 2) }"""


@pytest.mark.parametrize("text", [MIXTURE, CHAIN], ids=["labels", "chain"])
def test_a_row_is_left_out_with_the_states_summed(text):
    y = np.array([[1, 0], [0, 0], [1, 1], [0, 0], [0, 1], [0, 0]])
    fit = bc.fit(bc.from_jags(text, {"y": y}, monitor=["p", "q"]), seed=1)
    z, draws = np.array(list(product((0, 1), repeat=6))), np.arange(0, 8000, 1000)
    ours = pointwise(fit).log_likelihood(draws)(slice(None))
    for (p, q), found in zip(fit.draws.pooled[draws], ours, strict=True):
        prior = np.where(z if text is MIXTURE else np.diff(z) == 0, p, 1 - p).prod(axis=1)
        rows = stats.bernoulli.pmf(y, z[..., None] * q).reshape(64, 12)
        rest = [prior @ np.delete(rows, i, axis=1).prod(axis=1) for i in range(12)]
        assert found == approx(np.log(prior @ rows.prod(axis=1) / np.array(rest)), abs=1e-8)
    assert [check.passed for check in fit.checks] == [True]


CENSORED = """model { for (i in 1:N) { t[i] ~ dexp(rate); cut[i] ~ dinterval(t[i], limit[i]) }
rate ~ dgamma(3, 3) }"""


def censored(waits, limits):
    cut = waits > limits
    data = {"N": len(cut), "t": np.where(cut, np.nan, waits), "cut": cut, "limit": limits}
    return bc.fit(bc.from_jags(CENSORED, data), seed=1)


def test_censored_rows_are_scored_and_checked():
    rng = np.random.default_rng(1)
    waits, limits = rng.exponential(size=80), rng.uniform(0.5, 3, 80)
    own, time, ended = censored(waits, limits), np.minimum(waits, limits), waits <= limits
    built_in = bc.fit(bc.Rate(waits=time, event=ended, prior="gamma(shape=3, rate=3)"), seed=1)
    shape, rate = 3 + ended.sum() - ended, 3 + time.sum() - time
    exact = np.where(
        ended,
        stats.lomax.logpdf(time, shape, scale=rate),
        stats.lomax.logsf(time, shape, scale=rate),
    )
    assert bc.compare([own, built_in]).table["elpd"].tolist() == approx([exact.sum()] * 2, abs=0.1)
    assert own.checks
    assert all(check.passed for check in own.checks)
    assert not all(check.passed for check in censored(rng.weibull(4, 80), limits).checks)
    assert len(own.predict({"unused": [1, 2]}).table) == 2


@pytest.mark.parametrize(
    ("y", "complaint"), [(Y + (X - 2) ** 2, "bend away"), ((Y - 1 - X / 2) * X**2 / 7, "spread of")]
)
def test_a_jags_model_is_checked_along_its_data(y, complaint):
    data = {"N": 90, "x": np.tile(X, 3), "y": np.tile(y, 3)}
    checks = bc.fit(bc.from_jags(LINE, data), seed=1).checks
    assert any(complaint in c.sentence and "along x" in c.sentence for c in checks if not c.passed)


def test_dic_is_that_of_real_jags(tmp_path):
    pd.DataFrame({"y": Y, "g": G}).to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "m.jags").write_text(GROUPS)
    script = """seeds <- lapply(1:4, function(i)
      list(.RNG.name = 'base::Super-Duper', .RNG.seed = i))
    m <- jags.model('m.jags', c(read.csv('d.csv'), N = 30), seeds, 4, quiet = TRUE)
    update(m, 500, progress.bar = 'none'); d <- dic.samples(m, 20000, progress.bar = 'none')
    cat(sum(d$deviance), sum(d$penalty), file = 'dic.txt')"""
    in_r("rjags", script, tmp_path)
    mean, penalty = np.loadtxt(tmp_path / "dic.txt")
    bc.fit(bc.from_jags(GROUPS, tmp_path / "d.csv", monitor="mu"), seed=1).save(tmp_path / "run")
    ours = bc.load(tmp_path / "run").review.dic
    error = STANDARD_ERRORS / np.sqrt(ours["draws"] / 2)
    assert ours["mean_deviance"] == approx(mean, abs=error * np.sqrt(2 * ours["pV"]))
    assert ours["pD"] == approx(penalty, abs=error * np.sqrt(3 * penalty))


def test_dic_has_its_closed_form():
    """With a known variance, pD is the trace of the hat matrix."""
    dic = bc.fit(bc.from_jags(LINE, {"x": X, "y": Y, "N": 30}), seed=1).review.dic
    means, variances = exact_prediction(X)
    at_the_mean = -2 * stats.norm.logpdf(Y, means).sum()
    assert dic["mean_deviance"] == approx(at_the_mean + variances.sum(), abs=0.15)
    assert dic["pD"] == approx(variances.sum(), abs=0.25)


WALK = """model { x[1] ~ dnorm(0, 1); for (t in 2:12) { x[t] ~ dnorm(x[t - 1], pow(s, -2)) }
for (t in 1:12) { y[t] ~ dnorm(x[t], 4) }; s ~ dunif(0.3, 1) }"""


def test_a_recursion_can_be_simulated_from_its_priors():
    table = bc.prior_predictive(bc.from_jags(WALK, {"y": Y[:12]})).table
    steps = np.arange(1, 12) ** 2
    variance = 1 + (1 - 0.3**3) / (3 * 0.7) * steps.sum() / 144 + 0.25 / 12
    assert table["mean"].var() == approx(variance, rel=STANDARD_ERRORS * np.sqrt(2.5 / 1000))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["jags", "pymc", "censored", "labels"])
def test_a_users_model_is_calibrated(kind):
    fit = {
        "jags": lambda: bc.fit(
            bc.from_jags(GROUPS, {"y": Y, "g": G, "N": 30}, monitor="mu"), seed=1
        ),
        "pymc": lambda: bc.fit(line_in_pymc(), seed=1),
        "censored": lambda: censored(np.exp(Y - 2), np.ones(30)),
        "labels": lambda: bc.fit(bc.from_jags(MIXTURE, {"y": np.eye(6, 2)}, monitor="p"), seed=1),
    }[kind]()
    found = fit.calibrate(20)
    assert (found.verdict, found.details["failed"]) == ("calibrated", 0)


@pytest.mark.slow
def test_a_users_model_that_ignores_its_new_data_is_miscalibrated(monkeypatch):
    from bayescheck.workflow import cluster
    from bayescheck.workflow.programs import simulation

    twin = simulation.twin
    monkeypatch.setattr(cluster, "WORTH_A_POOL", np.inf)
    monkeypatch.setattr(simulation, "twin", lambda model, _: twin(model, {"y": Y}))
    assert bc.fit(line_in_pymc(), seed=1).calibrate(20).verdict == "miscalibrated"


def test_what_cannot_be_simulated_is_refused_or_not_checked():
    with line_in_pymc() as model:
        pm.Potential("extra", -(model["b"] ** 2))
    fit = bc.fit(model, seed=1)
    assert (fit.checks, len(fit.review.not_checked)) == ([], 1)
    with pytest.raises(bc.InputError, match="no potential"):
        fit.calibrate(20)


@pytest.mark.parametrize("kind", ["normal", "mixed", "poisson", "waits", "jags", "pymc"])
def test_arviz_takes_the_fit_and_its_file(kind, fits, tmp_path):
    own = {
        "jags": lambda: bc.from_jags(GROUPS, {"y": Y, "g": G, "N": 30}, monitor="mu"),
        "pymc": line_in_pymc,
    }
    fit = bc.fit(own[kind](), seed=1) if kind in own else fits[kind]
    fit.save(tmp_path)
    elpd = bc.compare({"a": fit, "b": fit}).table["elpd"].iloc[0]
    with az.from_netcdf(tmp_path / "posterior.nc") as saved:
        assert az.loo(saved).elpd == approx(elpd, abs=0.3)
        assert len(az.compare({"file": saved, "fit": fit.idata})) == 2
        ours, theirs = fit.sensitivity().table["prior"], az.psense_summary(saved)["prior"]
        assert theirs[ours.index].tolist() == approx(ours.tolist(), abs=0.01)
        if kind in ("normal", "jags"):
            assert az.plot_ppc_dist(saved, backend="none", num_samples=3).viz


def test_large_pointwise_arrays_come_on_request(many_rows):
    fit = bc.fit(bc.Regression("y ~ x + site", many_rows), seed=1)
    assert "log_likelihood" not in fit.idata
    tree = fit.to_arviz(draws=40)
    assert tree["posterior"]["site"].dims == ("chain", "draw", "site_level")
    a, b, sigma = (tree["posterior"][name].values[2, 3] for name in ("Intercept", "x", "sigma"))
    logp = stats.norm.logpdf(many_rows["y"][0], a + b * many_rows["x"][0], sigma)
    assert tree["log_likelihood"]["y"].values[2, 3, 0] == approx(logp)


def test_pymc_scores_our_draws_as_we_do(rows):
    fit = bc.fit(bc.Regression("y ~ x * site + kind", rows), seed=1)
    tree = fit.to_arviz(draws=8)
    model = fit.problem.pymc_model()
    theirs = pm.compute_log_likelihood(
        tree,
        model=model,
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    assert theirs["y"].values == approx(tree["log_likelihood"]["y"].values)


def test_scoring_a_row_leaves_the_model_as_it_was():
    """A Weibull variable is a graph of other generators, which a rewrite could put in its place."""
    text = "model { r ~ dgamma(2, 2); t ~ dweib(1.5, r); for (i in 1:30) { y[i] ~ dnorm(t, 1) } }"
    fit = bc.fit(bc.from_jags(text, {"y": Y}), seed=1)
    exact = stats.norm.logpdf(Y, fit.chains("t")[..., None])
    assert fit.review.dic
    assert fit.idata["log_likelihood"]["y"].values == approx(exact)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["var and data blocks", "ragged loops and ranges", "autoregression with gaps", "censoring"],
)
def test_odd_constructs_go_through_the_workflows(name, tmp_path):
    text, data, *inits = EXAMPLES[name]
    fit = bc.fit(bc.from_jags(text, data, inits=next(iter(inits), None)), seed=1)
    fit.save(tmp_path)
    table = bc.compare([fit, saved := bc.load(tmp_path)]).table
    assert table["difference"].abs().max() < 0.2
    assert len(saved.predict().table) == len(fit.problem.outcome.y)
    assert saved.sensitivity().table["prior"].notna().all()


def test_a_jags_regression_is_drawn_over_its_data():
    fit = bc.fit(bc.from_jags(LINE, {"x": X, "y": Y, "N": 30}), seed=1)
    points, _, line = fit.exhibits[0].charts[0].layers
    assert (points.x, points.y) == (approx(X), approx(Y))
    assert line.y == approx(exact_prediction(X)[0], abs=0.1)


def test_a_density_that_pymc_derives_is_scored_at_the_draws():
    rng = np.random.default_rng(1)
    waits, limits = rng.exponential(size=80), rng.uniform(0.5, 3, 80)
    time = np.minimum(waits, limits)
    with pm.Model() as model:
        pm.Censored("t", pm.Exponential.dist(pm.Gamma("rate", 3, 3)), None, limits, observed=time)
    rates = (fit := bc.fit(model, seed=1)).chains("rate")[..., None]
    exact = (waits <= limits) * np.log(rates) - rates * time
    np.testing.assert_allclose(fit.idata["log_likelihood"]["t"], exact)


def test_a_fit_that_reads_a_matrix_too_is_not_joined_up():
    text = LINE.replace("mean(x[]))", "2) + inprod(z[i, ], c[])")
    text = text.replace("a ~", "for (j in 1:2) { c[j] ~ dnorm(0, 1) }\na ~")
    z = np.random.default_rng(0).normal(size=(30, 2))
    fit = bc.fit(bc.from_jags(text, {"x": X, "z": z, "y": Y + z[:, 0], "N": 30}), seed=1)
    assert [layer.kind for layer in fit.exhibits[0].charts[0].layers] == ["points", "uprights"]


def test_a_censored_outcome_is_not_drawn_as_if_it_were_whole():
    text = """model { for (i in 1:30) { y[i] ~ dnorm(a + b * x[i], 1)
    over[i] ~ dinterval(y[i], 2) }
    a ~ dnorm(0, 0.25); b ~ dnorm(0, 1) }"""
    data = {"x": X, "y": np.where(Y > 2, np.nan, Y), "over": 1 * (Y > 2)}
    fit = bc.fit(bc.from_jags(text, data), seed=1)
    assert not any("expected value" in exhibit.text for exhibit in fit.exhibits)


def test_the_zeros_of_a_trick_are_not_predicted():
    text = """model { for (i in 1:30) { zeros[i] ~ dpois(10 + (y[i] - a)^2 / 2) }
    a ~ dnorm(0, 0.25) }"""
    fit = bc.fit(bc.from_jags(text, {"y": Y, "zeros": np.zeros(30)}), seed=1)
    with pytest.raises(bc.InputError, match="zeros or ones of a trick"):
        fit.predict()


def test_labels_for_jags_get_a_hint():
    with pytest.raises(bc.InputError, match="code its labels as 1, 2, 3"):
        bc.from_jags(GROUPS, pd.DataFrame({"y": Y, "g": np.array(list("abcdef"))[G - 1]}))


def two_normals(value, m):
    return np.log(0.3 * stats.norm.pdf(value, m) + 0.7 * stats.norm.pdf(value, 2))


def with_labels(m):
    mean = pm.math.switch(pm.Bernoulli("label", 0.3, shape=30), m, 2)
    pm.Normal("y", mean, observed=Y)


# The likelihood of one parameter in PyMC, and its log density by SciPy.
CONSTRUCTS = {
    "mixture": (
        lambda m: pm.NormalMixture("y", [0.3, 0.7], pm.math.stack([m, 2]), 1, observed=Y),
        two_normals,
    ),
    "labels": (with_labels, two_normals),
    "custom": (
        lambda m: pm.CustomDist(
            "y", m, dist=lambda m, size: m + pm.Normal.dist(size=size), observed=Y
        ),
        stats.norm.logpdf,
    ),
    "truncated": (
        lambda m: pm.Truncated("y", pm.Logistic.dist(m, 0.7), lower=-3, observed=Y),
        lambda y, m: stats.logistic.logpdf(y, m, 0.7) - stats.logistic.logsf(-3, m, 0.7),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONSTRUCTS)
def test_pymc_constructs_are_scored_checked_and_predicted(name):
    likelihood, logpdf = CONSTRUCTS[name]
    with pm.Model() as model:
        likelihood(pm.Normal("m", 0, 3))
    fit = bc.fit(model, seed=1)
    exact = logpdf(Y, fit.chains("m")[..., None])
    np.testing.assert_allclose(fit.idata["log_likelihood"]["y"], exact)
    assert fit.checks and not fit.review.not_checked
    assert fit.predict().table["expected"].mean() == approx(Y.mean(), abs=0.3)
    assert "m" in str(fit.sensitivity()) and len(fit.prior_predictive().table)


def test_a_truncated_variable_is_drawn_by_the_seed():
    centre = pm.Normal.dist()
    cut = pm.Truncated.dist(pm.Logistic.dist(centre, 0.7), lower=0)
    given = {centre: np.linspace(0, 1e-9, 4000)}
    first, again, other = (
        forward([cut], given, 4000, np.random.default_rng(seed))[0] for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all()
    assert stats.kstest(first, lambda x: np.tanh(x / 1.4)).pvalue > 1e-4
