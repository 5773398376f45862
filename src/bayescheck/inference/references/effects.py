"""What a reference keeps of thousands of group effects: their summaries, but not their points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import Estimate, sorted_quantiles, three_shares
from bayescheck.core.parallel import blocks, threaded

BATCHES = 64  # into which the points are cut, to measure their error


@dataclass(frozen=True, eq=False)
class ManyEffects:
    """Each is tested on two functions: its gap from `centres`, and the size of that gap."""

    names: tuple[str, ...]
    centres: Floats
    by_batch: Floats  # their means (batch, function, effect)
    variances: Floats  # (function, effect)
    quantiles: Floats  # (share, effect): the ends of the interval and the median

    @classmethod
    def of(cls, names: tuple[str, ...], values: Floats, level: float) -> Self:
        """From equally weighted values (point, effect), in the order of their replicates."""

        def piece(some: slice) -> tuple[Floats, ...]:
            rows = np.ascontiguousarray(values[:, some].T)
            centres = rows.mean(axis=1, dtype=float)
            means, variances = batch_means(rows, centres, BATCHES)
            return centres, means, variances, sorted_quantiles(np.sort(rows), three_shares(level))

        pieces = threaded(piece, blocks(len(names), limits.BLOCK_VALUES // len(values)))
        parts = (np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
        return cls(names, *parts)

    @property
    def errors(self) -> Floats:
        return self.by_batch.std(axis=0, ddof=1) / np.sqrt(len(self.by_batch))

    def estimates(self) -> dict[str, Estimate]:
        columns = (
            self.centres,
            np.sqrt(self.variances[0]),
            *self.quantiles,
            self.errors.max(axis=0),
        )
        rows = np.column_stack(columns).tolist()
        return {name: Estimate(*row) for name, row in zip(self.names, rows, strict=True)}


def batch_means(rows: Floats, centres: Floats, batches: int) -> tuple[Floats, Floats]:
    """Of both functions of values (effect, point): the mean of each batch, and the variance."""
    gaps = (rows - centres[:, None]).reshape(len(rows), batches, -1)
    means = np.stack([gaps.mean(axis=2).T, np.abs(gaps).mean(axis=2).T], axis=1)
    squares = np.vecdot(gaps, gaps).mean(axis=1) / gaps.shape[2]
    return means, squares - means.mean(axis=0) ** 2
