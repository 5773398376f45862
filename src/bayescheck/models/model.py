"""What a model is: a prior and a likelihood, normalised and in the user's units.

These are the plain forms, to which the audit holds every fast one. `draws` have a row for each
draw and a column for each of the layout's names, and arrays by row are (draw, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Rows
from bayescheck.core.layout import Layout, free_key
from bayescheck.core.parallel import blocks, threaded
from bayescheck.core.priors import Chosen
from bayescheck.models.families.base import Family, Outcome

if TYPE_CHECKING:
    import pymc as pm

ALL = slice(None)


class Model(ABC):
    layout: Layout
    # Moments of this order and above do not exist. NaN leaves that to be found from the draws.
    tails: Mapping[str, float]

    @property
    def normalised(self) -> bool:
        """Whether the density is known to have its constants, which the evidence needs."""
        return True

    @abstractmethod
    def to_pymc(self) -> "pm.Model": ...


@dataclass(frozen=True)
class Parameter:
    """One that is positive, or a share. With `power` 2, its prior is on its square."""

    name: str
    chosen: Chosen[Any]
    power: int = 1

    def log_density(self, values: Floats) -> Floats:
        jacobian = self.power * values ** (self.power - 1)
        return self.log_stated_density(values) + np.log(jacobian)

    def log_stated_density(self, values: Floats) -> Floats:
        """On the scale that the prior was stated on."""
        return self.chosen.prior.log_density(values**self.power)

    def unconstrained_logp(self, s: Floats) -> Floats:
        return self.chosen.prior.unconstrained_logp(self.power * s) + log(self.power)

    def quantile(self, p: Floats | float) -> Floats:
        return np.clip(self.chosen.prior.quantile(p), 1e-100, 1e100) ** (1 / self.power)

    @cached_property
    def median(self) -> float:
        return float(self.quantile(0.5))

    def in_pymc(self, key: str) -> Any:
        """Its numbers are data rather than constants, so that others reuse the compiled code."""
        import pymc as pm

        family, *keywords = self.chosen.prior.in_pymc
        pairs = zip(keywords, self.chosen.prior.parameters.values(), strict=True)
        numbers = {keyword: pm.Data(f"{key}: {keyword}", float(value)) for keyword, value in pairs}
        if self.power == 1:
            return getattr(pm, family)(key, **numbers)

        def root(*values: Any) -> Any:
            square = getattr(pm, family).dist(**dict(zip(keywords, values[:-1], strict=True)))
            return pm.math.sqrt(square)

        positive = pm.distributions.transforms.log
        return pm.CustomDist(key, *numbers.values(), dist=root, default_transform=positive)


@dataclass(frozen=True, eq=False)
class Generative(Model):
    """A family's likelihood, for rows that each have a linear predictor."""

    family: Family
    outcome: Outcome
    scales: Sequence[Parameter]  # the family's own

    @property
    @abstractmethod
    def bounded(self) -> Sequence[Parameter]:
        """The parameters that have a prior of their own."""

    @abstractmethod
    def eta(self, draws: Floats, rows: Rows, rng: np.random.Generator | None = None) -> Floats:
        """The linear predictor. With `rng`, a group that was not seen is drawn afresh."""

    @abstractmethod
    def draw_prior(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_prior(self, draws: Floats) -> Floats:
        terms = (p.log_density(self.layout.take(draws, p.name)[:, 0]) for p in self.bounded)
        return sum(terms, np.zeros(len(draws)))

    def log_stated_prior(self, draws: Floats) -> Floats:
        """Of the priors that a user can state, each on the scale that it was stated on."""
        terms = (p.log_stated_density(self.layout.take(draws, p.name)[:, 0]) for p in self.bounded)
        return sum(terms, np.zeros(len(draws)))

    def scales_of(self, draws: Floats) -> dict[str, Floats]:
        return {scale.name: self.layout.take(draws, scale.name) for scale in self.scales}

    @np.errstate(all="ignore")
    def log_likelihood(self, draws: Floats, rows: Rows = ALL) -> Floats:
        outcome, scales = self.outcome[rows], self.scales_of(draws)
        arguments = self.eta(draws, rows), outcome.y, outcome.size
        logpdf = self.family.logpdf(*arguments, **scales)
        if outcome.censored is None:
            return logpdf
        return np.where(outcome.censored, self.family.logsf(*arguments, **scales), logpdf)

    def total_log_likelihood(self, draws: Floats) -> Floats:
        def tile(some: Floats) -> Floats:
            rows = blocks(len(self.outcome.y), limits.BLOCK_VALUES // len(some))
            return sum(
                (self.log_likelihood(some, r).sum(axis=1) for r in rows), np.zeros(len(some))
            )

        return np.concatenate(threaded(tile, (draws[some] for some in blocks(len(draws), 256))))

    @np.errstate(all="ignore")
    def predict(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The mean of each of these rows, and a simulated observation."""
        eta, size = self.eta(draws, rows, rng), self.outcome.size[rows]
        simulated = self.family.draw(rng, eta, size, **self.scales_of(draws))
        return self.family.expected(eta, size), simulated

    def simulate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        """Replicates of the outcome, cut short where the real one was."""
        return np.minimum(self.predict(draws, rows, rng)[1], _ceilings(self.outcome[rows]))

    def with_outcomes(self, y: Floats) -> Self:
        """The same design and priors, with one replicate in place of the data."""
        censored = None if self.outcome.censored is None else y >= _ceilings(self.outcome)
        return replace(self, outcome=replace(self.outcome, y=y, censored=censored))

    def for_rows(self, rows: Rows) -> Self:
        """Without any parameters that only other rows have."""
        return self

    def merged(self) -> Self:
        """With fewer rows if that changes the likelihood only by a constant."""
        return self

    def observe(self, eta: Any, scales: Mapping[str, Any]) -> None:
        """Add the likelihood to the current PyMC model."""
        import pymc as pm

        model, outcome = pm.modelcontext(None), self.outcome
        key = free_key(outcome.name, {*model.named_vars, *model.coords})
        discrete = self.family.support.discrete
        y = pm.Data(f"{key}: observed", outcome.y.astype(np.int64 if discrete else float))
        size = pm.Data(f"{key}: size", np.array(outcome.size, float))
        eta = eta + pm.math.zeros_like(size)
        if outcome.correlation_root is not None:
            factor = (size * scales.get("sigma", 1.0))[:, None] * outcome.correlation_root
            pm.MvNormal(key, eta, chol=factor, observed=y)
        elif outcome.censored is not None:
            upper = pm.Data(f"{key}: limit", _ceilings(outcome))
            pm.Censored(key, self.family.in_pymc(pm, eta, size, **scales), None, upper, observed=y)
        else:
            model.register_rv(self.family.in_pymc(pm, eta, size, **scales), key, observed=y)


def _ceilings(outcome: Outcome) -> Floats | float:
    """Only the censored rows are known to have had a limit."""
    return np.inf if outcome.censored is None else np.where(outcome.censored, outcome.y, np.inf)
