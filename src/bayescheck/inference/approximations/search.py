"""A wide search for the modes of a posterior.

The sampler and the reference each make their own, from their own random stream, so that a mode
which one of them misses shows as a disagreement.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.climbing import (
    FAR_BELOW,
    VALLEY,
    WAYPOINTS,
    climb,
    conjugate,
    leading,
    widen,
    within_basin,
)
from bayescheck.inference.approximations.walks import as_they_are, plateaus
from bayescheck.inference.density import LogDensity, Mode, Opaque, find_mode
from bayescheck.inference.obstacles import DeclinedError, NoModeError, Obstacle

NEGLIGIBLE = 10.0  # a mode whose log mass is this far below the greatest is dropped
LEAST_POLISHED = 8
MOST_ROUNDS = 8
NEW_SHARE = 0.005  # of the probability; a round that finds less is the last
ENDLESS = 0.02  # the same; if the last round still finds more, much is left to find
RUGGED, HARDER = 12, 4  # with so many modes, so many times the points and climbers
STARTS = (2048, 16_384)  # the least and the most points from which a round picks its climbers
DEAR_STARTS = (128, 1024)
CLIMBERS = (4, 256)
SHOULDERS = (16, 96)
DECADES = (-2, 6)  # of the distances at which points are scattered
STRETCHES = (1, 1, 1, 1, 1, 2, 2, 3)  # of a prior's draws about their median, equally likely
REACH = 10.0  # of the search along a log scale
MOVED = 3  # scales at a time, on average


def find_modes(
    density: LogDensity, rng: np.random.Generator, complete: bool = True
) -> Sequence[Mode]:
    """The peaks that hold any probability, weightiest first. A `complete` search may decline."""
    if isinstance(density, Opaque):
        with stage("Searching for modes"):
            peaks = _search(density.smooth, rng, complete)
        if not density.dear:  # the others have their shoulders sought
            return peaks
        scales = np.flatnonzero(density.transformed)
        return weighty([*peaks, *plateaus(density, peaks[0], scales)])
    if density.guide:
        modes = distinct(density.above(find_modes(density.guide, rng)))
    elif density.scale_count:
        peaks = _along_scales(density.smooth, rng)
        modes = as_they_are(
            density, [*peaks, *plateaus(density.smooth, peaks[0], range(-density.scale_count, 0))]
        )
    else:
        modes = [density.mode]
    if not modes:
        raise NoModeError(Obstacle.NO_MODE)
    return weighty(modes if density.plain_priors else _with_far_modes(density, modes, rng))


def _with_far_modes(
    density: LogDensity, modes: Sequence[Mode], rng: np.random.Generator
) -> list[Mode]:
    """A prior with heavy tails gives one mode near itself and one near the data, if they differ."""
    starts, size = density.far_starts(modes[0], rng), len(density.start)
    if not (starts := starts[: max(int(limits.SEARCH / density.cost / size**2), CLIMBERS[0])]):
        return list(modes)
    points, rows = np.array([s.point for s in starts]), np.array([s.root for s in starts])
    points, _, logps = climb(density.steady, points, rows, 20 + size, enough=0.01)
    roots = within_basin(density.steady, points, widen(density.steady, points, rows))
    peaks = list(modes)
    for peak in distinct(list(map(Mode, points, roots, logps.tolist(), strict=True))):
        same = (_gaps(m, peak.point[None]) < 2 and peak.logp < m.logp + 2 for m in peaks)
        peaks += [peak] * (not any(same))
    return peaks


def shares(modes: Sequence[Mode]) -> Floats:
    return special.softmax([mode.log_mass for mode in modes])


def shoulders(density: Opaque, sample: Floats, rng: np.random.Generator) -> list[Mode]:
    """Places that are no peak but may hold probability: a slab under a spike, a ridge, a funnel.

    One coordinate is held outside the bulk of a rough `sample` of the posterior, and the others
    climb to their peak given it. Scales are held most often, since they make funnels.
    """
    count, free = int(np.clip(_climbers(density), *SHOULDERS)), np.flatnonzero(~density.integers)
    if density.dear or not len(free):
        return []
    lower, middle, upper = np.quantile(sample, [0.16, 0.5, 0.84], axis=0)
    sds, points = (upper - lower) / 2, sample[rng.integers(len(sample), size=count)]
    offsets = rng.choice([-1, 1], (count, 1)) * 100 ** rng.random((count, 1)) ** 3
    far = rng.random((count, 1)) < 0.4
    away = np.where(far, _scattered(density, count, rng), middle + offsets * sds)
    odds = 1.0 + len(free) * density.transformed[free]
    held = rng.choice(free, count, p=odds / odds.sum())
    points[np.arange(count), held] = away[np.arange(count), held]
    square = np.tile(np.diag(sds)[free], (count, 1, 1))
    along = free == held[:, None]
    rows = square[~along].reshape(count, len(free) - 1, points.shape[1])
    for _ in range(1 + (len(free) > 2)):
        points, rows, logps = climb(density, points, rows, 15 + len(free))
        rows = conjugate(density, points, widen(density, points, rows))
    roots = _fuller(density, points, np.hstack([rows, square[along][:, None]]), square)
    places = map(Mode, points, _with_steps(density, roots), logps.tolist(), strict=True)
    return [mode for mode in places if np.isfinite(mode.log_mass)]


def _climbers(density: Opaque, effort: int = 1) -> int:
    affordable = limits.SEARCH / (density.cost * len(density.start) ** 2 * 20)
    return int(np.clip(affordable, CLIMBERS[0], effort * CLIMBERS[1]))


def _with_steps(density: Opaque, roots: Floats) -> Floats:
    """Square roots, with a row for the width of each whole number's step."""
    steps = np.eye(len(density.start))[density.integers] / 3
    return np.hstack([roots, np.tile(steps, (len(roots), 1, 1))])


