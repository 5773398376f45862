"""The closed form of a user's model, where its text is a conjugate one.

A normal, gamma or beta log density is linear in two functions of the unconstrained coordinate. If
least squares fits the model's log density with those to rounding error, far into the tails, the
unknowns are independent and have these distributions. The numerical reference must then agree.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta, Distribution, Gamma, Normal
from bayescheck.core.errors import InputError
from bayescheck.inference.references.base import Reference
from bayescheck.inference.targets.program import ProgramTarget

REACH = 4  # times the range of the reference's typical points
ROUNDING = 1e-10  # of the log density, as a share of its size
DIGITS = 9


class ExponentialFamily(NamedTuple):
    value: Callable[[Floats], Floats]  # of the coordinate
    statistics: Callable[[Floats], tuple[Floats, Floats]]
    distribution: Callable[[float, float], Distribution]  # from their coefficients


CONJUGATES = (
    ExponentialFamily(lambda s: s, lambda s: (s, -(s**2) / 2), lambda h, q: Normal(h / q, q**-0.5)),
    ExponentialFamily(np.exp, lambda s: (s, -np.exp(s)), lambda a, b: Gamma(shape=a, rate=b)),
    ExponentialFamily(special.expit, lambda s: (special.log_expit(s), special.log_expit(-s)), Beta),
)


@np.errstate(all="ignore")
def with_closed_forms(
    reference: Reference, target: ProgramTarget, rng: np.random.Generator
) -> Reference:
    if (
        not reference.integral
        or target.integers.any()
        or not set(target.outer) <= set(target.names)
    ):
        return reference
    typical = reference.integral.visited
    middle, reach = np.median(typical, axis=0), REACH * np.ptp(typical, axis=0) / 2
    points = middle + reach * rng.uniform(-1, 1, (64 + 8 * len(middle), len(middle)))
    pairs = zip(points.T, target.outer_values(points).T, strict=True)
    families = [k for s, x in pairs for k in CONJUGATES if np.allclose(k.value(s), x, atol=0)]
    if len(families) != len(middle):
        return reference
    columns = [t for k, s in zip(families, points.T, strict=True) for t in k.statistics(s)]
    design, logps = np.column_stack([*columns, np.ones(len(points))]), target(points)
    if not (np.isfinite(design).all() and np.isfinite(logps).all()):
        return reference
    scales = np.abs(design).max(axis=0)
    fitted = np.linalg.lstsq(design / scales, logps)[0] / scales
    if (
        np.abs(design @ fitted - logps).max() > ROUNDING * np.abs(logps).max()
        or min(fitted[1::2]) <= 0
    ):
        return reference
    numbers = np.array([float(f"{x:.{DIGITS}g}") for x in fitted[:-1]]).reshape(-1, 2).tolist()
    with suppress(InputError):  # a shape that is not positive
        exact = {
            n: k.distribution(*x) for n, k, x in zip(target.outer, families, numbers, strict=True)
        }
        estimates = {name: reference.estimate(name, 0.9) for name in exact}
        if all(abs(e.mean - exact[name].mean) < 5 * e.mcse for name, e in estimates.items()):
            return replace(reference, exact=exact)
    return reference
