"""What can be read off a user's PyMC model: its data, its priors and its predictions."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import (
    Beta,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Normal,
    Prior,
)
from bayescheck.core.exhibits import Check, StatedPrior
from bayescheck.problems import checks
from bayescheck.problems.base import Variable

if TYPE_CHECKING:
    import pymc as pm

# From the parameters of PyTensor's random variables.
KNOWN: dict[str, Callable[..., Prior]] = {
    "normal": Normal,
    "beta": Beta,
    "gamma": lambda shape, scale: Gamma(shape=shape, rate=1 / scale),
    "exponential": lambda scale: Gamma(shape=1, rate=1 / scale),
    "invgamma": InverseGamma,
    "halfnormal": lambda _, scale: HalfNormal(scale),
    "halfcauchy": lambda *parameters: HalfCauchy(parameters[-1]),
}


def _value(tensor: Any) -> Floats:
    return np.asarray(tensor.eval(mode="FAST_COMPILE"), float)


def observed_sizes(model: "pm.Model") -> dict[str, int]:
    """The hint `observed` counts data that enter through a potential too."""
    own = {v.name: _size(model, v) for v in model.observed_RVs}
    return getattr(model, "bayescheck", {}).get("observed", own)


def _size(model: "pm.Model", observed: Any) -> int:
    return _value(model.rvs_to_values[observed]).size


def _array_name(variable: Any) -> str:
    """A JAGS array may be made of several variables: y, y#1, y#2."""
    return re.sub(r"#\d+$", "", variable.name)


def stated_priors(model: "pm.Model") -> list[StatedPrior]:
    return [_stated(model, variable) for variable in model.free_RVs]


def _stated(model: "pm.Model", variable: Any) -> StatedPrior:
    from pymc.printing import str_for_dist
    from pytensor.graph.traversal import ancestors

    op = variable.owner.op
    if build := KNOWN.get(getattr(op, "name", "")):
        parameters = op.dist_params(variable.owner)
        if not set(ancestors(parameters)) & set(model.basic_RVs):
            values = [np.unique(_value(parameter)) for parameter in parameters]
            if all(len(value) == 1 for value in values):
                return StatedPrior.of(variable.name, build(*map(np.ndarray.item, values)), False)
    return StatedPrior(variable.name, str_for_dist(variable).partition(" ~ ")[2])


def predictive_checks(
    model: "pm.Model", variables: Sequence[Variable], draws: Floats, rng: np.random.Generator
) -> list[Check]:
    """For each observed array, whether the model reproduces the distribution of its values."""
    from pymc.exceptions import TruncationError
    from pymc.pytensorf import compile

    ends = np.cumsum([len(variable.labels) for variable in variables])
    columns = dict(
        zip((v.name for v in variables), np.split(draws, ends[:-1], axis=1), strict=True)
    )
    shapes = {v.name: tuple(map(len, v.coords.values())) for v in variables}
    unchecked = getattr(model, "bayescheck", {}).get("unchecked", ())
    observed = [v for v in model.observed_RVs if _array_name(v) not in unchecked]
    observed = [v for v in observed if 5 <= _size(model, v) <= 200_000][:3]
    inputs = _inputs(model, observed, set(columns))
    if not observed or inputs is None or model.potentials:
        return []
    simulate = compile(
        inputs,
        observed,
        random_seed=int(rng.integers(2**31)),
        mode="FAST_COMPILE",
        on_unused_input="ignore",
    )
    try:
        replicates = [
            simulate(*(columns[v.name][i].reshape(shapes[v.name]).astype(v.dtype) for v in inputs))
            for i in rng.integers(len(draws), size=checks.REPLICATES // 2)
        ]
    # A custom distribution may have no way to be simulated, and a far tail may never be hit.
    except (NotImplementedError, ValueError, TruncationError):
        return []
    found = []
    for variable, simulated in zip(observed, zip(*replicates, strict=True), strict=True):
        name, data = _array_name(variable), _value(model.rvs_to_values[variable]).ravel()
        rows = checks.some_rows(len(data), rng)
        replicated = np.array([values.ravel()[rows] for values in simulated], float)
        found.append(checks.distribution_check(data[rows], replicated, name))
        # Doubt about a fitted level and scale blurs that check, so look at the shape alone too.
        if (data % 1).any() and data[rows].std() > 0 and replicated.std(axis=1).all():
            own, others = _standardised(data[rows]), _standardised(replicated)
            found.append(checks.distribution_check(own, others, f"standardised {name}"))
    return found


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def _inputs(model: "pm.Model", observed: Sequence[Any], reported: set[str]) -> list[Any] | None:
    """The reported variables that fix the observed ones' distribution, if they do."""
    from pytensor.graph.traversal import ancestors

    blockers = [model[name] for name in reported]
    reached = set(ancestors(observed, blockers=blockers))
    if any(variable in reached and variable.name not in reported for variable in model.free_RVs):
        return None
    return sorted(reached & set(blockers), key=lambda variable: variable.name)
