"""Group effects, and the prior of their covariance Σ = diag(sd) R diag(sd).

R has an LKJ prior, under which its canonical partial correlations p are independent, and each
(1 + p) / 2 has a symmetric beta distribution (Lewandowski, Kurowicka and Joe, 2009, J. Multivariate
Analysis 100). The log sds and the logits of those shares are Σ's unconstrained coordinates.

Arrays of `scales` have a row for each draw: the sds as they are reported, then the correlations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress
from math import log, pi
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import LKJ, Beta
from bayescheck.core.priors import Chosen
from bayescheck.models.parameter import Parameter

FURTHEST = 300  # log sd whose square floating point can hold


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of some effects b of one grouping that are correlated. The priors are those of `basis @ b`.

    By default the basis takes the intercept to the predictors' means, so that it does not matter
    where their zero is. Its determinant is 1.
    """

    effects: Sequence[str]
    sds: Sequence[Parameter]
    correlations: Sequence[str]  # in the order of `pairs`
    lkj: Chosen[LKJ]
    basis: Floats

    @property
    def size(self) -> int:
        return len(self.sds)

    @property
    def names(self) -> list[str]:
        return [*(sd.name for sd in self.sds), *self.correlations]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.size), 2))

    @cached_property
    def partials(self) -> list[Beta]:
        shapes = (self.lkj.prior.eta + (self.size - 2 - first) / 2 for first, _ in self.pairs)
        return [Beta(shape, shape) for shape in shapes]

    @cached_property
    def to_user(self) -> Floats:
        return np.linalg.inv(self.basis)

    def factor(self, coordinates: Floats) -> Floats:
        """The Cholesky factor (draw, effect, effect) of the covariance of `basis @ b`."""
        log_sds, logits = np.hsplit(coordinates.clip(-FURTHEST, FURTHEST), [self.size])
        factor, left = np.zeros((len(coordinates), self.size, self.size)), np.exp(log_sds)
        for (first, second), logit in zip(self.pairs, logits.T, strict=True):
            factor[:, second, first] = left[:, second] * np.tanh(logit / 2)
            left[:, second] /= np.cosh(logit / 2)
        np.einsum("kii->ki", factor)[:] = left
        return factor

    def scales(self, coordinates: Floats) -> Floats:
        if self.size == 1:
            return np.exp(coordinates)
        return self._scales_of(self.to_user @ self.factor(coordinates))

    def coordinates(self, scales: Floats) -> Floats:
        """The inverse of `scales`."""
        root = self.basis @ self._root(scales)
        factor = np.linalg.qr(root.mT, mode="r").mT
        factor *= np.sign(np.einsum("kii->ki", factor))[:, None]
        left = np.sqrt(np.cumsum(factor[..., ::-1] ** 2, axis=2))[..., ::-1]
        logits = [2 * np.arctanh(factor[:, b, a] / left[:, b, a]) for a, b in self.pairs]
        return np.column_stack([np.log(left[..., 0]), *logits])

    def _scales_of(self, root: Floats) -> Floats:
        """Of the covariance `root @ root.T`."""
        sds = np.linalg.norm(root, axis=2)
        rows = root / sds[..., None]
        return np.column_stack([sds, *(np.vecdot(rows[:, a], rows[:, b]) for a, b in self.pairs)])

    def _root(self, scales: Floats) -> Floats:
        """A matrix A for each draw, with AA' = Σ. Rounding may have left R singular."""
        matrix = np.tile(np.eye(self.size), (len(scales), 1, 1))
        for (a, b), correlation in zip(self.pairs, scales.T[self.size :], strict=True):
            matrix[:, a, b] = matrix[:, b, a] = np.nan_to_num(correlation)
        values, vectors = np.linalg.eigh(matrix)
        return scales[:, : self.size, None] * vectors * np.sqrt(values.clip(1e-17))[:, None]

    def log_stated_prior(self, scales: Floats) -> Floats:
        """The density of the sds and the correlations in the priors' own basis."""
        if self.size == 1:
            return self.sds[0].log_density(scales[:, 0])
        root = self.basis @ self._root(scales)
        sds = np.linalg.norm(root, axis=2)
        log_det = 2 * np.linalg.slogdet(root / sds[..., None])[1]
        constant = sum((2 * p.a - 1) * log(2) + special.betaln(p.a, p.b) for p in self.partials)
        each = (prior.log_density(sd) for prior, sd in zip(self.sds, sds.T, strict=True))
        return sum(each, (self.lkj.prior.eta - 1) * log_det - constant)

    def log_prior(self, scales: Floats, effects: Floats) -> Floats:
        """Of the scales, and of effects (draw, effect, group) given them.

        In either basis the Jacobian from the scales to Σ is proportional to Π sd^size.
        """
        sds, root = scales[:, : self.size], self._root(scales)
        total = self.log_stated_prior(scales)
        if self.size > 1:
            total += self.size * np.log(sds / np.linalg.norm(self.basis @ root, axis=2)).sum(axis=1)
        of_correlations = self._root(np.hstack([np.ones_like(sds), scales[:, self.size :]]))
        spherical = np.linalg.solve(of_correlations, effects / sds[..., None])
        log_det = np.linalg.slogdet(of_correlations)[1] + np.log(sds).sum(axis=1)
        each = log_det + self.size * log(2 * pi) / 2
        return total - effects.shape[2] * each - (spherical**2).sum(axis=(1, 2)) / 2

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        log_sds = (np.log(sd.quantile(rng.random(count))) for sd in self.sds)
        logits = (special.logit(p.quantile(rng.random(count))) for p in self.partials)
        return self.scales(np.column_stack([*log_sds, *logits]))

    def draw_effects(self, scales: Floats, groups: int, rng: np.random.Generator) -> Floats:
        """An array (draw, effect, group)."""
        return self._root(scales) @ rng.standard_normal((len(scales), self.size, groups))

    def scales_in_pymc(self, root: Any) -> list[Any]:
        sds = [(root[a] @ root[a]) ** 0.5 for a in range(self.size)]
        return [*sds, *(root[a] @ root[b] / (sds[a] * sds[b]) for a, b in self.pairs)]

    def in_pymc(self, keys: Mapping[str, str], dim: str) -> list[Any]:
        """The effects, added to the current model with their scales, under these keys."""
        import pymc as pm

        names, effects = [keys[name] for name in self.names], [keys[name] for name in self.effects]
        if self.size == 1:
            return [pm.Normal(effects[0], 0, self.sds[0].in_pymc(names[0]), dims=dim)]
        moved = (self.basis != np.eye(self.size)).any(axis=1)
        stated = zip(self.sds, names, moved.tolist(), strict=False)
        sds = pm.math.stack([sd.in_pymc(name + ": centred" * own) for sd, name, own in stated])
        factor = pm.LKJCorr(f"{names[-1]}: factor", n=self.size, eta=self.lkj.prior.eta)
        root = self.to_user @ (sds[:, None] * factor)
        derived = [*moved, *[True] * len(self.pairs)]
        for name, scale in compress(zip(names, self.scales_in_pymc(root), strict=True), derived):
            pm.Deterministic(name, scale)
        spherical = pm.math.stack([pm.Normal(f"{name}: standard", dims=dim) for name in effects])
        return [pm.Deterministic(n, root[a] @ spherical, dims=dim) for a, n in enumerate(effects)]


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """All the effects of one grouping. A row gets its group's, times its own row of `matrix`."""

    name: str
    levels: Sequence[str]
    codes: Integers  # each row's group; -1 is one that the fit did not see
    matrix: Floats
    covariances: Sequence[Covariance]  # which are independent

    @property
    def effects(self) -> list[str]:
        return [name for covariance in self.covariances for name in covariance.effects]
