"""Text such as `rate > 1.5` to a function of the parameters. It is parsed, never evaluated."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, unknown

MAX_LENGTH = 300
UNDEFINED = 0.5  # between false and true, so that `and` is a minimum and `or` a maximum
OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.And: np.minimum.reduce, ast.Or: np.maximum.reduce},
}
FUNCTIONS = {"exp": np.exp, "log": np.log, "abs": np.abs}
SPELLINGS = str.maketrans({"−": "-", "≥": ">=", "≤": "<=", "×": "*"})
ADVICE = 'write a comparison, such as "rate > 1.5", "0 < dose < 1" or "a > b and b > 0"'


@dataclass(frozen=True)
class Equality:
    """One `==` of a question."""

    sides: tuple[ast.expr, ast.expr]
    names: Mapping[str, str]  # as in the question

    @property
    def parameters(self) -> list[str]:
        used = _placeholders(self.sides[0]) | _placeholders(self.sides[1])
        return [name for key, name in self.names.items() if key in used]

    def values(self, column: Callable[[str], Floats]) -> list[Floats]:
        columns = {key: column(name) for key, name in self.names.items()}
        with np.errstate(all="ignore"):
            return [_value(side, columns) for side in self.sides]


@dataclass(frozen=True)
class Question:
    text: str
    tree: ast.expr
    names: Mapping[str, str]  # the parameter that each placeholder in the tree stands for

    def holds(self, column: Callable[[str], Floats]) -> Floats:
        """At each point 1, 0, or NaN if undefined, given a function from a name to its values."""
        with np.errstate(all="ignore"):
            truth = _truth(self.tree, {key: column(name) for key, name in self.names.items()})
        return np.where(truth == UNDEFINED, np.nan, truth)

    @property
    def equalities(self) -> list[Equality]:
        return [
            Equality(sides, self.names)
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Compare)
            for op, sides in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
            if isinstance(op, ast.Eq)
        ]

    @property
    def thresholds(self) -> Floats | None:
        """Where the answer can change, if one bare parameter is compared only with numbers."""
        found = []
        for node in ast.walk(self.tree):
            for side in [node.left, *node.comparators] if isinstance(node, ast.Compare) else ():
                if not _placeholders(side) & set(self.names):
                    found.append(_value(side, {}))
                elif not isinstance(side, ast.Name):
                    return None
        return np.unique(found) if len(self.names) == 1 and found else None


def parse_question(text: str, parameters: Sequence[str]) -> Question:
    try:
        return _parse(text, parameters)
    except InputError as error:
        raise InputError(f"question {text[:MAX_LENGTH]!r}: {error}") from None


def _parse(text: str, parameters: Sequence[str]) -> Question:
    if len(text) > MAX_LENGTH:
        raise InputError(f"it is longer than {MAX_LENGTH} characters")
    # Names such as sd(g) and 1|g[a] are not Python's, so they give way to placeholders first.
    present = sorted((name for name in parameters if name in text), key=len, reverse=True)
    keys: dict[str, str] = {}
    source = re.sub(
        rf"(?<![\w.])`?({'|'.join(map(re.escape, present)) or '(?!)'})`?(?![\w.\[])",
        lambda found: keys.setdefault(found[1], f"_parameter{len(keys)}"),
        text,
    ).translate(SPELLINGS)
    for word in re.findall(r"(?<![\w.])[^\W\d][\w.]*(?:\[[^]]*\])?", source):
        if word not in (*keys.values(), *FUNCTIONS, "and", "or"):
            raise unknown("parameter", word, parameters)
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise InputError(ADVICE) from None
    if not keys:
        raise InputError(f"it names no parameter; {ADVICE}")
    question = Question(text, tree, {key: name for name, key in keys.items()})
    question.holds(lambda _: np.ones(1))  # refuses what the grammar lacks
    return question


def _placeholders(node: ast.expr) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _truth(node: ast.expr, columns: Mapping[str, Floats]) -> Floats:
    match node:
        case ast.BoolOp(op=op, values=parts):
            return OPERATORS[type(op)](np.broadcast_arrays(*(_truth(p, columns) for p in parts)))
        case ast.Compare(left, ops, rest) if all(type(op) in OPERATORS for op in ops):
            pairs = pairwise(_value(side, columns) for side in (left, *rest))
            tests = (
                np.where(
                    np.isnan(one) | np.isnan(other), UNDEFINED, OPERATORS[type(op)](one, other)
                )
                for op, (one, other) in zip(ops, pairs, strict=True)
            )
            return np.minimum.reduce(np.broadcast_arrays(*tests))
    raise InputError(ADVICE)


def _value(node: ast.expr, columns: Mapping[str, Floats]) -> Floats:
    match node:
        case ast.Name(id=key) if key in columns:
            return columns[key]
        case ast.Constant(value=int() | float() as number):
            return np.asarray(float(number))
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](_value(operand, columns))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](_value(left, columns), _value(right, columns))
        case ast.Call(ast.Name(id=name), [argument], []) if name in FUNCTIONS:
            return FUNCTIONS[name](_value(argument, columns))
    raise InputError(ADVICE)
