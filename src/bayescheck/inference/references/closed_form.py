"""Exact posteriors as references."""

from collections.abc import Mapping

import numpy as np

from bayescheck.core.distributions import Distribution
from bayescheck.inference.references.base import LARGEST, REPLICATES, Reference

STRATA = 256


def closed_form(marginals: Mapping[str, Distribution], detail: str) -> Reference:
    """Each marginal on an even lattice of its quantiles, dealt out among the replicates."""
    count = REPLICATES * STRATA
    lattice = (np.arange(count) + 0.5).reshape(STRATA, REPLICATES).T / count
    points = np.stack([marginal.quantile(lattice) for marginal in marginals.values()], axis=-1)
    points = np.copysign(np.clip(np.abs(points), 1 / LARGEST, LARGEST), points)
    weights = np.full(lattice.shape, 1 / count)
    return Reference("closed form", detail, tuple(marginals), points, weights, marginals, False)
