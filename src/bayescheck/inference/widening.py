"""Default priors give way to the data: one that would move the answer is made wider.

The prior of the coefficients is standard normal in u = rows @ w − means. Dividing it out of the
posterior's normal approximation leaves the estimate b, with covariance V, that a flat prior would
give. A prior with precisions L moves that by about V L b, or √(b'L V L b) standard errors at most.
Each default is widened until that is small, and until it hardly narrows the posterior either.

A coefficient that the data do not identify keeps its default, which is then what makes the
posterior proper. So do the groups' sds, where their effects help to separate the outcome: they and
the coefficients would otherwise widen each other without end.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import special

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.distributions import Gamma, HalfNormal, MultivariateNormal, Normal
from bayescheck.core.priors import Chosen
from bayescheck.inference.approximations.search import shares
from bayescheck.inference.separation import Separation, separated_with_groups
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.settling import free_sd, regression_target
from bayescheck.inference.targets.stand_ins import target_of
from bayescheck.models.parameter import Parameter
from bayescheck.models.regression import RegressionModel

SHARE = 0.08  # the most that one prior may add to the precision, or shift in standard errors
JOINT_SHIFT = 0.25  # standard errors, by all of them together
STRAINED = 2.0  # prior sds from its centre, at which a separated coefficient's prior is doubled
HIGH = 0.84  # the quantile of a scale's default beyond which its mode is held back
MOST_AT_ONCE, MOST_ROUNDS = 1e4, 30
VAGUE = 1000  # times a default's sd
FEW_GROUPS, LADDER = 40, np.linspace(-5, 6, 45)  # and the moves of their log sd
WEIGHTY = 0.01  # the share of a mode that the defaults must make room for


def widened(model: RegressionModel) -> tuple[RegressionTarget, list[str]]:
    """The target of the model with its defaults widened, and the parameters of those that were."""
    target, defaults = target_of(model), model.prior.defaults
    unbounded = np.zeros_like(defaults)
    if defaults.any() and leans_on_prior(target):
        separation = Separation.of(
            target.whitened, np.linalg.inv(target.whitened.prior_rows)[:, defaults]
        )
        unbounded[defaults] = separation.unbounded() if separation else False
    identified = defaults & ~unbounded
    identified[model.prior.standard.collinear] = False
    separated, changed = separated_with_groups(target.whitened), set[str]()
    fits = [target] if separated else [target, *_modes_under_vague_priors(target, identified)]
    for _ in range(MOST_ROUNDS):
        factors = np.array([_stretches(fit, identified, unbounded) for fit in fits]).max(axis=0)
        modes = np.exp(np.array([fit.start for fit in fits]).max(axis=0))
        wanted = np.maximum(modes[: len(model.bounded)], _held_back(target, identified))
        wanted[: len(model.scales)] *= model.family.gaussian or not model.saturated
        wanted[len(model.scales) :] *= not separated
        bounded = list(map(_stretched, model.bounded, wanted.tolist(), strict=False))
        wider = {*compress(model.prior.names, factors > 1)}
        if not (wider := wider | {p.name for p in bounded if p not in model.bounded}):
            break
        model, changed = _with_wider(model, factors).with_bounded(bounded), changed | wider
        fits = [target := target_of(model)]
    return target, [name for name in (*model.prior.names, *model.scale_names) if name in changed]


def in_prior_units(target: RegressionTarget) -> tuple[Floats, Floats]:
    """The posterior mean of u, and R with R'R its covariance."""
    (w, root), whitened = target.laplace(), target.whitened
    return whitened.prior_rows @ w - whitened.prior_means, root @ whitened.prior_rows.T


def leans_on_prior(target: RegressionTarget) -> bool:
    """Whether the prior alone holds the posterior in along some direction, as under separation."""
    mean, root = in_prior_units(target)
    return bool(np.linalg.norm(root, 2) ** 2 > 0.02 or np.abs(mean).max() > STRAINED)


