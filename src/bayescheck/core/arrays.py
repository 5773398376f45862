"""Arrays: names for their types, the memory that they reuse, and choices of rows."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.intp]
type Booleans = NDArray[np.bool_]
type Rows = Integers | slice

# glibc gives freed memory back to the system, and fetching it again can take longer than the sums
# done in it. It keeps up to twice the largest block under 32 MB that was ever freed (mallopt(3)).
np.empty(2**25 - 2**16, np.uint8)


def some_rows(count: int, rng: np.random.Generator, most: int) -> Integers:
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def spaced[T: np.generic](rows: NDArray[T], most: int) -> NDArray[T]:
    """At most so many of the rows, as far apart as they can be."""
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False).astype(int)]
