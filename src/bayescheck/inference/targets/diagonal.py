"""The normal distribution of a regression's coefficients given its scale, with no groups.

In the basis where the data's precision and the prior's are both diagonal, the coefficients c are
independent at every sigma. So nothing is solved after one generalised eigendecomposition.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.whitening import Linearisation, Unknowns, Whitened


class Diagonal:
    """The change in w from the linearisation's is `origin + c @ vectors.T`.

    The weighted residual sum of squares is `unexplained - 2 fit·c + Σ information c²`, and the log
    prior is `pull·c - Σ precision c² / 2`.
    """

    def __init__(self, whitened: Whitened, linearisation: Linearisation) -> None:
        self.linearisation, self.size = linearisation, whitened.width
        self.row_count = whitened.model.outcome.count
        self.cost = self.cells = self.size
        z, y, weight = _independent(whitened, linearisation)
        rows = whitened.prior_rows
        means = whitened.prior_means - whitened.prior_rows @ linearisation.w
        gram = weight * (z.T @ z)
        shares, self.vectors = linalg.eigh(gram, gram + rows.T @ rows)
        self.information, rows = shares.clip(0), rows @ self.vectors
        self.precision = np.vecdot(rows.T, rows.T)
        # Sums of squares are taken about the least-squares fit, so that none cancels. Where
        # the data say nothing, the prior's mean stands in for that fit.
        known = shares > 1e-11
        origin = np.where(known, weight * (y @ z) @ self.vectors, means @ rows)
        origin /= np.where(known, self.information, self.precision)
        self.origin = self.vectors @ origin
        residuals = y - z @ self.origin
        self.unexplained = weight * float(residuals @ residuals)
        self.fit = weight * (residuals @ z) @ self.vectors
        self.pull = (means - rows @ origin) @ rows
        self.spare_rows = self.row_count - int(known.sum())

    def squares(self, c: Floats) -> Floats:
        return self.unexplained + np.vecdot(c * self.information - 2 * self.fit, c)

    def moments(self, noise: Floats) -> tuple[Floats, Floats]:
        """The mean and the precision of c, with the weights divided by `noise`."""
        precision = self.information / noise[:, None] + self.precision
        return (self.fit / noise[:, None] + self.pull) / precision, precision

    def log_likelihood(self, c: Floats, log_sigma: Floats) -> Floats:
        return -self.row_count * log_sigma - self.squares(c).clip(0) * np.exp(-2 * log_sigma) / 2

    def given(self, factors: Sequence[Floats], log_sigma: Floats) -> Independent:
        return Independent(self, log_sigma, *self.moments(np.exp(2 * log_sigma)))


@dataclass(frozen=True, eq=False)
class Independent:
    """The distribution of c at each of several values of sigma."""

    system: Diagonal
    log_sigma: Floats
    mean: Floats
    precision: Floats

    @property
    def log_volume(self) -> Floats:
        return -np.log(self.precision).sum(axis=1) / 2

    @property
    def log_integral(self) -> Floats:
        system, mean = self.system, self.mean
        prior = np.vecdot(system.pull - system.precision * mean / 2, mean)
        return system.log_likelihood(mean, self.log_sigma) + prior + self.log_volume

    def transform(self, variates: Floats) -> Unknowns:
        c = self.mean + variates / np.sqrt(self.precision)
        return Unknowns(self.system.origin + c @ self.system.vectors.T)

    def pull_back(self, gradient: Unknowns) -> Floats:
        return gradient.w @ self.system.vectors / np.sqrt(self.precision)

    @property
    def root(self) -> Floats:
        return (self.system.vectors / np.sqrt(self.precision[0])).T


def _independent(whitened: Whitened, linearisation: Linearisation) -> tuple[Floats, Floats, float]:
    """The design and the residuals, with independent errors of one precision; and that."""
    z, y, weights = whitened.z, linearisation.residuals, linearisation.weights
    if np.ptp(weights):
        z, y, weights = z * np.sqrt(weights)[:, None], y * np.sqrt(weights), np.ones(1)
    if (root := whitened.model.outcome.correlation_root) is not None:
        z, y = (linalg.solve_triangular(root, part, lower=True) for part in (z, y))
    return z, y, float(weights[0])
