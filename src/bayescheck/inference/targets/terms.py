"""A regression's group terms as matrices, and which of them are nested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.effects import GroupTerm


def totals_by(codes: Integers) -> Callable[[Floats], Floats]:
    """A function that sums along the last axis, by group."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    firsts, ordered = sizes.cumsum() - sizes, bool((np.diff(codes) >= 0).all())

    def totals(values: Floats) -> Floats:
        values = values if ordered else values.take(order, axis=-1, mode="clip")
        return values if len(sizes) == len(codes) else np.add.reduceat(values, firsts, axis=-1)

    return totals


def by_effect(values: Floats, codes: Integers, groups: int) -> sparse.csr_array:
    """The matrix (effect and group, row) that has each row's `values` at its own group."""
    size, rows = values.shape
    places = (np.arange(size) * groups + codes[:, None]).ravel()
    entries = values.T.ravel(), places, np.arange(rows + 1) * size
    return sparse.csc_array(entries, (size * groups, rows)).tocsr()


@dataclass(frozen=True, eq=False)
class ReMat:
    """One grouping's part of Z, under the name that MixedModels.jl gives it.

    Effects are arrays (..., effect, group) in their priors' basis, from which `to_user` leads.
    """

    codes: Integers
    z: Floats  # (effect, row)
    groups: int
    to_user: Floats

    @classmethod
    def of(cls, term: GroupTerm) -> Self:
        to_user = block_diag(*(covariance.to_user for covariance in term.covariances))
        return cls(term.codes, to_user.T @ term.matrix.T, len(term.levels), to_user)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.z), self.groups

    @property
    def size(self) -> int:
        return len(self.z) * self.groups

    @cached_property
    def sums(self) -> sparse.csr_array:
        """Z', with a row for each effect of each group."""
        return by_effect(self.z, self.codes, self.groups)

    @cached_property
    def _ones(self) -> list[bool]:
        return (self.z == 1).all(axis=1).tolist()

    def add(self, eta: Floats, effects: Floats) -> Floats:
        """eta + Z b."""
        for effect, z, ones in zip(np.moveaxis(effects, -2, 0), self.z, self._ones, strict=True):
            part = effect.take(self.codes, axis=-1, mode="clip")
            eta = np.add(part if ones else np.multiply(part, z, out=part), eta, out=part)
        return eta

    def gathered(self, by_row: Floats) -> Floats:
        """Z' times each of some vectors."""
        return (self.sums @ by_row.T).T.reshape(len(by_row), *self.shape)

    def parents(self, above: ReMat) -> Integers | None:
        """The group that holds each of these, if this grouping is nested in that."""
        parents = np.empty(self.groups, np.intp)
        parents[self.codes] = above.codes
        return parents if np.array_equal(parents[self.codes], above.codes) else None


def nested_chain(terms: Sequence[ReMat], small: int = limits.SMALL_GROUPING) -> list[int]:
    """The grouping with most effects, and each that holds the one before, unless it is small."""
    chain = [max(range(len(terms)), key=lambda index: terms[index].size)]
    for index in sorted(range(len(terms)), key=lambda index: -terms[index].groups):
        eligible = index != chain[0] and terms[index].size > small
        if eligible and terms[chain[-1]].parents(terms[index]) is not None:
            chain.append(index)
    return chain


def in_parts(terms: Sequence[ReMat]) -> list[tuple[int, ...]]:
    """The groupings of each part of a crossed design: one nested chain, and all the small ones."""
    by_size = sorted(range(len(terms)), key=lambda index: terms[index].size)
    totals = accumulate(terms[index].size for index in by_size)
    few = sum(total <= limits.SWEPT_UNKNOWNS / 4 for total in totals)
    small, left, parts = by_size[:few], by_size[few:], []
    while left:
        chain = [left[index] for index in nested_chain([terms[index] for index in left])]
        parts.append(tuple(sorted([*small, *chain])))
        left = [index for index in left if index not in chain]
    return parts
