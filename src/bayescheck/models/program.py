"""A user's own PyMC model, which may have come from JAGS text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import inf, nan, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core import distributions, limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError, option
from bayescheck.core.layout import Layout, Variable
from bayescheck.models.hints import Observation, hints_of
from bayescheck.models.model import Model
from bayescheck.models.views import view

if TYPE_CHECKING:
    import pymc as pm

# From the parameters of PyTensor's random variables.
KNOWN: dict[str, Callable[..., distributions.Distribution]] = {
    "normal": distributions.Normal,
    "beta": distributions.Beta,
    "gamma": lambda shape, scale: distributions.Gamma(shape=shape, rate=1 / scale),
    "exponential": lambda scale: distributions.Gamma(shape=1, rate=1 / scale),
    "invgamma": distributions.InverseGamma,
    "halfnormal": lambda _, scale: distributions.HalfNormal(scale),
    "halfcauchy": lambda *parameters: distributions.HalfCauchy(parameters[-1]),
}
LONG = 12  # elements, beyond which an array does not lead a summary
WHOLE_TRANSFORMS = ("log", "logodds", "interval", "simplex")  # whose Jacobians have their constants


def plain(variable: Any) -> Any:
    """The tensor beneath a variable of `pymc.dims`; any other as it is."""
    return variable.values if hasattr(variable.type, "dims") else variable


def _kind(variable: Any) -> str:
    """PyTensor's name for a variable's distribution."""
    return getattr(variable.owner.op, "name", None) or ""


def value_of(tensor: Any) -> Floats:
    return np.asarray(tensor.eval(mode="FAST_COMPILE"), float)


class ProgramModel(Model):
    """Its prior and likelihood are PyMC's."""

    def __init__(self, given: pm.Model) -> None:
        import pytensor

        if not hasattr(given, "free_RVs"):
            raise InputError(f"cannot fit a {type(given).__name__}; give a problem or a PyMC model")
        if not given.free_RVs:
            raise InputError("the model has no unknowns")
        self.given, self.hints = given, hints_of(given)
        self.started = view(given, initial=self.hints.initial)
        free = [variable.name for variable in given.free_RVs]
        reported = self.hints.monitor or [*free, *(v.name for v in given.deterministics)]
        unjudged = {*reported, *self.hints.predicted, *self.hints.unordered}
        rest = [name for name in free if name not in unjudged]
        names = [*reported, *free]
        shapes = pytensor.function([], [plain(given[n]).shape for n in names], mode="FAST_COMPILE")
        self.shapes = {n: tuple(shape.tolist()) for n, shape in zip(names, shapes(), strict=True)}
        self.discrete = [name for name in free if not given[name].dtype.startswith("float")]
        variables = list(map(self._variable, reported))
        self.layout = Layout(variables, [_unmonitored(self._variable(name)) for name in rest])
        columns = iter(self.layout.sampled)
        self.labels = {n: list(islice(columns, prod(self.shapes[n]))) for n in [*reported, *rest]}
        self.unknowns = sum(prod(self.shapes[name]) for name in free)
        bounded = {
            n for n in self.discrete if all(np.isfinite(e).all() for e in self.support(given[n]))
        }
        owners = self.layout.owners
        self.tails = {name: nan for name in self.layout.names if owners[name].name not in bounded}

    def to_pymc(self) -> pm.Model:
        return self.given

    @property
    def normalised(self) -> bool:
        """A potential may weigh a prior, and a transform that it did not bring may cut it short."""
        return not self.given.potentials and all(map(self._is_whole, self.given.free_RVs))

    def _is_whole(self, variable: Any) -> bool:
        from pymc.distributions.transforms import _default_transform

        given = self.given.rvs_to_transforms[variable]
        usual = type(_default_transform(variable.owner.op, variable))
        return given is None or (type(given) is usual and given.name in WHOLE_TRANSFORMS)

    @property
    def may_have_structure(self) -> bool:
        sizes = (prod(self.shapes[variable.name]) for variable in self.given.free_RVs)
        return bool(self.discrete) or max(sizes) >= limits.FEWEST_EFFECTS

    @cached_property
    def predicted(self) -> Sequence[str]:
        """The free variables that no likelihood reads, and that can be drawn given the rest."""
        from pytensor.graph import ancestors

        if self.hints.proper:
            return self.hints.predicted
        model = self.given
        kept = [v for v in model.free_RVs if not self._is_whole(v) or "flat" in _kind(v)]
        informed = set(ancestors([*model.observed_RVs, *model.potentials, *kept]))
        return [variable.name for variable in model.free_RVs if variable not in informed]

    def support(self, variable: Any) -> tuple[Any, Any]:
        """The least and the greatest values of a discrete variable; infinite where not known."""
        if variable.name in self.hints.supports:
            return self.hints.supports[variable.name]

        def parameter(place: int, otherwise: float) -> Any:
            value = self._fixed(variable.owner.op.dist_params(variable.owner)[place])
            return (
                otherwise if value is None else np.broadcast_to(value, self.shapes[variable.name])
            )

        match _kind(variable):
            case "bernoulli":
                return 0, 1
            case "categorical":
                return 0, value_of(variable.owner.op.dist_params(variable.owner)[0].shape[-1]) - 1
            case "discrete_uniform":
                return parameter(0, -inf), parameter(1, inf)
            case "binomial" | "beta_binomial":
                return 0, parameter(0, inf)
            case "poisson" | "negative_binomial" | "geometric" | "hypergeometric":
                return 0, inf
        return -inf, inf

    def _fixed(self, tensor: Any) -> Floats | None:
        from pytensor.graph import ancestors

        known = set(ancestors([tensor])).isdisjoint(self.given.basic_RVs)
        return value_of(tensor) if known else None

    @cached_property
    def known_priors(self) -> dict[str, distributions.Distribution]:
        """Of the free variables whose prior is one fixed member of a family that we know."""
        priors = {}
        for variable in self.given.free_RVs:
            if build := KNOWN.get(_kind(variable)):
                fixed = map(self._fixed, variable.owner.op.dist_params(variable.owner))
                values = [np.unique([] if value is None else value) for value in fixed]
                if all(len(value) == 1 for value in values):
                    priors[variable.name] = build(*map(np.ndarray.item, values))
        return priors

    @cached_property
    def informed(self) -> list[Any]:
        """The free variables that the data depend on."""
        return [variable for variable in self.given.free_RVs if variable.name not in self.predicted]

    @cached_property
    def elements(self) -> Mapping[str, Sequence[str]]:
        """The labels of each free variable's."""
        names = (variable.name for variable in self.given.free_RVs)
        return self.hints.elements or {name: self._variable(name).labels for name in names}

    @cached_property
    def latent(self) -> set[Any]:
        """The arrays below the top level: those with unknown parents, or with an unknown scale."""
        from pytensor.graph import ancestors
        from pytensor.scalar import Mul

        model, free = self.given, set(self.given.free_RVs)
        arrays = {v for v in free if prod(self.shapes[v.name]) > 1}
        latent = {
            v
            for v in arrays
            if v.name in self.discrete or free.intersection(ancestors(v.owner.inputs))
        }
        latent |= {v for v in arrays if self.hints.listing and "flat" in _kind(v)}  # a recursion's
        standard = {
            v for v in arrays if self.known_priors.get(v.name) == distributions.Normal(0, 1)
        }
        for product in ancestors([*model.observed_RVs, *model.potentials] if standard else []):
            if isinstance(getattr(product.owner_op, "scalar_op", None), Mul):
                factors = [free.intersection(ancestors([x], free)) for x in product.owner.inputs]
                if sum(map(bool, factors)) > 1:
                    latent.update(*(each for each in factors if each <= standard))
        return latent

    @cached_property
    def top_level(self) -> list[Any]:
        """The variables whose priors were chosen outright."""
        from pytensor.graph import ancestors

        free = set(self.given.free_RVs)
        chosen = (v for v in self.informed if v not in self.latent)
        return [v for v in chosen if free.isdisjoint(ancestors(v.owner.inputs))]

    @cached_property
    def observations(self) -> Sequence[Observation]:
        if self.hints.observations is not None:
            return self.hints.observations
        found = []
        for variable in self.given.observed_RVs:
            values, op = value_of(self.given.rvs_to_values[variable]), variable.owner.op
            rows = prod(values.shape[: values.ndim - (getattr(op, "ndim_supp", 0) or 0)])
            labels = self._labelled(variable.name, values.shape).labels
            positions = np.arange(values.size).reshape(rows, -1)
            found.append(Observation(variable.name, positions, labels, values, variable, variable))
        return found

    @cached_property
    def arrays(self) -> dict[str, list[Observation]]:
        """The observations of each array, in the order of their names."""
        arrays: dict[str, list[Observation]] = {}
        for part in sorted(self.observations, key=lambda part: part.array):
            arrays.setdefault(part.array, []).append(part)
        return arrays

    @cached_property
    def row_order(self) -> Integers:
        """Of the likelihood's terms, by array and then by position."""
        parts, names = self.observations, list(self.arrays)
        arrays = np.concatenate([np.full(len(p.positions), names.index(p.array)) for p in parts])
        return np.lexsort((np.concatenate([part.positions[:, 0] for part in parts]), arrays))

    def _variable(self, name: str) -> Variable:
        from pytensor.graph import ancestors

        model, size = self.given, prod(self.shapes[name])
        continuous = model[name] in model.free_RVs and model[name].dtype.startswith("float")
        lower = size > LONG or (size > 1 and not self.latent.isdisjoint(ancestors([model[name]])))
        return replace(self._labelled(name, self.shapes[name]), continuous=continuous, lower=lower)

    def _labelled(self, name: str, shape: tuple[int, ...]) -> Variable:
        """Elements are labelled by the model's coordinates where it has them, or else from 0."""
        model = self.given
        dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
        coords: dict[str, list[str]] = {}
        for axis, (dim, size) in enumerate(zip(dims, shape, strict=True)):
            key = dim if dim and dim not in coords else f"{name}_dim_{axis}"
            labels = model.coords.get(dim) or ()
            coords[key] = [str(label) for label in (labels if len(labels) == size else range(size))]
        return Variable(name, coords)


def _unmonitored(variable: Variable) -> Variable:
    """A JAGS array is built in parts, `b#1` and so on, whose indices are not the array's."""
    name, part, _ = variable.name.partition("#")
    counted = any(dim.startswith(variable.name + "_dim_") for dim in variable.coords)
    return replace(variable, name=f"unmonitored {'part of ' * bool(part and counted)}{name}")


@dataclass(frozen=True)
class SavedProgram(Model):
    """What a saved run knows of a user's model. It holds no code."""

    layout: Layout

    @staticmethod
    def gone() -> InputError:
        return InputError(
            f"a saved run does not hold its model's code; give it again with {option('model')}"
        )

    def to_pymc(self) -> pm.Model:
        raise self.gone()
