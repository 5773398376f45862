"""The nodes of a model: the arrays that hold them, and the blocks that define them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.jags.distributions import CONSTRAINTS, JagsDistribution, distribution
from bayescheck.jags.syntax import Call, Relation

type Counters = dict[str, Integers]  # each loop counter's value in each row


@dataclass(eq=False)
class Array:
    """A named array, stored flat in row-major order. A scalar has shape (1,)."""

    name: str
    shape: tuple[int, ...]
    values: Floats  # NaN where not known
    known: Booleans = field(init=False)  # given as data, or computed from data alone
    defined: Booleans = field(init=False)  # on the left of some relation

    def __post_init__(self) -> None:
        self.known = ~np.isnan(self.values)
        self.defined = np.zeros_like(self.known)

    def fix(self, positions: Integers, values: Floats | float) -> None:
        self.values[positions], self.known[positions] = values, True

    def label(self, position: int) -> str:
        """An element as JAGS writes it."""
        return self.labels(np.array([position]))[0]

    def labels(self, positions: Integers) -> list[str]:
        if self.values.size == 1:
            return [self.name] * len(positions)
        indices = np.transpose(np.unravel_index(positions, self.shape)) + 1
        return [f"{self.name}[{','.join(map(str, index))}]" for index in indices.tolist()]


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one relation that become one tensor. A row is one turn of the loops around it."""

    relation: Relation
    counters: Counters
    array: Array
    positions: Integers  # rows, then the shape of what one row defines
    censor: Block | None = None  # the observed dinterval or dround of each row

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def elements(self) -> Integers:
        """The positions as a matrix with one row for each row."""
        return self.positions.reshape(len(self), -1)

    @property
    def call(self) -> Call:
        assert isinstance(self.relation.value, Call)
        return self.relation.value

    @property
    def family(self) -> JagsDistribution:
        return distribution(self.call)

    @property
    def observed(self) -> bool:
        return self.relation.stochastic and bool(self.array.known[self.positions.flat[0]])

    @property
    def free(self) -> bool:
        return self.relation.stochastic and not self.observed

    @property
    def is_constraint(self) -> bool:
        return self.relation.stochastic and self.call.name in CONSTRAINTS

    def take(self, rows: Integers | Booleans) -> Self:
        return replace(
            self,
            counters={name: values[rows] for name, values in self.counters.items()},
            positions=self.positions[rows],
            censor=self.censor.take(rows) if self.censor else None,
        )

    def split(self, keys: np.ndarray) -> list[Self]:
        return [self.take(rows) for rows in groups(keys)] if (keys != keys[0]).any() else [self]


def groups(keys: np.ndarray) -> list[Integers]:
    """The rows that share each distinct key, which may be a number or a row of numbers."""
    _, labels = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_inverse=True)
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
