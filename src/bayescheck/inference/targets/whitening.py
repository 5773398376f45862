"""A regression in coordinates where its posterior is round, whatever the data's units.

With S the standardised design, P the prior's rows and I the precision with which the data fix a
mean, take the QR factor R of [P; √I S]. Then w = R × (standard coefficients) has a posterior
precision near the identity, and the linear predictor is z @ w with z = S R⁻¹.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.parallel import blocks, threaded
from bayescheck.models.families.base import Family, Outcome
from bayescheck.models.regression import RegressionModel

TILE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A normal stand-in for the likelihood, as in iteratively reweighted least squares.

    `z @ (w - self.w)` plus the effects fits `residuals`, with the precisions `weights`.
    """

    w: Floats
    residuals: Floats
    weights: Floats
    log_scales: Floats  # the family's, then the groupings' sds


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

    def scales(self, log_scales: Floats) -> dict[str, Floats]:
        """The family's, by name."""
        return {s.name: np.exp(log_scales[:, j, None]) for j, s in enumerate(self.model.scales)}

    def log_scale_prior(self, log_scales: Floats) -> Floats:
        pairs = zip(self.model.bounded, log_scales.T, strict=True)
        return sum((p.unconstrained_logp(s) for p, s in pairs), np.zeros(len(log_scales)))

    def log_prior(self, w: Floats, log_scales: Floats) -> Floats:
        gaps = w @ self.prior_rows.T - self.prior_means
        return self.log_scale_prior(log_scales) - np.vecdot(gaps, gaps) / 2

    def prior_gradient(self, w: Floats) -> Floats:
        return (self.prior_means - w @ self.prior_rows.T) @ self.prior_rows

    def parameters(self, w: Floats, log_scales: Floats, effects: Floats) -> Floats:
        """A single row of w or of the scales stands for every row of the effects."""
        parts = w @ self.to_user.T, np.exp(log_scales), effects
        return np.hstack([np.broadcast_to(part, (len(effects), part.shape[1])) for part in parts])

    def linearised(self, w: Floats, eta: Floats, log_scales: Floats) -> Linearisation:
        family, outcome = self.model.family, self.model.outcome
        arguments, scales = (eta[None], outcome.y, outcome.size), self.scales(log_scales[None])
        weights = family.weight(*arguments, **scales)[0]
        weights = weights if family.gaussian else np.maximum(weights, 1e-8)
        residuals = eta - self.z @ w + family.score(*arguments, **scales)[0] / weights
        return Linearisation(w, residuals, weights, log_scales)

    @cached_property
    def merged(self) -> "MergedRows":
        family, outcome = self.model.family, self.model.outcome
        if (repeats := _repeats(self.z)) and (fewer := family.merged(outcome, repeats[1])):
            return MergedRows(*fewer, self.z[repeats[0]])
        return MergedRows(family, outcome, self.z)


@dataclass(frozen=True, eq=False)
class MergedRows:
    """The likelihood without any groups, in tiles, with identical rows merged where they can be."""

    family: Family
    outcome: Outcome
    z: Floats

    @cached_property
    def _tiles(self) -> list[tuple[Floats, Floats, Floats]]:
        y, size = self.outcome.y, self.outcome.size
        return [(self.z[rows].T, y[rows], size[rows]) for rows in blocks(len(y), TILE_ROWS)]

    def total(self, w: Floats, scales: dict[str, Floats]) -> Floats:
        @np.errstate(all="ignore")
        def at(points: slice) -> Floats:
            some, named = np.ascontiguousarray(w[points]), {n: s[points] for n, s in scales.items()}
            terms = (self.family.total(some @ z, y, size, **named) for z, y, size in self._tiles)
            return sum(terms, np.zeros(len(some)))

        pieces = blocks(len(w), limits.TILE_VALUES // min(len(self.z), TILE_ROWS))
        return np.concatenate(threaded(at, pieces))

    def derivatives(self, w: Floats, scales: dict[str, Floats]) -> tuple[Floats, Floats]:
        """The gradient and the negative Hessian by w, at one point."""
        gradient, curvature = np.zeros(len(w)), np.zeros((len(w), len(w)))
        for z, y, size in self._tiles:
            eta = w[None] @ z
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