def _modes_under_vague_priors(
    target: RegressionTarget, identified: Booleans
) -> list[RegressionTarget]:
    """At each mode that vague priors would give weight to, if the defaults may be hiding one."""
    whitened, model = target.whitened, target.model
    if not (sd := max(free_sd(fit) or 0 for fit in (target, *target.rivals))):
        return []
    sds, bounded = np.where(identified, VAGUE, 1), []
    for p, free in zip(model.bounded[len(model.scales) :], sd * whitened.sd_units, strict=True):
        if p.chosen.default and p.median < free:
            bounded.append(replace(p, chosen=Chosen(HalfNormal(3 * free), default=True)))
    vague = replace(
        whitened,
        prior_rows=whitened.prior_rows / sds[:, None],
        prior_means=whitened.prior_means / sds,
    )
    best = regression_target(replace(vague, model=model.with_bounded(bounded)))
    fits = [best, *best.rivals]
    weighty = compress(fits, shares([fit.mode for fit in fits]) > WEIGHTY) if best.rivals else fits
    systems = ((Blocked(whitened, fit.system.linearisation), fit.start) for fit in weighty)
    return [RegressionTarget(whitened, system, start) for system, start in systems]


def _stretches(target: RegressionTarget, identified: Booleans, unbounded: Booleans) -> Floats:
    """The factor by which each coefficient's prior sd should grow."""
    mean, root = in_prior_units(target)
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


def _held_back(target: RegressionTarget, identified: Booleans) -> Floats:
    """For each scale, a value that its default must make room for; or 0.

    A few groups bound their sd only weakly, and a coefficient may depend on how large it is. So
    each sd climbs a ladder, under its default and under a flat prior, if the data then stop it.
    """
    model, whitened = target.model, target.whitened
    wanted, sizes = np.zeros(len(model.bounded)), [0] * len(model.scales)
    sizes += [len(group.levels) for group in model.groups for _ in group.effects]
    for axis, (sd, groups) in enumerate(zip(model.bounded, sizes, strict=True)):
        if not (sd.chosen.default and 0 < groups <= FEW_GROUPS) or target.parts:
            continue
        points = target.start + np.outer(LADDER, np.eye(len(target.start))[axis])
        logps, logs = target(points), points[:, axis]
        known = np.abs(prior := sd.unconstrained_logp(logs)) < 1e10
        flat = special.softmax(np.where(known, logps - prior + logs, -np.inf))
        coefficients = target.given(points).unknowns(np.zeros((1, target.latent))).w
        u, (_, root) = np.nan_to_num(coefficients @ whitened.prior_rows.T), in_prior_units(target)
        errors = np.sqrt(np.vecdot(root.T, root.T) + flat @ (u - flat @ u) ** 2)
        shifts = np.abs((flat - special.softmax(logps)) @ u / errors)[identified]
        if flat[known][-1] < flat.max() / 100 and shifts.max(initial=0) > JOINT_SHIFT / 2:
            wanted[axis] = np.exp(logs[np.searchsorted(flat.cumsum(), HIGH)])
    return wanted


def _with_wider(model: RegressionModel, factors: Floats) -> RegressionModel:
    if isinstance(chosen := model.prior.chosen, MultivariateNormal):
        return model
    pairs = zip(chosen.items(), factors.tolist(), strict=True)
    wider = {n: Chosen(Normal(c.prior.mean, c.prior.sd * f), True) for (n, c), f in pairs if f > 1}
    return replace(model, prior=replace(model.prior, chosen={**chosen, **wider}))


def _stretched(scale: Parameter, mode: float) -> Parameter:
    """A default that holds a scale back is stretched, to have its median where the mode is."""
    prior = scale.chosen.prior
    if not (
        scale.chosen.default and isinstance(prior, Gamma | HalfNormal) and prior.cdf(mode) > HIGH
    ):
        return scale
    factor = mode / scale.median
    if isinstance(prior, Gamma):
        return replace(scale, chosen=Chosen(replace(prior, rate=prior.rate / factor), True))
    return replace(scale, chosen=Chosen(replace(prior, scale=prior.scale * factor), True))
