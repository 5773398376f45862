"""The groups of a varying intercept."""

from dataclasses import dataclass, field

import numpy as np

from bayescheck.arrays import Integers
from bayescheck.tables import Table
from bayescheck.tables.coding import recode
from bayescheck.tables.formula import Term


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of (1|g), or of (1|g:h): the combinations that occur."""

    name: str
    levels: tuple[str, ...]
    codes: Integers
    _columns: dict[str, tuple[str, ...]] = field(repr=False)  # each column's own levels
    _combinations: Integers = field(repr=False)  # for each group, its code in each column

    def apply(self, new: Table) -> Integers:
        """The codes of new rows, with -1 for a group that the fit did not see."""
        rows = zip(
            *(recode(new, *column).tolist() for column in self._columns.items()), strict=True
        )
        known = {tuple(group): code for code, group in enumerate(self._combinations.tolist())}
        return np.array([known.get(row, -1) for row in rows], np.intp)


def group_by(term: Term, table: Table) -> Grouping:
    labelled = {expression.columns[0]: table.labels(expression.columns[0]) for expression in term}
    codes = np.zeros(len(table), np.intp)
    for own, names in labelled.values():
        _, first, codes = np.unique(
            codes * len(names) + own, return_index=True, return_inverse=True
        )
    combinations = np.column_stack([own[first] for own, _ in labelled.values()])
    columns = {column: names for column, (_, names) in labelled.items()}
    levels = tuple(
        ":".join(names[code] for names, code in zip(columns.values(), group, strict=True))
        for group in combinations.tolist()
    )
    return Grouping(":".join(e.text for e in term), levels, codes, columns, combinations)
