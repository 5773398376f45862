"""The numerical reference that suits a density."""

import numpy as np

from bayescheck.density import Density, NoModeError
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.references.importance import importance_sampling
from bayescheck.references.quadrature import MAX_DIMENSIONS, quadrature

MAX_IMPORTANCE_DIMENSIONS = 200
MAX_QUADRATURE_COST = 20_000  # with more rows the posterior is nearly normal, and cells are dear


def numerical_reference(
    density: Density, rng: np.random.Generator, integrated: str = ""
) -> Reference:
    """`integrated` says what was integrated out of the density beforehand."""
    size = len(density.start)
    if size > MAX_IMPORTANCE_DIMENSIONS:
        raise NoReferenceError(f"{size:,} dimensions are too many to integrate numerically")
    how = f", with {integrated}" if integrated else ""
    try:
        cheap = density.cost <= MAX_QUADRATURE_COST or density.hidden
        if size <= MAX_DIMENSIONS and cheap and len(density.modes) == 1:
            return quadrature(density, rng, f"adaptive quadrature{how}")
        return importance_sampling(density, rng, how)
    except NoModeError as error:
        raise NoReferenceError(str(error)) from error
