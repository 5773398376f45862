"""A regression as a PyMC model, in coordinates that NUTS finds easy.

The coefficients and effects are affine in flat variables, and potentials supply their priors. A
group's effect is centred on its own data as far as they outweigh the population, so the model is
centred for large groups and non-centred for small ones (Papaspiliopoulos, Roberts and Sköld, 2007).

The target supplies only those affine maps. A fault in it would slow NUTS, but not mislead it.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.terms import ReMat
from bayescheck.inference.targets.whitening import Linearisation
from bayescheck.models.coefficients import CoefficientPrior
from bayescheck.models.effects import Covariance
from bayescheck.models.parameter import prior_in_pymc

if TYPE_CHECKING:
    import pymc as pm


class OwnFit(NamedTuple):
    """What a group's own rows say of its effects, as arrays (effect, group, ...)."""

    information: Floats
    estimates: Floats
    shear: Floats  # how they fall as w rises
    absorbed: Floats  # of the curvature in w


def _own_fit(term: ReMat, factor: Floats, z: Floats, about: Linearisation) -> OwnFit:
    """The conditional means at the starting scales, with each one's shrinkage undone."""
    columns = np.column_stack([term.z.T, z, about.residuals]) * about.weights[:, None]
    products = (term.sums @ columns).reshape(*term.shape, -1).swapaxes(0, 1)
    (gram, right), covariance = np.split(products, [len(factor)], axis=2), factor @ factor.T
    means = np.linalg.solve(covariance @ gram + np.eye(len(factor)), covariance @ right)
    information = np.einsum("jaa->aj", gram).clip(1e-100)
    free = means.swapaxes(0, 1) * (1 + 1 / (information * np.diag(covariance)[:, None]))[..., None]
    absorbed = np.einsum("jap,jaq->pq", right[..., :-1], means[..., :-1])
    return OwnFit(information, free[..., -1], free[..., :-1], absorbed)


def _factor(covariance: Covariance, sds: list[Any], key: str) -> tuple[Any, list[Any]]:
    """Its Cholesky factor in the priors' basis; and the sds and correlations that are reported."""
    import pymc as pm

    if covariance.size == 1:
        return sds[0][None, None], sds
    correlation = pm.LKJCorr(key, n=covariance.size, eta=covariance.lkj.prior.eta)
    factor = pm.math.stack(sds)[:, None] * correlation
    return factor, covariance.scales_in_pymc(pm.Data(f"{key}_basis", covariance.to_user) @ factor)


def _effects(factor: Any, own: list[tuple[Any, Any]], key: str) -> Any:
    """Each given those before it, from its information and its estimate."""
    import pymc as pm

    effects, spherical = [], list[Any]()
    for a, (information, estimate) in enumerate(own):
        mean, sd = sum(factor[a, b] * s for b, s in enumerate(spherical)), factor[a, a]
        variance = 1 / (information + sd**-2)
        noise = pm.Flat(f"{key}_noise_{a}", shape=information.get_value().shape)
        gap = variance * information * (estimate - mean) + variance**0.5 * noise
        log_prior = pm.logp(pm.Normal.dist(0, sd), gap)
        pm.Potential(f"{key}_prior_{a}", log_prior + pm.math.log(variance) / 2)
        effects.append(mean + gap)
        spherical.append(gap / sd)
    return pm.math.stack(effects)


def _white(prior: CoefficientPrior, centre: Floats, axes: Floats) -> Any:
    """Such that the coefficients are `centre + axes @ white`.

    One whose prior is not normal is a variable of its own, so that PyMC keeps it within its bounds.
    """
    import pymc as pm

    if not (columns := list(prior.others)):
        return pm.Flat("white", shape=len(centre))
    variables = [prior_in_pymc(own, f"other_{j}") for j, own in prior.others.items()]
    for j, variable in zip(columns, variables, strict=True):
        if prior.others[j].support[0] < centre[j] < prior.others[j].support[1]:
            pm.modelcontext(None).set_initval(variable, pm.Data(f"other_{j}_start", centre[j]))
    gaps = pm.math.stack(variables) - pm.Data("others_centre", centre[columns])
    white = pm.Data("others_axes", np.linalg.pinv(axes[columns])) @ gaps
    if (rest := null_space(axes[columns])).size:
        white += pm.Data("axes", rest) @ pm.Flat("white", shape=rest.shape[1])
    return white


