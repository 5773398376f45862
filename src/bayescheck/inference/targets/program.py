"""A PyMC model's density at many points, for the Metropolis samplers and the references."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.errors import InputError, option
from bayescheck.core.precision import precision
from bayescheck.inference.density import Opaque
from bayescheck.inference.targets.base import Target
from bayescheck.models.program import ProgramModel, plain
from bayescheck.models.views import view

if TYPE_CHECKING:
    from bayescheck.inference.targets.batch import Batch

EXTREME_LOG = 15.0  # a coordinate from which a parameter may be astronomical
LARGEST_TERM = 1e14  # in a log density, whose rounding error is then 0.02


class ProgramTarget(Target, Opaque):
    """The coordinates are PyMC's transformed value variables, end to end."""

    model: ProgramModel

    def __init__(self, model: ProgramModel, without: Collection[str] = ()) -> None:
        """`without` some predictions, it has only the free variables that are left."""
        self.model, self.pymc, self.labels = model, view(model.started, without), model.labels
        if without:
            free = (variable.name for variable in self.pymc.free_RVs)
            self.labels = {name: model.labels[name] for name in free if name in model.labels}
        self._drawer = cache(self._new_drawer)
        self.names = tuple(label for labels in self.labels.values() for label in labels)

    @cached_property
    def _initial(self) -> list[np.ndarray]:
        import pytensor

        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            point = self.pymc.initial_point(random_seed=0)
        return [np.asarray(point[value.name]) for value in self.pymc.value_vars]

    @cached_property
    def start(self) -> Floats:  # type: ignore[override]
        return np.concatenate([np.ravel(part) for part in self._initial], dtype=float)

    @cached_property
    def owners(self) -> list[Any]:
        """The free variable of each coordinate."""
        pairs = zip(self.pymc.free_RVs, self._initial, strict=True)
        return [variable for variable, part in pairs for _ in range(part.size)]

    @cached_property
    def integers(self) -> Booleans:  # type: ignore[override]
        return np.array([not owner.dtype.startswith("float") for owner in self.owners])

    @cached_property
    def transformed(self) -> Booleans:  # type: ignore[override]
        transforms = (self.pymc.rvs_to_transforms[owner] for owner in self.owners)
        return np.array([getattr(t, "name", "recentred") != "recentred" for t in transforms])

    @cached_property
    def outer(self) -> tuple[str, ...]:  # type: ignore[override]
        labels: list[str] = []
        for variable, part in zip(self.pymc.free_RVs, self._initial, strict=True):
            given = self.labels.get(variable.name, ())
            numbered = (f"{variable.name} #{i}" for i in range(part.size))
            labels += given if len(given) == part.size else numbered
        return tuple(labels)

    @cached_property
    def cost(self) -> int:  # type: ignore[override]
        return self._logp.cost

    @cached_property
    def sizes(self) -> list[int]:
        """How many coordinates each free variable has."""
        return [part.size for part in self._initial]

    @precision()
    def graph(self, outputs: Sequence[Any], vectors: Sequence[Any]) -> Any:
        """Graphs of the value variables, as one vector that depends on a vector for each."""
        import pytensor.tensor as pt
        from pytensor.graph import graph_replace, vectorize_graph
        from pytensor.xtensor import as_xtensor

        from bayescheck.inference.targets.batch import simplified

        parts = {}
        for value, initial, vector in zip(
            self.pymc.value_vars, self._initial, vectors, strict=True
        ):
            part = vector.reshape(initial.shape)
            part = part if value.dtype.startswith("float") else part.round().astype(value.dtype)
            parts[value] = as_xtensor(part, value.dims) if hasattr(value.type, "dims") else part
        joined = pt.concatenate([plain(output).ravel().astype("float64") for output in outputs])
        if any(value.dtype == "float32" for value in parts):  # made again, in double precision
            return simplified(vectorize_graph(joined, parts))
        return simplified(graph_replace(joined, parts, strict=False))

    def _flattened(self, outputs: Sequence[Any]) -> tuple[Any, Any]:
        """A point, and the graph that depends on it."""
        import pytensor.tensor as pt

        point, ends = pt.tensor(shape=self.start.shape, dtype="float64"), accumulate(self.sizes)
        return point, self.graph(outputs, [point[a:b] for a, b in pairwise([0, *ends])])

    @precision()
    def _batch(self, point: Any, output: Any) -> Batch:
        from bayescheck.inference.targets.batch import Batch

        return Batch(point, output, self.start)

    def batch(self, outputs: Sequence[Any]) -> Batch:
        return self._batch(*self._flattened(outputs))

    @cached_property
    def _graph(self) -> tuple[Any, Any]:
        return self._flattened([self.pymc.logp()])

    @cached_property
    def _logp(self) -> Batch:
        return self._batch(*self._graph)

    @cached_property
    def _magnitude(self) -> Batch:
        from bayescheck.inference.targets.batch import magnitude

        return self._batch(self._graph[0], magnitude(self._graph[1]))

    @cached_property
    def _hopeless(self) -> float:
        """A log density so far below the start's that it does not matter whether it is right."""
        return float(np.fmax(self._logp(self.start[None]).item(), -1e11)) - 100

    @cached_property
    def drawable(self) -> Booleans:
        """The coordinates whose prior can be drawn from, and so is proper."""
        return ~np.isnan(self.draw_prior(2, np.random.default_rng(0))).all(axis=0)

    @property
    def has_evidence(self) -> bool:
        return self.model.hints.proper or (self.model.normalised and bool(self.drawable.all()))

    @cached_property
    def _discrete_prior(self) -> Batch:
        discrete = [v for v in self.pymc.free_RVs if not v.dtype.startswith("float")]
        return self.batch([self.pymc.logp(discrete)])

    @cached_property
    def _values(self) -> Batch:
        return self.batch(self.pymc.replace_rvs_by_values([self.pymc[n] for n in self.labels]))

    def log(self, points: Floats) -> Floats:
        logps, possible = np.full(len(points), -np.inf), np.ones(len(points), bool)
        if self.integers.any():  # a number outside its support may be outside an array too
            points = np.where(self.integers, points.clip(-1e15, 1e15), points)
            possible = np.isfinite(self._discrete_prior(points)[:, 0])
        logps[possible] = self._logp(points[possible])[:, 0]
        # With a shape of 1e17 the log gammas cancel, and their rounding error can pass for a mode.
        far = np.flatnonzero((np.abs(points) > EXTREME_LOG).any(axis=1) & (logps > self._hopeless))
        if len(far):
            logps[far[self._magnitude(points[far])[:, 0] > LARGEST_TERM]] = -np.inf
        return logps

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        return self._values(points)

    @precision()
    def by_pymc(self, points: Floats) -> tuple[Floats, Floats]:
        """The log density and the parameters again, from PyMC's own graph, a point at a time."""
        ends, rows = np.cumsum(self.sizes)[:-1], []
        for point in np.where(self.integers, points.round(), points):
            parts = zip(np.split(point, ends), self._initial, strict=True)
            values = self._one(
                *(part.reshape(like.shape).astype(like.dtype) for part, like in parts)
            )
            rows.append(np.concatenate([np.ravel(value) for value in values], dtype=float))
        return np.array(rows)[:, 0], np.array(rows)[:, 1:]

    @cached_property
    def _one(self) -> Any:
        import pymc as pm
        from pytensor.compile.mode import get_mode

        model = self.pymc
        outputs = [model.logp(), *model.replace_rvs_by_values([model[n] for n in self.labels])]
        stable = get_mode("FAST_COMPILE").including("canonicalize", "stabilize", "lower_xtensor")
        mode = stable.excluding("local_greedy_distributor") if self._logp.interpreted else None
        return pm.compile(model.value_vars, outputs, mode=mode, on_unused_input="ignore")

    @cached_property
    def terms(self) -> Batch:
        """The log density of each element of each variable and potential."""
        return self.batch(self.pymc.logp(sum=False))

    @cached_property
    def support(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each whole-number coordinate, where known."""
        pairs = zip(self.pymc.free_RVs, self.sizes, strict=True)
        ends = [[np.resize(end, size) for end in self.model.support(v)] for v, size in pairs]
        lowest, highest = np.hstack(ends).astype(float)
        return np.ceil(lowest), np.floor(highest)

    def point_of(self, draw: Mapping[str, float]) -> Floats:
        """The coordinates of a draw, given by label. A variable not traced is at its start."""
        import pytensor
        from pymc.initial_point import make_initial_point_fn

        given = {
            v: np.array([draw[n] for n in self.labels[v.name]], v.dtype).reshape(
                self.model.shapes[v.name]
            )
            for v in self.pymc.free_RVs
            if v.name in self.labels
        }
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            point = make_initial_point_fn(model=self.pymc, overrides=given)(0)
        return np.concatenate([point[v.name].ravel() for v in self.pymc.value_vars], dtype=float)

    def draw_prior(
        self, count: int, rng: np.random.Generator, axes: Integers | None = None
    ) -> Floats:
        """Each variable is drawn given its parents' starting values. `axes` picks coordinates."""
        wanted = np.arange(len(self.start)) if axes is None else axes
        points, first = np.full((count, len(wanted)), np.nan), 0
        for variable, initial in zip(self.pymc.free_RVs, self._initial, strict=True):
            held = (first <= wanted) & (wanted < first + initial.size)
            if held.any() and (draw := self._drawer(variable)):
                points[:, held] = draw(count, rng).reshape(count, -1)[:, wanted[held] - first]
            first += initial.size
        return points

    def _new_drawer(self, variable: Any) -> Any:
        """A function of a count and a generator, or None if the prior cannot be drawn from."""
        import pymc as pm
        import pytensor.tensor as pt
        from pymc.distributions.shape_utils import change_dist_size
        from pymc.pytensorf import reseed_rngs

        model, size = self.pymc, pt.lscalar()

        def draw(count: int, rng: np.random.Generator) -> Floats:
            reseed_rngs(list(generators), int(rng.integers(2**63)))
            with np.errstate(all="ignore"):
                return function(count, *self._initial)

        try:
            drawn = change_dist_size(variable, size, expand=True)
            if transform := model.rvs_to_transforms[variable]:
                drawn = transform.forward(drawn, *drawn.owner.inputs)
            function, generators = pm.compile(
                [size, *model.value_vars],
                model.replace_rvs_by_values([drawn])[0],
                mode="FAST_COMPILE",
                on_unused_input="ignore",
                return_updates=True,
            )
            draw(2, np.random.default_rng(0))
        except NotImplementedError, ValueError, TypeError:  # PyMC's ways of saying so
            return None
        return draw

    def locate(self, values: Mapping[str, float]) -> Floats:
        from scipy.optimize import least_squares

        if not set(self.outer) <= set(values):
            raise InputError(f"{option('start')} cannot place these parameters; use initial values")
        wanted = np.array([values[name] for name in self.outer])

        def gap(point: Floats) -> Floats:
            return self.outer_values(point[None])[0] - wanted

        point = least_squares(gap, np.where(self.transformed, self.start, wanted)).x
        return (
            point
            if np.allclose(gap(point), 0, atol=1e-5 * np.abs(wanted).max() + 1e-9)
            else point * np.nan
        )
