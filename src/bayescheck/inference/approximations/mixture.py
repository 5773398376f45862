"""The multivariate Student-t, and mixtures of them, which stand in for a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi
from typing import Self

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks


@dataclass(frozen=True, eq=False)
class StudentT:
    """The distribution of `centre + normals @ root / sqrt(chi-square(df) / df)`."""

    centre: Floats
    root: Floats
    df: float

    @classmethod
    def matching(cls, points: Floats, weights: Floats, df: float) -> Self:
        """Centred on the weighted mean of the points, with their covariance as its scale."""
        centre = weights @ points
        root = np.linalg.qr((points - centre) * np.sqrt(weights)[:, None], mode="r")
        return cls(centre, root, df)

    @cached_property
    def _whitener(self) -> tuple[Floats, float]:
        return np.linalg.inv(self.root), float(np.linalg.slogdet(self.root)[1])

    def distances(self, points: Floats) -> Floats:
        """Squared Mahalanobis distances from the centre."""
        white = np.dot(self._whitener[0].T, points.T - self.centre[:, None])
        return np.einsum("ij,ij->j", white, white)

    def log_density_at(self, distances: Floats, df: float) -> Floats:
        size = len(self.centre)
        constant = lgamma((df + size) / 2) - lgamma(df / 2)
        constant -= size / 2 * log(df * pi) + self._whitener[1]
        return constant - (df + size) / 2 * np.log1p(distances / df)

    def log_density(self, points: Floats) -> Floats:
        return self.log_density_at(self.distances(points), self.df)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        normals = rng.standard_normal((count, len(self.centre)))
        return self._combine(normals, rng.chisquare(self.df, count))

    def place(self, uniforms: Floats) -> Floats:
        """Points from uniform variates, one more than there are dimensions."""
        chi_square = 2 * special.gammaincinv(self.df / 2, uniforms[:, 0])
        return self._combine(special.ndtri(uniforms[:, 1:]), chi_square)

    def _combine(self, normals: Floats, chi_square: Floats) -> Floats:
        return self.centre + np.dot(normals, self.root) * np.sqrt(self.df / chi_square)[:, None]


@dataclass(frozen=True, eq=False)
class Mixture:
    """Student-t distributions, with shares that sum to one."""

    components: Sequence[StudentT]
    shares: Floats

    @classmethod
    def of(cls, *components: StudentT) -> Self:
        """In equal shares."""
        return cls(components, np.full(len(components), 1 / len(components)))

    def joined(self, other: Mixture, share: float) -> Mixture:
        """With so much of its probability given to another."""
        shares = np.append((1 - share) * self.shares, share * other.shares)
        return Mixture([*self.components, *other.components], shares)

    def heaviest(self, most: int) -> Mixture:
        kept = np.argsort(-self.shares, kind="stable")[:most]
        shares = self.shares[kept]
        return Mixture([self.components[index] for index in kept], shares / shares.sum())

    def log_parts(self, points: Floats) -> Floats:
        """Each component's part of the density, as an array (law, point)."""
        parts = np.empty((len(self.components), len(points)))
        columns = np.ascontiguousarray(points.T)
        for part, component, share in zip(parts, self.components, self.shares, strict=True):
            part[:] = component.log_density(columns.T) + np.log(share)
        return parts

    def log_density(self, points: Floats) -> Floats:
        def piece(rows: slice) -> Floats:
            parts = self.log_parts(points[rows])
            parts -= (highest := parts.max(axis=0))
            return highest + np.log(np.exp(parts, out=parts).sum(axis=0))

        return np.concatenate([piece(rows) for rows in blocks(len(points), 8192)])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        counts = rng.multinomial(count, self.shares)
        parts = [
            component.draw(number, rng)
            for component, number in zip(self.components, counts, strict=True)
            if number
        ]
        return np.concatenate(parts)[rng.permutation(count)]

    def place(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Points from uniform variates, and their log density."""
        edges = np.cumsum(self.shares) - self.shares
        part = np.searchsorted(edges, uniforms[:, 0], "right") - 1
        radius = (uniforms[:, 0] - edges[part]) / self.shares[part]
        uniforms = np.column_stack([radius.clip(1e-12, 1 - 1e-12), uniforms[:, 1:]])
        points = np.empty_like(uniforms[:, 1:])
        order = np.argsort(part, kind="stable")
        ends = np.searchsorted(part[order], np.arange(1, len(self.components)))
        for component, rows in zip(self.components, np.split(order, ends), strict=True):
            points[rows] = component.place(uniforms[rows])
        return points, self.log_density(points)
