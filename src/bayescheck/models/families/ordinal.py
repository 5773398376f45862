"""Ordered levels: with F the link's inverse, P(level k or lower) = F(cut_k − x'β), as in `polr`.

Here eta has an intercept, which is minus the first cut, and the scales are the gaps from each cut
to the next. So every scale is positive, and the cuts are in order whatever they are.
"""

from collections.abc import Sequence
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Distribution, HalfNormal
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.families.links import LOGIT, ChanceLink, summed_logs
from bayescheck.models.outcome import Outcome


class Ordinal(Family):
    title, name, support, options = "Ordinal", "ordinal", Support.RANKS, ("order", "link")
    link: ChanceLink

    def __init__(self, link: ChanceLink = LOGIT, levels: Sequence[str] = ()) -> None:
        self.link, self.levels = link, levels
        self.ratio = link.ratio if link is LOGIT else None
        self.cuts = [f"cut[{below}|{above}]" for below, above in pairwise(levels)]

    def with_link(self, link: ChanceLink) -> Family:
        return Ordinal(link, self.levels)

    def _edges(self, eta: Floats, gaps: dict[str, Floats]) -> Floats:
        """Of the levels (draw, edge), from −∞ to ∞."""
        zeros = np.zeros((max(map(len, [eta, *gaps.values()])), 1))
        cuts = np.hstack([zeros, *(zeros + gaps[name] for name in self.cuts[1:])]).cumsum(axis=1)
        return np.hstack([zeros - np.inf, cuts, zeros + np.inf])

    def logpdf(self, eta: Floats, y: Floats, size: Floats, **gaps: Floats) -> Floats:
        edges, ranks = self._edges(eta, gaps), y.astype(np.intp)
        with np.errstate(all="ignore"):
            return self.link.log_between(*(edges.take(r, 1) - eta for r in (ranks, ranks + 1)))

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, **gaps: Any) -> Any:
        cuts = pm.math.cumsum(pm.math.stack([0.0, *(gaps[name] for name in self.cuts[1:])]))
        below, zeros = self.link.in_pymc(pm.math, cuts - eta[:, None]), pm.math.zeros_like(eta)
        shares = pm.math.concatenate([zeros[:, None], below, zeros[:, None] + 1], axis=1)
        return pm.Categorical.dist(shares[:, 1:] - shares[:, :-1])

    def _above(self, eta: Floats, gaps: dict[str, Floats]) -> Floats:
        """The chance of lying above each cut, as an array (cut, draw, row)."""
        return 1 - self.link.inverse(self._edges(eta, gaps).T[1:-1, :, None] - eta)

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats, **gaps: Floats) -> Floats:
        return (rng.random(eta.shape) < self._above(eta, gaps)).sum(axis=0, dtype=float)

    def expected(self, eta: Floats, size: Floats, **gaps: Floats) -> Floats:
        return self._above(eta, gaps).sum(axis=0)

    def variance(self, eta: Floats, size: Floats, **gaps: Floats) -> Floats:
        above = self._above(eta, gaps)
        squares = np.tensordot(2 * np.arange(len(above)) + 1, above, 1)
        return (squares - above.sum(axis=0) ** 2).clip(0)

    def typical(self, outcome: Outcome) -> Typical:
        counts = np.bincount(outcome.y.astype(np.intp), outcome.weights, len(self.levels)) + 0.5
        cuts = self.link.apply(counts.cumsum()[:-1] / counts.sum())
        information = outcome.count * (1 - ((counts / counts.sum()) ** 3).sum()) / 3
        gaps = dict(zip(self.cuts[1:], np.diff(cuts).tolist(), strict=True))
        return Typical(-float(cuts[0]), 1.0, information, gaps)

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return dict.fromkeys(self.cuts[1:], HalfNormal(5.0))

    def directions(self, outcome: Outcome) -> Floats:
        return (outcome.y == len(self.cuts)).astype(float) - (outcome.y == 0)

    def sides(self, y: Floats) -> tuple[Integers, Floats, Floats]:
        """For each cut beside a row: the row, which side of it that is, and the gaps below it."""
        above, below = np.flatnonzero(y > 0), np.flatnonzero(y < len(self.cuts))
        cuts, signs = np.r_[y[above] - 1, y[below]], np.repeat([1.0, -1], [len(above), len(below)])
        return np.r_[above, below], signs, 1.0 * (cuts[:, None] >= np.arange(1, len(self.cuts)))

    def total(self, eta: Floats, y: Floats, size: Floats, **gaps: Floats) -> Floats:
        """For the logit, F(b) − F(a) = F(b) (1 − F(a)) (1 − exp(a − b)): one exponential a cell."""
        if self.link is LOGIT:
            edges, ranks, odds = self._edges(eta, gaps), y.astype(np.intp), np.exp(eta)
            ratios = 1 + odds * np.exp(-edges[:, 1:]).take(ranks, axis=1)
            ratios *= 1 + np.exp(edges[:, :-1]).take(ranks, axis=1) / odds
            widths = np.log(-np.expm1(-np.diff(edges))) @ np.bincount(ranks, None, len(self.levels))
            totals = widths - summed_logs(ratios)
            if (lost := ~np.isfinite(totals)).any():
                some = {name: gap[lost] for name, gap in gaps.items()}
                totals[lost] = super().total(eta[lost], y, size, **some)
            return totals
        return super().total(eta, y, size, **gaps)
