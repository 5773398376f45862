"""Marginal means and slopes, against R's emmeans and against plain arithmetic."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import in_r, run
from pytest import approx
from scipy.special import expit

import bayescheck as bc

# R's table, model and specification; and our formula, family and flags.
CASES = {
    "cells": (
        "warpbreaks",
        "lm(breaks ~ wool * tension, d)",
        "~ tension | wool",
        "breaks ~ wool*tension",
        "normal",
        ["tension", "--by=wool"],
    ),
    "margins": (
        "warpbreaks",
        "glm(breaks ~ wool * tension, poisson, d)",
        "~ tension",
        "breaks ~ wool*tension",
        "poisson",
        ["tension"],
    ),
    "logged": (
        "warpbreaks",
        "lm(log(breaks) ~ wool + tension, d)",
        "~ tension",
        "log(breaks) ~ wool + tension",
        "normal",
        ["tension"],
    ),
    "unbalanced": (
        "quine",
        "glm.nb(Days ~ Eth * Age + Sex + Lrn, d)",
        "~ Age | Eth",
        "Days ~ Eth*Age + Sex + Lrn",
        "negbinomial",
        ["Age", "--by=Eth"],
    ),
}
SCRIPT = """d <- {}; write.csv(d, 'd.csv', row.names = FALSE)
for (n in names(Filter(is.factor, d))) d[[n]] <- factor(as.character(d[[n]]))
e <- emmeans({}, {}, type = 'response')
two <- function(s) data.frame(value = s[[which(names(s) == 'SE') - 1]], se = s$SE,
  width = s[[ncol(s)]] - s[[ncol(s) - 1]])
write.csv(two(confint(e)), 'means.csv')
write.csv(two(confint(pairs(e), adjust = 'none')), 'pairs.csv')"""


@pytest.mark.parametrize("name", CASES)
def test_means_and_contrasts_are_emmeans(name, tmp_path, capsys):
    """A posterior median and a maximum differ by the skewness: here by up to a fifth of an se."""
    *script, formula, family, flags = CASES[name]
    in_r("MASS emmeans", SCRIPT.format(*script), tmp_path)
    run(
        capsys,
        "regress",
        tmp_path / "d.csv",
        formula,
        "--family",
        family,
        "--seed=1",
        "--out",
        tmp_path / "run",
    )
    status, text, _ = run(capsys, "means", tmp_path / "run", *flags, "--out", tmp_path / "means")
    assert (status, "verified" in text) == (0, True)
    table = pd.read_csv(tmp_path / "means" / "table.csv")
    contrast = "difference" if name == "cells" else "ratio"
    for measure, file in ("mean", "means.csv"), (contrast, "pairs.csv"):
        ours, theirs = table[table["measure"] == measure], pd.read_csv(tmp_path / file)
        for side in "", "reference_":
            assert (
                abs(ours[f"{side}median"].to_numpy() - theirs["value"]) < theirs["se"] / 5
            ).all()
        widths = (ours["upper"] - ours["lower"]).to_numpy()
        assert widths == approx(theirs["width"].to_numpy(), rel=0.2)


def test_an_average_slope_is_the_mean_of_the_rows_derivatives(fits, rows):
    a, b = (fit := fits["logistic"]).draws.pooled.T[..., None]
    chances = expit(a + b * rows["x"].to_numpy())
    slopes = (b * chances * (1 - chances)).mean(axis=1)
    (found,) = fit.means("x").table.itertuples()
    assert (found.measure, found.mean, found.sd) == (
        "slope",
        approx(slopes.mean(), 1e-4),
        approx(slopes.std(), 1e-3),
    )


def test_a_number_held_at_values_gives_means(fits):
    a, b = (fit := fits["logistic"]).draws.pooled.T
    table = fit.means("x", at={"x": [0, 2]}).table.set_index("measure")
    assert table.loc["mean", "mean"].tolist() == approx([expit(a).mean(), expit(a + 2 * b).mean()])
    assert table.loc["odds ratio", "median"] == approx(np.median(np.exp(-2 * b)))


def test_an_empty_cell_is_left_out_and_named(rows):
    some = rows[(rows["kind"] == "a") | (rows["site"] != "site 2")]
    found = bc.fit(bc.Regression("y ~ kind * site", some), seed=1).means("site")
    assert "site 2" not in set(found.table["level"])
    assert "cell is empty" in repr(found)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("waits", {"factor": "x"}, "needs a regression"),
        ("mixed", {"factor": "site"}, "is a grouping"),
        ("normal", {"factor": "knid"}, "did you mean 'kind'"),
        ("normal", {"factor": "kind", "by": "x"}, "x is a number"),
        ("normal", {"factor": "kind", "at": {"x": "big"}}, "needs numbers"),
    ],
)
def test_bad_requests_name_their_cause(fits, kind, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        fits[kind].means(**options)


def test_the_headline_speaks_of_groups_and_curves_and_not_of_bases(rows):
    table = rows.assign(treated=(rows["kind"] == "a") * 1)
    answer = bc.fit(bc.Regression("y ~ treated + bs(x, df=4)", table), seed=1).answer
    assert "Going from treated = 0 to 1" in answer
    assert "Along a curve in x" in answer
    assert "bs(" not in answer


def test_a_headline_describes_a_typical_row_and_says_so(rows):
    rare = np.arange(len(rows)) < 6
    table = rows.assign(rare=rare * 1, y=rows["y"] - 2 * rows["x"] + 20 * rare)
    fit = bc.fit(bc.Regression("y ~ poly(x, 2) + rare", table), seed=1)
    middle = float(re.findall(r"(\S+) \([^)]*\) at x", fit.answer)[1])
    assert middle == approx(table["y"].mean(), abs=0.4)
    assert "rare in the data's proportions" in fit.answer


def test_a_cloglog_slope_multiplies_the_hazard(rows):
    problem = bc.Regression("yes ~ x", rows, family="binomial", link="cloglog")
    assert "multiplies the hazard of" in bc.fit(problem, seed=1).answer


def test_going_beyond_the_data_is_said(fits):
    fit = fits["logistic"]
    for x, warned in (0.5, False), (40, True):
        for found in fit.means("x", at={"x": x}), fit.predict({"x": [x]}):
            assert ("beyond the data" in " ".join(repr(found).split())) == warned