def _along_scales(density: LogDensity, rng: np.random.Generator) -> Sequence[Mode]:
    """Newton's method from other scales. A prior in conflict with the data makes a second mode."""
    size, count = len(density.start), int(np.clip(limits.SEARCH / 10 / density.cost, 8, 256))
    points = np.tile(density.mode.point, (count, 1))
    moves = rng.uniform(-REACH, REACH, (count - 1, density.scale_count))
    points[1:, -density.scale_count :] += moves * (rng.random(moves.shape) < MOVED / moves.shape[1])
    if size > density.scale_count:  # the other coordinates follow, so heights would tell nothing
        starts = points[1 : 1 + count // 64]
    else:
        starts = points[[peak for peak in _peaks(points, density(points))[0] if peak][:4]]
        if size > MOVED and len(starts):  # where Newton's steps are dear
            roots = np.tile(density.mode.root, (len(starts), 1, 1))
            starts = climb(density, starts, roots, 20 + size, enough=0.01)[0]
            starts = starts[_gaps(density.mode, starts) > 1]
    modes = [density.mode]
    for start in [*density.other_starts(rng), *starts]:
        with suppress(NoModeError):
            modes.append(find_mode(density, start, steps=30))
    return weighty(distinct(modes))


def _search(density: Opaque, rng: np.random.Generator, complete: bool) -> Sequence[Mode]:
    """Climb from the priors' draws, then from changes to the modes found, until none is new.

    Where climbers end at many different peaks, small ones add up, so the search works harder.
    """
    size, effort = len(density.start), 1
    modes: list[Mode] = []
    for _ in range(MOST_ROUNDS):
        least, most = DEAR_STARTS if density.dear else STARTS
        least = min(least, max(DEAR_STARTS[0], int(4 * limits.SEARCH / density.cost)))
        count = np.clip(limits.SEARCH / density.cost / max(size / 3, 1), least, effort * most)
        points = _scattered(density, int(count), rng)
        if modes:
            points = _crossed(modes, points, rng)
        known, climbers = set(modes), _climbers(density, effort)
        candidates = distinct([*modes, *_summits(density, points, modes, climbers, rng)], known)
        if not candidates:
            raise NoModeError(Obstacle.NO_PROBABILITY)
        modes = weighty(candidates)
        new = shares(modes) * [mode not in known for mode in modes]
        if new.sum() < NEW_SHARE / effort or (density.dear and len(modes) == 1):
            break
        effort = HARDER if len(modes) > RUGGED else 1
    if complete and len(modes) > RUGGED and new @ _beyond_a_valley(density, modes) > ENDLESS:
        raise DeclinedError(Obstacle.COUNTLESS_MODES)
    most = max(_climbers(density, HARDER), LEAST_POLISHED)
    return weighty([*_polished(density, modes[:most]), *modes[most:]])


def _beyond_a_valley(density: Opaque, modes: Sequence[Mode]) -> Booleans:
    """As seen from the first mode. The others are only climbers who stalled against a wall."""
    points, logps = np.array([m.point for m in modes]), np.array([m.logp for m in modes])
    lowest = np.min([density(points + share * (points[0] - points)) for share in WAYPOINTS], axis=0)
    return lowest < np.minimum(logps, logps[0]) - VALLEY


def _scattered(density: Opaque, count: int, rng: np.random.Generator) -> Floats:
    """Draws from the priors, with some coordinates at any distance from the start instead.

    Those reach what a prior all but rules out, and the middle of one that is very wide. They lie
    too thinly to hit a narrow peak in a prior's tail, so some of the draws are stretched as well.
    """
    points = density.draw_prior(count, rng)
    middle = np.median(np.where(np.isfinite(points), points, density.start), axis=0)
    points = middle + (points - middle) * rng.choice(STRETCHES, (count, 1))
    distances = 10 ** rng.uniform(*DECADES, (count, 1))
    anywhere = density.start + distances * rng.standard_normal(points.shape)
    replaced = rng.random(points.shape) < rng.choice([0, 0, 0.5, 1], (count, 1))
    points = np.where(replaced | ~np.isfinite(points), anywhere, points)
    points[0] = density.start
    return points


def _crossed(modes: Sequence[Mode], fresh: Floats, rng: np.random.Generator) -> Floats:
    """The modes with a few coordinates fresh, negated, swapped or moved; and some points all new.

    Once a mode has the nuisance parameters right, the one that matters can be searched by itself.
    """
    count, size = fresh.shape
    chosen = rng.choice(len(modes), count, p=special.softmax(np.log(shares(modes) + 1e-3) / 2))
    points = np.array([mode.point for mode in modes])[chosen]
    sds = np.array([np.linalg.norm(mode.root, axis=0) for mode in modes])[chosen]
    changed = rng.random(fresh.shape) < rng.choice([0, 1 / size, 0.5, 1], (count, 1))
    first, second = rng.integers(size, size=(2, count))
    changed[np.arange(count), first] = True
    swapped = points.copy()
    swapped[np.arange(count), first] = points[np.arange(count), second]
    swapped[np.arange(count), second] = points[np.arange(count), first]
    moved = points + sds * 10 ** rng.uniform(0.5, 3, (count, 1)) * rng.standard_normal(fresh.shape)
    kind = rng.choice(4, (count, 1), p=[0.6, 0.3, 0.05, 0.05])
    changed |= kind == 3
    return np.where(changed, np.choose(kind, [fresh, moved, -points, swapped]), points)


def _summits(
    density: Opaque, points: Floats, known: Sequence[Mode], most: int, rng: np.random.Generator
) -> list[Mode]:
    """Where the climbers end. Half start from the highest new peaks, and half from any."""
    points = np.unique(np.where(density.integers, points.round(), points), axis=0)
    logps = density(points)
    points, logps = points[np.isfinite(logps)], logps[np.isfinite(logps)]
    if not len(points):
        return []
    peaks, spacings = _peaks(points, logps)
    for mode in known:
        peaks = peaks[(_gaps(mode, points[peaks]) > 2) | (logps[peaks] > mode.logp + 1)]
    others = np.setdiff1d(rng.choice(len(points), min(most // 8, len(points))), peaks)
    chosen = np.r_[peaks[: most // 2], others, rng.permutation(peaks[most // 2 :])][:most]
    if not len(chosen):
        return []
    widths = np.clip(spacings[chosen], 1e-6, 0.1 + np.abs(points[chosen]) / 10)
    size = points.shape[1]
    square = np.eye(size)[~density.integers] * widths[:, None]
    points, roots, logps = climb(density, points[chosen], square, 25 + 2 * size, rivals=True)
    high = logps > leading(roots, logps) - FAR_BELOW - 10 * size
    high &= ~_followers(points, _with_steps(density, roots), logps)
    points, square = points[high], square[high]
    # One who stalled on a slope goes on with fresh rows.
    roots = _fuller(density, points, roots[high], square)
    points, roots, logps = climb(density, points, roots, 25 + size, rivals=True)
    roots = _with_steps(density, _fuller(density, points, roots, square))
    return list(map(Mode, points, roots, logps.tolist(), strict=True))


def _followers(points: Floats, roots: Floats, logps: Floats) -> Booleans:
    """The climbers who stand where a higher one does, and so have nothing more to find."""
    followers = np.zeros(len(points), bool)
    for leader in np.argsort(-logps, kind="stable"):
        level = np.flatnonzero(
            ~followers & (logps <= logps[leader]) & (logps > logps[leader] - 0.01)
        )
        if len(level) > 1 and not followers[leader]:
            with suppress(np.linalg.LinAlgError):
                peak = Mode(points[leader], roots[leader], logps[leader])
                followers[level] = (_gaps(peak, points[level]) < 0.1) & (level != leader)
    return followers


def _fuller(density: Opaque, points: Floats, roots: Floats, square: Floats) -> Floats:
    """Each climber's own rows, or the axes if those span more: against a wall, rows collapse."""
    both = widen(density, np.tile(points, (2, 1)), np.concatenate([roots, square]))
    both = within_basin(density, np.tile(points, (2, 1)), both)
    kept, other = np.linalg.slogdet(both[..., ~density.integers])[1].reshape(2, -1)
    return np.where((kept > other)[:, None, None], *np.split(both, 2))


def _peaks(points: Floats, logps: Floats) -> tuple[Integers, Floats]:
    """The points that are higher than their neighbours, highest first; and each one's spacing.

    Neighbours are nearest by rank, so that no coordinate's units matter.
    """
    from scipy.spatial import KDTree

    ranks = np.column_stack([np.sort(axis).searchsorted(axis) for axis in points.T])
    nearest = np.arange(min(3 + 2 * points.shape[1], 8, len(points))) + 1
    # In many dimensions the exact neighbours are dear, and no better than near ones.
    neighbours = KDTree(ranks).query(ranks, nearest, eps=points.shape[1] // 4)[1]
    peaks = np.flatnonzero(logps >= logps[neighbours].max(axis=1))
    spacings = np.abs(points[neighbours[:, -1]] - points)
    return peaks[np.argsort(-logps[peaks], kind="stable")], spacings


def _polished(density: Opaque, modes: Sequence[Mode]) -> list[Mode]:
    """Of all rows that are each as long as the peak is wide, conjugate ones span the most."""
    points, free = np.array([mode.point for mode in modes]), np.sum(~density.integers)
    rows = conjugate(density, points, np.array([mode.root[:free] for mode in modes]))
    roots = _with_steps(density, within_basin(density, points, widen(density, points, rows)))
    others = (replace(mode, root=root) for mode, root in zip(modes, roots, strict=True))
    return [max(pair, key=lambda mode: mode.log_mass) for pair in zip(modes, others, strict=True)]


def distinct(modes: Sequence[Mode], known: Container[Mode] = ()) -> list[Mode]:
    """One mode for each peak: that already known, or else the highest."""
    ranked = [mode for mode in modes if np.isfinite(mode.log_mass)]
    ranked.sort(key=lambda mode: -mode.logp - (mode in known))
    points, left, kept = np.array([mode.point for mode in ranked]), np.ones(len(ranked), bool), []
    for index, mode in enumerate(ranked):
        if left[index]:
            kept.append(mode)
            left &= _gaps(mode, points) > 1
    return kept


def _gaps(mode: Mode, points: Floats) -> Floats:
    """How many of its rows each point is from the mode."""
    return np.abs((points - mode.point) @ np.linalg.inv(mode.root)).max(axis=1)


def weighty(modes: Sequence[Mode]) -> list[Mode]:
    """Those that are not negligible, weightiest first."""
    ranked = sorted(modes, key=lambda mode: -mode.log_mass)
    return [mode for mode in ranked if mode.log_mass > ranked[0].log_mass - NEGLIGIBLE]
