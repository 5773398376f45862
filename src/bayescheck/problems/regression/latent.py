"""Coefficients and effects as a transform of nearly standard normal z, for any smooth family."""

from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Mode, Plain
from bayescheck.problems.regression.family import Linearisation, Model
from bayescheck.problems.regression.likelihood import SmoothFamily
from bayescheck.problems.regression.system import Gaussian, System, indicator


def linearise(
    family: SmoothFamily, model: Model, w: Floats, eta: Floats, log_scales: Floats
) -> Linearisation:
    """The normal likelihood with the family's slope and curvature at eta."""
    outcome = model.outcome
    arguments = eta[None], outcome.y, outcome.size, np.exp(log_scales[None, : model.own_scales])
    weights = np.maximum(family.weight(*arguments)[0], 1e-8)
    residuals = eta - model.z @ w + family.score(*arguments)[0] / weights
    return Linearisation(w, residuals, weights, log_scales)


def refine(
    family: SmoothFamily, model: Model, linearisation: Linearisation
) -> tuple[Mode, Linearisation]:
    """Move the linearisation to where the effects and scales settle, by damped Newton steps."""
    eta, log_scales = model.z @ linearisation.w, linearisation.log_scales
    settled, mode = False, None
    for _ in range(60):
        latent = LatentGaussian(family, model, linearisation)
        if settled:  # the scales are worth moving only once the effects have caught up
            mode = Plain(latent.at_centre, log_scales).mode
            log_scales = mode.point
        x = latent.given(log_scales[None]).gaussian.transform(np.zeros((1, latent.size)))
        change = latent.predictor(x)[0] - eta
        eta = eta + change.clip(-1.5, 1.5)
        linearisation = linearise(
            family, model, linearisation.w + x[0, : model.width], eta, log_scales
        )
        close = np.abs(change).max() < 0.1
        if close and settled:
            break
        settled = close
    return mode or Plain(latent.at_centre, log_scales).mode, linearisation


class LatentGaussian:
    def __init__(self, family: SmoothFamily, model: Model, linearisation: Linearisation) -> None:
        self.family, self.model, self.system = family, model, System(model, linearisation)
        self.size, self.scales = self.system.size, linearisation.log_scales
        self.sums = [indicator(*pair) for pair in zip(model.codes, model.sizes, strict=True)]

    def given(self, scales: Floats) -> "Given":
        own, log_sds = np.hsplit(scales, [self.model.own_scales])
        gaussian = self.system.given(log_sds, np.zeros(len(scales)))
        precisions = np.exp(-2 * log_sds)[:, self.system.grouping]
        return Given(self, gaussian, scales, np.exp(own), precisions)

    def at_centre(self, scales: Floats) -> Floats:
        """The density at z = 0, which is Laplace's approximation to that of the scales."""
        return self.given(scales).log(np.zeros((len(scales), self.size)))

    def split(self, x: Floats) -> tuple[Floats, Floats]:
        return self.system.linearisation.w + x[:, : self.model.width], x[:, self.model.width :]

    def predictor(self, x: Floats) -> Floats:
        eta = self.split(x)[0] @ self.model.z.T
        for effects, codes in zip(self.system.effects(x), self.model.codes, strict=True):
            eta += effects.take(codes, axis=1)
        return eta


@dataclass(frozen=True, eq=False)
class Given:
    latent: LatentGaussian
    gaussian: Gaussian
    log_scales: Floats
    own_scales: Floats
    precisions: Floats  # of each effect's prior

    def _arguments(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        outcome = self.latent.model.outcome
        return self.latent.predictor(x), outcome.y, outcome.size, self.own_scales

    def log(self, z: Floats) -> Floats:
        model, x = self.latent.model, self.gaussian.transform(z)
        w, effects = self.latent.split(x)
        prior = model.coefficients.log_prior(w) + model.log_scale_prior(self.log_scales)
        prior -= np.vecdot(effects * self.precisions, effects) / 2
        return self.latent.family.total(*self._arguments(x)) + prior + self.gaussian.log_volume

    def gradient(self, z: Floats) -> Floats:
        model, x = self.latent.model, self.gaussian.transform(z)
        w, effects = self.latent.split(x)
        scores = self.latent.family.score(*self._arguments(x))
        by_w = scores @ model.z + model.coefficients.gradient(w)
        gradient = np.hstack([by_w, *((sums @ scores.T).T for sums in self.latent.sums)])
        gradient[:, model.width :] -= effects * self.precisions
        return self.gaussian.pull_back(gradient)

    def parameters(self, z: Floats) -> Floats:
        w, effects = self.latent.split(self.gaussian.transform(z))
        return self.latent.model.report(w, self.log_scales, effects)
