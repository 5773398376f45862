"""A regression, in lme4's form: eta = X beta + Z b, with b ~ Normal(0, sd²) in each grouping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, nan
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from bayescheck.core.arrays import Floats, Integers, Rows
from bayescheck.core.layout import Layout, Variable, free_key
from bayescheck.models.coefficients import CoefficientPrior
from bayescheck.models.families.base import Typical
from bayescheck.models.model import ALL, Generative, Parameter

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """The varying intercepts of one grouping."""

    name: str
    levels: Sequence[str]
    codes: Integers  # each row's group; -1 is one that the fit did not see
    sd: Parameter

    @property
    def effects(self) -> str:
        return f"1|{self.name}"


@dataclass(frozen=True, eq=False)
class RegressionModel(Generative):
    """The layout has the coefficients, the family's scales, each group sd, then the effects."""

    matrix: Floats
    prior: CoefficientPrior
    groups: Sequence[GroupTerm]
    typical: Typical

    @property
    def bounded(self) -> Sequence[Parameter]:
        return *self.scales, *(group.sd for group in self.groups)

    def with_bounded(self, bounded: Sequence[Parameter]) -> "RegressionModel":
        scales, sds = bounded[: len(self.scales)], bounded[len(self.scales) :]
        groups = [replace(group, sd=sd) for group, sd in zip(self.groups, sds, strict=True)]
        return replace(self, scales=scales, groups=groups)

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        scalars = [*self.prior.names, *(parameter.name for parameter in self.bounded)]
        effects = (Variable(g.effects, {g.name: g.levels}, minor=True) for g in self.groups)
        return Layout([*map(Variable, scalars), *effects])

    @property
    def tails(self) -> dict[str, float]:  # type: ignore[override]
        """A scale may lack a moment that its prior lacks, and does if its likelihood levels off."""
        heavy = [p for p in self.bounded if isnan(p.chosen.prior.sd)]
        certain = self.scales if self.family.levels_off else ()
        return {p.name: 2.0 - isnan(p.chosen.prior.mean) if p in certain else nan for p in heavy}

    def coefficients(self, draws: Floats) -> Floats:
        return draws[:, : len(self.prior.names)]

    def eta(self, draws: Floats, rows: Rows, rng: np.random.Generator | None = None) -> Floats:
        eta = self.coefficients(draws) @ self.matrix[rows].T
        for group in self.groups:
            shifts = self.layout.take(draws, group.effects)[:, group.codes[rows]]
            if rng is not None and (unseen := group.codes[rows] < 0).any():
                sd = self.layout.take(draws, group.sd.name)
                shifts[:, unseen] = sd * rng.standard_normal((len(sd), unseen.sum()))
            eta += shifts
        return eta

    def log_prior(self, draws: Floats) -> Floats:
        total = super().log_prior(draws) + self.prior.log_density(self.coefficients(draws))
        for group in self.groups:
            effects, sd = (self.layout.take(draws, name) for name in (group.effects, group.sd.name))
            total += stats.norm.logpdf(effects, 0, sd).sum(axis=1)
        return total

    def log_stated_prior(self, draws: Floats) -> Floats:
        return super().log_stated_prior(draws) + self.prior.log_density(self.coefficients(draws))

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        scales = {p.name: p.quantile(rng.random(count))[:, None] for p in self.bounded}
        effects = [scales[g.sd.name] * rng.normal(size=(count, len(g.levels))) for g in self.groups]
        return np.hstack([self.prior.draw(count, rng), *scales.values(), *effects])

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

    def to_pymc(self) -> "pm.Model":
        import pymc as pm

        keys = self.layout.keys
        with pm.Model() as model:
            beta = self.prior.in_pymc([keys[name] for name in self.prior.names])
            eta = pm.Data("predictors: matrix", self.matrix) @ beta
            scales = {scale.name: scale.in_pymc(keys[scale.name]) for scale in self.scales}
            for group in self.groups:
                model.add_coord(dim := free_key(group.name, keys.values()), group.levels)
                sd = group.sd.in_pymc(keys[group.sd.name])
                effects = pm.Normal(keys[group.effects], 0, sd, dims=dim)
                eta += effects[pm.Data(f"{dim}: codes", group.codes)]
            self.observe(eta, scales)
        return model
