"""What a reference keeps of thousands of group effects: their summaries, but not their points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import Estimate, three_shares
from bayescheck.core.parallel import blocks, threaded


@dataclass(frozen=True, eq=False)
class ManyEffects:
    """Each is tested on two functions: its gap from `centres`, and the size of that gap."""

    names: tuple[str, ...]
    centres: Floats
    by_replicate: Floats  # their expectations (replicate, function, effect)
    variances: Floats  # (function, effect)
    quantiles: Floats  # (effect, share), the ends of the interval and the median

    @classmethod
    def of(cls, names: tuple[str, ...], values: Floats, level: float) -> Self:
        """From equally weighted values (replicate, point, effect)."""

        def piece(some: slice) -> tuple[Floats, ...]:
            block = values[..., some].astype(float)
            both = functions(block, centres := block.mean(axis=(0, 1)))
            ends = np.quantile(
                block.reshape(-1, len(centres)).T.copy(), three_shares(level), axis=1
            )
            return centres, both.mean(axis=1), both.var(axis=(0, 1)), ends

        pieces = threaded(piece, blocks(len(names), limits.BLOCK_VALUES // values[..., 0].size))
        *parts, ends = (np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
        return cls(names, *parts, ends.T)

    @property
    def errors(self) -> Floats:
        return self.by_replicate.std(axis=0, ddof=1) / np.sqrt(len(self.by_replicate))

    def estimates(self) -> dict[str, Estimate]:
        columns = (
            self.centres,
            np.sqrt(self.variances[0]),
            *self.quantiles.T,
            self.errors.max(axis=0),
        )
        rows = np.column_stack(columns).tolist()
        return {name: Estimate(*row) for name, row in zip(self.names, rows, strict=True)}


def functions(values: Floats, centres: Floats) -> Floats:
    """Of values (..., effect), as an array (..., function, effect)."""
    gaps = values - centres
    return np.stack([gaps, np.abs(gaps)], axis=-2)
