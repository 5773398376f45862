"""Each plate's integral over its effects, by importance sampling on a randomly shifted lattice.

With z the normal scores of a lattice's nodes, the effects are x = peak + L'⁻¹ u(z), where
u(z) = s sinh(a z) / a has heavier tails than the normal. Each plate has its own random shift
(Cranley and Patterson, 1976), so the product of the plates' mean weights is an unbiased estimate of
the integral over all the effects, wherever the peaks were put. A sampler or a reference that uses
such an estimate is exact (Andrieu and Roberts, 2009, Annals of Statistics 37), and a rough lattice
costs it only efficiency. A single node with u = z is exact for effects that are normal.

The last few nodes in a thousand, which would weigh nothing near a plain peak, are flung out to any
distance. Probability that lies far away, as a slab does under a spike, then gives huge weights, and
both the chains and the reference show that they have failed.
"""

from collections.abc import Callable
from functools import cache
from math import log, pi

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.inference.structure.peaks import Peaks, Plates

WIDER, HEAVIER = 0.4, 0.35  # s - 1 and a, for a plate of one effect
FLUNG, STEEPNESS = 0.005, 10.0  # the share of a plate's nodes; log u then rises by this with z
ABSURD = 50.0  # a log density this far above its plate's peak


class Lattice:
    def __init__(
        self, plates: Plates, logps: Callable[[Floats, Floats], Floats], nodes: int
    ) -> None:
        self.plates, self.logps, self.nodes = plates, logps, nodes
        places = np.arange(plates.size) - plates.firsts[plates.of]
        generator = _korobov(nodes, min(int(plates.sizes.max()), 8))
        powers = np.array([pow(generator, place, nodes) for place in places.tolist()])
        self.uniforms = (np.arange(nodes)[:, None, None] * powers % nodes) / nodes
        # What a mismatch costs adds up over a plate's effects, so each takes a share.
        shares = plates.sizes[plates.of] ** -0.5
        self.s, self.a = 1 + WIDER * shares, HEAVIER * shares
        self.edge = -special.ndtri(FLUNG * shares**2 / 2)

    def weigh(self, outer: Floats, peaks: Peaks, shifts: Floats) -> tuple[Floats, Floats, Floats]:
        """By (node, point): the effects, and by plate their log density and log proposal density.

        The log densities end with that of the terms which read no effect.
        """
        uniforms = self.uniforms + shifts
        u = z = special.ndtri(uniforms - (uniforms >= 1))
        log_q = np.log(peaks.factors[..., 0]) - log(2 * pi) / 2 - z**2 / 2
        if self.nodes > 1:
            sinh, beyond = np.sinh(self.a * z), STEEPNESS * (np.abs(z) - self.edge).clip(0)
            u, slope = self.s / self.a * sinh, self.s * np.sqrt(1 + sinh**2)
            log_q = log_q - beyond - np.log(slope + STEEPNESS * np.abs(u) * (beyond > 0))
            u = u * np.exp(beyond)
        effects = peaks.centres + peaks.solve(u, transposed=True)
        logps = self.logps(outer, effects)
        # So far out, the terms of a density may cancel and leave only their rounding error.
        ceilings = np.full(logps.shape, np.inf)
        flung = self.plates.totals(np.abs(z) > self.edge) > 0
        ceilings[..., :-1] = np.where(
            flung & (self.nodes > 1), peaks.logps[:, :-1] + ABSURD, np.inf
        )
        return effects, np.where(logps < ceilings, logps, -np.inf), self.plates.totals(log_q)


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

    keys = np.zeros(len(points), np.uint64)
    for column in np.ascontiguousarray(points).view(np.uint64).T:
        keys = mixed(keys + column)
    counters = np.arange(1, size + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    return ((mixed(keys[:, None] + counters) >> 24) + 0.5) / 2**40
