"""How a formula's terms become columns: treatment coding, with no redundant column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.text import listed
from bayescheck.data import Table
from bayescheck.data.expressions import Expression, State
from bayescheck.data.formula import Term
from bayescheck.data.grouping import Grouping, Levels


class Part(NamedTuple):
    """One factor of a design column: a level's indicator, or a column of a numeric factor."""

    expression: Expression
    place: int


type Product = tuple[Part, ...]
type Places = dict[Expression, range]  # the design columns are all products of one place from each


class Varying(NamedTuple):
    """A grouping, and the columns whose effects vary by it: a coding for each correlated set."""

    grouping: Grouping
    sets: tuple[Coding, ...]


@dataclass(frozen=True)
class Coding:
    """All that was learnt from the fitted rows, to code any rows the same way."""

    response: Expression
    levels: Mapping[Expression, Levels]
    products: Sequence[Product]  # one for each column; the intercept is the empty one
    names: tuple[str, ...]
    terms: Mapping[str, tuple[int, ...]]  # each term's columns
    varying: tuple[Varying, ...] = ()
    offsets: tuple[Expression, ...] = ()
    states: dict[str, State] = field(default_factory=dict)

    @classmethod
    def of_intercept(cls, response: Expression) -> Self:
        return cls(response, {}, [()], ("Intercept",), {"Intercept": (0,)})

    def column(self, place: int) -> Coding:
        """The coding of one column alone."""
        product, name = self.products[place], self.names[place]
        levels = {e: self.levels[e] for e, _ in product if e in self.levels}
        return Coding(self.response, levels, [product], (name,), {name: (0,)})

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(e for product in self.products for e, _ in product))

    def matrix(self, table: Table) -> Floats:
        """Column-major, and filled in place so that the data is copied once."""
        matrix = np.empty((len(table), len(self.products)), order="F")
        last_use = {e: j for j, product in enumerate(self.products) for e, _ in product}
        values: dict[Expression, Floats | Integers] = {}
        for j, product in enumerate(self.products):
            if not product:
                matrix[:, j] = 1
            for order, (expression, place) in enumerate(product):
                if expression not in values:
                    values[expression] = self._values(expression, table)
                value = values[expression] if last_use[expression] > j else values.pop(expression)
                factor = value == place if expression in self.levels else value[:, place]
                with np.errstate(all="ignore"):
                    matrix[:, j] = matrix[:, j] * factor if order else factor
            if len(product) > 1:
                column = product[0].expression.columns[0]
                table.require(np.isfinite(matrix[:, j]), column, "too large for an interaction")
        return matrix

    def offset(self, table: Table) -> Floats:
        each = (offset.evaluate(table, self.states) for offset in self.offsets)
        return sum(each, np.broadcast_to(0.0, len(table)))

    def _values(self, expression: Expression, table: Table) -> Floats | Integers:
        if expression not in self.levels:
            values = expression.evaluate(table, self.states)
            return values if values.ndim == 2 else values[:, None]
        if expression.is_logical:
            return expression.evaluate(table, self.states)
        column, known = expression.columns[0], self.levels[expression].names
        codes = self.levels[expression].codes(table, column)
        seen = listed(known, 8, repr)
        table.require(codes >= 0, column, f"not a level that the fit saw ({seen})")
        return codes


def spans_of(
    terms: Sequence[Term], widths: Mapping[Expression, int], factors: set[Expression]
) -> Iterator[tuple[Term, Places]]:
    """Each term's columns, leaving out what earlier terms span.

    With all its levels a factor spans two pieces, the constant and its contrasts. So a term spans
    one piece for each subset of its factors. It keeps the new pieces, and two that differ by one
    factor are joined again by giving that factor its baseline back.
    """
    spanned: set[frozenset[Expression]] = set()
    for term in terms:
        numeric = frozenset(term) - factors
        categorical = [expression for expression in term if expression in factors]
        pieces: list[dict[Expression, int]] = []  # each factor's first level: 0, or 1 for contrasts
        for size in range(len(categorical) + 1):
            for subset in combinations(categorical, size):
                if numeric.union(subset) not in spanned:
                    spanned.add(numeric.union(subset))
                    pieces.append(_join(dict.fromkeys(subset, 1), pieces))
        for piece in pieces:
            used = (e for e in term if e in numeric or e in piece)
            yield term, {e: range(piece.get(e, 0), widths[e]) for e in used}


def _join(
    piece: dict[Expression, int], pieces: list[dict[Expression, int]]
) -> dict[Expression, int]:
    """Absorb from `pieces` each one that is this piece less one factor's contrasts."""
    for factor, first in piece.items():
        rest = {other: start for other, start in piece.items() if other != factor}
        if first and rest in pieces:
            pieces.remove(rest)
            return _join(piece | {factor: 0}, pieces)
    return piece


def margins(products: Sequence[Product], factors: set[Expression]) -> tuple[tuple[int, ...], ...]:
    """For each column, the other columns that divide it: x and z for x:z, x for I(x**2)."""
    powers: list[dict[tuple[str, int], float]] = []
    holders: dict[tuple[str, int], list[int]] = {}
    for j, product in enumerate(products):
        powers.append({})
        for expression, place in product:
            base, exponent = (expression.key, 1) if expression in factors else expression.power
            powers[j][base, place] = powers[j].get((base, place), 0) + exponent
            holders.setdefault((base, place), []).append(j)

    def divides(lower: int, j: int) -> bool:
        inside = all(powers[j].get(base, 0) >= k > 0 for base, k in powers[lower].items())
        return inside and powers[lower] != powers[j]

    return tuple(
        tuple(sorted({i for base in powers[j] for i in holders[base] if divides(i, j)}))
        for j in range(len(products))
    )
