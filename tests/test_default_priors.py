"""A default prior must not overrule the data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import regression, run, simulated
from scipy import special

import bayescheck as bc
from bayescheck.inference import density, separation, widening
from benchmarks import calibration, default_priors

CASES = Path("tests/cases/defaults")
QUARTIC = "y ~ year + I(year^2) + I(year^3) + I(year^4)"


@pytest.fixture
def fitted(capsys, tmp_path):
    def fit(*words):
        status, out, _ = run(capsys, *words, "--seed", 1, "--out", tmp_path)
        assert status == 0
        return " ".join(out.split()), bc.load(tmp_path)

    return fit


@pytest.mark.parametrize(
    ("file", "formula", "flags", "name", "estimate", "error"),
    [
        ("dose.csv", "dead ~ dose", ["--family=logistic", "--trials=n"], "dose", 3.9859, 0.7519),
        ("skewed.csv", "y ~ x", ["--family=logistic"], "x", 1.0298, 0.07966),
        ("startend.csv", "y ~ start + end", [], "end", 1.0304, 0.03393),
        ("epoch_1h.csv", "y ~ t + I(t^2)", [], "I(t^2)", 2.7971e-06, 6.494e-08),
        ("year4.csv", QUARTIC, [], "I(year^4)", 3.6696e-04, 1.223e-05),
    ],
)
def test_the_data_decide(fitted, file, formula, flags, name, estimate, error):
    """The estimates and standard errors are from R's lm and glm, on centred predictors."""
    out, fit = fitted("regress", CASES / file, formula, *flags)
    assert fit.verdict == "verified"
    assert abs(fit.mcmc[name].median - estimate) < error / 2
    assert fit.mcmc[name].sd == pytest.approx(error, rel=0.15)
    assert "cannot tell" not in out


@pytest.mark.parametrize("family", default_priors.FAMILIES)
@pytest.mark.parametrize("kind", default_priors.PREDICTORS)
@pytest.mark.slow
def test_random_designs_against_very_wide_priors(kind, family):
    assert default_priors.shift(kind, family, np.random.default_rng(0)) < 0.5


@pytest.mark.parametrize(("rows", "noise"), [(140, 0.6), (80, 0.07)])
def test_a_slope_that_acts_within_groups_and_not_between_them(rows, noise):
    """Against a plain grid over sigma and sd(g), under flat priors. The pooled slope is near 0."""
    rng, codes = np.random.default_rng(0), np.arange(rows) % 10
    within = rng.normal(size=rows)
    x, y = within + rng.normal(0, 25, 10)[codes], 0.6 * within + rng.normal(0, noise, rows)
    sizes, axes = np.linalg.eigh(np.equal.outer(codes, codes).astype(float))
    design, outcome = axes.T @ np.column_stack([np.ones(rows), x]), axes.T @ y
    cells = []
    for sigma in np.geomspace(0.03, 1.5, 150):
        for sd in np.geomspace(1e-3, 200, 80):
            variances = sigma**2 + sd**2 * sizes.clip(0)
            precision = design.T / variances @ design
            b = np.linalg.solve(precision, design.T / variances @ outcome)
            misfit = np.sum(np.log(variances) + (outcome - design @ b) ** 2 / variances)
            height = np.log(sigma * sd) - (misfit + np.linalg.slogdet(precision)[1]) / 2
            cells.append((height, b[1]))
    heights, slopes = np.transpose(cells)
    fit = bc.fit(bc.Regression("y ~ x + (1|g)", {"x": x, "y": y, "g": codes}), seed=1)
    assert fit.verdict == "verified"
    assert abs(fit.mcmc["x"].mean - special.softmax(heights) @ slopes) < fit.mcmc["x"].sd / 4


