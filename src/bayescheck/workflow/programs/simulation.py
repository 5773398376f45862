"""A user's model before its data: draws from its priors, and the data sets that they give."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pymc as pm

from bayescheck.core.errors import CannotSimulateError, InputError
from bayescheck.inference.targets.forward import forward
from bayescheck.jags.extension import observed_arrays, unobserved
from bayescheck.jags.translate import from_listing
from bayescheck.models.hints import Listing, hints_of
from bayescheck.models.program import ProgramModel, plain
from bayescheck.models.views import observing
from bayescheck.workflow.programs.joint import simulating


def from_the_priors(
    model: Listing | pm.Model, count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """A table of the unknowns, and each observed array's values (draw, ...)."""
    if isinstance(model, Listing):
        try:
            before, names = _unobserved(model), observed_arrays(model)
        except InputError as error:
            raise CannotSimulateError(
                f"the model cannot be built without its data ({error})"
            ) from None
    else:
        before, names = ProgramModel(model), [variable.name for variable in model.observed_RVs]
    if before.given.potentials or not names:
        raise CannotSimulateError(
            "data can be simulated only from observed variables, and with no potential"
        )
    free = before.given.free_RVs
    with simulating("some unknown"):
        drawn = forward(
            [*map(plain, free), *(plain(before.given[n]) for n in names)], {}, count, rng
        )
    labels = [label for variable in free for label in before.elements[variable.name]]
    unknowns = np.hstack([values.reshape(count, -1) for values in drawn[: len(free)]], dtype=float)
    return pd.DataFrame(unknowns, columns=labels), dict(zip(names, drawn[len(free) :], strict=True))


@lru_cache(1)
def _unobserved(listing: Listing) -> ProgramModel:
    if tricks := hints_of(from_listing(listing)).unchecked:
        raise InputError(f"{tricks[0]} seems to be the zeros or the ones of a trick")
    return ProgramModel(unobserved(listing))


def twin(model: Listing | pm.Model, data: Mapping[str, np.ndarray]) -> ProgramModel:
    """The same model with these data, of which it sees the same elements."""
    if not isinstance(model, Listing):
        return ProgramModel(observing(model, data))
    old = model.data
    new = {n: np.where(np.isnan(old[n]), np.nan, data[n].reshape(old[n].shape)) for n in data}
    return ProgramModel(from_listing(replace(model, data={**old, **new}, inits={})))
