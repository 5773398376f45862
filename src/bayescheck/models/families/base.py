"""What a likelihood must say of itself, and the speed-ups that it may add."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers, Rows
from bayescheck.core.distributions import Distribution

STEP = 1e-3  # of a finite difference in eta


class Support(Enum):
    """What an outcome is, and with it what a row's `size` is."""

    REAL = auto()  # its known sd
    POSITIVE = auto()  # 1
    COUNTS = auto()  # its exposure
    SUCCESSES = auto()  # its trials

    @property
    def discrete(self) -> bool:
        return self in (Support.COUNTS, Support.SUCCESSES)


class Link(NamedTuple):
    name: str
    apply: Callable[[Any], Floats]
    inverse: Callable[[Floats], Floats]


LOG = Link("log", np.log, np.exp)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The response, by row."""

    name: str
    y: Floats
    size: Floats
    censored: Booleans | None = None  # where the true value is only known to exceed y
    correlation_root: Floats | None = (
        None  # the Cholesky factor of a known correlation between rows
    )

    def __getitem__(self, rows: Rows) -> Self:
        censored = None if self.censored is None else self.censored[rows]
        return replace(self, y=self.y[rows], size=self.size[rows], censored=censored)


class Typical(NamedTuple):
    """The linear predictor of a model with no predictors, which sets the default priors."""

    baseline: float
    unit: float
    information: float  # the precision with which the data fix it


class Family(ABC):
    """A likelihood, written twice on purpose: in NumPy, and by PyMC's own distribution.

    `eta` is the linear predictor (draw, row). `y` and `size` are by row. The family's own `scales`
    come by name, each as an array (draw, 1).
    """

    title: ClassVar[str]  # of a regression
    name: ClassVar[str]
    support: ClassVar[Support]
    link: Link = LOG
    gaussian: ClassVar[bool] = False  # whether the log likelihood is quadratic in eta
    levels_off: ClassVar[bool] = False  # as a scale grows, which leaves it its prior's tail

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

    def expected(self, eta: Floats, size: Floats) -> Floats:
        return self.amounts(size) * self.link.inverse(eta)

    def logsf(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The log probability of exceeding y, which censoring needs."""
        raise NotImplementedError

    def variance(self, mean: Floats, size: Floats, **scales: Floats) -> Floats:
        """Which a regression's predictive checks need."""
        raise NotImplementedError

    def typical(self, outcome: Outcome) -> Typical:
        return Typical(float(self.link.apply(outcome.y.mean())), 1.0, len(outcome.y))

    def default_scales(self, unit: float) -> dict[str, Distribution]:
        return {}

    def directions(self, y: Floats, size: Floats) -> Floats | None:
        """1 or -1 for a row whose likelihood rises for ever with eta or with -eta; else 0."""
        return None

    # The rest are speed-ups. The audit holds each density that uses them to `logpdf`, so that
    # must call none of them.

    def kernel(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """`logpdf`, less any terms that hold no parameter."""
        return self.logpdf(eta, y, size, **scales)

    def total(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The kernel, summed over the rows."""
        return self.kernel(eta, y, size, **scales).sum(axis=1)

    def score(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """The kernel's derivative by eta."""
        above, below = (self.kernel(eta + step, y, size, **scales) for step in (STEP, -STEP))
        return (above - below) / (2 * STEP)

    def weight(self, eta: Floats, y: Floats, size: Floats, **scales: Floats) -> Floats:
        """Minus its second derivative."""
        above, below = (self.score(eta + step, y, size, **scales) for step in (STEP, -STEP))
        return (below - above) / (2 * STEP)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> "tuple[Family, Outcome] | None":
        """One row for each kind of row, or for all, with the same likelihood but for a constant."""
        return None

    def pooled(self, outcome: Outcome) -> "Pooled":
        """The log likelihood of rows that share one eta, merged if they can be."""
        family, row = self.merged(outcome, None) or (self, outcome)

        def total(eta: Floats, **scales: Floats) -> Floats:
            return family.total(eta.repeat(len(row.y), axis=1), row.y, row.size, **scales)

        return Pooled(total, cost=len(row.y))


class Pooled(NamedTuple):
    """It is nearly normal in (eta - origin) × the product of the scales, if there are any."""

    total: Callable[..., Floats]
    origin: float = 0.0
    cost: int = 1


def added(outcome: Outcome, kinds: Integers | None) -> Outcome:
    """With the outcomes and the sizes of each kind of row added up."""
    y, size = (
        np.array([column.sum()], float) if kinds is None else np.bincount(kinds, column)
        for column in (outcome.y, outcome.size)
    )
    return Outcome(outcome.name, y, size)
