"""The modes of the scales of a model with groups, of which there may be two.

A predictor that differs mostly between groups gives one mode with the pooled slope and small group
sds, and another with the slope within groups and sds large enough to undo it between them. A climb
from small sds finds only the first, so a second starts from the fit that leaves each group free.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property

import numpy as np

from bayescheck.inference.approximations.search import distinct, weighty
from bayescheck.inference.density import Mode, NoModeError
from bayescheck.problems.regression.family import Linearisation, Model
from bayescheck.problems.regression.system import System, feasible

FREER = 2.0  # how much more the free effects must vary than a mode's, for a second climb


class GroupedSolver(ABC):
    model: Model
    system: System  # about the first mode, or near it

    @abstractmethod
    def settle(self, sd: float | None) -> tuple[Mode, Linearisation]:
        """The mode above this sd of every grouping, or above a small one; and the fit there."""

    @cached_property
    def first(self) -> tuple[Mode, Linearisation]:
        return self.settle(None)

    @cached_property
    def free_sd(self) -> float | None:
        """The sd of freely fitted effects, if it is far above that of the first mode."""
        if not (self.model.codes and feasible(self.model)):
            return None
        with suppress(NoModeError):
            sds = np.exp(self.first[0].point[self.model.own_scales :])
            if (sd := self.system.free_sd()) > FREER * np.linalg.norm(sds):
                return sd
        return None

    @cached_property
    def peaks(self) -> dict[Mode, Linearisation]:
        """Those that hold any probability, weightiest first. Empty if no climb ends at one."""
        found = {}
        with suppress(NoModeError):
            found = dict([self.first])
            if self.free_sd:
                found.update([self.settle(self.free_sd)])
        return {mode: found[mode] for mode in weighty(distinct(list(found)))} if found else {}
