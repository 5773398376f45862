"""A result's draws as the tree that ArviZ takes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import CannotSimulateError, InputError, option
from bayescheck.core.layout import SAMPLE_DIMS, Layout, Variable, free_key
from bayescheck.problems.program import Program
from bayescheck.problems.regression import Regression
from bayescheck.report.result import Result
from bayescheck.workflow.pointwise import Pointwise, pointwise

POINTWISE = ("log_likelihood", "log_prior", "posterior_predictive", "observed_data")


def usual_tree(result: Result) -> xr.DataTree:
    """With the pointwise groups if they are small, and every draw is at hand for them."""
    problem, scorer, draws = result.problem, pointwise(result), np.arange(len(result.draws.pooled))
    if isinstance(problem, Program):
        at_hand = problem.has_model and len(scorer.held) == len(draws)
        if not (at_hand and problem.plain.observations):
            return _tree(result, draws, None)
    rows = problem.outcome.count + (len(result.unknowns.labels) if result.unknowns else 0)
    small = len(draws) * rows <= limits.POINTWISE_VALUES and result.judgement.sound
    return _tree(result, draws, scorer if small else None)


def whole_tree(result: Result, most: int) -> xr.DataTree:
    if most < 1:
        raise InputError(f"{option('draws')} must be at least 1")
    return _tree(result, (scorer := pointwise(result)).some(most), scorer)


def _tree(result: Result, draws: Integers, scorer: Pointwise | None) -> xr.DataTree:
    """At draws that are named by their place among all, equally many from each chain."""
    chains, length, _ = result.draws.values.shape
    kept = slice(None) if len(draws) == chains * length else draws[: len(draws) // chains]
    values = result.draws.values[:, kept]
    coords = dict(zip(SAMPLE_DIMS, map(range, values.shape), strict=False))
    groups = {"posterior": _posterior(result, values, dict(coords))}
    if stats := {name: (SAMPLE_DIMS, stat[:, kept]) for name, stat in result.draws.stats.items()}:
        groups["sample_stats"] = xr.Dataset(stats, coords)
    groups |= _pointwise(scorer, draws, coords) if scorer else {}
    return xr.DataTree.from_dict(groups)


def _variables(result: Result) -> list[Variable]:
    """The layout's, with the coefficients of a factor's levels as one array."""
    variables = list(result.layout.variables)
    if not isinstance(problem := result.problem, Regression):
        return variables
    for name, (columns, levels) in reversed(problem.model.prior.factors.items()):
        variables[columns[0] : columns[-1] + 1] = [Variable(name, {f"{name}_level": levels})]
    return variables


def _posterior(result: Result, values: Floats, coords: dict[str, Any]) -> xr.Dataset:
    """A variable keeps its own name where netCDF allows, and always has it as `long_name`."""
    layout, arrays = Layout(_variables(result)), {}
    dims: dict[tuple[str, ...], str] = {}  # by a dimension's name and labels
    for variable in layout.variables:
        keys = [(dim, *labels) for dim, labels in variable.coords.items()]
        for key in keys:
            if key not in dims:
                dims[key] = free_key(key[0], {*layout.keys.values(), *coords})
                coords[dims[key]] = _index(key[1:])
        block = layout.take(values, variable.name).reshape(*values.shape[:2], *variable.shape)
        along = (*SAMPLE_DIMS, *(dims[key] for key in keys))
        arrays[layout.keys[variable.name]] = along, block, {"long_name": variable.name}
    return xr.Dataset(arrays, coords, {"inference_library": "bayescheck"})


def _pointwise(scorer: Pointwise, draws: Integers, coords: dict[str, Any]) -> dict[str, xr.Dataset]:
    """A weighted row is repeated, so that ArviZ leaves out one observation at a time."""
    problem, shape = scorer.fit.problem, tuple(map(len, coords.values()))
    logps = scorer.log_likelihood(draws)(slice(None))
    if (weights := problem.outcome.weights) is not None:
        logps = logps.repeat(weights.astype(np.intp), axis=1)
    try:
        replicates = {free_key(name, ()): pair for name, pair in scorer.replicates(draws).items()}
    except CannotSimulateError:
        replicates = {}

    def group(arrays: Mapping[str, Floats]) -> xr.Dataset:
        named = {n: ((*SAMPLE_DIMS, f"{n}_row"), x.reshape(*shape, -1)) for n, x in arrays.items()}
        return xr.Dataset(named, coords)

    def typed(values: Floats) -> np.ndarray:
        whole = problem.discrete and np.abs(values).max() < 2**31
        return values.astype(np.int32) if whole else values

    name = next(iter(replicates)) if len(replicates) == 1 else "observations"
    prior = {"priors": (SAMPLE_DIMS, scorer.log_prior(draws).reshape(shape))}
    groups = {"log_likelihood": group({name: logps}), "log_prior": xr.Dataset(prior, coords)}
    if replicates:
        groups["posterior_predictive"] = group(
            {n: typed(pair[1]) for n, pair in replicates.items()}
        )
        groups["observed_data"] = xr.Dataset(
            {n: (f"{n}_row", typed(pair[0])) for n, pair in replicates.items()}
        )
    return groups


def draws_of(posterior: xr.Dataset, names: Sequence[str]) -> np.ndarray:
    """The array (chain, draw, parameter) again, from the variables in this order."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"], -1
    return np.concatenate([posterior[name].values.reshape(shape) for name in names], axis=-1)


def _index(labels: Sequence[str]) -> Sequence[object]:
    """Integers, if the labels are spelt as such and netCDF's can hold them."""
    if all(re.fullmatch("0|[1-9][0-9]{0,18}", label) and int(label) < 2**63 for label in labels):
        return list(map(int, labels))
    return [label.replace("\0", " ") for label in labels]
