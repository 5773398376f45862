"""Which of the data is which of a model's arrays."""

import numpy as np

from bayescheck.core.errors import InputError
from bayescheck.data.words import fold
from bayescheck.jags.data import Columns, Data
from bayescheck.jags.syntax import ModelError, Script

ROW_COUNTS = ("N", "n")


class Binding:
    """Data fixes a node only under the node's own name. A loose match would change the model."""

    def __init__(self, program: Script, data: Data) -> None:
        self.data, self.defined = data, program.defined
        mentions = program.mentions
        names = {mention.name for mention in mentions}
        indexed = {mention.name for mention in mentions if mention.indices}
        counts = [name for name in ROW_COUNTS if name in names - indexed - self.defined]
        self.keys = data.match(names, exact={*self.defined, *counts})
        self.arrays = {name: data.numbers(key) for name, key in self.keys.items()}
        self.notes = data.notes(self.keys)
        if isinstance(data, Columns):
            for name in [name for name in counts if name not in self.keys]:
                self.arrays[name] = np.array(float(rows := len(data.table)))
                self.notes.append(f"{name} was taken to be the number of rows, {rows:,}.")
        spare = {fold(str(key)): key for key in data.keys if key not in self.keys.values()}
        drawn = {relation.target.name for relation in program.model if relation.stochastic}
        # The stochastic nodes that have no data, but for a column or entry of nearly their name.
        self.near = {n: spare[fold(n)] for n in sorted(drawn - set(self.keys)) if fold(n) in spare}
        self.notes += [
            f"{key!r} in the data was not used: the node {name} is spelled differently, "
            "and stays unknown."
            for name, key in self.near.items()
        ]

    def refuse_doubtful(self, informed: set[str]) -> None:
        """A node that no data bears on was surely meant to be observed, if a column is near it."""
        for name in self.near:
            if isinstance(self.data, Columns) and name not in informed:
                raise InputError(f"{self.data.name}: {self._advice(name)}")

    def _advice(self, name: str) -> str:
        return (
            f"{self.near[name]!r} is not data for the node {name}, since the names differ; "
            "spell them alike if it is meant to be"
        )

    def explained(self, error: ModelError) -> InputError:
        """An error that names the data's file and row, if the data is at fault."""
        name, position = error.cell or ("", 0)
        if not name or (name in self.defined and name not in self.keys):
            words = str(error).split()
            advice = [f" ({self._advice(near)})" for near in self.near if near in (name, *words)]
            return ModelError(f"{error}{''.join(advice)}")
        return self.data.refusal(self.keys.get(name, ""), position, str(error))
