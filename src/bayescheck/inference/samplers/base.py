"""What every sampler is asked, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.core.arrays import Floats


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
    method: str  # in words, for the report
    warmup: int
    acceptance: Mapping[str, float] = field(default_factory=dict)  # by what was updated
    stats: Mapping[str, NDArray[np.generic]] = field(default_factory=dict)  # each (chain, draw)
    random_walk: bool = False  # the acceptance rate then tells whether the jumps suit

    @property
    def pooled(self) -> Floats:
        """All chains together, one draw a row."""
        return self.values.reshape(-1, self.values.shape[-1])


class UnsuitedError(Exception):
    """The sampler can tell beforehand that it would not mix."""


@dataclass(frozen=True)
class Sampler:
    """One way to sample a problem, under the names that `--sampler` and `--proposal` give it."""

    name: str
    run: Callable[[Plan, np.random.Generator], Draws]
    proposal: str | None = None
    most_draws: int = 32_000  # per chain, when the number is left to us
