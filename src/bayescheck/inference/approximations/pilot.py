"""One Student-t distribution fitted to a posterior, from its mode and weighted pilot draws."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.mixture import StudentT
from bayescheck.inference.density import LogDensity, Mode, Opaque

HEAVIEST = 4.0  # degrees of freedom that cover any tail which falls exponentially
MANY = 20  # dimensions, from which a weighted mean is too noisy to find the centre


def fit_student(
    density: LogDensity, mode: Mode, rng: np.random.Generator, lightest: float
) -> tuple[StudentT, float]:
    """A Student-t fitted at the mode and improved on pilot draws, and its efficiency.

    Efficiency is 1 / E[p/q] under the posterior p: the share of draws that count. One weighted
    pilot estimates it for every candidate q without another look at the data.
    """
    size = len(mode.point)
    count = int(np.clip(limits.PILOT / density.cost, max(256, size**2 // 3), 1024 + 64 * size))
    heavy = min(lightest, HEAVIEST + size / 2)
    degrees = np.geomspace(HEAVIEST, lightest, 4).tolist()
    degrees += [1.0, 2.0] if isinstance(density, Opaque) else []  # its tails may fall as a power
    best, efficiency = StudentT(mode.point, mode.root, heavy), 0.0
    for attempt in range(12):
        pilot = replace(best, df=min(best.df, heavy))
        points = pilot.draw(count, rng)
        logps = density(points)
        ratios = logps - pilot.log_density(points)
        if not np.isfinite(ratios).any():
            break
        weights = special.softmax(ratios)
        if len(mode.point) >= MANY and attempt < 2 and 1 / (weights @ weights) < count / 4:
            best = _tilted(pilot, points, ratios)
            continue
        logps = logps - special.logsumexp(ratios, b=1 / count)
        scores = {}
        for shape, optimism in _refits(pilot, points, weights):
            distances = shape.distances(points)
            for df in degrees:
                excess = np.minimum(logps - shape.log_density_at(distances, df), 500)
                scores[replace(shape, df=df)] = np.exp(-optimism) / (weights @ np.exp(excess))
        best = max(scores, key=lambda student: scores[student])
        efficiency, achieved = float(scores[best]), 1 / (weights @ weights) / count
        # Only a pilot that did nearly as well itself has seen enough to be believed.
        if achieved > 0.65 or (attempt > 0 and efficiency < 1.25 * achieved and achieved > 0.2):
            break
        if attempt > 1 and best.centre is pilot.centre:  # no refit was any better
            break
        count = max(count, min(2 * count, int(limits.REFITS / density.cost), 16_384))
    return best, efficiency


def _tilted(student: StudentT, points: Floats, ratios: Floats) -> StudentT:
    """The distribution moved up the average slope of log(p/q), which Stein's identity gives.

    In many dimensions a slight skew puts the mean far from the mode, and leaves too few
    weights that count for a weighted mean to find it.
    """
    ratios = np.maximum(ratios, np.quantile(ratios, 0.02, method="higher"))
    if not np.isfinite(ratios).all():
        return student
    return replace(student, centre=student.centre + (ratios - ratios.mean()) @ points / len(points))


def _refits(student: StudentT, points: Floats, weights: Floats) -> list[tuple[StudentT, float]]:
    """The distribution, moved to the pilot's mean, and matched to its covariance too.

    Each comes with how far it flatters itself: about (numbers fitted) / (effective draws).
    """
    size, effective = len(student.centre), float(1 / (weights @ weights))
    if effective < size + 1:
        return [(student, 0.0)]
    moved = replace(student, centre=weights @ points)
    matched = StudentT.matching(points, weights, student.df)
    refits = [(student, 0.0), (moved, size / effective), (matched, size * (size + 2) / effective)]
    # Deep in a funnel, a coordinate's spread is lost in rounding.
    return refits if np.diag(matched.root).all() else refits[:2]
