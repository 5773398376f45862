"""What every sampler is asked, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.base import Target


class Algorithm(Enum):
    GIBBS = auto()
    METROPOLIS_WITHIN_GIBBS = auto()
    COLLAPSED_GIBBS = auto()
    CROSSED_GIBBS = auto()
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
    single: bool = False  # whether to hold the group effects in single precision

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
    leading: Floats | None = None  # the columns that are judged one by one, in double precision
    points: Floats | None = None  # all of those, if the model is a user's
    kept_every: int = 1  # of the draws that were judged

    @property
    def pooled(self) -> Floats:
        """All chains together, one draw a row."""
        return self.values.reshape(-1, self.values.shape[-1])


class Record:
    """Room for a plan's draws (chain, draw, parameter), to be filled a few at a time."""

    def __init__(self, target: Target, plan: Plan) -> None:
        shape = plan.chains, plan.draws
        self.values: Any = np.empty(
            (*shape, len(target.names)), np.float32 if plan.single else float
        )
        self.leading = (
            np.empty((*shape, target.leading))
            if plan.single
            else self.values[..., : target.leading]
        )

    def __setitem__(self, places: Any, values: Floats) -> None:
        self.values[places] = values
        self.leading[places] = values[..., : self.leading.shape[2]]

    def first(self, draws: int) -> Self:
        self.values, self.leading = self.values[:, :draws], self.leading[:, :draws]
        return self

    def draws(
        self,
        algorithm: Algorithm,
        warmup: int,
        acceptance: Mapping[str, float],
        visited: Floats | None,
    ) -> Draws:
        return Draws(
            self.values, algorithm, warmup, acceptance, visited=visited, leading=self.leading
        )
