"""Each predictive check as a sentence and a chart."""

from typing import Any

import numpy as np

from bayescheck.core.errors import option
from bayescheck.core.text import significant
from bayescheck.models.families.base import Support
from bayescheck.report.exhibits import Chart, Check, Layer
from bayescheck.report.pictures import mean_label
from bayescheck.workflow.checks.statistics import Aspect, Comparison

# What each check of a distribution is of, and what to do if it fails.
DISTRIBUTIONS = {
    Aspect.RESIDUALS: ("the residuals", " Look for outliers, or try the log of the outcome."),
    Aspect.SCORES: ("the times' normal scores", " Try another family of times."),
    Aspect.COUNTS: (
        "the counts",
        " Look for outliers, or for groups that need a (1|group) term.",
    ),
    Aspect.VALUES: ("{}", ""),
    Aspect.STANDARDISED: ("standardised {}", ""),
}


def worded_check(problem: Any, check: Comparison) -> Check:
    """Each aspect is checked only in the kinds of problem that have what its words need."""
    if check.aspect in DISTRIBUTIONS:
        name, advice = DISTRIBUTIONS[check.aspect]
        name = name.format(check.of)
        advice = _other_family(problem, check.aspect) or advice
        text = f"The distribution of {name} looks like the model's."
        if not check.passed:
            text = f"The model does not reproduce the distribution of {name}.{advice}"
        return _drawn(check, text, f"Distribution of {name}", name, "share at or below")
    worded = {Aspect.TOTAL: _total, Aspect.DISPERSION: _dispersion, Aspect.DRIFT: _drift}
    worded |= {Aspect.WAITS: _waits, Aspect.MEAN: _mean, Aspect.SPREAD: _spread}
    return worded[check.aspect](problem, check)


def _other_family(problem: Any, aspect: Aspect) -> str:
    """Advice that takes the place of the usual, where another family might do."""
    if aspect is Aspect.RESIDUALS and problem.model.family.gaussian:
        return f" Try {option('family', 'student')} for outliers, or the log of the outcome."
    if aspect is Aspect.RESIDUALS and problem.model.family.support is not Support.REAL:
        return " Look for outliers, or for a predictor that is missing."
    if aspect is Aspect.COUNTS and "zero_inflated" in problem.model.family.options:
        return (
            f" Look for surplus zeros, which {option('zero_inflated')} allows, for outliers, or "
            "for groups that need a (1|group) term."
        )
    return ""


def _drawn(check: Comparison, text: str, title: str, x_label: str, y_label: str) -> Check:
    """The data over the band that holds 95% of the replicates."""
    lower, upper = np.quantile(check.replicated, [0.025, 0.975], axis=0)
    binned = check.aspect in (Aspect.MEAN, Aspect.SPREAD)
    layers = [
        Layer("band", "posterior", check.x, lower, upper, "95% of simulated data"),
        Layer("points" if binned else "line", "data", check.x, check.observed, label="the data"),
    ]
    return Check(check.passed, text, [Chart(title, x_label, y_label, layers)])


def _total(problem: Any, check: Comparison) -> Check:
    noun, totals = "events" if problem.kind == "Rate" else "successes", check.replicated
    lower, upper = np.quantile(totals, [0.025, 0.975], method="nearest")
    text = (
        f"A repeat of the study would see {lower:,.0f} to {upper:,.0f} {noun} (95%); "
        f"the data have {check.observed.item():,.0f}."
    )
    text += " The prior holds the posterior away from the data: reconsider it." * (not check.passed)
    width = max(np.ceil(np.ptp(totals) / 40), 1)
    bins, counts = np.unique(totals // width, return_counts=True)
    centres = (bins + 0.5) * width - 0.5
    layers = [
        Layer("bars", "posterior", centres, counts / counts.sum(), label="simulated data"),
        Layer("rules", "data", check.observed, label="the data"),
    ]
    return Check(check.passed, text, [Chart(f"Total {noun}", noun, "share of repeats", layers)])


def _dispersion(problem: Any, check: Comparison) -> Check:
    text, ratio = "The counts vary about as much as the model expects.", significant(check.ratio, 2)
    if check.side < 0:
        text = (
            f"The counts are underdispersed: they vary {ratio} times as much as the model expects."
        )
    if check.side > 0:
        negbinomial = option("family", "negbinomial")
        advice = {
            ("Rate", Support.COUNTS): f"Try a regression with {negbinomial}.",
            ("Regression", Support.COUNTS): f"Try {negbinomial}.",
            ("Regression", Support.SUCCESSES): "Try a (1|row) term, with one group a row.",
            ("Proportion", Support.SUCCESSES): "The rows differ: try a logistic regression with "
            "(1|row), or fit them by group.",
        }[problem.kind, problem.model.family.support]
        text = (
            f"The counts are overdispersed: they vary {ratio} times as much as the model allows, "
            f"so its intervals are too narrow. {advice}"
        )
    return _drawn(check, text, "Spread of the counts", "count", "share of rows at or below")


def _drift(problem: Any, check: Comparison) -> Check:
    along = "over time" if problem.events.form == "times" else "down the rows"
    text = f"The rate shows no drift {along}."
    if not check.passed:
        text = (
            f"The rate is not constant: it {'falls' if check.side > 0 else 'rises'} {along}, so "
            "one rate is only the average. Fit periods apart, or a Poisson regression on time."
        )
    label = f"time at risk so far ({problem.events.units.many})"
    return _drawn(check, text, "Drift", label, "events so far")


def _waits(problem: Any, check: Comparison) -> Check:
    name = problem.model.family.name
    if not len(check.x):
        too_few = "There are too few events to judge the waits' distribution."
        alike = f"The waits are not {name}: all are the same length."
        return Check(check.passed, too_few if check.passed else alike)
    text = f"The waits look {name}."
    if not check.passed:
        mixture = "The rows may be a mixture of kinds: fit them apart."
        advice = mixture if problem.model.scales else f"Try {option('family', 'weibull')}."
        text = f"The waits are not {name}: short waits are too "
        text += f"{'common' if check.side > 0 else 'rare'}. {advice}"
    label = f"wait ({problem.events.units.many})"
    return _drawn(check, text, "Length of the waits", label, "events by then")


def _mean(problem: Any, check: Comparison) -> Check:
    title, text = "Averages", "The averages of the data follow the fitted means."
    failed = "The data bend away from the fitted means"
    if problem.model.family.support is Support.SUCCESSES:
        title, failed = "Calibration", "The chances are poorly calibrated"
        text = "The chances are calibrated: outcomes happen as often as predicted."
    if not check.passed:
        term = f"a curve in {check.of}" if check.of else "a square or an interaction"
        text = f"{failed} along {check.of or 'the fitted value'}. Try adding {term}."
    family, label = problem.model.family, mean_label(problem)
    label = "normal score" if family.support is Support.TIMES else label
    label = "bounded residual" if family.robust else label
    return _drawn(check, text, title, check.of or "fitted value", label)


def _spread(problem: Any, check: Comparison) -> Check:
    text = "The residuals have an even spread."
    if not check.passed:
        advice = {
            Support.REAL: "Try the log of the outcome, or a family for counts.",
            Support.RANKS: "One slope does not serve every cut: try another link.",
        }.get(problem.model.family.support, "Fit its parts apart, or try another family.")
        text = (
            f"The spread of the residuals changes along {check.of or 'the fitted value'}, so some "
            f"intervals are too narrow. {advice}"
        )
    label = "relative size of the residuals"
    return _drawn(check, text, "Spread", check.of or "fitted value", label)
