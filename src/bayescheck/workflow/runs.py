"""What the workflows take from a fit."""

from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.inference.solution import Solution
from bayescheck.problems.base import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solved(Solution):
    problem: Problem


def spaced(draws: Floats, most: int) -> Floats:
    """At most so many of the draws, as far apart as they can be."""
    return draws[np.linspace(0, len(draws), min(most, len(draws)), endpoint=False).astype(int)]


def require_sound(fit: Solution, name: str = "the fit") -> None:
    if not fit.judgement.sound:
        raise InputError(
            f"the verdict on {name} is {fit.judgement.verdict!r}, so its draws cannot be used; "
            "follow its advice and fit again"
        )
