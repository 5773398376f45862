"""Which of a model's unknowns to sum or integrate out, and how finely."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from pytensor.graph import ancestors
from scipy import sparse, special

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.climbing import climb, conjugate, widen
from bayescheck.inference.approximations.mixture import StudentT
from bayescheck.inference.obstacles import Decline, DeclinedError, Obstacle
from bayescheck.inference.structure.collapsed import FINE, MOST_STEPS, Collapsed
from bayescheck.inference.structure.peaks import Plates
from bayescheck.inference.structure.summing import Summation
from bayescheck.inference.structure.terms import TermGraph, Treatment
from bayescheck.inference.targets.program import ProgramTarget

FEW_OUTER = 20  # unknowns, up to which fixed coefficients may stay outer rather than link plates
WIDE = 256  # values of a discrete unknown
NODES = (7, 13, 31, 61, 127, 251)  # primes
PROBES, REPEATS = 6, 6
# Standard deviations of the estimate of the log density: rounding, good enough, and usable.
EXACT, QUIET, NOISY = 1e-3, 0.35, 1.0
MISSED = 0.005
OF_EFFECTS = (Obstacle.PLATE_MODES, Obstacle.NOISY_PLATES, Obstacle.NO_PROBABILITY)
RIM_PILOT, RIM = 1000, 1e-4

type Arrays = Sequence[tuple[Integers, bool]]  # coordinates, and whether they have unknown parents


@lru_cache(1)
def recognised(target: ProgramTarget) -> Collapsed | Decline | None:
    """The collapsed form; or what stood in its way; or None if there is nothing to collapse."""
    predicted = target.model.predicted
    if len(predicted) == len(target.pymc.free_RVs):
        return None
    core = ProgramTarget(target.model, without=predicted) if predicted else target
    try:
        with stage("Looking for structure"), np.errstate(all="ignore"):
            return _most_collapsed(core, TermGraph(core))
    except DeclinedError as error:
        return error.decline


def _most_collapsed(core: ProgramTarget, graph: TermGraph) -> Collapsed | Decline | None:
    """If the effects cannot all be integrated, those with unknown parents are tried; then none."""
    arrays, first = list(_arrays(core)), None
    with_parents = [pair for pair in arrays if pair[1]]
    for some in {len(each): each for each in (arrays, with_parents, [])}.values():
        try:
            return _collapsed(core, graph, some) or first
        except DeclinedError as error:
            first = first or error.decline
            if error.decline.obstacle not in OF_EFFECTS:
                break
    return first


def _collapsed(core: ProgramTarget, graph: TermGraph, arrays: Arrays) -> Collapsed | None:
    summed, rng = _summed(core), np.random.default_rng(0)
    lowest, highest = (end[summed] for end in core.support)
    reach = 2 * (core.start[summed] - lowest).max(initial=0) + 8  # of a count with no upper bound
    while True:
        sizes = np.where(np.isfinite(highest), highest - lowest + 1, reach).astype(int)
        summation = Summation(graph.reads[:, summed], lowest, sizes) if summed.any() else None
        reads = summation.merging @ graph.reads if summation else graph.reads
        effects = _effects(arrays, reads, summed)
        treatments = np.select([summed, effects], [Treatment.STATE, Treatment.EFFECT])
        if not treatments.any() and not core.model.predicted:
            return None
        _check_outer(core, treatments == Treatment.OUTER)
        _check_cost(form := Collapsed(core, graph, treatments, summation))
        about = _about_the_mode(form)
        if about and _holds_its_counts(form, about, rng):
            break
        # With no probability yet, longer ranges help only if the model's own start has none.
        if not about and (not form.cut.any() or reach > WIDE or _is_possible(core)):
            raise DeclinedError(Obstacle.NO_PROBABILITY)
        reach *= 1.5
    if form.lattice:
        _refine(form, about.centre + rng.normal(size=(PROBES, len(about.root))) @ about.root, rng)
    return form


def _is_possible(core: ProgramTarget) -> bool:
    return bool(np.isfinite(core(core.start[None])).all())


def _summed(core: ProgramTarget) -> Booleans:
    """The discrete unknowns whose least value is known. A few may stay outer, if they are wide."""
    lowest, highest = core.support
    summed = core.integers & np.isfinite(lowest)
    if core.integers.sum() <= limits.PROGRAM_DISCRETE:
        summed &= highest - lowest < WIDE
    return np.repeat([summed[axes].all() for axes in _variables(core)], core.sizes)


def _variables(core: ProgramTarget) -> list[Integers]:
    """The coordinates of each."""
    return np.split(np.arange(len(core.start)), np.cumsum(core.sizes)[:-1])


def _effects(arrays: Arrays, reads: sparse.csr_array, summed: Booleans) -> Booleans:
    """Arrays are taken in turn, those with the fewest neighbours first.

    One that would link the plates is taken only if it must be: if it has unknown parents, and so
    would leave a funnel, or if too many unknowns would stay outer.
    """
    chosen, count, reads = np.zeros_like(summed), 0, sparse.csc_array(reads, dtype=bool)
    if np.count_nonzero(~summed) <= FEW_OUTER and not any(parents for _, parents in arrays):
        return chosen
    arrays = sorted(arrays, key=lambda pair: (reads[:, pair[0]].T @ reads).nnz / len(pair[0]))
    for axes, has_parents in arrays:
        trial = chosen.copy()
        trial[axes] = True
        some = sparse.csr_array(reads[:, trial])
        if np.diff(some.indptr).max() > limits.EFFECTS_A_TERM:
            continue
        plates = Plates(some)
        links = plates.count < max(count, limits.FEWEST_EFFECTS)
        needed = has_parents or np.count_nonzero(~chosen & ~summed) > FEW_OUTER
        if (needed or not links) and plates.size * plates.band**2 <= limits.BANDED:
            chosen, count = trial, plates.count
    return chosen


def _arrays(core: ProgramTarget) -> Iterator[tuple[Integers, bool]]:
    """The continuous ones that are long enough, and whether each has unknown parents."""
    for variable, axes in zip(core.pymc.free_RVs, _variables(core), strict=True):
        if len(axes) >= limits.FEWEST_EFFECTS and not core.integers[axes[0]]:
            parents = set(ancestors(variable.owner.inputs)).intersection(core.pymc.free_RVs)
            yield axes, bool(parents) or not core.drawable[axes].all()


def _check_outer(core: ProgramTarget, outer: Booleans) -> None:
    if core.integers[outer].sum() > limits.PROGRAM_DISCRETE:
        raise DeclinedError(Obstacle.DISCRETE_UNKNOWNS, limits.PROGRAM_DISCRETE)
    if outer.sum() > limits.PROGRAM_UNKNOWNS:
        raise DeclinedError(Obstacle.LEFT_OUTER, int(outer.sum()))


def _check_cost(form: Collapsed) -> None:
    if form.cost > limits.COLLAPSED_COST:
        raise DeclinedError(Obstacle.COSTLY_STRUCTURE)


def _about_the_mode(form: Collapsed) -> StudentT | None:
    """A rough fit, from which the form then starts: its outer parameters, and its effects."""
    points, free = form.start[None], np.eye(len(form.start))[None, ~form.integers]
    for _ in range(3):
        if form.lattice:
            peaks = form.peaks(points, FINE, 10 * MOST_STEPS)
            form.first_guess = peaks.centres[0], peaks.steps[0]
        roots = widen(form.smooth, points, free / 10)
        before = form.smooth(points)
        points, roots, logps = climb(form.smooth, points, roots, 40 + 4 * len(form.start))
        if logps - before < 0.01:
            break
    if not np.isfinite(logps[0]):
        return None
    form.start = points[0]
    roots = widen(form.smooth, points, conjugate(form.smooth, points, roots))
    return StudentT(points[0], np.vstack([roots[0], np.eye(len(form.start))[form.integers] / 3]), 3)


def _holds_its_counts(form: Collapsed, about: StudentT, rng: np.random.Generator) -> bool:
    """Whether the posterior leaves the rims of the unbounded counts' ranges all but empty."""
    if not form.cut.any():
        return True
    points = about.draw(RIM_PILOT, rng)
    weights = special.softmax(form.smooth(points) - about.log_density(points))
    weighty = weights > RIM / RIM_PILOT
    return bool(weights[weighty] @ form.in_rims(points[weighty]) < RIM)


def _refine(form: Collapsed, probes: Floats, rng: np.random.Generator) -> None:
    """One Newton step and one node if the effects are normal; else the fewest nodes that do."""
    probes = np.vstack([form.start, probes[np.isfinite(form.smooth(probes))]])
    form.normal = True
    if not (_noise(form, probes, rng) < EXACT and form.falls_as_a_normal(probes, rng)):
        form.normal = False
        for nodes in NODES:
            form.lay(nodes)
            _check_cost(form)
            form.noise = _noise(form, probes, rng)
            if form.noise < QUIET:
                break
        if not form.noise < NOISY:
            raise DeclinedError(Obstacle.NOISY_PLATES, form.noise)
        if not form.in_other_peaks(probes, rng).mean() < MISSED:
            raise DeclinedError(Obstacle.PLATE_MODES)


def _noise(form: Collapsed, probes: Floats, rng: np.random.Generator) -> float:
    """The typical sd of the log estimate. The least move of a point gives it other shifts."""
    points = probes + 1e-13 * (1 + np.abs(probes)) * rng.normal(size=(REPEATS, *probes.shape))
    estimates = np.array([form.by_plate(each) for each in points])
    return float(np.sqrt(estimates.var(axis=0, ddof=1).sum(axis=1).mean()))
