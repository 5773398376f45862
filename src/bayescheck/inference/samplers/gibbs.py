"""The Gibbs samplers of normal regression.

The plain one runs in the basis where the data's precision and the prior's are both diagonal, so a
sweep costs the same for any number of rows and solves no equations.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.core.distributions import InverseGamma
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Plain
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.metropolis import independence_metropolis
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.whitening import Unknowns
from bayescheck.models.parameter import Parameter


@dataclass(frozen=True)
class VariancePrior:
    """An inverse gamma, times exp(`remainder` of the log variance) if it is not conjugate."""

    shape: float
    scale: float
    remainder: Callable[[Floats], Floats] | None = None


def collapsed_gibbs(target: RegressionTarget, plan: Plan, rng: np.random.Generator) -> Draws:
    """A Metropolis step for the scales with all else integrated out, then the rest exactly."""
    draws = independence_metropolis(target, plan, rng)
    acceptance = {"scales": draws.acceptance["all"]}
    return replace(draws, algorithm=Algorithm.COLLAPSED_GIBBS, acceptance=acceptance)


def gibbs(target: RegressionTarget, plan: Plan, rng: np.random.Generator) -> Draws:
    """The coefficients given the variance, and the variance given them, in turn."""
    (mode, *others), warmup, system = find_modes(target, rng), plan.warmup_or(100), target.system
    if others and plan.may_decline:
        raise DeclinedError(Obstacle.SEVERAL_MODES)
    assert isinstance(system, Diagonal)
    prior = variance_prior(target.model.scales[0], mode.point[0], system.row_count)
    starts = np.exp(2 * (mode.point + 3 * mode.root[0] * rng.standard_normal(plan.chains)))
    c, variances, accepted = map(
        plan.kept, _sweeps(system, prior, starts, warmup + plan.steps, rng)
    )
    w = system.linearisation.w + system.origin + c.reshape(variances.size, -1) @ system.vectors.T
    points = np.log(variances).reshape(-1, 1) / 2
    return Draws(
        target.whitened.parameters(Unknowns(w), points).reshape(*variances.shape, -1),
        Algorithm.METROPOLIS_WITHIN_GIBBS if prior.remainder else Algorithm.GIBBS,
        warmup,
        {"sigma": float(accepted.mean())} if prior.remainder else {},
        visited=spaced(points, limits.AUDITED_DRAWS),
    )


def variance_prior(sigma: Parameter, log_sigma: float, rows: float) -> VariancePrior:
    """The prior as an inverse gamma with its slope and curvature at the mode, and a remainder."""
    prior, mode = sigma.chosen.prior, np.array([2 * log_sigma])
    if isinstance(prior, InverseGamma) and sigma.power == 2:
        return VariancePrior(prior.shape, prior.scale)
    slope, curvature = Plain(lambda s: sigma.unconstrained_logp(s[:, 0] / 2), mode).derivatives(
        mode
    )
    bend = max(curvature.item(), 0)
    shape, scale = max(bend - slope.item(), 0.5 - rows / 2), bend * np.exp(mode.item())
    return VariancePrior(
        shape, scale, lambda s: sigma.unconstrained_logp(s / 2) + shape * s + scale * np.exp(-s)
    )


def _sweeps(
    system: Diagonal, prior: VariancePrior, variance: Floats, sweeps: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Coefficients, variances and acceptances (chain, sweep, ...), from one variance a chain.

    Given c, the variance is inverse gamma(shape + rows / 2, scale + squares / 2). Under a prior
    that is not conjugate that draw is a proposal, accepted by the ratio of the remainders.
    """
    unit = np.exp(2 * system.linearisation.scales.item())  # the variance in the weights
    coefficients = rng.standard_normal((sweeps, len(variance), system.size))
    variances = rng.standard_gamma(prior.shape + system.row_count / 2, (sweeps, len(variance)))
    slack, accepted = rng.standard_exponential(variances.shape), np.ones(variances.shape)
    held = prior.remainder(np.log(variance)) if prior.remainder else variance
    for sweep, c in enumerate(coefficients):
        mean, precision = system.moments(variance / unit)
        c /= np.sqrt(precision)
        c += mean
        candidate = (prior.scale + unit / 2 * system.squares(c)) / variances[sweep]
        if prior.remainder:
            offered = prior.remainder(np.log(candidate))
            accepted[sweep] = accept = held < offered + slack[sweep]
            candidate, held = np.where(accept, candidate, variance), np.where(accept, offered, held)
        variances[sweep] = variance = candidate
    return coefficients.swapaxes(0, 1), variances.T, accepted.T
