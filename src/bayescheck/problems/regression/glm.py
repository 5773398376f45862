"""Regression in a family that is not normal: its density, samplers and reference."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Mode, NoModeError, Plain
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Draws, Plan, Sampler
from bayescheck.inference.samplers.hamiltonian import hamiltonian_metropolis
from bayescheck.problems.base import metropolis_samplers
from bayescheck.problems.regression.family import Linearisation, Model
from bayescheck.problems.regression.grouped import GroupedSolver
from bayescheck.problems.regression.integrated import integrated_density
from bayescheck.problems.regression.joint import Joint
from bayescheck.problems.regression.latent import LatentGaussian, linearise, refine
from bayescheck.problems.regression.likelihood import SmoothFamily, merge
from bayescheck.problems.regression.separation import Separation
from bayescheck.problems.regression.system import System, feasible


class Fixed(Joint):
    """The density of the coefficients and the family's log scales, ignoring any groups."""

    def __init__(self, family: SmoothFamily, model: Model) -> None:
        self.rows = merge(family, model)
        level = np.linalg.lstsq(self.rows.z[:5000], np.ones(len(self.rows.z[:5000])), rcond=1e-6)[0]
        super().__init__(model, model.outcome.baseline * level, np.zeros(model.own_scales))
        self.cost = len(self.rows.y) * (1 + model.width // 30 + 8 * model.own_scales)

    def log(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        return self.rows.total(w, np.exp(log_scales)) + self.log_prior(points)

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Leaves out the curvature between coefficients and scales, whose expectation is 0."""
        w, log_scales = self.split(point)
        prior = self.model.coefficients
        gradient, curvature = self.rows.derivatives(w, np.exp(log_scales))
        gradient, curvature = gradient + prior.gradient(w), curvature + prior.rows.T @ prior.rows
        if not len(log_scales):
            return gradient, curvature
        along = Plain(lambda s: self.log(np.hstack([np.tile(w, (len(s), 1)), s])), log_scales)
        slope, bend = along.derivatives(log_scales)
        return np.append(gradient, slope), block_diag(curvature, bend)


class GlmSolver(GroupedSolver):
    def __init__(self, family: SmoothFamily, model: Model) -> None:
        self.family, self.model = family, model

    @cached_property
    def fixed(self) -> Fixed:
        return Fixed(self.family, self.model)

    @cached_property
    def _peak(self) -> Mode:
        """The mode, or else the start: NUTS needs no more than a place to begin."""
        try:
            return self.fixed.mode
        except NoModeError:
            return Mode(self.fixed.start, np.eye(len(self.fixed.start)), -np.inf)

    def _pooled(self, sd: float | None) -> Linearisation:
        """The fit that ignores the groups, with this guess at their sds, or a small one."""
        model = self.model
        w, log_scales = self.fixed.split(self._peak.point)
        sds = [sd or min(0.5, 3 * scale.median) for scale in model.scales[model.own_scales :]]
        return linearise(self.family, model, w, model.z @ w, np.append(log_scales, np.log(sds)))

    def settle(self, sd: float | None) -> tuple[Mode, Linearisation]:
        return refine(self.family, self.model, self._pooled(sd))

    @cached_property
    def system(self) -> System:  # type: ignore[override]
        return System(self.model, self.first[1])

    @cached_property
    def linearisation(self) -> Linearisation:
        peaks = self.peaks if self.model.codes and feasible(self.model) else {}
        return next(iter(peaks.values()), None) or self._pooled(None)

    def samplers(self) -> Sequence[Sampler]:
        hamiltonian = Sampler("metropolis", self.hamiltonian, "hamiltonian", 16_000)
        if self.model.codes:
            return [hamiltonian] if feasible(self.model) else []
        return [*metropolis_samplers(self.fixed), hamiltonian]

    def hamiltonian(self, plan: Plan, rng: np.random.Generator) -> Draws:
        latent = LatentGaussian(self.family, self.model, self.linearisation)
        modes = list(self.peaks) if self.model.codes else []
        return hamiltonian_metropolis(latent, plan, rng, modes[1:])

    def reference(self, rng: np.random.Generator) -> Reference:
        if not self.model.codes:
            return numerical_reference(self.fixed, rng)
        if len(self.model.codes) > 1 or not feasible(self.model):
            raise NoReferenceError("these groups' effects cannot be integrated one at a time")
        try:
            density = integrated_density(self.family, self.model, self.linearisation)
        except NoModeError as error:
            raise NoReferenceError(str(error)) from error
        others = list(self.peaks.values())[1:]
        density.other_starts = [np.append(own.w, own.log_scales) for own in others]
        how = f"each group's effect integrated on {density.nodes} Gauss-Hermite nodes"
        return numerical_reference(density, rng, how)

    def laplace(self) -> tuple[Floats, Floats]:
        if self.model.codes and feasible(self.model):
            return System(self.model, self.linearisation).laplace()
        width, peak = self.model.width, self._peak
        return peak.point[:width], (peak.root.T @ peak.root)[:width, :width]

    def separation(self, columns: Floats) -> Separation:
        rows = self.fixed.rows
        informative = rows.size > 0
        z = rows.z if informative.all() else rows.z[informative]
        return Separation.of(z, self.family.directions(rows.y, rows.size)[informative], columns)
