"""Predictions from a user's model, which is built again with the new rows after its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.distributions.shape_utils import change_dist_size
from pymc.exceptions import UndefinedMomentException
from pytensor.graph import ancestors, graph_replace

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.precision import precision
from bayescheck.core.text import listed
from bayescheck.data import Table
from bayescheck.inference.targets.forward import forward
from bayescheck.jags.data import Columns
from bayescheck.jags.extension import Extension
from bayescheck.models.hints import Listing
from bayescheck.models.program import ProgramModel, plain
from bayescheck.problems.program import Recipe
from bayescheck.workflow.programs.joint import Assigned, JointDensity, afresh, simulating

TRIED = 5  # draws at which the longer model must score the old rows as the fitted one does


class Predicted(NamedTuple):
    """Arrays (draw, row). There is no expected value where PyMC knows of none."""

    array: str
    new: Floats
    expected: Floats | None


@dataclass(frozen=True, eq=False)
class Predictor:
    joint: JointDensity
    draws: pd.DataFrame
    rng: np.random.Generator

    def __post_init__(self) -> None:
        if set(self.joint.program.hints.unchecked) >= set(self.joint.program.arrays):
            raise InputError(
                "the only data are the zeros or ones of a trick, so none can be predicted"
            )

    def fitted_rows(self) -> tuple[pd.DataFrame, list[Predicted]]:
        """Each observed element's label and value, and their predictions."""
        program, frames, found = self.joint.program, [], []
        assigned = self.joint.assigned(self.draws, program.informed, self.rng)
        for array, parts in program.arrays.items():
            order = np.concatenate([part.positions.ravel() for part in parts]).argsort()
            labels = np.concatenate([part.labels for part in parts])
            seen = [part.values.ravel() * (1 if part.window is None else np.nan) for part in parts]
            frames.append(
                pd.DataFrame({"node": labels, "observed": np.concatenate(seen)}).iloc[order]
            )
            found.append(self._predicted(array, [p.distribution for p in parts], order, assigned))
        return pd.concat(frames, ignore_index=True), found

    @precision()
    def new_rows(self, new: Table, recipe: Recipe | None) -> list[Predicted]:
        if len(new) > (most := limits.PROGRAM_ROWS):
            raise InputError(f"a model of your own predicts up to {most:,} rows at once")
        if listing := self.joint.program.hints.listing:
            return self._by_listing(listing, Columns(new))
        return self._by_recipe(recipe, Columns(new)) if recipe else self._by_data(Columns(new))

    def _predicted(
        self, array: str, variables: Sequence[Any], places: Any, assigned: Assigned
    ) -> Predicted:
        """At these places among the variables' elements, end to end."""

        def values(outputs: Iterable[Any]) -> Floats:
            arrays = forward(list(map(plain, outputs)), assigned, len(self.draws), self.rng)
            return np.hstack([each.reshape(len(each), -1) for each in arrays], dtype=float)[
                :, places
            ]

        with simulating(array):
            new = values(map(afresh, variables))
        try:
            return Predicted(array, new, values(map(mean, variables)))
        except NotImplementedError, UndefinedMomentException:
            return Predicted(array, new, None)

    def _require_unchanged(self, logps: Floats) -> None:
        """`logps` are the longer model's, of the fitted rows at the first few draws."""
        old = self.joint.log_likelihood(self.draws[:TRIED])
        if old.shape != logps.shape or not np.allclose(old, logps, rtol=1e-6, atol=1e-6):
            raise InputError(
                "the new rows change what the model says of the fitted ones, as when it centres, "
                "scales or codes a column by that column's own values; use fixed numbers there"
            )

    def _by_listing(self, listing: Listing, new: Columns) -> list[Predicted]:
        """The new outcomes are missing data, and so are free variables of the longer model."""
        extension = Extension(listing, self.joint.program.arrays, new.match(listing.data))
        given = {name: new.numbers(key) for name, key in _columns(new, extension.inputs).items()}
        numbers = range(extension.rows + 1, extension.rows + 1 + len(new.table))
        try:
            longer = JointDensity(program := ProgramModel(extension.model(given, len(numbers))))
        except InputError as error:
            where = f"with {new.name} as rows {numbers[0]:,} onwards"
            raise InputError(f"{where}: {error}") from None
        fitted = {label for part in self.joint.parts for label in part.labels}
        firsts = (label for p in longer.parts for label in p.labels[:: p.positions.shape[1]])
        old = np.array([label in fitted for label in firsts])[program.row_order]
        self._require_unchanged(longer.log_likelihood(self.draws[:TRIED])[:, old])
        assigned, found = longer.assigned(self.draws, program.given.free_RVs, self.rng), []
        for array in extension.outcomes:
            own = [n for n, each in program.elements.items() if each[0].startswith(f"{array}[")]
            labels = pd.Index([label for name in own for label in program.elements[name]])
            places = labels.get_indexer(pd.Index(f"{array}[{number}]" for number in numbers))
            if (places < 0).any():
                raise InputError(
                    f"the loop over {array} must end at a count in the data, such as N"
                )
            found.append(self._predicted(array, [program.given[n] for n in own], places, assigned))
        return found

    def _by_recipe(self, recipe: Recipe, new: Columns) -> list[Predicted]:
        columns = self._longer(recipe.values, new)
        longer = JointDensity(ProgramModel(recipe.make(**{**recipe.values, **columns})))
        assigned = longer.assigned(self.draws, longer.program.informed, self.rng)
        return self._beyond([part.term for part in longer.parts], assigned, len(new.table))

    def _by_data(self, new: Columns) -> list[Predicted]:
        program, parts = self.joint.program, self.joint.parts
        read = set(ancestors([part.term for part in parts]))
        shared = {v.name: v for v in program.given.data_vars if v in read}
        columns = self._longer({name: v.get_value() for name, v in shared.items()}, new)
        swaps = {}
        for name, column in columns.items():
            if not np.can_cast(column.dtype, (v := shared[name]).dtype, "same_kind"):
                raise InputError(
                    f"the model's {name} is of type {v.dtype}, and the new rows are not"
                )
            swaps[v] = v.type.filter_variable(pt.as_tensor(column.astype(v.dtype)))
        resized = [change_dist_size(p.term, p.values.size + len(new.table)) for p in parts]
        assigned = self.joint.assigned(self.draws, program.informed, self.rng)
        return self._beyond(graph_replace(resized, swaps, strict=False), assigned, len(new.table))

    def _longer(self, values: Mapping[str, Any], new: Columns) -> dict[str, np.ndarray]:
        """The vectors among the values, with the new rows. An outcome's first value stands in."""
        seen = [part.values for part in self.joint.parts]
        shape = (seen[0].size,)
        columns = {name: np.asarray(x) for name, x in values.items() if np.shape(x) == shape}
        inputs = [n for n, x in columns.items() if not any(np.array_equal(x, y) for y in seen)]
        if not columns or any(y.shape != shape for y in seen):
            raise InputError(
                "new rows need a model whose data are vectors of one length, each in a pm.Data or "
                "an argument of the function `model`; with no table, the fitted rows are predicted"
            )
        more = {name: x[:1].repeat(len(new.table)) for name, x in columns.items()}
        more |= {name: new.value(key) for name, key in _columns(new, inputs).items()}
        return {name: np.concatenate([x, more[name]]) for name, x in columns.items()}

    def _beyond(self, terms: Sequence[Any], assigned: Assigned, count: int) -> list[Predicted]:
        """From observed variables that have so many rows after the fitted ones."""
        if any(not set(terms).isdisjoint(ancestors(term.owner.inputs)) for term in terms):
            raise InputError(
                "new rows cannot be predicted where one observed variable reads another"
            )
        pairs, logps = list(zip(self.joint.parts, terms, strict=True)), []
        for part, term in pairs:
            values = np.resize(part.values, part.values.size + count).astype(term.dtype)
            logps.append(self.joint.log_density(term, values)[:-count])
        few = {variable: values[:TRIED] for variable, values in assigned.items()}
        again = np.hstack(forward(logps, few, min(TRIED, len(self.draws)), self.rng))
        self._require_unchanged(again[:, self.joint.program.row_order])
        return [self._predicted(p.array, [t], slice(-count, None), assigned) for p, t in pairs]


def _columns(new: Columns, names: Collection[str]) -> dict[str, str]:
    keys = new.match(names)
    if missing := [name for name in names if name not in keys]:
        raise InputError(f"{new.name} needs a column for {listed(missing)}, which the model reads")
    for key in keys.values():
        new.table.require(new.table.present(key), key, "a prediction needs a value")
    return keys
