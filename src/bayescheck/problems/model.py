"""A user's own PyMC model.

The model may carry a dict `bayescheck`, with `monitor` (the variables to report), `priors`
(pairs of a name and its prior in words), `units` by name, `notes`, `checks` (false to make no
predictive check), and `scaled` and `predicted`, which guide NUTS. JAGS models carry one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.distributions import Distribution
from bayescheck.errors import InputError, unknown
from bayescheck.exhibits import Check, Description, StatedPrior
from bayescheck.priors import parse_prior
from bayescheck.problems.base import Problem, Variable, metropolis_samplers
from bayescheck.problems.compiled import Compiled
from bayescheck.problems.model_reading import observed_sizes, predictive_checks, stated_priors
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.references.closed_form import closed_form
from bayescheck.references.numerical import numerical_reference
from bayescheck.samplers.base import Sampler
from bayescheck.summaries import Estimate, counted

if TYPE_CHECKING:
    import pymc as pm

    from bayescheck.tables import Table

MAX_DIMENSIONS = 60  # for the Metropolis samplers and the numerical references


class SavedModel(Problem):
    """What a saved run knows of a user's model. It holds no code, so it cannot be sampled."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables

    def _gone(self, *_: object) -> NoReturn:
        raise InputError("a saved run does not hold its model's code; run the model file again")

    def pymc_model(self) -> "pm.Model":
        self._gone()

    def samplers(self) -> Sequence[Sampler]:
        self._gone()

    def reference(self, rng: np.random.Generator) -> Reference:
        self._gone()

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        shown = sorted(estimates, key=lambda name: "[" in name)[:3]
        units = self.description.units
        parts = (f"{n} is {estimates[n].sentence(level, units.get(n, ''))}" for n in shown)
        sentence = "; ".join(parts)
        rest = len(estimates) - len(shown)
        return sentence + (f". The table has {counted(rest, 'more parameter')}." if rest else ".")

    def specification(self) -> dict[str, Any]:
        return {"variables": [asdict(variable) for variable in self.variables]}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: "Table | None") -> "SavedModel":
        return SavedModel([Variable(**variable) for variable in specification["variables"]])


class Model(SavedModel):
    """`reference` gives exact posteriors by name; without it, one is found numerically."""

    def __init__(
        self, model: "pm.Model", reference: Mapping[str, Distribution | str] | None = None
    ) -> None:
        if not hasattr(model, "free_RVs"):
            raise InputError(f"cannot fit a {type(model).__name__}; give a problem or a PyMC model")
        if not model.free_RVs:
            raise InputError("the model has no unknowns")
        self.model = model
        self.hints = hints = getattr(model, "bayescheck", {})
        self.reported = hints.get("monitor") or [
            v.name for v in model.free_RVs + model.deterministics
        ]
        shapes = _shapes(model, [*self.reported, *(v.name for v in model.free_RVs)])
        super().__init__([_variable(model, name, shapes[name]) for name in self.reported])
        self.dimensions = sum(int(np.prod(shapes[v.name])) for v in model.free_RVs)
        self.density = Compiled(model, self.reported, self.names)
        self.given = {
            name: parse_prior(exact) if isinstance(exact, str) else exact
            for name, exact in (reference or {}).items()
        }
        for name in self.given:
            if name not in self.names:
                raise unknown("parameter", name, self.names)
        sizes = observed_sizes(model)
        facts = [f"{name} has {counted(size, 'observed value')}." for name, size in sizes.items()]
        priors = [StatedPrior(name, text) for name, text in hints.get("priors", ())]
        self.description = Description(
            "Model",
            f"The model, with {counted(self.dimensions, 'unknown')}, was built in PyMC.",
            facts or ["The model has no observed variables."],
            priors or stated_priors(model),
            max(sizes.values(), default=None),
            notes=hints.get("notes", ()),
            units=hints.get("units", {}),
        )

    @property
    def _obstacle(self) -> str | None:
        """Why only NUTS will do, and nothing can be integrated."""
        if self.model.discrete_value_vars:
            return "the model has discrete unknowns"
        if self.dimensions > MAX_DIMENSIONS:
            return f"{self.dimensions:,} unknowns are too many to integrate numerically"
        return None

    def pymc_model(self) -> "pm.Model":
        return self.model

    def samplers(self) -> Sequence[Sampler]:
        fast = [] if self._obstacle else metropolis_samplers(self.density)
        return [*fast, self.nuts_sampler(self.reported, self.hints.get("scaled"))]

    def reference(self, rng: np.random.Generator) -> Reference:
        if self.given:
            listed = ", ".join(f"{name} ~ {exact}" for name, exact in self.given.items())
            return closed_form(self.given, f"the closed form given, {listed}")
        if self._obstacle:
            raise NoReferenceError(self._obstacle)
        return numerical_reference(self.density, rng)

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        if not self.hints.get("checks", True):
            return ()
        return predictive_checks(self.model, self.variables, draws, rng)


def _shapes(model: "pm.Model", names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    import pytensor

    shapes = pytensor.function([], [model[name].shape for name in names], mode="FAST_COMPILE")()
    return {name: tuple(shape) for name, shape in zip(names, shapes, strict=True)}


def _variable(model: "pm.Model", name: str, shape: tuple[int, ...]) -> Variable:
    """Elements are labelled by the model's coordinates where it has them, or else from 0."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    coords = {
        dim or f"{name}_dim_{axis}": [str(label) for label in model.coords.get(dim) or range(size)]
        for axis, (dim, size) in enumerate(zip(dims, shape, strict=True))
    }
    moves = model[name] in model.free_RVs and model[name].dtype.startswith("float")
    return Variable(name, coords, may_rest=not moves)
