"""The prior of a regression's coefficients.

A prior that the user gives is on the coefficient as reported. A default is on that of a centred,
scaled column, net of its lower-order terms, so that it is the same in any units. Either way, if all
are normal, `rows @ beta - means` is standard normal, and `rows` is triangular in some order. Any
other prior has a normal stand-in there, which is the standard one unless inference brings its own.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, pi
from typing import Any

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.distributions import Distribution, MultivariateNormal, Normal
from bayescheck.core.errors import InputError
from bayescheck.core.layout import free_key
from bayescheck.core.priors import Chosen
from bayescheck.models.families.base import Typical
from bayescheck.models.parameter import prior_in_pymc
from bayescheck.models.standard import Standard

SLOPE_SD = 2.5  # per sd of the predictor, in units of the linear predictor
CONSTANT_SD = 5.0


def default_priors(standard: Standard, typical: Typical) -> dict[str, Chosen[Normal]]:
    sds = SLOPE_SD * typical.unit * standard.units
    priors = [Normal(0.0, sd) for sd in sds.tolist()]
    for column in standard.constant:
        priors[column] = Normal(typical.baseline, CONSTANT_SD * typical.unit)
    return {name: Chosen(p, True) for name, p in zip(standard.design.names, priors, strict=True)}


@dataclass(frozen=True, eq=False)
class CoefficientPrior:
    standard: Standard
    chosen: Mapping[str, Chosen[Any]] | MultivariateNormal

    @property
    def names(self) -> tuple[str, ...]:
        return self.standard.design.names

    @property
    def defaults(self) -> Booleans:
        if isinstance(self.chosen, MultivariateNormal):
            return np.zeros(len(self.names), bool)
        return np.array([self.chosen[name].default for name in self.names])

    @cached_property
    def others(self) -> dict[int, Distribution]:
        """The priors that are not normal, by column."""
        if isinstance(self.chosen, MultivariateNormal):
            return {}
        priors = enumerate(self.chosen[name].prior for name in self.names)
        return {column: prior for column, prior in priors if not isinstance(prior, Normal)}

    def log_others(self, beta: Floats) -> Floats:
        """Their log densities (draw, prior), from their own coefficients."""
        logps, priors = np.empty(beta.shape), list(self.others.values())
        for prior in set(priors):
            alike = [prior == other for other in priors]
            logps[:, alike] = prior.log_density(beta[:, alike])
        return logps

    def whitened(
        self, to_standard: Floats, to_user: Floats, stand_ins: Mapping[int, Normal] | None = None
    ) -> tuple[Floats, Floats]:
        """`rows` and `means`, for coordinates that these matrices take to the two kinds."""
        if isinstance(self.chosen, MultivariateNormal):
            mean = np.asarray(self.chosen.mean, float)
            if mean.shape != (len(self.names),) or not np.isfinite(mean).all():
                raise InputError(
                    f"the joint prior needs a mean for each of: {', '.join(self.names)}"
                )
            root = cholesky(self.chosen.covariance, len(mean), "the joint prior's covariance")
            return np.linalg.solve(root, to_user), np.linalg.solve(root, mean)
        orthogonal = self.standard.orthogonal(to_standard)
        stand_ins = stand_ins or dict.fromkeys(self.others, Normal(0, 1))
        priors = (stand_ins.get(j, self.chosen[name].prior) for j, name in enumerate(self.names))
        means, sds = np.array([(prior.mean, prior.sd) for prior in priors]).T
        return np.where(self.defaults[:, None], orthogonal, to_user) / sds[:, None], means / sds

    @cached_property
    def on_user(self) -> tuple[Floats, Floats]:
        return self.whitened(self.standard.from_user, np.eye(len(self.names)))

    def log_density(self, beta: Floats) -> Floats:
        (rows, means), others = self.on_user, list(self.others)
        gaps = beta @ rows.T - means
        logps = np.log(np.abs(np.diag(rows))) - (gaps**2 + log(2 * pi)) / 2
        logps[:, others] = self.log_others(beta[:, others])
        return logps.sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        rows, means = self.whitened(np.eye(len(self.names)), self.standard.to_user)
        values = means + rng.standard_normal((count, len(means)))
        for column, prior in self.others.items():
            values[:, column] = prior.quantile(rng.random(count))
        return (self.standard.to_user @ np.linalg.solve(rows, values.T)).T

    @cached_property
    def factors(self) -> dict[str, tuple[list[int], list[str]]]:
        """The terms whose columns differ only in their levels: the columns, and those levels."""
        found = {}
        for term, columns in self.standard.design.terms.items():
            levels = [",".join(re.findall(r"\[(.*?)\](?=:|$)", self.names[j])) for j in columns]
            if (
                levels
                and all(levels)
                and len(set(levels)) == len(levels)
                and term not in self.names
            ):
                found[term] = list(columns), levels
        return found

    def in_pymc(self, keys: Sequence[str]) -> Any:
        """A variable for each, given those before it: powers first, the intercept last.

        A factor's levels are one variable where their priors are normal and independent.
        """
        import pymc as pm

        (rows, means), standard = self.on_user, self.standard
        order = list(range(len(keys)))
        if not isinstance(self.chosen, MultivariateNormal):
            order.sort(key=lambda j: (j in standard.constant, -len(standard.design.margins[j])))
        beta = {j: prior_in_pymc(prior, keys[j]) for j, prior in self.others.items()}
        terms = {columns[0]: term for term, (columns, _) in self.factors.items()}

        def normal(key: str, own: Any, **options: Any) -> Any:
            parents = [k for k in beta if rows[own, k].any()]
            known = pm.math.stack([beta[k] for k in parents]) if parents else np.zeros(0)
            mean = means[own] - rows[own][..., parents] @ known
            return pm.Normal(key, mean / rows[own, own], 1 / abs(rows[own, own]), **options)

        for j in (j for j in order if j not in beta):
            columns, levels = self.factors[terms[j]] if j in terms else ([j], [])
            waiting = [k for k in order if k not in beta]
            if (
                levels
                and set(columns) <= set(waiting)
                and np.count_nonzero(rows[np.ix_(columns, waiting)]) == len(columns)
            ):
                pm.modelcontext(None).add_coord(dim := free_key(f"{terms[j]}_level", keys), levels)
                block = normal(free_key(terms[j], keys), columns, dims=dim)
                beta |= {k: block[place] for place, k in enumerate(columns)}
            else:
                beta[j] = normal(keys[j], j)
        return pm.math.stack([beta[j] for j in range(len(keys))])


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
