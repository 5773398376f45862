"""A regression's fitted mean along each predictor, beside the data under the same conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats, Integers, some_rows
from bayescheck.core.errors import InputError
from bayescheck.core.estimates import three_quantiles
from bayescheck.models.families.base import Support
from bayescheck.models.families.links import IDENTITY
from bayescheck.workflow.marginal import Marginal, Setting

MOST_ROWS, MOST_POINTS = 20_000, 400
MOST_SERIES = 6
GRID = 60
QUARTILES = (0.25, 0.5, 0.75)


class Focus(NamedTuple):
    """A predictor to look along, and one that it interacts with."""

    along: str
    by: str | None = None


@dataclass(frozen=True, eq=False)
class Effect:
    """At one value of `by`."""

    label: str
    places: Floats | Sequence[str]
    fitted: Floats  # the lower end, the median and the upper end at each place; NaN if not told
    seen: Floats  # the data; for a factor, their average at each level
    x: Floats | None = None  # of the data, for a number
    binned: bool = False


def foci(marginal: Marginal) -> list[Focus]:
    """In the formula's order: each pair that interacts, and each predictor that is in no pair."""
    design, pairs = marginal.problem.design, dict[frozenset[str], Focus]()
    for sources in design.sources:
        if len(sources) == 2 or (len(sources) > 2 and not pairs):
            # A number goes along the axis, or else the factor with more levels.
            along, by = sorted(sources[:2], key=lambda n: -len(marginal.factors.get(n, range(999))))
            pairs[frozenset((along, by))] = Focus(along, by)
    found = ([f for pair, f in pairs.items() if n in pair] or [Focus(n)] for n in design.predictors)
    return list(dict.fromkeys(focus for each in found for focus in each))


def values_of(marginal: Marginal, name: str) -> list[Setting]:
    """A factor's levels, or a number's quartiles."""
    if name in marginal.factors:
        return marginal.factors[name]
    quartiles = np.unique(marginal.frame[name].quantile(QUARTILES, interpolation="nearest"))
    return [Setting.of(value, 4) for value in quartiles]


def fitted_at(marginal: Marginal, given: pd.DataFrame, draws: Floats, level: float) -> Floats:
    """The interval's ends and the median; NaN where the data cannot tell."""
    cells = marginal.cells(given)
    with np.errstate(invalid="ignore"):
        ends = three_quantiles(marginal.means(cells, draws), level)
    return np.where(marginal.estimable(cells.matrix), ends, np.nan)


def effects(
    marginal: Marginal, focus: Focus, draws: Floats, level: float, rng: np.random.Generator
) -> list[Effect]:
    rows, (along, by) = marginal.problem.model.outcome.some_rows(rng, MOST_ROWS), focus
    if by is None:
        return [_effect(marginal, along, rows, {}, draws, level, rng)]
    settings = values_of(marginal, by)
    if by in marginal.factors:
        codes = marginal.codes(by)[rows]
    else:  # each row goes with the nearest
        gaps = marginal.frame[by].to_numpy()[rows, None] - [each.value for each in settings]
        codes = np.abs(gaps).argmin(axis=1)
    return [
        _effect(marginal, along, rows[codes == code], {by: setting}, draws, level, rng)
        for code, setting in enumerate(settings[:MOST_SERIES])
        if (codes == code).any()
    ]


def _effect(
    marginal: Marginal,
    along: str,
    rows: Integers,
    held: dict[str, Setting],
    draws: Floats,
    level: float,
    rng: np.random.Generator,
) -> Effect:
    model, label = marginal.problem.model, "".join(each.label for each in held.values())
    fixed = {name: setting.value for name, setting in held.items()}
    given, outcome = marginal.frame[[along]].iloc[rows].assign(**fixed), model.outcome[rows]
    y, amounts = _moved(marginal, rows, given, draws), model.family.amounts(outcome.size)

    def averages(codes: Integers, count: int = 0) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.bincount(codes, y, count) / np.bincount(codes, amounts, count)

    if levels := marginal.factors.get(along):
        fitted = fitted_at(marginal, marginal.crossed([along]).assign(**fixed), draws, level)
        seen = averages(marginal.codes(along)[rows], len(levels))
        return Effect(label, [each.label for each in levels], fitted, seen)
    x = given[along].to_numpy(float)
    # The quantiles keep a curve smooth where a skewed predictor is crowded.
    grid = np.union1d(np.linspace(x.min(), x.max(), GRID), np.quantile(x, np.linspace(0, 1)))
    try:
        fitted = fitted_at(marginal, pd.DataFrame({along: grid}).assign(**fixed), draws, level)
    except InputError:  # a transform is undefined between the data's own values
        grid = np.unique(np.quantile(x, np.linspace(0, 1), method="nearest"))
        fitted = fitted_at(marginal, pd.DataFrame({along: grid}).assign(**fixed), draws, level)
    few_values = model.family.support is Support.RANKS or np.isin(outcome.y, (0, 1)).all()
    if few_values and len(y) > 20:  # zeros and ones would show nothing
        edges = np.quantile(x, np.linspace(0, 1, min(len(y) // 10 + 2, 20)))
        bins = np.unique(np.searchsorted(edges, x).clip(1), return_inverse=True)[1]
        centres = np.bincount(bins, x) / np.bincount(bins)
        return Effect(label, grid, fitted, averages(bins), centres, True)
    few = some_rows(len(y), rng, MOST_POINTS)
    few = few[amounts[few] > 0]
    return Effect(label, grid, fitted, y[few] / amounts[few], x[few])


@np.errstate(all="ignore")
def _moved(marginal: Marginal, rows: Integers, given: pd.DataFrame, draws: Floats) -> Floats:
    """Partial residuals: the mean that is drawn, plus the row's residual taken through the link."""
    model, draw, cells = marginal.problem.model, draws.mean(axis=0)[None], marginal.cells(given)
    outcome = model.outcome[rows]
    scales = model.scales_of(draw)
    steps = np.array([[0], [1e-4], [-1e-4]])
    etas = model.eta(draw, rows), cells.offset + model.coefficients(draw) @ cells.matrix.T
    fitted, drawn = (model.family.expected(eta + steps, outcome.size, **scales) for eta in etas)
    slopes, drawn_slopes = fitted[1] - fitted[2], drawn[1] - drawn[2]
    usable = (slopes > 0) & (model.family.link is not IDENTITY)
    ratios = np.divide(drawn_slopes, slopes, np.ones(len(rows)), where=usable)
    return drawn[0] + (outcome.y - fitted[0]) * ratios
