"""Predictive checks of a user's model, by PyMC's own simulation of it."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats, some_rows
from bayescheck.models.program import ProgramModel
from bayescheck.problems.base import Problem
from bayescheck.workflow.checks.statistics import (
    MOST_ROWS,
    REPLICATES,
    Aspect,
    Comparison,
    distribution_check,
)

if TYPE_CHECKING:
    import pymc as pm

SIZES = range(5, 200_001)  # of an observed array that is checked
MOST_ARRAYS = 3


def program_checks(problem: Problem, draws: Floats, rng: np.random.Generator) -> list[Comparison]:
    """For each observed array, whether the model reproduces the distribution of its values."""
    from pymc.exceptions import TruncationError
    from pymc.pytensorf import compile

    program = problem.model
    assert isinstance(program, ProgramModel)
    model, layout = program.given, program.layout
    observed = [v for v in model.observed_RVs if _array_name(v) not in program.hints.unchecked]
    observed = [v for v in observed if program.observations(v).size in SIZES][:MOST_ARRAYS]
    inputs = _inputs(model, observed, layout.columns)
    if not observed or inputs is None or model.potentials:
        return []
    seed = int(rng.integers(2**31))
    simulate = compile(inputs, observed, seed, mode="FAST_COMPILE", on_unused_input="ignore")

    def replicate(draw: Floats) -> list[Floats]:
        values = (layout.take(draw, v.name).reshape(program.shapes[v.name]) for v in inputs)
        return simulate(*(value.astype(v.dtype) for value, v in zip(values, inputs, strict=True)))

    try:
        replicates = list(map(replicate, draws[rng.integers(len(draws), size=REPLICATES // 2)]))
    # A custom distribution may have no way to be simulated, and a far tail may never be hit.
    except NotImplementedError, ValueError, TruncationError:
        return []
    checks = []
    for variable, simulated in zip(observed, zip(*replicates, strict=True), strict=True):
        name, data = _array_name(variable), program.observations(variable).ravel()
        rows = some_rows(len(data), rng, MOST_ROWS)
        replicated = np.array([values.ravel()[rows] for values in simulated], float)
        checks.append(distribution_check(Aspect.VALUES, data[rows], replicated, name))
        # Doubt about a fitted level and scale blurs that check, so look at the shape alone too.
        if (data % 1).any() and data[rows].std() > 0 and replicated.std(axis=1).all():
            pair = _standardised(data[rows]), _standardised(replicated)
            checks.append(distribution_check(Aspect.STANDARDISED, *pair, name))
    return checks


def _array_name(variable: Any) -> str:
    """A JAGS array may be made of several variables: y, y#1, y#2."""
    return re.sub(r"#\d+$", "", variable.name)


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def _inputs(
    model: pm.Model, observed: Sequence[Any], reported: Collection[str]
) -> list[Any] | None:
    """The reported variables that fix the observed ones' distribution, if they do."""
    from pytensor.graph.traversal import ancestors

    blockers = [model[name] for name in reported]
    reached = set(ancestors(observed, blockers=blockers))
    if any(variable in reached and variable.name not in reported for variable in model.free_RVs):
        return None
    return sorted(reached & set(blockers), key=lambda variable: variable.name)
