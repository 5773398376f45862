"""A user's own PyMC model, which may have come from JAGS text."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import unknown
from bayescheck.core.layout import Layout, Variable
from bayescheck.core.priors import Chosen, parse_prior
from bayescheck.core.text import counted
from bayescheck.data import Table
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.models.program import ProgramModel, SavedProgram
from bayescheck.problems.base import Description, Problem, StatedPrior

if TYPE_CHECKING:
    import pymc as pm


class Program(Problem):
    """`reference` gives exact posteriors by name; without it, one is found numerically."""

    kind = "Program"

    def __init__(
        self, model: pm.Model, reference: Mapping[str, Distribution | str] | None = None
    ) -> None:
        self.model = program = ProgramModel(model)
        hints = program.hints
        self._given = {name: parse_prior(exact) for name, exact in (reference or {}).items()}
        for name in self._given:
            if name not in self.names:
                raise unknown("parameter", name, self.names)
        sizes = hints.observed
        if sizes is None:
            sizes = {v.name: program.observations(v).size for v in model.observed_RVs}
        facts = [f"{name} has {counted(size, 'observed value')}." for name, size in sizes.items()]
        self.description = Description(
            "Model",
            f"The model, with {counted(program.unknowns, 'unknown')}, was built in PyMC.",
            facts or ["The model has no observed variables."],
            [StatedPrior(*pair) for pair in hints.priors] or _stated_priors(program),
            max(sizes.values(), default=None),
            notes=hints.notes,
            units=hints.units,
        )

    @cached_property
    def target(self) -> ProgramTarget:  # type: ignore[override]
        if not isinstance(self.model, ProgramModel):
            raise SavedProgram.gone()
        return ProgramTarget(self.model)

    @property
    def closed_forms(self) -> Mapping[str, Distribution]:
        return self._given

    def specification(self) -> dict[str, Any]:
        return {"variables": [asdict(variable) for variable in self.model.layout.variables]}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        """It holds no code, so it cannot be fitted again."""
        problem, saved = cls.__new__(cls), specification["variables"]
        problem.model = SavedProgram(Layout([Variable(**variable) for variable in saved]))
        return problem


def _stated_priors(program: ProgramModel) -> list[StatedPrior]:
    from pymc.printing import str_for_dist

    return [
        StatedPrior.of(variable.name, Chosen(prior, default=False))
        if (prior := program.known_priors.get(variable.name))
        else StatedPrior(variable.name, str_for_dist(variable).partition(" ~ ")[2])
        for variable in program.given.free_RVs
    ]
