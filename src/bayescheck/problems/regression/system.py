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

from bayescheck.arrays import Floats, Integers
from bayescheck.problems.regression.family import Model, Working

MAX_DENSE = 400  # coefficients, and effects outside the largest grouping
MAX_STORED = 5e7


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

    def __init__(self, model: Model, working: Working) -> None:
        self.model, self.working = model, working
        self.size = model.width + sum(model.sizes)
        self.grouping = np.repeat(np.arange(len(model.sizes)), model.sizes)  # of each effect
        self.largest = int(np.argmax(model.sizes)) if model.sizes else None
        eliminated = np.append(np.zeros(model.width, bool), self.grouping == self.largest)
        self.dense, self.last = np.flatnonzero(~eliminated), np.flatnonzero(eliminated)
        total, sums = self._products()
        # A last column stands for the residuals, so one factorisation also solves for the mean.
        self.information = sums[:, -1]
        self.means = sums[:, :-1] / self.information[:, None]
        values, vectors = np.linalg.eigh(total - self.means.T @ sums[:, :-1])
        self.within = vectors * values.clip(0) @ vectors.T
        # Groups with the same information, such as those of one size, act as one.
        self.distinct, kind = np.unique(self.information, return_inverse=True)
        outer = (self.means[:, :, None] * self.means[:, None, :]).reshape(len(kind), total.size)
        self.between = indicator(kind, len(self.distinct)) @ outer
        self.alike = np.bincount(kind)
        rows = np.zeros((model.width, len(total)))
        rows[:, : model.width] = model.coefficients.rows
        rows[:, -1] = model.coefficients.means - model.coefficients.rows @ working.w
        self.prior = rows.T @ rows
        self.prior[-1, -1] += 1

    def _products(self) -> tuple[Floats, Floats]:
        """Weighted products of the dense columns, and their sums in each eliminated group."""
        model, weights = self.model, self.working.weights
        groups = [indicator(*pair) for pair in zip(model.codes, model.sizes, strict=True)]
        others = [matrix for index, matrix in enumerate(groups) if index != self.largest]
        plain = np.column_stack([model.z, self.working.residuals])
        weighted = plain * weights[:, None]
        rest = sparse.vstack([sparse.csr_array((0, len(weights))), *others], format="csr")
        last = sparse.csr_array((0, len(weights))) if self.largest is None else groups[self.largest]
        mixed, scaled = rest @ weighted, (rest * weights).T
        total = np.block([[plain.T @ weighted, mixed.T], [mixed, (rest @ scaled).toarray()]])
        sums = np.hstack([last @ weighted, (last @ scaled).toarray()])
        order = [*range(model.width), *range(model.width + 1, len(total)), model.width]
        return total[np.ix_(order, order)], np.column_stack([sums[:, order], last @ weights])

    def given(self, log_sds: Floats, log_sigma: Floats) -> "Gaussian":
        """At each row of the groupings' log sds, with the weights divided by sigma squared."""
        centre = self.working.log_scales[self.model.own_scales :]
        log_sds = log_sds.clip(centre - 60, centre + 60)
        noise = np.exp(2 * log_sigma.clip(-60, 60))[:, None]
        variance = np.exp(2 * log_sds[:, self.largest, None]) if self.model.sizes else noise
        spreads = noise / self.distinct + variance
        size = len(self.within)
        matrix = ((1 / spreads) @ self.between).reshape(-1, size, size)
        matrix += self.within / noise[:, :, None] + self.prior
        kept = self.grouping[self.grouping != self.largest]
        diagonal = np.einsum("kii->ki", matrix)
        diagonal[:, self.model.width : -1] += np.exp(-2 * log_sds[:, kept])
        diagonal *= 1 + 1e-13  # stays positive definite at absurd scales
        factor = np.linalg.cholesky(matrix)
        log_volume = -np.log(spreads * self.distinct / noise) @ self.alike / 2
        log_volume -= log_sds[:, kept].sum(axis=1)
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

    def colour(self, z: Floats) -> Floats:
        """x, from standard normal z."""
        system, (trust, sds) = self.system, self._shrinkage
        count = len(system.dense)
        x = np.empty((len(z), system.size))
        x[:, system.dense] = dense = np.vecmat(
            self.factor[:, -1, :-1] + z[:, :count], self._inverse
        )
        residuals = system.means[:, -1] - dense @ system.means[:, :-1].T
        x[:, system.last] = trust * residuals + sds * z[:, count:]
        return x

    def pull_back(self, gradient: Floats) -> Floats:
        """A gradient with respect to z, from one with respect to x."""
        system, (trust, sds) = self.system, self._shrinkage
        last = gradient[:, system.last]
        dense = gradient[:, system.dense] - (trust * last) @ system.means[:, :-1]
        return np.hstack([np.matvec(self._inverse, dense), sds * last])
