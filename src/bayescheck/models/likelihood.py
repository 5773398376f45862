"""The fast likelihood of an outcome: its rows are sorted by kind, and each kind has its own term.

With f the density and S the chance of exceeding a value, a row that is seen exactly gives log f(y).
One that is still running gives log S(y), and one that lies in an interval log(S(y) − S(upper)). A
row that entered late has log S(entry) taken away. Each counts as many times as its weight.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Rows
from bayescheck.models.families.base import Family, RowTerm
from bayescheck.models.outcome import Outcome

LEAST_INFORMATION = 1e-8  # of a row, within one width of its family


@dataclass(frozen=True)
class Running(RowTerm):
    family: Family

    def width(self, **scales: Floats) -> Floats | float:
        return self.family.width(**scales)

    def kernel(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.family.logsf(eta, y, size, **scales)


class Bracketed(Running):
    """The upper ends stand in the place of the sizes."""

    def kernel(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.family.log_between(eta, y, size, **scales)


class Piece(NamedTuple):
    """Some rows of one kind."""

    term: RowTerm
    rows: Rows
    y: Floats
    size: Floats
    weights: Floats | None

    def part(self, some: slice) -> Piece:
        """Whose `rows` are still those of the whole."""
        weights = None if self.weights is None else self.weights[some]
        return self._replace(y=self.y[some], size=self.size[some], weights=weights)

    def by_row(self, function: str, eta: Floats, scales: dict[str, Floats]) -> Floats:
        values = getattr(self.term, function)(eta, self.y, self.size, **scales)
        return values if self.weights is None else values * self.weights

    def total(self, eta: Floats, scales: dict[str, Floats]) -> Floats:
        if self.weights is None:
            return self.term.total(eta, self.y, self.size, **scales)
        return self.term.kernel(eta, self.y, self.size, **scales) @ self.weights


def _pieces(family: Family, outcome: Outcome) -> Iterator[Piece]:
    def piece(term: RowTerm, held: Booleans, y: Floats, size: Floats, sign: int = 1) -> Piece:
        rows = slice(None) if held.all() else np.flatnonzero(held)
        weights = np.ones(len(y)) if outcome.weights is None and sign < 0 else outcome.weights
        return Piece(
            term, rows, y[rows], size[rows], None if weights is None else sign * weights[rows]
        )

    y, size = outcome.y, outcome.size
    yield piece(family, outcome.exact, y, size)
    if outcome.censored is not None:
        closed = np.isfinite(ends := outcome.ends)
        yield piece(Running(family), ~closed & (y > 0), y, size)
        yield piece(Bracketed(family), closed & outcome.censored, y, ends)
    if outcome.entry is not None:
        yield piece(Running(family), outcome.entry > 0, outcome.entry, size, -1)


class Likelihood:
    """Its functions take the linear predictor (point, row) and the family's scales by name."""

    def __init__(self, family: Family, outcome: Outcome) -> None:
        self.family, self.pieces = family, [p for p in _pieces(family, outcome) if len(p.y)]
        self.kernel, self.score, self.weight = map(self._by_row, ("kernel", "score", "weight"))

    def _by_row(self, function: str) -> Callable[..., Floats]:
        def added(eta: Floats, **scales: Floats) -> Floats:
            if len(self.pieces) == 1 and isinstance(self.pieces[0].rows, slice):
                return self.pieces[0].by_row(function, eta, scales)
            values = np.zeros(np.broadcast_shapes(eta.shape, *(s.shape for s in scales.values())))
            for piece in self.pieces:
                values[:, piece.rows] += piece.by_row(function, eta[:, piece.rows], scales)
            return values

        return added

    def total(self, eta: Floats, **scales: Floats) -> Floats:
        terms = (piece.total(eta[:, piece.rows], scales) for piece in self.pieces)
        return sum(terms, np.zeros(len(eta)))

    def information(self, eta: Floats, **scales: Floats) -> Floats:
        """The precision of each row in a linearisation, which must be positive."""
        values = self._by_row("information")(eta, **scales)
        least = 0 if self.family.gaussian else LEAST_INFORMATION / self.family.width(**scales) ** 2
        return np.fmax(values, least)
