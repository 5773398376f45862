"""Where to scout for the mouth of a funnel: scales at which the other coordinates come loose.

With few events, a tiny shape frees the coefficients of a negative binomial. The density then falls
so slowly on one side of its peak that the curvature underrates its mass thousands of times over.
"""

from collections.abc import Sequence

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.inference.approximations.mixture import StudentT
from bayescheck.inference.approximations.pilot import HEAVIEST
from bayescheck.inference.density import LogDensity, Mode, Opaque

LOOSE = 4.0  # times as wide as the highest place, in some direction
FAINT = 10.0  # how far the log mass of every loose place may be below the weightiest one's


def loose_places(density: LogDensity, places: Sequence[Mode]) -> list[Mode]:
    """Of places along the scales. Scouts need no help with fewer than two other coordinates."""
    others = ~_scales(density)
    if not places or others.all() or others.sum() < 2:
        return []
    whitener = np.linalg.pinv(max(places, key=lambda place: place.logp).root[:, others])
    loose = [p for p in places if np.linalg.norm(p.root[:, others] @ whitener, 2) > LOOSE]
    least = max(place.log_mass for place in places) - FAINT
    return loose if any(place.log_mass > least for place in loose) else []


def about(density: LogDensity, place: Mode, bulk: StudentT) -> list[StudentT]:
    """One as wide as the place and the posterior's `bulk` together, and the place made wider."""
    scales = _scales(density)
    rows = np.vstack([bulk.root * ~scales, np.eye(len(scales))[scales] / 2, 2 * place.root])
    return [
        StudentT(np.where(scales, place.point, bulk.centre), _square(rows), HEAVIEST),
        StudentT(place.point, _square(2.5 * place.root), HEAVIEST),
    ]


def _scales(density: LogDensity) -> Booleans:
    if isinstance(density, Opaque):
        return density.transformed
    return np.arange(size := len(density.start)) >= size - density.scale_count


def _square(rows: Floats) -> Floats:
    return np.linalg.qr(rows, mode="r")
