"""Uphill from many points at once, using only the values of a log density.

Each climber carries a root R whose rows are about one standard deviation long and conjugate, so
that R'R stands for the inverse curvature. Slopes are central differences along the rows, which
makes every step the same in any units. R is updated by the product form of BFGS, and rescaled by
the second differences that come for free (Coope's conjugate-direction form of the method).
A direction that the rows do not span is held still.
"""

from collections.abc import Callable

import numpy as np

from bayescheck.core.arrays import Floats

type LogpFunction = Callable[[Floats], Floats]

DIFFERENCE = 0.02  # the step of a finite difference, in rows
CROSS = 0.1  # and of a mixed one
LENGTHS = np.array([1e-4, 1e-2, 0.1, 0.4, 1, 2, 4, 30])  # tried along each step
GAIN = 1e-4  # a rise in log density that is not worth another step
PATIENCE = 3  # steps without one
FAIR_START = 8  # steps, and one more for each dimension
FAR_BELOW = 50.0
WAYPOINTS = (0.03, 0.11, 0.29, 0.47, 0.71)  # along a row
VALLEY = 1.0  # a fall in log density at one of them


@np.errstate(all="ignore")
def climb(
    density: LogpFunction,
    points: Floats,
    roots: Floats,
    steps: int,
    rivals: bool = False,
    enough: float = 0.0,
) -> tuple[Floats, Floats, Floats]:
    """From points (climber, axis) and roots (climber, row, axis): both, and the log densities.

    Among `rivals`, one gives up who at its pace would end far below the leader. Any stops after a
    step that rises, but by less than `enough`.
    """
    points, roots, logps = points.copy(), roots.copy(), density(points)
    moves, slopes = np.zeros(roots.shape[:2]), np.zeros(roots.shape[:2])
    pace, trust = np.zeros(len(points)), np.ones(len(points))
    idle = np.where(np.isfinite(logps) & (roots.shape[1] > 0), 0, PATIENCE)
    for step in range(steps):
        if not len(on := np.flatnonzero(idle < PATIENCE)):
            break
        slope, scale = _differences(density, points[on], roots[on], logps[on])
        change, slope = (slopes[on] - slope) * scale, slope * scale
        roots[on], slope = _bfgs(roots[on] * scale[..., None], slope, moves[on] / scale, change)
        tried = (trust[on, None] * LENGTHS)[..., None] * slope[:, None]
        trials = points[on, None] + tried @ roots[on]
        reached = density(trials.reshape(-1, points.shape[1])).reshape(len(on), -1)
        # The shortest step that gains nearly all: from far below, any leap at all looks good.
        gains = reached - logps[on, None]
        best = np.argmax(gains >= 0.99 * gains.max(axis=1, keepdims=True), axis=1)
        chosen = np.arange(len(on)), best
        gain = gains[chosen].clip(0)
        up, rose = on[gain > 0], gain > 0
        points[up], logps[up] = trials[chosen][rose], reached[chosen][rose]
        slopes[on], moves[on] = slope, rose[:, None] * tried[chosen]
        # Where even the shortest step was too long, the next are shorter still.
        overshot = ~rose & (np.vecdot(tried[:, 0], slope) > GAIN)
        trust[on] = np.where(overshot, trust[on] * LENGTHS[0], np.minimum(100 * trust[on], 1))
        # After a steep wall, rows may be too short to feel anything until they have grown back.
        short = (np.abs(roots[on]) < 1e-3 * (1 + np.abs(points[on, None]))).all(axis=2)
        growing = ((scale == 10) & (short | (rose[:, None] & (slope != 0)))).any(axis=1)
        idle[on] = np.where((gain > GAIN) | overshot | growing, 0, idle[on] + 1)
        idle[on[rose & (gain < enough)]] = PATIENCE
        pace[on] = 0.8 * pace[on] + 0.2 * gain
        if rivals and step > FAIR_START + roots.shape[1]:
            idle[logps + pace * (steps - step) < leading(roots, logps) - FAR_BELOW] = PATIENCE
    return points, roots, logps


@np.errstate(all="ignore")
def leading(roots: Floats, logps: Floats) -> float:
    """The log density of the climber with most mass about it. The highest may be in a funnel."""
    masses = logps + np.log(np.linalg.norm(roots, axis=2)).sum(axis=1)
    return float(logps[np.nan_to_num(masses, nan=-np.inf).argmax()])


