"""Walks along the scales of a model, to probability that lies at no peak."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product
from math import comb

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
EDGES = 6 * 3.0 ** np.arange(5)  # of the slices of a plateau, from the mode
MIDDLES = (EDGES[:-1] + EDGES[1:]) / 2
MOST_SLICES = 400  # where so many plateaus meet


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
    Where such tails meet, their lengths multiply.
    """
    units = np.eye(len(mode.point))[list(scales)]
    ways = np.vstack([-units, units])
    near, far = np.split(density(mode.point + FAR * np.vstack([ways, 2 * ways])), 2)
    level = ways[near - far < LEVEL * FAR]
    places: list[Mode] = []
    for count in range(1, len(level) + 1):
        if count == 1 or comb(len(level), count) * len(MIDDLES) ** count <= MOST_SLICES:
            for chosen in map(np.array, combinations(level, count)):
                if chosen.any(axis=0).sum() == count:  # and not both ways along one scale
                    places += _slices(density, mode, chosen)
    return [place for place in places if np.isfinite(place.log_mass)]


def _slices(density: LogDensity, mode: Mode, ways: Floats) -> Iterable[Mode]:
    """Each is at the peak of the other coordinates, and has the mass of its whole width."""
    # Once these scales come first, the other rows of a triangular root do not move them.
    order = np.argsort(~ways.any(axis=0), kind="stable")
    others = np.linalg.qr(mode.root[:, order], mode="r")[len(ways) :, order.argsort()]
    cells = np.array(list(np.ndindex(*[len(MIDDLES)] * len(ways))))
    points, rows = mode.point + MIDDLES[cells] @ ways, np.tile(others, (len(cells), 1, 1))
    points, rows, logps = climb(density, points, rows, 15 + len(order))
    along = np.diff(EDGES)[cells, None] * ways / np.sqrt(2 * np.pi)
    roots = np.hstack([widen(density, points, rows), along])
    return map(Mode, points, roots, logps.tolist(), strict=True)


def as_they_are(density: LogDensity, places: Iterable[Mode]) -> list[Mode]:
    """With the density's own heights, where they were found on a smooth stand-in."""
    if density.smooth is density:
        return list(places)
    true = (replace(place, logp=density(place.point[None]).item()) for place in places)
    return [place for place in true if np.isfinite(place.logp)]
