"""What a likelihood must say of itself, and the speed-ups that it may add.

`eta` is the linear predictor (draw, row). `y` and `size` are by row. The family's own `scales` come
by name, each as an array (draw, 1).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Distribution
from bayescheck.models.families.links import LOG, ChanceLink, Link, log_difference
from bayescheck.models.outcome import Outcome

STEP = 1e-3  # of a finite difference in eta, as a share of the width


class Support(Enum):
    """What an outcome is. A row's `size` is 1, but where it says."""

    REAL = auto()  # its known sd
    POSITIVE = auto()
    TIMES = auto()  # which may be censored
    SHARES = auto()
    COUNTS = auto()  # its exposure
    SUCCESSES = auto()  # its trials
    RANKS = auto()  # of ordered levels, from 0

    @property
    def discrete(self) -> bool:
        return self in (Support.COUNTS, Support.SUCCESSES, Support.RANKS)


class Typical(NamedTuple):
    """A model with no predictors, which sets the default priors and starts every search."""

    baseline: float  # its linear predictor
    unit: float
    information: float  # the precision with which the data fix it
    scales: Mapping[str, float] = {}  # the family's, where they are not about one unit


class RowTerm(ABC):
    """A row's log likelihood as inference sees it. All but the kernel can be left to default.

    The audit holds each density that uses these to the family's `logpdf`, which must call none.
    """

    @abstractmethod
    def kernel(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """Less any terms that hold no parameter."""

    def width(self, **scales: Floats) -> Floats | float:
        """The change in eta over which the kernel bends."""
        return 1.0

    def total(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The kernel, summed over the rows."""
        return self.kernel(eta, y, size, **scales).sum(axis=1)

    def score(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The kernel's derivative by eta."""
        step = STEP * self.width(**scales)
        above, below = (self.kernel(eta + move, y, size, **scales) for move in (step, -step))
        return (above - below) / (2 * step)

    def weight(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """Minus its second derivative."""
        step = STEP * self.width(**scales)
        above, at, below = (self.kernel(eta + move, y, size, **scales) for move in (step, 0, -step))
        return (2 * at - above - below) / step**2

    def information(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The weight; or, if that is often negative, its expectation."""
        return self.weight(eta, y, size, **scales)


class Family(RowTerm):
    """A likelihood, written twice on purpose: in NumPy, and by PyMC's own distribution."""

    title: str  # of a regression
    name: str
    support: Support
    link: Link = LOG
    ratio: str | None = None  # what the exponential of a slope is called
    options: tuple[str, ...] = ()  # of a regression, that go with it
    gaussian: ClassVar[bool] = False  # whether the log likelihood is quadratic in eta
    robust: ClassVar[bool] = False  # whether it can ignore rows, and so has a mode for each cluster
    levels_off: bool = False  # as a scale grows, which leaves it its prior's tail

    @abstractmethod
    def logpdf(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """Of each row, constants included."""

    @abstractmethod
    def in_pymc(self, pm: ModuleType, eta: Any, size: Any, **scales: Any) -> Any: ...

    @abstractmethod
    def draw(
        self, rng: np.random.Generator, eta: Floats, size: Floats, **scales: Floats
    ) -> Floats: ...

    def amounts(self, size: Floats) -> Floats:
        """What each row's mean is proportional to."""
        return size if self.support.discrete else np.ones(len(size))

    def expected(self, eta: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.amounts(size) * self.link.inverse(eta)

    def variance(self, eta: Floats, size: Floats, **scales: Floats) -> Floats:
        """Or anything like it, by which the predictive checks can standardise a residual."""
        raise NotImplementedError

    def logsf(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The log probability of exceeding y, for censoring and for the check of outliers."""
        raise NotImplementedError

    def log_between(self, eta: Floats, lower: Floats, upper: Floats, **scales: Floats) -> Floats:
        ones = np.ones(1)
        return log_difference(*(self.logsf(eta, end, ones, **scales) for end in (lower, upper)))

    def typical(self, outcome: Outcome) -> Typical:
        return Typical(float(self.link.apply(outcome.mean(outcome.y))), 1.0, outcome.count)

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {}

    def with_link(self, link: ChanceLink) -> Family:
        """If `link` is among its options."""
        raise NotImplementedError

    def directions(self, outcome: Outcome) -> Floats | None:
        """1 or -1 for a row whose likelihood rises for ever with eta or with -eta; else 0."""
        return None

    def kernel(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        return self.logpdf(eta, y, size, **scales)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome] | None:
        """One row for each kind of row, or for all, with the same likelihood but for a constant."""
        return None

    def pooled(self, outcome: Outcome) -> Pooled | None:
        """A quick log likelihood of rows that share one eta, where they cannot be merged."""
        return None


class Pooled(NamedTuple):
    """It is nearly normal in (eta - origin) × the product of the scales, if there are any."""

    total: Callable[..., Floats]
    origin: float = 0.0
    cost: int = 1


def added(outcome: Outcome, kinds: Integers | None) -> Outcome:
    """With the outcomes and the sizes of each kind of row added up."""

    def totals(column: Floats) -> Floats:
        column = column if outcome.weights is None else column * outcome.weights
        return np.array([column.sum()], float) if kinds is None else np.bincount(kinds, column)

    return Outcome(outcome.name, totals(outcome.y), totals(outcome.size))
