"""From points of a model without its predictions to every parameter, with predictions drawn."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import ancestors, vectorize_graph

from bayescheck.core.arrays import Floats
from bayescheck.core.precision import precision
from bayescheck.inference.targets.batch import Batch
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
        # These have no unknown parent, from which to inherit a batch of draws.
        self.orphans = [
            v
            for v in model.free_RVs
            if v in predicted & read and set(model.free_RVs).isdisjoint(ancestors(v.owner.inputs))
        ]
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
            given = {v.name: values[v.name].astype(v.dtype) for v in self.parents}
            drawn = self._forward(given, len(points), rng)
            values |= {v.name: part for v, part in zip(self.late, drawn, strict=True)}
        return np.hstack([values[name].reshape(len(points), -1) for name in self.labels])

    @precision()
    def _forward(self, given: Mapping[str, Floats], count: int, rng: np.random.Generator) -> Any:
        """All draws at once; or one at a time, if a distribution cannot be resized."""
        options = {"mode": "FAST_COMPILE", "random_seed": int(rng.integers(2**63))}
        try:
            batched = {v: pt.constant(given[v.name]) for v in self.parents}
            batched |= {v: change_dist_size(v, count, expand=True) for v in self.orphans}
            return pm.compile([], vectorize_graph(self.late, batched), **options)()
        except NotImplementedError, TypeError, ValueError:
            one = pm.compile(self.parents, self.late, **options)
        rows = [one(*(part[draw] for part in given.values())) for draw in range(count)]
        return list(map(np.array, zip(*rows, strict=True)))