def flat_prior_slope(x, codes, logpmf):
    """The posterior mean and sd of the slope, by a plain grid with flat priors."""
    centres = np.bincount(codes, x) / np.bincount(codes)
    slopes, levels = np.r_[-0.05:0.05:0.004, 0.05:2:0.02], np.linspace(-3, 4, 141)
    heights = []
    for slope in slopes:
        rows = logpmf(levels[:, None] + slope * (x - centres[codes]))
        groups = rows @ np.equal.outer(codes, np.arange(len(centres)))
        fits, shifts = np.exp(groups - groups.max(axis=0)), slope * (centres - centres.mean())
        middle, cells = np.mean(levels @ fits / fits.sum(axis=0)), []
        for sd in np.geomspace(0.04, 400, 24):
            intercepts = middle + np.hypot(sd, 0.4) * np.linspace(-1.5, 1.5, 17)
            gaps = levels[:, None] - shifts - intercepts[:, None, None]
            margins = (np.exp(-((gaps / sd) ** 2) / 2) * fits).sum(axis=1) / sd
            cells.append(np.log(margins + 1e-300).sum(axis=1) + np.log(sd * np.hypot(sd, 0.4)))
        heights.append(special.logsumexp(cells) + groups.max(axis=0).sum())
    weights = special.softmax(heights + np.log(np.gradient(slopes)))
    return weights @ slopes, np.sqrt(np.cov(slopes, aweights=weights, ddof=0))


@pytest.mark.parametrize(("family", "rows"), [("poisson", 150), ("logistic", 600)])
def test_a_slope_within_groups_in_other_families(family, rows):
    rng, codes = np.random.default_rng(0), np.arange(rows) % 10
    within = rng.normal(size=rows)
    x = within + rng.normal(0, 30, 10)[codes]
    if family == "poisson":
        y = rng.poisson(np.exp(0.5 + 0.7 * within))
        mean, sd = flat_prior_slope(x, codes, lambda eta: y * eta - np.exp(eta))
    else:
        y = rng.binomial(1, special.expit(1.3 * within))
        mean, sd = flat_prior_slope(x, codes, lambda eta: y * eta - np.logaddexp(0, eta))
    fit = bc.fit(
        bc.Regression("y ~ x + (1|g)", {"x": x, "y": y, "g": codes}, family=family), seed=1
    )
    assert mean > 0.5
    assert fit.verdict == "verified"
    assert abs(fit.mcmc["x"].mean - mean) < sd / 4


def test_a_slope_within_the_smaller_of_two_groupings():
    rng, codes = np.random.default_rng(0), np.arange(160) % 10
    within = rng.normal(size=160)
    table = {
        "x": within + rng.normal(0, 25, 10)[codes],
        "g": codes,
        "h": rng.integers(25, size=160),
    }
    table["y"] = 0.6 * within + rng.normal(0, 0.3, 160)
    fit = bc.fit(bc.Regression("y ~ x + (1|g) + (1|h)", table), seed=1)
    least_squares = np.linalg.lstsq(np.column_stack([table["x"], np.eye(10)[codes]]), table["y"])
    assert fit.verdict == "verified"
    assert abs(fit.mcmc["x"].mean - least_squares[0][0]) < fit.mcmc["x"].sd


@pytest.mark.slow
def test_a_default_does_not_hold_back_an_sd_that_the_data_hardly_bound(monkeypatch):
    assert calibration.prior_shift("grouped", "logistic", 2027, 19) < 0.5
    monkeypatch.setattr(widening, "_held_back", lambda *_: 0)
    assert calibration.prior_shift("grouped", "logistic", 2027, 19) > 0.5


def test_a_large_shape_with_large_counts():
    y = np.random.default_rng(0).negative_binomial(5000, 5000 / 105_000, 200)
    shape = bc.fit(bc.Regression("y ~ 1", {"y": y}, family="negbinomial"), seed=1).mcmc["shape"]
    by_moments = y.mean() ** 2 / (y.var(ddof=1) - y.mean())
    assert abs(shape.median - by_moments) < shape.sd / 2


def test_everyday_data_keep_the_plain_defaults():
    for family in ("normal", "logistic", "poisson"):
        assert regression(family, rows=200).widened == []


@pytest.mark.parametrize("x", [np.linspace(-2, 2, 20), np.geomspace(0.01, 1000, 200)])
def test_separated_data_get_a_finite_answer_that_separates_them(x):
    table = {"x": x, "y": x > np.median(x)}
    fit = bc.fit(bc.Regression("y ~ x", table, family="logistic"), seed=1)
    assert fit.verdict == "verified"
    assert "separated by x" in fit.notes[0]
    assert 0 < fit.mcmc["x"].lower < fit.mcmc["x"].upper < 100
    chances = fit.predict({"x": np.quantile(x, [0.2, 0.8])}).table["expected"]
    assert chances[0] < 0.1 and chances[1] > 0.9


