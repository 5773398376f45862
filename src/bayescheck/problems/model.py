"""A user's own PyMC model.

The model may carry a dict `bayescheck`, with `monitor` (the variables to report), `priors`
(pairs of a name and its prior in words), `units` by name, `notes`, `checks` (false to make no
predictive check) or `unchecked` (the arrays to make none of), `observed` (sizes by name), `proper`
(true if every prior is), `unordered` (arrays that get sorted, and so may mix in any order),
and `scaled` and `predicted`, which guide NUTS. JAGS models carry one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice
from math import isfinite, nan, prod
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.exhibits import Check, Description, StatedPrior
from bayescheck.core.priors import CONFLICT, in_conflict, parse_prior
from bayescheck.core.progress import stage
from bayescheck.core.summaries import Estimate, counted, listed, significant
from bayescheck.inference.propriety import endless_axes
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.references.closed_form import closed_form
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Draws, Sampler
from bayescheck.inference.samplers.nuts import without
from bayescheck.inference.samplers.random_walk import drift
from bayescheck.problems.base import Improper, Problem, Variable, metropolis_samplers
from bayescheck.problems.blind_spots import provably_fixed, unvisited_mode
from bayescheck.problems.model_reading import observed_sizes, predictive_checks, stated_priors
from bayescheck.problems.program import Program, plain

if TYPE_CHECKING:
    import pymc as pm

    from bayescheck.data import Table

MAX_DIMENSIONS = 60  # for the Metropolis samplers and the numerical references
MAX_DISCRETE = 3  # of those unknowns
MAX_PROBED = 300  # unknowns, for an improper posterior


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
        judged = [v.name for v in model.free_RVs if v.name not in hints.get("predicted", ())]
        rest = [
            name for name in judged if name not in {*self.reported, *hints.get("unordered", ())}
        ]
        shapes = _shapes(model, [*self.reported, *(v.name for v in model.free_RVs)])
        super().__init__([_variable(model, name, shapes[name]) for name in self.reported])
        self.unmonitored = [_unmonitored(_variable(model, name, shapes[name])) for name in rest]
        self.dimensions = sum(prod(shapes[v.name]) for v in model.free_RVs)
        self.discrete = [v.name for v in model.free_RVs if not v.dtype.startswith("float")]
        columns = iter(self.sampled)
        labels = {n: list(islice(columns, prod(shapes[n]))) for n in [*self.reported, *rest]}
        self.density = Program(model, labels, shapes)
        self.stepped = [n for name in self.discrete if name in judged for n in labels.get(name, ())]
        self.tails = dict.fromkeys(self.names, nan)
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
        if sum(prod(self.density.shapes[name]) for name in self.discrete) > MAX_DISCRETE:
            return f"the model has more than {MAX_DISCRETE} discrete unknowns"
        if self.dimensions > MAX_DIMENSIONS:
            return f"{self.dimensions:,} unknowns are too many to integrate numerically"
        return None

    def pymc_model(self) -> "pm.Model":
        return self.model

    def samplers(self) -> Sequence[Sampler]:
        fast = [] if self._obstacle else metropolis_samplers(self.density)
        return [*fast, self.nuts_sampler(list(self.density.labels), self.hints.get("scaled"))]

    def reference(self, rng: np.random.Generator) -> Reference:
        if self.given:
            laws = ", ".join(f"{name} ~ {exact}" for name, exact in self.given.items())
            return closed_form(self.given, f"the closed form given, {laws}")
        if self._obstacle:
            raise NoReferenceError(self._obstacle)
        return numerical_reference(self.density, rng)

    @cached_property
    def _core(self) -> Program:
        """The density of what the chains move, without the predictions that are drawn after."""
        predicted = {self.model[name] for name in self.hints.get("predicted", ())}
        if not predicted or len(predicted) == len(self.model.free_RVs):
            return self.density
        core = without(self.model, predicted)
        labels = {
            v.name: self.density.labels[v.name]
            for v in core.free_RVs
            if v.name in self.density.labels
        }
        return Program(core, labels, self.density.shapes)

    def improper(self, rng: np.random.Generator) -> Improper | None:
        density = self.density
        if self.dimensions > MAX_PROBED:
            return None
        doubt = not self.hints.get("proper")
        flat = ~density.drawable if doubt else np.zeros_like(density.integers)
        doubted = density.transformed & bool(doubt and self.model.potentials)
        if self._obstacle and not (flat | doubted).any():
            return None
        with stage("Looking for an improper posterior"):
            endless = endless_axes(density, flat, doubted)
        ways = [
            f"{density.free[axis]} {'grows' if sign > 0 else 'falls'}" for axis, sign in endless
        ]
        return Improper(ways, Sampler("metropolis", partial(drift, density))) if ways else None

    def blind_spots(
        self, draws: Draws, checked: Collection[str], rng: np.random.Generator
    ) -> Mapping[str, str]:
        columns = dict(zip(self.sampled, draws.pooled.T, strict=True))
        unchecked = [n for n in self._core.free if n in columns and n not in checked]
        if not unchecked:
            return {}
        point = self._core.point_of({name: own[-1] for name, own in columns.items()})
        still = {n for n in set(self.stepped).intersection(unchecked) if not np.ptp(columns[n])}
        resting = np.array([name in still for name in self._core.free])
        stuck = resting & ~provably_fixed(self._core, point, resting, rng)
        if stuck.any():
            names = [self._core.free[axis] for axis in np.flatnonzero(stuck)]
            held = listed([f"{name} = {columns[name][0]:g}" for name in names])
            return {
                "discrete unknown stuck": f"A discrete unknown never moved ({held}), though the "
                "model allows it other values: sum it out of the model, or, if it is certain, "
                "give it as data."
            }
        if missed := unvisited_mode(self._core, point, columns, rng):
            return {
                "missed mode": f"The chains never visited a mode near {missed[0]} = "
                f"{significant(missed[1], 4)}: start them there, or constrain the model."
            }
        return {}

    def conflicts(self, draws: Floats) -> Sequence[str]:
        columns, labels = dict(zip(self.sampled, draws.T, strict=True)), self.density.labels
        known = [p for p in stated_priors(self.model) if isfinite(p.lower) and p.name in labels]
        priors = {label: parse_prior(p.text) for p in known for label in labels[p.name]}
        limit = -special.ndtri(special.ndtr(-CONFLICT) / max(len(priors), 1))  # Bonferroni
        return [name for name, prior in priors.items() if in_conflict(prior, columns[name], limit)]

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        if not self.hints.get("checks", True):
            return ()
        return predictive_checks(self.model, self.variables, draws, rng)


def _shapes(model: "pm.Model", names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    import pytensor

    outputs = [plain(model[name]).shape for name in names]
    shapes = pytensor.function([], outputs, mode="FAST_COMPILE")()
    return {name: tuple(shape.tolist()) for name, shape in zip(names, shapes, strict=True)}


def _variable(model: "pm.Model", name: str, shape: tuple[int, ...]) -> Variable:
    """Elements are labelled by the model's coordinates where it has them, or else from 0."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    coords: dict[str, list[str]] = {}
    for axis, (dim, size) in enumerate(zip(dims, shape, strict=True)):
        key = dim if dim and dim not in coords else f"{name}_dim_{axis}"
        labels = model.coords.get(dim) or ()
        coords[key] = [str(label) for label in (labels if len(labels) == size else range(size))]
    moves = model[name] in model.free_RVs and model[name].dtype.startswith("float")
    return Variable(name, coords, may_rest=not moves)


def _unmonitored(variable: Variable) -> Variable:
    """A JAGS array is built in parts, `b#1` and so on, whose indices are not the array's."""
    name, part, _ = variable.name.partition("#")
    numbered = any(dim.startswith(variable.name + "_dim_") for dim in variable.coords)
    return replace(variable, name=f"unmonitored {'part of ' * bool(part and numbered)}{name}")
