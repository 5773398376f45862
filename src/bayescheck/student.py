"""The multivariate Student-t that stands in for a posterior, as a proposal or importance law."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import special

from bayescheck.arrays import Floats
from bayescheck.density import Mode, Surface

HEAVIEST = 4.0
MANY = 20  # dimensions


@dataclass(frozen=True, eq=False)
class StudentT:
    """The law of `centre + normals @ root / sqrt(chi-square(df) / df)`."""

    centre: Floats
    root: Floats
    df: float

    @classmethod
    def matching(cls, points: Floats, weights: Floats, df: float) -> Self:
        """Centred on the weighted mean of the points, with their covariance as its scale."""
        centre = weights @ points
        spread = np.linalg.qr((points - centre) * np.sqrt(weights)[:, None], mode="r")
        return cls(centre, spread, df)

    @cached_property
    def _whitener(self) -> tuple[Floats, float]:
        return np.linalg.inv(self.root), float(np.linalg.slogdet(self.root)[1])

    def distances(self, points: Floats) -> Floats:
        """Squared Mahalanobis distances from the centre."""
        white = np.dot(points - self.centre, self._whitener[0])
        return np.einsum("...i,...i->...", white, white)

    def log_density_at(self, distances: Floats, df: float) -> Floats:
        size = len(self.centre)
        constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
        constant -= size / 2 * np.log(df * np.pi) + self._whitener[1]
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


@dataclass(frozen=True)
class Mixture:
    """Equal parts of one or more Student-t laws."""

    laws: Sequence[StudentT]

    def log_density(self, points: Floats) -> Floats:
        each = (law.log_density(points) for law in self.laws)
        return reduce(np.logaddexp, each) - np.log(len(self.laws))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        points = self.laws[0].draw(count, rng)
        for seen, law in enumerate(self.laws[1:], start=2):
            points = np.where(rng.random((count, 1)) < 1 / seen, law.draw(count, rng), points)
        return points

    def place(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Points from uniform variates, and their log density."""
        part, radius = np.divmod(uniforms[:, 0] * len(self.laws), 1)
        uniforms = np.column_stack([np.maximum(radius, 1e-12), uniforms[:, 1:]])
        points = np.empty_like(uniforms[:, 1:])
        for index, law in enumerate(self.laws):
            points[part == index] = law.place(uniforms[part == index])
        return points, self.log_density(points)


def fit_mixture(
    density: Surface, rng: np.random.Generator, lightest: float
) -> tuple[Mixture, float]:
    """A Student-t at each mode, with at most `lightest` degrees of freedom, and the efficiency."""
    if len(density.modes) > 1:
        laws = [StudentT(mode.point, mode.root, HEAVIEST) for mode in density.modes]
        points = Mixture(laws).draw(2048, rng)
        weights = special.softmax(density(points) - Mixture(laws).log_density(points))
        return Mixture(laws), float(1 / (weights @ weights) / len(weights))
    law, efficiency = _fit_student(density, density.mode, rng, lightest)
    return Mixture([law]), efficiency


def _fit_student(
    density: Surface, mode: Mode, rng: np.random.Generator, lightest: float
) -> tuple[StudentT, float]:
    """A Student-t fitted at the mode and improved on pilot draws, and its efficiency.

    Efficiency is 1 / E[p/q] under the posterior p: the share of draws that count. One
    weighted pilot estimates it for every candidate q without another look at the data.
    """
    size = len(mode.point)
    count = int(np.clip(2e6 / density.cost, max(256, size**2 // 3), 1024 + 64 * size))
    heavy = min(lightest, HEAVIEST + size / 2)
    best, efficiency = StudentT(mode.point, mode.root, heavy), 0.0
    for attempt in range(12):
        pilot = replace(best, df=min(best.df, heavy))
        points = pilot.draw(count, rng)
        heights = density(points)
        ratios = heights - pilot.log_density(points)
        if not np.isfinite(ratios).any():
            break
        weights = special.softmax(ratios)
        if len(mode.point) >= MANY and attempt < 2 and 1 / (weights @ weights) < count / 4:
            best = _tilted(pilot, points, ratios)
            continue
        heights = heights - special.logsumexp(ratios, b=1 / count)
        scores = {}
        for shape, optimism in _refits(pilot, points, weights):
            distances = shape.distances(points)
            for df in np.geomspace(HEAVIEST, lightest, 4).tolist():
                excess = np.minimum(heights - shape.log_density_at(distances, df), 500)
                scores[replace(shape, df=df)] = np.exp(-optimism) / (weights @ np.exp(excess))
        best = max(scores, key=lambda law: scores[law])
        efficiency, achieved = float(scores[best]), 1 / (weights @ weights) / count
        # Only a pilot that did nearly as well itself has seen enough to be believed.
        if achieved > 0.65 or (attempt > 0 and efficiency < 1.25 * achieved and achieved > 0.2):
            break
        if attempt > 1 and best.centre is pilot.centre:  # no refit was any better
            break
        count = max(count, min(2 * count, int(1e8 / density.cost), 16_384))
    return best, efficiency


def _tilted(law: StudentT, points: Floats, ratios: Floats) -> StudentT:
    """The law moved up the average slope of log(p/q), which Stein's identity gives.

    In many dimensions a slight skew puts the mean far from the mode, and leaves too few
    weights that count for a weighted mean to find it.
    """
    ratios = np.maximum(ratios, np.quantile(ratios, 0.02, method="higher"))
    if not np.isfinite(ratios).all():
        return law
    return replace(law, centre=law.centre + (ratios - ratios.mean()) @ points / len(points))


def _refits(law: StudentT, points: Floats, weights: Floats) -> list[tuple[StudentT, float]]:
    """The law, moved to the pilot's mean, and matched to its covariance too.

    Each comes with how far it flatters itself: about (numbers fitted) / (effective draws).
    """
    size, effective = len(law.centre), float(1 / (weights @ weights))
    if effective < size + 1:
        return [(law, 0.0)]
    moved = replace(law, centre=weights @ points)
    matched = StudentT.matching(points, weights, law.df)
    return [(law, 0.0), (moved, size / effective), (matched, size * (size + 2) / effective)]
