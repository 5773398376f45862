"""What well-mixed chains of a user's model can still hide, where no reference looks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.inference.approximations.search import find_modes, shares
from bayescheck.inference.density import Opaque
from bayescheck.inference.obstacles import NoModeError
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.verdict.causes import Cause, Symptom
from bayescheck.models.program import ProgramModel

TRIALS = 600
LEAST_TRIALS = 20  # with another value of an unknown, before it counts as fixed
SMALL = 3  # elements of a variable that is searched
MOST_SEARCHED = 8  # coordinates
WEIGHTY = 0.05  # the share of a mode that chains should have visited


def blind_spots(
    model: ProgramModel,
    columns: Mapping[str, Floats],
    checked: Collection[str],
    rng: np.random.Generator,
) -> list[Symptom]:
    """Signs that the chains missed something, in the unknowns that no reference has `checked`."""
    predicted = model.hints.predicted
    if len(predicted) == len(model.given.free_RVs):
        return []
    program = ProgramTarget(model, without=predicted)
    unchecked = np.array([name in columns and name not in checked for name in program.outer])
    if not unchecked.any():
        return []
    point = program.point_of({name: chains[-1, -1] for name, chains in columns.items()})
    still = unchecked & program.integers
    still[still] = [not np.ptp(columns[name]) for name in compress(program.outer, still)]
    if names := list(compress(program.outer, still & ~provably_fixed(program, point, still, rng))):
        return [Symptom(Cause.DISCRETE_STUCK, names, [columns[name][0, 0] for name in names])]
    missed = unvisited_mode(program, point, columns, rng)
    return [Symptom(Cause.MISSED_MODE, missed[:1], missed[1:])] if missed else []


def provably_fixed(
    program: ProgramTarget, point: Floats, still: Booleans, rng: np.random.Generator
) -> Booleans:
    """Which of the `still` coordinates the model allows no value but the one at `point`.

    That needs one term of the density that rules out every other value tried, whatever the other
    unknowns are: as a sighting does for a site's being occupied. What is fixed then helps to fix
    others, as being alive this year does for last.
    """
    fixed = np.zeros_like(still)
    lowest, highest = program.support
    while (still & ~fixed).any():
        steps = rng.choice([-1, 1], (TRIALS, len(point))) * rng.geometric(0.5, (TRIALS, len(point)))
        near = np.clip(point + steps, lowest, highest)
        others = np.where(rng.random(near.shape) < 0.3, program.draw_prior(TRIALS, rng), near)
        others = np.where(program.integers & np.isfinite(others), others, near)
        changed = (rng.random(near.shape) < rng.uniform(0.1, 1, (TRIALS, 1))) & ~fixed
        trials = np.where(changed, others, point)
        terms = program.terms(trials)
        valid = ~np.isnan(terms).all(axis=1)
        open_ = np.flatnonzero(still & ~fixed)
        moved = (trials != point)[valid][:, open_].astype(np.float32)
        allowed = (terms[valid] > -np.inf).astype(np.float32)
        allowed = allowed[:, allowed.mean(axis=0) < 1]
        proved = [tried.sum() >= LEAST_TRIALS and (tried @ allowed == 0).any() for tried in moved.T]
        if not any(proved):
            break
        fixed[open_[proved]] = True
    return fixed


@dataclass(eq=False)
class Slice(Opaque):
    """The density of a few coordinates, given the others' values at a point."""

    program: ProgramTarget
    point: Floats
    chosen: Integers

    def __post_init__(self) -> None:
        self.start, self.cost = self.point[self.chosen], self.program.cost
        self.integers = self.program.integers[self.chosen]

    def _whole(self, points: Floats) -> Floats:
        whole = np.tile(self.point, (len(points), 1))
        whole[:, self.chosen] = points
        return whole

    def log(self, points: Floats) -> Floats:
        pieces = np.array_split(points, 1 + len(points) * len(self.point) // 2**22)
        return np.concatenate([self.program.log(self._whole(piece)) for piece in pieces])

    def parameters(self, points: Floats) -> Floats:
        return self.program.centre(self._whole(points))

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        return self.program.draw_prior(count, rng, self.chosen)


def unvisited_mode(
    program: ProgramTarget, point: Floats, columns: Mapping[str, Floats], rng: np.random.Generator
) -> tuple[str, float] | None:
    """A parameter and its value at a weighty mode that lies beyond all of its draws.

    The search is over the scalars and short vectors, given the rest as they are at one draw. That
    conditional density is exact, so it has none of the false peaks of a hierarchical joint one.
    """
    sizes = np.array([len(program.labels.get(owner.name, ())) for owner in program.owners])
    small = np.flatnonzero((sizes > 0) & (sizes <= SMALL))
    axes = small[np.argsort(sizes[small], kind="stable")][:MOST_SEARCHED]
    if not len(axes):
        return None
    along = Slice(program, point, axes)
    try:
        modes = find_modes(along, rng, complete=False)
    except NoModeError:
        return None
    for mode, share in zip(modes, shares(modes), strict=True):
        if share < WEIGHTY:
            break
        about = mode.point + np.vstack([0 * mode.point, mode.root, -mode.root])
        values = along.parameters(about)
        for name, near in zip(program.names, values.T, strict=True):
            drawn = columns.get(name) if name in program.outer else None
            if drawn is not None and (near.min() > drawn.max() or near.max() < drawn.min()):
                return name, float(near[0])
    return None


def missed_landmarks(target: RegressionTarget, columns: Mapping[str, Floats]) -> list[Symptom]:
    """A mode of a regression that is known to be weighty, and lies beyond all the draws."""
    for name, value in target.landmarks:
        if name in columns and not columns[name].min() < value < columns[name].max():
            return [Symptom(Cause.MISSED_MODE, [name], [value])]
    return []
