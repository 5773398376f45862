"""The priors, given by the user, that the data contradict."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.stand_ins import cavities
from bayescheck.inference.widening import in_prior_units
from bayescheck.models.model import Generative
from bayescheck.models.regression import RegressionModel

CONFLICT = 3.0  # standard errors between a prior and the data


def conflicts(target: Target, columns: Mapping[str, Floats]) -> list[str]:
    if isinstance(target, ProgramTarget):
        known = target.model.known_priors.items()
        priors = {label: prior for name, prior in known for label in target.labels.get(name, ())}
        limit = -special.ndtri(special.ndtr(-CONFLICT) / max(len(priors), 1))  # Bonferroni
        return [name for name, prior in priors.items() if _pulled(prior, columns[name], limit)]
    assert isinstance(target.model, Generative)
    model, scales = target.model, columns
    if isinstance(model, RegressionModel):
        first = model.layout.names[: len(model.prior.names) + len(model.scales)]
        scales = {
            **columns,
            **model.scales_of(np.column_stack([columns[n].ravel() for n in first])),
        }
    given = (p for p in model.bounded if not p.chosen.default)
    names = [p.name for p in given if _pulled(p.chosen.prior, scales[p.name] ** p.power, CONFLICT)]
    return _coefficients(target) + names if isinstance(target, RegressionTarget) else names


def _pulled(prior: Distribution, draws: Floats, limit: float) -> bool:
    """Whether the data have pulled a parameter's draws further than its prior expected.

    In the prior's normal scores, the posterior mean has the variance 1 − (posterior variance).
    """
    at_posterior, at_prior = prior.log_density(np.append(np.median(draws), prior.quantile(0.5)))
    if not at_posterior < at_prior:  # such as near 0, for a scale
        return False
    scores = special.ndtri(np.clip(prior.cdf(draws), 1e-15, 1 - 1e-15))
    # The floor keeps Monte Carlo error from passing for a pull.
    return bool(abs(scores.mean()) > limit * np.sqrt(max(1 - scores.var(), 0.02)))


def _coefficients(target: RegressionTarget) -> list[str]:
    """The same test, by the posterior's normal approximation."""
    if (prior := target.model.prior).defaults.all():
        return []
    mean, root = in_prior_units(target)
    left = (1 - np.vecdot(root.T, root.T)).clip(1e-10)
    pulled = ~prior.defaults & (np.abs(mean) > CONFLICT * np.sqrt(left))
    for (column, own), data in zip(prior.others.items(), cavities(target), strict=True):
        below = float(data.cdf(own.lattice(10_000)).mean())
        pulled[column] = min(below, 1 - below) < special.ndtr(-CONFLICT)
    return list(compress(prior.names, pulled))
