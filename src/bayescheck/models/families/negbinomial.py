"""Counts that vary more than Poisson counts: the variance is mean + mean² / shape."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Distribution, Gamma
from bayescheck.models.families.base import Typical
from bayescheck.models.families.poisson import Poisson, poisson_counts
from bayescheck.models.outcome import Outcome


class NegativeBinomial(Poisson):
    title, name, levels_off = "Negative binomial", "negative binomial", True

    def logpdf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        counts, which = np.unique(y, return_inverse=True)
        by_count = _rising(counts, shape) - special.gammaln(counts + 1)
        excess = np.log1p(size * np.exp(eta) / shape)
        return by_count[:, which] + y * (eta + np.log(size)) - (y + shape) * excess

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, shape: Any) -> Any:
        return pm.NegativeBinomial.dist(mu=size * pm.math.exp(eta), alpha=shape)

    def logsf(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        chance = special.expit(eta + np.log(size / shape))
        return np.log(np.where(y < 0, 1, special.betainc(y + 1, shape, chance)))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, shape: Floats) -> Floats:
        means = self.expected(eta, size) * rng.gamma(shape, 1 / shape, eta.shape)
        return poisson_counts(means, rng)

    def variance(self, eta: Floats, size: Floats, shape: Floats) -> Floats:
        return (mean := self.expected(eta, size)) + mean**2 / shape

    def typical(self, outcome: Outcome) -> Typical:
        typical = super().typical(outcome)
        return typical._replace(information=min(typical.information, outcome.count))

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"shape": Gamma(shape=0.5, rate=0.01)}  # 95% from 0.05 to 250, nearly Poisson

    def kernel(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        counts, which = np.unique(y, return_inverse=True)
        excess = np.log1p(self.expected(eta, size) / shape)
        return _rising(counts, shape)[:, which] + y * eta - (y + shape) * excess

    def total(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        counts, repeats = np.unique(y, return_counts=True)
        excess = np.log1p(self.expected(eta, size) / shape)
        rising = _rising(counts, shape) @ repeats
        return rising + eta @ y - excess @ y - shape[:, 0] * excess.sum(axis=1)

    def score(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        return y - (y + shape) * special.expit(eta + np.log(size / shape))

    def weight(self, eta: Floats, y: Floats, size: Floats, shape: Floats) -> Floats:
        log_odds = eta + np.log(size / shape)
        return (y + shape) * special.expit(log_odds) * special.expit(-log_odds)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> None:
        return None


def _rising(counts: Floats, shape: Floats) -> Floats:
    """The log of Γ(count + shape) / (Γ(shape) shape^count), accurate for large shapes too."""
    some = np.maximum(counts, 1)  # the value is 0 at both 0 and 1
    return special.gammaln(some) - special.betaln(some, shape) - some * np.log(shape)
