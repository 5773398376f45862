"""Shares between 0 and 1, whose variance is mean (1 − mean) / (1 + phi)."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Gamma
from bayescheck.models.families import tabulated
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.families.links import LOGIT, ChanceLink
from bayescheck.models.outcome import Outcome

INSIDE = 1e-300, 1 - 2**-53  # to which a draw is held


class BetaFamily(Family):
    title, name, support, options = "Beta", "beta", Support.SHARES, ("link",)
    link: ChanceLink

    def __init__(self, link: ChanceLink = LOGIT) -> None:
        self.link, self.ratio = link, link.ratio if link is LOGIT else None

    def with_link(self, link: ChanceLink) -> Family:
        return BetaFamily(link)

    def _shapes(self, eta: Floats, phi: Floats) -> tuple[Floats, Floats]:
        return phi * self.link.inverse(eta), phi * self.link.above(eta)

    def logpdf(self, eta: Floats, y: Floats, size: Floats, phi: Floats) -> Floats:
        a, b = self._shapes(eta, phi)
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, phi: Any) -> Any:
        return pm.Beta.dist(mu=self.link.in_pymc(pm.math, eta), nu=phi)

    @np.errstate(divide="ignore")
    def logsf(self, eta: Floats, y: Floats, size: Floats, phi: Floats) -> Floats:
        """SciPy's `betaincc` takes over ten times as long. 1 − y would lose a tiny y."""
        a, b = self._shapes(eta, phi)
        below = special.betainc(a, b, y)
        return np.where(below < 0.9999, np.log1p(-below), np.log(special.betainc(b, a, 1 - y)))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, phi: Floats) -> Floats:
        return rng.beta(*(shape.clip(1e-300) for shape in self._shapes(eta, phi))).clip(*INSIDE)

    def variance(self, eta: Floats, size: Floats, phi: Floats) -> Floats:
        return (mean := self.link.inverse(eta)) * (1 - mean) / (1 + phi)

    def typical(self, outcome: Outcome) -> Typical:
        mean, sd = outcome.mean(outcome.y), max(outcome.sd(outcome.y), 1e-9)
        phi = mean * (1 - mean) / sd**2
        information = outcome.count * max(phi * mean * (1 - mean), 1)
        return Typical(float(self.link.apply(mean)), 1.0, information, {"phi": phi})

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {"phi": Gamma(shape=0.5, rate=0.01)}

    def kernel(self, eta: Floats, y: Floats, size: Floats, phi: Floats) -> Floats:
        a, b = self._shapes(eta, phi)
        powers = a * np.log(y) + b * np.log1p(-y)
        return powers + special.gammaln(phi) - tabulated.gammaln(a) - tabulated.gammaln(b)

    def total(self, eta: Floats, y: Floats, size: Floats, phi: Floats) -> Floats:
        a, b = self._shapes(eta, phi)
        powers = a @ np.log(y) + b @ np.log1p(-y)
        log_gammas = tabulated.gammaln(a).sum(axis=1) + tabulated.gammaln(b).sum(axis=1)
        return powers + len(y) * special.gammaln(phi[:, 0]) - log_gammas
