"""The normal distribution of a regression's coefficients and effects, given its scales.

The largest grouping's effects are independent given the rest, the "dense" unknowns d. Group j has
the total weight n_j, and the weighted means m_j of the dense columns and r_j of the residuals.
Integrating its effect, of variance τ², leaves d with the precision

    within / σ² + prior + Σ_j m_j m_j' / (σ² / n_j + τ²),

a Schur complement. That is one small Cholesky factor for each value of the scales, whatever the
number of rows. It is the blocked factor of MixedModels.jl and lme4, with the first block diagonal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.inference.targets.whitening import Linearisation, Whitened
from bayescheck.models.regression import RegressionModel

REACH = 60  # of a log scale from the linearisation's


def feasible(model: RegressionModel) -> bool:
    sizes = [len(group.levels) for group in model.groups]
    dense = len(model.prior.names) + sum(sizes) - max(sizes, default=0)
    fits = (
        dense <= limits.DENSE_UNKNOWNS and max(sizes, default=0) * dense**2 <= limits.DENSE_VALUES
    )
    return fits or not sizes


def indicator(codes: Integers, size: int) -> sparse.csr_array:
    """The matrix (group, row) that sums rows by group."""
    ones, rows = np.ones(len(codes)), np.arange(len(codes))
    return sparse.csr_array((ones, (codes, rows)), (size, len(codes)))


class Blocked:
    """Works on x: the change in w from the linearisation's, then every grouping's effects."""

    def __init__(self, whitened: Whitened, linearisation: Linearisation) -> None:
        self.whitened, self.linearisation = whitened, linearisation
        groups, width, weights = whitened.model.groups, whitened.width, linearisation.weights
        sizes = [len(group.levels) for group in groups]
        self.size, self.largest = width + sum(sizes), int(np.argmax(sizes))
        self.grouping = np.repeat(np.arange(len(sizes)), sizes)  # of each effect
        eliminated = np.append(np.zeros(width, bool), self.grouping == self.largest)
        self.dense, first = np.flatnonzero(~eliminated), int(eliminated.argmax())
        self.separate = slice(first, first + sizes[self.largest])
        self.sums = [indicator(group.codes, len(group.levels)) for group in groups]
        others = [matrix for index, matrix in enumerate(self.sums) if index != self.largest]
        self._rest = sparse.vstack([sparse.csr_array((0, len(weights))), *others], format="csr")
        self._last = self.sums[self.largest]
        self.information = self._last @ weights
        # The dense unknowns are `origin + c @ axes`: about their least-squares fit within the
        # eliminated groups, along the eigenvectors of its sums of squares. So nothing cancels,
        # however small the noise is beside the effects.
        within, means = self._within()
        norms = np.diag(within) + self.information @ means**2
        norms[:width] += np.vecdot(whitened.prior_rows.T, whitened.prior_rows.T)
        values, vectors = np.linalg.eigh(within / np.sqrt(np.outer(norms, norms)))
        values[values < 1e-14 * len(values)] = 0
        vectors /= np.sqrt(norms)[:, None]
        self.axes, self.origin = vectors.T, np.zeros(len(values))
        for _ in range(2):  # the second pass takes up what rounding left
            residuals = self._residuals()[0] * weights
            pull = self.axes @ np.append(residuals @ whitened.z, self._rest @ residuals)
            self.origin += (
                np.divide(pull, values, np.zeros_like(pull), where=values > 0) @ self.axes
            )
        residuals, mean_residuals = self._residuals()
        self.unexplained = float(weights @ residuals**2)
        self.spare_rows = len(residuals) - sizes[self.largest] - np.count_nonzero(values)
        # A last column stands for the residuals, so one factorisation also solves for the mean.
        self.within = np.append(values, self.unexplained)
        self.means = np.column_stack([means @ vectors, mean_residuals])
        # Groups with the same information, such as those of one size, act as one.
        self.distinct, kinds = np.unique(self.information, return_inverse=True)
        outer = (self.means[:, :, None] * self.means[:, None, :]).reshape(len(kinds), -1)
        self.between, self.alike = indicator(kinds, len(self.distinct)) @ outer, np.bincount(kinds)
        placed = np.column_stack([vectors, -self.origin])
        rows = whitened.prior_rows @ placed[:width]
        rows[:, -1] += whitened.prior_means - whitened.prior_rows @ linearisation.w
        self.prior = rows.T @ rows
        self.prior[-1, -1] += 1
        self.kept = self.grouping[self.grouping != self.largest]
        each = (placed[width:][self.kept == index] for index in range(len(sizes)))
        self.populations = np.array([(rows.T @ rows).ravel() for rows in each])
        dense, kinds_count = len(self.within), len(self.distinct)
        self.cost = dense**2 * (dense + kinds_count) // 50 + kinds_count + 100
        self.cells = dense**2 + self.size  # held for each point

    def _centred(self, values: Floats) -> tuple[Floats, Floats]:
        """Columns less their weighted means in the eliminated groups, and those means."""
        means = (self._last * self.linearisation.weights) @ values / self.information[:, None]
        return values - self._last.T @ means, means

    def _within(self) -> tuple[Floats, Floats]:
        """The dense columns' weighted products within the eliminated groups, and their means."""
        (z, z_means), weights = self._centred(self.whitened.z), self.linearisation.weights
        weighted = self._rest * weights
        sums = (self._last @ weighted.T).toarray()
        means, mixed = sums / self.information[:, None], weighted @ z
        rest = (weighted @ self._rest.T).toarray() - means.T @ sums
        return np.block([[z.T * weights @ z, mixed.T], [mixed, rest]]), np.hstack([z_means, means])

    def _residuals(self) -> tuple[Floats, Floats]:
        """What `origin` leaves within the eliminated groups, and between them."""
        change, effects = np.split(self.origin, [self.whitened.width])
        left = self.linearisation.residuals - self.whitened.z @ change - self._rest.T @ effects
        residuals, means = self._centred(left[:, None])
        return residuals[:, 0], means[:, 0]

    def free_sd(self) -> float:
        """The sd of a row's effects when no prior shrinks them, less what is only noise."""
        if self.spare_rows < 1:
            return 0.0
        weights, change = self.linearisation.weights, self.origin[: self.whitened.width]
        effects = self.linearisation.residuals - self.whitened.z @ change - self._residuals()[0]
        squares = weights @ (effects - np.average(effects, weights=weights)) ** 2
        noise = len(self.grouping) * self.unexplained / self.spare_rows
        return float(np.sqrt(np.maximum(squares - noise, 0) / weights.sum()))

    def given(self, log_sds: Floats, log_sigma: Floats) -> "Factored":
        """At each row of the groupings' log sds, with the weights divided by sigma squared."""
        centre = self.linearisation.log_scales[-log_sds.shape[1] :]
        smaller: Floats | float = 1.0
        if (below := np.minimum(log_sds - centre + REACH, 0)).any():
            sizes = [len(group.levels) for group in self.whitened.model.groups]
            smaller = np.exp(
                np.pad(below.repeat(sizes, axis=1), [(0, 0), (self.whitened.width, 0)])
            )
        log_sds = log_sds.clip(centre - REACH, centre + REACH)
        noise = np.exp(2 * log_sigma.clip(-REACH, REACH))[:, None]
        variance = np.exp(2 * log_sds[:, self.largest, None])
        of_means = noise / self.distinct + variance
        matrix = ((1 / of_means) @ self.between).reshape(-1, *self.prior.shape)
        matrix += self.prior
        if len(self.kept):
            matrix += (np.exp(-2 * log_sds) @ self.populations).reshape(matrix.shape)
        diagonal = np.einsum("kii->ki", matrix)
        diagonal += self.within / noise
        diagonal *= 1 + 1e-13  # stays positive definite at absurd scales
        factor = np.linalg.cholesky(matrix)
        log_volume = -np.log(of_means * self.distinct / noise) @ self.alike / 2
        log_volume -= log_sds[:, self.kept].sum(axis=1)
        log_volume -= np.log(np.einsum("kii->ki", factor)[:, :-1]).sum(axis=1)
        misfit = len(self.whitened.z) * log_sigma.clip(-REACH) + factor[:, -1, -1] ** 2 / 2
        return Factored(self, factor, noise, variance, smaller, log_volume, log_volume - misfit)


