"""SciPy's dearest special functions, from tables: several times faster, to about 13 digits.

Only the kernels use them. A family's `logpdf` calls SciPy, so every fit's audit checks the tables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.models.families.links import IDENTITY, LOG, Link

PIECES = 512  # to a unit; a cubic's error falls as the fourth power of this
LAST = 10 * PIECES  # piece, on either side of 0


@dataclass(frozen=True)
class Tabulated:
    """One cubic for each piece of an axis, from −10 to 10. Beyond those, the function itself."""

    function: Callable[[Floats], Floats]
    axis: Link

    @cached_property
    def _coefficients(self) -> Floats:
        """By (power, piece), highest first: through four Chebyshev points of each piece."""
        nodes = np.polynomial.chebyshev.chebpts1(4) / 2
        points = (nodes[:, None] + np.arange(-LAST, LAST + 1)) / PIECES
        return np.linalg.solve(np.vander(nodes), self.function(self.axis.inverse(points)))

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> Floats:
        within = self.axis.apply(x) * PIECES
        centres = np.rint(within)
        within -= centres
        pieces = centres.astype(np.intp) + LAST
        values = self._coefficients[0].take(pieces, mode="clip")
        for coefficient in self._coefficients[1:]:
            values *= within
            values += coefficient.take(pieces, mode="clip")
        if (beyond := ~(np.abs(centres) <= LAST)).any():
            values[beyond] = self.function(x[beyond])
        return values


log_ndtr = Tabulated(special.log_ndtr, IDENTITY)
gammaln = Tabulated(special.gammaln, LOG)  # on which its pole at 0 is a straight line
