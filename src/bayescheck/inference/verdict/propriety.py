"""Whether a posterior is improper: its probability does not run out along some coordinate.

A walker steps outward along the coordinate, ever further. At each rung the other coordinates climb
to their peak, and the marginal density is taken to be that height times their widths (Laplace).
A proper marginal falls faster than 1/x in the end. One that still does not, where floating point
can follow it no further, is improper.
"""

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.climbing import climb, conjugate, widen
from bayescheck.inference.density import Opaque
from bayescheck.inference.methods import structure, too_large
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.verdict.causes import Cause, Symptom

RUNGS = np.append(2.0 ** np.arange(10), 10.0 ** np.array([4, 6, 8, 10, 13, 16, 25, 50, 100]))
SETTLED = 1e4  # a fall in log density after which a walker turns back
RESOLUTION = 1e-10  # of a width, as a share of the coordinate
# How far a walker must get for its finding to count: in a log or a logit, or where widths become
# too small to resolve; and in a plain number, where a density of zero may be a true bound.
FAR_IN_LOGS, FAR = 16.0, 1e6
LAST_IN_LOGS = 128.0
MOST_CONJUGATED = 60  # dimensions
MOST_CLIMBS = 5  # at one rung


def improprieties(target: ProgramTarget) -> list[Symptom]:
    """The parameters along which the posterior never ends, each with 1 for up or -1 for down."""
    if target.model.unknowns > limits.PROBED_UNKNOWNS:
        return []
    doubt = not target.model.hints.proper
    flat = ~target.drawable if doubt else np.zeros_like(target.integers)
    doubted = target.transformed & bool(doubt and target.pymc.potentials)
    if not (flat | doubted).any():
        form = structure(target)
        if too_large(target) or (isinstance(form, Target) and form.ran_away < FAR_IN_LOGS):
            return []
    with stage("Looking for an improper posterior"):
        endless = endless_axes(target, flat, doubted)
    names, signs = [target.outer[axis] for axis, _ in endless], [sign for _, sign in endless]
    return [Symptom(Cause.IMPROPER, names, signs)] if endless else []


@np.errstate(all="ignore")
def endless_axes(density: Opaque, flat: Booleans, doubted: Booleans) -> list[tuple[int, int]]:
    """Each coordinate along which the posterior is improper, with the sign of the direction.

    Those examined are the `flat` ones, whose priors may be improper; the `doubted` ones, whose
    priors are proper but may be outweighed; and any scale that the climb takes to its end.
    """
    size, rows = len(density.start), np.eye(len(density.start))[~density.integers] / 10
    peak = climb(density, density.start[None], rows[None], 60 + 3 * size)[0][0]
    ran_away = density.transformed & (np.abs(peak - density.start) > FAR_IN_LOGS)
    axes = np.flatnonzero((flat | doubted | ran_away) & ~density.integers)
    axes = axes[np.argsort(~(flat & density.transformed)[axes], kind="stable")]
    axes = axes[
        : max(int(limits.PROPRIETY / (density.cost * size * min(size, MOST_CONJUGATED) * 100)), 2)
    ]
    if not len(axes):
        return []
    axes, signs = axes.repeat(2), np.tile([-1, 1], len(axes))
    roots = np.array([rows[rows[:, axis] == 0] for axis in axes])
    ends = np.where(density.transformed[axes], LAST_IN_LOGS, np.inf)
    masses, pinched = _walk(density, signs[:, None] * np.eye(size)[axes], roots, ends)
    return [
        (int(axis), int(sign))
        for axis, sign, mass, narrow in zip(axes, signs, masses, pinched, strict=True)
        if _endless(mass[np.isfinite(mass)], flat[axis], narrow or density.transformed[axis])
    ]


def _endless(masses: Floats, flat: bool, in_logs: bool) -> bool:
    """From the log marginal density at each rung that was reached."""
    rungs = RUNGS[: len(masses)]
    # A proper prior such as gamma(0.001, 0.001) is nearly level for as far as can be seen.
    level = np.diff(masses + np.log(rungs)) > -0.5 if flat else np.diff(masses) > -0.005
    if len(level) and level[-1] and rungs[-1] >= (FAR_IN_LOGS if in_logs else FAR):
        return True
    # The furthest climbs may fail. A long plateau is evidence enough, or a tail that has fallen
    # and then levels off.
    even = np.abs(np.diff(masses)) < 0.05
    plateau = even[:-1] & even[1:] & (rungs[2:] >= FAR_IN_LOGS) & in_logs & flat
    fallen = (masses < np.maximum.accumulate(masses) - 5)[:-2]
    return bool((plateau | (fallen & level[:-1] & level[1:] & (rungs[:-2] >= FAR))).any())


def _walk(
    density: Opaque, directions: Floats, roots: Floats, ends: Floats
) -> tuple[Floats, Booleans]:
    """Log marginal densities (walker, rung), NaN past its last; and who stopped in a funnel."""
    origin = density.start
    points = np.tile(origin, (len(directions), 1))
    masses, volumes = np.full((2, len(points), len(RUNGS)), np.nan)
    pinched, on = np.zeros(len(points), bool), np.arange(len(points))
    for rung, distance in enumerate(RUNGS):
        if not len(on := on[distance <= ends[on]]):
            break
        here = np.where(directions[on], origin + distance * directions[on], points[on])
        rows, logps = roots[on], np.full(len(on), -np.inf)
        for _ in range(MOST_CLIMBS):
            rows, before = widen(density, here, rows), logps
            if len(origin) <= MOST_CONJUGATED:
                rows = conjugate(density, here, rows)
            here, _, logps = climb(density, here, rows, 30 + len(origin) // 2)
            if (settled := ~(logps - before > 0.01 + 1e-9 * np.abs(logps))).all():
                break
        points[on], roots[on] = here, (rows := widen(density, here, rows))
        diagonals = np.einsum("kii->ki", np.linalg.qr(rows.mT, mode="r"))
        volumes[on, rung] = np.log(np.abs(diagonals)).sum(axis=1)
        valid = settled & _resolved(here, rows) & np.isfinite(mass := logps + volumes[on, rung])
        pinched[on] = ~valid & (volumes[on, rung] < volumes[on, 0] - FAR_IN_LOGS)
        masses[on[valid], rung] = mass[valid]
        on = on[valid & (mass > np.fmax.reduce(masses[on], axis=1) - SETTLED)]
    return masses, pinched


def _resolved(points: Floats, roots: Floats) -> Booleans:
    """Whether each peak's narrowest direction is wide enough for floating point to measure."""
    units = np.maximum(np.abs(points), np.abs(roots).max(axis=1, initial=0) / 1000)
    widths = np.linalg.svd(np.nan_to_num(roots / units[:, None]), compute_uv=False)
    return (widths > RESOLUTION).all(axis=1)
