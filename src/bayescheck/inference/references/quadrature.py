"""Adaptive quadrature in up to three dimensions.

All of space is mapped onto the unit cube, centred on the mode. Cells are halved along every axis
until none holds much of the probability. Sobol nodes are then shared among the cells in
proportion to their mass, and each is weighted by the true density.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import LogDensity, Mode
from bayescheck.inference.references.base import Integration, Reference
from bayescheck.inference.references.sobol import integrate
from bayescheck.inference.targets.base import Target

EVEN_SPLITS = {1: 8, 2: 5, 3: 4}
HEAVIEST_CELL = 1 / 1000
EVERYWHERE = 0.02  # the share of nodes spread over all cells, whatever their mass


@dataclass(frozen=True, eq=False)
class Partition:
    mode: Mode
    corners: Floats
    widths: Floats
    shares: Floats

    def place(self, uniforms: Floats) -> tuple[Floats, Floats]:
        cell = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        widths = self.widths[cell]
        points, log_stretch = _unfold(self.mode, self.corners[cell] + widths * uniforms[:, 1:])
        log_stretch += np.linalg.slogdet(2 * np.pi * self.mode.root)[1]
        return points, np.log(self.shares[cell] / widths[:, 0] ** points.shape[1]) - log_stretch


def quadrature(
    target: Target, mode: Mode, rng: np.random.Generator, level: float = 0.95
) -> Reference:
    nodes = integrate(target, _adapt(target, _along_scales(target, mode)).place, rng)
    return nodes.reference(target, Integration.QUADRATURE, rng, level)


def _along_scales(density: LogDensity, mode: Mode) -> Mode:
    """The same peak, with an axis for each scale that moves that scale alone.

    Once a group sd is as good as 0, the rest stay put, and under a vague prior that plateau runs
    on for hundreds of units. Cells widen far out, and would step over it if it lay aslant.
    """
    if not (count := density.scale_count):
        return mode
    root = np.linalg.qr(mode.root, mode="r")
    root[-count:, -count:] = np.diag(np.linalg.norm(root[-count:, -count:], axis=0))
    return replace(mode, root=root)


def _unfold(mode: Mode, cube: Floats) -> tuple[Floats, Floats]:
    """Points of the unit cube carried into all of space, and the log Jacobian, less a constant."""
    tangents = np.tan(np.pi * (cube - 0.5))
    return mode.point + 2 * tangents @ mode.root, np.log1p(tangents**2).sum(axis=1)


def _adapt(density: LogDensity, mode: Mode) -> Partition:
    size = len(density.start)
    children = np.array(list(product((0.0, 1.0), repeat=size)))
    corners, widths, log_masses = np.zeros((1, size)), np.ones((1, 1)), np.zeros(1)
    for level in range(1, 24):
        split = special.softmax(log_masses) > HEAVIEST_CELL
        split |= level <= EVEN_SPLITS[size]
        if not split.any():
            break
        # Children take their parent's place, so neighbours in the list stay neighbours in space.
        parent = np.repeat(np.arange(len(split)), np.where(split, len(children), 1))
        corners, widths, log_masses = corners[parent], widths[parent], log_masses[parent]
        new = split[parent]
        widths[new] /= 2
        corners[new] += np.tile(children, (split.sum(), 1)) * widths[new]
        if level >= EVEN_SPLITS[size]:
            points, log_stretch = _unfold(mode, corners[new] + widths[new] / 2)
            logps = np.maximum(density(points) - mode.logp, -1e6)
            log_masses[new] = logps + log_stretch + size * np.log(widths[new, 0])
    shares = (1 - EVERYWHERE) * special.softmax(log_masses) + EVERYWHERE * widths[:, 0] ** size
    return Partition(mode, corners, widths, shares)
