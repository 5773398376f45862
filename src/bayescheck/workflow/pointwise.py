"""A fit's log densities and replicates at some of its draws, for either kind of model.

Draws are named by their place among all the chains' draws.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.inference.solution import generator
from bayescheck.inference.unknowns import Unreported, thinned
from bayescheck.problems.base import BuiltIn
from bayescheck.problems.program import Program
from bayescheck.workflow.checks import predictive_checks
from bayescheck.workflow.checks.statistics import ROW_REPLICATES, Comparison
from bayescheck.workflow.runs import Solved

if TYPE_CHECKING:
    from bayescheck.workflow.programs.joint import JointDensity

DEVIANCE_DRAWS = 2000


class Pointwise(ABC):
    def __init__(self, fit: Solved) -> None:
        self.fit, self.pooled = fit, fit.draws.pooled
        self.held = fit.unknowns.held if fit.unknowns else np.arange(len(self.pooled))

    def some(self, most: int) -> Integers:
        return thinned(self.held, len(self.fit.draws.values), most)

    @abstractmethod
    def log_likelihood(self, draws: Integers) -> Callable[[slice], Floats]:
        """A function that gives an array (draw, row), of each row given all the others."""

    @abstractmethod
    def total_log_likelihood(self, draws: Integers) -> Floats:
        """But for a constant."""

    @abstractmethod
    def log_prior(self, draws: Integers) -> Floats:
        """Of the priors that a user states."""

    @abstractmethod
    def replicates(self, draws: Integers) -> dict[str, tuple[Floats, Floats]]:
        """For each observed array, its values and their replicates (draw, element)."""

    @abstractmethod
    def review(self) -> tuple[list[Comparison], dict[str, float] | None]:
        """The predictive checks; and for a JAGS model, its DIC."""


class OfBuiltIn(Pointwise):
    def __init__(self, fit: Solved, problem: BuiltIn) -> None:
        super().__init__(fit)
        self.problem, self.model = problem, problem.model

    def log_likelihood(self, draws: Integers) -> Callable[[slice], Floats]:
        values = self.pooled[draws]
        return lambda rows: self.model.log_likelihood(values, rows)

    def total_log_likelihood(self, draws: Integers) -> Floats:
        return self.model.merged().total_log_likelihood(self.pooled[draws])

    def log_prior(self, draws: Integers) -> Floats:
        return self.model.log_stated_prior(self.pooled[draws])

    def replicates(self, draws: Integers) -> dict[str, tuple[Floats, Floats]]:
        model, rng = self.model.unweighted(), generator(self.fit.settings.seed, "workflow")
        simulated = model.simulate(self.pooled[draws], slice(None), rng)
        return {model.outcome.name: (model.outcome.y, simulated)}

    def review(self) -> tuple[list[Comparison], None]:
        rng = generator(self.fit.settings.seed, "checks")
        return predictive_checks(self.problem, self.pooled, rng), None


class OfProgram(Pointwise):
    def __init__(self, fit: Solved, problem: Program) -> None:
        super().__init__(fit)
        self.problem, self._tables = problem, {}  # type: ignore[var-annotated]

    @cached_property
    def joint(self) -> JointDensity:
        from bayescheck.workflow.programs.joint import JointDensity

        if not (program := self.problem.plain).observations:
            raise InputError("the model has no observed variable")
        return JointDensity(program)

    def table(self, draws: Integers) -> pd.DataFrame:
        """Of every unknown that the data depend on."""
        if (key := draws.tobytes()) not in self._tables:
            fit, rng = self.fit, generator(self.fit.settings.seed, "workflow")
            table = unknowns_table(fit.layout.names, self.pooled, fit.unknowns, draws)
            self._tables = {key: self.joint.completed(table, rng)}
        return self._tables[key]

    def log_likelihood(self, draws: Integers) -> Callable[[slice], Floats]:
        logps = self.joint.left_out(self.table(draws))
        return lambda rows: logps[:, rows]

    def total_log_likelihood(self, draws: Integers) -> Floats:
        return self.joint.total_log_likelihood(self.table(draws))

    def log_prior(self, draws: Integers) -> Floats:
        return self.joint.log_prior(self.table(draws))

    def replicates(self, draws: Integers) -> dict[str, tuple[Floats, Floats]]:
        rng, found = generator(self.fit.settings.seed, "workflow"), {}
        for array, parts in self.joint.program.arrays.items():
            if exact := [part for part in parts if part.window is None]:
                order = np.concatenate([part.positions.ravel() for part in parts]).argsort()
                simulated = self.joint.simulate(parts, self.table(draws), rng)
                if len(exact) < len(parts):
                    simulated = self.problem.outcome_of(parts).recorded(simulated)
                seen = np.concatenate([part.values.ravel() for part in parts])
                found[array] = seen[order], simulated[:, order]
        return found

    def review(self) -> tuple[list[Comparison], dict[str, float] | None]:
        from bayescheck.workflow.checks.program import program_checks
        from bayescheck.workflow.programs.deviance import deviance

        problem, rng = self.problem, generator(self.fit.settings.seed, "checks")
        if not problem.plain.observations:
            return [], None
        cells = problem.plain.unknowns + len(problem.outcome.y)
        most = ROW_REPLICATES if problem.is_python else limits.DEVIANCE_VALUES // cells
        table = self.table(self.some(int(np.clip(most, ROW_REPLICATES, DEVIANCE_DRAWS))))
        checks = program_checks(problem, self.joint, table, rng)
        return checks, None if problem.is_python else deviance(self.joint, table, rng)


def unknowns_table(
    names: tuple[str, ...], pooled: Floats, unknowns: Unreported | None, draws: Integers
) -> pd.DataFrame:
    """Those that were drawn afresh belong together, and so take the place of any reported."""
    labels, values = pd.Index(names), pooled[draws, : len(names)]
    if unknowns:
        kept = ~labels.isin(unknowns.labels)
        labels = labels[kept].append(pd.Index(unknowns.labels))
        values = np.hstack([values[:, kept], unknowns.at(draws)])
    return pd.DataFrame(values, columns=labels)


def pointwise(fit: Solved) -> Pointwise:
    if isinstance(problem := fit.problem, Program):
        return OfProgram(fit, problem)
    assert isinstance(problem, BuiltIn)
    return OfBuiltIn(fit, problem)
