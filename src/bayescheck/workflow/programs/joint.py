"""A user's model at given values of its unknowns: its densities, and the data that it would give.

A table of draws has a column for each element, by its label, so that it also serves the same model
built in another way or for more rows.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pymc.exceptions import TruncationError
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph import ancestors, clone_replace, graph_replace

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import CannotSimulateError, InputError
from bayescheck.core.parallel import blocks
from bayescheck.core.precision import precision
from bayescheck.inference.obstacles import DeclinedError
from bayescheck.inference.targets.forward import forward
from bayescheck.models.hints import Observation
from bayescheck.models.program import ProgramModel, plain
from bayescheck.workflow.programs.states import States

type Assigned = dict[Any, np.ndarray]  # an array (draw, ...) for each variable


@contextmanager
def simulating(name: str) -> Iterator[None]:
    try:
        yield
    # A flat or custom distribution has no way to be drawn from, and a far tail may never be hit.
    except NotImplementedError, ValueError, TruncationError:
        raise CannotSimulateError(
            f"no value of {name} can be drawn from its distribution"
        ) from None


def afresh(variable: Any) -> Any:
    """Another draw from the same distribution, which giving the variable's value does not fix."""
    return variable.owner.clone().outputs[variable.index]


class JointDensity:
    """`program` has no labels summed out of its likelihood."""

    def __init__(self, program: ProgramModel) -> None:
        self.program, self.parts = program, program.observations

    def assigned(
        self, table: pd.DataFrame, variables: Sequence[Any], rng: np.random.Generator
    ) -> Assigned:
        """The data, and these variables in turn. What the table lacks is drawn from its prior."""
        count, assigned = len(table), {}
        for part in (part for part in self.parts if part.window is None):
            assigned[part.term] = np.broadcast_to(part.values, (count, *part.values.shape))
        for variable in variables:
            places = table.columns.get_indexer(pd.Index(self.program.elements[variable.name]))
            values = np.empty((count, len(places)))
            if (places < 0).any():
                with simulating(variable.name.partition("#")[0]):
                    values[:] = forward([plain(variable)], assigned, count, rng)[0].reshape(
                        count, -1
                    )
            values[:, places >= 0] = table.to_numpy()[:, places[places >= 0]]
            assigned[variable] = values.reshape(count, *self.program.shapes[variable.name])
        return assigned

    def completed(self, table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """With the labels that the fit had summed out, drawn given the data."""
        elements, present = self.program.elements, set(table.columns)
        absent = [v for v in self.program.informed if not present.issuperset(elements[v.name])]
        for name in (v.name for v in absent if v.name not in self.program.discrete):
            raise InputError(f"the run has no draws of {name.partition('#')[0]}; monitor it")
        if not absent:
            return table
        return States(self.program, absent, table).drawn(rng)

    def _in_blocks(
        self, outputs: Sequence[Any], table: pd.DataFrame, rng: np.random.Generator
    ) -> Iterator[tuple[slice, Floats]]:
        cells = sum(part.values.size for part in self.parts) + len(table.columns)
        outputs = list(map(plain, outputs))
        for rows in blocks(len(table), limits.DRAWN_VALUES // cells):
            assigned = self.assigned(some := table.iloc[rows], self.program.informed, rng)
            results = forward(outputs, assigned, len(some), rng)
            yield rows, np.hstack([each.reshape(len(some), -1) for each in results], dtype=float)

    def evaluate(
        self, outputs: Sequence[Any], table: pd.DataFrame, rng: np.random.Generator
    ) -> Floats:
        """Their elements side by side, at each draw of a completed table."""
        return np.concatenate([values for _, values in self._in_blocks(outputs, table, rng)])

    @precision()
    def log_density(self, variable: Any, value: Any) -> Any:
        """A graph of the variable's parents.

        Where PyMC must derive a density, as for a censored variable, it copies the graph. Copies of
        the parents would be drawn from their priors, so placeholders stand in for them meanwhile.
        """
        read = ancestors(variable.owner.inputs)
        inputs = {v: v.type() for v in read if v.name and isinstance(v.owner_op, MeasurableOp)}
        alone, own = clone_replace(afresh(variable), inputs), variable.type()
        back = {stand_in: v for v, stand_in in inputs.items()}
        back[own] = own.type.filter_variable(value)
        return graph_replace(plain(pm.logp(alone, own, warn_rvs=False)), back, strict=False)

    @cached_property
    def _terms(self) -> list[Any]:
        return [
            self.log_density(p.term, p.term) if p.window is None else p.term for p in self.parts
        ]

    def log_likelihood(self, table: pd.DataFrame) -> Floats:
        """An array (draw, row), given every unknown."""
        order = self.program.row_order
        logps = np.empty((len(table), len(order)))
        for rows, values in self._in_blocks(self._terms, table, np.random.default_rng(0)):
            logps[rows] = values.take(order, axis=1)
        return logps

    def total_log_likelihood(self, table: pd.DataFrame) -> Floats:
        totals = [plain(term).sum() for term in self._terms]
        return self.evaluate(totals, table, np.random.default_rng(0)).sum(axis=1)

    def left_out(self, table: pd.DataFrame) -> Floats:
        """Each row's log density given the other rows, with arrays of states summed out.

        Given its own state a row is predicted too well, and no reweighting could mend that.
        """
        program, arrays = self.program, dict[str, list[Any]]()
        for v in program.informed:  # a JAGS array may be made of several variables
            if v.name in program.discrete and np.isfinite(program.support(v)[0]).all():
                arrays.setdefault(v.name.partition("#")[0], []).append(v)
        states = [
            variable
            for parts in arrays.values()
            if sum(prod(program.shapes[v.name]) for v in parts) >= limits.FEWEST_EFFECTS
            for variable in parts
        ]
        try:
            if states:
                return States(program, states, table).left_out()[:, program.row_order]
        except DeclinedError:  # too many of them meet in one row, where each matters little
            pass
        return self.log_likelihood(self.completed(table, np.random.default_rng(0)))

    def log_prior(self, table: pd.DataFrame) -> Floats:
        """Of the top level alone: the rest is the model's structure rather than a choice."""
        terms = [self.log_density(v, v).sum() for v in self.program.top_level]
        rng = np.random.default_rng(0)
        return self.evaluate(terms, table, rng).sum(axis=1) if terms else np.zeros(len(table))

    def simulate(
        self, parts: Sequence[Observation], table: pd.DataFrame, rng: np.random.Generator
    ) -> Floats:
        """Replicates (draw, element) of these parts, with none censored."""
        with simulating(parts[0].array):
            return self.evaluate([afresh(part.distribution) for part in parts], table, rng)

    def impute(
        self, parts: Sequence[Observation], table: pd.DataFrame, rng: np.random.Generator
    ) -> Floats:
        """Their data, with each censored value drawn within what is known of it."""
        with simulating(parts[0].array):
            known = [part.term if part.window is None else part.window for part in parts]
            return self.evaluate(known, table, rng)
