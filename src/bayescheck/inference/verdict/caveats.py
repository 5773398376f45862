"""What the draws show that a table of means would hide."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import listed, significant

MOST_EXAMINED = 200  # parameters, for separate modes
GAP = 10  # times the spacing of the percentiles on either side


def undefined(shares: Mapping[str, float]) -> list[str]:
    """Of quantities that are NaN in some share of the draws."""
    parts = [
        f"{name} in {significant(100 * share, 2)}% of the draws" for name, share in shares.items()
    ]
    return [f"Undefined, and so not in the tables: {listed(parts)}."] if parts else []


def separate_modes(columns: Mapping[str, Floats], names: Sequence[str]) -> list[str]:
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
        clumps = [own for own in np.split(draws, np.searchsorted(draws, middles)) if len(own)]
        ends = [[significant(end, 4) for end in np.quantile(c, [0.01, 0.99])] for c in clumps]
        parts = [
            f"{len(clump) / len(draws):.0%} from {lower} to {upper}"
            for clump, (lower, upper) in zip(clumps, ends, strict=True)
        ]
        return [f"The posterior of {name} has separate modes: {listed(parts)}."]
    return []
