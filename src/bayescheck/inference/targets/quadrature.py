"""One grouping's effects integrated out, group by group, by adaptive Gauss-Hermite quadrature.

Each effect is b = peak + width × u. With f the group's likelihood times its prior, and nodes u_k
whose weights a_k suit a standard normal, ∫ f db ≈ width × Σ a_k exp(u_k² / 2) f(b_k).
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.joint import Joint
from bayescheck.inference.targets.regression import RegressionTarget

NODES = (3, 5, 9, 17, 33, 65)
TOLERANCE = 0.01  # of the log density, across the posterior


class ByGroup(Joint):
    gaussian, derivatives = False, Target.derivatives

    def __init__(self, target: RegressionTarget, nodes: int, start: Floats | None = None) -> None:
        assert isinstance(target.system, Blocked)
        self.system, self.nodes, (group,) = target.system, nodes, target.model.groups
        super().__init__(target.whitened, _outer_start(target) if start is None else start)
        self.other_starts = list(map(_outer_start, target.rivals))
        self.latent, self.separate = len(group.levels), slice(len(self.start), None)
        order = np.argsort(group.codes, kind="stable")
        self.z, self.outcome = self.whitened.z[order], target.model.outcome[order]
        self.family, self.counts = target.model.family, np.bincount(group.codes)

    @property
    def cost(self) -> int:  # type: ignore[override]
        return len(self.z) * (self.nodes + 6) * (4 * self.scale_count - 2)

    def _integrands(self, w: Floats, log_scales: Floats) -> tuple[Callable, Callable]:
        """Functions of u (point, group): the effects, and each group's log of width × f."""
        fixed, scales = w @ self.z.T, self.whitened.scales(log_scales)
        precision, firsts = np.exp(-2 * log_scales[:, -1:]), self.counts.cumsum() - self.counts

        def summed(part: Callable[..., Floats], effects: Floats) -> Floats:
            eta = fixed + effects.repeat(self.counts, axis=1)
            by_row = part(eta, self.outcome.y, self.outcome.size, **scales)
            return np.add.reduceat(by_row, firsts, axis=1)

        # The normal approximation gives each integrand's peak; two Newton steps sharpen it.
        system = self.system
        dense = np.linalg.solve(system.axes.T, (w - system.linearisation.w - system.origin).T).T
        residuals = system.means[:, -1] - dense @ system.means[:, :-1].T
        peaks = system.information * residuals / (system.information + precision)
        for _ in range(2):
            curvature = summed(self.family.weight, peaks) + precision
            slope = summed(self.family.score, peaks) - peaks * precision
            peaks = peaks + (slope / curvature).clip(-2, 2)
        widths = curvature**-0.5
        log_factor = np.log(widths) - log_scales[:, -1:]

        def log_integrand(u: Floats) -> Floats:
            b = peaks + u * widths
            return summed(self.family.kernel, b) - precision * b**2 / 2 + log_factor

        return lambda u: peaks + u * widths, log_integrand

    def log_likelihood(self, w: Floats, log_scales: Floats) -> Floats:
        @np.errstate(all="ignore")
        def at(points: slice) -> Floats:
            log_integrand = self._integrands(w[points], log_scales[points])[1]
            rule = zip(*special.roots_hermitenorm(self.nodes), strict=True)
            terms = [log_integrand(u) + u**2 / 2 + np.log(weight) for u, weight in rule]
            return np.logaddexp.reduce(terms).sum(axis=1)

        return np.concatenate(threaded(at, blocks(len(w), limits.TILE_VALUES // len(self.z))))

    def log_joint(self, points: Floats, variates: Floats) -> Floats:
        w, log_scales = self.split(points)
        by_group = self._integrands(w, log_scales)[1](variates)
        return by_group.sum(axis=1) + self.whitened.log_prior(w, log_scales)

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        """With no variates, of the outer parameters alone."""
        w, log_scales = self.split(points)
        effects = self._integrands(w, log_scales)[0](variates) if variates.size else variates
        return self.whitened.parameters(w, log_scales, effects)


def _outer_start(target: RegressionTarget) -> Floats:
    return np.append(target.system.linearisation.w, target.start)


def by_group(target: RegressionTarget) -> ByGroup:
    """With the fewest nodes that twice as many confirm."""
    coarse = ByGroup(target, NODES[0])
    if len(coarse.start) > limits.BY_GROUP_UNKNOWNS or coarse.cost > limits.BY_GROUP_COST:
        raise DeclinedError(Obstacle.COSTLY_BY_GROUP)
    mode = coarse.mode
    probes = mode.point + 2.5 * np.vstack([0 * mode.point, mode.root, -mode.root])
    coarse, logps = ByGroup(target, NODES[0], mode.point), coarse(probes)
    for nodes in NODES[1:]:
        fine = ByGroup(target, nodes, mode.point)
        if np.ptp(gaps := (finer := fine(probes)) - logps) < TOLERANCE:
            coarse.error = float(np.abs(gaps).max())
            return coarse
        coarse, logps = fine, finer
    raise DeclinedError(Obstacle.UNSETTLED_BY_GROUP)
