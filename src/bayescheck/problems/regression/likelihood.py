"""The likelihood of a family that is not normal, summed over rows as fast as NumPy allows."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks, threaded
from bayescheck.problems.regression.family import Family, Model

# A tile of the linear predictor that stays in a core's own cache.
TILE_ROWS = 1024
TILE_CELLS = 2**16


class SmoothFamily(Family):
    """A family whose log likelihood is concave in the linear predictor."""

    merges: ClassVar[bool] = False  # rows with one predictor may be added together

    @abstractmethod
    def kernel(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """Each row's log likelihood, less terms that hold no parameter."""

    @abstractmethod
    def score(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """The kernel's derivative by eta."""

    @abstractmethod
    def weight(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """Minus its second derivative."""

    @abstractmethod
    def directions(self, y: Floats, size: Floats) -> Floats:
        """1 or -1 for a row whose likelihood rises for ever with eta or with -eta; else 0."""

    def total(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """The kernel summed over rows. A family may know a quicker way."""
        return self.kernel(eta, y, size, scales).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Rows:
    """A model's data, with identical rows merged where the family allows."""

    family: SmoothFamily
    z: Floats
    y: Floats
    size: Floats

    @cached_property
    def _tiles(self) -> list[tuple[Floats, Floats, Floats]]:
        return [(self.z[r].T, self.y[r], self.size[r]) for r in blocks(len(self.y), TILE_ROWS)]

    def total(self, w: Floats, scales: Floats) -> Floats:
        """The log likelihood at each row of w."""

        def piece(points: slice) -> Floats:
            own, own_scales = np.ascontiguousarray(w[points]), scales[points]
            with np.errstate(all="ignore"):
                terms = (self.family.total(own @ z, y, n, own_scales) for z, y, n in self._tiles)
                return sum(terms, np.zeros(len(own)))

        pieces = blocks(len(w), TILE_CELLS // min(len(self.y), TILE_ROWS))
        return np.concatenate(threaded(piece, pieces))

    def derivatives(self, w: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The gradient and the negative Hessian by w, at one point."""
        gradient, curvature = np.zeros(len(w)), np.zeros((len(w), len(w)))
        for z, y, size in self._tiles:
            arguments = w[None] @ z, y, size, scales[None]
            gradient += z @ self.family.score(*arguments)[0]
            curvature += z * self.family.weight(*arguments) @ z.T
        return gradient, curvature


def merge(family: SmoothFamily, model: Model) -> Rows:
    z, y, size = model.z, model.outcome.y, model.outcome.size
    if family.merges and (found := _repeats(z)):
        first, kind = found
        return Rows(family, z[first], np.bincount(kind, y), np.bincount(kind, size))
    return Rows(family, z, y, size)


def _repeats(z: Floats) -> tuple[Integers, Integers] | None:
    """A row of each kind, and each row's kind, if there are far fewer kinds than rows."""
    keys = z @ np.sqrt(np.arange(2, z.shape[1] + 2) + np.pi)
    if np.count_nonzero(np.diff(np.sort(keys))) >= len(z) // 2:
        return None
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    same = all(np.array_equal(z[rows], z[first[kind[rows]]]) for rows in blocks(len(z), 2**14))
    return (first, kind) if same else None
