"""The Gibbs sampler of normal linear regression.

It runs in the basis where the data's precision and the prior's are both diagonal, so a sweep
costs the same for any number of rows and solves no equations.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats

type LogpFunction = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Sufficient statistics and prior, as functions of the coefficients c.

    The residual sum of squares is `rss - 2 fit·c + Σ information c²`,
    and the log prior is `pull·c - Σ precision c² / 2`.
    """

    rows: int
    rss: float
    fit: Floats
    information: Floats
    pull: Floats
    precision: Floats

    def squares(self, c: Floats) -> Floats:
        return self.rss + np.vecdot(c * self.information - 2 * self.fit, c)

    def given_variance(self, variance: Floats) -> tuple[Floats, Floats]:
        """The mean and precision of the coefficients, which are independent normals."""
        precision = self.information / variance[:, None] + self.precision
        return (self.fit / variance[:, None] + self.pull) / precision, precision

    def given_coefficients(self, c: Floats, shape: float, scale: float) -> tuple[float, Floats]:
        """The variance's inverse-gamma shape and scale, under an inverse-gamma prior with these."""
        return shape + self.rows / 2, scale + self.squares(c) / 2


@dataclass(frozen=True)
class VariancePrior:
    """An inverse gamma, times exp(`remainder` of the log variance) if it is not conjugate."""

    shape: float
    scale: float
    remainder: LogpFunction | None = None


def gibbs(
    model: Diagonal, prior: VariancePrior, variance: Floats, sweeps: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Coefficients, variances and acceptances (chain, sweep, ...), from one variance a chain.

    Under a prior that is not conjugate the conjugate draw becomes a Metropolis-Hastings
    proposal, accepted by the ratio of the remainders.
    """
    coefficients = rng.standard_normal((sweeps, len(variance), len(model.fit)))
    variances = rng.standard_gamma(prior.shape + model.rows / 2, (sweeps, len(variance)))
    slack = rng.standard_exponential(variances.shape)
    accepted = np.ones(variances.shape)
    held = prior.remainder(np.log(variance)) if prior.remainder else variance
    for sweep, c in enumerate(coefficients):
        mean, precision = model.given_variance(variance)
        c /= np.sqrt(precision)
        c += mean
        candidate = model.given_coefficients(c, prior.shape, prior.scale)[1] / variances[sweep]
        if prior.remainder:
            offered = prior.remainder(np.log(candidate))
            accepted[sweep] = accept = held < offered + slack[sweep]
            candidate, held = np.where(accept, candidate, variance), np.where(accept, offered, held)
        variances[sweep] = variance = candidate
    return coefficients.swapaxes(0, 1), variances.T, accepted.T
