"""What a problem owes to the fit, the report and the saved run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import Density
from bayescheck.distributions import Distribution, Prior
from bayescheck.exhibits import Check, Description, Exhibit
from bayescheck.references.base import Reference
from bayescheck.samplers.base import Draws, Plan, Sampler
from bayescheck.samplers.metropolis import independence_metropolis
from bayescheck.samplers.nuts import nuts
from bayescheck.samplers.random_walk import random_walk_metropolis
from bayescheck.summaries import Estimate

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable

    from bayescheck.tables import Table


@dataclass(frozen=True)
class Variable:
    """A reported quantity: a scalar, or an array with a label for each index of each dimension."""

    name: str
    coords: Mapping[str, Sequence[str]] = field(default_factory=dict)
    may_rest: bool = False  # discrete or derived, so a constant value is not a stuck chain

    @property
    def labels(self) -> list[str]:
        if not self.coords:
            return [self.name]
        return [f"{self.name}[{','.join(index)}]" for index in product(*self.coords.values())]


class Problem(ABC):
    """`draws` below are pooled: one draw a row, with a column for each of `names`."""

    variables: Sequence[Variable]
    description: Description
    table: "Table | None" = None  # the rows and columns in use
    exact: Mapping[str, Distribution] = {}  # posteriors known in closed form
    tails: Mapping[str, float] = {}  # where moments of this order and above do not exist
    seconds: Mapping[str, float] = {}  # spent before the fit, to "read" and towards "sample"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(label for variable in self.variables for label in variable.labels)

    @abstractmethod
    def pymc_model(self) -> "pm.Model":
        """The definition of the problem. Every faster form of its density is tested against it."""

    @abstractmethod
    def samplers(self) -> Sequence[Sampler]:
        """The samplers that suit the problem, fastest first."""

    @abstractmethod
    def reference(self, rng: np.random.Generator) -> Reference:
        """The posterior found without MCMC. Raises NoReferenceError if there is none."""

    @abstractmethod
    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        """The result in a plain sentence or two."""

    @abstractmethod
    def specification(self) -> dict[str, Any]:
        """JSON values from which, with the table, `restore` makes the problem again."""

    @classmethod
    @abstractmethod
    def restore(cls, specification: dict[str, Any], table: "Table | None") -> "Problem":
        """The problem of a saved run, with the priors that were in force then."""

    def exhibits(self, draws: Floats, level: float, rng: np.random.Generator) -> Sequence[Exhibit]:
        """Pictures and tables of the posterior that are particular to this kind of problem."""
        return ()

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        """Posterior predictive checks."""
        return ()

    def nuts_sampler(self, names: Sequence[str], scaled: bool | None = True) -> Sampler:
        """NUTS on the PyMC model, whose named variables line up with `self.names`."""

        def run(plan: Plan, rng: np.random.Generator) -> Draws:
            return nuts(self.pymc_model(), names, plan, rng, scaled)

        return Sampler("nuts", run, most_draws=8000)


def metropolis_samplers(density: Density) -> list[Sampler]:
    return [
        Sampler("metropolis", partial(independence_metropolis, density), "independence"),
        Sampler("metropolis", partial(random_walk_metropolis, density), "random-walk", 64_000),
    ]


def pymc_prior(name: str, prior: Prior, start: float) -> "TensorVariable":
    """The prior as a variable of the current model.

    Its numbers are data rather than constants, so that other values reuse the compiled code.
    """
    import pymc as pm

    family, *keywords = prior.in_pymc
    values = zip(keywords, astuple(prior), strict=True)
    arguments = {keyword: pm.Data(f"{name}_{keyword}", float(value)) for keyword, value in values}
    return getattr(pm, family)(name, **arguments, initval=pm.Data(f"{name}_start", float(start)))
