"""A regression, in lme4's form: eta = offset + X beta + Z b, with normal group effects b."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain
from math import isnan, nan
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescheck.core.arrays import Floats, Rows
from bayescheck.core.layout import Layout, Variable, free_key
from bayescheck.models.coefficients import CoefficientPrior
from bayescheck.models.effects import Covariance, GroupTerm
from bayescheck.models.families.base import Typical
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.model import ALL, Generative
from bayescheck.models.parameter import Parameter

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class RegressionModel(Generative):
    """The layout: coefficients, the family's scales, group sds, correlations, and then effects.

    An ordinal model reports its cuts in the places of the intercept and the gaps.
    """

    matrix: Floats
    prior: CoefficientPrior
    groups: Sequence[GroupTerm]
    typical: Typical
    offset: Floats  # by row

    @cached_property
    def covariances(self) -> Sequence[Covariance]:
        return [covariance for group in self.groups for covariance in group.covariances]

    @property
    def bounded(self) -> Sequence[Parameter]:
        return *self.scales, *(sd for covariance in self.covariances for sd in covariance.sds)

    @cached_property
    def scale_names(self) -> tuple[str, ...]:
        """Of the bounded parameters, and then the correlations."""
        correlations = chain.from_iterable(each.correlations for each in self.covariances)
        return *(parameter.name for parameter in self.bounded), *correlations

    def with_bounded(self, bounded: Sequence[Parameter]) -> RegressionModel:
        """With these in place of the parameters of the same names."""
        new = {parameter.name: parameter for parameter in (*self.bounded, *bounded)}

        def changed(covariance: Covariance) -> Covariance:
            return replace(covariance, sds=[new[sd.name] for sd in covariance.sds])

        groups = [replace(g, covariances=list(map(changed, g.covariances))) for g in self.groups]
        return replace(self, scales=[new[scale.name] for scale in self.scales], groups=groups)

    def for_rows(self, rows: Rows) -> Self:
        def fewer(group: GroupTerm) -> GroupTerm:
            kept = np.unique(group.codes[rows])
            levels = [group.levels[code] for code in kept]
            return replace(group, levels=levels, codes=np.searchsorted(kept, group.codes))

        return replace(self, groups=list(map(fewer, self.groups)))

    def unweighted(self) -> Self:
        if (weights := self.outcome.weights) is None:
            return self
        rows = np.repeat(np.arange(len(weights)), weights.astype(np.intp))
        return replace(
            self,
            outcome=self.outcome[rows].unweighted(),
            matrix=self.matrix[rows],
            offset=self.offset[rows],
            groups=[replace(g, codes=g.codes[rows], matrix=g.matrix[rows]) for g in self.groups],
        )

    @property
    def saturated(self) -> bool:
        """Whether a continuous outcome has so few known values that the line may meet them all."""
        known = self.outcome.total(np.isfinite(self.outcome.ends))
        return not self.family.support.discrete and known <= len(self.prior.names)

    @cached_property
    def coefficient_names(self) -> tuple[str, ...]:
        """As they are reported."""
        names = self.prior.names
        return (self.family.cuts[0], *names[1:]) if isinstance(self.family, Ordinal) else names

    @cached_property
    def _cuts(self) -> list[int]:
        places = [0, *range(len(self.prior.names), len(self.prior.names) + len(self.scales))]
        return places * isinstance(self.family, Ordinal)

    def reported(self, values: Floats) -> Floats:
        """Draws from values with an intercept and gaps, in place."""
        if cuts := self._cuts:
            values[:, 0] *= -1
            values[:, cuts] = values[:, cuts].cumsum(axis=1)
        return values

    def head(self, draws: Floats) -> Floats:
        """The coefficients and the family's scales, as they were before they were `reported`."""
        values = draws[:, : len(self.prior.names) + len(self.scales)]
        if cuts := self._cuts:
            values = values.copy()
            values[:, cuts] = np.diff(values[:, cuts], prepend=0)
            values[:, 0] *= -1
        return values

    def scales_of(self, draws: Floats) -> dict[str, Floats]:
        columns = self.head(draws)[:, len(self.prior.names) :].T[..., None]
        return {scale.name: column for scale, column in zip(self.scales, columns, strict=True)}

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        effects = (
            Variable(name, {group.name: group.levels}, minor=True)
            for group in self.groups
            for name in group.effects
        )
        return Layout([*map(Variable, [*self.coefficient_names, *self.scale_names]), *effects])

    @property
    def tails(self) -> dict[str, float]:  # type: ignore[override]
        """A scale may lack a moment that its prior lacks, and does if its likelihood levels off."""
        heavy = [p for p in self.bounded if isnan(p.chosen.prior.sd)]
        certain = self.scales if self.family.levels_off else ()
        orders = {p.name: 2.0 - isnan(p.chosen.prior.mean) if p in certain else nan for p in heavy}
        if any(isnan(prior.sd) for prior in self.prior.others.values()):  # as under separation
            orders |= dict.fromkeys(self.layout.names[: len(self.prior.names)], nan)
        return orders

    def coefficients(self, draws: Floats) -> Floats:
        return self.head(draws)[:, : len(self.prior.names)]

    def _take(self, draws: Floats, names: Sequence[str]) -> Floats:
        """Variables of one size, as an array (draw, variable, element)."""
        return np.stack([self.layout.take(draws, name) for name in names], axis=1)

    def typical_eta(self, draws: Floats, rows: Rows) -> Floats:
        """The linear predictor in a group whose effects are all 0."""
        return self.offset[rows] + self.coefficients(draws) @ self.matrix[rows].T

    def eta(self, draws: Floats, rows: Rows, rng: np.random.Generator | None = None) -> Floats:
        eta = self.typical_eta(draws, rows)
        for group in self.groups:
            codes, columns = group.codes[rows], iter(group.matrix[rows].T)
            for covariance in group.covariances:
                effects = [self.layout.take(draws, name)[:, codes] for name in covariance.effects]
                if rng is not None and (unseen := codes < 0).any():
                    scales = self._take(draws, covariance.names)[..., 0]
                    fresh = covariance.draw_effects(scales, int(unseen.sum()), rng)
                    for effect, drawn in zip(effects, fresh.swapaxes(0, 1), strict=True):
                        effect[:, unseen] = drawn
                for effect in effects:
                    eta += effect * next(columns)
        return eta

    def log_prior(self, draws: Floats) -> Floats:
        total = self.prior.log_density(self.coefficients(draws))
        for scale, values in zip(self.scales, self.scales_of(draws).values(), strict=True):
            total += scale.log_density(values[:, 0])
        for covariance in self.covariances:
            scales = self._take(draws, covariance.names)[..., 0]
            total += covariance.log_prior(scales, self._take(draws, covariance.effects))
        return total

    def log_stated_prior(self, draws: Floats) -> Floats:
        total = self.prior.log_density(self.coefficients(draws))
        for scale, values in zip(self.scales, self.scales_of(draws).values(), strict=True):
            total += scale.log_stated_density(values[:, 0])
        for covariance in self.covariances:
            total += covariance.log_stated_prior(self._take(draws, covariance.names)[..., 0])
        return total

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        columns = {p.name: p.quantile(rng.random(count))[:, None] for p in self.scales}
        for group in self.groups:
            for covariance in group.covariances:
                scales = covariance.draw(count, rng)
                effects = covariance.draw_effects(scales, len(group.levels), rng)
                columns |= zip(covariance.names, scales.T[..., None], strict=True)
                columns |= zip(covariance.effects, effects.swapaxes(0, 1), strict=True)
        rest = (columns[name] for name in self.layout.columns if name in columns)
        return self.reported(np.hstack([self.prior.draw(count, rng), *rest]))

    def log_likelihood(self, draws: Floats, rows: Rows = ALL) -> Floats:
        """With correlated errors, of each row given those before it."""
        if (root := self.outcome.correlation_root) is None:
            return super().log_likelihood(draws, rows)
        residuals = (self.outcome.y - self.eta(draws, ALL)) / self.outcome.size
        size = (self.outcome.size * np.diag(root))[rows]
        innovations = size * (residuals @ self._decorrelating[rows].T)
        return self.family.logpdf(0 * innovations, innovations, size, **self.scales_of(draws))

    @cached_property
    def _decorrelating(self) -> Floats:
        return np.linalg.inv(np.asarray(self.outcome.correlation_root, float))

    def simulate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        if (root := self.outcome.correlation_root) is None:
            return super().simulate(draws, rows, rng)
        (means, simulated), size = self.predict(draws, ALL, rng), self.outcome.size
        return (means + (simulated - means) / size @ root.T * size)[:, rows]

    def cuts_in_pymc(self, beta: Any, gaps: Mapping[str, Any]) -> dict[str, Any]:
        names = [self.layout.names[place] for place in self._cuts]
        return dict(zip(names, accumulate(gaps.values(), initial=-beta[0]), strict=False))

    def to_pymc(self) -> pm.Model:
        import pymc as pm

        keys = self.layout.keys
        with pm.Model() as model:
            beta = self.prior.in_pymc([keys.get(name, name) for name in self.prior.names])
            eta = pm.Data("predictors: matrix", self.matrix) @ beta
            eta += pm.Data("predictors: offset", np.array(self.offset))
            suffix = ": gap" * bool(self._cuts)
            scales = {scale.name: scale.in_pymc(keys[scale.name] + suffix) for scale in self.scales}
            for name, cut in self.cuts_in_pymc(beta, scales).items():
                pm.Deterministic(keys[name], cut)
            for group in self.groups:
                model.add_coord(dim := free_key(group.name, keys.values()), group.levels)
                effects = [b for each in group.covariances for b in each.in_pymc(keys, dim)]
                codes = pm.Data(f"{dim}: codes", group.codes)
                columns = pm.Data(f"{dim}: matrix", group.matrix)
                eta += sum(b[codes] * columns[:, place] for place, b in enumerate(effects))
            self.observe(eta, scales)
        return model
