"""A regression's group terms: their names, their priors, and what the data cannot tell of them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.distributions import LKJ, Beta, HalfNormal
from bayescheck.core.errors import InputError
from bayescheck.core.priors import Chosen, choose, choose_sd
from bayescheck.core.text import counted, listed
from bayescheck.data.design import Design, Groups
from bayescheck.models.coefficients import SLOPE_SD
from bayescheck.models.effects import Covariance, GroupTerm
from bayescheck.models.parameter import Parameter
from bayescheck.models.regression import RegressionModel
from bayescheck.models.standard import Standard, standardise
from bayescheck.problems.base import StatedPrior

FURTHEST = 1e5  # sds between a slope's predictor and 0


def _columns(design: Design) -> list[str]:
    return ["1" if name == "Intercept" else name for name in design.names]


def _sd(column: str, group: Groups) -> str:
    return f"sd({group.name})" if column == "1" else f"sd({column}|{group.name})"


def prior_names(groups: Sequence[Groups]) -> list[str]:
    """Those under which priors may be given."""
    names = [_sd(c, group) for group in groups for each in group.sets for c in _columns(each)]
    return names + [f"cor({g.name})" for g in groups if any(len(s.names) > 1 for s in g.sets)]


def group_term(
    group: Groups,
    given: Mapping[str, Any],
    unit: float,
    weights: Floats | None,
    saved: Iterator[Floats] | None,
) -> GroupTerm:
    """`saved` yields the bases of a saved run's priors."""
    covariances = [
        _covariance(standardise(each, weights), group, given, unit, saved) for each in group.sets
    ]
    return GroupTerm(group.name, group.levels, group.codes, group.matrix, covariances)


def _covariance(
    standard: Standard,
    group: Groups,
    given: Mapping[str, Any],
    unit: float,
    saved: Iterator[Floats] | None,
) -> Covariance:
    """The defaults are for centred columns, unless a given prior needs them as they are."""
    columns, identity = _columns(standard.design), np.eye(len(standard.scales))
    for column, distance in zip(columns, np.abs(standard.centres) / standard.scales, strict=True):
        if distance > FURTHEST and saved is None:
            raise InputError(
                f"{column} lies so far from 0 that its correlation with the intercept of "
                f"{group.name} is lost in rounding; write center({column})"
            )
    names, key = [_sd(column, group) for column in columns], f"cor({group.name})"
    basis, scales = standard.orthogonal(standard.from_user), SLOPE_SD * unit * standard.units
    basis[~_moved(basis)] = identity[~_moved(basis)]
    if key in given or any(name in given for name in np.compress(_moved(basis), names)):
        basis, scales = identity, np.linalg.norm(np.linalg.inv(basis) * scales, axis=1)
    defaults = (Chosen(HalfNormal(scale), True) for scale in scales.tolist())
    pairs = zip(names, defaults, strict=True)
    return Covariance(
        effects=[f"{column}|{group.name}" for column in columns],
        sds=[Parameter(name, choose_sd(given.get(name, own), name)) for name, own in pairs],
        correlations=[f"cor({a},{b}|{group.name})" for a, b in combinations(columns, 2)],
        lkj=choose(given.get(key, Chosen(LKJ(1), True)), key, [LKJ]),
        basis=basis if saved is None else next(saved, identity),
    )


def _moved(basis: Floats) -> Booleans:
    """The effects that a basis mixes with others."""
    return (np.abs(basis - np.eye(len(basis))) > 1e-12).any(axis=1)


def correlation_priors(model: RegressionModel) -> dict[str, Chosen[LKJ]]:
    return {f"cor({g.name})": c.lkj for g in model.groups for c in g.covariances if c.size > 1}


def stated_priors(model: RegressionModel) -> Iterator[StatedPrior]:
    """The numbers beside an LKJ prior are those of any one correlation."""
    for group in model.groups:
        for covariance in group.covariances:
            moved = _moved(covariance.basis)
            for sd, centred in zip(covariance.sds, moved.tolist(), strict=True):
                yield StatedPrior.of(sd.name + " (at the predictors' means)" * centred, sd.chosen)
            if covariance.size > 1:
                share: Beta = covariance.partials[0]
                name = f"cor({group.name})" + " (at the predictors' means)" * bool(moved.any())
                text, ends = str(covariance.lkj.prior), (2 * end - 1 for end in share.interval())
                yield StatedPrior(name, text, covariance.lkj.default, 0.0, 2 * share.sd, *ends)


def _term(group: Groups) -> str:
    """As a formula would spell it."""
    columns = [column for each in group.sets for column in _columns(each)]
    bars = "||" if len(group.sets) == len(columns) > 1 else "|"
    return f"({' + '.join(['0'] * ('1' not in columns) + columns)} {bars} {group.name})"


def refuse_hopeless(group: Groups) -> None:
    """A term of which the data could say nothing is a slip."""
    if len(group.levels) == 1:
        raise InputError(
            f"{_term(group)}: {group.name} is {group.levels[0]!r} in every row used, and one "
            "group cannot show how groups vary; leave the term out"
        )
    columns = [column for each in group.sets for column in _columns(each)]
    matrix, firsts = group.matrix, np.unique(group.codes, return_index=True)[1]
    varies = (matrix != matrix[firsts[group.codes]]).any(axis=0)
    fixed = [
        column for column, own in zip(columns, varies, strict=True) if not own and column != "1"
    ]
    if fixed and "1" in columns:
        raise InputError(
            f"{_term(group)}: {listed(fixed)} never varies within a group of {group.name}, so "
            "no group has a slope on it; keep it outside the brackets"
        )


def doubts(group: Groups, model: RegressionModel) -> Iterator[str]:
    effects, rows = len(group.levels) * group.matrix.shape[1], model.outcome.count
    estimated = model.family.gaussian and bool(model.scales)
    if effects > rows or (effects == rows and estimated):
        beside = "from sigma, or from one another" if estimated else "from one another"
        yield (
            f"{_term(group)} has {effects:,} effects for {counted(rows, 'row')}, too many for the "
            f"data to tell their sds {beside}: those lean on their priors."
        )
