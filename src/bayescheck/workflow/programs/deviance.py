"""The deviance information criterion, given every unknown, as JAGS and R2jags report it.

DIC is the mean deviance plus a penalty. pD is the expected Kullback-Leibler divergence between the
data's distributions at two independent draws (Plummer, 2002, JRSS B 64), as in rjags's
`dic.samples`. pV is half the variance of the deviance (Gelman et al., Bayesian Data Analysis).
"""

from contextlib import suppress
from math import isfinite, nan

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import CannotSimulateError
from bayescheck.inference.targets.forward import forward
from bayescheck.workflow.programs.joint import JointDensity, afresh, simulating


def deviance(
    joint: JointDensity, table: pd.DataFrame, rng: np.random.Generator
) -> dict[str, float]:
    deviances = -2 * joint.total_log_likelihood(table)
    mean, by_variance = float(deviances.mean()), float(deviances.var(ddof=1) / 2)
    divergences = np.full(len(table), nan)
    if _replicable(joint, len(table)):
        with suppress(CannotSimulateError):
            divergences = _divergences(joint, table, rng)
    penalty = float(divergences.mean()) if np.isfinite(divergences).all() else nan
    totals = (
        deviances + divergences if isfinite(penalty) else deviances + (deviances - mean) ** 2 / 2
    )
    return {
        "mean_deviance": mean,
        "pD": penalty,
        "DIC": mean + penalty,
        "pV": by_variance,
        "DIC_by_pV": mean + by_variance,
        "error": float(array_stats.mcse(totals[None])),
        "draws": len(table),
    }


def _replicable(joint: JointDensity, draws: int) -> bool:
    """Censored and dummy data have no replicates, and some data are too many."""
    censored = any(part.window is not None for part in joint.parts)
    values = draws * sum(part.values.size for part in joint.parts)
    return not (censored or joint.program.hints.unchecked) and values <= limits.DRAWN_VALUES


@np.errstate(invalid="ignore")
def _divergences(joint: JointDensity, table: pd.DataFrame, rng: np.random.Generator) -> Floats:
    """Each draw is paired with one of another chain."""
    own, count = joint.assigned(table, joint.program.informed, rng), len(table)
    other = {variable: np.roll(values, count // 2, axis=0) for variable, values in own.items()}
    with simulating("the data"):
        replicates = forward([afresh(part.term) for part in joint.parts], own, count, rng)
    new = {part.term.type(): values for part, values in zip(joint.parts, replicates, strict=True)}
    terms = [
        joint.log_density(p.term, value).sum() for p, value in zip(joint.parts, new, strict=True)
    ]
    near, far = (np.sum(forward(terms, each | new, count, rng), axis=0) for each in (own, other))
    return near - far
