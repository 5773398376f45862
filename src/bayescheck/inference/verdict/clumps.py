"""Separate modes in the draws, which a table of means would hide."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats

MOST_EXAMINED = 200  # parameters, for separate modes
GAP = 10  # times the spacing of the percentiles on either side


class Clumps(NamedTuple):
    name: str
    shares: Sequence[float]
    ends: Sequence[Floats]  # between which 98% of each lies


def first_clumps(columns: Mapping[str, Floats], names: Sequence[str]) -> Clumps | None:
    """Of the first parameter whose draws fall into clumps."""
    for name in names[:MOST_EXAMINED]:
        draws = np.sort(columns[name], axis=None)
        places = np.arange(1, 100) * len(draws) // 100
        spacings = np.diff(draws[places])
        if len(draws) < 1000 or (draws[places] % 1 == 0).all():
            continue
        beside = np.maximum(
            np.r_[spacings[2:], np.inf, np.inf], np.r_[np.inf, np.inf, spacings[:-2]]
        )
        gaps = np.flatnonzero((spacings > GAP * beside) & (spacings > 0.05 * spacings.sum()))
        if not len(gaps):
            continue
        middles = (draws[places[gaps]] + draws[places[gaps + 1]]) / 2
        parts = [part for part in np.split(draws, np.searchsorted(draws, middles)) if len(part)]
        ends = [np.quantile(part, [0.01, 0.99]) for part in parts]
        return Clumps(name, [len(part) / len(draws) for part in parts], ends)
    return None
