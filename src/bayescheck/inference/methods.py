"""The table of samplers, and the reference: when each applies, and on which form of a target."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core import limits
from bayescheck.inference.obstacles import Decline, DeclinedError, Obstacle
from bayescheck.inference.references.base import Reference
from bayescheck.inference.references.conjugate import with_closed_forms
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Draws, Plan
from bayescheck.inference.samplers.crossed import crossed_gibbs
from bayescheck.inference.samplers.gibbs import collapsed_gibbs, gibbs
from bayescheck.inference.samplers.hamiltonian import hamiltonian_metropolis
from bayescheck.inference.samplers.metropolis import collapsed_metropolis, independence_metropolis
from bayescheck.inference.samplers.nuts import nuts
from bayescheck.inference.samplers.random_walk import random_walk_metropolis
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.plates import ByPlate
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.refining import by_plate
from bayescheck.inference.targets.regression import RegressionTarget

if TYPE_CHECKING:
    from bayescheck.inference.structure.collapsed import Collapsed


LONG = 3000  # a cost, which repays starting a process


@dataclass(frozen=True)
class Method:
    """A sampler, under the names that the user picks it by. It runs on `form(target)`, if any."""

    name: str
    proposal: str | None
    form: Callable[[Target], Target | None]
    run: Callable[[Any, Plan, np.random.Generator], Draws]
    most_draws: int = 32_000  # per chain, when the number is left to us


def too_large(target: Target) -> Decline | None:
    """Why only NUTS will do, and nothing can be integrated."""
    if isinstance(target, RegressionTarget) and not target.feasible:
        return Decline(Obstacle.CROSSED_GROUPS)
    if isinstance(target, ProgramTarget):
        model = target.model
        if sum(prod(model.shapes[name]) for name in model.discrete) > limits.PROGRAM_DISCRETE:
            return Decline(Obstacle.DISCRETE_UNKNOWNS, limits.PROGRAM_DISCRETE)
        if model.unknowns > limits.PROGRAM_UNKNOWNS:
            return Decline(Obstacle.UNKNOWNS, model.unknowns)
    return None


def structure(target: Target) -> Collapsed | Decline | None:
    """A user's model with its groups and states integrated out, or what stood in the way."""
    if not (isinstance(target, ProgramTarget) and target.model.may_have_structure):
        return None
    from bayescheck.inference.structure.recognition import recognised

    return recognised(target)


def _structured(target: Target) -> Target | None:
    form = structure(target)
    return form if isinstance(form, Target) else None


def _collapsed(target: Target) -> Target | None:
    """The scales of a normal regression."""
    exact = isinstance(target, RegressionTarget) and target.gaussian and target.feasible
    return target if exact and target.outer else None


def _at_once(target: Target) -> Target | None:
    return None if target.sparing else _collapsed(target)


def _in_parts(target: Target) -> Target | None:
    return target if target.sparing and target.gaussian else None


@lru_cache(1)
def _plates(target: Target) -> ByPlate | Decline | None:
    """A regression outside the normal family with its effects integrated out, if it has any."""
    if not isinstance(target, RegressionTarget) or target.gaussian or not target.model.groups:
        return None
    try:
        return too_large(target) or by_plate(target)
    except DeclinedError as error:
        return error.decline


def _by_plate(target: Target) -> Target | None:
    """With many nodes and rows, a Hamiltonian trajectory is cheaper than an integral."""
    if not isinstance(form := _plates(target), ByPlate):
        return None
    quick = form.lattice.nodes == 2 or form.cost < 10 * LONG
    return form if quick or form.guide.whitened.scant else None


def _by_dear_plate(target: Target) -> Target | None:
    form = _plates(target)
    return form if isinstance(form, ByPlate) and not _by_plate(target) else None


def _conjugate(target: Target) -> Target | None:
    ungrouped = isinstance(target, RegressionTarget) and not target.model.groups
    return _collapsed(target) if ungrouped else None


def _whole(target: Target) -> Target | None:
    """A density that leaves nothing to be sampled but what can be drawn exactly."""
    if isinstance(target, RegressionTarget):
        return _at_once(target) if target.model.groups else target.joint
    return None if too_large(target) else target


def _nearly_gaussian(target: Target) -> Target | None:
    return None if target.gaussian or too_large(target) else target


# Fastest first. A rate or a proportion has no Gibbs sampler: its one conditional would be the
# closed form itself, and a check of those draws against the closed form could not fail.
SAMPLERS = (
    Method("gibbs", None, _conjugate, gibbs),
    Method("gibbs", None, _at_once, collapsed_gibbs),
    Method("gibbs", None, _in_parts, crossed_gibbs, 16_000),
    Method("metropolis", "independence", _by_plate, collapsed_metropolis),
    Method("metropolis", "independence", _structured, collapsed_metropolis),
    Method("metropolis", "independence", _whole, independence_metropolis),
    Method("metropolis", "random-walk", _whole, random_walk_metropolis, 64_000),
    Method("metropolis", "hamiltonian", _nearly_gaussian, hamiltonian_metropolis, 16_000),
    Method("metropolis", "independence", _by_dear_plate, collapsed_metropolis),
    Method("nuts", None, lambda target: target, nuts, 8000),
)


def takes_long(target: Target) -> bool:
    """Whether both sides will. It also builds the forms that they share."""
    if isinstance(target, ProgramTarget):
        structure(target)
        return True
    form = _plates(target) or target
    grouped = isinstance(target, RegressionTarget) and bool(target.model.groups)
    return grouped and isinstance(form, Target) and form.cost > LONG


def integrand(target: Target) -> Target:
    """The form that a numerical reference integrates: that with the fewest outer parameters."""
    if decline := too_large(target):
        raise DeclinedError(*decline)
    if isinstance(form := _plates(target) or _collapsed(target) or _whole(target), Decline):
        raise DeclinedError(*form)
    assert form
    return form


def reference_of(
    target: Target, rng: np.random.Generator, level: float = 0.95
) -> tuple[Reference, bool]:
    """And whether it used the structure. A small model is tried whole, if its structure fails."""
    if isinstance(found := structure(target), Target):
        try:
            return numerical_reference(found, rng), True
        except DeclinedError as error:
            found = error.decline
    if found and too_large(target):
        raise DeclinedError(*found)
    reference = numerical_reference(form := integrand(target), rng, level)
    if isinstance(form, ProgramTarget):
        reference = with_closed_forms(reference, form, rng)
    return reference, False


class Shared(Enum):
    """What a sampler and a reference have in common, which their agreement cannot check."""

    NOTHING = auto()
    WHITENING = auto()  # and the family's fast likelihood
    DENSITY = auto()
    DENSITY_AND_EFFECTS = auto()  # the code that draws the latent effects, too


def shared(sampled: Target | None, integrated: Target | None) -> Shared:
    """From the form that each side used. NUTS and a closed form use none."""
    if sampled is None or integrated is None:
        return Shared.NOTHING
    if sampled is not integrated:
        return Shared.WHITENING
    return Shared.DENSITY_AND_EFFECTS if sampled.latent else Shared.DENSITY
