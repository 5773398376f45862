"""A regression in coordinates where its posterior is round, whatever the data's units.

With S the standardised design, P the prior's rows and I the precision with which the data fix a
mean, take the QR factor R of [P; √I S]. Then w = R × (standard coefficients) has a posterior
precision near the identity, and the linear predictor is z @ w with z = S R⁻¹.

The `scales` θ are unconstrained too: the logs of the family's scales and of the groups' sds, and
then the coordinates of the correlations.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta, Normal
from bayescheck.inference.targets.merged import MergedRows
from bayescheck.inference.targets.terms import ReMat, nested_chain
from bayescheck.models.likelihood import Likelihood
from bayescheck.models.parameter import Parameter
from bayescheck.models.regression import RegressionModel

STEP = 1e-5  # of a difference of a prior, in its stand-in's sds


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
    """Under the prior, `prior_rows @ w - prior_means` is standard normal.

    That takes each prior that is not normal to be its stand-in, which `log_prior` makes up for.
    """

    model: RegressionModel
    z: Floats
    to_user: Floats
    prior_rows: Floats
    prior_means: Floats
    stand_ins: Mapping[int, Normal]

    @classmethod
    def of(cls, model: RegressionModel, stand_ins: Mapping[int, Normal] | None = None) -> Self:
        standard = model.prior.standard
        rows, means = model.prior.whitened(
            np.eye(len(standard.scales)), standard.to_user, stand_ins
        )
        data_rows = np.sqrt(model.typical.information) * standard.root
        basis = np.linalg.inv(np.linalg.qr(np.vstack([rows, data_rows]), mode="r"))
        z = standard.times(model.matrix, basis)
        return cls(model, z, standard.to_user @ basis, rows @ basis, means, stand_ins or {})

    @cached_property
    def smooth(self) -> Self:
        """As if the stand-ins were the priors."""
        return replace(self, stand_ins={}) if self.stand_ins else self

    @cached_property
    def plain_priors(self) -> bool:
        return not (self.stand_ins or any(scale.walled for scale in self.model.bounded))

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.model.family, self.model.outcome)

    @cached_property
    def to_others(self) -> Floats:
        """From w to the coefficients that have stand-ins."""
        return self.to_user[list(self.stand_ins)]

    @property
    def width(self) -> int:
        return self.z.shape[1]

    @cached_property
    def terms(self) -> Sequence[ReMat]:
        return list(map(ReMat.of, self.model.groups))

    @property
    def scant(self) -> bool:
        """Whether the rows and the events are so few that the effects may be far from normal."""
        events = self.model.typical.information * self.model.typical.unit**2
        few = len(self.z) <= limits.FEW_ROWS and events <= limits.FEW_EVENTS
        return few and not self.model.family.gaussian

    @cached_property
    def nested(self) -> list[int]:
        """The groupings that are eliminated group by group, the leaves first.

        A small one is cheaper among the coefficients, if its effects are nearly normal.
        """
        return nested_chain(self.terms, 0 if self.scant else limits.SMALL_GROUPING)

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
        return {s.name: s.constrained(scales[:, j, None]) for j, s in enumerate(self.model.scales)}

    def eta_width(self, scales: Floats) -> float:
        """The change in the linear predictor over which the likelihood bends."""
        return np.asarray(self.model.family.width(**self.by_name(scales[None]))).item()

    def reported(self, scales: Floats) -> Floats:
        """The scales themselves, though an ordinal model's gaps are still gaps."""
        values = np.exp(scales)
        for place, scale in enumerate(self.model.scales):
            values[:, place] = scale.constrained(scales[:, place])
        for covariance, places in zip(self.model.covariances, self._coordinates, strict=True):
            values[:, places] = covariance.scales(scales[:, places])
        return values

    def unconstrained(self, values: Floats) -> Floats:
        """The inverse of `reported`."""
        scales = np.log(np.abs(values))
        for place, scale in enumerate(self.model.scales):
            scales[:, place] = scale.unconstrained(values[:, place])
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
        logps = self.log_scale_prior(scales) - np.vecdot(gaps, gaps) / 2
        return logps + self.excess(w)

    def excess(self, w: Floats) -> Floats | float:
        """The log ratio of the priors to their stand-ins."""
        return self._excesses(w @ self.to_others.T).sum(axis=1) if self.stand_ins else 0.0

    def _excesses(self, beta: Floats) -> Floats:
        means, sds = self._stand_ins
        return self.model.prior.log_others(beta) + ((beta - means) / sds) ** 2 / 2

    @cached_property
    def _stand_ins(self) -> Floats:
        return np.array([(normal.mean, normal.sd) for normal in self.stand_ins.values()]).T

    def prior_gradient(self, w: Floats) -> Floats:
        gradient = (self.prior_means - w @ self.prior_rows.T) @ self.prior_rows
        if not self.stand_ins:
            return gradient
        beta, step = w @ self.to_others.T, STEP * self._stand_ins[1]
        above, below = np.split(self._excesses(np.vstack([beta + step, beta - step])), 2)
        slopes = np.nan_to_num((above - below) / (2 * step), posinf=0, neginf=0)
        return gradient + slopes @ self.to_others

    def parameters(self, unknowns: Unknowns, scales: Floats) -> Floats:
        """A single row of the scales stands for every row of the unknowns."""
        w, effects = unknowns
        parts = [w @ self.to_user.T, self.reported(scales).repeat(len(w) // len(scales), axis=0)]
        for term, b in zip(self.terms, effects, strict=False):
            parts.append((term.to_user @ b if len(term.z) > 1 else b).reshape(len(w), -1))
        return self.model.reported(np.hstack(parts))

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
        """One of the likelihood's functions, at a predictor."""
        return part(eta if self._offset is None else eta + self._offset, **self.by_name(scales))

    def linearised(self, w: Floats, etas: Floats, scales: Floats) -> Linearisation:
        """With the score and the weight averaged over some values (value, row) of the predictor."""
        with np.errstate(all="ignore"):
            weights = self.of_rows(self.likelihood.information, etas, scales[None]).mean(axis=0)
            scores = self.of_rows(self.likelihood.score, etas, scales[None]).mean(axis=0)
        eta = etas.mean(axis=0)
        return Linearisation(w, eta, eta - self.z @ w + scores / weights, weights, scales)

    @cached_property
    def merged(self) -> MergedRows:
        z = self.z if self._offset is None else np.column_stack([self.z, self._offset])
        return MergedRows(self.model.family, self.model.outcome, z)
