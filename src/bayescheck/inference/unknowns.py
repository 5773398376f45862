"""The unknowns of a user's model that are not reported, but that its workflows need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.inference.sampling import Attempt
from bayescheck.models.program import ProgramModel


@dataclass(frozen=True, eq=False)
class Unreported:
    """Their values (draw, label) at any of the draws `held`, which count through the chains."""

    labels: Sequence[str]
    held: Integers
    at: Callable[[Integers], Floats]

    @classmethod
    def of(cls, labels: Sequence[str], held: Integers, values: Floats) -> Self:
        return cls(labels, held, lambda draws: values[held.searchsorted(draws)])


def thinned(draws: Integers, chains: int, most: int) -> Integers:
    """Equally many of each chain, and about `most` in all."""
    by_chain = draws.reshape(chains, -1)
    return by_chain[:, :: -(-by_chain.shape[1] // max(most // chains, 1))].ravel()


def worth_keeping(draws: Integers, chains: int, unknowns: int) -> Integers:
    return thinned(draws, chains, max(limits.UNKNOWN_VALUES // unknowns, limits.FEWEST_KEPT))


def unknowns_of(attempt: Attempt, seed: int) -> Unreported | None:
    """From the chains; or, if any were integrated out and never drawn, all are drawn on demand."""
    model, form, draws = attempt.form.model, attempt.form, attempt.draws
    if not isinstance(model, ProgramModel):
        return None
    every, reported = np.arange(attempt.size), set(model.layout.names)
    places = {name: place for place, name in enumerate(form.names)}
    columns = dict[str, int]()
    whole = True
    for name in (v.name for v in model.informed):
        labels, sampled = model.elements[name], model.labels.get(name, ())
        if sampled and sampled[0] in places:
            pairs = zip(labels, sampled, strict=True)
            columns |= {label: places[column] for label, column in pairs if label not in reported}
        else:
            whole = whole and reported.issuperset(labels)
    if not whole and draws.points is not None:
        labels = [label for v in model.informed for label in model.elements[v.name]]
        return Unreported(labels, every, _completer(form, draws.points, seed))
    if not columns:
        return None
    held = worth_keeping(every, len(draws.values), len(columns))
    return Unreported.of(list(columns), held, draws.pooled[np.ix_(held, list(columns.values()))])


def _completer(form: Any, points: Floats, seed: int) -> Callable[[Integers], Floats]:
    core = getattr(form, "core", form)

    @cache
    def in_users_units() -> Callable[[Floats], Floats]:
        return core.batch(core.pymc.replace_rvs_by_values(core.model.informed))

    @lru_cache(1)  # a run that is saved asks twice
    def at(draws: tuple[int, ...]) -> Floats:
        some, rng = points[list(draws)], np.random.default_rng(seed)
        return in_users_units()(some if core is form else form.completed(some, rng).points)

    return lambda draws: at(tuple(draws.tolist()))
