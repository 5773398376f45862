"""The numerical reference that suits a density, built on its own search for modes."""

from contextlib import suppress

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.inference.approximations.proposal import Proposal, about_the_mode, fit_proposal
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Mode, Opaque
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.references.base import Reference
from bayescheck.inference.references.importance import importance_sampling
from bayescheck.inference.references.quadrature import quadrature
from bayescheck.inference.references.stocking import Stocking
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.regression import RegressionTarget

FAR_DRAWS, FAR, FAR_SHARE = 2048, 6.0, 0.002  # draws; sds from the mode; and the mass beyond


def numerical_reference(target: Target, rng: np.random.Generator, level: float = 0.95) -> Reference:
    """`level` is that of the intervals of many group effects, whose points are not kept."""
    if (size := len(target.start)) > limits.IMPORTANCE_UNKNOWNS:
        raise DeclinedError(Obstacle.UNKNOWNS, size)
    if target.sparing:  # so many groups leave the scales all but normal
        assert isinstance(target, RegressionTarget)
        return importance_sampling(Stocking(target, rng), about_the_mode(target), rng, level)
    modes = find_modes(target, rng)

    def fitted() -> Proposal:
        return fit_proposal(target, modes, rng, lightest=size + 6)

    # Cells can step over a thin ridge, so a shape that is not known is scouted first.
    proposal = fitted() if isinstance(target, Opaque) else None
    plain = len(modes) == 1 and not (proposal and len(proposal.core.components) > 1)
    cheap = target.cost <= limits.QUADRATURE_COST and not target.guide
    # A cell that a wall cuts would be judged by its centre.
    suits = plain and target.plain_priors and size <= limits.QUADRATURE_UNKNOWNS and cheap
    if suits and not (proposal and size > 1 and _reaches_far(target, proposal, modes[0], rng)):
        with suppress(DeclinedError):
            return quadrature(target, modes[0], rng, level)
    return importance_sampling(target, proposal or fitted(), rng, level)


@np.errstate(all="ignore")
def _reaches_far(target: Target, proposal: Proposal, mode: Mode, rng: np.random.Generator) -> bool:
    """Whether a tail holds mass so far out that the cells there would be wider than it is."""
    points = proposal.draw(FAR_DRAWS, rng.spawn(1)[0])
    weights = special.softmax(
        np.nan_to_num(target(points) - proposal.log_density(points), nan=-np.inf)
    )
    distances = np.linalg.norm(np.linalg.solve(mode.root.T, (points - mode.point).T), axis=0)
    return not weights[distances > FAR].sum() < FAR_SHARE
