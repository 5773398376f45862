"""The response of a model, row by row, with all that is known of how it was observed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers, Rows, some_rows

BY_ROW = ("y", "size", "censored", "upper", "entry", "weights")


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    y: Floats
    size: Floats
    censored: Booleans | None = None  # where the true value is only known to exceed y
    upper: Floats | None = None  # and to be at most this, which is infinite in the other rows
    entry: Floats | None = None  # a value at or below this would never have been seen
    weights: Floats | None = None  # the number of observations that each row stands for
    correlation_root: Floats | None = None  # the Cholesky factor of a known correlation

    def __getitem__(self, rows: Rows) -> Self:
        columns = {name: getattr(self, name) for name in BY_ROW}
        return replace(self, **{n: c[rows] for n, c in columns.items() if c is not None})

    @property
    def count(self) -> float:
        """Of observations."""
        return len(self.y) if self.weights is None else float(self.weights.sum())

    def total(self, values: Floats | Booleans) -> float:
        return float(np.sum(values) if self.weights is None else self.weights @ values)

    def mean(self, values: Floats | Booleans) -> float:
        return self.total(values) / self.count

    def sd(self, values: Floats) -> float:
        return self.mean((values - self.mean(values)) ** 2) ** 0.5

    def some_rows(self, rng: np.random.Generator, most: int) -> Integers:
        """Those of observations drawn at random, so that a weighty row comes more than once."""
        chosen = some_rows(int(self.count), rng, most)
        return (
            chosen if self.weights is None else self.weights.cumsum().searchsorted(chosen, "right")
        )

    @property
    def exact(self) -> Booleans:
        return np.ones(len(self.y), bool) if self.censored is None else ~self.censored

    @property
    def ends(self) -> Floats:
        """The most that each value can be."""
        return np.where(self.exact, self.y, np.inf if self.upper is None else self.upper)

    def unweighted(self) -> Self:
        """For rows that were drawn by `some_rows`, and so count once each."""
        return replace(self, weights=None)

    def distinct(self) -> Self:
        """With one row for those that are alike, weighted by their number."""
        columns = (getattr(self, name) for name in BY_ROW[:-1])
        rows = np.column_stack([column for column in columns if column is not None])
        _, firsts, kinds = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        return replace(self[firsts], weights=np.bincount(kinds, self.weights).astype(float))

    def recorded(self, values: Floats) -> Floats:
        """The `y` that other true values would have left, had each row been watched as it was.

        One that was still running is taken to have been watched until then, and one with an
        interval to have been inspected at its two ends.
        """
        if self.censored is None:
            return values
        ends, earliest = self.ends, 0.0 if self.entry is None else self.entry
        before = np.where(np.isfinite(ends), earliest, values)
        starts = np.select([values > ends, values > self.y], [ends, self.y], before)
        return np.where(self.censored, starts, values)

    def with_recorded(self, y: Floats) -> Self:
        """The whole outcome, from what `recorded` gives."""
        if self.censored is None:
            return replace(self, y=y)
        ends = self.ends
        inspected = self.censored & np.isfinite(ends)
        upper = np.select([~inspected | (y >= ends), y >= self.y], [np.inf, ends], self.y)
        censored = inspected | (self.censored & (y >= self.y))
        return replace(self, y=y, censored=censored, upper=None if self.upper is None else upper)
