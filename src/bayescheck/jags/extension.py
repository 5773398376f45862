"""JAGS text for other data than its own: with more rows, or with nothing observed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pymc as pm

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.jags.syntax import Call, Expr, Name, Relation, Script, parse, walk
from bayescheck.jags.translate import from_listing
from bayescheck.jags.unroll import unroll
from bayescheck.models.hints import Listing

FROZEN = ("mean", "sd")  # of a column, which new rows must not move


def observed_arrays(listing: Listing) -> list[str]:
    """Those of stochastic nodes for which there are data, with `dinterval` and its kind."""
    targets = (
        relation.target.name for relation in parse(listing.text).model if relation.stochastic
    )
    return [name for name in dict.fromkeys(targets) if name in listing.data]


def unobserved(listing: Listing) -> pm.Model:
    """The model before any data were seen, which reports every stochastic node."""
    script = parse(listing.text)
    data = {name: x.astype(float, order="C") for name, x in listing.data.items()}
    for block in unroll(script, listing.data)[1]:
        if block.observed and block.array.name not in data:
            raise InputError(f"{block.array.name} is computed from the data")
        if block.observed:
            data[block.array.name].flat[block.positions] = np.nan
    drawn = (relation.target.name for relation in script.model if relation.stochastic)
    before = Listing(listing.text, data, {}, list(dict.fromkeys(drawn)))
    return from_listing(before, plain=True)


class Extension:
    """The arrays with a value for each row, of which `outcomes` are predicted from `inputs`."""

    def __init__(self, listing: Listing, observed: Collection[str], given: Collection[str]) -> None:
        """An array that is observed, is `given` for the new rows and is read, is an input."""
        self.listing, self.script = listing, parse(listing.text)
        observed = [name for name in observed if name in listing.data]
        self.rows = max((listing.data[name].size for name in observed), default=0)
        self.columns = [name for name, x in listing.data.items() if x.shape[:1] == (self.rows,)]
        vectors = [n for n in observed if n in self.columns and listing.data[n].ndim == 1]
        covariates = self.script.read_by(vectors) & set(given)
        self.outcomes = [name for name in vectors if name not in covariates] or vectors
        read = self.script.read_by(self.outcomes, covariates) - set(self.outcomes)
        self.inputs = [name for name in self.columns if name in read]
        if not vectors or any(listing.data[name].ndim > 1 for name in self.inputs):
            raise InputError(
                "new rows need a model whose data are vectors, with one value a row; else put the "
                "new cases in the data with NA for their outcomes, and monitor those"
            )

    def model(self, new: Mapping[str, Floats], count: int) -> pm.Model:
        """With so many rows after the data's own. What nothing needs repeats the first row."""
        old, unknown = self.listing.data, observed_arrays(self.listing)
        ranges = (
            over for r in self.script.model if r.target.name in self.outcomes for _, over in r.loops
        )
        bounds = {part.name for over in ranges for part in walk(over) if isinstance(part, Name)}
        longer = {
            n: old[n] + count for n in bounds & set(old) if old[n].size == 1 and old[n] == self.rows
        }
        for name in self.columns:
            filler = np.repeat(old[name][:1], count, axis=0) * (np.nan if name in unknown else 1)
            longer[name] = np.concatenate([old[name], new.get(name, filler)])
        changed = set(longer) - self.script.defined
        data = {**old, **longer} | {_before(name): old[name] for name in changed}

        def frozen(relations: tuple[Relation, ...]) -> tuple[Relation, ...]:
            return tuple(replace(r, value=_frozen(r.value, changed)) for r in relations)

        script = Script((), frozen(self.script.data), frozen(self.script.model))
        return from_listing(Listing(self.listing.text, data, {}, self.outcomes), True, script)


def _before(name: str) -> str:
    return f"{name} (as fitted)"


def _frozen(expression: Expr, changed: Collection[str], inside: bool = False) -> Expr:
    """With the mean and the sd of each changed array taken over the rows that were fitted."""
    match expression:
        case Call(name, arguments):
            inside = inside or name in FROZEN
            return replace(
                expression, arguments=tuple(_frozen(a, changed, inside) for a in arguments)
            )
        case Name(name, indices) if inside:
            indices = tuple(index and _frozen(index, changed, True) for index in indices)
            return replace(
                expression, name=_before(name) if name in changed else name, indices=indices
            )
    return expression
