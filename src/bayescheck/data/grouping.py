"""The levels that a fit saw, and the groups of a group term."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Integers
from bayescheck.data import Table
from bayescheck.data.levels import likeness, merge


class Levels(NamedTuple):
    """A column's levels at the fit."""

    names: tuple[str, ...]
    spelled: bool  # whether they were text, in which 1.1 and 1.10 can be two labels

    def codes(self, table: Table, column: str) -> Integers:
        """Each row's place among these levels, or -1.

        Another spelling finds its level too, unless either table tells such spellings apart.
        """
        codes, names = table.labels(column, merged=False)
        exact = {name: place for place, name in enumerate(self.names)}
        is_text = table.is_text(column)
        if is_text and exact.keys() >= set(names):
            return np.array([exact[name] for name in names], np.intp)[codes]
        level = merge(names)
        key = likeness((*self.names, *names))
        keys = Counter(map(key, self.names))
        alike = {key(name): place for name, place in exact.items()}
        if not is_text:
            clear = np.array([keys[key(name)] < 2 for name in names])
            table.require(clear[codes], column, "a number that several levels spell; give its text")
        elif len(keys) < len(exact):
            alike = {}
        elif self.spelled:
            new = Counter(map(key, set(level.values())))
            alike = {key: place for key, place in alike.items() if new[key] == 1}
        places = [exact.get(name, alike.get(key(name), -1)) for name in names]
        return np.array(places, np.intp)[codes]


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of (1|g), or of (1|g:h): the combinations that occur."""

    name: str
    columns: Mapping[str, Levels]
    combinations: Sequence[Sequence[int]]  # for each group, its code in each column

    @cached_property
    def levels(self) -> tuple[str, ...]:
        names = [levels.names for levels in self.columns.values()]
        return tuple(
            ":".join(labels[code] for labels, code in zip(names, group, strict=True))
            for group in self.combinations
        )

    def codes(self, table: Table) -> Integers:
        """Each row's group, with -1 for one that the fit did not see."""
        rows = [levels.codes(table, column) for column, levels in self.columns.items()]
        if len(rows) == 1:
            return rows[0]
        known = pd.MultiIndex.from_arrays(list(np.transpose(self.combinations)))
        return known.get_indexer(pd.MultiIndex.from_arrays(rows))


def group_by(name: str, columns: Sequence[str], table: Table) -> tuple[Grouping, Integers]:
    """The grouping, and each row's group."""
    labelled = {column: table.labels(column) for column in columns}
    codes = np.zeros(len(table), np.intp)
    for places, names in labelled.values():
        _, first, codes = np.unique(
            codes * len(names) + places, return_index=True, return_inverse=True
        )
    combinations = np.column_stack([places[first] for places, _ in labelled.values()]).tolist()
    known = {c: Levels(names, table.is_text(c)) for c, (_, names) in labelled.items()}
    return Grouping(name, known, combinations), codes
