"""A regression as a PyMC model, written in coordinates that NUTS finds easy.

Every number is `pm.Data`, so another table of the same shape compiles nothing new.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayescheck.problems.base import pymc_prior
from bayescheck.problems.regression.family import Family, Linearisation, Model
from bayescheck.inference.targets.blocked import indicator

if TYPE_CHECKING:
    import pymc as pm


def reported_variables(model: Model) -> list[str]:
    scales = [f"scale_{index}" for index in range(len(model.scales))]
    return ["coefficients", *scales, *(f"effects_{index}" for index in range(len(model.codes)))]


def define(family: Family, model: Model, linearisation: Linearisation) -> "pm.Model":
    """Coefficients and effects are affine in flat variables; potentials supply their priors.

    A group's effect is centred on its own data as far as they outweigh the population, so the
    model is centred for large groups and non-centred for small ones.
    """
    import pymc as pm

    prior, weights = model.coefficients, linearisation.weights
    variances = np.exp(2 * linearisation.log_scales[model.own_scales :])
    curvature = model.z.T * weights @ model.z + prior.rows.T @ prior.rows
    groups = []
    for index, (codes, size) in enumerate(zip(model.codes, model.sizes, strict=True)):
        sums = indicator(codes, size, weights)
        information = sums.sum(axis=1)
        largest = index == np.argmax(model.sizes)
        shear = largest * (sums @ model.z) / information[:, None]
        curvature -= (
            shear.T
            / (variances[index] + 1 / information)
            * (information * variances[index])
            @ shear
        )
        groups.append((codes, information, sums @ linearisation.residuals / information, shear))
    values, vectors = np.linalg.eigh(curvature)
    root = vectors / np.sqrt(values.clip(1e-12 * values.max()))

    with pm.Model() as defined:
        change = pm.Data("root", root) @ pm.Flat("white", shape=model.width)
        w = pm.Data("centre", linearisation.w) + change
        gaps = pm.Data("prior_rows", prior.rows) @ w - pm.Data("prior_means", prior.means)
        pm.Potential("coefficients_prior", pm.logp(pm.Normal.dist(), gaps))
        pm.Deterministic("coefficients", pm.Data("to_user", prior.to_user) @ w)
        scales = []
        for index, (scale, log_scale) in enumerate(
            zip(model.scales, linearisation.log_scales, strict=True)
        ):
            given = pymc_prior(
                f"given_{index}", scale.chosen.prior, np.exp(scale.power * log_scale)
            )
            scales.append(pm.Deterministic(f"scale_{index}", given ** (1 / scale.power)))
        eta = pm.Data("z", model.z) @ w
        for index, (sd, group) in enumerate(zip(scales[model.own_scales :], groups, strict=True)):
            names = (f"{name}_{index}" for name in ("codes", "information", "residuals", "shear"))
            codes, information, residuals, shear = map(pm.Data, names, group)
            variance = 1 / (information + sd**-2)
            noise = pm.Flat(f"noise_{index}", shape=model.sizes[index])
            effects = variance * information * (residuals - shear @ change) + variance**0.5 * noise
            log_prior = pm.logp(pm.Normal.dist(0, sd), effects)
            pm.Potential(f"effects_prior_{index}", log_prior + pm.math.log(variance) / 2)
            eta += pm.Deterministic(f"effects_{index}", effects)[codes]
        family.observe(eta, model.outcome, scales[: model.own_scales])
    return defined
