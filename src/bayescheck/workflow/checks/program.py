"""Predictive checks of a user's model, by PyMC's own simulation of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import CannotSimulateError
from bayescheck.models.hints import Observation
from bayescheck.problems.program import Program
from bayescheck.workflow.checks.axes import MOST_AXES, Axes, Pair
from bayescheck.workflow.checks.statistics import (
    ROW_REPLICATES,
    Aspect,
    Comparison,
    Hindrance,
    distribution_check,
)
from bayescheck.workflow.programs.joint import JointDensity

FEWEST_VALUES = 5  # of an observed array that is checked
MOST_VALUES = 5000  # that are looked at; these need not be independent, so all replicates are made
MOST_ARRAYS = 3


def program_checks(
    problem: Program, joint: JointDensity, table: pd.DataFrame, rng: np.random.Generator
) -> list[Comparison]:
    """Of the largest observed arrays: their distributions, and their course along the data."""
    program, checks = joint.program, []
    table = table.iloc[rng.integers(len(table), size=ROW_REPLICATES)]
    arrays = sorted(program.arrays.items(), key=lambda pair: -sum(p.values.size for p in pair[1]))
    # A user's potential may be a part of the likelihood that the variables know nothing of.
    hidden = bool(program.given.potentials) and not program.hints.listing
    for array, parts in arrays[:MOST_ARRAYS]:
        try:
            if hidden or array in program.hints.unchecked:
                raise CannotSimulateError(array)
            own = _checks(joint, parts, table, problem.predictors(array), rng)
        except CannotSimulateError:
            own = [Comparison.not_made(Aspect.VALUES, Hindrance.NO_SIMULATION)]
        checks += [replace(check, details=check.details | {"array": array}) for check in own]
    return checks


def _checks(
    joint: JointDensity,
    parts: Sequence[Observation],
    table: pd.DataFrame,
    vectors: dict[str, Floats],
    rng: np.random.Generator,
) -> list[Comparison]:
    positions = np.concatenate([part.positions.ravel() for part in parts])
    if len(positions) < FEWEST_VALUES:
        return [Comparison.not_made(Aspect.VALUES, Hindrance.FEW_VALUES)]
    some = rng.permutation(len(positions))[:MOST_VALUES]
    replicated = joint.simulate(parts, table, rng)[:, some]
    data = np.concatenate([part.values.ravel() for part in parts])[None, some]
    if any(part.window is not None for part in parts):
        data = joint.impute(parts, table, rng)[:, some]
    if not np.isfinite(replicated).all():
        raise CannotSimulateError(parts[0].array)
    checks = [distribution_check(Aspect.VALUES, data, replicated, rng)]
    # Doubt about a fitted level and scale blurs that check, so look at the shape alone too.
    if (data % 1).any() and data.std(axis=1).all() and replicated.std(axis=1).all():
        pair = _standardised(data), _standardised(replicated)
        checks.append(distribution_check(Aspect.STANDARDISED, *pair, rng))
    along = ((name, x[positions[some]]) for name, x in islice(vectors.items(), MOST_AXES))
    axes = Axes({name: x for name, x in along if np.isfinite(x).all()}, np.ones(len(some)), rng)
    if axes.bins:
        scores = _normal_scores(data, replicated)
        checks += axes.check(Aspect.MEAN, scores, scores)
        checks += axes.spread(scores) if (replicated % 1).any() else []
    return checks


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def _normal_scores(data: Floats, replicated: Floats) -> Pair:
    """From each value's rank among its own replicates, which suits any distribution."""
    from scipy.stats import rankdata

    def scores(ranks: Floats) -> Floats:
        return special.ndtri(ranks / (len(replicated) + 1))

    seen = [
        (replicated < row).sum(axis=0) + (replicated == row).sum(axis=0) / 2 for row in data[:20]
    ]
    return scores(np.array(seen) + 0.5), scores(rankdata(replicated, axis=0))
