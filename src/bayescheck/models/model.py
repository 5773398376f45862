"""What a model is: a prior and a likelihood, normalised and in the user's units.

These are the plain forms, to which the audit holds every fast one. `draws` have a row for each
draw and a column for each of the layout's names, and arrays by row are (draw, row).
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Rows
from bayescheck.core.layout import Layout
from bayescheck.core.parallel import blocks, threaded
from bayescheck.models.families.base import Family
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.observed import observe
from bayescheck.models.outcome import Outcome
from bayescheck.models.parameter import Parameter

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
    def to_pymc(self) -> pm.Model: ...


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
        """Of one observation of each row, whatever its weight."""
        family, outcome, scales = self.family, self.outcome[rows], self.scales_of(draws)
        eta, y, size = self.eta(draws, rows), outcome.y, outcome.size
        logps = family.logpdf(eta, y, size, **scales)
        if outcome.censored is not None:
            logps = np.where(outcome.censored, family.logsf(eta, y, size, **scales), logps)
        if outcome.upper is not None:
            between = family.log_between(eta, y, outcome.upper, **scales)
            logps = np.where(np.isfinite(outcome.upper), between, logps)
        if outcome.entry is not None:
            logps = logps - family.logsf(eta, outcome.entry, size, **scales)
        return logps

    def total_log_likelihood(self, draws: Floats) -> Floats:
        def summed(some: Floats, rows: slice) -> Floats:
            logps, weights = self.log_likelihood(some, rows), self.outcome.weights
            return logps.sum(axis=1) if weights is None else logps @ weights[rows]

        def tile(some: Floats) -> Floats:
            pieces = blocks(len(self.outcome.y), limits.BLOCK_VALUES // len(some))
            return sum((summed(some, rows) for rows in pieces), np.zeros(len(some)))

        return np.concatenate(threaded(tile, (draws[some] for some in blocks(len(draws), 256))))

    @np.errstate(all="ignore")
    def predict(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The mean of each of these rows, and a simulated observation, given its entry."""
        family, outcome, scales = self.family, self.outcome[rows], self.scales_of(draws)
        eta, size = self.eta(draws, rows, rng), outcome.size
        if outcome.entry is not None and isinstance(family, Lifetime):
            reached = family.logsf(eta, outcome.entry, size, **scales)
            simulated = family.age(eta, reached - rng.standard_exponential(reached.shape), **scales)
        else:
            simulated = family.draw(rng, eta, size, **scales)
        return family.expected(eta, size, **scales), simulated

    def simulate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        """Replicates of the outcome, cut short where the real one was."""
        return self.outcome[rows].recorded(self.predict(draws, rows, rng)[1])

    def with_outcomes(self, y: Floats) -> Self:
        """The same design and priors, with one replicate in place of the data."""
        return replace(self, outcome=self.outcome.with_recorded(y))

    def unweighted(self) -> Self:
        """With each row repeated as often as its weight says."""
        return self

    def for_rows(self, rows: Rows) -> Self:
        """Without any parameters that only other rows have."""
        return self

    def merged(self) -> Self:
        """With fewer rows if that changes the likelihood only by a constant."""
        return self

    def observe(self, eta: Any, scales: Mapping[str, Any]) -> None:
        """Add the likelihood to the current PyMC model."""
        observe(self.family, self.outcome, eta, scales)
