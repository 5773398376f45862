"""Which column of the draws is which parameter."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count, product
from math import prod

from bayescheck.core.arrays import Floats

SAMPLE_DIMS = ("chain", "draw")


def numbered(labels: Iterable[str]) -> list[str]:
    """Repeats are numbered, as in `a`, `a (2)`, so that no parameter is hidden behind another."""
    labels = list(labels)
    taken, seen = set(labels), Counter[str]()
    if len(taken) < len(labels):
        for place, label in enumerate(labels):
            seen[label] += 1
            if seen[label] > 1:
                others = (f"{label} ({number})" for number in count(seen[label]))
                labels[place] = next(free for free in others if free not in taken)
                taken.add(labels[place])
    return labels


def free_key(label: str, taken: Collection[str]) -> str:
    """A name that xarray, netCDF and PyMC accept, and that is not taken."""
    key = label.replace("/", " per ").strip(". ") or "_"
    while key in taken or key in SAMPLE_DIMS:
        key += "_"
    return key


@dataclass(frozen=True)
class Variable:
    """A scalar, or an array with a label for each index of each dimension."""

    name: str
    coords: Mapping[str, Sequence[str]] = field(default_factory=dict)
    continuous: bool = True  # and not derived, so that a constant chain is a stuck one
    minor: bool = False  # left out of short summaries, as group effects are
    lower: bool = False  # an array below the top level of a user's model

    def __post_init__(self) -> None:
        coords = {dim: numbered(labels) for dim, labels in self.coords.items()}
        object.__setattr__(self, "coords", coords)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coords.values()))

    @property
    def labels(self) -> list[str]:
        if not self.coords:
            return [self.name]
        return [f"{self.name}[{','.join(index)}]" for index in product(*self.coords.values())]


@dataclass(frozen=True)
class Layout:
    """The variables' elements, end to end. Those `unmonitored` are judged, but not reported."""

    variables: Sequence[Variable]
    unmonitored: Sequence[Variable] = ()

    @cached_property
    def sampled(self) -> tuple[str, ...]:
        variables = (*self.variables, *self.unmonitored)
        return tuple(numbered(label for variable in variables for label in variable.labels))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns that are reported."""
        return self.sampled[: sum(prod(variable.shape) for variable in self.variables)]

    @cached_property
    def owners(self) -> dict[str, Variable]:
        """Each column's variable."""
        variables = (*self.variables, *self.unmonitored)
        each = (variable for variable in variables for _ in range(prod(variable.shape)))
        return dict(zip(self.sampled, each, strict=True))

    @cached_property
    def main(self) -> list[str]:
        return [name for name in self.names if not self.owners[name].minor]

    @cached_property
    def ranked(self) -> list[str]:
        """Those, with the top-level parameters first."""
        return sorted(self.main, key=lambda name: self.owners[name].lower)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Those of each reported variable."""
        ends = list(accumulate((prod(variable.shape) for variable in self.variables), initial=0))
        return {v.name: slice(*ends[place : place + 2]) for place, v in enumerate(self.variables)}

    def take(self, draws: Floats, name: str) -> Floats:
        """One variable's columns, of draws (..., parameter)."""
        return draws[..., self.columns[name]]

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each variable's name for ArviZ and PyMC: its own, where they allow."""
        keys, taken = {}, set(self.columns)
        for name in self.columns:
            keys[name] = name if free_key(name, ()) == name else free_key(name, taken)
            taken.add(keys[name])
        return keys
