"""Normal stand-ins for the priors of coefficients that are not normal, by expectation propagation.

Take a coefficient's stand-in out of its approximate posterior, which leaves the cavity. Put the
true prior in its place, and choose the stand-in that gives the same mean and variance (Minka, 2001,
UAI). The solvers then see only normal priors, and each density adds the log ratio of the true ones
to those. So a poor stand-in costs efficiency, but never correctness.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Normal
from bayescheck.core.estimates import weighted_quantile
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.settling import regression_target
from bayescheck.inference.targets.whitening import Whitened
from bayescheck.models.coefficients import SLOPE_SD
from bayescheck.models.regression import RegressionModel

MOST_FITS, SWEEPS = 6, 3
SETTLED = 0.15  # posterior sds, by which a fit may still move
LEAST_SHARE = 0.01  # of the cavity's precision, that a stand-in adds
WIDEST = 10  # times the first stand-in; under separation they would widen for ever
APART, WEIGHTY = 4.0, 0.05  # in the cavity's sds; and the share of a half
SCORES = np.linspace(-8, 8, 321)
NEAR = np.geomspace(1e-7, 1, 150)  # distances from the end of a prior's range, in the cavity's sds


def target_of(model: RegressionModel) -> RegressionTarget:
    first = {column: _vague(model, column) for column in model.prior.others}
    target = regression_target(Whitened.of(model, first))
    for _ in range(MOST_FITS * bool(first)):
        before, root = _moments(target)
        target = regression_target(Whitened.of(model, _propagated(target, first)))
        after, narrower = _moments(target)
        old, new = np.linalg.norm(root, axis=0), np.linalg.norm(narrower, axis=0)
        if (np.abs(after - before) + np.abs(new - old) < SETTLED * new).all():
            break
    target.landmarks = [*target.landmarks, *_lumps(target)] if first else target.landmarks
    return target


def _lumps(target: RegressionTarget) -> Iterator[tuple[str, float]]:
    """Where the data lie far from a prior, the middle of each weighty half of their product."""
    prior = target.model.prior
    for (column, own), data in zip(prior.others.items(), cavities(target), strict=True):
        if not own.concave and abs(data.mean - (median := own.quantile(0.5))) > APART * data.sd:
            x, weights = _tilted(data, own)
            for half in (x < (median + data.mean) / 2, x >= (median + data.mean) / 2):
                if (share := weights[half].sum()) > WEIGHTY:
                    middle = weighted_quantile(x[half], weights[half] / share, 0.5)
                    yield prior.names[column], float(middle)


def _vague(model: RegressionModel, column: int) -> Normal:
    """Wide enough to leave the first fit to the data."""
    lower, middle, upper = model.prior.others[column].quantile([0.16, 0.5, 0.84]).tolist()
    usual = SLOPE_SD * model.typical.unit * model.prior.standard.units[column]
    return Normal(middle, max((upper - lower) / 2, usual + abs(middle)))


def _moments(target: RegressionTarget) -> tuple[Floats, Floats]:
    """Of the coefficients that have stand-ins: the mean, and R with R'R the covariance."""
    (w, root), to_user = target.laplace(), target.whitened.to_others
    return to_user @ w, root @ to_user.T


def _cavity(mean: float, variance: float, stand_in: Normal) -> Normal:
    precision = max(1 / variance - stand_in.sd**-2, 1e-8 / variance)
    return Normal(mean + (mean - stand_in.mean) / stand_in.sd**2 / precision, precision**-0.5)


def cavities(target: RegressionTarget) -> Iterator[Normal]:
    """What the data and the other priors say of each coefficient that has a stand-in."""
    means, root = _moments(target)
    return map(
        _cavity, means, np.vecdot(root.T, root.T), target.whitened.stand_ins.values(), strict=False
    )


def _propagated(target: RegressionTarget, first: dict[int, Normal]) -> dict[int, Normal]:
    (mean, root), stand_ins = _moments(target), dict(target.whitened.stand_ins)
    covariance = root.T @ root
    for j, (column, prior) in SWEEPS * list(enumerate(target.model.prior.others.items())):
        cavity = _cavity(mean[j], covariance[j, j], stand_ins[column])
        (x, weights), known = _tilted(cavity, prior), cavity.sd**-2
        centre = float(weights @ x)
        variance = max(float(weights @ (x - centre) ** 2), (1e-12 * centre) ** 2, 1e-200)
        added = max(1 / variance - known, LEAST_SHARE * known, (WIDEST * first[column].sd) ** -2)
        stand_ins[column] = Normal(centre + (centre - cavity.mean) * known / added, added**-0.5)
        slopes = covariance[j] / covariance[j, j]
        mean = mean + slopes * (centre - mean[j])
        covariance = covariance + np.outer(slopes, slopes) * (
            1 / (known + added) - covariance[j, j]
        )
    return stand_ins


def _tilted(cavity: Normal, prior: Distribution) -> tuple[Floats, Floats]:
    """Their product, as weights on a grid that resolves both."""
    (lower, upper), steps, quantiles = prior.support, cavity.sd * NEAR, prior.lattice(400)
    middle, gap = quantiles[200], max(quantiles[201] - quantiles[200], 1e-300)
    outward = np.geomspace(gap, gap + 10 * cavity.sd + abs(cavity.mean - middle), 400)
    parts = [cavity.mean + cavity.sd * SCORES, quantiles, middle - outward, middle + outward]
    x = np.unique(np.concatenate([*parts, lower + steps, upper - steps]))
    x = x[(lower < x) & (x < upper)]
    logps = prior.log_density(x) - ((x - cavity.mean) / cavity.sd) ** 2 / 2
    return x, special.softmax(logps + np.log(np.gradient(x)))
