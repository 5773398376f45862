"""Whether the prior matters: power-scaling, by ArviZ.

The prior, and then the likelihood, is raised to a power near 1 by reweighting the draws. A
posterior that moves with both is being pulled two ways.
"""

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.core.parallel import serial_blas
from bayescheck.core.estimates import percent
from bayescheck.inference.solution import Result
from bayescheck.inference.references.base import weighted_quantile
from bayescheck.problems.generative import generative
from bayescheck.report.finding import Finding
from bayescheck.workflow.runs import require_sound, spaced

POWERS = (0.99, 1.01)
THRESHOLD = 0.05  # ArviZ's
DRAWS = 4000
BUDGET = 4 * 10**7  # draws × rows; beyond it the likelihood is scaled only if the prior matters
MOST_SHOWN = 12
TITLE = "Does the prior matter?"


def sensitivity(result: Result) -> Finding:
    """Each parameter's sensitivity to the prior and to the likelihood, and what that means."""
    problem = generative(result.problem, "sensitivity")
    require_sound(result)
    draws, minor = spaced(result.draws.pooled, DRAWS), set(problem.description.minor)
    columns = {n: c for n, c in zip(problem.names, draws.T, strict=True) if n not in minor}
    log_prior = problem.log_prior(draws)
    table = pd.DataFrame({"prior": _sensitivities(columns, log_prior), "likelihood": np.nan})
    matters = table["prior"] >= THRESHOLD
    if matters.any() or len(draws) * len(problem.observed.values) <= BUDGET:
        with serial_blas():
            table["likelihood"] = _sensitivities(columns, problem.total_log_likelihood(draws))
    pulled = table["likelihood"] >= THRESHOLD
    table["diagnosis"] = np.select([matters & pulled, matters], ["conflict", "weak data"], "")
    table = table.rename_axis("parameter")
    shown = table.sort_values("prior", ascending=False, kind="stable")[:MOST_SHOWN]
    cells = [["", "to the prior", "to the likelihood", ""]]
    cells += [
        [name, f"{prior:.3f}", f"{other:.3f}".replace("nan", "–"), diagnosis]
        for name, prior, other, diagnosis in shown.itertuples()
    ]
    worst = shown.index[0]
    chart = _chart(worst, columns[worst], log_prior, result.settings.level)
    sentence = _sentence(table)
    exhibit = Exhibit(TITLE, f"{sentence} A sensitivity counts from {THRESHOLD}.", [chart], cells)
    return Finding(TITLE, table, [exhibit], details={"sentence": sentence})


def _weights(logps: Floats, power: float) -> Floats:
    from arviz_stats.base import array_stats

    logps = np.nan_to_num(logps)
    if power == 1 or np.ptp(logps) < 1e-9:  # a flat prior has no tail to smooth
        return np.full(len(logps), 1 / len(logps))
    try:
        return np.exp(array_stats.power_scale_lw(logps[None], power, axis=(0, 1)).ravel())
    except ValueError:  # nor have draws that pile up at a bound
        return special.softmax((power - 1) * logps)


def _sensitivities(columns: dict[str, Floats], logps: Floats) -> "pd.Series[float]":
    from arviz_stats.base import array_stats

    weights = [_weights(logps, power)[None] for power in POWERS]
    with np.errstate(invalid="ignore"):
        found = {
            name: float(array_stats.power_scale_sense(values[None], *weights, *POWERS))
            for name, values in columns.items()
        }
    return pd.Series(found).fillna(0)


def _sentence(table: pd.DataFrame) -> str:
    def listed(diagnosis: str) -> str:
        names = table.index[table["diagnosis"] == diagnosis]
        return ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)

    parts = []
    if names := listed("conflict"):
        parts.append(
            f"The posterior of {names} moves with both the prior and the data: they are in "
            "conflict, or the data are too few to outweigh the prior. Check that it says what "
            "you believe."
        )
    if names := listed("weak data"):
        parts.append(f"The data say little about {names}: the answer is mostly the prior's.")
    return " ".join(parts) or "A somewhat stronger or weaker prior would hardly change the answer."


def _chart(name: str, values: Floats, log_prior: Floats, level: float) -> Chart:
    powers, shares = [0.8, 0.9, 1, 1.11, 1.25], [(1 - level) / 2, 0.5, (1 + level) / 2]
    ends = [weighted_quantile(values, _weights(log_prior, power), shares) for power in powers]
    lower, median, upper = np.transpose(ends)
    layers = [
        Layer("band", "posterior", powers, lower, upper, f"{percent(level)} interval"),
        Layer("line", "posterior", powers, median, label="median"),
    ]
    return Chart("The most sensitive parameter", "power of the prior", name, layers)
