"""A user's own PyMC model, which may have come from JAGS text."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.layout import Layout, Variable
from bayescheck.core.priors import Chosen, parse_prior
from bayescheck.core.text import counted, listed
from bayescheck.data import Table
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.models.hints import Listing, Observation
from bayescheck.models.outcome import Outcome
from bayescheck.models.program import ProgramModel, SavedProgram
from bayescheck.problems.base import Description, Problem, StatedPrior

if TYPE_CHECKING:
    import pymc as pm


class Recipe(NamedTuple):
    """A function that makes a model from its data, and the data that it was given."""

    make: Callable[..., Any]
    values: Mapping[str, Any]


class Program(Problem):
    """`reference` gives exact posteriors by name; without it, one is found numerically."""

    kind = "Program"
    recipe: Recipe | None = None
    table_options: Mapping[str, Any] = {}  # with which its data were read

    def __init__(
        self,
        model: pm.Model,
        reference: Mapping[str, Distribution | str] | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.model = program = ProgramModel(model)
        hints, self.recipe, self.listing = program.hints, recipe, program.hints.listing
        self._given = {name: parse_prior(exact) for name, exact in (reference or {}).items()}
        for name in self._given:
            if name not in self.names:
                raise unknown("parameter", name, self.names)
        sizes = hints.observed
        if sizes is None:
            sizes = {part.array: part.values.size for part in program.observations}
        facts = [f"{name} has {counted(size, 'observed value')}." for name, size in sizes.items()]
        self.observed_names, unknowns = list(sizes), counted(program.unknowns, "unknown")
        how = "written in the JAGS language and run by PyMC" if self.listing else "built in PyMC"
        self.description = Description(
            f"{'JAGS' if self.listing else 'PyMC'} model"
            + f" of {listed(list(sizes), 3)}" * bool(sizes),
            f"The model, with {unknowns}, was {how}.",
            facts or ["The model has no observed variables."],
            [StatedPrior(*pair) for pair in hints.priors] or _stated_priors(program),
            max(sizes.values(), default=None),
            notes=hints.notes,
            units=hints.units,
            text=self.listing.text.strip() if self.listing else "",
        )

    @property
    def is_python(self) -> bool:
        return self.listing is None

    @property
    def has_model(self) -> bool:
        return isinstance(self.model, ProgramModel) or bool(self.listing) or "program" in vars(self)

    @cached_property
    def program(self) -> ProgramModel:
        """The model, which a saved run makes again from its JAGS text."""
        if isinstance(self.model, ProgramModel):
            return self.model
        if self.listing is None:
            raise SavedProgram.gone()
        from bayescheck.jags.translate import from_listing

        return ProgramModel(from_listing(self.listing))

    @cached_property
    def plain(self) -> ProgramModel:
        """The same, with each observation as a term of its own."""
        return with_plain_rows(self.program)

    @cached_property
    def target(self) -> ProgramTarget:  # type: ignore[override]
        return ProgramTarget(self.program)

    def pymc_model(self) -> pm.Model:
        return self.program.given

    @property
    def closed_forms(self) -> Mapping[str, Distribution]:
        return self._given

    @property
    def subject(self) -> str:  # type: ignore[override]
        return listed(self.observed_names, 3)

    @cached_property
    def outcome(self) -> Outcome:
        """A row that holds several values has their mean."""
        if not (parts := self.plain.observations):
            raise InputError("the model has no observed variable")
        rows = [
            replace(p, values=p.values.reshape(len(p.positions), -1).mean(axis=1)) for p in parts
        ]
        return self.outcome_of(rows)[self.plain.row_order]

    def outcome_of(self, parts: Sequence[Observation]) -> Outcome:
        y = np.concatenate([part.values.ravel() for part in parts])
        if all(part.upper is None for part in parts):
            return Outcome(self.subject, y, np.ones(len(y)))
        upper = np.concatenate(
            [np.resize(np.inf if p.upper is None else p.upper, p.values.size) for p in parts]
        )
        censored = np.concatenate([np.full(p.values.size, p.upper is not None) for p in parts])
        return Outcome(self.subject, y, np.ones(len(y)), censored, upper)

    @property
    def discrete(self) -> bool:
        return not any(p.distribution.dtype.startswith("float") for p in self.plain.observations)

    def predictors(self, array: str) -> dict[str, Floats]:
        """The vectors of data that an observed vector's distribution reads, one value for each."""
        if self.listing:
            from bayescheck.jags.syntax import parse

            data, read = self.listing.data, parse(self.listing.text).read_by([array]) - {array}
            length = data[array].size if array in data else None  # a data block may make it
            alike = (n for n in data if n in read and data[n].shape == (length,))
            return {name: data[name] for name in alike}
        (part,), arguments = self.plain.arrays[array], self.recipe.values if self.recipe else {}
        return _vectors_read(part, arguments)

    @cached_property
    def fingerprint(self) -> list[float]:
        """The log density at a few points, which another model or other data would change."""
        start, moved = self.target.start, ~self.target.integers
        steps = np.sin(np.arange(3)[:, None] * np.arange(1, len(start) + 1))
        return self.target(start + 0.1 * steps * moved).tolist()

    def given_again(self, other: Program) -> Self:
        """This saved problem, with the model that it was fitted to."""
        if "fingerprint" not in vars(self):
            raise InputError("the run has its model already, or is too old to tell; fit it again")
        if not np.allclose(self.fingerprint, other.fingerprint, rtol=1e-7, atol=0):
            raise InputError("that is not the model, or not the data, that the run was fitted to")
        whole = copy(self)
        whole.program, whole.recipe = other.program, other.recipe
        return whole

    def specification(self) -> dict[str, Any]:
        saved: dict[str, Any] = {"variables": list(map(asdict, self.model.layout.variables))}
        saved |= {"observed": self.observed_names, "table_options": self.table_options}
        if self.listing:
            return saved | {"listing": vars(self.listing)}
        if isinstance(self.model, ProgramModel) or "fingerprint" in vars(self):
            saved["fingerprint"] = self.fingerprint
        return saved

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        """A PyMC model's run holds no code, so most workflows need `given_again`."""
        problem, saved = cls.__new__(cls), specification
        problem.model = SavedProgram(Layout([Variable(**each) for each in saved["variables"]]))
        problem.observed_names, problem._given = saved.get("observed", []), {}
        problem.table_options, problem.listing = saved.get("table_options", {}), None
        if listing := saved.get("listing"):
            data, inits = (
                {n: np.array(x, float) for n, x in listing[key].items()}
                for key in ("data", "inits")
            )
            problem.listing = Listing(listing["text"], data, inits, listing["monitor"])
        if "fingerprint" in saved:
            problem.fingerprint = saved["fingerprint"]
        return problem