@dataclass(frozen=True, eq=False)
class Factored:
    """The distribution of x at each of several values of the scales."""

    system: Blocked
    factor: Floats
    noise: Floats
    variance: Floats
    smaller: Floats | float  # below the reach, effects are in proportion to their sd
    log_volume: Floats
    log_integral: Floats

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.factor[:, :-1, :-1])

    @cached_property
    def _shrinkage(self) -> tuple[Floats, Floats]:
        """How far each eliminated effect follows its group's mean residual, and its sd."""
        variances = 1 / (self.system.information / self.noise + 1 / self.variance)
        return variances * self.system.information / self.noise, np.sqrt(variances)

    def transform(self, variates: Floats) -> Floats:
        system, (trust, sds) = self.system, self._shrinkage
        count = len(system.dense)
        x = np.empty((len(variates), system.size))
        dense = np.vecmat(self.factor[:, -1, :-1] + variates[:, :count], self._inverse)
        x[:, system.dense] = system.origin + dense @ system.axes
        residuals = system.means[:, -1] - dense @ system.means[:, :-1].T
        x[:, system.separate] = trust * residuals + sds * variates[:, count:]
        return x * self.smaller

    def pull_back(self, gradient: Floats) -> Floats:
        system, (trust, sds) = self.system, self._shrinkage
        gradient = gradient * self.smaller
        last = gradient[:, system.separate]
        dense = gradient[:, system.dense] @ system.axes.T - (trust * last) @ system.means[:, :-1]
        return np.hstack([np.matvec(self._inverse, dense), sds * last])

    @property
    def root(self) -> Floats:
        return self._inverse[0] @ self.system.axes[:, : self.system.whitened.width]
