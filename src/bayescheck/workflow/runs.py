"""What the workflows take from a fit."""

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.inference.solution import Result


def spaced(draws: Floats, most: int) -> Floats:
    """At most so many of the draws, as far apart as they can be."""
    return draws[np.linspace(0, len(draws), min(most, len(draws)), endpoint=False).astype(int)]


def require_sound(result: Result, name: str = "the fit") -> None:
    if not result.judgement.sound:
        raise InputError(
            f"the verdict on {name} is {result.verdict!r}, so its draws cannot be used; "
            "follow its advice and fit again"
        )
