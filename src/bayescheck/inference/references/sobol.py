"""Integration of a density over scrambled Sobol points, to a measured error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import nan

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.references.base import (
    REPLICATES,
    Evidence,
    Integral,
    Integration,
    Reference,
    expectation,
)
from bayescheck.inference.references.effects import BATCHES, ManyEffects
from bayescheck.inference.targets.base import Target

# Errors of the worst coordinate's mean, in posterior standard deviations.
AIM, RESAMPLED_AIM = 0.003, 0.01
TOLERATED = 0.02
NEGLIGIBLE = 1e-20  # a weight
LEAST_RESCUE = 2**14  # points, however dear
RESAMPLED = (2048, 8192)  # the least and the most points at which many effects are drawn
FEWEST = 16  # points a replicate, of a density that must be used sparingly
BITS = 30
MOST_SOBOL = 1000  # latent variates; any more are plain random

# From uniform variates, one more than the density has dimensions, to points and their log density.
type Placement = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Nodes:
    """Arrays (replicate, point, ...), and the error that they reached."""

    points: Floats
    normals: Floats
    log_ratios: Floats
    error: float

    @property
    def weights(self) -> Floats:
        return special.softmax(self.log_ratios)

    def reference(
        self,
        target: Target,
        method: Integration,
        rng: np.random.Generator,
        level: float,
        pareto_k: float = nan,
    ) -> Reference:
        if not self.error <= TOLERATED:
            raise DeclinedError(Obstacle.INACCURATE, self.error)
        count = self.log_ratios.size
        points, normals = self.points.reshape(count, -1), self.normals.reshape(count, -1)
        weights = np.where(self.weights > NEGLIGIBLE, self.weights, 0)
        # Far-flung points carry no weight, and may overflow.
        points = np.where(weights.reshape(-1, 1) > 0, points, points[weights.argmax()])
        log_mass = Evidence(
            float(special.logsumexp(self.log_ratios, b=1 / count)),
            float(weights.sum(axis=1).std(ddof=1) * REPLICATES**0.5),
        )
        visited = points[_evenly(weights, limits.AUDITED_DRAWS)]
        integral = Integral(log_mass, self.error, visited, target.integrated, pareto_k)
        if _resampled(target):
            return replace(
                _with_effects(target, points, weights, method, rng, level), integral=integral
            )
        names = target.names[: limits.COVERED_PARAMETERS]
        values = np.empty((count, len(names)))
        for rows, drawn in _drawn(target, points, normals, rng):
            values[rows] = drawn[:, : len(names)].clip(-limits.LARGEST, limits.LARGEST)
        for column in values.T:  # a quantity that is undefined only where chains would never go
            if 0 < weights.ravel()[undefined := np.isnan(column)].sum() < 1e-3:
                column[undefined] = column[weights.argmax()]
        values = values.reshape(*weights.shape, -1)
        return Reference(method, names, values, weights, integral=integral)


def _drawn(
    target: Target, points: Floats, normals: Floats, rng: np.random.Generator
) -> Iterator[tuple[slice, Floats]]:
    """The parameters at some rows of the points, with any variates beyond `normals` drawn."""
    for rows in blocks(len(points), limits.DRAWN_VALUES // len(target.names)):
        more = rng.standard_normal((len(points[rows]), _exact(target) - normals.shape[1]))
        yield rows, target.parameters(points[rows], np.hstack([normals[rows], more]))


def _resampled(target: Target) -> bool:
    """Whether its effects are so many, or so dear, that only a sample of its points get them."""
    return target.leading < len(target.names) or target.sparing or bool(target.guide)


def _with_effects(
    target: Target,
    points: Floats,
    weights: Floats,
    method: Integration,
    rng: np.random.Generator,
    level: float,
) -> Reference:
    """The replicates stay in their order, so their differences still measure the error."""
    affordable = limits.EFFECT_VALUES / (len(target.names) + target.cost / 10)
    count = min(np.clip(affordable, *RESAMPLED), limits.VALUES / len(target.names))
    each = int(count) // BATCHES * BATCHES // REPLICATES
    points, first = points[_evenly(weights, REPLICATES * each)], target.leading
    leading = np.empty((len(points), first))
    names = target.names[first:]
    rest = np.empty((len(points), len(names)), np.float32 if target.single_will_do else float)
    for rows, drawn in _drawn(target, points, points[:, :0], rng):
        leading[rows], rest[rows] = np.hsplit(drawn, [first])
    return Reference(
        method,
        target.names[:first],
        leading.reshape(REPLICATES, each, -1),
        np.full((REPLICATES, each), 1 / len(points)),
        effects=ManyEffects.of(names, rest, level) if names else None,
    )


def _exact(target: Target) -> int:
    """The variates that can be drawn, being exactly normal."""
    return target.latent if target.gaussian else 0


def _evenly(weights: Floats, count: int) -> Integers:
    """Systematic resampling."""
    return np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)


def integrate(target: Target, place: Placement, rng: np.random.Generator) -> Nodes:
    """Double the points until the error is small or the budget is spent.

    The replicates are independent digital shifts of one scrambled sequence.
    """
    from scipy.stats import qmc

    size = len(target.start) + 1
    columns = size if _resampled(target) else len(target.names)
    most = min(limits.INTEGRAL / target.cost, limits.INTEGRAL_VALUES / columns, 2**16)
    variates = 0 if _resampled(target) else min(_exact(target), MOST_SOBOL)
    sobol = qmc.Sobol(size + variates, bits=BITS, rng=rng)
    shifts = rng.integers(2**BITS, size=(REPLICATES, 1, sobol.d))
    parts: list[tuple[Floats, ...]] = []
    count = FEWEST if target.sparing else 512 if most >= 2**13 else 256 if most >= 2**10 else 64
    while True:
        digits = (sobol.random(count // (1 + target.sparing)) * 2**BITS).astype(np.int64)
        uniforms = ((digits ^ shifts) + 0.5) / 2**BITS
        if target.sparing:  # each point has its opposite, so the mean errs only by the skewness
            opposite = np.concatenate([uniforms[..., :1], 1 - uniforms[..., 1:]], axis=2)
            uniforms = np.hstack([uniforms, opposite])
        points, log_placed = place(uniforms[..., :size].reshape(-1, size))
        log_ratios = (target(points) - log_placed).reshape(REPLICATES, count)
        normals = special.ndtri(uniforms[..., size:])
        parts.append((points.reshape(REPLICATES, count, -1), normals, log_ratios))
        points, normals, log_ratios = (np.concatenate(p, axis=1) for p in zip(*parts, strict=True))
        error, count = _error(points, log_ratios), log_ratios.shape[1]
        # Beyond the budget, go on only to rescue an answer that would be declined.
        rescue = min(8 * most, 2**17, limits.RESCUE_VALUES / columns)
        allowed = most if error < TOLERATED / 2 else rescue
        allowed = max(allowed, LEAST_RESCUE * (error > TOLERATED))
        if (
            error <= (RESAMPLED_AIM if _resampled(target) else AIM)
            or 2 * log_ratios.size > allowed
            or error > 10 * TOLERATED
        ):
            return Nodes(points, normals, log_ratios, error)


def _error(points: Floats, log_ratios: Floats) -> float:
    if not np.isfinite(log_ratios).any():
        return np.inf
    weights = special.softmax(log_ratios)
    # Far points are drawn in, since a coordinate may have no variance.
    evenly = _evenly(weights, 500)
    lower, upper = np.quantile(points.reshape(weights.size, -1)[evenly], [0.1, 0.9], axis=0)
    points = points.clip(lower - 2 * (upper - lower), upper + 2 * (upper - lower))
    moments = np.array([expectation(column, weights) for column in np.moveaxis(points, -1, 0)])
    return float((moments[:, 2] / np.sqrt(moments[:, 1])).max()) if moments[:, 1].all() else np.inf
