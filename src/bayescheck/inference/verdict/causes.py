"""Why chains did not mix, read from the draws."""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum, auto
from math import inf
from typing import NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.samplers.base import Algorithm, Draws
from bayescheck.inference.verdict.mixing import TEST_ESS, Mixing

MOST_DRAWS = 200_000  # a chain, that are worth asking for


class Cause(StrEnum):
    """The values are keys of `summary.json`."""

    DIVERGENCES = "divergences"
    JUMP_TOO_LARGE = "jump too large"
    JUMP_TOO_SMALL = "jump too small"
    TREND = "trend"
    CORRELATED = "correlated"
    STUCK = "stuck"
    APART = "apart"
    TOO_FEW_DRAWS = "too few draws"
    IMPROPER = "improper"
    DISCRETE_STUCK = "discrete unknown stuck"
    MISSED_MODE = "missed mode"
    CUT_SHORT = "tail cut short"


class Remedy(Enum):
    """What is open to the user."""

    REWRITE = auto()  # a model of their own
    LEAVE_TO_US = auto()  # the sampler, which they chose
    SIMPLIFY = auto()  # a formula or its priors, on which every sampler has been tried


class Symptom(NamedTuple):
    """A cause, with the parameters and the numbers that show it."""

    cause: Cause
    names: Sequence[str] = ()
    values: Sequence[float] = ()


def causes(columns: Mapping[str, Floats], draws: Draws, mixing: Mixing) -> list[Symptom]:
    symptoms = [Symptom(Cause.DIVERGENCES)] if mixing.divergences else []
    slowest = sorted(columns, key=lambda name: np.nan_to_num(mixing.estimates[name].ess_bulk))
    slow, rates = {name: columns[name] for name in slowest[:20]}, draws.acceptance.values()
    random_walk = draws.algorithm in (Algorithm.RANDOM_WALK, Algorithm.ONE_AT_A_TIME)
    if random_walk and min(rates) < 0.15:
        symptoms.append(Symptom(Cause.JUMP_TOO_LARGE, values=[min(rates)]))
    if random_walk and max(rates) > 0.6:
        symptoms.append(Symptom(Cause.JUMP_TOO_SMALL, values=[max(rates)]))
    if name := next((name for name, chains in slow.items() if _trends(chains)), None):
        symptoms.append(Symptom(Cause.TREND, [name]))
    if random_walk and (pair := _correlated(slow)):
        symptoms.append(Symptom(Cause.CORRELATED, pair[:2], pair[2:]))
    if symptoms or mixing.stuck:
        return symptoms or [Symptom(Cause.STUCK)]
    if name := next((name for name, chains in slow.items() if _apart(chains)), None):
        return [Symptom(Cause.APART, [name])]
    factor = max(2, TEST_ESS / max(mixing.least_ess, 1))
    wanted, room = factor * draws.values.shape[1], factor * draws.values.size <= limits.VALUES / 2
    return [Symptom(Cause.TOO_FEW_DRAWS, values=[wanted if room and wanted < MOST_DRAWS else inf])]


def _trends(chains: Floats) -> bool:
    """Whether the chains' openings lie far from where the same chains settled."""
    opening, settled = chains[:, : max(chains.shape[1] // 50, 1)], chains[:, chains.shape[1] // 2 :]
    gaps = np.abs(opening.mean(axis=1) - settled.mean(axis=1))
    return bool(np.median(gaps) > 3 * settled.std())


def _correlated(columns: Mapping[str, Floats]) -> tuple[str, str, float] | None:
    later = {name: c[:, c.shape[1] // 2 :].ravel() for name, c in columns.items()}
    if len(later) < 2:
        return None
    with np.errstate(all="ignore"):
        ranks = np.argsort(np.argsort(list(later.values()), stable=True))
        matrix = np.triu(np.corrcoef(ranks), 1)
    matrix[np.abs(matrix) > 0.9999] = 0  # one is only a function of the other
    i, j = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
    names = list(later)
    return (names[i], names[j], float(matrix[i, j])) if abs(matrix[i, j]) > 0.9 else None


def _apart(chains: Floats) -> bool:
    return bool(np.ptp(chains.mean(axis=1)) > 4 * chains.std(axis=1).max())
