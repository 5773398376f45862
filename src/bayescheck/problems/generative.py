"""What a problem owes to the workflows: it can score, simulate and predict its rows."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import blocks, threaded
from bayescheck.data import Table
from bayescheck.problems.base import Problem

type Rows = Integers | slice

CELLS = 2**18  # draws × rows held at once
LARGEST_MEAN = 1e18  # of a count that NumPy can simulate


@dataclass(frozen=True, eq=False)
class Observed:
    """The outcomes that a likelihood is the probability of."""

    name: str
    values: Floats
    discrete: bool
    censored: Booleans | bool = False
    independent: bool = True  # given the parameters


@dataclass(frozen=True, eq=False)
class Forecast:
    """How to predict a table of new rows.

    `draw` gives arrays (draw, row) by name: "new" holds simulated observations, and the others,
    such as "expected", are functions of the parameters.
    """

    text: str  # what the quantities mean
    draw: Callable[[Floats, Rows, np.random.Generator], Mapping[str, Floats]]
    flags: Mapping[str, Booleans] = field(default_factory=dict)


class Generative(Problem):
    """A problem that says how its data arise. Arrays by row are (draw, row)."""

    @property
    @abstractmethod
    def observed(self) -> Observed: ...

    @abstractmethod
    def log_likelihood(self, draws: Floats, rows: Rows) -> Floats:
        """Of each row, constants included."""

    @abstractmethod
    def log_prior(self, draws: Floats) -> Floats:
        """Of the stated priors, up to a constant. Group effects have none of their own."""

    @abstractmethod
    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def replicate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        """Simulated outcomes of these rows."""

    @abstractmethod
    def with_outcomes(self, values: Floats) -> Self:
        """The same design and priors, with one replicate in place of the data."""

    @abstractmethod
    def forecast(self, new: Table) -> Forecast: ...

    def total_log_likelihood(self, draws: Floats) -> Floats:
        """Of all the rows, up to a constant."""

        def piece(some: slice) -> Floats:
            own = draws[some]
            rows = blocks(len(self.observed.values), CELLS // len(own))
            return sum((self.log_likelihood(own, r).sum(axis=1) for r in rows), np.zeros(len(own)))

        return np.concatenate(threaded(piece, blocks(len(draws), 256)))


def generative(problem: Problem, task: str) -> Generative:
    if not isinstance(problem, Generative):
        raise InputError(
            f"{task} needs a rate, a proportion or a regression; "
            "for a model of your own, use PyMC and ArviZ on the fit's idata"
        )
    return problem


def poisson(means: Floats, rng: np.random.Generator) -> Floats:
    return rng.poisson(np.minimum(means, LARGEST_MEAN)).astype(float)
