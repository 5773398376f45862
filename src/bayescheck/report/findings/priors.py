"""What the priors expect, and whether they matter."""

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.text import listed, percent, significant
from bayescheck.models.families.base import Support
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.findings.base import Finding
from bayescheck.workflow.prior_predictive import PriorPredictive
from bayescheck.workflow.sensitivity import SHOWN_POWERS, THRESHOLD, Diagnosis, Sensitivity

MOST_SHOWN = 12


def expectations_finding(problem: Problem, expected: PriorPredictive) -> Finding:
    title, seen, simulated = "What the priors expect", expected.seen, expected.simulated
    lower, upper = map(
        significant, np.quantile(simulated["mean"], [0.025, 0.975], method="nearest")
    )
    of = "mean" if "sd" in seen else "number" if problem.discrete else "value"
    of += " rank" * (isinstance(problem, BuiltIn) and problem.model.family.support is Support.RANKS)
    text = (
        f"In data simulated from the priors alone, the {of} of {expected.subject} runs from "
        f"{lower} to {upper} (95%); in the real data it is {significant(seen['mean'])}."
    )
    text += " The priors all but rule that out: check them, and their units." * expected.ruled_out
    charts = [
        _expected(f"{label} of {expected.subject}", seen[name], simulated[name].to_numpy())
        for label, name in zip((of, "sd"), simulated.columns, strict=False)
    ]
    return Finding(title, simulated, [Exhibit(title, text, charts)])


def _expected(label: str, seen: float, simulated: Floats) -> Chart:
    shares = np.linspace(0.01, 0.99, 99)
    x = np.quantile(simulated, shares, method="nearest")
    wide = bool(x[0] >= 0 and seen > 0 and x[-1] > 30 * min(x[49], seen) and x[-1] > 0)
    shown = x > 0 if wide else slice(None)
    layers = [
        Layer("steps", "prior", x[shown], shares[shown], label="simulated from the priors"),
        Layer("rules", "data", [seen], label="the data"),
    ]
    return Chart("", label, "share of data sets at or below", layers, log_x=wide)


def sensitivity_finding(sensitivity: Sensitivity, level: float) -> Finding:
    title = "Does the prior matter?"
    table = sensitivity.table
    sentence = _diagnosis(sensitivity.table)
    shown = table.sort_values("prior", ascending=False, kind="stable")[:MOST_SHOWN]
    cells = [["", "to the prior", "to the likelihood", ""]]
    cells += [
        [name, f"{prior:.3f}", f"{other:.3f}".replace("nan", "–"), diagnosis]
        for name, prior, other, diagnosis in shown.itertuples()
    ]
    lower, median, upper = sensitivity.ends
    layers = [
        Layer("band", "posterior", SHOWN_POWERS, lower, upper, f"{percent(level)} interval"),
        Layer("line", "posterior", SHOWN_POWERS, median, label="median"),
    ]
    chart = Chart("The most sensitive parameter", "power of the prior", sensitivity.worst, layers)
    exhibit = Exhibit(title, f"{sentence} A sensitivity counts from {THRESHOLD}.", [chart], cells)
    return Finding(title, table, [exhibit], details={"sentence": sentence})


def _diagnosis(table: pd.DataFrame) -> str:
    conflict, weak = (listed(list(table.index[table["diagnosis"] == d]), 5) for d in Diagnosis)
    parts = [
        f"The posterior of {conflict} moves with both the prior and the data: they are in "
        "conflict, or the data are too few to outweigh the prior. Check that it says what you "
        "believe."
    ] * bool(conflict)
    parts += [f"The data say little about {weak}: the answer is mostly the prior's."] * bool(weak)
    return " ".join(parts) or "A somewhat stronger or weaker prior would hardly change the answer."
