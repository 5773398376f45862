"""A polynomial that stands in for a log likelihood about its peak, where the rows are many.

Each derivative is a sum over n rows, and a posterior sd is of the order 1/√n. So the Taylor term of
degree k is of the order n^(1 − k/2), and a few hundred sums over the rows fix the likelihood across
the posterior, where sampling and integrating would take ten thousand.

Few rows may bear on some coefficient, so the error is measured. With e the least-squares residuals
and h the leverages, the fit to all the other points misses each by e / (1 − h).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.linalg import solve_triangular

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks
from bayescheck.inference.density import Mode

ACCURACY = 0.005  # of the log density, at the worst point: half of what the audit allows
BEYOND = 2.5  # sds past the radius of a typical draw, which leave out under 1 draw in 2,000
DEGREES = range(2, 7)  # the first is cheap, and shows whether the others are worth trying
BEST_GAIN = 40  # by which one more degree divides a large error
FLOPS = 40  # of a least-squares fit, that cost as much as one row


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Outside the unit ball of `(point - centre) @ to_ball`, it is the `exact` function."""

    exact: Callable[[Floats], Floats]
    centre: Floats
    to_ball: Floats
    factors: Integers
    coefficients: Floats

    def __call__(self, points: Floats) -> Floats:
        z, values = (points - self.centre) @ self.to_ball, np.empty(len(points))
        inside = np.flatnonzero(near := np.vecdot(z, z) <= 1)
        for rows in blocks(len(inside), limits.TILE_VALUES // len(self.factors)):
            values[inside[rows]] = _monomials(z[inside[rows]], self.factors) @ self.coefficients
        if not near.all():
            values[~near] = self.exact(points[~near])
        return values


@np.errstate(all="ignore")
def surrogate(exact: Callable[[Floats], Floats], mode: Mode, cost: int) -> Surrogate | None:
    """Of the lowest degree that is accurate; None if each that would repay its `cost` is not."""
    size, rng = len(mode.point), np.random.default_rng(0)
    from_ball = (np.sqrt(size) + BEYOND) * mode.root
    counts = {degree: 40 + 3 * comb(size + degree, degree) // 2 for degree in DEGREES}
    degrees = [k for k, n in counts.items() if n + n**3 / FLOPS / cost <= limits.SURROGATE_POINTS]
    z, values = np.empty((0, size)), np.empty(0)
    for degree in degrees if len(degrees) > 1 else ():
        fresh = _in_ball(counts[degree] - len(z), size, rng)
        z, values = np.vstack([z, fresh]), np.append(values, exact(mode.point + fresh @ from_ball))
        factors = np.array(list(combinations_with_replacement(range(size + 1), degree)))
        q, r = np.linalg.qr(_monomials(z, factors))
        error = np.abs((values - q @ (values @ q)) / (1 - np.vecdot(q, q))).max()
        if error <= ACCURACY:
            coefficients = solve_triangular(r, values @ q)
            return Surrogate(exact, mode.point, np.linalg.inv(from_ball), factors, coefficients)
        if not error <= ACCURACY * BEST_GAIN ** (degrees[-1] - degree):
            break
    return None


def _in_ball(count: int, size: int, rng: np.random.Generator) -> Floats:
    """Most of them near its surface, where a polynomial errs most."""
    normals = rng.standard_normal((count, size))
    radii = np.sin(rng.uniform(0, np.pi / 2, (count, 1)))
    return normals / np.linalg.norm(normals, axis=1, keepdims=True) * radii


def _monomials(z: Floats, factors: Integers) -> Floats:
    """By (point, term). Each row of `factors` picks from 1 and the coordinates, which follow it."""
    choices = np.vstack([np.ones(len(z)), z.T])
    return reduce(np.multiply, (choices[picks] for picks in factors.T)).T
