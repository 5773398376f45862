"""Predictions from a user's model, which is built again with the new rows after its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.distributions.shape_utils import change_dist_size
from pymc.exceptions import UndefinedMomentException
from pytensor.graph import ancestors, graph_replace

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.precision import precision
from bayescheck.core.text import listed
from bayescheck.data import Table
from bayescheck.inference.targets.forward import forward
from bayescheck.jags.data import Columns
from bayescheck.jags.extension import Extension
from bayescheck.models.program import ProgramModel, plain
from bayescheck.problems.program import Program
from bayescheck.workflow.programs.joint import Assigned, JointDensity, afresh, simulating

TRIED = 5  # draws at which the longer model must score the old rows as the fitted one does


class Predicted(NamedTuple):
    """Arrays (draw, row). There is no expected value where PyMC knows of none."""

    array: str
    new: Floats
    expected: Floats | None


def fitted_rows(
    joint: JointDensity, draws: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Predicted]]:
    assigned, frames, found = joint.assigned(draws, joint.program.informed, rng), [], []
    for array, parts in joint.program.arrays.items():
        order = np.concatenate([part.positions.ravel() for part in parts]).argsort()
        labels = np.concatenate([part.labels for part in parts])
        seen = np.concatenate(
            [p.values.ravel() * (1 if p.window is None else np.nan) for p in parts]
        )
        frames.append(pd.DataFrame({"node": labels[order], "observed": seen[order]}))
        found.append(
            _predicted(
                array, [part.distribution for part in parts], order, assigned, len(draws), rng
            )
        )
    return pd.concat(frames, ignore_index=True), found


def new_rows(
    problem: Program, joint: JointDensity, draws: pd.DataFrame, new: Table, rng: np.random.Generator
) -> list[Predicted]:
    if len(new) > limits.PROGRAM_ROWS:
        raise InputError(f"a model of your own predicts up to {limits.PROGRAM_ROWS:,} rows at once")
    how = _by_listing if joint.program.hints.listing else _by_recipe if problem.recipe else _by_data
    return list(how(problem, joint, draws, Columns(new), rng))


def _columns(new: Columns, names: Collection[str]) -> dict[str, str]:
    keys = new.match(names)
    if missing := [name for name in names if name not in keys]:
        raise InputError(f"{new.name} needs a column for {listed(missing)}, which the model reads")
    for key in keys.values():
        new.table.require(new.table.present(key), key, "a prediction needs a value")
    return keys


def _predicted(
    array: str,
    variables: Sequence[Any],
    places: Any,
    assigned: Assigned,
    count: int,
    rng: np.random.Generator,
) -> Predicted:
    def chosen(arrays: Sequence[np.ndarray]) -> Floats:
        return np.hstack([each.reshape(count, -1) for each in arrays], dtype=float)[:, places]

    with simulating(array):  # which a table that was filled in has done already
        new = chosen(forward([plain(afresh(v)) for v in variables], assigned, count, rng))
    try:
        return Predicted(
            array, new, chosen(forward(list(map(mean, variables)), assigned, count, rng))
        )
    except NotImplementedError, UndefinedMomentException:
        return Predicted(array, new, None)


def _require_alike(old: Floats, again: Floats) -> None:
    if old.shape != again.shape or not np.allclose(old, again, rtol=1e-6, atol=1e-6):
        raise InputError(
            "the new rows change what the model says of the fitted ones, as when it centres, "
            "scales or codes a column by that column's own values; use fixed numbers there"
        )


def _by_listing(
    _: Program, joint: JointDensity, draws: pd.DataFrame, new: Columns, rng: np.random.Generator
) -> Iterator[Predicted]:
    listing, count = joint.program.hints.listing, len(new.table)
    assert listing
    extension = Extension(listing, joint.program.arrays, new.match(listing.data))
    given = {name: new.numbers(key) for name, key in _columns(new, extension.inputs).items()}
    try:
        longer = JointDensity(program := ProgramModel(extension.model(given, count)))
    except InputError as error:
        where = f"as rows {extension.rows + 1:,} onwards, {new.name} does not suit the model"
        raise InputError(
            f"{where}: {str(error).removeprefix('the data does not suit the model: ')}"
        ) from None
    old, again = (each.log_likelihood(draws[:TRIED]) for each in (joint, longer))
    own = [label for part in longer.parts for label in part.labels[:: part.positions.shape[1]]]
    fitted = {label for part in joint.parts for label in part.labels}
    _require_alike(old, again[:, np.array([label in fitted for label in own])[program.row_order]])
    assigned = longer.assigned(draws, program.given.free_RVs, rng)
    for array in extension.outcomes:
        variables = [
            v for v in program.given.free_RVs if program.elements[v.name][0].startswith(f"{array}[")
        ]
        labels = pd.Index([label for v in variables for label in program.elements[v.name]])
        places = labels.get_indexer(
            pd.Index(f"{array}[{extension.rows + 1 + i}]" for i in range(count))
        )
        if (places < 0).any():
            raise InputError(f"the loop over {array} must end at a count in the data, such as N")
        yield _predicted(array, variables, places, assigned, len(draws), rng)


def _longer(
    values: Mapping[str, Any], joint: JointDensity, new: Columns
) -> tuple[int, dict[str, np.ndarray]]:
    """The fitted rows, and the columns with the new ones. An outcome's first value stands in."""
    rows, count = max(part.values.size for part in joint.parts), len(new.table)
    columns = {name: np.asarray(x) for name, x in values.items() if np.shape(x) == (rows,)}
    seen = [part.values for part in joint.parts]
    outcomes = [n for n, x in columns.items() if any(np.array_equal(x, y) for y in seen)]
    keys = _columns(new, [name for name in columns if name not in outcomes])
    if not columns or any(part.values.shape != (rows,) for part in joint.parts):
        raise InputError(
            "new rows need a model whose data are vectors of one length, each in a pm.Data or an "
            "argument of the function `model`; with no table, the fitted rows are predicted"
        )
    more = {n: new.value(keys[n]) if n in keys else x[:1].repeat(count) for n, x in columns.items()}
    return rows, {name: np.concatenate([x, more[name]]) for name, x in columns.items()}


