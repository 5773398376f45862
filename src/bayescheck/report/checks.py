"""Each predictive check as a sentence and a chart."""

from collections.abc import Callable, Iterable
from math import log10
from typing import Any

import numpy as np

from bayescheck.core.errors import option
from bayescheck.core.text import significant
from bayescheck.models.families.base import Support
from bayescheck.report.exhibits import Chart, Check, Layer, Review
from bayescheck.report.subjects import mean_label
from bayescheck.workflow.checks.statistics import Aspect, Comparison, Hindrance

SMALL_COUNT = 5  # whole numbers that never come this low are more likely measurements
SUBJECTS = {
    Aspect.TOTAL: "The total",
    Aspect.DISPERSION: "The scatter of the counts",
    Aspect.DRIFT: "Drift in the rate",
    Aspect.WAITS: "The distribution of the waits",
    Aspect.RESIDUALS: "The residuals",
    Aspect.VALUES: "The distribution of {array}",
}
BY_ROW = "a term (1|id), where a column id numbers the rows"
HINDRANCES = {
    Hindrance.FEW_EVENTS: "there are too few events or rows to judge",
    Hindrance.SORTED: "the rows seem to be sorted by size",
    Hindrance.DEFAULT_PRIOR: "under the default prior the fit cannot miss it",
    Hindrance.CORRELATED: "they are correlated",
    Hindrance.FEW_VALUES: "it has too few values to judge",
    Hindrance.NO_SIMULATION: "the model gives no way to simulate it",
}


def worded(problem: Any, comparisons: Iterable[Comparison]) -> Review:
    """Each aspect is checked only in the kinds of problem that have what its words need."""
    checks, not_checked = [], []
    for each in comparisons:
        if each.hindrance:
            subject = SUBJECTS[each.aspect].format(**each.details)
            not_checked.append(f"{subject}, since {HINDRANCES[each.hindrance]}.")
        else:
            checks.append(WORDINGS.get(each.aspect, _distribution)(problem, each))
    return Review(checks, not_checked)


def _drawn(check: Comparison, text: str, title: str, x_label: str, y_label: str) -> Check:
    """The data over the band that holds 95% of the replicates."""
    if check.curves is None:
        return Check(bool(check.passed), text)
    x, observed, replicated = check.curves
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    binned, factor = check.aspect in (Aspect.MEAN, Aspect.SPREAD), check.details.get("factor")
    layers = [
        Layer(
            "uprights" if factor else "band", "posterior", x, lower, upper, "95% of simulated data"
        ),
        Layer("points" if binned else "line", "data", x, observed, label="the data"),
    ]
    return Check(bool(check.passed), text, [Chart(title, x_label, y_label, layers)])


def _may_be_logged(problem: Any) -> bool:
    logged = problem.kind == "Regression" and problem.design.response_function
    return bool(problem.model.outcome.y.min() > 0 and not logged)


def _distribution(problem: Any, check: Comparison) -> Check:
    name = {
        Aspect.RESIDUALS: "the residuals",
        Aspect.SCORES: "the times' normal scores",
        Aspect.COUNTS: "the counts",
        Aspect.VALUES: "{array}",
        Aspect.STANDARDISED: "standardised {array}",
    }[check.aspect].format(**check.details)
    text = f"The distribution of {name} looks like the model's."
    if not check.passed:
        text = f"The model does not reproduce the distribution of {name}."
        text += "" if problem.kind == "Program" else f" {_other_family(problem, check.aspect)}"
    return _drawn(check, text, f"Distribution of {name}", name, "share at or below")


def _other_family(problem: Any, aspect: Aspect) -> str:
    family = problem.model.family
    if aspect is Aspect.SCORES:
        return "Try another family of times."
    if aspect is Aspect.COUNTS:
        zeros = "zero_inflated" in family.options and problem.outcome.y.min() == 0
        causes = [f"surplus zeros, which {option('zero_inflated')} allows"] * bool(zeros)
        causes += ["groups that need a (1|group) term"] * (not problem.model.groups)
        return f"Look for {', or for '.join([*causes, 'a term that is missing'])}."
    logged = ", or the log of the outcome" * (
        family.support is Support.REAL and _may_be_logged(problem)
    )
    if family.gaussian and problem.model.scales:
        return f"Try {option('family', 'student')} for outliers{logged}."
    return f"Look for outliers, or try a predictor that is missing{logged}."


