"""Integration of a density over scrambled Sobol points, to a measured error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import (
    LARGEST,
    REPLICATES,
    NoReferenceError,
    Reference,
    expectation,
)

# Errors of the worst coordinate's mean, in posterior standard deviations.
AIM = 0.003
TOLERATED = 0.02
NEGLIGIBLE = 1e-20  # a weight
BITS = 30
MOST_SOBOL = 1000  # hidden variates; any more are plain random
MOST_PARAMETERS = 2000  # that a reference covers

# From uniform variates, one more than the density has dimensions, to points and their log density.
type Placement = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Integral:
    """Arrays (replicate, point, ...), and the error that they reached."""

    points: Floats
    normals: Floats
    log_ratios: Floats
    error: float

    @property
    def weights(self) -> Floats:
        return special.softmax(self.log_ratios)

    def reference(
        self, density: Density, method: str, how: str, pareto_k: float, rng: np.random.Generator
    ) -> Reference:
        if not self.error <= TOLERATED:
            raise NoReferenceError(
                f"{method} was not accurate enough (its own error is {self.error:.2g} sd)"
            )
        count = self.log_ratios.size
        points, normals = self.points.reshape(count, -1), self.normals.reshape(count, -1)
        weights = np.where(self.weights > NEGLIGIBLE, self.weights, 0)
        # Far-flung points carry no weight, and may overflow.
        points = np.where(weights.reshape(-1, 1) > 0, points, points[weights.argmax()])
        names, rest = density.names[:MOST_PARAMETERS], density.latent - normals.shape[1]
        values = np.empty((count, len(names)))
        for rows in blocks(count, 2**22 // len(density.names)):
            more = rng.standard_normal((len(points[rows]), rest))
            found = density.parameters(points[rows], np.hstack([normals[rows], more]))
            values[rows] = found[:, : len(names)].clip(-LARGEST, LARGEST)
        for column in values.T:  # a quantity that is undefined only where chains would never go
            if 0 < weights.ravel()[undefined := np.isnan(column)].sum() < 1e-3:
                column[undefined] = column[weights.argmax()]
        detail = f"{how} ({count:,} points; own error {self.error:.1g} posterior sd)"
        values = values.reshape(*weights.shape, -1)
        return Reference(method, detail, names, values, weights, pareto_k=pareto_k)


def integrate(density: Density, place: Placement, rng: np.random.Generator) -> Integral:
    """Double the points until the error is small or the budget is spent.

    The replicates are independent digital shifts of one scrambled sequence.
    """
    from scipy.stats import qmc

    size = len(density.start) + 1
    most = min(2e8 / density.cost, 8e6 / len(density.names), 2**16)
    sobol = qmc.Sobol(size + min(density.latent, MOST_SOBOL), bits=BITS, rng=rng)
    shifts = rng.integers(2**BITS, size=(REPLICATES, 1, sobol.d))
    parts: list[tuple[Floats, ...]] = []
    count = 512 if most >= 2**13 else 256
    while True:
        digits = (sobol.random(count) * 2**BITS).astype(np.int64)
        uniforms = ((digits ^ shifts) + 0.5) / 2**BITS
        points, log_placed = place(uniforms[..., :size].reshape(-1, size))
        log_ratios = (density(points) - log_placed).reshape(REPLICATES, count)
        normals = special.ndtri(uniforms[..., size:])
        parts.append((points.reshape(REPLICATES, count, -1), normals, log_ratios))
        points, normals, log_ratios = (np.concatenate(p, axis=1) for p in zip(*parts, strict=True))
        error, count = _error(points, log_ratios), log_ratios.shape[1]
        # Beyond the budget, go on only to rescue an answer that would be declined.
        allowed = most if error < TOLERATED / 2 else min(8 * most, 2**17, 2e7 / len(density.names))
        if error <= AIM or 2 * log_ratios.size > allowed or error > 10 * TOLERATED:
            return Integral(points, normals, log_ratios, error)


def _error(points: Floats, log_ratios: Floats) -> float:
    if not np.isfinite(log_ratios).any():
        return np.inf
    weights = special.softmax(log_ratios)
    # Far points are drawn in, since a coordinate may have no variance.
    evenly = np.searchsorted(weights.cumsum(), (np.arange(500) + 0.5) / 500)
    lower, upper = np.quantile(points.reshape(weights.size, -1)[evenly], [0.1, 0.9], axis=0)
    points = points.clip(lower - 2 * (upper - lower), upper + 2 * (upper - lower))
    moments = np.array([expectation(column, weights) for column in np.moveaxis(points, -1, 0)])
    return float((moments[:, 2] / np.sqrt(moments[:, 1])).max()) if moments[:, 1].all() else np.inf
