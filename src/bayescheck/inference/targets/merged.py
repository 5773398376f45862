"""The likelihood of a regression without groups: in tiles, with like rows merged if they can be."""

from functools import cached_property

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks, threaded
from bayescheck.models.families.base import Family
from bayescheck.models.likelihood import Likelihood, Piece
from bayescheck.models.outcome import Outcome

TILE_ROWS = 1024


class MergedRows:
    def __init__(self, family: Family, outcome: Outcome, z: Floats) -> None:
        """`z` has any offset as a last column."""
        if (repeats := _repeats(z)) and (fewer := family.merged(outcome, repeats[1])):
            (family, outcome), z = fewer, z[repeats[0]]
        self.family, self.outcome, self.z = family, outcome, z

    def _extended(self, w: Floats) -> Floats:
        return np.hstack([w, np.ones((len(w), self.z.shape[1] - w.shape[1]))])

    @cached_property
    def _tiles(self) -> list[tuple[Floats, Piece]]:
        pieces = ((self.z[p.rows], p) for p in Likelihood(self.family, self.outcome).pieces)
        return [(z[some].T, p.part(some)) for z, p in pieces for some in blocks(len(z), TILE_ROWS)]

    def total(self, w: Floats, scales: dict[str, Floats]) -> Floats:
        @np.errstate(all="ignore")
        def at(points: slice) -> Floats:
            some, named = self._extended(w[points]), {n: s[points] for n, s in scales.items()}
            return sum(
                (tile.total(some @ z, named) for z, tile in self._tiles), np.zeros(len(some))
            )

        pieces = blocks(len(w), limits.TILE_VALUES // min(len(self.z), TILE_ROWS))
        return np.concatenate(threaded(at, pieces))

    def derivatives(self, w: Floats, scales: dict[str, Floats]) -> tuple[Floats, Floats]:
        """The gradient by w at each of some scales, and the negative Hessian at the first."""
        gradients, curvature = np.zeros((1, len(w))), np.zeros((len(w), len(w)))
        extended, first = self._extended(w[None]), {name: s[:1] for name, s in scales.items()}
        count = max(map(len, [extended, *scales.values()]))
        for z, tile in self._tiles:
            eta, z = extended @ z, z[: len(w)]
            gradients = gradients + tile.by_row("score", eta.repeat(count, axis=0), scales) @ z.T
            curvature += z * tile.by_row("weight", eta, first) @ z.T
        return gradients, curvature


def _repeats(z: Floats) -> tuple[Integers, Integers] | None:
    """A row of each kind, and each row's kind, if there are far fewer kinds than rows."""
    keys = z @ np.sqrt(np.arange(2, z.shape[1] + 2) + np.pi)
    if np.count_nonzero(np.diff(np.sort(keys))) >= len(z) // 2:
        return None
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    same = all(np.array_equal(z[rows], z[first[kinds[rows]]]) for rows in blocks(len(z), 2**14))
    return (first, kinds) if same else None
