"""Marginal means or average slopes, and their contrasts."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from bayescheck.core.errors import InputError
from bayescheck.core.text import counted, listed, percent
from bayescheck.inference.verdict.judgement import WORST_FIRST, Verdict
from bayescheck.report.digits import say, span
from bayescheck.report.exhibits import Exhibit
from bayescheck.report.findings.base import Finding
from bayescheck.report.findings.estimates import DOUBTS
from bayescheck.report.forest import forest
from bayescheck.report.subjects import conditions, extrapolation, mean_of
from bayescheck.workflow.derived import Derived
from bayescheck.workflow.means import MOST_PAIRED, Means, Measure, Place

SUMMARIES = ("mean", "sd", "lower", "median", "upper")
NO_DIFFERENCE = {Measure.SLOPE: 0, Measure.DIFFERENCE: 0, Measure.RATIO: 1, Measure.ODDS_RATIO: 1}
SIGNS = {Measure.DIFFERENCE: "−", Measure.RATIO: "/", Measure.ODDS_RATIO: "/"}


def means_finding(means: Means, level: float) -> Finding:
    unseen = listed(list(dict.fromkeys(_name(means, place) for place in means.unseen)))
    if not means.found:
        raise InputError(
            f"the data cannot tell any mean of {means.factor}: a cell that it averages over is "
            "empty, or predictors are collinear; leave those levels out, or drop that term"
        )
    measures = list(dict.fromkeys(place.measure for place in means.found))
    exhibits = [_exhibit(means, measure, level) for measure in measures]
    if len(measures) == 1 and len(means.found) > MOST_PAIRED:
        exhibits.append(Exhibit("", "There are too many pairs to compare; choose a few levels."))
    if unseen:
        text = f"Left out, since a cell is empty or predictors are collinear: {unseen}."
        exhibits.append(Exhibit("", text))
    marginal = means.marginal
    numbers = {
        n: np.array([s.value for s in each])
        for n, each in marginal.at.items()
        if n not in marginal.labelled
    }
    if warning := extrapolation(marginal, numbers):
        exhibits.append(Exhibit("", warning))
    table = pd.DataFrame([_row(place, each) for place, each in means.found.items()])
    details = {"factor": means.factor, "by": means.by, "level": level}
    title = exhibits[0].title
    return Finding(title, table, exhibits, *_verdict(means), details)


def _row(place: Place, each: Derived) -> dict[str, object]:
    other = asdict(each.reference) if each.reference else {}
    return (
        {key: str(label) for key, label in place._asdict().items()}
        | {key: getattr(each, key) for key in (*SUMMARIES, "mcse", "ess_bulk")}
        | {f"reference_{key}": other.get(key, np.nan) for key in SUMMARIES}
    )


def _name(means: Means, place: Place) -> str:
    name = f"{place.level} {SIGNS[place.measure]} {place.against}" if place.against else place.level
    return f"{means.by} {place.by}: {name}" if place.by else name or means.factor


def _exhibit(means: Means, measure: Measure, level: float) -> Exhibit:
    found = {_name(means, p): each for p, each in means.found.items() if p.measure is measure}
    marginal, sloped = means.marginal, next(iter(means.found)).measure is Measure.SLOPE
    subject, title, text = mean_of(marginal), f"{measure.capitalize()}s", ""
    if measure is Measure.MEAN:
        title = f"The {subject} by {listed([means.factor, *filter(None, [means.by])])}"
        text = conditions(marginal, [means.factor, means.by or ""])
    if measure is Measure.SLOPE:
        title = f"The slope of {means.factor}" + f" by {means.by}" * bool(means.by)
        text = f"The change in the {subject} per unit of {means.factor}, averaged over the rows."
        text += "".join(f" {n} is {s[0].label}." for n, s in marginal.at.items() if n != means.by)
        text += " It is that of a typical group." * bool(marginal.problem.model.groups)
    heading = (means.by or "") if sloped else means.factor
    cells = [[heading, "median", f"{percent(level)} interval", "reference", "its interval"]]
    for name, each in found.items():
        other = each.reference
        beside = [say(each, other.median), span(other, each)] if other else ["–", "–"]
        cells.append([name, say(each, each.median), span(each), *beside])
    ends = np.array([(each.lower, each.median, each.upper) for each in found.values()]).T
    label = subject if measure is Measure.MEAN else str(measure)
    return Exhibit(
        title, text, [forest("", label, list(found), ends, NO_DIFFERENCE.get(measure))], cells
    )


def _verdict(means: Means) -> tuple[Verdict, str]:
    place, worst = min(means.found.items(), key=lambda pair: WORST_FIRST.index(pair[1].verdict))
    count = counted(len(means.found), "quantity", "quantities")
    return worst.verdict, {
        "verified": f"The chains mixed and agree with the reference on {count}.",
        "converged": f"The chains mixed on {count}, but have no reference.",
    }.get(worst.verdict) or f"See {place.measure} {_name(means, place)}. {DOUBTS[worst.verdict]}"
