"""Values that lie so far from the rest of a column that they may be codes, such as 9999."""

import re
from itertools import product

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.data.levels import number_label

MOST = 3  # different values at each end
SAMPLE = 2000
GAP = 10  # in ranges of the other values, for a value that does not look like a code
_CODE = re.compile(r"-(9|88|77)|-?(9[89]|99+[6-9]|888+|777+)(\.9+)?")


def far_values(values: Floats) -> list[float]:
    """The largest set of extreme values that a wide gap parts from the others."""
    distinct = _ends_and_sample(values)
    ends = sorted(product(range(MOST + 1), repeat=2), key=sum, reverse=True)
    for low, high in ends[:-1]:
        if low + high > len(distinct) - 2:
            continue
        below, rest, above = np.split(distinct, [low, len(distinct) - high])
        if _are_apart(-below[::-1], -rest[::-1], -1) and _are_apart(above, rest, 1):
            far = [*below.tolist(), *above.tolist()]
            count = np.count_nonzero((values < rest[0]) | (values > rest[-1]))
            if count <= (len(values) / 2 if all(map(_is_code, far)) else 1 + len(values) / 10):
                return far
    return []


def _ends_and_sample(values: Floats) -> Floats:
    """Sorted distinct values, with all those near each end, without sorting a large column."""
    sample = np.unique(values[:: 1 + len(values) // SAMPLE])
    edge = min(MOST, len(sample) - 1)
    ends = values[(values < sample[edge]) | (values > sample[-1 - edge])]
    return np.union1d(sample, pd.unique(ends))


def _are_apart(far: Floats, rest: Floats, sign: int) -> bool:
    """Whether the values above the rest are far from it. Both were multiplied by `sign`."""
    if not len(far):
        return True
    gap, span = far[0] - rest[-1], rest[-1] - rest[0]
    if all(_is_code(sign * value) for value in far.tolist()):
        only_negatives = sign < 0 and rest[-1] <= 0 < far[0] and len(rest) >= 10
        return bool(gap > span or only_negatives)
    # A long tail leaves wide gaps of itself, and shows in a range that is wide for its quartiles.
    lower, upper = np.quantile(rest, [0.25, 0.75])
    if rest[0] >= 0 and far[0] / rest[-1] < rest[-1] / lower:
        return False  # the gap is ordinary on the log scale
    tail = span / (2 * (upper - lower))
    return len(rest) >= 5 and bool(gap > GAP * span * max(1, tail))


def _is_code(value: float) -> bool:
    return _CODE.fullmatch(number_label(value)) is not None