@np.errstate(all="ignore")
def widen(density: LogpFunction, points: Floats, roots: Floats) -> Floats:
    """The roots, with each row as long as it takes the log density to fall by 1/2.

    For a normal density that changes nothing. At a kink, a wall or a flat top it gives the width
    that the curvature does not.
    """
    if not roots.size:
        return roots
    logps, roots, on = density(points)[:, None], roots.copy(), np.arange(len(points))
    most, last = np.full(roots.shape[:2], 2.0), np.zeros(roots.shape[:2])
    for _ in range(30):
        falls = logps[on] - np.maximum(*_either_side(density, points[on], roots[on]))
        wanted = np.nan_to_num(-np.log(2 * falls.clip(0)) / 2)
        # The change in log length may grow while its direction holds, and halves when it turns.
        most[on] = np.where(wanted * last[on] < 0, most[on] / 2, np.minimum(1.2 * most[on], 6))
        last[on] = wanted.clip(-most[on], most[on])
        roots[on] *= np.exp(last[on])[..., None]
        if not len(on := on[np.abs(last[on]).max(axis=1) > 0.05]):
            break
    return roots


@np.errstate(all="ignore")
def conjugate(density: LogpFunction, points: Floats, roots: Floats) -> Floats:
    """Rows along the true axes of curvature, which a climb may end without having learnt."""
    count, size = roots.shape[:2]
    if size < 2:
        return roots
    i, j = np.triu_indices(size)
    sums = _either_side(density, points, CROSS * (roots[:, i] + roots[:, j])).sum(axis=0)
    bends = np.empty((count, size, size))  # of r_i + r_j, which is c_ii + 2 c_ij + c_jj
    bends[:, i, j] = bends[:, j, i] = (2 * density(points)[:, None] - sums) / CROSS**2
    diagonal = np.einsum("kii->ki", bends) / 4
    curvature = (bends - diagonal[:, None] - diagonal[..., None]) / 2
    smooth = (np.abs(curvature) < 1e100).all(axis=(1, 2), keepdims=True)
    values, vectors = np.linalg.eigh(np.where(smooth, curvature, np.eye(size)))
    return (vectors / np.sqrt(np.abs(values).clip(1e-8))[:, None]).mT @ roots


@np.errstate(all="ignore")
def within_basin(density: LogpFunction, points: Floats, roots: Floats) -> Floats:
    """The roots, with each row shortened that is long only because it ends on another peak."""
    floors, roots, on = density(points)[:, None] - VALLEY, roots.copy(), np.arange(len(points))
    for _ in range(10 * bool(roots.size)):
        along = [_either_side(density, points[on], share * roots[on]) for share in WAYPOINTS]
        crossing = np.min(along, axis=0).max(axis=0) < floors[on]
        roots[on] *= np.where(crossing, 0.2, 1)[..., None]
        if not len(on := on[crossing.any(axis=1)]):
            break
    return roots


def _either_side(density: LogpFunction, points: Floats, rows: Floats) -> Floats:
    both = points[:, None] + np.stack([rows, -rows])
    return density(both.reshape(-1, points.shape[1])).reshape(both.shape[:-1])


def _differences(
    density: LogpFunction, points: Floats, roots: Floats, logps: Floats
) -> tuple[Floats, Floats]:
    """The slope along each row, and the factor that would give the row a curvature of 1."""
    ahead, behind = _either_side(density, points, DIFFERENCE * roots) - logps[:, None]
    curvature = np.abs(ahead + behind) / DIFFERENCE**2
    # Beside a wall, go only away from it.
    walled = np.where(np.isfinite(ahead), ahead.clip(0), -behind.clip(0))
    slope = np.where(np.isfinite(curvature), (ahead - behind) / 2, walled) / DIFFERENCE
    scale = np.where(np.isfinite(curvature), (curvature**-0.5).clip(1e-3, 10), 0.1)
    return np.nan_to_num(slope), scale


def _bfgs(root: Floats, slope: Floats, move: Floats, change: Floats) -> tuple[Floats, Floats]:
    """With the move s and the slope's fall y: R ← (I + q s') R, q = s / √(s'y s's) − y / s'y."""
    bend, length = np.vecdot(move, change)[:, None], np.vecdot(move, move)[:, None]
    q = move / np.sqrt(bend * length) - change / bend
    q = np.where(np.vecdot(q, q)[:, None] * length < 1e6, q, 0)  # NaN where it curves upward
    root = root + q[..., None] * np.vecmat(move, root)[:, None]
    return root, slope + q * np.vecdot(move, slope)[:, None]
