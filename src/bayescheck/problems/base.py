"""What a problem owes to the fit, the report and the saved run."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property, partial
from itertools import count, product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution, Prior
from bayescheck.report.exhibits import Check, Description, Exhibit
from bayescheck.core.precision import precision
from bayescheck.core.estimates import Estimate
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Draws, Plan, Sampler
from bayescheck.inference.samplers.metropolis import independence_metropolis
from bayescheck.inference.samplers.nuts import nuts
from bayescheck.inference.samplers.random_walk import random_walk_metropolis

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable

    from bayescheck.data import Table


def distinct(labels: Iterable[str]) -> list[str]:
    """Repeats are numbered, as in `a`, `a (2)`, so that no parameter is hidden behind another."""
    labels = list(labels)
    taken, seen = set(labels), Counter[str]()
    if len(taken) < len(labels):
        for place, label in enumerate(labels):
            seen[label] += 1
            if seen[label] > 1:
                numbered = (f"{label} ({number})" for number in count(seen[label]))
                labels[place] = next(free for free in numbered if free not in taken)
                taken.add(labels[place])
    return labels


@dataclass(frozen=True)
class Variable:
    """A reported quantity: a scalar, or an array with a label for each index of each dimension."""

    name: str
    coords: Mapping[str, Sequence[str]] = field(default_factory=dict)
    may_rest: bool = False  # discrete or derived, so a constant value is not a stuck chain

    def __post_init__(self) -> None:
        coords = {dim: distinct(labels) for dim, labels in self.coords.items()}
        object.__setattr__(self, "coords", coords)

    @property
    def labels(self) -> list[str]:
        if not self.coords:
            return [self.name]
        return [f"{self.name}[{','.join(index)}]" for index in product(*self.coords.values())]


@dataclass(frozen=True)
class Improper:
    """The ways in which a posterior never ends, and a sampler that needs no mode."""

    directions: Sequence[str]  # such as "b grows"
    sampler: Sampler


class Problem(ABC):
    """`draws` below are pooled: one draw a row, with a column for each of `names`."""

    variables: Sequence[Variable]
    description: Description
    table: "Table | None" = None  # the rows and columns in use
    exact: Mapping[str, Distribution] = {}  # posteriors known in closed form
    # Moments of this order and above do not exist. NaN leaves that to be found from the draws.
    tails: Mapping[str, float] = {}
    seconds: Mapping[str, float] = {}  # spent before the fit, to "read" and towards "sample"
    unmonitored: Sequence[Variable] = ()  # sampled after `variables` and judged, but not reported

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.sampled[: sum(len(variable.labels) for variable in self.variables)]

    @cached_property
    def sampled(self) -> tuple[str, ...]:
        """The columns that the samplers give: `names`, and then the unmonitored ones."""
        variables = (*self.variables, *self.unmonitored)
        return tuple(distinct(label for variable in variables for label in variable.labels))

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

    def improper(self, rng: np.random.Generator) -> "Improper | None":
        """The evidence, if there is no posterior. A problem with proper priors has one."""
        return None

    def blind_spots(
        self, draws: Draws, checked: Collection[str], rng: np.random.Generator
    ) -> Mapping[str, str]:
        """By cause, signs that mixed chains missed something. A reference has `checked` some."""
        return {}

    def conflicts(self, draws: Floats) -> Sequence[str]:
        """The parameters whose prior, given by the user, the data contradict."""
        return ()

    def nuts_sampler(self, names: Sequence[str], scaled: bool | None = True) -> Sampler:
        """NUTS on the PyMC model, whose named variables line up with `self.names`."""

        def run(plan: Plan, rng: np.random.Generator) -> Draws:
            with precision():
                model = self.pymc_model()
            return nuts(model, names, plan, rng, scaled)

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
