"""Text such as `gamma(shape=4, rate=3)` to a distribution. The text is parsed, never evaluated."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import exp, log
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import (
    Beta,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Normal,
    Prior,
)
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.exhibits import StatedPrior

MAX_LENGTH = 200
CONFLICT = 3.0  # standard errors between a prior and the data
POSITIVE = (Gamma, InverseGamma, HalfNormal, HalfCauchy)


@dataclass(frozen=True)
class Chosen[P: Prior]:
    """The prior in force, and whether it is a default. A saved run keeps it in this form."""

    prior: P
    default: bool

    def to_json(self) -> dict[str, Any]:
        return {"prior": format(self.prior, ".17g"), "default": self.default}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Chosen[Prior]":
        return Chosen(parse_prior(saved["prior"]), saved["default"])

    def stated(self, name: str) -> StatedPrior:
        return StatedPrior.of(name, self.prior, self.default)


type Given = str | Prior | Chosen[Any]


def in_conflict(prior: Prior, draws: Floats, limit: float = CONFLICT) -> bool:
    """Whether the data have pulled a parameter's draws further than its prior expected.

    In the prior's normal scores, the posterior mean has the variance 1 − (posterior variance).
    """
    middle, centre = np.median(draws), prior.quantile(0.5)
    if not prior.log_density(middle) < prior.log_density(centre):  # such as near 0, for a scale
        return False
    scores = special.ndtri(np.clip(prior.cdf(draws), 1e-15, 1 - 1e-15))
    # The floor keeps Monte Carlo error from passing for a pull.
    return bool(abs(scores.mean()) > limit * np.sqrt(max(1 - scores.var(), 0.02)))


def _from_range(
    build: Callable[[float, float], Prior], lower: float, upper: float, mass: float
) -> Prior:
    """The member of a two-parameter family whose equal-tailed interval is the given range.

    `build`'s first argument must narrow the distribution and its second must move it.
    """
    from scipy.optimize import brentq

    tail = (1 - mass) / 2

    def with_upper_end(first: float) -> Prior:
        second = brentq(lambda s: build(first, exp(s)).cdf(upper) - (1 - tail), -400, 400)
        return build(first, exp(second))

    first = brentq(lambda s: with_upper_end(exp(s)).cdf(lower) - tail, log(0.05), log(1e10))
    return with_upper_end(exp(first))


def _normal_range(lower: float, upper: float, mass: float) -> Normal:
    return Normal((lower + upper) / 2, (upper - lower) / 2 / special.ndtri((1 + mass) / 2))


def _gamma(shape: float, rate: float) -> Gamma:
    return Gamma(shape=shape, rate=rate)


RANGE = ("lower", "upper", "mass")

# Each family's spellings. Values without names follow the first.
FORMS: dict[str, dict[tuple[str, ...], Callable[..., Prior]]] = {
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
}


def parse_prior(prior: str | Prior) -> Prior:
    """The distribution that the text names. A distribution is returned as it is."""
    if isinstance(prior, (*POSITIVE, Beta, Normal)):
        return prior
    try:
        return _build(*_read_call(str(prior)))
    except InputError as error:
        raise InputError(f"prior {str(prior)[:MAX_LENGTH]!r}: {error}") from None


def choose(given: Given, of: str, families: Sequence[type[Prior]]) -> Chosen[Any]:
    """The prior given for a parameter, which must be of one of these families."""
    chosen = given if isinstance(given, Chosen) else Chosen(parse_prior(given), False)
    if not isinstance(chosen.prior, tuple(families)):
        names = " or ".join(family.__name__.lower() for family in families)
        raise InputError(f"{chosen.prior} cannot be the prior of {of}; use {names}")
    return chosen


def _read_call(text: str) -> tuple[str, list[float], dict[str, float]]:
    malformed = InputError("write a name and numbers, such as gamma(shape=4, rate=3) or beta(5, 5)")
    if len(text) > MAX_LENGTH:
        raise malformed
    try:
        call = ast.parse(text.strip().lower().replace("−", "-"), mode="eval").body
    except (SyntaxError, ValueError):
        raise malformed from None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise malformed
    named = {str(keyword.arg): _number(keyword.value) for keyword in call.keywords}
    if len(named) < len(call.keywords):
        raise InputError("a parameter is given twice")
    return call.func.id.replace("_", ""), [_number(value) for value in call.args], named


def _number(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_number(operand) if isinstance(sign, ast.USub) else _number(operand)
        case ast.BinOp(left=left, op=ast.Div(), right=right) if _number(right) != 0:
            return _number(left) / _number(right)
    raise InputError(f"{ast.unparse(node)!r} is not a number or a fraction")


def _build(family: str, unnamed: list[float], named: dict[str, float]) -> Prior:
    if family not in FORMS:
        raise unknown("distribution", family, FORMS)
    forms = FORMS[family]
    if family == "gamma" and unnamed:
        raise InputError(
            "books differ on whether a gamma's second number is a rate or a scale; "
            "write gamma(shape=, rate=)"
        )
    values = dict(zip(next(iter(forms)), unnamed, strict=False)) | named
    complete = len(values) == len(unnamed) + len(named)
    if "lower" in values:
        values.setdefault("mass", 0.95)
    for names, build in forms.items():
        if complete and set(names) == set(values):
            arguments = [values[name] for name in names]
            return _build_range(build, *arguments) if names == RANGE else build(*arguments)
    spellings = (f"{family}({'=, '.join(names)}=)" for names in forms)
    raise InputError(f"write {' or '.join(spellings)}")


def _build_range(build: Callable[..., Prior], lower: float, upper: float, mass: float) -> Prior:
    if not (lower < upper and 0 < mass < 1):
        raise InputError("a range needs lower below upper, and a mass between 0 and 1")
    try:
        with np.errstate(all="ignore"):
            return build(lower, upper, mass)
    except ValueError:
        raise InputError("no distribution of this family has that range") from None
