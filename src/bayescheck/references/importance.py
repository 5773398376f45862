"""Importance sampling from a heavy-tailed fit at each mode, gated on the Pareto k diagnostic."""

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import Density
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.references.sobol import TOLERATED, integrate
from bayescheck.student import HEAVIEST, Mixture, StudentT, fit_mixture

MAX_PARETO_K = 0.7


def importance_sampling(density: Density, rng: np.random.Generator, how: str = "") -> Reference:
    laws = fit_mixture(density, rng, lightest=len(density.start) + 6)[0].laws
    for attempt in range(3):
        integral = integrate(density, Mixture(laws).place, rng)
        k = pareto_k(integral.log_ratios.ravel())
        weights = integral.weights.ravel()
        hopeless = not 1 / (weights @ weights) > 5 * len(density.start)
        if (k <= MAX_PARETO_K and integral.error <= TOLERATED) or hopeless or len(laws) > 1:
            break
        # The law was too narrow somewhere: learn from these points, and widen.
        fitted = StudentT.matching(integral.points.reshape(len(weights), -1), weights, HEAVIEST)
        laws = [StudentT(fitted.centre, fitted.root * (1 + attempt / 4), HEAVIEST)]
    if not k <= MAX_PARETO_K:
        raise NoReferenceError(
            f"importance sampling was unreliable (Pareto k is {k:.2f}, above {MAX_PARETO_K})"
        )
    how = f"scrambled-Sobol importance sampling{how}, with Pareto k {k:.2f}"
    return integral.reference(density, "importance sampling", how, k)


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
