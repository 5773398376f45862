"""A regression in coordinates where its posterior is round, whatever the data's units.

With S the standardised design, P the prior's rows and I the precision with which the data fix a
mean, take the QR factor R of [P; √I S]. Then w = R × (standard coefficients) has a posterior
precision near the identity, and the linear predictor is z @ w with z = S R⁻¹.

The `scales` θ are unconstrained too: the logs of the family's scales and of the groups' sds, and
then the coordinates of the correlations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Beta
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.targets.terms import ReMat
from bayescheck.models.families.base import Family, Outcome
from bayescheck.models.model import Parameter
from bayescheck.models.regression import RegressionModel

TILE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A normal stand-in for the likelihood, as in iteratively reweighted least squares.

    `z @ (w - self.w)` plus the effects fits `residuals`, with the precisions `weights`.
    """

    w: Floats
    eta: Floats
    residuals: Floats
    weights: Floats
    scales: Floats


class Unknowns(NamedTuple):
    """The coefficients, and an array (..., effect, group) for each grouping."""

    w: Floats
    effects: Sequence[Floats] = ()


@dataclass(frozen=True, eq=False)
class Whitened:
    """Under the prior, `prior_rows @ w - prior_means` is standard normal."""

    model: RegressionModel
    z: Floats
    to_user: Floats
    prior_rows: Floats
    prior_means: Floats

    @classmethod
    def of(cls, model: RegressionModel) -> Self:
        standard = model.prior.standard
        rows, means = model.prior.whitened(np.eye(len(standard.scales)), standard.to_user)
        data_rows = np.sqrt(model.typical.information) * standard.root
        basis = np.linalg.inv(np.linalg.qr(np.vstack([rows, data_rows]), mode="r"))
        z = standard.times(model.matrix, basis)
        return cls(model, z, standard.to_user @ basis, rows @ basis, means)

    @property
    def width(self) -> int:
        return self.z.shape[1]

    @cached_property
    def terms(self) -> Sequence[ReMat]:
        return list(map(ReMat.of, self.model.groups))

    @cached_property
    def sd_units(self) -> Floats:
        """The size of each group sd that moves a typical row's linear predictor by 1."""
        squares = np.array([np.mean(z**2) for term in self.terms for z in term.z])
        return np.where(squares > 0, squares, 1) ** -0.5

    @cached_property
    def _coordinates(self) -> list[list[int]]:
        """Where each covariance's are among the scales."""
        places = {name: place for place, name in enumerate(self.model.scale_names)}
        return [[places[name] for name in each.names] for each in self.model.covariances]

    def factors(self, scales: Floats) -> list[Floats]:
        """Λ of each grouping, as an array (point, effect, effect)."""
        factors, coordinates = [], iter(self._coordinates)
        for group, term in zip(self.model.groups, self.terms, strict=True):
            factors.append(factor := np.zeros((len(scales), len(term.z), len(term.z))))
            first = 0
            for covariance in group.covariances:
                own = slice(first, first := first + covariance.size)
                factor[:, own, own] = covariance.factor(scales[:, next(coordinates)])
        return factors

    def by_name(self, scales: Floats) -> dict[str, Floats]:
        """The family's scales."""
        return {s.name: np.exp(scales[:, j, None]) for j, s in enumerate(self.model.scales)}

    def reported(self, scales: Floats) -> Floats:
        values = np.exp(scales)
        for covariance, places in zip(self.model.covariances, self._coordinates, strict=True):
            values[:, places] = covariance.scales(scales[:, places])
        return values

    def unconstrained(self, values: Floats) -> Floats:
        """The inverse of `reported`."""
        scales = np.log(np.abs(values))
        for covariance, places in zip(self.model.covariances, self._coordinates, strict=True):
            scales[:, places] = covariance.coordinates(values[:, places])
        return scales

    def log_scale_prior(self, scales: Floats) -> Floats:
        partials = (partial for each in self.model.covariances for partial in each.partials)
        priors: list[Parameter | Beta] = [*self.model.bounded, *partials]
        pairs = zip(priors, scales.T, strict=True)
        return sum((p.unconstrained_logp(s) for p, s in pairs), np.zeros(len(scales)))

    def log_prior(self, w: Floats, scales: Floats) -> Floats:
        gaps = w @ self.prior_rows.T - self.prior_means
        return self.log_scale_prior(scales) - np.vecdot(gaps, gaps) / 2

    def prior_gradient(self, w: Floats) -> Floats:
        return (self.prior_means - w @ self.prior_rows.T) @ self.prior_rows

    def parameters(self, unknowns: Unknowns, scales: Floats) -> Floats:
        """A single row of the scales stands for every row of the unknowns."""
        w, effects = unknowns
        parts = [w @ self.to_user.T, self.reported(scales).repeat(len(w) // len(scales), axis=0)]
        for term, b in zip(self.terms, effects, strict=False):
            parts.append((term.to_user @ b if len(term.z) > 1 else b).reshape(len(w), -1))
        return np.hstack(parts)

    def predictor(self, unknowns: Unknowns) -> Floats:
        """From w and the effects b. It leaves out the offset."""
        eta = unknowns.w @ self.z.T
        pairs = zip(self.terms, unknowns.effects, strict=False)
        for term, effects in sorted(pairs, key=lambda pair: pair[1].ndim):
            eta = term.add(eta, effects)
        return eta

    @cached_property
    def _offset(self) -> Floats | None:
        return self.model.offset if self.model.offset.any() else None

    def of_rows(self, part: Callable[..., Floats], eta: Floats, scales: Floats) -> Floats:
        """One of the family's functions, at a predictor."""
        outcome, eta = self.model.outcome, eta if self._offset is None else eta + self._offset
        return part(eta, outcome.y, outcome.size, **self.by_name(scales))

    def linearised(self, w: Floats, etas: Floats, scales: Floats) -> Linearisation:
        """With the score and the weight averaged over some values (value, row) of the predictor."""
        family = self.model.family
        weights = self.of_rows(family.weight, etas, scales[None]).mean(axis=0)
        weights = weights if family.gaussian else np.maximum(weights, 1e-8)
        scores = self.of_rows(family.score, etas, scales[None]).mean(axis=0)
        eta = etas.mean(axis=0)
        return Linearisation(w, eta, eta - self.z @ w + scores / weights, weights, scales)

    @cached_property
    def merged(self) -> "MergedRows":
        family, outcome = self.model.family, self.model.outcome
        z = self.z if self._offset is None else np.column_stack([self.z, self._offset])
        if (repeats := _repeats(z)) and (fewer := family.merged(outcome, repeats[1])):
            return MergedRows(*fewer, z[repeats[0]])
        return MergedRows(family, outcome, z)


@dataclass(frozen=True, eq=False)
class MergedRows:
    """The likelihood without any groups, in tiles, with identical rows merged where they can be."""

    family: Family
    outcome: Outcome
    z: Floats  # with any offset as a last column

    def _extended(self, w: Floats) -> Floats:
        return np.hstack([w, np.ones((len(w), self.z.shape[1] - w.shape[1]))])

    @cached_property
    def _tiles(self) -> list[tuple[Floats, Floats, Floats]]:
        y, size = self.outcome.y, self.outcome.size
        return [(self.z[rows].T, y[rows], size[rows]) for rows in blocks(len(y), TILE_ROWS)]

    def total(self, w: Floats, scales: dict[str, Floats]) -> Floats:
        @np.errstate(all="ignore")
        def at(points: slice) -> Floats:
            some, named = self._extended(w[points]), {n: s[points] for n, s in scales.items()}
            terms = (self.family.total(some @ z, y, size, **named) for z, y, size in self._tiles)
            return sum(terms, np.zeros(len(some)))

        pieces = blocks(len(w), limits.TILE_VALUES // min(len(self.z), TILE_ROWS))
        return np.concatenate(threaded(at, pieces))

    def derivatives(self, w: Floats, scales: dict[str, Floats]) -> tuple[Floats, Floats]:
        """The gradient and the negative Hessian by w, at one point."""
        gradient, curvature = np.zeros(len(w)), np.zeros((len(w), len(w)))
        extended = self._extended(w[None])
        for z, y, size in self._tiles:
            eta, z = extended @ z, z[: len(w)]
            gradient += z @ self.family.score(eta, y, size, **scales)[0]
            curvature += z * self.family.weight(eta, y, size, **scales) @ z.T
        return gradient, curvature


def _repeats(z: Floats) -> tuple[Integers, Integers] | None:
    """A row of each kind, and each row's kind, if there are far fewer kinds than rows."""
    keys = z @ np.sqrt(np.arange(2, z.shape[1] + 2) + np.pi)
    if np.count_nonzero(np.diff(np.sort(keys))) >= len(z) // 2:
        return None
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    same = all(np.array_equal(z[rows], z[first[kinds[rows]]]) for rows in blocks(len(z), 2**14))
    return (first, kinds) if same else None
