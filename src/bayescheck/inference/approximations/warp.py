"""Each coordinate as its own normal score, after which a skewed posterior is nearly normal.

A log sd that the data allow to be 0 has a long tail on one side and a cliff on the other. A mixture
needs a few components for each such coordinate, and far more for all their combinations. In normal
scores one will nearly do: that is a copula. The maps are piecewise linear.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import weighted_quantile

SCORES = np.linspace(-2.25, 2.25, 7)


@dataclass(frozen=True, eq=False)
class Warp:
    """With no `knots` it changes nothing."""

    knots: Floats | None = None  # (coordinate, score)

    @classmethod
    def fitted(cls, points: Floats, weights: Floats) -> Self:
        knots = np.array([weighted_quantile(x, weights, special.ndtr(SCORES)) for x in points.T])
        return cls(knots if (np.diff(knots) > 0).all() else None)

    def scores(self, points: Floats) -> tuple[Floats, Floats]:
        """And the slope of each."""
        if self.knots is None:
            return points, np.ones((len(points), 1))
        return _linear(points, self.knots, np.broadcast_to(SCORES, self.knots.shape))

    def points(self, scores: Floats) -> tuple[Floats, Floats | float]:
        """And the log Jacobian of that map."""
        if self.knots is None:
            return scores, 0.0
        points, slopes = _linear(scores, np.broadcast_to(SCORES, self.knots.shape), self.knots)
        return points, np.log(slopes).sum(axis=1)


def _linear(values: Floats, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Each column through its own piecewise linear map, and the slopes there."""
    pieces = sum((values > knot for knot in starts.T[1:-1]), np.arange(len(starts)) * len(SCORES))
    slopes = np.pad(np.diff(ends) / np.diff(starts), [(0, 0), (0, 1)]).take(pieces)
    return ends.take(pieces) + slopes * (values - starts.take(pieces)), slopes
