"""Why a sampler or a reference may decline a target."""

from enum import Enum, auto
from math import nan
from typing import NamedTuple


class Obstacle(Enum):
    NO_MODE = auto()
    NO_PROBABILITY = auto()  # at any point that was tried
    SEVERAL_MODES = auto()
    COUNTLESS_MODES = auto()
    POOR_PROPOSAL = auto()
    UNKNOWNS = auto()  # too many: how many
    DISCRETE_UNKNOWNS = auto()
    CROSSED_GROUPS = auto()  # too many
    UNDEFINED = auto()  # in some draws, is all that the reference covers
    RECURSION = auto()
    UNBATCHED = auto()  # an operation that can only be run a point at a time
    ENTANGLED = auto()
    JOINT_STATES = auto()  # too many: the limit
    LEFT_OUTER = auto()  # too many: how many
    COSTLY_STRUCTURE = auto()
    NOISY_PLATES = auto()  # the sd of the log of their estimate
    PLATE_MODES = auto()
    FUNNEL = auto()
    PARETO_K = auto()  # too high: its value
    INACCURATE = auto()  # its own error, in posterior sds
    UNAUDITED = auto()  # is a density that it shares with the sampler


class Decline(NamedTuple):
    obstacle: Obstacle
    value: float = nan


class DeclinedError(Exception):
    def __init__(self, obstacle: Obstacle, value: float = nan) -> None:
        super().__init__(obstacle, value)
        self.decline = Decline(obstacle, value)


class NoModeError(DeclinedError):
    """The density has no peak that can be found."""
