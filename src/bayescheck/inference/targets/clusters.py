"""Where to look for the modes of a robust regression, which has one for each cluster of rows.

Lines are put through a few rows at random, as in Rousseeuw and Van Driessen's FAST-LTS (2006, Data
Mining and Knowledge Discovery 12). Those that lie nearest to a quarter of the rows then climb by
iteratively reweighted least squares, with Cauchy errors.
"""

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.whitening import Whitened

MOST_ROWS, LINES, CLIMBERS, STEPS = 400, 96, 12, 12
WIDEST = 30  # columns, in which a few rows at random would all but never be clean
RIDGE = 1e-8  # which settles what those rows leave open
MOST_FITS = 4


@np.errstate(all="ignore")
def cluster_fits(whitened: Whitened, w: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Coefficients w that differ from these and from one another, and their residuals' scale."""
    outcome, width = whitened.model.outcome, whitened.width
    rows = outcome.some_rows(rng, max(MOST_ROWS, 10 * width))
    z = whitened.z[rows]
    y = outcome.y[rows] - whitened.model.offset[rows] - z @ w

    def fitted(columns: Floats, weighted: Floats, values: Floats) -> Floats:
        gram = weighted.mT @ columns
        ridge = RIDGE * np.trace(gram, axis1=1, axis2=2)[:, None, None] * np.eye(width) + 1e-300
        return np.linalg.solve(gram + ridge, np.vecmat(values, weighted)[..., None])[..., 0]

    chosen = rng.integers(len(y), size=(LINES * (width <= WIDEST), width))
    moves = np.vstack([np.zeros(width), fitted(z[chosen], z[chosen], y[chosen])])
    near = np.sort(np.abs(y - moves @ z.T))[:, min(width + len(y) // 4, len(y) - 1)]
    best = np.append(0, 1 + np.argsort(near[1:])[:CLIMBERS])
    least = 1e-14 * whitened.model.typical.unit
    moves, scales = moves[best], near[best, None].clip(least)
    for _ in range(STEPS):
        weights = 2 / (1 + ((y - moves @ z.T) / scales) ** 2)
        moves = fitted(z, weights[..., None] * z, y)
        scales = np.sqrt((weights * (y - moves @ z.T) ** 2).mean(axis=1, keepdims=True)).clip(least)
    etas = moves @ z.T
    logps = -np.log(scales + (y - etas) ** 2 / scales).sum(axis=1)
    kept = [0]  # the climber from w itself, which may have moved far too
    for index in np.argsort(-logps):
        if (np.abs(etas[kept] - etas[index]).mean(axis=1) > scales[index] / 2).all():
            kept.append(int(index))
    kept = kept[int(np.abs(etas[0]).mean() < scales[0, 0] / 2) :][:MOST_FITS]
    return w + moves[kept], scales[kept, 0]
