"""The user's choices for a fit, checked."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

from bayescheck.core import limits
from bayescheck.core.errors import InputError, option, unknown

SAMPLER_NAMES = ("auto", "nuts", "gibbs", "metropolis")
PROPOSALS = ("independence", "random-walk", "hamiltonian")
# The least and the most of each whole-number setting.
BOUNDS = {
    "chains": (1, limits.CHAINS),
    "draws": (10, limits.ITERATIONS),
    "warmup": (0, limits.ITERATIONS),
    "thin": (1, limits.THIN),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a choice to the fit. Only then may it draw more, or change sampler."""

    sampler: str = "auto"
    chains: int = 4
    draws: int | None = None
    warmup: int | None = None
    thin: int = 1
    seed: int = field(default_factory=lambda: secrets.randbelow(10**9))
    level: float = 0.95
    proposal: str | None = None
    start: Mapping[str, float] | None = None
    jump: Any = None  # an sd; one for each parameter, by name or in order; or their covariance
    one_at_a_time: bool = False
    target_accept: float | None = None

    @classmethod
    def given(cls, **choices: Any) -> Self:
        """With the default for each choice that is None."""
        return cls(**{name: value for name, value in choices.items() if value is not None})

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLER_NAMES:
            raise unknown("sampler", self.sampler, SAMPLER_NAMES)
        if self.proposal is not None and self.proposal not in PROPOSALS:
            raise unknown("proposal", self.proposal, PROPOSALS)
        for name, (least, most) in BOUNDS.items():
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, Integral) and least <= int(value) <= most
            ):
                raise InputError(f"{name} is {value}; give a whole number from {least} to {most:,}")
        for name in ("level", "target_accept"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise InputError(f"{name} is {value}; give a share between 0 and 1, such as 0.95")
        if self.wanted_proposal and self.sampler not in ("auto", "metropolis"):
            given = ", ".join(map(option, ("proposal", "start", "jump", "one_at_a_time")))
            advice = option("sampler", "metropolis")
            raise InputError(f"{given} do not apply to {self.sampler}; use {advice}")
        if (self.jump is not None or self.one_at_a_time) and self.wanted_proposal != "random-walk":
            raise InputError(
                f"{option('jump')} and {option('one_at_a_time')} need "
                + option("proposal", "random-walk")
            )
        if self.target_accept is not None and (
            self.wanted_proposal or self.sampler not in ("auto", "nuts")
        ):
            raise InputError(f"{option('target_accept')} needs {option('sampler', 'nuts')}")

    @property
    def wanted_proposal(self) -> str | None:
        """Starting values and jumps ask for the random walk."""
        walks = self.start or self.jump is not None or self.one_at_a_time
        return self.proposal or ("random-walk" if walks else None)