def in_order(table):
    """Whether some direction of x sorts the outcome within every group."""
    groups = [rows for _, rows in table.groupby("g")]
    orders = ([rows.sort_values("x", ascending=up)["y"] for rows in groups] for up in (True, False))
    return any(all(y.is_monotonic_increasing for y in order) for order in orders)


def test_separation_with_groups_is_that_which_sorting_shows(monkeypatch):
    monkeypatch.setattr(separation, "AT_ONCE", 4)
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        table = pd.DataFrame({"x": rng.normal(size=18), "g": rng.permutation(18) % 5})
        table["y"] = 3 * table["x"] + rng.normal(0, 3, 5)[table["g"]] > rng.logistic(size=18)
        problem = bc.Regression("y ~ x + (1|g)", table, family="logistic")
        found.append(separation.separated_with_groups(problem.target.whitened))
        assert found[-1] == in_order(table)
    assert 5 < sum(found) < 25


def sorted_within_groups(*cuts):
    x, g = np.tile(np.linspace(-1, 1, 6), 6), np.arange(36) // 6
    return pd.DataFrame({"x": x, "g": g, "y": np.searchsorted(cuts, x + (g - 2.5) / 2.1)})


def test_groups_that_help_to_separate_keep_the_default_of_their_sd(fitted, tmp_path_factory):
    sorted_within_groups(0).to_csv(data := tmp_path_factory.mktemp("data") / "y.csv", index=False)
    out, fit = fitted("regress", data, "y ~ x + (1|g)", "--family", "logistic")
    assert fit.verdict == "verified"
    assert "separated once each group has its own effects" in out
    assert fit.problem.model.bounded[-1].chosen.prior == bc.HalfNormal(2.5)
    assert 0 < fit.mcmc["x"].lower < fit.mcmc["x"].upper < 50


@pytest.mark.parametrize("swapped", [False, True])
def test_ranks_are_separated_with_groups_unless_two_are_out_of_order(swapped):
    table = sorted_within_groups(-0.8, 0.8)
    if swapped:
        table.loc[[0, 5], "y"] = table.loc[[5, 0], "y"].to_numpy()
    notes = bc.Regression("y ~ x + (1|g)", table, family="ordinal").description.notes
    assert any("separated once each group" in note for note in notes) != swapped


def test_a_power_that_is_lost_in_rounding_is_refused():
    with pytest.raises(bc.InputError, match=r"I\(t\^3\) is lost in rounding; write center"):
        bc.Regression("y ~ t + I(t^2) + I(t^3)", CASES / "epoch_1h.csv")


@pytest.mark.parametrize("formula", ["y ~ x + (1|g)", "y ~ x + (1|g) + (1|h)"])
def test_noise_far_smaller_than_the_groups(formula):
    table = pd.read_csv(CASES.parent / "verdict/tiny_sigma.csv").assign(h=np.arange(100) % 3)
    table["y"] += table["h"] * ("h" in formula)
    columns = pd.get_dummies(table[["x", "g", "h"]], columns=["g", "h"][: formula.count("|")])
    columns = columns.drop(columns="h", errors="ignore").to_numpy(float)
    estimates, _, rank, _ = np.linalg.lstsq(columns, table["y"])
    sigma = np.linalg.norm(table["y"] - columns @ estimates) / np.sqrt(100 - rank)
    fit = bc.fit(bc.Regression(formula, table), seed=1)
    assert fit.verdict == "verified"
    assert fit.mcmc["sigma"].median == pytest.approx(sigma, rel=0.02)
    assert fit.mcmc["Intercept"].sd > 0.3


def test_groups_that_fit_exactly_are_refused():
    table = simulated(groups=[5]).assign(y=lambda t: t["x"] + t["g"].str[1].astype(int) ** 2)
    with pytest.raises(bc.InputError, match="fit y exactly"):
        bc.fit(bc.Regression("y ~ x + (1|g)", table))


