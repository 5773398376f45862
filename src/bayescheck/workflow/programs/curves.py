"""The expected values of a user's model, along the predictor that has the most values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats, some_rows
from bayescheck.core.errors import InputError
from bayescheck.core.estimates import three_quantiles
from bayescheck.workflow.pointwise import OfProgram
from bayescheck.workflow.programs.new_rows import Predictor

DRAWS, MOST_ROWS, MOST_DRAWN, MOST_SERIES = 400, 5000, 400, 6
FEWEST_VALUES = 4  # of the predictor


class FittedCurves(NamedTuple):
    array: str
    along: str
    series: Sequence[tuple[str, Floats, Floats, Floats]]  # label, x, data; lower, median and upper
    smooth: bool  # whether within a series the fit depends on x alone


def fitted_curves(scorer: OfProgram, rng: np.random.Generator) -> FittedCurves | None:
    """None unless one vector is observed, with no censoring, and reads such a predictor."""
    problem = scorer.problem
    if len(problem.plain.arrays) != 1 or len(problem.outcome.y) > MOST_ROWS:
        return None
    ((array, parts),) = problem.plain.arrays.items()
    if any(part.upper is not None for part in parts):  # the rest would be a biased sample
        return None
    vectors = {
        n: x for n, x in problem.predictors(array).items() if len(x) == len(problem.outcome.y)
    }
    counts = {name: len(np.unique(x)) for name, x in vectors.items() if np.isfinite(x).all()}
    if max(counts.values(), default=0) < FEWEST_VALUES:
        return None
    along, *others = sorted(counts, key=lambda name: -counts[name])
    try:
        draws = scorer.table(scorer.some(DRAWS))
        inputs, (found,) = Predictor(scorer.joint, draws, rng).fitted_rows()
    except InputError:  # which the checks tell of
        return None
    if found.expected is None or not np.isfinite(found.expected).all():
        return None
    rows = some_rows(len(inputs), rng, MOST_DRAWN)
    rows = rows[vectors[along][rows].argsort(kind="stable")]
    groups = {"": rows}
    by_group = len(others) == 1 and counts[others[0]] <= MOST_SERIES
    if by_group:
        by = vectors[others[0]][rows]
        groups = {f"{others[0]} {value:g}": rows[by == value] for value in np.unique(by)}
    ends = three_quantiles(found.expected, scorer.fit.settings.level)
    seen = inputs["observed"].to_numpy()
    series = [(label, vectors[along][r], seen[r], ends[:, r]) for label, r in groups.items()]
    smooth = all(_follows(x, median) for _, x, _, (_, median, _) in series)
    return FittedCurves(array, along, series, smooth and (by_group or not others))


def _follows(x: Floats, fitted: Floats) -> bool:
    """Whether it is one curve of the sorted x. A matrix or a row's own effect makes it zigzag."""
    steps, moved = np.diff(fitted), np.diff(x) > 0
    turns = np.count_nonzero(np.diff(np.sign(steps[moved])))
    tied = np.allclose(steps[~moved], 0, atol=np.ptp(fitted) / 1000)
    return bool(tied and turns <= 1 + moved.sum() / 5)
