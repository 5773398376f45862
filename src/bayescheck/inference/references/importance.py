"""Importance sampling from a heavy-tailed mixture, gated on the Pareto k diagnostic."""

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.proposal import HOPELESS, Proposal, mended
from bayescheck.inference.density import Opaque
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.references.base import Integration, Reference
from bayescheck.inference.references.sobol import TOLERATED, integrate
from bayescheck.inference.targets.base import Target

MAX_PARETO_K = 0.7
EVEN = 20  # times the mean weight; the tail of weights that stay below it says nothing
MOST_MENDINGS = 3


def importance_sampling(
    target: Target, proposal: Proposal, rng: np.random.Generator, level: float
) -> Reference:
    """A mixture that proves too thin is patched at the heaviest points, and tried again."""
    hopeful = proposal.efficiency > HOPELESS or not isinstance(target, Opaque)
    mendable = len(target.start) <= limits.SCOUTED_UNKNOWNS and hopeful
    for mendings in range(MOST_MENDINGS * mendable, -1, -1):
        if proposal.leaves_out:
            raise DeclinedError(Obstacle.FUNNEL)
        nodes = integrate(target, proposal.place, rng)
        k, weights = pareto_k(nodes.log_ratios.ravel()), nodes.weights.ravel()
        heavy = weights * len(weights) > EVEN
        reliable = k <= MAX_PARETO_K or (np.isfinite(nodes.error) and not heavy.any())
        if (reliable and nodes.error <= TOLERATED) or not (mendings and heavy.any()):
            break
        points = nodes.points.reshape(len(weights), -1)[heavy]
        proposal = mended(target, proposal, points, weights[heavy], rng)
    if not reliable:
        raise DeclinedError(Obstacle.PARETO_K, np.inf if np.isnan(k) else k)
    return nodes.reference(target, Integration.IMPORTANCE, rng, level, k)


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
