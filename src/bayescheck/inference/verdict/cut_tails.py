"""Probability that floating point keeps from the chains and from the reference alike.

Under gamma(0.01, 0.01), the log of a group sd has a level tail that is hundreds of units long. An
effect written as normal(mean, sd) cannot be told from its mean after the first twenty, so the
density ends there. If a tail that holds a share q of the draws falls by k a unit, and ends after d
units, then q / (exp(k d) − 1) is lost for each unit of probability that is seen.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.walks import LEVEL
from bayescheck.inference.density import Opaque
from bayescheck.inference.verdict.causes import Cause, Symptom

BODY = 10.0  # units from the other end of the draws, after which the tail begins
DISTANCES = np.geomspace(2, 1024, 36)  # into the tail, at which its end is sought
FALLEN, ABSURD = 30.0, 60.0  # a fall in the log density, and the distance from which it is an end
SHIFT = 0.02  # the error that is let pass in the probability of the body


def tails_cut_short(density: Opaque, names: Sequence[str], points: Floats) -> list[Symptom]:
    """From the draws (draw, coordinate), with the share of the posterior that each has lost."""
    symptoms = []
    for axis, sign in product(np.flatnonzero(density.transformed).tolist(), (-1, 1)):
        depths = sign * points[:, axis] - (sign * points[:, axis]).min() - BODY
        if (share := np.mean(depths > 0)) > 0:
            way = sign * np.eye(points.shape[1])[axis]
            start = np.median((points - np.outer(depths, way))[depths > 0], axis=0)
            lost = share / (share + _seen_for_each_lost(density, start, way))
            if lost * (1 - share) > SHIFT:
                symptoms.append(Symptom(Cause.CUT_SHORT, [names[axis]], [lost]))
    return symptoms


@np.errstate(all="ignore")
def _seen_for_each_lost(density: Opaque, start: Floats, way: Floats) -> float:
    """exp(k d) − 1, with k measured over the middle of the tail; infinite unless that is level."""
    logps = density(start + np.outer(DISTANCES, way))
    # Nearer than that, a sudden fall is the prior's own, as is gamma(0.001, 0.001)'s at 1,000.
    broken = (logps < logps[0] - FALLEN) & (DISTANCES > ABSURD)
    if not (ends := broken | np.isinf(logps)).any():
        return np.inf
    length, last = DISTANCES[ends.argmax()], logps[ends.argmax() - 1]
    if last < logps[0] - FALLEN / 3:  # it was fading anyway
        return np.inf
    near, far = density(start + np.outer([length / 4, length / 2], way))
    slope = (near - far) / (length / 4)
    return float(np.expm1(max(slope, 0) * length)) if abs(slope) < LEVEL else np.inf
