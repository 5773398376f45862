"""The coefficients' normal prior, in coordinates where the posterior is well conditioned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import MultivariateNormal, Normal
from bayescheck.core.errors import InputError
from bayescheck.core.exhibits import StatedPrior
from bayescheck.core.priors import Chosen
from bayescheck.problems.regression.standard import Standard

SLOPE_SD = 2.5  # per sd of the predictor, in units of the outcome's spread
CONSTANT_SD = 5.0

type CoefficientPriors = Mapping[str, Chosen[Normal]] | MultivariateNormal


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Samplers work on w. Under the prior, `rows @ w - means` is standard normal."""

    basis: Floats  # from w to standard coefficients
    to_user: Floats  # from w to the user's
    rows: Floats
    means: Floats

    def log_prior(self, w: Floats) -> Floats:
        gaps = w @ self.rows.T - self.means
        return -np.vecdot(gaps, gaps) / 2

    def gradient(self, w: Floats) -> Floats:
        return (self.means - w @ self.rows.T) @ self.rows


def default_priors(standard: Standard, baseline: float, spread: float) -> dict[str, Chosen[Normal]]:
    """Weakly informative, and the same in any units. See `stated` for what each is a prior on."""
    sds = SLOPE_SD * spread * np.diag(standard.from_orthogonal) / standard.scales
    priors = [Normal(0.0, sd) for sd in sds.tolist()]
    for column in standard.constant:
        priors[column] = Normal(baseline, CONSTANT_SD * spread)
    return {name: Chosen(p, True) for name, p in zip(standard.design.names, priors, strict=True)}


def stated(standard: Standard, priors: CoefficientPriors) -> Sequence[StatedPrior]:
    names = standard.design.names
    if isinstance(priors, MultivariateNormal):
        sds = np.sqrt(np.diag(np.asarray(priors.covariance, float)))
        marginals = map(Normal, np.asarray(priors.mean, float).tolist(), sds.tolist())
        pairs = zip(names, marginals, strict=True)
        return [StatedPrior.of(f"{name} (jointly normal)", prior, False) for name, prior in pairs]
    contained = np.count_nonzero(standard.from_orthogonal, axis=1) > 1
    shown = []
    for column, name in enumerate(names):
        where = ""
        if column in standard.constant and len(standard.constant) < len(names):
            where = " (at the predictors' means)"
        elif contained[column]:
            where = " (averaged over higher-order terms)"
        shown.append(priors[name].stated(name + where * priors[name].default))
    return shown


def whiten(standard: Standard, priors: CoefficientPriors, information: float) -> Coefficients:
    """`information` is roughly the precision with which the data fix the mean predictor."""
    rows, means = _prior_rows(standard, priors)
    data_rows = np.sqrt(information) * standard.root
    basis = np.linalg.inv(np.linalg.qr(np.vstack([rows, data_rows]), mode="r"))
    return Coefficients(basis, standard.to_user @ basis, rows @ basis, means)


def _prior_rows(standard: Standard, priors: CoefficientPriors) -> tuple[Floats, Floats]:
    names = standard.design.names
    if isinstance(priors, MultivariateNormal):
        mean = np.asarray(priors.mean, float)
        if mean.shape != (len(names),) or not np.isfinite(mean).all():
            raise InputError(f"the joint prior needs a mean for each of: {', '.join(names)}")
        root = cholesky(priors.covariance, len(names), "the joint prior's covariance")
        return np.linalg.solve(root, standard.to_user), np.linalg.solve(root, mean)
    # A default is a prior on the orthogonal coefficient, expressed in the term's own units.
    units = np.diag(standard.from_orthogonal) / standard.scales
    orthogonal = units[:, None] * np.linalg.inv(standard.from_orthogonal)
    chosen = [priors[name] for name in names]
    defaults = np.array([choice.default for choice in chosen])
    means, sds = np.array([(choice.prior.mean, choice.prior.sd) for choice in chosen]).T
    return np.where(defaults[:, None], orthogonal, standard.to_user) / sds[:, None], means / sds


def cholesky(matrix: object, size: int, name: str) -> Floats:
    """The lower factor of a matrix that the user gave."""
    values = np.asarray(matrix, float)
    if values.shape != (size, size):
        raise InputError(f"{name} must be {size} by {size}, not of shape {values.shape}")
    if np.isfinite(values).all() and np.allclose(values, values.T, atol=0):
        try:
            return np.linalg.cholesky(values)
        except np.linalg.LinAlgError:
            pass
    raise InputError(f"{name} must be symmetric and positive definite")
