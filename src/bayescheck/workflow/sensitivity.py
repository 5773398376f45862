"""Whether the prior matters: power-scaling, by ArviZ.

The prior, and then the likelihood, is raised to a power near 1 by reweighting the draws. A
posterior that moves with both is being pulled two ways.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import three_shares, weighted_quantile
from bayescheck.core.parallel import serial_blas
from bayescheck.problems.base import BuiltIn
from bayescheck.workflow.pointwise import pointwise
from bayescheck.workflow.runs import Solved, require_sound

POWERS = (0.99, 1.01)
THRESHOLD = 0.05  # ArviZ's
TAILS = 0.055  # ArviZ's default; their effective draws decide how many weights are smoothed
DRAWS = 4000
MOST_LOWER = 12  # elements of arrays, where nothing else is reported
SHOWN_POWERS = (0.8, 0.9, 1, 1.11, 1.25)


class Diagnosis(StrEnum):
    CONFLICT = "conflict"
    WEAK_DATA = "weak data"


class Sensitivity(NamedTuple):
    table: pd.DataFrame  # each parameter's, to the prior and to the likelihood
    worst: str
    ends: Floats  # that one's interval and median, at each of the powers shown


def sensitivity(fit: Solved) -> Sensitivity:
    require_sound(fit)
    draws, problem = (scorer := pointwise(fit)).some(DRAWS), fit.problem
    names = [name for name in fit.layout.ranked if name in fit.mcmc]
    names = [name for name in names if not fit.layout.owners[name].lower] or names[:MOST_LOWER]
    columns = {name: fit.chains(name).ravel()[draws] for name in names}
    log_prior = scorer.log_prior(draws)
    rows = len((problem.model.merged() if isinstance(problem, BuiltIn) else problem).outcome.y)
    table = pd.DataFrame({"prior": _sensitivities(columns, log_prior), "likelihood": np.nan})
    matters = table["prior"] >= THRESHOLD
    if matters.any() or len(draws) * rows <= limits.SENSITIVITY_VALUES:
        with serial_blas():
            table["likelihood"] = _sensitivities(columns, scorer.total_log_likelihood(draws))
    pulled = table["likelihood"] >= THRESHOLD
    table["diagnosis"] = np.select([matters & pulled, matters], [d.value for d in Diagnosis], "")
    worst, shares = str(table["prior"].idxmax()), three_shares(fit.settings.level)
    ends = [weighted_quantile(columns[worst], _weights(log_prior, p), shares) for p in SHOWN_POWERS]
    return Sensitivity(table.rename_axis("parameter"), worst, np.transpose(ends))


def _weights(logps: Floats, power: float) -> Floats:
    from arviz_stats.base import array_stats

    logps = np.nan_to_num(logps)
    if power == 1 or np.ptp(logps) < 1e-9:  # a flat prior has no tail to smooth
        return np.full(len(logps), 1 / len(logps))
    try:
        smoothed, _ = array_stats.power_scale_lw(logps[None], power, axis=(0, 1), prob=TAILS)
        return np.exp(smoothed.ravel())
    except ValueError:  # nor have draws that pile up at a bound
        return special.softmax((power - 1) * logps)


def _sensitivities(columns: dict[str, Floats], logps: Floats) -> pd.Series[float]:
    from arviz_stats.base import array_stats

    weights = [_weights(logps, power)[None] for power in POWERS]
    with np.errstate(invalid="ignore"):
        senses = {
            name: float(array_stats.power_scale_sense(values[None], *weights, *POWERS))
            for name, values in columns.items()
        }
    return pd.Series(senses).fillna(0)
