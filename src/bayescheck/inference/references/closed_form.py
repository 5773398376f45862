"""Exact posteriors as references."""

from collections.abc import Mapping

import numpy as np

from bayescheck.core import limits
from bayescheck.core.distributions import Distribution
from bayescheck.inference.references.base import REPLICATES, Integration, Reference

STRATA = 256


def closed_form(marginals: Mapping[str, Distribution]) -> Reference:
    """Each marginal on an even lattice of its quantiles, dealt out among the replicates."""
    count = REPLICATES * STRATA
    lattices = (exact.lattice(count).reshape(STRATA, REPLICATES).T for exact in marginals.values())
    points = np.stack(list(lattices), axis=-1)
    points = np.copysign(np.clip(np.abs(points), 1 / limits.LARGEST, limits.LARGEST), points)
    weights = np.full((REPLICATES, STRATA), 1 / count)
    return Reference(
        Integration.CLOSED_FORM, tuple(marginals), points, weights, marginals, joint=False
    )
