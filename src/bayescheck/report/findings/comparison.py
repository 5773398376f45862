"""A comparison of fits, by leave-one-out or by their evidence."""

from collections.abc import Mapping
from math import exp

import numpy as np
import pandas as pd

from bayescheck.core.text import counted, significant
from bayescheck.inference.references.base import Evidence
from bayescheck.report.digits import LARGEST_LOG
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.findings.base import Finding
from bayescheck.report.forest import evenly, forest
from bayescheck.report.wording import evidence
from bayescheck.workflow.loo import Loo

SMALL = 4.0  # a difference in elpd below this matters little, whatever its standard error
# By twice the log Bayes factor (Kass and Raftery, 1995, JASA 90).
STRENGTHS = {"very strong": 10, "strong": 6, "positive": 2, "slight": 0}


def comparison_finding(table: pd.DataFrame, scores: Mapping[str, Loo]) -> Finding:
    text = (
        "elpd is the log probability of each row given all the others, summed: higher is better. "
        "p_loo is the effective number of parameters."
    )
    cells = [["", "elpd", "se", "difference", "its se", "p_loo", "rows with high k"]]
    cells += [
        [name, *(f"{v:,.1f}" for v in row[:5]), f"{row[-1]:,}"] for name, *row in table.itertuples()
    ]
    gaps, margins = table["difference"].to_numpy(), 2 * table["difference_se"].to_numpy()
    label = "elpd, less the best (± 2 se)"
    charts = [forest("Difference", label, list(scores), gaps + np.outer([-1, 0, 1], margins), 0)]
    exhibit = Exhibit("Leave-one-out comparison", text, [*charts, _by_row(scores)], cells)
    explanation = " ".join([_ranking(table), *_warnings(scores)])
    details = {"best": table.index[0], "rows": len(scores[table.index[0]].elpd)}
    return Finding("Model comparison", table, [exhibit], explanation=explanation, details=details)


def _ranking(table: pd.DataFrame) -> str:
    best, second = table.index[:2]
    gap, error = -table["difference"].iloc[1], table["difference_se"].iloc[1]
    lead = f"{gap:,.1f} (standard error {error:,.1f})"
    if gap < SMALL:
        return f"{best} and {second} predict about equally well: {best} leads by only {lead}."
    if gap < 2 * error:
        return f"{best} leads {second} by {lead}, which could be chance."
    return f"{best} predicts best: it leads {second} by {lead}."


def _warnings(scores: Mapping[str, Loo]) -> list[str]:
    return [
        f"In {name}, Pareto k is above {score.limit:.2g} for {counted(score.unreliable, 'row')} "
        f"(the worst is {_worst(score)}). Such a row sways the fit too much to be left out by "
        "reweighting, so this elpd is probably too high."
        for name, score in scores.items()
        if score.unreliable
    ]


def _worst(score: Loo) -> str:
    if score.worst_row is None:
        return f"number {np.argmax(score.pareto_k) + 1:,} of those used"
    return f"row {score.worst_row:,}"


def _by_row(scores: Mapping[str, Loo]) -> Chart:
    (best, first), (second, other), *_ = scores.items()
    gaps = first.weights * (first.elpd - other.elpd)
    rows = evenly(len(gaps))
    layers = [Layer("line", "posterior", rows + 1, gaps.cumsum()[rows])]
    return Chart(f"Lead of {best} over {second}", "row", "lead so far", layers)


def evidence_finding(table: pd.DataFrame) -> Finding:
    text = (
        "The evidence is the probability of the data, averaged over the prior. Each ± is the "
        "reference's standard error. The chances take the models to be equally likely beforehand."
    )
    cells = [["", "log evidence", "log Bayes factor", "Bayes factor", "chance"]]
    for name, value, error, log_factor, factor_error, chance in table.itertuples():
        best = name == table.index[0]
        against = "0" if best else evidence(Evidence(log_factor, factor_error))
        own = evidence(Evidence(value, error))
        cells.append([name, own, against, _factor(log_factor), significant(chance, 2)])
    (best, second), lead = table.index[:2], -table["log_bayes_factor"].iloc[1]
    strength = next(word for word, least in STRENGTHS.items() if 2 * lead >= least)
    explanation = (
        f"The data are {_factor(lead)} times as probable under {best} as under {second}: "
        f"{strength} evidence. That depends on the priors of what differs: one that is ten times "
        "as wide counts about tenfold against its model."
    )
    gaps, margins = table["log_bayes_factor"].to_numpy(), 2 * table["log_bayes_factor_error"]
    ends = gaps + np.outer([-1, 0, 1], margins)
    chart = forest("", "log Bayes factor against the best", list(table.index), ends, 0)
    exhibit = Exhibit("Bayes factors", text, [chart], cells)
    return Finding("Bayes factors", table, [exhibit], None, explanation, {"best": best})


def _factor(log_factor: float) -> str:
    return significant(exp(log_factor)) if abs(log_factor) < LARGEST_LOG else f"e^{log_factor:,.0f}"
