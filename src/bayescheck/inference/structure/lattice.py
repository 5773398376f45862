"""Each plate's integral over its effects, by importance sampling on a randomly shifted lattice.

With z the normal scores of a lattice's nodes, the effects are x = peak + L'⁻¹ u(z), where
u(z) = s sinh(a z) / a has heavier tails than the normal. Each plate has its own random shift
(Cranley and Patterson, 1976), so the product of the plates' mean weights is an unbiased estimate of
the integral over all the effects, wherever the peaks were put. A sampler or a reference that uses
such an estimate is exact (Andrieu and Roberts, 2009, Annals of Statistics 37), and a rough lattice
costs it only efficiency. A single node with u = z is exact for effects that are normal.
"""

from functools import cache
from math import log, pi

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.inference.structure.peaks import Peaks, Plates, TermFunction

WIDER, HEAVIER = 0.4, 0.35  # s - 1 and a, for a plate of one effect


class Lattice:
    def __init__(self, plates: Plates, terms: TermFunction, nodes: int) -> None:
        self.plates, self.terms, self.nodes = plates, terms, nodes
        places = np.arange(plates.size) - plates.firsts[plates.of]
        generator = _korobov(nodes, min(int(plates.sizes.max()), 8))
        powers = np.array([pow(generator, place, nodes) for place in places.tolist()])
        self.uniforms = (np.arange(nodes)[:, None, None] * powers % nodes) / nodes
        # What a mismatch costs adds up over a plate's effects, so each takes a share.
        shares = plates.sizes[plates.of] ** -0.5
        self.s, self.a = 1 + WIDER * shares, HEAVIER * shares

    def weigh(self, outer: Floats, peaks: Peaks, shifts: Floats) -> tuple[Floats, Floats, Floats]:
        """By (node, point): the effects, and by plate their log density and log proposal density.

        The log densities end with that of the terms which read no effect.
        """
        uniforms = self.uniforms + shifts
        u = z = special.ndtri(uniforms - (uniforms >= 1))
        log_q = np.log(peaks.factors[..., 0]) - log(2 * pi) / 2 - z**2 / 2
        if self.nodes > 1:
            sinh = np.sinh(self.a * z)
            u, log_q = self.s / self.a * sinh, log_q - np.log(self.s * np.sqrt(1 + sinh**2))
        effects = peaks.centres + peaks.solve(u, transposed=True)
        terms = self.terms(outer, effects.swapaxes(0, 1))
        logps = self.plates.adding @ terms.reshape(-1, terms.shape[2]).T
        logps = logps.T.reshape(len(outer), self.nodes, -1).swapaxes(0, 1)
        return effects, np.where(logps < np.inf, logps, -np.inf), self.plates.totals(log_q)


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
