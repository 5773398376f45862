"""Default priors give way to the data: one that would move the answer is made wider.

The prior of the coefficients is standard normal in u = rows @ w − means. Dividing it out of the
posterior's normal approximation leaves the estimate b, with covariance V, that a flat prior would
give. A prior with precisions L moves that by about V L b, or √(b'L V L b) standard errors at most.
Each default is widened until that is small, and until it hardly narrows the posterior either.

A coefficient that the data do not identify keeps its default, which is then what makes the
posterior proper.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.distributions import Gamma, HalfNormal, Normal
from bayescheck.core.priors import CONFLICT, Chosen
from bayescheck.inference.approximations.search import shares
from bayescheck.problems.regression.family import Family, Linearisation, Model, Scale, Solver

SHARE = 0.08  # the most that one prior may add to the precision, or shift in standard errors
JOINT_SHIFT = 0.25  # standard errors, by all of them together
STRAINED = 2.0  # prior sds from its centre, at which a separated coefficient's prior is doubled
HIGH = 0.84  # the quantile of a scale's default beyond which its mode is held back
MOST_AT_ONCE = 1e4
VAGUE = 1000  # times a default's sd
WEIGHTY = 0.01  # the share of a mode that the defaults must make room for


type Laplace = tuple[Floats, Floats]  # roughly the posterior mean of w, and its covariance


def hidden_peaks(
    family: Family, model: Model, solver: Solver, identified: Booleans
) -> list[Linearisation]:
    """The fits that vague priors would give weight to, if the defaults may be hiding one."""
    if not solver.free_sd:
        return []
    prior, sds = model.coefficients, np.where(identified, VAGUE, 1)
    vague = Chosen(HalfNormal(3 * solver.free_sd), default=True)
    scales = list(model.scales)
    for index, scale in enumerate(scales):
        if index >= model.own_scales and scale.chosen.default and scale.median < solver.free_sd:
            scales[index] = replace(scale, chosen=vague)
    coefficients = replace(prior, rows=prior.rows / sds[:, None], means=prior.means / sds)
    peaks = family.solver(replace(model, coefficients=coefficients, scales=scales)).peaks
    return list(compress(peaks.values(), shares(list(peaks)) > WEIGHTY)) if peaks else []


def _in_prior_units(model: Model, laplace: Laplace) -> tuple[Floats, Floats]:
    """The posterior mean of u, and R with R'R its covariance."""
    w, covariance = laplace
    values, vectors = np.linalg.eigh(covariance)
    prior = model.coefficients
    return prior.rows @ w - prior.means, (prior.rows @ (vectors * np.sqrt(values.clip(0)))).T


def leans_on_prior(model: Model, solver: Solver) -> bool:
    """Whether the prior alone holds the posterior in along some direction, as under separation."""
    mean, root = _in_prior_units(model, solver.laplace())
    return bool(np.linalg.norm(root, 2) ** 2 > 0.02 or np.abs(mean).max() > STRAINED)


def separated(model: Model, solver: Solver, among: Booleans) -> Booleans:
    """Those of these elements of u along which, with the others held, the data are separated."""
    found = np.zeros_like(among)
    if among.any() and leans_on_prior(model, solver):
        separation = solver.separation(np.linalg.inv(model.coefficients.rows)[:, among])
        found[among] = separation.unbounded() if separation else False
    return found


def stretches(model: Model, laplace: Laplace, identified: Booleans, unbounded: Booleans) -> Floats:
    """The factor by which each prior's sd should grow."""
    mean, root = _in_prior_units(model, laplace)
    factors = np.where(unbounded & (np.abs(mean) > STRAINED), 2.0, 1.0)
    # By Woodbury's identity, with C the covariance of these u: V = C (I − C)⁻¹, b = (I − C)⁻¹ mean.
    held, vectors = np.linalg.eigh(root[:, identified].T @ root[:, identified])
    left = (1 - held).clip(MOST_AT_ONCE**-2)
    estimates = vectors @ (mean[identified] @ vectors / left)
    flat = vectors * (held.clip(0) / left) @ vectors.T
    errors = np.sqrt(np.diag(flat))
    variances = errors * np.hypot(estimates, errors) / SHARE
    while (pull := estimates / variances.clip(1)) @ flat @ pull > JOINT_SHIFT**2:
        variances *= 2
    factors[identified] = np.where(variances > 1, 3 * np.sqrt(variances), 1).clip(max=MOST_AT_ONCE)
    return factors


def stretched(priors: Mapping[str, Chosen[Normal]], factors: Floats) -> dict[str, Chosen[Normal]]:
    pairs = zip(priors.items(), factors.tolist(), strict=True)
    return {
        name: replace(chosen, prior=Normal(chosen.prior.mean, chosen.prior.sd * factor))
        for (name, chosen), factor in pairs
    }


def stretched_scales(model: Model, log_scales: Floats) -> list[Scale]:
    """A default that holds a scale back is stretched, to have its median where the mode is."""
    found = []
    for index, scale in enumerate(model.scales):
        mode = float(np.exp(log_scales[index]))
        prior = scale.chosen.prior
        if scale.chosen.default and prior.cdf(mode) > HIGH:
            factor = mode / scale.median
            if isinstance(prior, Gamma):
                prior = replace(prior, rate=prior.rate / factor)
            elif isinstance(prior, HalfNormal):
                prior = HalfNormal(prior.scale * factor)
        found.append(replace(scale, chosen=replace(scale.chosen, prior=prior)))
    return found


def contradicted(model: Model, solver: Solver, given: Booleans) -> Sequence[int]:
    """The `given` priors from whose centres the data alone lie far: b / √(1 + V), one by one."""
    if not given.any():
        return ()
    mean, root = _in_prior_units(model, solver.laplace())
    left = (1 - np.vecdot(root.T, root.T)).clip(1e-10)
    return np.flatnonzero(given & (np.abs(mean) > CONFLICT * np.sqrt(left))).tolist()