def _total(problem: Any, check: Comparison) -> Check:
    assert check.curves
    noun, (_, observed, totals) = "events" if problem.kind == "Rate" else "successes", check.curves
    lower, upper = np.quantile(totals, [0.025, 0.975], method="nearest")
    text = (
        f"A repeat of the study would see {lower:,.0f} to {upper:,.0f} {noun} (95%); "
        f"the data have {observed.item():,.0f}."
    )
    text += " The prior holds the posterior away from the data: reconsider it." * (not check.passed)
    width = max(np.ceil(np.ptp(totals) / 40), 1)
    bins, counts = np.unique(totals // width, return_counts=True)
    centres = (bins + 0.5) * width - 0.5
    layers = [
        Layer("bars", "posterior", centres, counts / counts.sum(), label="simulated data"),
        Layer("rules", "data", observed, label="the data"),
    ]
    chart = Chart(f"Total {noun}", noun, "share of repeats", layers)
    return Check(bool(check.passed), text, [chart])


def _dispersion(problem: Any, check: Comparison) -> Check:
    text = "The counts vary about as much as the model expects."
    vary = f"they vary {significant(check.details['ratio'], 2)} times as much as the model"
    if not check.passed and check.side < 0:
        text = f"The counts are underdispersed: {vary} expects."
    elif not check.passed:
        negbinomial = option("family", "negbinomial")
        advice = {
            ("Rate", Support.COUNTS): f"Try a regression with {negbinomial}.",
            ("Regression", Support.COUNTS): f"Try {negbinomial}.",
            ("Regression", Support.SUCCESSES): f"Try another {option('link')}, or {BY_ROW}.",
            ("Proportion", Support.SUCCESSES): "The rows differ: try a logistic regression with "
            f"{BY_ROW}, or fit them by group.",
        }[problem.kind, problem.model.family.support]
        text = f"The counts are overdispersed: {vary} allows, "
        text += f"so its intervals are too narrow. {advice}"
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
    text = f"The waits look {name}."
    if check.curves is None:
        text = f"The waits are not {name}: all are the same length."
    elif not check.passed:
        mixture = "The rows may be a mixture of kinds: fit them apart."
        advice = mixture if problem.model.scales else f"Try {option('family', 'weibull')}."
        text = f"The waits are not {name}: short waits are too "
        text += f"{'common' if check.side > 0 else 'rare'}. {advice}"
    label = f"wait ({problem.events.units.many})"
    return _drawn(check, text, "Length of the waits", label, "events by then")


def _mean(problem: Any, check: Comparison) -> Check:
    title, along = "Averages", check.of or "the fitted value"
    if array := check.details.get("array"):
        text = f"The averages of {array} follow the model's along the other data."
        failed = f"The values of {array} bend away from the model's along {along}."
        return _drawn(check, text if check.passed else failed, title, along, "normal score")
    family, label = problem.model.family, mean_label(problem)
    text = "The averages of the data follow the fitted means."
    failed = "The data bend away from the fitted means"
    if family.support is Support.SUCCESSES:
        title, failed = "Calibration", "The chances are poorly calibrated"
        text = "The chances are calibrated: outcomes happen as often as predicted."
    if not check.passed:
        expected, seen = check.details.get("totals", (1, 1))
        total = f": the model expects {significant(expected, 2)} in all, against {seen:,.0f}"
        total *= bool(abs(expected - seen) > seen / 4)
        text = f"{failed} along {along}{total}. Try {_curve(check)}."
    label = "normal score" if family.support is Support.TIMES else label
    label = "bounded residual" if family.robust else label
    label = "scaled residual" if check.details.get("scaled") else label
    return _drawn(check, text, title, check.of or "fitted value", label)


def _curve(check: Comparison) -> str:
    if not check.of or check.details["factor"]:
        return "adding a square or an interaction"
    logged = f"log({check.of}{' + 1' * bool(check.details['least'] == 0)}), or "
    return f"{logged * bool(check.details['skewed'])}adding a curve in {check.of}"


def _spread(problem: Any, check: Comparison) -> Check:
    array = check.details.get("array")
    residuals = f"residuals of {array}" if array else "residuals"
    text = f"The {residuals} have an even spread."
    if not check.passed:
        how = "differs by" if check.details["factor"] else "changes along"
        text = f"The spread of the {residuals} {how} {check.of or 'the fitted value'}, so some "
        text += "intervals are too narrow." + ("" if array else f" {_evener(problem)}")
    label = "relative size of the residuals"
    return _drawn(check, text, "Spread", check.of or "fitted value", label)


def _evener(problem: Any) -> str:
    support, y = problem.model.family.support, problem.model.outcome.y
    if support is Support.RANKS:
        return "One slope does not serve every cut: try another link."
    if support is Support.REAL and 0 <= y.min() <= SMALL_COUNT and not (y % 1).any():
        counts = option("family", "negbinomial")
        return f"Try {'the log of the outcome, or ' * _may_be_logged(problem)}{counts} for counts."
    if support is Support.REAL and _may_be_logged(problem):
        return f"Try the log of the outcome, or {option('family', 'gamma')}."
    return "Fit its parts apart, or try another family."


def _outlier(problem: Any, check: Comparison) -> Check:
    if check.passed:
        return Check(True, "No row is further from the rest than chance allows.")
    row, family = check.details["row"], problem.model.family
    side = "high" if check.side > 0 else "low"
    odds = 10 ** min(int(-log10(max(check.details["tail"], 1e-13))), 12)
    text = (
        f"Row {problem.design.table.row_number(row):,} is an outlier: its {problem.subject} of "
        f"{significant(problem.model.outcome.y[row], 6)} is so {side} that the other rows "
        f"give it a chance below 1 in {odds:,}. Check it"
    )
    robust = family.gaussian and problem.model.scales
    return Check(False, text + f", or try {option('family', 'student')}" * bool(robust) + ".")


def _interaction(problem: Any, check: Comparison) -> Check:
    if check.passed:
        return Check(True, "No two predictors show an interaction that the formula lacks.")
    one, other = check.of, check.details["other"]
    return Check(False, f"The effect of {one} depends on {other}. Try adding {one}:{other}.")


def _slopes(problem: Any, check: Comparison) -> Check:
    if check.passed:
        return Check(True, "No slope that the groups share seems to differ between them.")
    term, group = check.of, check.details["group"]
    text = (
        f"The effect of {term} varies by {group}, so its interval is too narrow. "
        f"Let it vary, as in (1 + {term} | {group})."
    )
    return Check(False, text)


WORDINGS: dict[Aspect, Callable[[Any, Comparison], Check]] = {
    Aspect.TOTAL: _total,
    Aspect.DISPERSION: _dispersion,
    Aspect.DRIFT: _drift,
    Aspect.WAITS: _waits,
    Aspect.MEAN: _mean,
    Aspect.SPREAD: _spread,
    Aspect.OUTLIER: _outlier,
    Aspect.INTERACTION: _interaction,
    Aspect.SLOPES: _slopes,
}
