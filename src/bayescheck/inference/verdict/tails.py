"""Which moments a posterior has, read from how fast its tails fall."""

from dataclasses import replace
from math import inf, nan

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import Estimate

FURTHEST = 1e-6  # the least probability in the tail that is examined
FEWEST = 150  # effective points in it
# Tail indices below which a moment is infinite, or too nearly so to be estimated.
MEAN_FROM, SD_FROM = 1.4, 2.3
DOMINANT = 0.3  # the share of the variance that one point may hold


@np.errstate(all="ignore")
def tail_order(values: Floats, weights: Floats | None = None) -> float:
    """The order from which moments are infinite or beyond estimation: 1, 2, or neither.

    Where P(|x − median| > t) falls as t^−a, moments of order a and above are infinite. Hill's
    estimator of 1/a is the mean of log(|x − median| / t) beyond a high threshold t.
    """
    weights = np.full(values.shape, 1 / values.size) if weights is None else weights
    values, weights = values[weights > 0], weights[weights > 0]
    if np.abs(values).max() >= limits.LARGEST:
        return 1
    order = np.argsort(values)
    distances = np.abs(values - values[order[np.searchsorted(weights[order].cumsum(), 0.5)]])
    order = np.argsort(-distances)
    distances, weights = distances[order], weights[order]
    # A small, far mode looks like a long tail until its own end is examined.
    index = max(_hill(distances, weights, FEWEST), 0.65 * _hill(distances, weights, FEWEST // 5))
    if index < MEAN_FROM:
        return 1
    squares = weights * (distances / distances[0]) ** 2
    dominated = index < inf and squares.max() > DOMINANT * squares.sum()
    return 2 if index < SD_FROM or dominated else inf


def _hill(distances: Floats, weights: Floats, fewest: int) -> float:
    """The tail index, from at least so many effective points. Distances are in falling order."""
    mass = weights.cumsum()
    count = int(np.argmax((mass >= FURTHEST) & (mass**2 >= fewest * (weights**2).cumsum()))) + 1
    if not (1 < count < len(distances) and mass[count] < 0.1 and distances[count] > 0):
        return inf
    return 1 / np.average(np.log(distances[:count] / distances[count]), weights=weights[:count])


def existing[E: Estimate](estimate: E, order: float) -> E:
    """Points always have a mean and an sd; withhold those that the posterior lacks."""
    if order > 2:
        return estimate
    return replace(estimate, mean=estimate.mean if order > 1 else nan, sd=nan, mcse=nan)
