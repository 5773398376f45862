"""Functions of the parameters, and Bayes factors, against closed forms and R."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import STANDARD_ERRORS, in_r
from pytest import approx
from scipy import special, stats

import bayescheck as bc

X = np.linspace(0, 4, 25)
KNOWN = pd.DataFrame({"x": X, "se": 1.0, "y": -1 + 0.8 * X + np.sin(17 * X)})
PRIORS = {"Intercept": "normal(0, 3)", "x": "normal(0, 2)"}


@pytest.fixture(scope="module")
def line():
    return bc.fit(bc.Regression("y ~ x", KNOWN, known_sd="se", priors=PRIORS), seed=1)


def exact_line():
    design = np.column_stack([np.ones(len(X)), X])
    covariance = np.linalg.inv(design.T @ design + np.diag([1 / 9, 1 / 4]))
    return covariance @ design.T @ KNOWN["y"], covariance


def test_a_contrast_has_its_normal_posterior(line):
    (mean, covariance), weights = exact_line(), np.array([1, 2.5])
    exact = stats.norm(weights @ mean, np.sqrt(weights @ covariance @ weights))
    found = line.estimate("Intercept + 2.5 * x")
    assert found.verdict == "verified"
    assert abs(found.mean - exact.mean()) < STANDARD_ERRORS * found.mcse
    ends = found.reference.lower, found.reference.upper
    assert ends == approx(exact.interval(0.95), abs=0.03 * exact.std())


def test_a_ratio_has_the_quantiles_of_independent_draws(line):
    a, b = np.random.default_rng(0).multivariate_normal(*exact_line(), 10**6).T
    found = line.estimate("-Intercept / x").reference
    exact = np.quantile(-a / b, [0.025, 0.5, 0.975])
    assert (found.lower, found.median, found.upper) == approx(exact, abs=0.03 * np.ptp(exact) / 4)


def test_an_estimate_that_the_reference_contradicts_is_a_mismatch(line):
    """Shuffling one parameter's draws leaves each marginal right."""
    values = line.draws.values.copy()
    values[..., 1] = np.random.default_rng(0).permuted(values[..., 1], axis=1)
    broken = replace(line, draws=replace(line.draws, values=values))
    assert broken.estimate("x").verdict == "verified"
    assert broken.estimate("Intercept + 2 * x").verdict == "mismatch"
    assert not broken.estimating("Intercept + 2 * x").sound


def test_an_estimate_that_has_not_mixed_is_inconclusive(line):
    """Each chain keeps to its own side of 0, which a square would not show."""
    values = line.draws.values.copy()
    values[::2, :, 1] *= -1
    apart = replace(line, draws=replace(line.draws, values=values))
    assert apart.estimate("x^2").verdict == "verified"
    assert apart.estimate("2 * x").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x > 0", "ask="),
        ("log(x - 0.8)", "undefined in"),
        ("2 + 2", "names no"),
        ("z", "no parameter"),
    ],
)
def test_what_is_no_estimate_is_refused(line, text, cause):
    with pytest.raises(bc.InputError, match=cause):
        line.estimate(text)


def test_estimates_are_printed_saved_and_replaced(command):
    words = "regress", "rows.csv", "yes ~ x", "--family=logistic", "--seed=1", "--out=run"
    status, text, _ = command(*words, "--estimate", "-Intercept/x")
    assert (status, "-Intercept/x is" in text) == (0, True)
    saved = json.loads(Path("run/summary.json").read_text())
    assert saved["estimates"]["-Intercept/x"].keys() >= saved["parameters"]["Intercept"].keys()
    assert "-Intercept/x is" in Path("run/report.html").read_text()
    again = json.loads(command("report", "run", "--estimate", "exp(2*x)", "--json")[1])
    assert list(again["estimates"]) == ["exp(2*x)"]
    median = np.exp(2 * saved["parameters"]["x"]["mcmc"]["median"])
    assert again["estimates"]["exp(2*x)"]["mcmc"]["median"] == approx(median, rel=1e-5)


def test_each_group_has_its_own_estimate(rows):
    rate = bc.Rate(rows, counts="even_count", exposure="exposure")
    table = bc.fit_groups(rate, "kind", estimate="365 * rate", seed=1).table
    assert table["estimate(365 * rate)"].to_numpy() == approx(365 * table["median"], rel=0.01)


