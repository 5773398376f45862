"""One grouping's effects integrated out by adaptive Gauss-Hermite quadrature, group by group."""

from functools import cached_property

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.references.base import NoReferenceError
from bayescheck.problems.regression.family import Linearisation, Model
from bayescheck.problems.regression.joint import Joint
from bayescheck.problems.regression.likelihood import TILE_CELLS, SmoothFamily
from bayescheck.problems.regression.system import System

NODES = (3, 5, 9, 17, 33, 65)
TOLERANCE = 0.01  # of the log density, across the posterior
MAX_COST = 5e6
MAX_DIMENSIONS = 40


class Integrated(Joint):
    def __init__(
        self, family: SmoothFamily, model: Model, linearisation: Linearisation, nodes: int
    ) -> None:
        super().__init__(model, linearisation.w, linearisation.log_scales)
        self.family, self.linearisation, self.nodes = family, linearisation, nodes
        order = np.argsort(model.codes[0], kind="stable")
        self.z, self.y, self.size = (
            model.z[order],
            model.outcome.y[order],
            model.outcome.size[order],
        )
        self.counts = np.bincount(model.codes[0])
        self.firsts = self.counts.cumsum() - self.counts
        self.cost = len(order) * (nodes + 6) * (2 + 4 * model.own_scales)

    @cached_property
    def system(self) -> System:
        return System(self.model, self.linearisation)

    def log(self, points: Floats) -> Floats:
        pieces = blocks(len(points), TILE_CELLS // len(self.y))
        likelihood = np.concatenate(threaded(lambda rows: self._likelihood(points[rows]), pieces))
        return likelihood + self.log_prior(points)

    @np.errstate(all="ignore")
    def _likelihood(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        fixed, scales = w @ self.z.T, np.exp(log_scales[:, :-1])
        precision = np.exp(-2 * log_scales[:, -1:])

        def at(effects: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            return fixed + effects.repeat(self.counts, axis=1), self.y, self.size, scales

        def by_group(values: Floats) -> Floats:
            return np.add.reduceat(values, self.firsts, axis=1)

        # The normal approximation gives each integrand's peak; two Newton steps sharpen it.
        system = self.system
        information, change = system.information, w - self.linearisation.w - system.origin
        dense = np.linalg.solve(system.axes.T, change.T).T
        residuals = system.means[:, -1] - dense @ system.means[:, :-1].T
        peaks = information * residuals / (information + precision)
        for _ in range(2):
            arguments = at(peaks)
            curvature = by_group(self.family.weight(*arguments)) + precision
            slope = by_group(self.family.score(*arguments)) - peaks * precision
            peaks = peaks + (slope / curvature).clip(-2, 2)
        widths = curvature**-0.5
        terms = []
        for node, weight in zip(*special.roots_hermitenorm(self.nodes), strict=True):
            effects = peaks + node * widths
            logp = by_group(self.family.kernel(*at(effects))) - precision * effects**2 / 2
            terms.append(logp + node**2 / 2 + np.log(weight))
        integrals = np.logaddexp.reduce(terms) + np.log(widths) - log_scales[:, -1:]
        return integrals.sum(axis=1)


def integrated_density(
    family: SmoothFamily, model: Model, linearisation: Linearisation
) -> Integrated:
    """With the fewest nodes that twice as many confirm."""
    coarse = Integrated(family, model, linearisation, NODES[0])
    if len(coarse.start) > MAX_DIMENSIONS or coarse.cost > MAX_COST:
        raise NoReferenceError("there are too many rows or coefficients to integrate by group")
    mode = coarse.mode
    probes = mode.point + 2.5 * np.vstack([0 * mode.point, mode.root, -mode.root])
    logps = coarse(probes)
    for nodes in NODES[1:]:
        fine = Integrated(family, model, linearisation, nodes)
        fine.start, finer = mode.point, fine(probes)
        if np.ptp(finer - logps) < TOLERANCE:
            coarse.start = mode.point
            return coarse
        coarse, logps = fine, finer
    raise NoReferenceError("quadrature over the groups' effects did not settle")
