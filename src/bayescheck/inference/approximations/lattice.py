"""Each plate's integral over its effects, by importance sampling on a randomly shifted lattice.

With z the normal scores of a lattice's nodes, the effects are x = peak + A u(z), where
u(z) = s sinh(a z) / a has heavier tails than the normal. Each plate has its own random shift
(Cranley and Patterson, 1976), so the product of the plates' mean weights is an unbiased estimate of
the integral over all the effects, wherever the peaks were put. A sampler or a reference that uses
such an estimate is exact (Andrieu and Roberts, 2009, Annals of Statistics 37), and a rough lattice
costs it only efficiency. A single node with u = z is exact for effects that are normal.
An even number are pairs u = ±z, which cancel the skewness of effects that are nearly normal.

In a user's model the last few nodes in a thousand, which would weigh nothing near a plain peak, are
flung out to any distance. Probability that lies far away, as a slab does under a spike, then gives
huge weights, and both the chains and the reference show that they have failed.
"""

from functools import cache
from math import log, pi

import numpy as np
from scipy import special

from bayescheck.core.arrays import Booleans, Floats, Integers

WIDER, HEAVY, HEAVIER = 0.4, 0.35, 0.6  # s - 1 and a, for a plate of one effect
REACHING = 0.9  # a for each unit of log reach, so that u(2) is about twice the reach
FLUNG, STEEPNESS = 0.005, 10.0  # the share of a plate's nodes; log u then rises by this with z


class Lattice:
    def __init__(self, plates: Integers, nodes: int, flings: bool, width: float = 1.0) -> None:
        """`plates` has each effect's. A lattice that `flings` no nodes has heavier tails."""
        self.nodes, sizes, order = nodes, np.bincount(plates), np.argsort(plates, kind="stable")
        places = np.argsort(order) - (sizes.cumsum() - sizes)[plates]
        nodes //= 2 - nodes % 2
        generator = _korobov(nodes, min(int(sizes.max()), 8))
        powers = np.array([pow(generator, place, nodes) for place in range(sizes.max())])[places]
        self.uniforms = (np.arange(nodes)[:, None, None] * powers % nodes) / nodes
        # What a mismatch costs adds up over a plate's effects, so each takes a share.
        shares = sizes[plates] ** -0.5
        self.s, self.a = width * (1 + WIDER * shares), (HEAVY if flings else HEAVIER) * shares
        self.edge = -special.ndtri(FLUNG * shares**2 / 2) if flings else None

    def __call__(
        self, shifts: Floats, reach: Floats | None = None
    ) -> tuple[Floats, Floats, Booleans]:
        """By (node, point, effect): u, its log density, and whether it was flung.

        The tails are made heavy enough for effects that may be `reach` times as wide as u.
        """
        uniforms = self.uniforms + shifts
        z = special.ndtri(uniforms - (uniforms >= 1))
        if self.nodes == 1 or not self.nodes % 2:
            z = np.concatenate([z, -z])[: self.nodes]
            return z, -(z**2 + log(2 * pi)) / 2, np.zeros(z.shape, bool)
        a = self.a if reach is None else np.fmax(self.a, REACHING * np.log(reach))
        sinh = np.sinh(a * z)
        u, slope = self.s / a * sinh, self.s * np.sqrt(1 + sinh**2)
        if self.edge is None:
            return u, -(z**2 + log(2 * pi)) / 2 - np.log(slope), np.zeros(z.shape, bool)
        beyond = STEEPNESS * (np.abs(z) - self.edge).clip(0)
        log_slope = beyond + np.log(slope + STEEPNESS * np.abs(u) * (beyond > 0))
        return u * np.exp(beyond), -(z**2 + log(2 * pi)) / 2 - log_slope, beyond > 0


def pick(log_weights: Floats, rng: np.random.Generator) -> Integers:
    """A node for each plate at each point, by its weight. The axis of nodes is kept."""
    totals = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    return (totals < totals[-1] * rng.random(totals.shape[1:])).sum(axis=0, keepdims=True)


@cache
def _korobov(nodes: int, size: int) -> int:
    """The g whose lattice, of multiples of (1, g, g², ...) / nodes, has the least P₂ error."""

    def error(g: int) -> float:
        x = np.outer(np.arange(nodes), [pow(g, power, nodes) for power in range(size)]) / nodes % 1
        return (1 + 6 * (x**2 - x + 1 / 6)).prod(axis=1).mean()

    return min(range(1, nodes // 2 + 1), key=error, default=1)


def hashed(points: Floats, size: int) -> Floats:
    """Uniform variates (point, size) that each point fixes, by the SplitMix64 mixing function."""

    def mixed(z: np.ndarray) -> np.ndarray:
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB
        return z ^ (z >> 31)

    def counters(count: int) -> np.ndarray:
        return np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15

    bits = np.ascontiguousarray(points).view(np.uint64)
    keys = mixed(bits + counters(bits.shape[1])).sum(axis=1, dtype=np.uint64)
    return ((mixed(keys[:, None] + counters(size)) >> 24) + 0.5) / 2**40
