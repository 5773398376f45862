"""A posterior density in unconstrained coordinates, and its mode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.inference.approximations.climbing import climb, widen
from bayescheck.inference.obstacles import NoModeError, Obstacle


@dataclass(frozen=True, eq=False)
class Mode:
    """A peak of a density. Its Laplace approximation is `point + normals @ root`."""

    point: Floats
    root: Floats
    logp: float

    @cached_property
    def log_mass(self) -> float:
        """By Laplace's approximation, up to a constant."""
        return self.logp + float(np.linalg.slogdet(self.root)[1])


class LogDensity(ABC):
    """A log density over all of space. Methods take many points at once, one a row."""

    start: Floats
    cost: int = 1  # of one point, in rows of data
    scale_count: int = 0  # last coordinates, given which the density is all but log-concave
    plain_priors: bool = True  # others may give it walls, kinks and heavy tails

    # Of the last coordinates alone, where this density is too rough to be searched itself.
    guide: LogDensity | None = None

    def above(self, modes: Sequence[Mode]) -> Sequence[Mode]:
        """Its own modes, from those of its guide."""
        return modes

    def other_starts(self, rng: np.random.Generator) -> Sequence[Floats]:
        """For Newton's method, where the model's structure suggests another mode."""
        return ()

    def far_starts(self, mode: Mode, rng: np.random.Generator) -> Sequence[Mode]:
        """The same with their shapes, for a climb of `steady` without derivatives."""
        return ()

    def steady(self, points: Floats) -> Floats:
        """The density, or one estimate of it with no noise between points."""
        return self(points)

    @property
    def smooth(self) -> LogDensity:
        """A stand-in that can be climbed, if the density is only estimated, or has walls."""
        return self

    @abstractmethod
    def log(self, points: Floats) -> Floats:
        """The log density, up to a constant, Jacobian included."""

    def __call__(self, points: Floats) -> Floats:
        """The log density, with overflow read as zero density."""
        with np.errstate(all="ignore"):
            values = self.log(points)
        return np.where(np.isfinite(values), values, -np.inf)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """The gradient and the negative Hessian, by central differences."""
        size, step = len(point), 4e-3
        i, j = np.triu_indices(size, 1)
        moves = step * np.vstack([unit := np.eye(size), unit[i] + unit[j]])
        values = self(point + np.vstack([np.zeros(size), moves, -moves]))
        ahead, behind = values[1:].reshape(2, -1)
        bends = (2 * values[0] - ahead - behind) / step**2
        curvature = np.diag(bends[:size])
        curvature[i, j] = curvature[j, i] = (bends[size:] - bends[i] - bends[j]) / 2
        return (ahead - behind)[:size] / (2 * step), curvature

    @cached_property
    def mode(self) -> Mode:
        """The peak above `start`: by Newton's method, or without derivatives if that fails."""
        try:
            return find_mode(self, self.start)
        except NoModeError:
            guess = np.eye(len(self.start))[None] / 10
            points, roots, logps = climb(self, self.start[None], guess, 200)
            peak = Mode(points[0], widen(self, points, roots)[0], float(logps[0]))
            if not np.isfinite(peak.log_mass):
                raise
            return peak


class Plain(LogDensity):
    """A function as a log density."""

    def __init__(self, function: Callable[[Floats], Floats], start: Floats) -> None:
        self.function, self.start = function, start

    def log(self, points: Floats) -> Floats:
        return self.function(points)


class Held(LogDensity):
    """A density of all its coordinates but one, which stays as it is in `point`."""

    def __init__(self, density: LogDensity, point: Floats, axis: int) -> None:
        self.density, self.axis, self.value = density, axis, point[axis]
        self.start = np.delete(point, axis)

    def whole(self, points: Floats) -> Floats:
        return np.insert(points, self.axis, self.value, axis=-1)

    def log(self, points: Floats) -> Floats:
        return self.density(self.whole(points))

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = self.density.derivatives(self.whole(point))
        free = np.arange(len(gradient)) != self.axis
        return gradient[free], curvature[np.ix_(free, free)]


class Opaque(LogDensity):
    """A density of whose shape nothing is known, such as that of a user's model.

    A whole-number unknown is the nearest integer to its coordinate, so the density is a staircase
    along that axis, and each step holds its number's probability.
    """

    integers: Booleans  # by coordinate
    transformed: Booleans  # the coordinates that are a log, a logit or the like
    dear: bool = False  # each call climbs over effects, whose integral leaves no funnel to seek

    @property
    def smooth(self) -> Self:
        return self

    @abstractmethod
    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        """Points from the priors; NaN in the coordinates whose prior cannot be drawn from."""


@np.errstate(all="ignore")
def find_mode(density: LogDensity, point: Floats, steps: int = 200) -> Mode:
    """Newton's method with step halving, using the true curvature."""
    logp = float(density(point[None])[0])
    for _ in range(steps):
        gradient, curvature = density.derivatives(point)
        if not (np.isfinite(logp) and np.isfinite(gradient + curvature).all()):
            break
        root, concave = _inverse_root(curvature)
        pull = root @ gradient
        if concave and pull @ pull < 1e-4:
            return Mode(point + pull @ root, root, logp)
        for length in 0.5 ** np.arange(60):
            trial = point + length * pull @ root
            if (higher := float(density(trial[None])[0])) > logp:
                point, logp = trial, higher
                break
        else:
            if concave and pull @ pull < 1:  # rounding error hides the rest of the climb
                return Mode(point, root, logp)
            break
    raise NoModeError(Obstacle.NO_MODE)


def _inverse_root(curvature: Floats) -> tuple[Floats, bool]:
    """R with R'R the inverse of the curvature made positive, and whether it already was."""
    scale = np.sqrt(np.abs(np.diag(curvature)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(curvature / np.outer(scale, scale))
    root = (vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))).T / scale
    return root, bool(values[0] > 1e-14)