def test_the_bayes_factor_of_a_slope_is_that_of_two_normal_densities(line):
    flat = bc.Regression("y ~ 1", KNOWN, known_sd="se", priors={"Intercept": PRIORS["Intercept"]})
    table = bc.compare({"flat": bc.fit(flat, seed=1), "line": line}, bayes_factor=True).table
    null = np.eye(len(X)) + 9
    logs = [
        stats.multivariate_normal(cov=c).logpdf(KNOWN["y"])
        for c in (null + 4 * np.outer(X, X), null)
    ]
    assert list(table.index) == ["line", "flat"]
    assert table["log_bayes_factor_error"].max() < 0.01
    assert table["log_bayes_factor"].iloc[1] == approx(logs[1] - logs[0], abs=0.01)


def test_the_bayes_factor_of_two_beta_priors_is_exact():
    shapes = [(20, 10), (2, 8)]
    problems = (bc.Proportion(successes=17, out_of=24, prior=bc.Beta(*ab)) for ab in shapes)
    table = bc.compare([bc.fit(each, seed=1) for each in problems], bayes_factor=True).table
    one, other = (special.betaln(a + 17, b + 7) - special.betaln(a, b) for a, b in shapes)
    assert table["log_bayes_factor"].iloc[1] == approx(other - one, abs=1e-6)


def test_a_default_prior_on_what_differs_is_refused(rows, fits):
    smaller = bc.fit(bc.Regression("y ~ x", rows), seed=1)
    with pytest.raises(bc.InputError, match=r"differ in kind\[b\], which has a default prior"):
        bc.compare([fits["normal"], smaller], bayes_factor=True)


BRIDGE = """set.seed(1); d <- mtcars[c('am', 'wt', 'hp')]; write.csv(d, 'd.csv', row.names = FALSE)
evidence <- function(x) {
  text <- 'model { for (i in 1:32) { y[i] ~ dbern(ilogit(inprod(x[i, ], b))) }
    for (j in 1:k) { b[j] ~ dnorm(0, 1 / s[j]^2) } }'
  s <- c(10, 5, 0.1)[1:ncol(x)]
  m <- jags.model(textConnection(text), list(y = d$am, x = x, k = ncol(x), s = s), quiet = TRUE)
  draws <- as.matrix(coda.samples(m, 'b', 200000, thin = 20, progress.bar = 'none'))
  logp <- function(b, data)
    sum(plogis((2 * d$am - 1) * x %*% b, log.p = TRUE), dnorm(b, 0, s, TRUE))
  ends <- setNames(rep(Inf, ncol(x)), colnames(draws))
  fit <- bridge_sampler(draws, logp, data = NULL, lb = -ends, ub = ends, silent = TRUE)
  c(fit$logml, error_measures(fit)$cv)
}
x <- cbind(1, d$wt, d$hp)
write.csv(rbind(small = evidence(x[, 1:2]), large = evidence(x)), 'e.csv')"""


@pytest.mark.slow
def test_the_evidence_is_bridge_samplings(tmp_path):
    in_r("rjags bridgesampling", BRIDGE, tmp_path)
    priors, fits = {"Intercept": "normal(0, 10)", "wt": "normal(0, 5)"}, {}
    for name, formula, more in (
        ("small", "am ~ wt", {}),
        ("large", "am ~ wt + hp", {"hp": "normal(0, 0.1)"}),
    ):
        problem = bc.Regression(
            formula, tmp_path / "d.csv", family="logistic", priors=priors | more
        )
        fits[name] = bc.fit(problem, seed=1)
    ours = bc.compare(fits, bayes_factor=True).table
    assert ours["log_bayes_factor_error"].max() < 0.01
    for name, (value, error) in pd.read_csv(tmp_path / "e.csv", index_col=0).iterrows():
        own = ours.loc[name]
        assert abs(own["log_evidence"] - value) < STANDARD_ERRORS * np.hypot(error, own["error"])


def test_a_meta_analysis_has_the_prediction_interval_of_a_plain_grid(tmp_path):
    y, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    priors = {"Intercept": "normal(0, 10)", "sd(school)": "halfnormal(8)"}
    table = {"y": y, "se": se, "school": list("ABCDEFGH")}
    fit = bc.fit(bc.Regression("y ~ (1|school)", table, known_sd="se", priors=priors), seed=1)
    mu, tau = np.meshgrid(np.linspace(-25, 35, 300), np.linspace(0.05, 40, 400))
    logs = stats.norm.logpdf(y, mu[..., None], np.hypot(tau[..., None], se)).sum(axis=2)
    weights = special.softmax(logs - mu**2 / 200 - tau**2 / 128)
    fit.save(tmp_path)
    found = json.loads((tmp_path / "summary.json").read_text())["prediction_interval"]["reference"]
    shares = [np.sum(weights * stats.norm.cdf(end, mu, tau)) for end in found.values()]
    assert shares == approx([0.025, 0.5, 0.975], abs=0.002)
    assert "prediction interval" in fit.answer
    assert list(fit.exhibits[0].charts[0].layers[0].y) == table["school"]