@precision()
def _by_recipe(
    problem: Program,
    joint: JointDensity,
    draws: pd.DataFrame,
    new: Columns,
    rng: np.random.Generator,
) -> list[Predicted]:
    assert problem.recipe
    rows, columns = _longer(problem.recipe.values, joint, new)
    longer = JointDensity(ProgramModel(problem.recipe.make(**{**problem.recipe.values, **columns})))
    assigned = longer.assigned(draws, longer.program.informed, rng)
    return _beyond(
        joint, [part.term for part in longer.parts], assigned, draws, rows, len(new.table), rng
    )


@precision()
def _by_data(
    _: Program, joint: JointDensity, draws: pd.DataFrame, new: Columns, rng: np.random.Generator
) -> list[Predicted]:
    read = set(ancestors([part.term for part in joint.parts]))
    shared = {v.name: v for v in joint.program.given.data_vars if v in read}
    rows, columns = _longer({name: v.get_value() for name, v in shared.items()}, joint, new)
    assigned = joint.assigned(draws, joint.program.informed, rng)
    swaps = {shared[name]: pt.as_tensor(x) for name, x in columns.items()}
    resized = [change_dist_size(part.term, rows + len(new.table)) for part in joint.parts]
    terms = graph_replace(
        resized,
        {v: v.type.filter_variable(x.astype(v.dtype)) for v, x in swaps.items()},
        strict=False,
    )
    return _beyond(joint, terms, assigned, draws, rows, len(new.table), rng)


def _beyond(
    joint: JointDensity,
    terms: Sequence[Any],
    assigned: Assigned,
    draws: pd.DataFrame,
    rows: int,
    count: int,
    rng: np.random.Generator,
) -> list[Predicted]:
    """From observed variables whose first `rows` are the fitted ones."""
    pairs = list(zip(joint.parts, terms, strict=True))
    if any(not set(terms).isdisjoint(ancestors(term.owner.inputs)) for term in terms):
        raise InputError("new rows cannot be predicted where one observed variable reads another")
    logps = [
        joint.log_density(t, np.resize(p.values, rows + count).astype(t.dtype))[:rows]
        for p, t in pairs
    ]
    few = {variable: values[:TRIED] for variable, values in assigned.items()}
    again = np.hstack(forward(logps, few, TRIED, rng))[:, joint.program.row_order]
    _require_alike(joint.log_likelihood(draws[:TRIED]), again)
    return [
        _predicted(p.array, [t], slice(rows, None), assigned, len(draws), rng) for p, t in pairs
    ]
