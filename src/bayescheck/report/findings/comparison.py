"""A comparison of fits by leave-one-out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescheck.core.text import counted
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.findings.base import Finding
from bayescheck.report.forest import evenly, forest
from bayescheck.workflow.loo import Loo

SMALL = 4.0  # a difference in elpd below this matters little, whatever its standard error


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
        f"(the worst is number {np.argmax(score.pareto_k) + 1:,} of those used). Such a row sways "
        "the fit too much to be left out by reweighting, so this elpd is probably too high."
        for name, score in scores.items()
        if score.unreliable
    ]


def _by_row(scores: Mapping[str, Loo]) -> Chart:
    (best, first), (second, other), *_ = scores.items()
    gaps = first.weights * (first.elpd - other.elpd)
    rows = evenly(len(gaps))
    layers = [Layer("line", "posterior", rows + 1, gaps.cumsum()[rows])]
    return Chart(f"Lead of {best} over {second}", "row", "lead so far", layers)
