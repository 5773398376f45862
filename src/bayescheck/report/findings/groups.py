"""Groups that were fitted apart."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import counted, percent, significant
from bayescheck.inference.verdict.judgement import WORST_FIRST
from bayescheck.report.checks import worded
from bayescheck.report.digits import median_and_span, say, span
from bayescheck.report.exhibits import Exhibit, Review
from bayescheck.report.findings.base import Finding
from bayescheck.report.findings.estimates import DOUBTS
from bayescheck.report.forest import MOST_NAMED, forest
from bayescheck.report.wording import model_verdict
from bayescheck.report.words import explanation
from bayescheck.workflow.contrasts import ENDS
from bayescheck.workflow.groups import OTHERS, GroupFits, estimate_column

MOST_CHARTS = 4


def groups_finding(fits: GroupFits) -> Finding:
    description, table = fits.whole.description, fits.table.fillna({"verdict": "not fitted"})
    exhibits = [_reading(fits), _estimates(fits, table)]
    details: dict[str, Any] = {
        "by": fits.by,
        "parameter": fits.whole.names[0],
        "seed": fits.settings.seed,
    }
    details["data"] = {"rows_used": description.rows_used, "rows_dropped": description.rows_dropped}
    if fits.pairs is not None:
        details["contrasts"] = fits.pairs.to_dict("records")
        exhibits.append(_contrasts(fits, fits.pairs))
    review = _review(fits)
    details["checks"] = [{"passed": c.passed, "sentence": c.sentence} for c in review.checks]
    details["not_checked"] = review.not_checked
    charts = [chart for check in review.checks if not check.passed for chart in check.charts]
    text = model_verdict(review)
    if 0 < (most := max((check.among for check in fits.checks), default=0)) < len(fits.judgements):
        text += f" The checks cover {most} of the {len(fits.judgements):,} groups, the largest."
    exhibits.append(Exhibit("Does the model suit the data?", text, charts[:MOST_CHARTS]))
    verdict, text = _verdict(fits)
    return Finding(f"{description.title} by {fits.by}", table, exhibits, verdict, text, details)


def _review(fits: GroupFits) -> Review:
    checks, not_checked = [], list[str]()
    for group, problem, worst, _ in fits.checks:
        review = worded(problem, [worst])
        where = f"Where {fits.by} is {group}: " * (not worst.passed)
        checks += [replace(c, sentence=where + c.sentence) for c in review.checks]
        not_checked += review.not_checked
    return Review(checks, not_checked)


def _verdict(fits: GroupFits) -> tuple[str, str]:
    counts = Counter[str](fits.table["verdict"].dropna())
    worst = next(verdict for verdict in WORST_FIRST if counts[verdict])
    text = (
        f"In each of {counted(len(fits.judgements), 'group')}, the chains mixed and agree with the "
        "reference. False alarms are held for the run as a whole."
    )
    if worst != "verified":
        tally = ", ".join(f"{counts[v]:,} {v}" for v in WORST_FIRST if counts[v])
        judgement = fits.judgements[group := fits.table["verdict"].eq(worst).idxmax()]  # type: ignore[index]
        why = (
            explanation(judgement)
            if judgement.verdict == worst
            else f"see its estimates. {DOUBTS.get(worst, '')}"
        )
        text = f"Of the groups: {tally}. In {group}: {why}"
    if fits.refusals:
        (first, refusal), *rest = fits.refusals.items()
        others = f" and {counted(len(rest), 'more group')}" * bool(rest)
        text += f" Not fitted: {first}{others}, as {refusal}."
    return worst, text


def _reading(fits: GroupFits) -> Exhibit:
    description, priors = fits.whole.description, fits.table["prior"].dropna()
    which = f"the prior {description.priors[0].text}"
    if description.priors[0].default:
        which = f"the default prior that it would have alone: {priors.iloc[0]}"
        if priors.nunique() > 1:
            which += f" for {priors.index[0]}, and the others' in the full table"
    sentences = [
        f"{counted(description.rows_used or 0, 'row')} used, {description.rows_dropped:,} dropped.",
        *description.facts[:-1],  # the last gives the totals, which the table has by group
        f"Each group of {fits.by!r} is fitted apart, with {which}; seed {fits.settings.seed}.",
    ]
    return Exhibit("What was read", " ".join(sentences))


def _estimates(fits: GroupFits, table: pd.DataFrame) -> Exhibit:
    name, fitted = fits.whole.names[0], table.drop(list(fits.refusals))
    label = f"{name} {fits.whole.description.units.get(name, '')}".strip()
    chart = forest("", label, list(fitted.index), fitted[["lower", "median", "upper"]].to_numpy().T)
    text, shown = f"The {label} of each group.", table
    if len(fitted) > MOST_NAMED:
        shown = fitted.sort_values("median", ascending=False).take([*range(10), *range(-10, 0)])
        text = (
            f"The 10 highest and 10 lowest of {len(table):,} groups; the full table has all. Small "
            f"groups reach the extremes by chance: a regression with (1|{fits.by}) allows for that."
        )
    totals, asked = list(table.columns[:2]), [c for c in table.columns if c.startswith("P(")]
    centre = "mean" if np.isfinite(fitted["sd"]).all() else "median"
    if centre == "median":
        text += " These are medians, since some group's posterior has no mean or no sd."
    others, interval = [n for n in OTHERS if n in table], f"{percent(fits.settings.level)} interval"
    cells = [
        [fits.by, *totals, centre, interval, *others, *fits.asked.estimates, *asked, "verdict"]
    ]
    others += map(estimate_column, fits.asked.estimates)
    for group, row in shown.iterrows():
        estimate = Estimate(*row["mean":"upper"])
        numbers = [say(estimate, row[centre]), span(estimate)]
        numbers += [_span(row.to_dict(), other) for other in others]
        numbers += [f"{row[question]:.3f}".replace("nan", "–") for question in asked]
        numbers = ["–"] * len(numbers) if group in fits.refusals else numbers
        counts = (significant(row[total], 6) for total in totals)
        cells.append([str(group), *counts, *numbers, row["verdict"]])
    return Exhibit("The groups", text, [chart], cells)


def _contrasts(fits: GroupFits, pairs: pd.DataFrame) -> Exhibit:
    rows = pairs.to_dict("records")
    names = [f"{row['first']} against {row['second']}" for row in rows]
    cells = [["", "difference", "ratio", "chance that it is higher"]]
    cells += [
        [name, _span(row, "difference"), _span(row, "ratio"), _chance(row["chance_first_higher"])]
        for name, row in zip(names, rows, strict=True)
    ]
    chances = (f"{_chance(p)} for {name}" for name, p in fits.table["highest"].dropna().items())
    text = f"The chance of being highest: {', '.join(chances)}. "
    text += f"Medians, with {percent(fits.settings.level)} intervals:"
    ends = pairs[[f"difference{end}" for end in ENDS]].to_numpy().T
    return Exhibit("Do the groups differ?", text, [forest("", "difference", names, ends, 0)], cells)


def _span(row: Mapping[Any, float], name: str) -> str:
    return median_and_span(*(row[name + end] for end in ENDS))


def _chance(share: float) -> str:
    return "<0.01" if share < 0.005 else ">0.99" if share > 0.995 else f"{share:.2f}"
