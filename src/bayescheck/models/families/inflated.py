"""Counts of which a share `zi` are zeros whatever their mean: the rest follow another family."""

from types import ModuleType
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta, Distribution
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.outcome import Outcome


class ZeroInflated(Family):
    """It relies on the other family's kernel being its `logpdf` at 0."""

    support, ratio = Support.COUNTS, "rate ratio"

    def __init__(self, counts: Family) -> None:
        self.counts, self.levels_off = counts, counts.levels_off
        self.title, self.name = f"Zero-inflated {counts.name}", f"zero-inflated {counts.name}"

    def logpdf(self, eta: Floats, y: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        counted = np.log1p(-zi) + self.counts.logpdf(eta, y, size, **scales)
        return np.where(y == 0, np.logaddexp(np.log(zi), counted), counted)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, zi: Any, **scales: Any) -> Any:
        parts = [pm.DiracDelta.dist(0), self.counts.in_pymc(pm, eta, size, **scales)]
        return pm.Mixture.dist(pm.math.stack([zi, 1 - zi]), parts)

    def logsf(self, eta: Floats, y: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        return (y >= 0) * np.log1p(-zi) + self.counts.logsf(eta, y, size, **scales)

    def draw(
        self, rng: np.random.Generator, eta: Floats, size: Floats, zi: Floats, **scales: Floats
    ) -> Floats:
        return self.counts.draw(rng, eta, size, **scales) * (rng.random(eta.shape) >= zi)

    def expected(self, eta: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        return (1 - zi) * self.counts.expected(eta, size)

    def variance(self, eta: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        squares = self.counts.expected(eta, size) ** 2
        return (1 - zi) * (self.counts.variance(eta, size, **scales) + zi * squares)

    def typical(self, outcome: Outcome) -> Typical:
        zeros = (outcome.total(outcome.y == 0) + 0.5) / (outcome.count + 1)
        return self.counts.typical(outcome)._replace(scales={"zi": zeros / 2})

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return self.counts.default_scales(unit) | {"zi": Beta(1, 1)}

    def directions(self, outcome: Outcome) -> Floats | None:
        return self.counts.directions(outcome)

    def kernel(self, eta: Floats, y: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        counted = np.log1p(-zi) + self.counts.kernel(eta, y, size, **scales)
        counted[:, y == 0] = np.log(zi + np.exp(counted[:, y == 0]))
        return counted

    def total(self, eta: Floats, y: Floats, size: Floats, zi: Floats, **scales: Floats) -> Floats:
        zeros, some = np.flatnonzero(y == 0), np.flatnonzero(y)
        at_zero = self.counts.kernel(eta.take(zeros, axis=1), y[zeros], size[zeros], **scales)
        rest = self.counts.total(eta.take(some, axis=1), y[some], size[some], **scales)
        rest += len(some) * np.log1p(-zi[:, 0])
        return rest + np.log(zi + (1 - zi) * np.exp(at_zero)).sum(axis=1)
