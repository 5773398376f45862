"""Normal regression with varying intercepts: only the scales need sampling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import Density, NoModeError
from bayescheck.distributions import InverseGamma
from bayescheck.parallel import blocks, threaded
from bayescheck.problems.base import metropolis_samplers
from bayescheck.problems.regression.family import Model, Working
from bayescheck.problems.regression.linear import EXACT_FIT, LinearSolver, exact_fit_error
from bayescheck.problems.regression.system import REACH, Gaussian, System, feasible
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.references.numerical import numerical_reference
from bayescheck.samplers.base import Sampler
from bayescheck.samplers.metropolis import collapsed_gibbs

VAGUE = 100  # times the sd of each coefficient's prior


class Collapsed(Density):
    """The density of the log scales, with coefficients and effects integrated out."""

    def __init__(self, model: Model, working: Working) -> None:
        self.model, self.system = model, System(model, working)
        self.names, self.free = model.names, tuple(scale.name for scale in model.scales)
        self.start, self.hidden = working.log_scales, self.system.size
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
            change, effects = np.hsplit(gaussian.colour(normals[rows]), [self.model.width])
            return self.model.report(self.system.working.w + change, points[rows], effects)

        return self._each(points, report)


class MixedSolver:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def _ungrouped(self) -> LinearSolver:
        model = self.model
        return LinearSolver(replace(model, scales=model.scales[: model.own_scales], codes=()))

    @cached_property
    def _pooled(self) -> Working:
        """The fit that ignores the groups, with a first guess at their sds."""
        model, working = self.model, self._ungrouped.working
        guess = np.sqrt(np.mean(working.residuals**2) + np.mean(1 / working.weights)) / 2
        log_sds = np.log([min(guess, 3 * s.median) for s in model.scales[model.own_scales :]])
        return replace(working, log_scales=np.append(working.log_scales, log_sds))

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

    def _likelier(self, pooled: Floats) -> Floats:
        """This mode of the log scales, or those of the within-group fit if the data prefer them.

        A predictor that differs mostly between groups gives one mode with the pooled slope and
        another with the within-group slope and a large group sd. The defaults can hide the second,
        and have to give way to it, so the two are compared under nearly flat priors.
        """
        model, collapsed, system = self.model, self.collapsed, self.collapsed.system
        index = model.own_scales + (system.largest or 0)
        between = system.means[:, -1].std()
        if not model.scales[index].chosen.default or between <= 2 * np.exp(pooled[index]):
            return pooled
        start = pooled.copy()
        start[index] = np.log(between)
        if model.own_scales and system.spare_rows > 0 and system.unexplained > 0:
            start[0] = collapsed.start[0] + np.log(system.unexplained / system.spare_rows) / 2
        points = np.array([pooled, start])
        prior = model.coefficients
        vague = replace(prior, rows=prior.rows / VAGUE, means=prior.means / VAGUE)
        flat = Collapsed(replace(model, coefficients=vague), self._pooled)
        heights = flat.log(points) - model.log_scale_prior(points) + points[:, index]
        return start if heights[1] > heights[0] else pooled

    @cached_property
    def working(self) -> Working:
        if not feasible(self.model):
            return self._pooled
        try:
            log_scales = self._likelier(self.collapsed.mode.point)
        except NoModeError:  # NUTS needs no more than a place to begin
            return self._pooled
        change = (log_scales - self._pooled.log_scales)[: self.model.own_scales].sum()
        weights = self._pooled.weights * np.exp(-2 * change)
        return replace(self._pooled, weights=weights, log_scales=log_scales)

    def samplers(self) -> Sequence[Sampler]:
        if not feasible(self.model):
            return []
        gibbs = Sampler("gibbs", partial(collapsed_gibbs, self.collapsed))
        return [gibbs, *metropolis_samplers(self.collapsed)]

    def reference(self, rng: np.random.Generator) -> Reference:
        if not feasible(self.model):
            raise NoReferenceError("there are too many crossed groups to integrate")
        return numerical_reference(
            self.collapsed, rng, "coefficients and effects integrated exactly"
        )

    def laplace(self) -> tuple[Floats, Floats]:
        if not feasible(self.model):
            return self._ungrouped.laplace()
        collapsed, log_scales = self.collapsed, self.working.log_scales[None]
        return collapsed.given(log_scales).coefficients()

    def separation(self, columns: Floats) -> None:
        return None
