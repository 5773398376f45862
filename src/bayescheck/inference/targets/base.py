"""The one form that inference sees: outer parameters, and latent effects given them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from math import log, pi
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.inference.density import LogDensity
from bayescheck.models.model import Model


class Integrated(NamedTuple):
    """What a target has integrated or summed out."""

    effects: int = 0
    nodes: int = 0  # for each plate; 0 if its integral is exact
    states: int = 0  # discrete unknowns
    plates: int = 0
    noise: float = 0.0  # the sd of the log of their estimate


class Target(LogDensity):
    """The log density of unconstrained outer coordinates, with any latent effects integrated out.

    Given a point, the effects are an affine function of `latent` variates. Where `gaussian`, those
    are exactly standard normal, and elsewhere nearly so. Any constant may be left out.
    """

    model: Model
    names: tuple[str, ...]  # of the columns that `parameters` returns
    outer: tuple[str, ...]  # the parameters that the coordinates stand for
    latent: int = 0
    gaussian: bool = True
    sparing: bool = False  # whether it is so dear that only a few hundred points can be had
    # Variate i stands for the i-th parameter that is not outer. Each array lists blocks of them, a
    # row each. A block, such as a group's effects, moves only itself and blocks of earlier arrays.
    blocks: Sequence[Integers] = ()

    @abstractmethod
    def parameters(self, points: Floats, variates: Floats) -> Floats:
        """In the user's units. One point may stand beside many rows of variates."""

    def log_joint(self, points: Floats, variates: Floats) -> Floats:
        """The log density of the points and the variates, whose integral over those is `log`."""
        return self(points) - (np.vecdot(variates, variates) + self.latent * log(2 * pi)) / 2

    def centre(self, points: Floats) -> Floats:
        """The parameters, with every variate at 0."""
        return self.parameters(points, np.zeros((len(points), self.latent)))

    @property
    def leading(self) -> int:
        """How many columns are judged one by one. Any after those are many group effects."""
        return len(self.names)

    @property
    def single_will_do(self) -> bool:
        """Whether those others may be held in single precision."""
        return False

    @property
    def integrated(self) -> Integrated:
        return Integrated(self.latent)

    @property
    def has_evidence(self) -> bool:
        """Whether the model's plain density is known to have all its constants."""
        return self.model.normalised

    @property
    def outer_columns(self) -> list[int]:
        return [self.names.index(name) for name in self.outer]

    def outer_values(self, points: Floats) -> Floats:
        return self.centre(points)[:, self.outer_columns]

    def locate(self, values: Mapping[str, float]) -> Floats:
        """The point at which the outer parameters take these values. By default, their logs."""
        return np.log([values[name] for name in self.outer])

    @property
    def axes(self) -> Floats:
        """Row j moves outer parameter j by one unit (on the log or logit scale, if bounded)."""
        return np.eye(len(self.start))
