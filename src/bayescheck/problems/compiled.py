"""A continuous PyMC model's density, compiled for the Metropolis samplers and the references."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import Density, Mode, NoModeError, find_mode
from bayescheck.errors import InputError

if TYPE_CHECKING:
    import pymc as pm

SCATTERS = (0.5, 1, 2, 4)  # of the pairs of restarts, in units of the first mode's size
CALL_COST = 4000  # rows of data that take as long as one call into compiled code


class Compiled(Density):
    """The coordinates are PyMC's transformed value variables, end to end. Compiles when used."""

    def __init__(self, model: "pm.Model", reported: Sequence[str], names: tuple[str, ...]) -> None:
        self.model, self.reported, self.names = model, reported, names

    @cached_property
    def _initial(self) -> dict[str, Floats]:
        return self.model.initial_point(random_seed=0)

    @cached_property
    def start(self) -> Floats:  # type: ignore[override]
        return np.concatenate([np.ravel(self._initial[v.name]) for v in self.model.value_vars])

    @cached_property
    def free(self) -> tuple[str, ...]:  # type: ignore[override]
        labels = []
        for variable in self.model.free_RVs:
            own = [name for name in self.names if name.partition("[")[0] == variable.name]
            size = self._initial[self.model.rvs_to_values[variable].name].size
            labels += own if len(own) == size else [f"{variable.name} #{i}" for i in range(size)]
        return tuple(labels)

    @cached_property
    def cost(self) -> int:  # type: ignore[override]
        observed = (self.model.rvs_to_values[variable] for variable in self.model.observed_RVs)
        return CALL_COST + 6 * sum(int(v.size.eval(mode="FAST_COMPILE")) for v in observed)

    def _compile(self, outputs: list[Any]) -> Any:
        from pymc.pytensorf import compile, join_nonshared_inputs

        outputs, flat = join_nonshared_inputs(self._initial, outputs, self.model.value_vars)
        return compile([flat], outputs, trust_input=True, on_unused_input="ignore")

    @cached_property
    def _height_and_gradient(self) -> Any:
        """The very function that PyMC's NUTS compiles, so the two share its cache."""
        function = self.model.logp_dlogp_function(ravel_inputs=True, initial_point=self._initial)
        function.set_extra_values({})
        return function._pytensor_function

    @cached_property
    def _values(self) -> Any:
        import pytensor.tensor as pt

        values = self.model.replace_rvs_by_values([self.model[name] for name in self.reported])
        return self._compile([pt.concatenate([v.ravel().astype("float64") for v in values])])

    def log(self, points: Floats) -> Floats:
        return np.array([self._evaluate(point)[0] for point in np.ascontiguousarray(points)])

    def _evaluate(self, point: Floats) -> tuple[float, Floats]:
        try:
            height, gradient = self._height_and_gradient(point)
        except (np.linalg.LinAlgError, ZeroDivisionError):  # a point too extreme to have a density
            return -np.inf, np.full(len(point), np.nan)
        return float(height), np.array(gradient)

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.array(
                [self._values(point)[0].copy() for point in np.ascontiguousarray(points)]
            )

    def locate(self, values: Mapping[str, float]) -> Floats:
        from scipy.optimize import least_squares

        if not set(self.free) <= set(values):
            raise InputError("--start cannot place this model's parameters; use initial values")
        columns = [self.names.index(name) for name in self.free]
        wanted = np.array([values[name] for name in self.free])

        def gap(point: Floats) -> Floats:
            return self.parameters(point[None], point[None, :0])[0, columns] - wanted

        point = least_squares(gap, self.mode.point).x
        return (
            point
            if np.allclose(gap(point), 0, atol=1e-5 * np.abs(wanted).max() + 1e-9)
            else point * np.nan
        )

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Differences of PyMC's gradient, with steps cut down to each coordinate's own scale."""
        steps = 1e-5 * (1 + np.abs(point))
        for _ in range(3):
            moves = np.diag(steps)
            rows = [self._evaluate(point - m)[1] - self._evaluate(point + m)[1] for m in moves]
            curvature = np.array(rows) / (2 * steps[:, None])
            widths = np.nan_to_num(np.abs(np.diag(curvature)) ** -0.5, nan=0)
            if (steps < 0.03 * widths).all():
                break
            steps = np.clip(1e-3 * widths, 1e-4 * steps, steps)
        return self._evaluate(point)[1], (curvature + curvature.T) / 2

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The distinct peaks reached from scattered starts, weightiest first."""
        first = find_mode(self, self.start)
        reach = np.maximum(np.abs([first.point, first.point - self.start]).max(axis=0), 1)
        scatter = np.random.default_rng(0).standard_normal((len(SCATTERS), len(reach)))
        scatter *= np.outer(SCATTERS, reach)
        starts = [-first.point, *(self.start + scatter), *(self.start - scatter)]
        found = [first]
        for start in starts:
            try:
                mode = find_mode(self, start, steps=50)
            except NoModeError:
                continue
            gaps = (np.linalg.solve(other.root.T, mode.point - other.point) for other in found)
            if all(gap @ gap > 1 for gap in gaps):
                found.append(mode)
        masses = np.array([mode.height + np.linalg.slogdet(mode.root)[1] for mode in found])
        return tuple(found[i] for i in np.argsort(-masses) if masses[i] > masses.max() - 10)

    @cached_property
    def mode(self) -> Mode:
        return self.modes[0]
