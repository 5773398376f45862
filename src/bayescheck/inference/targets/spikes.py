"""Where to look for the modes that a heavy-tailed prior makes, when the data lie far from it."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space

from bayescheck.core.arrays import Floats
from bayescheck.inference.density import Mode
from bayescheck.inference.targets.whitening import Whitened

FAR_STARTS = 24


def between_prior_and_data(
    whitened: Whitened, w_at: Callable[[Floats], Floats], mode: Mode, rng: np.random.Generator
) -> list[Mode]:
    """Places with some coefficients at their priors' medians, and the others left to the data.

    Only a prior that is not log-concave can make two modes of those.
    """
    priors = whitened.model.prior.others.values()
    if all(prior.concave for prior in priors):
        return []
    beta = w_at(mode.point + np.vstack([0 * mode.point, mode.root / 100])) @ whitened.to_others.T
    slopes = 100 * (beta[1:] - beta[0]).T
    lower, medians, upper = np.array([prior.quantile([0.3, 0.5, 0.7]) for prior in priors]).T
    # In the mode's own sds the precision is I, of which the stand-ins gave rows' rows. Without
    # them the covariance is `free`, and the centre is `unheld`.
    means, sds = np.array([(each.mean, each.sd) for each in whitened.stand_ins.values()]).T
    rows, gaps = slopes / sds[:, None], (beta[0] - means) / sds
    values, vectors = np.linalg.eigh(np.eye(len(mode.point)) - rows.T @ rows)
    free = vectors / values.clip(1e-4) @ vectors.T
    shares = np.append([0, 1], rng.random(FAR_STARTS))[:, None]
    starts, unheld = [], free @ rows.T @ gaps
    for held in dict.fromkeys(map(tuple, rng.random((len(shares), len(sds))) < shares)):
        some, wanted = slopes[list(held)], (medians - beta[0])[list(held)]
        # Each column moves one of those by a unit, and none of the others.
        towards = free @ some.T @ np.linalg.pinv(some @ free @ some.T)
        # However narrow a prior is, only its own row may cross it.
        widths = np.minimum((upper - lower)[list(held)], np.sqrt(np.vecdot(some @ free, some)))
        along = null_space(some) if any(held) else np.eye(len(free))
        along = along @ np.linalg.inv(np.linalg.cholesky(along.T @ np.linalg.solve(free, along))).T
        point = mode.point + (unheld + towards @ (wanted - some @ unheld)) @ mode.root
        starts.append(Mode(point, np.vstack([(towards * widths).T, along.T]) @ mode.root, np.nan))
    return starts
