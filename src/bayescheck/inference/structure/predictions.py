"""From points of a model without its predictions to every parameter, with predictions drawn."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.sampling.forward import vectorize_over_posterior
from pytensor.graph import ancestors

from bayescheck.core.arrays import Floats
from bayescheck.core.precision import precision
from bayescheck.inference.targets.batch import Batch
from bayescheck.inference.targets.program import ProgramTarget


class Completion:
    def __init__(self, core: ProgramTarget) -> None:
        self.core, self.model, model = core, core.model, core.model.started
        predicted = set(model.free_RVs) - set(core.pymc.free_RVs)
        reported = [model[name] for name in core.model.labels]
        self.late = [v for v in reported if predicted.intersection(ancestors([v]))]
        read = set(ancestors(self.late, blockers=core.pymc.free_RVs))
        self.parents = [variable for variable in core.pymc.free_RVs if variable in read]
        self.early = list(
            dict.fromkeys([*(v for v in reported if v not in self.late), *self.parents])
        )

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
        return np.hstack([values[name].reshape(len(points), -1) for name in self.model.labels])

    @precision()
    def _forward(self, given: Mapping[str, Floats], count: int, rng: np.random.Generator) -> Any:
        """All draws at once; or one at a time, if a distribution cannot be resized."""
        options = {"mode": "FAST_COMPILE", "random_seed": int(rng.integers(2**63))}
        arrays = {
            name: (["draw", *(f"{name} {axis}" for axis in range(1, part.ndim))], part)
            for name, part in given.items()
        }
        draws = xr.Dataset(arrays, {"draw": range(count)})
        try:
            many = vectorize_over_posterior(self.late, draws, self.parents, sample_dims=("draw",))
            return pm.compile([], many, **options)()
        except (NotImplementedError, TypeError, ValueError):
            one = pm.compile(self.parents, self.late, **options)
        rows = [one(*(part[draw] for part in given.values())) for draw in range(count)]
        return list(map(np.array, zip(*rows, strict=True)))
