"""Importance sampling from a heavy-tailed fit at each mode, gated on the Pareto k diagnostic."""

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import Density
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.references.sobol import TOLERATED, Integral, integrate
from bayescheck.student import HEAVIEST, Mixture, StudentT, fit_mixture

MAX_PARETO_K = 0.7
RETRIES = 3
MAX_RETRIED = 30  # dimensions; in more, a wider law misses the posterior altogether


def importance_sampling(density: Density, rng: np.random.Generator, how: str = "") -> Reference:
    laws = fit_mixture(density, rng, lightest=len(density.start) + 6)[0].laws
    first, size = laws, len(density.start)
    for retries in range(RETRIES * (size <= MAX_RETRIED), -1, -1):
        integral = integrate(density, Mixture(laws).place, rng)
        k = pareto_k(integral.log_ratios.ravel())
        if (k <= MAX_PARETO_K and integral.error <= TOLERATED) or not retries:
            break
        laws = [*laws, *_patches(first[0], integral)]
    if not k <= MAX_PARETO_K:
        raise NoReferenceError(
            f"importance sampling was unreliable (Pareto k is {k:.2f}, above {MAX_PARETO_K})"
        )
    how = f"scrambled-Sobol importance sampling{how}, with Pareto k {k:.2f}"
    return integral.reference(density, "importance sampling", how, k, rng)


def _patches(law: StudentT, integral: Integral) -> list[StudentT]:
    """Laws for where the last was too thin: a wider one, and one about its heaviest points."""
    points = integral.points.reshape(integral.log_ratios.size, -1)
    heaviest = points[np.argsort(integral.log_ratios, axis=None)[-20 * points.shape[1] :]]
    tail = StudentT.matching(heaviest, np.full(len(heaviest), 1 / len(heaviest)), HEAVIEST)
    return [StudentT(law.centre, 2 * law.root, HEAVIEST), tail]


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
