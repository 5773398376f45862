"""Arguments that may name a table's columns, hold the values themselves, or be bare totals."""

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core import limits
from bayescheck.core.errors import InputError, option, refuse
from bayescheck.core.text import counted
from bayescheck.data import Table, read_table
from bayescheck.models.outcome import Outcome
from bayescheck.problems.lifetimes import require_starts

type ColumnLike = str | ArrayLike | None


def gather(source: Any, **columns: ColumnLike) -> tuple[Table, dict[str, str]]:
    """The complete rows of the columns given, and each column's name by its role."""
    given = {role: column for role, column in columns.items() if column is not None}
    named = {role: column for role, column in given.items() if isinstance(column, str)}
    if source is None and named:
        raise InputError(f"{option(next(iter(named)))} names a column, so a table is needed too")
    if source is not None and len(named) < len(given):
        raise InputError("with a table, give columns by name")
    table = read_table(given if source is None else source)
    names = {role: table.resolve(named.get(role, role)) for role in given}
    if len(set(names.values())) < len(names):
        raise InputError(f"{' and '.join(map(option, names))} must name different columns")
    if "upper" in names:
        require_starts(table, names["waits"], names["upper"])
    needed = [name for role, name in names.items() if role != "upper"]
    return table.complete(needed, names.values()), names


def whole(value: float, name: str) -> float:
    if not (isfinite(value) and 0 <= value <= limits.COUNT and value == int(value)):
        raise InputError(
            f"{option(name)} is {value:g}; give a whole number from 0 to {limits.COUNT:g}"
        )
    return float(value)


def read_successes(
    table: Table, column: str, trials: str | None, success: str | None
) -> tuple[Outcome, str, list[str]]:
    """The outcome, what its chance is of, and how it was read."""
    if trials is None:
        values, level, sides = table.split(column, success, "a success")
        outcome = Outcome(column, values.view(np.uint8), np.broadcast_to(1.0, values.shape))
        fact = f"In column {column!r}, {level} counts as a success{sides}."
        return outcome, f"{column} = {level}", [fact, total_successes(outcome)]
    refuse(f"names a level, but with {option('trials')} the outcome is a count", success=success)
    if column == trials:
        raise InputError(f"the outcome and {option('trials')} must be different columns")
    outcome = Outcome(column, table.counts(column), table.counts(trials))
    rule = f"successes cannot exceed the trials in {trials!r}"
    table.require(outcome.y <= outcome.size, column, rule)
    fact = f"Column {column!r} counts the successes out of column {trials!r}."
    return outcome, column, [fact, total_successes(outcome)]


def total_successes(outcome: Outcome) -> str:
    successes = counted(outcome.total(outcome.y), "success", "successes")
    return f"In all, {successes} in {counted(outcome.total(outcome.size), 'trial')}."
