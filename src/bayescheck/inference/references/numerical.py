"""The numerical reference that suits a density, built on its own search for modes."""

from contextlib import suppress

import numpy as np

from bayescheck.inference.approximations.proposal import Proposal, fit_proposal
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Density, NoModeError, Opaque
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.references.importance import importance_sampling
from bayescheck.inference.references.quadrature import MAX_DIMENSIONS, quadrature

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
        modes = find_modes(density, rng)
    except NoModeError as error:
        raise NoReferenceError(str(error)) from error

    def fitted() -> Proposal:
        return fit_proposal(density, modes, rng, lightest=size + 6)

    # Cells can step over a thin ridge, so a shape that is not known is scouted first.
    proposal = fitted() if isinstance(density, Opaque) else None
    plain = len(modes) == 1 and not (proposal and len(proposal.core.components) > 1)
    if plain and size <= MAX_DIMENSIONS and (density.cost <= MAX_QUADRATURE_COST or density.latent):
        with suppress(NoReferenceError):
            return quadrature(density, modes[0], rng, f"adaptive quadrature{how}")
    return importance_sampling(density, proposal or fitted(), rng, how)
