"""From points of a model without its predictions to every parameter, with predictions drawn."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from pytensor.graph import ancestors

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.batch import Batch
from bayescheck.inference.targets.forward import forward
from bayescheck.inference.targets.program import ProgramTarget


class Completion:
    """Free variables that are `left_out` get no columns."""

    def __init__(self, core: ProgramTarget, left_out: Collection[str]) -> None:
        self.core, self.model, model = core, core.model, core.model.started
        self.labels = {
            name: each for name, each in core.model.labels.items() if name not in left_out
        }
        predicted = set(model.free_RVs) - set(core.pymc.free_RVs)
        reported = [model[name] for name in self.labels]
        self.late = [v for v in reported if predicted.intersection(ancestors([v]))]
        read = set(ancestors(self.late, blockers=core.pymc.free_RVs))
        self.parents = [variable for variable in core.pymc.free_RVs if variable in read]
        self.early = list(
            dict.fromkeys([*(v for v in reported if v not in self.late), *self.parents])
        )
        needed = set(ancestors(self.early, blockers=core.pymc.free_RVs))
        self.reads = np.array([owner in needed for owner in core.owners])  # by coordinate

    @cached_property
    def _early(self) -> Batch:
        return self.core.batch(self.core.pymc.replace_rvs_by_values(self.early))

    def __call__(self, points: Floats, rng: np.random.Generator) -> Floats:
        shapes = [self.model.shapes[variable.name] for variable in self.early]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]
        parts = zip(self.early, np.split(self._early(points), ends, axis=1), shapes, strict=True)
        values = {v.name: part.reshape(len(points), *shape) for v, part, shape in parts}
        if self.late:
            given = {v: values[v.name] for v in self.parents}
            drawn = forward(self.late, given, len(points), rng)
            values |= {v.name: part for v, part in zip(self.late, drawn, strict=True)}
        return np.hstack([values[name].reshape(len(points), -1) for name in self.labels])
