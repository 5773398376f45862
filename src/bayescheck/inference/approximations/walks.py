"""Walks along the scales of a model, to probability that lies at no peak."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.climbing import climb, widen
from bayescheck.inference.density import Held, LogDensity, Mode, find_mode
from bayescheck.inference.obstacles import NoModeError

FADED = 15.0  # how far a step's log mass is below the mode's, where a ridge ends
RIDGE_STEPS = 24  # each way
PINNED = 0.2  # the sd of a log scale, along which scouts reach all that there is
FAR = 8.0  # a distance along a log scale, past which the likelihood has stopped changing
LEVEL = 0.4  # a slope; the tail of a default prior is steeper
EDGES = 6 * 2.0 ** np.arange(8)  # of the slices of a plateau, from the mode


def ridge(density: LogDensity) -> list[Mode]:
    """Steps from the mode along each scale, with the other coordinates at their peak given it.

    A negative binomial with few events has two regimes: a tiny shape that frees the coefficients,
    and a large one that pins them. No draw about the first will hit the second.
    """
    mode, places, size = density.smooth.mode, [], len(density.start)
    loose = np.flatnonzero(np.linalg.norm(mode.root, axis=0) > PINNED)
    for axis, sign in product(loose[loose >= size - density.scale_count], (-1, 1)):
        point, step = mode.point, sign * min(2 * np.linalg.norm(mode.root[:, axis]), 1)
        with suppress(NoModeError):
            for _ in range(RIDGE_STEPS):
                held = Held(density.smooth, point + step * np.eye(size)[axis], axis)
                peak = find_mode(held, held.start, steps=30)
                before, point = point, held.whole(peak.point)
                along = (point - before) / np.sqrt(2 * np.pi)  # so that its mass is one step's
                root = np.vstack([np.insert(peak.root, axis, 0, axis=1), along])
                places.append(Mode(point, root, peak.logp))
                if places[-1].log_mass < mode.log_mass - FADED:
                    break
    return as_they_are(density, places)


@np.errstate(invalid="ignore")
def plateaus(density: LogDensity, mode: Mode, scales: Iterable[int]) -> list[Mode]:
    """Slices of each tail that stays level, as that of a group sd does under a vague prior.

    Once the sd is as good as 0, the likelihood is constant. A prior such as gamma(0.01, 0.01) then
    runs on for hundreds of units, so that a density too low to be noticed holds much probability.
    """
    size = len(mode.point)
    units = np.eye(size)[list(scales)]
    ways = np.vstack([-units, units])
    near, far = np.split(density(mode.point + FAR * np.vstack([ways, 2 * ways])), 2)
    return [
        place for way in ways[near - far < LEVEL * FAR] for place in _slices(density, mode, way)
    ]


def _slices(density: LogDensity, mode: Mode, way: Floats) -> list[Mode]:
    """Each is at the peak of the other coordinates, and has the mass of its whole width."""
    # The rows that are left of a triangular root, once the scale comes first, do not move it.
    order = np.argsort(way == 0, kind="stable")
    others = np.linalg.qr(mode.root[:, order], mode="r")[1:, order.argsort()]
    points = mode.point + np.outer(EDGES[:-1] + EDGES[1:], way) / 2
    rows = np.tile(others, (len(points), 1, 1))
    points, rows, logps = climb(density, points, rows, 15 + len(way))
    along = np.outer(np.diff(EDGES), way) / np.sqrt(2 * np.pi)
    roots = np.hstack([widen(density, points, rows), along[:, None]])
    places = map(Mode, points, roots, logps.tolist(), strict=True)
    return [place for place in places if np.isfinite(place.log_mass)]


def as_they_are(density: LogDensity, places: Iterable[Mode]) -> list[Mode]:
    """With the density's own heights, where they were found on a smooth stand-in."""
    if density.smooth is density:
        return list(places)
    true = (replace(place, logp=density(place.point[None]).item()) for place in places)
    return [place for place in true if np.isfinite(place.logp)]
