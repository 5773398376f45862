"""A problem: a model, with the table that it came from and an account of both."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.distributions import Distribution
from bayescheck.core.precision import precision
from bayescheck.core.priors import Chosen
from bayescheck.data import Table
from bayescheck.inference.targets.base import Target
from bayescheck.models.model import Generative, Model
from bayescheck.models.outcome import Outcome

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class StatedPrior:
    """A prior as it was understood, with its mean, sd and 95% range where they are known."""

    name: str
    text: str
    default: bool = False
    mean: float = nan
    sd: float = nan
    lower: float = nan
    upper: float = nan

    @classmethod
    def of(cls, name: str, chosen: Chosen[Any]) -> Self:
        prior = chosen.prior
        return cls(name, str(prior), chosen.default, prior.mean, prior.sd, *prior.interval(0.95))


@dataclass(frozen=True)
class Description:
    """What was read, and what was assumed."""

    title: str
    model: str  # a sentence for the methods paragraph
    facts: Sequence[str]  # about the data and its codings
    priors: Sequence[StatedPrior]
    rows_used: int | None = None
    rows_dropped: int = 0
    notes: Sequence[str] = ()  # things the reader should know, such as separation
    units: Mapping[str, str] = field(default_factory=dict)
    ratios: Mapping[str, str] = field(default_factory=dict)  # parameter: name of its exponential
    steps: Mapping[str, float] = field(default_factory=dict)  # of predictors, in their own size
    text: str = ""  # the model as it was typed: a formula, or JAGS text


class Problem(ABC):
    kind: ClassVar[str]  # as a saved run names it
    model: Model
    target: Target
    description: Description
    table: Table | None = None  # the rows and columns in use
    exact: Mapping[str, Distribution] = {}  # posteriors that are known in closed form
    subject: str  # the outcome, as a sentence names it
    seconds: Mapping[str, float] = {}  # spent before the fit, to "read" and towards "sample"

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.layout.names

    @property
    def closed_forms(self) -> Mapping[str, Distribution]:
        """The closed forms that the chains are tested against. With none, one is integrated."""
        return self.exact

    @property
    @abstractmethod
    def outcome(self) -> Outcome:
        """What is observed, row by row."""

    @property
    @abstractmethod
    def discrete(self) -> bool:
        """Whether the rows have probabilities, rather than densities."""

    @precision()
    def pymc_model(self) -> pm.Model:
        """The model as a PyMC user would write it: generative, and in the data's own units."""
        return self.model.to_pymc()

    @abstractmethod
    def specification(self) -> dict[str, Any]:
        """JSON values from which, with the table, `restore` makes the problem again."""

    @classmethod
    @abstractmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        """The problem of a saved run, with the priors that were in force then."""


type Apart = Sequence[Callable[[], Problem]]  # for each group, what makes its own problem


@dataclass(frozen=True, eq=False)
class Forecast:
    """The model of some new rows, whose outcome is that nothing has happened yet."""

    model: Generative
    amounts: bool = True  # whether to give each row's expected value, and a new observation
    chance: bool = False  # whether to give the chance that something does happen
    column: str | None = None  # of trials
    typical: bool = False  # whether the rows are in a group whose effects are all 0
    flags: Mapping[str, Booleans] = field(default_factory=dict)


class BuiltIn(Problem):
    """A problem whose model can score, simulate and predict its rows."""

    model: Generative

    @property
    def outcome(self) -> Outcome:
        return self.model.outcome

    @property
    def discrete(self) -> bool:
        return self.model.family.support.discrete

    @abstractmethod
    def forecast(self, new: Table) -> Forecast: ...

    def typical_forecast(self, new: Table) -> Forecast:
        """With no group's own effects."""
        return self.forecast(new)


class Divisible(BuiltIn):
    """One that can be fitted to each group of its rows."""

    source: Table | None = None  # with the columns that the problem does not use
    prior: Chosen[Any]  # of its first parameter

    @abstractmethod
    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        """Two totals of each group of the table's rows, by name."""

    @abstractmethod
    def of_rows(self, rows: Integers) -> Problem:
        """The problem of some of the table's rows alone."""

    def apart(self, codes: Integers) -> Apart | None:
        """None if the totals are all that matters."""
        return None
