"""Whether some columns predict part of an outcome perfectly: a linear programme."""

import numpy as np

from bayescheck.arrays import Floats, Integers

AT_ONCE = 1000  # rows added to the programme each round


def separating_columns(z: Floats, wishes: Floats, to_user: Floats) -> Integers:
    """A small set of columns along which no row's likelihood falls and some row's rises.

    `wishes` is the way that each row wants its predictor to go, or 0 if it wants it to stay.
    """
    from scipy.optimize import linprog

    from_user = np.linalg.inv(to_user)
    # Columns are scaled by their spread, so that the sparsest answer does not depend on units.
    spreads = np.sqrt(np.abs(np.diag(from_user.T @ np.atleast_2d(np.cov(z.T, ddof=0)) @ from_user)))
    sizes = np.linalg.norm(z[:AT_ONCE] @ from_user, axis=0) / np.sqrt(len(z[:AT_ONCE]))
    varies = spreads > 1e-7 * sizes
    basis = from_user / np.where(varies, spreads, np.where(sizes > 0, sizes, 1))
    costs = np.tile(np.where(varies, 1, 1e-6), 2)
    gain = wishes @ z @ basis / len(z)
    used = np.arange(0, len(z), len(z) // AT_ONCE + 1)
    for _ in range(30):
        x, sides = z[used] @ basis, wishes[used]
        losses, fixed = -sides[sides != 0, None] * x[sides != 0], np.vstack([gain, x[sides == 0]])
        found = linprog(
            costs,
            *(np.hstack([losses, -losses]), np.zeros(len(losses))),
            *(np.hstack([fixed, -fixed]), np.arange(len(fixed)) == 0),
        )
        if not found.success:
            break
        direction = np.subtract(*found.x.reshape(2, -1))
        change = z @ (basis @ direction)
        harm = np.where(wishes == 0, np.abs(change), -wishes * change)
        if harm.max() < 1e-6 * np.abs(change).max():
            return np.flatnonzero(
                np.abs(direction) > 1e-7 * np.abs(direction[varies]).max(initial=0)
            )
        used = np.union1d(used, np.argsort(-harm)[:AT_ONCE])
    return np.empty(0, np.intp)
