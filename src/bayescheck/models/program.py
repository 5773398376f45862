"""A user's own PyMC model, which may have come from JAGS text."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from math import inf, nan, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core import distributions, limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.layout import Layout, Variable
from bayescheck.models.model import Model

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
WHOLE_TRANSFORMS = ("log", "logodds", "interval", "simplex")  # whose Jacobians have their constants


@dataclass(frozen=True)
class Hints:
    """What a PyMC model cannot say of itself. It carries them as its attribute `bayescheck`."""

    monitor: Sequence[str] = ()  # the variables to report; by default, all
    initial: Mapping[str, Any] = field(default_factory=dict)  # as `pm.sample` takes `initvals`
    predicted: Sequence[str] = ()  # free variables that no likelihood reads
    supports: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)  # of discrete variables
    unordered: Sequence[str] = ()  # arrays that get sorted, and so may mix in any order
    proper: bool = False  # whether every prior is known to be, and to be normalised
    scaled: bool | None = None  # whether the posterior is round in the model's coordinates
    unchecked: Sequence[str] = ()  # observed arrays that get no predictive check
    observed: Mapping[str, int] | None = None  # sizes, with data that enter by a potential
    priors: Sequence[tuple[str, str]] = ()  # each name, and its prior in words
    units: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


def hints_of(model: pm.Model) -> Hints:
    if not isinstance(hints := getattr(model, "bayescheck", Hints()), Hints):
        raise InputError("a model's attribute `bayescheck` must be a bayescheck.Hints")
    return hints


def plain(variable: Any) -> Any:
    """The tensor beneath a variable of `pymc.dims`; any other as it is."""
    return variable.values if hasattr(variable.type, "dims") else variable


def _kind(variable: Any) -> str:
    """PyTensor's name for a variable's distribution."""
    return getattr(variable.owner.op, "name", None) or ""


def value_of(tensor: Any) -> Floats:
    return np.asarray(tensor.eval(mode="FAST_COMPILE"), float)


def view(
    model: pm.Model, without: Collection[str] = (), initial: Mapping[str, Any] | None = None
) -> pm.Model:
    """The model without some free variables and what they decide, or with initial values."""
    from pytensor.graph import ancestors

    dropped = {model[name] for name in without}
    other = object.__new__(type(model))  # PyMC's own copy refuses a model with initial values
    vars(other).update(vars(model))
    other.free_RVs = [v for v in model.free_RVs if v not in dropped]
    other.deterministics = [v for v in model.deterministics if dropped.isdisjoint(ancestors([v]))]
    other.rvs_to_transforms = dict(model.rvs_to_transforms)
    starts = {model[name]: value for name, value in (initial or {}).items()}
    other.rvs_to_initial_values = {**model.rvs_to_initial_values, **starts}
    return other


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
        variables = list(map(self._variable, reported))
        self.layout = Layout(variables, [_unmonitored(self._variable(name)) for name in rest])
        columns = iter(self.layout.sampled)
        self.labels = {n: list(islice(columns, prod(self.shapes[n]))) for n in [*reported, *rest]}
        self.unknowns = sum(prod(self.shapes[name]) for name in free)
        self.discrete = [name for name in free if not given[name].dtype.startswith("float")]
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

    def observations(self, variable: Any) -> Floats:
        return value_of(self.given.rvs_to_values[variable])

    def _variable(self, name: str) -> Variable:
        """Elements are labelled by the model's coordinates where it has them, or else from 0."""
        model, shape = self.given, self.shapes[name]
        dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
        coords: dict[str, list[str]] = {}
        for axis, (dim, size) in enumerate(zip(dims, shape, strict=True)):
            key = dim if dim and dim not in coords else f"{name}_dim_{axis}"
            labels = model.coords.get(dim) or ()
            coords[key] = [str(label) for label in (labels if len(labels) == size else range(size))]
        continuous = model[name] in model.free_RVs and model[name].dtype.startswith("float")
        return Variable(name, coords, continuous)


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
        return InputError("a saved run does not hold its model's code; run the model file again")

    def to_pymc(self) -> pm.Model:
        raise self.gone()
