"""Marginal means or average slopes, and how each two of them differ."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, product
from math import isfinite, prod
from typing import NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option
from bayescheck.data.levels import named
from bayescheck.data.words import find, fold
from bayescheck.models.families.base import Support
from bayescheck.models.families.links import IDENTITY
from bayescheck.problems.regression import Regression
from bayescheck.workflow.derived import BothSides, Derived, derive, values_of
from bayescheck.workflow.marginal import Marginal, Setting
from bayescheck.workflow.runs import Solved, require_sound

MOST_PAIRED = 12  # levels


class Measure(StrEnum):
    MEAN = "mean"
    SLOPE = "slope"
    DIFFERENCE = "difference"
    RATIO = "ratio"
    ODDS_RATIO = "odds ratio"


CONTRASTS: dict[Measure, Callable[[Floats, Floats], Floats]] = {
    Measure.DIFFERENCE: np.subtract,
    Measure.RATIO: np.divide,
    Measure.ODDS_RATIO: lambda p, q: p * (1 - q) / (q * (1 - p)),
}


class Place(NamedTuple):
    """A row of the table. Labels that do not apply are empty."""

    measure: Measure
    by: str
    level: str
    against: str = ""


@dataclass(frozen=True, eq=False)
class Means:
    marginal: Marginal
    factor: str
    by: str | None
    found: Mapping[Place, Derived]
    unseen: Sequence[Place]  # which the data cannot tell, as where a cell is empty


def means(fit: Solved, factor: str, by: str | None, at: Mapping[str, object]) -> Means:
    if not isinstance(problem := fit.problem, Regression):
        raise InputError(f"means needs a regression; other fits take {option('estimate')}")
    require_sound(fit)
    factor, by = _predictor(problem, factor), by and _predictor(problem, by)
    if by == factor:
        raise InputError(f"{option('by')} needs another predictor than {factor}")
    given = {_predictor(problem, name, offsets=True): values for name, values in at.items()}
    usual = Marginal(problem)
    marginal = Marginal(problem, {n: _settings(usual, n, values) for n, values in given.items()})
    levelled = {*marginal.factors, *given}
    if by and by not in levelled:
        raise InputError(f"{by} is a number: also give its values, as in {option('at')} {by}=1,2")
    shown = [name for name in (by, factor) if name and name in levelled]
    if (count := prod(len(marginal.settings[name]) for name in shown)) > limits.MEANS:
        raise InputError(f"that is {count:,} means, and the limit is {limits.MEANS:,}")
    head = problem.names[: len(problem.design.names) + len(problem.model.scales)]
    rows = list((_means if factor in levelled else _slopes)(fit, marginal, factor, by, head))
    rows += _contrasts(marginal, rows)
    places, values, directions = zip(*rows, strict=True)
    told = marginal.estimable(np.array(directions))
    wanted = [(place, each) for place, each, ok in zip(places, values, told, strict=True) if ok]
    found = derive(fit, [(" ".join(filter(None, place)), each) for place, each in wanted])
    by_place = dict(zip(dict(wanted), found, strict=True))
    return Means(marginal, factor, by, by_place, [p for p in places if p not in by_place])


type Contrasted = tuple[
    Place, BothSides, Floats
]  # and the combination of coefficients that it needs


def _means(
    fit: Solved, marginal: Marginal, factor: str, by: str | None, head: Sequence[str]
) -> Iterator[Contrasted]:
    cells = marginal.cells(marginal.crossed([by, factor] if by else [factor]))
    labels = product(_labels(marginal, by), _labels(marginal, factor))
    places = (Place(Measure.MEAN, *pair) for pair in labels)
    values = values_of(fit, head, lambda draws: marginal.means(cells, draws))
    return zip(places, values, cells.matrix, strict=True)


def _slopes(
    fit: Solved, marginal: Marginal, name: str, by: str | None, head: Sequence[str]
) -> Iterator[Contrasted]:
    """Over the rows of each level of `by`; or, at the values given for it, over all the rows."""
    if several := [n for n, each in marginal.at.items() if len(each) > 1 and n != by]:
        raise InputError(f"a slope takes one value of {several[0]}, or several with {option('by')}")
    typical = np.median(fit.draws.pooled[:, : len(head)], axis=0)[None]
    for code, setting in enumerate(marginal.settings[by] if by else [Setting("", None)]):
        rows, held = np.arange(len(marginal.frame)), marginal
        if by and by in marginal.at:
            held = Marginal(marginal.problem, {**marginal.at, by: [setting]})
        elif by:
            rows = np.flatnonzero(marginal.codes(by) == code)
        slope, direction = held.slope(name, rows, typical)
        (values,) = values_of(fit, head, lambda draws, slope=slope: slope(draws)[:, None])  # type: ignore[misc]
        yield Place(Measure.SLOPE, "", setting.label), values, direction


def _contrasts(marginal: Marginal, rows: Sequence[Contrasted]) -> list[Contrasted]:
    family, measures = marginal.problem.model.family, [Measure.DIFFERENCE]
    if rows[0][0].measure is Measure.MEAN and family.support is not Support.RANKS:
        measures += [Measure.RATIO] * (family.link is not IDENTITY or bool(marginal.inverse))
        measures += [Measure.ODDS_RATIO] * (family.ratio == "odds ratio")
    within: dict[str, list[Contrasted]] = {}
    for row in rows:
        within.setdefault(row[0].by, []).append(row)
    pairs = [
        p for each in within.values() if len(each) <= MOST_PAIRED for p in combinations(each, 2)
    ]
    return [
        (
            Place(measure, first.by, first.level, second.level),
            one.combined(CONTRASTS[measure], other),
            # The contrast that undoes the link needs the cells' difference; any other, both cells.
            this - that if measure is measures[-1] else this + np.pi * that,
        )
        for measure in measures * (len(pairs) <= limits.MEANS)
        for (first, one, this), (second, other, that) in pairs
    ]


def _labels(marginal: Marginal, name: str | None) -> list[str]:
    return [setting.label for setting in marginal.settings[name]] if name else [""]


def _predictor(problem: Regression, name: str, offsets: bool = False) -> str:
    known = problem.design.covariates if offsets else problem.design.predictors
    if name not in known and any(fold(name) == fold(g.name) for g in problem.model.groups):
        raise InputError(f"{name} is a grouping, not a predictor; predict gives each group's mean")
    if not known:
        raise InputError("the formula has no predictor")
    return find("predictor", name, known)


def _settings(usual: Marginal, name: str, values: object) -> list[Setting]:
    """One value, several, or text with commas between them."""
    levels = {level.label: level for level in usual.factors.get(name, ())}
    listed = isinstance(values, str) and values not in levels
    texts = [str(v).strip() for v in (str(values).split(",") if listed else np.ravel(values))]  # type: ignore[call-overload]
    if name in usual.labelled:
        known = tuple(levels)
        chosen = (named(text, known) or find(f"level of {name!r}", text, known) for text in texts)
        return [levels[label] for label in dict.fromkeys(chosen)]
    try:
        numbers = dict.fromkeys(map(float, texts))
    except ValueError:
        numbers = {}
    if not numbers or not all(map(isfinite, numbers)):
        raise InputError(f"{option('at')} needs numbers for {name}, such as 1.5 or 1,2,4")
    return list(map(Setting.of, numbers))
