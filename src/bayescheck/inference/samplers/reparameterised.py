"""A regression as a PyMC model, in coordinates that NUTS finds easy.

The coefficients and effects are affine in flat variables, and potentials supply their priors. A
group's effect is centred on its own data as far as they outweigh the population, so the model is
centred for large groups and non-centred for small ones (Papaspiliopoulos, Roberts and Sköld, 2007).

The target supplies only those affine maps. A fault in it would slow NUTS, but not mislead it.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayescheck.inference.targets.blocked import indicator
from bayescheck.inference.targets.regression import RegressionTarget

if TYPE_CHECKING:
    import pymc as pm


def reparameterised(target: RegressionTarget) -> "tuple[pm.Model, list[str]]":
    """The model, and those of its variables that make up the layout."""
    import pymc as pm

    model, whitened, about = target.model, target.whitened, target.relinearised()
    z, weights, variances = whitened.z, about.weights, np.exp(2 * target.start[len(model.scales) :])
    curvature = z.T * weights @ z + whitened.prior_rows.T @ whitened.prior_rows
    largest, by_group = max(model.groups, key=lambda g: len(g.levels), default=None), []
    for group, variance in zip(model.groups, variances, strict=True):
        sums = indicator(group.codes, len(group.levels)) * weights
        information = sums.sum(axis=1)
        shear = (group is largest) * (sums @ z) / information[:, None]
        curvature -= shear.T / (variance + 1 / information) * (information * variance) @ shear
        by_group.append((group.codes, information, sums @ about.residuals / information, shear))
    values, vectors = np.linalg.eigh(curvature)
    root = vectors / np.sqrt(values.clip(1e-12 * values.max()))
    centre, axes = whitened.to_user @ about.w, whitened.to_user @ root
    rows, means = model.prior.on_user

    # Every number is `pm.Data`, so another table of the same shape compiles nothing new.
    with pm.Model() as defined:
        white = pm.Flat("white", shape=whitened.width)

        def times_coefficients(name: str, matrix: np.ndarray) -> "pm.Data":
            return pm.Data(f"{name}_0", matrix @ centre) + pm.Data(name, matrix @ axes) @ white

        gaps = times_coefficients("prior", rows) - pm.Data("means", means)
        pm.Potential("coefficients_prior", pm.logp(pm.Normal.dist(), gaps))
        reported = [pm.Deterministic("beta", times_coefficients("identity", np.eye(len(centre))))]
        for index, (scale, start) in enumerate(zip(model.bounded, target.start, strict=True)):
            reported.append(variable := scale.in_pymc(f"scale_{index}"))
            defined.set_initval(variable, pm.Data(f"start_{index}", np.exp(start)))
        scales = {scale.name: reported[1 + index] for index, scale in enumerate(model.scales)}
        eta, sds = times_coefficients("matrix", model.matrix), reported[1 + len(scales) :]
        for index, (sd, (*arrays, shear)) in enumerate(zip(sds, by_group, strict=True)):
            names = (f"{name}_{index}" for name in ("codes", "information", "residuals", "shear"))
            codes, information, residuals, shear = map(pm.Data, names, (*arrays, shear @ root))
            variance = 1 / (information + sd**-2)
            noise = pm.Flat(f"noise_{index}", shape=len(arrays[1]))
            effects = variance * information * (residuals - shear @ white) + variance**0.5 * noise
            log_prior = pm.logp(pm.Normal.dist(0, sd), effects)
            pm.Potential(f"effects_prior_{index}", log_prior + pm.math.log(variance) / 2)
            reported.append(pm.Deterministic(f"effects_{index}", effects))
            eta += effects[codes]
        model.observe(eta, scales)
    return defined, [variable.name for variable in reported]
