"""An ordinal outcome. Its order is given, or is the column's own: it is never the alphabet's."""

from collections.abc import Sequence

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option
from bayescheck.core.text import listed, quoted
from bayescheck.data import Table
from bayescheck.data.levels import are_numerals, named


def read_ranks(
    table: Table, column: str, order: str | Sequence[object] | None
) -> tuple[Floats, list[str]]:
    """Each row's place among the levels, and the levels, lowest first."""
    (codes, names), where = table.labels(column), f"{table.name}, column {column!r}"
    if len(names) > limits.ORDINAL_LEVELS:
        raise InputError(
            f"{where} has {len(names):,} levels, and an ordinal outcome may have "
            f"{limits.ORDINAL_LEVELS}"
        )
    if order is None and not (order := table.order(column)):
        if not (table.is_numeric(column) or are_numerals(names)):
            raise InputError(
                f"{where} holds {listed(names, 12, quoted)}; give them from lowest to highest, as "
                f"in {option('order', 'low,medium,high')}"
            )
        if table.is_numeric(column):
            table.numbers(column)  # which refuses a stray word
        order = sorted(names, key=float)
    given = order.split(",") if isinstance(order, str) else map(str, order)
    levels = [named(text, names) or text.strip() for text in given]
    if len(set(levels)) < len(levels) or "" in levels or len(levels) > limits.ORDINAL_LEVELS:
        most = limits.ORDINAL_LEVELS
        raise InputError(f"{option('order')} must name each level once, and at most {most}")
    table.require(np.isin(names, levels)[codes], column, f"which is not in {option('order')}")
    if len(names) < 2:
        raise InputError(f"{where} is {quoted(names[0])} in every row used")
    return np.array([levels.index(name) for name in names], float)[codes], levels