def reparameterised(target: RegressionTarget) -> tuple[pm.Model, list[str]]:
    """The model, and those of its variables that make up the layout."""
    import pymc as pm

    model, whitened, about = target.model, target.whitened, target.relinearised()
    z, pairs = whitened.z, zip(whitened.terms, whitened.factors(target.start[None]), strict=True)
    fits = [_own_fit(term, factor[0], z, about) for term, factor in pairs]
    largest = max(fits, key=lambda fit: fit.information.size, default=None)
    curvature = z.T * about.weights @ z + whitened.prior_rows.T @ whitened.prior_rows
    curvature -= largest.absorbed if largest else 0
    values, vectors = np.linalg.eigh(curvature)
    root = vectors / np.sqrt(values.clip(1e-12 * values.max()))
    centre, axes = whitened.to_user @ about.w, whitened.to_user @ root
    rows, means = (np.delete(part, list(model.prior.others), 0) for part in model.prior.on_user)

    # Every number is `pm.Data`, so another table of the same shape compiles nothing new.
    with pm.Model() as defined:
        white = _white(model.prior, centre, axes)

        def times_coefficients(name: str, matrix: np.ndarray) -> pm.Data:
            return pm.Data(f"{name}_0", matrix @ centre) + pm.Data(name, matrix @ axes) @ white

        gaps = times_coefficients("prior", rows) - pm.Data("means", means)
        pm.Potential("coefficients_prior", pm.logp(pm.Normal.dist(), gaps))
        reported = {"beta": times_coefficients("identity", np.eye(len(centre)))}
        for index, (scale, start) in enumerate(zip(model.bounded, target.start, strict=False)):
            reported[scale.name] = variable = scale.in_pymc(f"scale_{index}")
            defined.set_initval(variable, pm.Data(f"start_{index}", scale.constrained(start)))
        eta = times_coefficients("matrix", model.matrix) + pm.Data("offset", np.array(model.offset))
        for number, (group, fit) in enumerate(zip(model.groups, fits, strict=True)):
            codes, own, effects = pm.Data(f"codes_{number}", group.codes), [], []
            for a, (information, estimate, shear) in enumerate(zip(*fit[:3], strict=True)):
                key, shear = f"{number}_{a}", (fit is largest) * shear @ root
                estimate = (
                    pm.Data(f"estimate_{key}", estimate) - pm.Data(f"shear_{key}", shear) @ white
                )
                own.append((pm.Data(f"information_{key}", information), estimate))
            ends = pairwise(np.cumsum([0, *(each.size for each in group.covariances)]))
            for covariance, (first, last) in zip(group.covariances, ends, strict=True):
                key, sds = f"effects_{number}_{first}", [reported[sd.name] for sd in covariance.sds]
                factor, scales = _factor(covariance, sds, key)
                to_user = pm.Data(f"{key}_to_user", covariance.to_user)
                block = to_user @ _effects(factor, own[first:last], key)
                effects += [block[a] for a in range(covariance.size)]
                reported |= zip(covariance.names, scales, strict=True)
            reported |= zip(group.effects, effects, strict=True)
            matrix = pm.Data(f"matrix_{number}_z", group.matrix.T.copy())
            eta += sum(effect[codes] * matrix[a] for a, effect in enumerate(effects))
        model.observe(eta, {scale.name: reported[scale.name] for scale in model.scales})
        if cuts := model.cuts_in_pymc(
            reported["beta"], {s.name: reported[s.name] for s in model.scales}
        ):
            reported |= cuts | {"beta": reported["beta"][0].set(-reported["beta"][0])}
        names = ["beta", *list(model.layout.columns)[whitened.width :]]
        for index, name in enumerate(names):
            pm.Deterministic(f"reported_{index}", reported[name])
    return defined, [f"reported_{index}" for index in range(len(names))]
