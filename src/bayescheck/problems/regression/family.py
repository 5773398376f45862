"""What a regression family must provide, and the numerical form of a regression."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, log, nan
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import PositivePrior
from bayescheck.core.exhibits import Check
from bayescheck.core.priors import Chosen
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.inference.density import Mode
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Sampler
from bayescheck.problems.regression.coefficients import Coefficients
from bayescheck.problems.regression.replicates import Replicates
from bayescheck.problems.regression.separation import Separation

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@dataclass(frozen=True, eq=False)
class Outcome:
    """The response, with each row's size: its trials, its exposure, or its known sd."""

    y: Floats
    size: Floats
    subject: str  # what is modelled, in words
    facts: Sequence[str]
    baseline: float  # the linear predictor of a model with no predictors
    spread: float  # the unit of the linear predictor, for default priors
    information: float  # the precision with which the data fix the baseline
    scales: Mapping[str, PositivePrior] = field(default_factory=dict)  # own, with default priors
    mixing: Floats | None = None  # the Cholesky factor of a known correlation between rows


@dataclass(frozen=True)
class Scale:
    """A positive parameter. With `power` 2, the prior is on its square."""

    name: str
    chosen: Chosen[PositivePrior]
    power: int = 1

    def log_prior(self, log_scale: Floats) -> Floats:
        return self.chosen.prior.log_density_of_log(self.power * log_scale) + log(self.power)

    def quantile(self, p: Floats | float) -> Floats:
        return np.clip(self.chosen.prior.quantile(p), 1e-100, 1e100) ** (1 / self.power)

    @property
    def median(self) -> float:
        return float(self.quantile(0.5))


@dataclass(frozen=True, eq=False)
class Model:
    """The linear predictor is `z @ w` plus one effect from each grouping.

    `names` are the coefficients, the family's scales, each grouping's sd, then the effects.
    """

    names: tuple[str, ...]
    z: Floats
    outcome: Outcome
    coefficients: Coefficients
    scales: Sequence[Scale]
    codes: Sequence[Integers]
    sizes: Sequence[int]  # groups in each grouping

    @property
    def width(self) -> int:
        return self.z.shape[1]

    @property
    def own_scales(self) -> int:
        """How many of the scales are the family's."""
        return len(self.scales) - len(self.codes)

    @property
    def tails(self) -> dict[str, float]:
        """A scale may lack a moment that its prior lacks. `shape` does: its likelihood levels."""
        found = {}
        for scale in self.scales:
            if isnan((prior := scale.chosen.prior).sd):
                found[scale.name] = 1.0 + (not isnan(prior.mean)) if scale.name == "shape" else nan
        return found

    def log_scale_prior(self, log_scales: Floats) -> Floats:
        terms = (scale.log_prior(s) for scale, s in zip(self.scales, log_scales.T, strict=False))
        return sum(terms, np.zeros(len(log_scales)))

    def report(self, w: Floats, log_scales: Floats, *effects: Floats) -> Floats:
        return np.hstack([w @ self.coefficients.to_user.T, np.exp(log_scales), *effects])

    def parts(self, draws: Floats) -> list[Floats]:
        """The coefficients, the family's scales, the groupings' sds, then each one's effects."""
        widths = [self.width, self.own_scales, len(self.codes), *self.sizes]
        return np.split(draws, np.cumsum(widths[:-1]), axis=1)

    def log_prior(self, draws: Floats) -> Floats:
        """Of the coefficients and the scales, each on the scale that its prior was given on."""
        w = np.linalg.solve(self.coefficients.to_user, draws[:, : self.width].T).T
        pairs = zip(self.scales, draws[:, self.width :].T, strict=False)
        terms = (scale.chosen.prior.log_density(values**scale.power) for scale, values in pairs)
        return sum(terms, self.coefficients.log_prior(w))

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        prior = self.coefficients
        w = np.linalg.solve(prior.rows, (prior.means + rng.standard_normal((count, self.width))).T)
        scales = np.empty((count, len(self.scales)))
        for column, scale in zip(scales.T, self.scales, strict=True):
            column[:] = scale.quantile(rng.random(count))
        pairs = zip(scales.T[self.own_scales :], self.sizes, strict=True)
        effects = (sd[:, None] * rng.standard_normal((count, size)) for sd, size in pairs)
        return self.report(w.T, np.log(scales), *effects)


@dataclass(frozen=True, eq=False)
class Linearisation:
    """A normal stand-in for the likelihood: `z @ (w - self.w)` plus effects fits `residuals`."""

    w: Floats
    residuals: Floats
    weights: Floats
    log_scales: Floats


class Solver(Protocol):
    """The samplers and the reference that exploit a family's structure."""

    @property
    def linearisation(self) -> Linearisation: ...
    @property
    def free_sd(self) -> float | None: ...
    @property
    def peaks(self) -> Mapping[Mode, Linearisation]: ...
    def samplers(self) -> Sequence[Sampler]: ...
    def reference(self, rng: np.random.Generator) -> Reference: ...

    def laplace(self) -> tuple[Floats, Floats]:
        """Roughly the posterior mean of w and its covariance, at the working scales."""

    def separation(self, columns: Floats) -> Separation | None:
        """Among the columns `z @ columns`, if the family's likelihood can rise for ever."""


class Family(ABC):
    """A likelihood. `eta` is the linear predictor (draw, row), and `scales` is (draw, scale)."""

    title: ClassVar[str]
    sentence: ClassVar[str]  # completes "the outcome was modelled as"
    size_option: ClassVar[str]  # the keyword that names the column of sizes
    options: ClassVar[tuple[str, ...]] = ()  # other keywords that it takes
    ratio: ClassVar[str | None] = None  # the name of a slope's exponential
    mean_label: ClassVar[str]  # the mean of a row of size 1, with {} for the subject
    discrete: ClassVar[bool] = True

    def amounts(self, size: Floats) -> Floats:
        """What each row's mean is proportional to."""
        return size

    @abstractmethod
    def sizes(self, table: Table, column: str) -> Floats:
        """The sizes in a column, of fitted rows or of new ones."""

    @abstractmethod
    def read(self, design: Design, size: str | None, **options: Any) -> Outcome: ...

    @abstractmethod
    def solver(self, model: Model) -> Solver: ...

    @abstractmethod
    def observe(
        self, eta: "TensorVariable", outcome: Outcome, scales: Sequence["TensorVariable"]
    ) -> None:
        """Add the likelihood to the current PyMC model."""

    @abstractmethod
    def log_likelihood(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """Of each row, constants included."""

    @abstractmethod
    def mean(self, eta: Floats, size: Floats) -> Floats: ...

    @abstractmethod
    def variance(self, mean: Floats, size: Floats, scales: Floats) -> Floats: ...

    @abstractmethod
    def checks(self, replicates: Replicates) -> Sequence[Check]:
        """The predictive checks that suit the family."""

    @abstractmethod
    def simulate(
        self, eta: Floats, size: Floats, scales: Floats, rng: np.random.Generator
    ) -> Floats: ...
