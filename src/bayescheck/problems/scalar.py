"""What rates and proportions share: one unknown, which can be tabulated."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.priors import Chosen, Given
from bayescheck.data import Table
from bayescheck.inference.references.bayes_table import bayes_table
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.models.constant import ConstantModel
from bayescheck.problems.base import Divisible


class ScalarProblem(Divisible):
    """The unknown is the first of `names`; the rest are functions of it."""

    model: ConstantModel
    arguments: Mapping[str, Any]  # that read the table again
    highest: float  # the unknown lies between 0 and this

    @abstractmethod
    def __init__(
        self, table: Any = None, *, prior: Given | None = None, **columns: Any
    ) -> None: ...

    @classmethod
    @abstractmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        """The problem of one group, with the unknown as its only parameter. None is its default."""

    def log_likelihood_at(self, values: Floats) -> Floats:
        """The log likelihood of all the data, constants included."""
        return self.model.merged().total_log_likelihood(values[:, None]) + self._constant

    @cached_property
    def _constant(self) -> float:
        """What merging the rows leaves out."""
        model, centre = self.model, self.target.centre(self.target.start[None])
        return (model.total_log_likelihood(centre) - model.merged().total_log_likelihood(centre))[0]

    def specification(self) -> dict[str, Any]:
        return {"arguments": dict(self.arguments), "prior": self.prior.to_json()}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        prior = Chosen.from_json(specification["prior"])
        return cls(table, prior=prior, **specification["arguments"])

    def quantile(self, probabilities: ArrayLike) -> Floats:
        """Of the unknown's posterior, without MCMC."""
        if exact := self.exact.get(name := self.names[0]):
            return exact.quantile(probabilities)
        reference = numerical_reference(self.target, np.random.default_rng(0))
        return reference.quantile(name, probabilities)

    def bayes_table(self, prior: Mapping[float, float] | pd.Series[float]) -> pd.DataFrame:
        """Update a discrete prior, `{value: probability}`, or another table's posterior column."""
        if not all(0 <= value <= self.highest for value in dict(prior)):
            raise InputError(f"a {self.names[0]} lies between 0 and {self.highest:g}")
        return bayes_table(prior, self.log_likelihood_at).rename_axis(self.names[0])

    def grid(self, values: ArrayLike) -> pd.DataFrame:
        """The grid approximation: the Bayes table of this problem's prior at these values."""
        points = np.unique(np.asarray(values, float))
        if len(points) < 2:
            raise InputError("a grid needs at least two values")
        logps = self.prior.prior.log_density(points)
        # A density may be infinite at an end of its range, where it holds no probability.
        logps[(logps > 300) | np.isposinf(logps)] = -np.inf
        weights = np.exp(logps - logps.max()) * np.gradient(points)
        return self.bayes_table(pd.Series(weights, points))