def _vectors_read(part: Observation, arguments: Mapping[str, Any]) -> dict[str, Floats]:
    """One without a name takes that of an argument that is in line with it, or else a number."""
    from pymc.distributions.censored import CensoredRV
    from pytensor.graph.traversal import graph_inputs

    def is_vector(x: Any) -> bool:
        fits = np.shape(x) == (part.values.size,) and np.asarray(x).dtype.kind in "biuf"
        return bool(fits and np.isfinite(x).all() and np.std(x) > 0)

    if isinstance(part.term.owner.op, CensoredRV):  # its limits may have come from the data
        return {}
    vectors: dict[str, Floats] = {}
    for v in graph_inputs([part.term]):
        if is_vector(x := v.get_value() if hasattr(v, "get_value") else getattr(v, "data", None)):
            named = (
                n
                for n, a in arguments.items()
                if is_vector(a) and np.corrcoef(a, x)[0, 1] > 1 - 1e-9
            )
            name = v.name or next(named, f"predictor {len(vectors) + 1}")
            vectors[name] = np.asarray(arguments.get(name, x) if not v.name else x, float)
    return {name: x for name, x in vectors.items() if not np.array_equal(x, part.values.ravel())}


def with_plain_rows(program: ProgramModel) -> ProgramModel:
    if not program.hints.listing or program.hints.observations is not None:
        return program
    from bayescheck.jags.translate import from_listing

    return ProgramModel(from_listing(program.hints.listing, plain=True))


def _stated_priors(program: ProgramModel) -> list[StatedPrior]:
    from pymc.printing import str_for_dist

    return [
        StatedPrior.of(variable.name, Chosen(prior, default=False))
        if (prior := program.known_priors.get(variable.name))
        else StatedPrior(variable.name, str_for_dist(variable).partition(" ~ ")[2])
        for variable in program.given.free_RVs
    ]
