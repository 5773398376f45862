"""A PyMC model seen in other ways, with its graph shared and unchanged."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pymc as pm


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


def untransformed(model: pm.Model) -> pm.Model:
    """The model with each free variable as its own coordinates."""
    other = _with_values(model, {v: v.type(name=v.name) for v in model.free_RVs})
    other.rvs_to_transforms = dict.fromkeys(model.rvs_to_transforms)
    return other


def observing(model: pm.Model, data: Mapping[str, np.ndarray]) -> pm.Model:
    """The model with other values for these observed variables."""
    values = {
        model[n]: model[n].type.make_constant(x.astype(model[n].dtype), n) for n, x in data.items()
    }
    return _with_values(model, values)


def _with_values(model: pm.Model, values: Mapping[Any, Any]) -> pm.Model:
    other = view(model)
    other.rvs_to_values = {**model.rvs_to_values, **values}
    other.values_to_rvs = {value: variable for variable, value in other.rvs_to_values.items()}
    return other
