"""Text such as `gamma(shape=4, rate=3)` to a distribution. The text is parsed, never evaluated."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import exp, log
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.distributions import (
    LKJ,
    Beta,
    Cauchy,
    Distribution,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    LogNormal,
    Normal,
    Student,
    Truncated,
    Uniform,
)
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.expressions import NotAllowedError, evaluate


@dataclass(frozen=True)
class Chosen[P: Distribution]:
    """The prior in force, and whether it is a default. A saved run keeps it in this form."""

    prior: P
    default: bool

    def to_json(self) -> dict[str, Any]:
        return {"prior": format(self.prior, ".17g"), "default": self.default}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Chosen[Distribution]:
        return Chosen(parse_prior(saved["prior"]), saved["default"])


type Given = str | Distribution | Chosen[Any]


def _from_range(
    build: Callable[[float, float], Distribution], lower: float, upper: float, mass: float
) -> Distribution:
    """The member of a two-parameter family whose equal-tailed interval is the given range.

    `build`'s first argument must narrow the distribution and its second must move it.
    """
    from scipy.optimize import brentq

    tail = (1 - mass) / 2

    def with_upper_end(first: float) -> Distribution:
        second = brentq(lambda s: build(first, exp(s)).cdf(upper) - (1 - tail), -400, 400)
        return build(first, exp(second))

    first = brentq(lambda s: with_upper_end(exp(s)).cdf(lower) - tail, log(0.05), log(1e10))
    return with_upper_end(exp(first))


def _normal_range(lower: float, upper: float, mass: float) -> Normal:
    return Normal((lower + upper) / 2, (upper - lower) / 2 / special.ndtri((1 + mass) / 2))


def _gamma(shape: float, rate: float) -> Gamma:
    return Gamma(shape=shape, rate=rate)


RANGE = ("lower", "upper", "mass")
UNCUT = ("uniform", "lkj")

# Each family's spellings. Values without names follow the first.
FORMS: dict[str, dict[tuple[str, ...], Callable[..., Distribution]]] = {
    "gamma": {
        ("shape", "rate"): _gamma,
        ("mean", "sd"): Gamma.from_moments,
        RANGE: partial(_from_range, _gamma),
    },
    "beta": {
        ("a", "b"): Beta,
        ("mean", "sd"): Beta.from_moments,
        RANGE: partial(_from_range, Beta),
    },
    "normal": {("mean", "sd"): Normal, RANGE: _normal_range},
    "halfnormal": {("sd",): HalfNormal},
    "halfcauchy": {("scale",): HalfCauchy},
    "inversegamma": {("shape", "scale"): InverseGamma, RANGE: partial(_from_range, InverseGamma)},
    "student": {("nu", "location", "scale"): Student},
    "cauchy": {("location", "scale"): Cauchy},
    "laplace": {("location", "scale"): Laplace},
    "lognormal": {("meanlog", "sdlog"): LogNormal},
    "exponential": {("rate",): Exponential},
    "uniform": {("lower", "upper"): Uniform},
    "lkj": {("eta",): LKJ},
}
OTHER_NAMES = {"t": "student", "studentt": "student", "doubleexponential": "laplace"}


def parse_prior(prior: str | Distribution) -> Distribution:
    """The distribution that the text names. A distribution is returned as it is."""
    if isinstance(prior, Distribution):
        return prior
    try:
        return _build(*_read_call(str(prior)))
    except InputError as error:
        raise InputError(f"prior {str(prior)[: limits.PRIOR_LENGTH]!r}: {error}") from None


def choose(given: Given, of: str, families: Sequence[type[Distribution]]) -> Chosen[Any]:
    """The prior given for a parameter, which must be of one of these families."""
    chosen = given if isinstance(given, Chosen) else Chosen(parse_prior(given), False)
    if not isinstance(chosen.prior, tuple(families)):
        names = " or ".join(family.__name__.lower() for family in families)
        raise InputError(f"{chosen.prior} cannot be the prior of {of}; use {names}")
    return chosen


def choose_within(given: Given, of: str, lower: float, upper: float) -> Chosen[Any]:
    """The prior given for a parameter, which may be any that stays within its range."""
    chosen = given if isinstance(given, Chosen) else Chosen(parse_prior(given), False)
    if isinstance(prior := chosen.prior, LKJ):
        raise InputError(f"{prior} cannot be the prior of {of}; it is for cor(group)")
    if prior.support[0] < lower or prior.support[1] > upper:
        bounds = f"lower={lower:g}" + f", upper={upper:g}" * (upper < np.inf)
        raise InputError(
            f"{prior} cannot be the prior of {of}, which cannot take all its values; "
            f"add {bounds} inside its brackets, or use {'beta' if upper == 1 else 'halfnormal'}"
        )
    return chosen


def choose_sd(given: Given, of: str) -> Chosen[Any]:
    """One that the normal solvers integrate over, on the log scale and all the way down."""
    chosen = choose_within(given, of, 0, np.inf)
    if chosen.prior.support[0] > 0:
        raise InputError(f"{chosen.prior} cannot be the prior of {of}; its lower bound must be 0")
    return chosen


def _read_call(text: str) -> tuple[str, list[float], dict[str, float]]:
    malformed = InputError("write a name and numbers, such as gamma(shape=4, rate=3) or beta(5, 5)")
    if len(text) > limits.PRIOR_LENGTH:
        raise malformed
    try:
        call = ast.parse(text.strip().lower().replace("−", "-"), mode="eval").body
    except SyntaxError, ValueError:
        raise malformed from None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise malformed
    named = {str(keyword.arg): _number(keyword.value) for keyword in call.keywords}
    if len(named) < len(call.keywords):
        raise InputError("a parameter is given twice")
    return call.func.id.replace("_", ""), [_number(value) for value in call.args], named


def _number(node: ast.expr) -> float:
    with suppress(NotAllowedError):
        if np.isfinite(number := evaluate(node, lambda _: None)):
            return float(number)
    raise InputError(f"{ast.unparse(node)!r} is not a number, or is not finite")


def _build(family: str, unnamed: list[float], named: dict[str, float]) -> Distribution:
    """Beside other parameters, `lower` and `upper` truncate."""
    if (family := OTHER_NAMES.get(family, family)) not in FORMS:
        raise unknown("distribution", family, FORMS)
    forms, rest = FORMS[family], {k: v for k, v in named.items() if k not in RANGE[:2]}
    if len(rest) < len(named) and (unnamed or rest.keys() - RANGE) and family not in UNCUT:
        bounds = {name: value for name, value in named.items() if name not in rest}
        return Truncated(_build(family, unnamed, rest), **bounds)
    if family == "gamma" and unnamed:
        raise InputError(
            "books differ on whether a gamma's second number is a rate or a scale; "
            "write gamma(shape=, rate=)"
        )
    values = dict(zip(next(iter(forms)), unnamed, strict=False)) | named
    complete = len(values) == len(unnamed) + len(named)
    if "lower" in values and RANGE in forms:
        values.setdefault("mass", 0.95)
    for names, build in forms.items():
        if complete and set(names) == set(values):
            arguments = [values[name] for name in names]
            return _build_range(build, *arguments) if names == RANGE else build(*arguments)
    spellings = (f"{family}({'=, '.join(names)}=)" for names in forms)
    raise InputError(f"write {' or '.join(spellings)}")


def _build_range(
    build: Callable[..., Distribution], lower: float, upper: float, mass: float
) -> Distribution:
    if not (lower < upper and 0 < mass < 1):
        raise InputError("a range needs lower below upper, and a mass between 0 and 1")
    try:
        with np.errstate(all="ignore"):
            return build(lower, upper, mass)
    except ValueError:
        raise InputError("no distribution of this family has that range") from None
