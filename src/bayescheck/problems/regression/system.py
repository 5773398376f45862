"""The normal distribution of coefficients and group effects, given the scales.

The largest grouping's effects are independent given everything else, so they are eliminated in
closed form. What remains is one small Cholesky factorisation, whatever the number of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from bayescheck.core.arrays import Floats, Integers
from bayescheck.problems.regression.family import Linearisation, Model

MAX_DENSE = 400  # coefficients, and effects outside the largest grouping
MAX_STORED = 5e7
REACH = 60  # of a log scale from its working value


def feasible(model: Model) -> bool:
    largest = max(model.sizes, default=0)
    dense = model.width + sum(model.sizes) - largest
    return not model.sizes or (dense <= MAX_DENSE and largest * dense**2 <= MAX_STORED)


def indicator(codes: Integers, size: int, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix (group, row) that sums rows, or weighted rows, by group."""
    values = np.ones(len(codes)) if weights is None else weights
    return sparse.csr_array((values, (codes, np.arange(len(codes)))), (size, len(codes)))


class System:
    """Works on x: the change in w from the working point, then every grouping's effects."""

    def __init__(self, model: Model, linearisation: Linearisation) -> None:
        self.model, self.linearisation = model, linearisation
        self.size = model.width + sum(model.sizes)
        self.grouping = np.repeat(np.arange(len(model.sizes)), model.sizes)  # of each effect
        self.largest = int(np.argmax(model.sizes)) if model.sizes else None
        eliminated = np.append(np.zeros(model.width, bool), self.grouping == self.largest)
        self.dense, self.last = np.flatnonzero(~eliminated), np.flatnonzero(eliminated)
        self._groups = [indicator(*pair) for pair in zip(model.codes, model.sizes, strict=True)]
        others = [matrix for index, matrix in enumerate(self._groups) if index != self.largest]
        self._rest = sparse.vstack([sparse.csr_array((0, len(model.z))), *others], format="csr")
        self._last = self._rest if self.largest is None else self._groups[self.largest]
        self.information = self._last @ linearisation.weights
        # The dense unknowns are `origin + c @ axes`: about their least-squares fit within the
        # eliminated groups, along the eigenvectors of its sums of squares. So nothing cancels,
        # however small the noise is beside the effects.
        within, means = self._within()
        sizes = np.diag(within) + self.information @ means**2
        sizes[: model.width] += np.vecdot(model.coefficients.rows.T, model.coefficients.rows.T)
        values, vectors = np.linalg.eigh(within / np.sqrt(np.outer(sizes, sizes)))
        values[values < 1e-14 * len(values)] = 0
        vectors /= np.sqrt(sizes)[:, None]
        self.axes, self.origin = vectors.T, np.zeros(len(values))
        for _ in range(2):  # the second pass takes up what rounding left
            residuals = self._residuals()[0] * linearisation.weights
            pull = self.axes @ np.append(residuals @ model.z, self._rest @ residuals)
            self.origin += (
                np.divide(pull, values, np.zeros_like(pull), where=values > 0) @ self.axes
            )
        residuals, mean_residuals = self._residuals()
        self.unexplained = float(linearisation.weights @ residuals**2)
        self.spare_rows = len(residuals) - len(self.last) - np.count_nonzero(values)
        # A last column stands for the residuals, so one factorisation also solves for the mean.
        self.within = np.append(values, self.unexplained)
        self.means = np.column_stack([means @ vectors, mean_residuals])
        # Groups with the same information, such as those of one size, act as one.
        self.distinct, kind = np.unique(self.information, return_inverse=True)
        outer = self.means[:, :, None] * self.means[:, None, :]
        self.between = indicator(kind, len(self.distinct)) @ outer.reshape(
            -1, len(self.within) ** 2
        )
        self.alike = np.bincount(kind)
        placed, prior = np.column_stack([vectors, -self.origin]), model.coefficients
        rows = prior.rows @ placed[: model.width]
        rows[:, -1] += prior.means - prior.rows @ linearisation.w
        self.prior = rows.T @ rows
        self.prior[-1, -1] += 1
        self.kept = self.grouping[self.grouping != self.largest]
        own = (placed[model.width :][self.kept == index] for index in range(len(model.sizes)))
        self.populations = np.array([(rows.T @ rows).ravel() for rows in own])

    def _centred(self, values: Floats) -> tuple[Floats, Floats]:
        """Columns less their weighted means in the eliminated groups, and those means."""
        means = (self._last * self.linearisation.weights) @ values / self.information[:, None]
        return values - self._last.T @ means, means

    def _within(self) -> tuple[Floats, Floats]:
        """The dense columns' weighted products within the eliminated groups, and their means."""
        z, z_means = self._centred(self.model.z)
        weighted = self._rest * self.linearisation.weights
        sums = (self._last @ weighted.T).toarray()
        means, mixed = sums / self.information[:, None], weighted @ z
        rest = (weighted @ self._rest.T).toarray() - means.T @ sums
        within = np.block([[z.T * self.linearisation.weights @ z, mixed.T], [mixed, rest]])
        return within, np.hstack([z_means, means])

    def _residuals(self) -> tuple[Floats, Floats]:
        """What `origin` leaves within the eliminated groups, and between them."""
        change, effects = np.split(self.origin, [self.model.width])
        left = self.linearisation.residuals - self.model.z @ change - self._rest.T @ effects
        residuals, means = self._centred(left[:, None])
        return residuals[:, 0], means[:, 0]

    def free_sd(self) -> float:
        """The sd of a row's effects when no prior shrinks them, less what is only noise."""
        if self.spare_rows < 1:
            return 0.0
        weights, change = self.linearisation.weights, self.origin[: self.model.width]
        effects = self.linearisation.residuals - self.model.z @ change - self._residuals()[0]
        squares = weights @ (effects - np.average(effects, weights=weights)) ** 2
        noise = len(self.grouping) * self.unexplained / self.spare_rows
        return float(np.sqrt(np.maximum(squares - noise, 0) / weights.sum()))

    def laplace(self) -> tuple[Floats, Floats]:
        """The mean and covariance of w at the working scales."""
        log_sds = self.linearisation.log_scales[None, self.model.own_scales :]
        return self.given(log_sds, np.zeros(1)).coefficients()

    def given(self, log_sds: Floats, log_sigma: Floats) -> "Gaussian":
        """At each row of the groupings' log sds, with the weights divided by sigma squared."""
        centre = self.linearisation.log_scales[self.model.own_scales :]
        log_sds = log_sds.clip(centre - REACH, centre + REACH)
        noise = np.exp(2 * log_sigma.clip(-REACH, REACH))[:, None]
        variance = np.exp(2 * log_sds[:, self.largest, None]) if self.model.sizes else noise
        spreads = noise / self.distinct + variance
        size = len(self.within)
        matrix = ((1 / spreads) @ self.between).reshape(-1, size, size)
        matrix += self.prior
        if len(self.kept):
            matrix += (np.exp(-2 * log_sds) @ self.populations).reshape(matrix.shape)
        diagonal = np.einsum("kii->ki", matrix)
        diagonal += self.within / noise
        diagonal *= 1 + 1e-13  # stays positive definite at absurd scales
        factor = np.linalg.cholesky(matrix)
        log_volume = -np.log(spreads * self.distinct / noise) @ self.alike / 2
        log_volume -= log_sds[:, self.kept].sum(axis=1)
        log_volume -= np.log(np.einsum("kii->ki", factor)[:, :-1]).sum(axis=1)
        return Gaussian(self, factor, noise, variance, log_volume)

    def effects(self, x: Floats) -> Sequence[Floats]:
        """Each grouping's part of x."""
        edges = self.model.width + np.cumsum([0, *self.model.sizes])
        return [x[:, start:stop] for start, stop in pairwise(edges)]


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The distribution of x at each of several values of the scales."""

    system: System
    factor: Floats
    noise: Floats
    variance: Floats
    log_volume: Floats  # log determinant of `colour`, less the log sds of the effects' priors

    @property
    def log_evidence(self) -> Floats:
        """The log integral over x of prior times working likelihood, bar the latter's constant."""
        return self.log_volume - self.factor[:, -1, -1] ** 2 / 2

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.factor[:, :-1, :-1])

    @cached_property
    def _shrinkage(self) -> tuple[Floats, Floats]:
        """How far each eliminated effect follows its group's mean residual, and its sd."""
        variances = 1 / (self.system.information / self.noise + 1 / self.variance)
        return variances * self.system.information / self.noise, np.sqrt(variances)

    def transform(self, z: Floats) -> Floats:
        """x, from standard normal z."""
        system, (trust, sds) = self.system, self._shrinkage
        count = len(system.dense)
        x = np.empty((len(z), system.size))
        dense = np.vecmat(self.factor[:, -1, :-1] + z[:, :count], self._inverse)
        x[:, system.dense] = system.origin + dense @ system.axes
        residuals = system.means[:, -1] - dense @ system.means[:, :-1].T
        x[:, system.last] = trust * residuals + sds * z[:, count:]
        return x

    def coefficients(self) -> tuple[Floats, Floats]:
        """The mean and covariance of w, at the first value of the scales."""
        system, width = self.system, self.system.model.width
        change = self.transform(np.zeros((1, system.size)))[0, :width]
        root = self._inverse[0] @ system.axes[:, :width]
        return system.linearisation.w + change, root.T @ root

    def pull_back(self, gradient: Floats) -> Floats:
        """A gradient with respect to z, from one with respect to x."""
        system, (trust, sds) = self.system, self._shrinkage
        last = gradient[:, system.last]
        dense = gradient[:, system.dense] @ system.axes.T - (trust * last) @ system.means[:, :-1]
        return np.hstack([np.matvec(self._inverse, dense), sds * last])
