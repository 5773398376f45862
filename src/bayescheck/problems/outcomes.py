"""A response and its column of sizes, read as a family's support requires."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.text import counted
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.models.coefficients import cholesky
from bayescheck.models.families.base import Family, Outcome, Support, Typical
from bayescheck.problems.inputs import read_successes

# The options that go with each support. The first names the column of sizes.
OPTIONS = {
    Support.REAL: ("known_sd", "correlation"),
    Support.POSITIVE: (),
    Support.COUNTS: ("exposure",),
    Support.SUCCESSES: ("trials", "success", "link"),
}


class Response(NamedTuple):
    outcome: Outcome
    subject: str
    facts: list[str]
    typical: Typical


def read_sizes(family: Family, table: Table, column: str | None) -> Floats:
    """Of fitted rows or of new ones."""
    if column is None:
        return np.ones(len(table))
    if family.support is Support.SUCCESSES:
        return table.counts(column)
    noun = "an exposure" if family.support is Support.COUNTS else "a standard deviation"
    table.require((sizes := table.numbers(column)) > 0, column, f"{noun} must be positive")
    return sizes


def read_response(
    family: Family,
    design: Design,
    sizes: str | None,
    success: str | None,
    correlation: ArrayLike | None,
) -> Response:
    table, subject, column = design.table, design.response, design.response_column
    facts = [f"The outcome is {subject}."]
    if family.support is Support.REAL:
        return _real(family, design, sizes, correlation, facts)
    if family.support is Support.POSITIVE:
        outcome = Outcome(subject, design.response_values(), np.ones(len(table)))
        rule = f"a {family.name} outcome must be above 0; the normal family takes any number"
        table.require(outcome.y > 0, column or table.columns[0], rule)
    elif column is None:
        noun = "counts" if family.support is Support.COUNTS else "a logistic outcome"
        raise InputError(f"{noun} must be a column, and {subject} is not")
    elif family.support is Support.COUNTS:
        outcome = Outcome(subject := column, table.counts(column), read_sizes(family, table, sizes))
        facts = [f"Counts are in column {column!r}: {counted(outcome.y.sum(), 'event')} in all."]
        facts += [f"Rates are per unit of the exposure in column {sizes!r}."] * bool(sizes)
    else:
        outcome, subject, facts = read_successes(table, column, sizes, success)
        outcome = Outcome(column, outcome.y.astype(float), np.array(outcome.size))
    return Response(outcome, subject, facts, family.typical(outcome))


def _real(
    family: Family, design: Design, sds: str | None, correlation: ArrayLike | None, facts: list[str]
) -> Response:
    y, table = design.response_values(), design.table
    outcome = Outcome(design.response, y, read_sizes(family, table, sds))
    # A line through the origin has to span the outcome's whole size, not just its spread.
    unit = float(y.std() if design.has_intercept else np.sqrt(np.mean(y**2)))
    if sds is None:
        unit = unit if unit > 1e-14 * abs(y[0]) else float(abs(y[0])) or 1.0
        information = len(y) / unit**2
    else:
        facts.append(f"Column {sds!r} holds each row's known standard deviation.")
        unit, information = max(unit, float(np.median(outcome.size))), (outcome.size**-2).sum()
    if correlation is not None:
        if design.groups or table.rows_dropped:
            raise InputError("a correlation matrix needs complete rows, and no (1|group)")
        outcome = replace(
            outcome, correlation_root=cholesky(correlation, len(y), "the correlation matrix")
        )
        if not np.allclose(np.diag(correlation), 1):
            raise InputError("a correlation matrix has ones on its diagonal")
        facts.append("The errors have a known correlation matrix.")
    return Response(outcome, design.response, facts, Typical(float(y.mean()), unit, information))
