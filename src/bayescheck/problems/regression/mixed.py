"""Normal regression with varying intercepts: only the scales need sampling."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import InverseGamma
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.density import Density, Mode, find_mode
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Sampler
from bayescheck.inference.samplers.metropolis import collapsed_gibbs
from bayescheck.problems.base import metropolis_samplers
from bayescheck.problems.regression.family import Linearisation, Model
from bayescheck.problems.regression.grouped import GroupedSolver
from bayescheck.problems.regression.linear import EXACT_FIT, LinearSolver, exact_fit_error
from bayescheck.problems.regression.system import REACH, Gaussian, System, feasible


class Collapsed(Density):
    """The density of the log scales, with coefficients and effects integrated out."""

    def __init__(self, model: Model, linearisation: Linearisation) -> None:
        self.model, self.system = model, System(model, linearisation)
        self.names, self.free = model.names, tuple(scale.name for scale in model.scales)
        self.start, self.latent = linearisation.log_scales, self.system.size
        self.log_scales = len(self.start)
        dense = len(self.system.within)
        self.cost = (
            dense**2 * (dense + len(self.system.distinct)) // 50 + len(self.system.distinct) + 100
        )
        self.block = 2**17 // (dense**2 + self.system.size) + 1

    def _log_ratio(self, points: Floats) -> Floats:
        """Log sigma, less that which the working weights hold."""
        return (points - self.start)[:, : self.model.own_scales].sum(axis=1)

    def given(self, points: Floats) -> Gaussian:
        return self.system.given(points[:, self.model.own_scales :], self._log_ratio(points))

    def _each(self, points: Floats, work: Callable[[Gaussian, slice], Floats]) -> Floats:
        def piece(rows: slice) -> Floats:
            return work(self.given(points[rows]), rows)

        return np.concatenate(threaded(piece, blocks(len(points), self.block)))

    def log(self, points: Floats) -> Floats:
        evidence = self._each(points, lambda gaussian, _: gaussian.log_evidence)
        likelihood = evidence - len(self.model.z) * self._log_ratio(points).clip(-REACH)
        return likelihood + self.model.log_scale_prior(points)

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        def report(gaussian: Gaussian, rows: slice) -> Floats:
            change, effects = np.hsplit(gaussian.transform(normals[rows]), [self.model.width])
            return self.model.report(self.system.linearisation.w + change, points[rows], effects)

        return self._each(points, report)


class MixedSolver(GroupedSolver):
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def _ungrouped(self) -> LinearSolver:
        model = self.model
        return LinearSolver(replace(model, scales=model.scales[: model.own_scales], codes=()))

    @cached_property
    def _pooled(self) -> Linearisation:
        """The fit that ignores the groups, with a first guess at their sds."""
        model, linearisation = self.model, self._ungrouped.linearisation
        guess = (
            np.sqrt(np.mean(linearisation.residuals**2) + np.mean(1 / linearisation.weights)) / 2
        )
        log_sds = np.log([min(guess, 3 * s.median) for s in model.scales[model.own_scales :]])
        return replace(linearisation, log_scales=np.append(linearisation.log_scales, log_sds))

    @cached_property
    def collapsed(self) -> Collapsed:
        model, collapsed = self.model, Collapsed(self.model, self._pooled)
        system, size = collapsed.system, self._pooled.weights @ model.outcome.y**2
        exact = system.spare_rows > 0 and system.unexplained <= EXACT_FIT * size
        if (
            exact
            and model.own_scales
            and not isinstance(model.scales[0].chosen.prior, InverseGamma)
        ):
            raise exact_fit_error(model)
        return collapsed

    @property
    def system(self) -> System:  # type: ignore[override]
        return self.collapsed.system

    def settle(self, sd: float | None) -> tuple[Mode, Linearisation]:
        collapsed, pooled, own = self.collapsed, self._pooled, self.model.own_scales
        if sd is None:
            mode = collapsed.mode
        else:
            noise = max(self.system.unexplained / self.system.spare_rows, EXACT_FIT)
            log_sds = np.full(len(self.model.codes), np.log(sd))
            mode = find_mode(
                collapsed, np.append(collapsed.start[:own] + np.log(noise) / 2, log_sds)
            )
        change = (mode.point - pooled.log_scales)[:own].sum()
        weights = pooled.weights * np.exp(-2 * change)
        return mode, replace(pooled, weights=weights, log_scales=mode.point)

    @cached_property
    def linearisation(self) -> Linearisation:
        """At the weightiest mode, or else the pooled fit: NUTS needs only a place to begin."""
        peaks = self.peaks if feasible(self.model) else {}
        return next(iter(peaks.values()), self._pooled)

    @cached_property
    def density(self) -> Collapsed:
        density = copy(self.collapsed)
        density.other_starts = [mode.point for mode in self.peaks if mode is not self.first[0]]
        return density

    def samplers(self) -> Sequence[Sampler]:
        if not feasible(self.model):
            return []
        gibbs = Sampler("gibbs", partial(collapsed_gibbs, self.density))
        return [gibbs, *metropolis_samplers(self.density)]

    def reference(self, rng: np.random.Generator) -> Reference:
        if not feasible(self.model):
            raise NoReferenceError("there are too many crossed groups to integrate")
        return numerical_reference(self.density, rng, "coefficients and effects integrated exactly")

    def laplace(self) -> tuple[Floats, Floats]:
        if not feasible(self.model):
            return self._ungrouped.laplace()
        collapsed, log_scales = self.collapsed, self.linearisation.log_scales[None]
        return collapsed.given(log_scales).coefficients()

    def separation(self, columns: Floats) -> None:
        return None
