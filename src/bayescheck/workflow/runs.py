"""What the workflows take from a fit."""

from dataclasses import dataclass

from bayescheck.core.errors import InputError
from bayescheck.inference.solution import Solution
from bayescheck.problems.base import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solved(Solution):
    problem: Problem


def require_sound(fit: Solution, name: str = "the fit") -> None:
    if not fit.judgement.sound:
        raise InputError(
            f"the verdict on {name} is {fit.judgement.verdict!r}, so its draws cannot be used; "
            "follow its advice and fit again"
        )
