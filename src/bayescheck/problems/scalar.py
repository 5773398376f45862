"""What rates and proportions share: one unknown, which can be tabulated and drawn."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Layer
from bayescheck.core.priors import Chosen, Given, in_conflict
from bayescheck.core.estimates import percent
from bayescheck.data import Table
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import Reference
from bayescheck.inference.references.bayes_table import bayes_table
from bayescheck.inference.references.closed_form import LARGEST, closed_form
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Sampler
from bayescheck.problems.base import metropolis_samplers
from bayescheck.problems.generative import Generative


class ScalarProblem(Generative):
    """The unknown is the first of `names`; the rest are functions of it.

    There is no Gibbs sampler: its one conditional would be the closed form itself, and a check
    of those draws against the closed form could not fail.
    """

    prior: Chosen[Any]
    arguments: Mapping[str, Any]  # that read the table again
    density: Density
    highest: float  # the unknown lies between 0 and this
    source: Table | None = None  # with the columns that the problem does not use

    @abstractmethod
    def __init__(
        self, table: Any = None, *, prior: Given | None = None, **columns: Any
    ) -> None: ...

    @abstractmethod
    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        """The sufficient statistics of each group of the table's rows, by name."""

    @classmethod
    @abstractmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        """The problem of one group, with the unknown as its only parameter. None is its default."""

    @abstractmethod
    def log_likelihood_at(self, values: Floats) -> Floats:
        """The log likelihood of all the data, constants included."""

    def specification(self) -> dict[str, Any]:
        return {"arguments": dict(self.arguments), "prior": self.prior.to_json()}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        prior = Chosen.from_json(specification["prior"])
        return cls(table, prior=prior, **specification["arguments"])

    def total_log_likelihood(self, draws: Floats) -> Floats:
        return self.log_likelihood_at(draws[:, 0])

    def log_prior(self, draws: Floats) -> Floats:
        return self.prior.prior.log_density(draws[:, 0])

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        values = self.prior.prior.quantile(rng.random(count)).clip(1 / LARGEST, LARGEST)
        points = self.density.locate({self.names[0]: values}).T
        return self.density.parameters(points, points[:, :0])

    def conflicts(self, draws: Floats) -> Sequence[str]:
        return self.names[:1] * (
            not self.prior.default and in_conflict(self.prior.prior, draws[:, 0])
        )

    def samplers(self) -> Sequence[Sampler]:
        return [*metropolis_samplers(self.density), self.nuts_sampler(self.names)]

    def reference(self, rng: np.random.Generator) -> Reference:
        if not self.exact:
            return numerical_reference(self.density, rng)
        return closed_form(self.exact, f"the closed form, {self.exact[self.names[0]]}")

    def bayes_table(self, prior: "Mapping[float, float] | pd.Series[float]") -> pd.DataFrame:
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

    def curves(self, level: float = 0.95, title: str = "") -> Chart:
        """Prior, likelihood scaled to the posterior's height, and posterior with its interval."""
        name, prior = self.names[0], self.prior.prior
        shares = [(1 - level) / 2, (1 + level) / 2, 0.001, 0.999]
        exact = self.exact.get(name)
        lower, upper, left, right = self.reference(np.random.default_rng(0)).quantile(name, shares)
        margin = right - left
        start = max(min(prior.quantile(0.005), left), left - 2 * margin, 0)
        stop = min(max(prior.quantile(0.995), right), right + 2 * margin, self.highest)
        if self.prior.default:
            start, stop = max(left - margin / 3, 0), min(right + margin / 3, self.highest)
        edges = np.linspace(start, stop, 601)
        x = (edges[1:] + edges[:-1]) / 2
        logps = self.log_likelihood_at(x)
        likelihood = np.exp(logps - logps.max())
        unscaled = np.exp((joint := logps + prior.log_density(x)) - joint.max())
        posterior = np.exp(exact.log_density(x)) if exact else unscaled / np.trapezoid(unscaled, x)
        inside = (lower <= x) & (x <= upper)
        interval = f"{percent(level)} interval"
        layers = [
            Layer("band", "posterior", x[inside], 0 * x[inside], posterior[inside], interval),
            Layer("line", "prior", x, np.exp(prior.log_density(x)), label="prior"),
            Layer("line", "data", x, likelihood * posterior.max(), label="scaled likelihood"),
            Layer("line", "posterior", x, posterior, label="posterior"),
        ]
        label = f"{name} {self.description.units.get(name, '')}".strip()
        return Chart(title, label, "density", layers)
