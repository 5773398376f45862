"""What every sampler is asked, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.core.arrays import Floats


class Algorithm(Enum):
    GIBBS = auto()
    METROPOLIS_WITHIN_GIBBS = auto()
    COLLAPSED_GIBBS = auto()
    INDEPENDENCE = auto()
    COLLAPSED_METROPOLIS = auto()
    RANDOM_WALK = auto()
    ONE_AT_A_TIME = auto()  # a random walk
    HAMILTONIAN = auto()
    PYMC_NUTS = auto()
    PYMC_COMPOUND = auto()
    NUTPIE = auto()
    FORWARD = auto()  # with no data, draws from the model


@dataclass(frozen=True)
class Plan:
    """How to run the chains. `draws` are kept per chain; `warmup=None` is the sampler's own."""

    chains: int = 4
    draws: int = 2000
    warmup: int | None = None
    thin: int = 1
    start: Mapping[str, float] | None = None
    jump: float | Mapping[str, float] | ArrayLike | None = None
    one_at_a_time: bool = False
    target_accept: float = 0.8
    may_decline: bool = False  # another sampler is waiting, should this one look hopeless
    ess: float = 0  # which a sampler may take extra steps between its draws to reach

    @property
    def steps(self) -> int:
        """Iterations after warm-up."""
        return self.draws * self.thin

    def warmup_or(self, default: int) -> int:
        return default if self.warmup is None else self.warmup

    def kept[T: np.generic](self, steps: NDArray[T]) -> NDArray[T]:
        """The iterations that outlive warm-up and thinning, of an array (chain, iteration, ...)."""
        return steps[:, steps.shape[1] - self.steps + self.thin - 1 :: self.thin]


@dataclass(frozen=True, eq=False)
class Draws:
    """The chains, as an array (chain, draw, parameter), and how they were made."""

    values: Floats
    algorithm: Algorithm | None  # a saved run has it only in words
    warmup: int
    acceptance: Mapping[str, float] = field(default_factory=dict)  # by what was updated
    stats: Mapping[str, NDArray[np.generic]] = field(default_factory=dict)  # each (chain, draw)
    strides: int = 1  # steps a draw, beside any thinning
    visited: Floats | None = None  # some of the points, if the sampler ran on a fast density

    @property
    def pooled(self) -> Floats:
        """All chains together, one draw a row."""
        return self.values.reshape(-1, self.values.shape[-1])
