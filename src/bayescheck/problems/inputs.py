"""Arguments that may name a table's columns, hold the values themselves, or be bare totals."""

from math import isfinite
from typing import Any

from numpy.typing import ArrayLike

from bayescheck.core.errors import InputError
from bayescheck.data import Table, read_table

type Column = str | ArrayLike | None

LARGEST_COUNT = 1e12


def gather(source: Any, **columns: Column) -> tuple[Table, dict[str, str]]:
    """The complete rows of the columns given, and each column's name by its role."""
    given = {role: column for role, column in columns.items() if column is not None}
    named = {role: column for role, column in given.items() if isinstance(column, str)}
    if source is None and named:
        raise InputError(f"--{next(iter(named))} names a column, so a table is needed too")
    if source is not None and len(named) < len(given):
        raise InputError("with a table, give columns by name")
    table = read_table(given if source is None else source)
    names = {role: table.resolve(named.get(role, role)) for role in given}
    if len(set(names.values())) < len(names):
        raise InputError(f"--{' and --'.join(names)} must name different columns")
    return table.complete(names.values()), names


def whole(value: float, flag: str) -> float:
    if not (isfinite(value) and 0 <= value <= LARGEST_COUNT and value == int(value)):
        raise InputError(f"{flag} is {value:g}; give a whole number from 0 to {LARGEST_COUNT:g}")
    return float(value)


def refuse(reason: str, **arguments: object) -> None:
    """Raise if any of these arguments was given."""
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"--{name.strip('_').replace('_', '-')} {reason}")
