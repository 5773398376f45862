"""A model with no predictors: one rate or one chance for every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Rows
from bayescheck.core.layout import Layout, Variable
from bayescheck.models.families.waits import LEAST_TIME, wait_summaries
from bayescheck.models.model import ALL, Generative
from bayescheck.models.parameter import Parameter

if TYPE_CHECKING:
    import pymc as pm

FARTHEST = 1e250  # a linear predictor that stands for an infinite one, but gives no 0 × ∞


@dataclass(frozen=True, eq=False)
class ConstantModel(Generative):
    """The linear predictor is the link of `level`. With `waits`, their summaries are reported."""

    level: Parameter
    waits: bool = False
    tails: Mapping[str, float] = field(default_factory=dict)

    @property
    def bounded(self) -> Sequence[Parameter]:
        return self.level, *self.scales

    @property
    def normalised(self) -> bool:
        """Events in no time have no probability."""
        return not self.outcome.y[self.outcome.size == LEAST_TIME].any()

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        names = [parameter.name for parameter in self.bounded]
        return Layout(
            [Variable(name) for name in [*names, *list(wait_summaries(1.0)) * self.waits]]
        )

    @np.errstate(all="ignore")
    def completed(self, values: Floats) -> Floats:
        """Draws, from those of the level and the scales."""
        values = values.clip(np.finfo(float).tiny, np.finfo(float).max)
        derived = wait_summaries(*values.T).values() if self.waits else ()
        return np.column_stack([values, *derived]).clip(1 / limits.LARGEST, limits.LARGEST)

    @np.errstate(divide="ignore")
    def eta(self, draws: Floats, rows: Rows, rng: np.random.Generator | None = None) -> Floats:
        level = self.layout.take(draws, self.level.name)
        return self.family.link.apply(level).clip(-FARTHEST, FARTHEST)

    @np.errstate(all="ignore")
    def log_survival(self, draws: Floats, waits: Floats) -> Floats:
        return self.family.logsf(self.eta(draws, ALL), waits, np.ones(1), **self.scales_of(draws))

    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats:
        return self.completed(
            np.column_stack([p.quantile(rng.random(count)) for p in self.bounded])
        )

    def merged(self) -> Self:
        return self._merged

    @cached_property
    def _merged(self) -> Self:
        if some := self.family.merged(self.outcome, None):
            return replace(self, family=some[0], outcome=some[1])
        # A wait that is censored at 0 says nothing, and has no log.
        telling = (self.outcome.y > 0) | np.isfinite(self.outcome.ends)
        return replace(self, outcome=self.outcome[np.flatnonzero(telling)])

    def to_pymc(self) -> pm.Model:
        import pymc as pm

        with pm.Model() as model:
            level = self.level.in_pymc(self.level.name)
            scales = {scale.name: scale.in_pymc(scale.name) for scale in self.scales}
            if self.waits:
                for name, value in wait_summaries(level, **scales, gamma=pm.math.gamma).items():
                    pm.Deterministic(name, value)
            self.observe(getattr(pm.math, self.family.link.name)(level), scales)
        return model
