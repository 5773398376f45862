"""A result's draws as the tree that ArviZ takes."""

import re
from collections.abc import Sequence

import numpy as np
import xarray as xr

from bayescheck.core.layout import SAMPLE_DIMS, free_key
from bayescheck.report.result import Result


def inference_tree(result: Result) -> xr.DataTree:
    """A variable keeps its own name where netCDF allows, and always has it as `long_name`."""
    values = result.draws.values
    coords: dict[str, Sequence[object]] = dict(
        zip(SAMPLE_DIMS, map(range, values.shape), strict=False)
    )
    stats = {name: (SAMPLE_DIMS, stat) for name, stat in result.draws.stats.items()}
    groups = {"sample_stats": xr.Dataset(stats, coords)} if stats else {}
    layout, arrays = result.layout, {}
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
    posterior = xr.Dataset(arrays, coords, {"inference_library": "bayescheck"})
    return xr.DataTree.from_dict({"posterior": posterior} | groups)


def draws_of(posterior: xr.Dataset, names: Sequence[str]) -> np.ndarray:
    """The array (chain, draw, parameter) again, from the variables in this order."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"], -1
    return np.concatenate([posterior[name].values.reshape(shape) for name in names], axis=-1)


def _index(labels: Sequence[str]) -> Sequence[object]:
    """Integers, if the labels are spelt as such and netCDF's can hold them."""
    if all(re.fullmatch("0|[1-9][0-9]{0,18}", label) and int(label) < 2**63 for label in labels):
        return list(map(int, labels))
    return [label.replace("\0", " ") for label in labels]