def test_few_failures(fitted):
    flags = "--waits", "t", "--event", "failed", "--family", "weibull"
    out, fit = fitted("rate", CASES / "few_failures.csv", *flags)
    t, failed = np.loadtxt(CASES / "few_failures.csv", delimiter=",", skiprows=1).T
    rate, shape = np.meshgrid(np.geomspace(1e-8, 0.1, 700), np.geomspace(0.1, 8, 300))
    hazards = (rate[..., None] * t) ** shape[..., None]
    logp = (failed * np.log(shape[..., None] * hazards) - hazards).sum(axis=-1)
    logp += np.log(rate) / 2 - rate * t.sum() / 600 - 2 * np.log(shape) - 2 / shape
    waits = np.log(2) ** (1 / shape) / rate
    median = np.quantile(waits, 0.5, weights=special.softmax(logp), method="inverted_cdf")
    assert fit.mcmc["median_wait"].median == pytest.approx(median, rel=0.05)
    assert "posterior median" in out
    assert np.isnan([fit.mcmc["mean_wait"].mean, fit.expected["mean_wait"].sd]).all()


def test_a_ratio_is_quoted_for_a_readable_step(fitted, tmp_path):
    out, fit = fitted("regress", CASES / "small_units.csv", "y ~ x", "--family", "logistic")
    ratio = json.loads((tmp_path / "summary.json").read_text())["parameters"]["x"]
    assert ratio["odds_ratio_per_step"]["median"] == pytest.approx(
        np.exp(1e-4 * fit.mcmc["x"].median)
    )
    assert "Each extra 0.0001 of x" in out
    assert "e+" not in out


@pytest.mark.parametrize(
    ("make", "conflict"),
    [
        (lambda: regression(priors={"x": "normal(-1, 0.1)"}), "x"),
        (lambda: regression("logistic", rows=300, priors={"x": "normal(0, 0.001)"}), "x"),
        (lambda: regression(priors={"sigma": "halfnormal(0.1)"}), "sigma"),
        (lambda: bc.Rate(events=50, total_time=5, prior="gamma(mean=1, sd=0.3)"), "rate"),
        (lambda: bc.from_jags("model { m ~ dnorm(0, 1); y ~ dnorm(m, 1) }", {"y": 8}), "m"),
        (lambda: regression(priors={"x": "normal(0.4, 0.01)", "sigma": "halfnormal(1e4)"}), None),
        (lambda: bc.Proportion(successes=1, out_of=1e6, prior="beta(1, 1)"), None),
    ],
)
def test_a_conflict_with_a_given_prior_is_beside_the_answer(make, conflict, tmp_path):
    bc.fit(make(), seed=1).save(tmp_path)
    texts = repr(bc.load(tmp_path)), *(page.read_text() for page in tmp_path.glob("*.[hj]*"))
    words = f"in conflict with the prior given for {conflict}:" if conflict else "in conflict with"
    assert [words in text for text in texts] == [bool(conflict)] * 3


def test_a_conflict_that_makes_two_modes():
    """Either the data's mean is right, or the prior's is and sigma is large."""
    y = 10 + np.linspace(-1, 1, 12)
    priors = {"Intercept": "normal(0, 1.25)", "sigma": "halfcauchy(5)"}
    mean, sigma = np.meshgrid(np.linspace(-8, 14, 2000), np.geomspace(0.1, 100, 500))
    logp = -((y.var() + (mean - 10) ** 2) * 6) / sigma**2 - 11 * np.log(sigma)
    mass = special.softmax(logp - (mean / 1.25) ** 2 / 2 - np.log1p((sigma / 5) ** 2))
    fit = bc.fit(bc.Regression("y ~ 1", {"y": y}, priors=priors), seed=1)
    assert fit.verdict == "verified"
    assert 0.05 < (share := mass[mean > 7].sum()) < 0.95
    assert (fit.chains("Intercept") > 7).mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("family", "sampler"), [("normal", "auto"), ("logistic", "nuts")])
def test_nuts_runs_when_no_mode_is_found(family, sampler, monkeypatch):
    def fail(*_):
        raise density.NoModeError(density.Obstacle.NO_MODE)

    right = bc.fit(regression(family), seed=1).expected["x"]
    monkeypatch.setattr(density.LogDensity, "mode", property(fail))
    fit = bc.fit(regression(family), sampler=sampler, seed=1)
    assert (fit.verdict, fit.sampler) == ("converged", "nuts")
    assert abs(fit.mcmc["x"].mean - right.mean) < 4.5 * fit.mcmc["x"].mcse
