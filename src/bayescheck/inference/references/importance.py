"""Importance sampling from a heavy-tailed mixture, gated on the Pareto k diagnostic."""

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.proposal import HOPELESS, MOST_SCOUTED, Proposal, mended
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.references.sobol import TOLERATED, integrate

MAX_PARETO_K = 0.7
EVEN = 20  # times the mean weight; the tail of weights that stay below it says nothing
MOST_MENDINGS = 3


def importance_sampling(
    density: Density, proposal: Proposal, rng: np.random.Generator, how: str = ""
) -> Reference:
    """A mixture that proves too thin is patched at the heaviest points, and tried again."""
    mendable = len(density.start) <= MOST_SCOUTED and proposal.efficiency > HOPELESS
    for mendings in range(MOST_MENDINGS * mendable, -1, -1):
        if proposal.leaves_out:
            raise NoReferenceError("importance sampling could not reach a funnel or a narrow ridge")
        integral = integrate(density, proposal.mixture.place, rng)
        k, weights = pareto_k(integral.log_ratios.ravel()), integral.weights.ravel()
        heavy = weights * len(weights) > EVEN
        reliable = k <= MAX_PARETO_K or (np.isfinite(integral.error) and not heavy.any())
        if (reliable and integral.error <= TOLERATED) or not (mendings and heavy.any()):
            break
        points = integral.points.reshape(len(weights), -1)[heavy]
        proposal = mended(density, proposal, points, weights[heavy], rng)
    if not reliable:
        raise NoReferenceError(
            f"importance sampling was unreliable (Pareto k is {k:.2f}, above {MAX_PARETO_K})"
        )
    gate = f"Pareto k {k:.2f}" if k <= MAX_PARETO_K else f"no weight {EVEN} times the mean"
    how = f"scrambled-Sobol importance sampling{how}, with {gate}"
    return integral.reference(density, "importance sampling", how, k, rng)


def pareto_k(log_ratios: Floats) -> float:
    """The shape of the weights' upper tail. Above 0.7 their average cannot be trusted."""
    from arviz_stats.base import array_stats

    finite = log_ratios[np.isfinite(log_ratios)]
    if len(finite) < 100:
        return np.inf
    with np.errstate(all="ignore"):
        try:
            return float(array_stats.psislw(-finite)[1])  # ArviZ negates its input
        except ValueError:  # all but a few of the weights underflow
            return np.inf
