"""Text such as `rate > 1.5` to a function of the parameters. It is parsed, never evaluated."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.expressions import (
    FUNCTIONS,
    NotAllowedError,
    evaluate,
    is_condition,
    links,
    names_in,
)

SPELLINGS = str.maketrans({"−": "-", "≥": ">=", "≤": "<=", "×": "*"})
ADVICE = 'write a comparison, such as "rate > 1.5", "0 < dose < 1" or "a > b and b > 0"'


@dataclass(frozen=True)
class Equality:
    """One `==` or `!=` of a question."""

    sides: tuple[ast.expr, ast.expr]
    names: Mapping[str, str]  # as in the question

    @property
    def parameters(self) -> list[str]:
        used = names_in(self.sides[0]) | names_in(self.sides[1])
        return [name for key, name in self.names.items() if key in used]

    def values(self, column: Callable[[str], Floats]) -> list[Floats]:
        return [_value(side, self.names, column) for side in self.sides]


@dataclass(frozen=True)
class Question:
    text: str
    tree: ast.expr
    names: Mapping[str, str]  # the parameter that each placeholder in the tree stands for

    def holds(self, column: Callable[[str], Floats]) -> Floats:
        """At each point 1, 0, or NaN if undefined, given a function from a name to its values."""
        return _value(self.tree, self.names, column)

    @property
    def equalities(self) -> list[Equality]:
        return [
            Equality((left, right), self.names)
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Compare)
            for left, test, right in links(node)
            if not isinstance(test, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        ]

    @property
    def thresholds(self) -> Floats | None:
        """Where the answer can change, if one bare parameter is compared only with numbers."""
        cuts = []
        for node in ast.walk(self.tree):
            for side in [node.left, *node.comparators] if isinstance(node, ast.Compare) else ():
                if not names_in(side) & set(self.names):
                    cuts.append(evaluate(side, lambda _: None))
                elif not isinstance(side, ast.Name):
                    return None
        return np.unique(cuts) if len(self.names) == 1 and cuts else None


def parse_question(text: str, parameters: Sequence[str]) -> Question:
    try:
        return _parse(text, parameters)
    except InputError as error:
        raise InputError(f"question {text[: limits.QUESTION_LENGTH]!r}: {error}") from None


def _parse(text: str, parameters: Sequence[str]) -> Question:
    if len(text) > limits.QUESTION_LENGTH:
        raise InputError(f"it is longer than {limits.QUESTION_LENGTH} characters")
    # Names such as sd(g) and 1|g[a] are not Python's, so they give way to placeholders first.
    present = sorted((name for name in parameters if name in text), key=len, reverse=True)
    keys: dict[str, str] = {}
    source = re.sub(
        rf"(?<![\w.])`?({'|'.join(map(re.escape, present)) or '(?!)'})`?(?![\w.\[])",
        lambda match: keys.setdefault(match[1], f"_parameter{len(keys)}"),
        text,
    ).translate(SPELLINGS)
    for word in re.findall(r"(?<![\w.])[^\W\d][\w.]*(?:\[[^]]*\])?", source):
        if word not in (*keys.values(), *FUNCTIONS, "and", "or"):
            raise unknown("parameter", word, parameters)
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except SyntaxError, ValueError:
        raise InputError(ADVICE) from None
    if not keys:
        raise InputError(f"it names no parameter; {ADVICE}")
    question = Question(text, tree, {key: name for name, key in keys.items()})
    if not _only_comparisons(tree):
        raise InputError(ADVICE)
    try:
        question.holds(lambda _: np.ones(1))
    except NotAllowedError:
        raise InputError(ADVICE) from None
    return question


def _only_comparisons(node: ast.expr) -> bool:
    """Joined by `and` and `or`, and with none inside another."""
    if isinstance(node, ast.BoolOp):
        return all(map(_only_comparisons, node.values))
    inside = (part for part in ast.walk(node) if isinstance(part, ast.expr) and part is not node)
    return isinstance(node, ast.Compare) and not any(map(is_condition, inside))


def _value(tree: ast.expr, names: Mapping[str, str], column: Callable[[str], Floats]) -> Floats:
    def parameter(node: ast.expr) -> Floats | None:
        return column(names[node.id]) if isinstance(node, ast.Name) and node.id in names else None

    return evaluate(tree, parameter)
