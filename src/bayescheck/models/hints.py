"""What a PyMC model cannot say of itself, above all one that was made from JAGS text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Listing:
    """JAGS text, and all else from which its model can be made again."""

    text: str
    data: Mapping[str, Floats]
    inits: Mapping[str, Floats]
    monitor: Sequence[str]


@dataclass(frozen=True, eq=False)
class Observation:
    """Some elements of an observed array, and the variable or potential that scores them."""

    array: str
    positions: Integers  # in the flattened array, with a row for each term of the likelihood
    labels: Sequence[str]
    values: Floats  # shaped as the distribution is; the lower ends, if they are censored
    term: Any
    distribution: Any  # of a value that is not censored
    window: Any = None  # that distribution, cut down to what is known of the censored values
    upper: Floats | None = None  # their other ends


@dataclass(frozen=True)
class Hints:
    """A model carries them as its attribute `bayescheck`."""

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
    listing: Listing | None = None
    elements: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each free variable
    observations: Sequence[Observation] | None = None  # None if labels were summed out of them


def hints_of(model: pm.Model) -> Hints:
    if not isinstance(hints := getattr(model, "bayescheck", Hints()), Hints):
        raise InputError("a model's attribute `bayescheck` must be a bayescheck.Hints")
    return hints
