"""R's dump format, in which JAGS keeps data and initial values. Nothing in it is executed."""

import re
from functools import cache
from math import prod
from typing import Any

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput

from bayescheck.core.errors import InputError
from bayescheck.jags.syntax import Span, syntax_error

WORDS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0}
WORDS |= dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NaN"], np.nan)
VECTORS = ("c", "as.integer", "as.numeric", "as.double")


def read_dump(text: str) -> dict[str, Any]:
    """Values become arrays. What is not data becomes the error to raise if the model needs it."""
    if text.lstrip().startswith("list("):
        raise InputError("this is WinBUGS's list format, whose arrays run by row; use R's dump()")
    try:
        return dict(_parser().parse(text))  # type: ignore[call-overload]
    except UnexpectedInput as error:
        raise syntax_error(error, text) from None


@cache
def _parser() -> Lark:
    return Lark.open("dump.lark", __file__, parser="lalr", transformer=_Values())


def _refusal(token: Token, problem: str) -> InputError:
    return Span("", token.line or 1, token.column or 1).error(problem)


def _unquoted(text: str) -> str:
    escapes = {"n": "\n", "t": "\t"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), text[1:-1])


class _Values(Transformer):
    """One method for each rule of dump.lark."""

    start = list

    def assignment(self, parts: list) -> tuple[str, Any]:
        return _unquoted(parts[0]) if parts[0].type == "STRING" else str(parts[0]), parts[1]

    keyword = assignment

    def number(self, parts: list[Token]) -> float:
        return float(parts[0].removesuffix("L"))

    def sequence(self, parts: list[Token]) -> np.ndarray:
        first, last = (self.number([part]) for part in parts)
        step = 1 if first <= last else -1
        return np.arange(first, last + step / 2, step)

    def word(self, parts: list[Token]) -> float | str | InputError:
        (word,) = parts
        if word.type == "STRING":
            return _unquoted(word)
        return WORDS[word] if word in WORDS else _refusal(word, f"{word} is not a number")

    def call(self, parts: list) -> np.ndarray | InputError:
        name, *arguments = parts
        options: dict[str, Any] = dict(part for part in arguments if isinstance(part, tuple))
        values = [part[1] if isinstance(part, tuple) else part for part in arguments]
        if name == "structure" and values:
            values = [values[0], options.get(".Dim", options.get("dim", -1))]
        elif name not in VECTORS:
            return _refusal(name, f"{name}() is not part of the dump format for numbers")
        if error := next((value for value in values if isinstance(value, InputError)), None):
            return error
        if name != "structure":
            return np.hstack([[], *values])
        vector, sizes = map(np.ravel, values)
        shape = sizes.astype(int).tolist() if sizes.dtype.kind in "if" else []
        if shape != [-1] and (prod(shape) != len(vector) or min(shape, default=0) < 1):
            return _refusal(name, f"{len(vector)} values do not fill the dimensions {shape}")
        return vector.reshape(shape, order="F")
