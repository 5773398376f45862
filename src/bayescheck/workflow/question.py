"""Text such as `a / b` or `rate > 1.5` to a function of the parameters. It is never run."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option, unknown
from bayescheck.core.expressions import (
    FUNCTIONS,
    evaluate,
    is_condition,
    links,
    names_in,
)

SPELLINGS = str.maketrans({"−": "-", "≥": ">=", "≤": "<=", "×": "*", "^": "**"})
CONSTANTS = {"pi": np.array(np.pi)}
WORDS = (*FUNCTIONS, *CONSTANTS, "and", "or")
COMPARE = 'write a comparison, such as "rate > 1.5", "0 < dose < 1" or "a > b and b > 0"'
CALCULATE = 'write a calculation, such as "-Intercept / dose" or "exp(a - b)"'


@dataclass(frozen=True)
class Quantity:
    text: str
    tree: ast.expr
    names: Mapping[str, str]  # the parameter that each placeholder in the text stands for

    @property
    def parameters(self) -> list[str]:
        return [name for key, name in self.names.items() if key in names_in(self.tree)]

    def values(self, column: Callable[[str], Floats]) -> Floats:
        """Given a function from a name to its values. NaN is undefined."""

        def named(node: ast.expr) -> Floats | None:
            if not isinstance(node, ast.Name):
                return None
            return column(self.names[node.id]) if node.id in self.names else CONSTANTS.get(node.id)

        return evaluate(self.tree, named)


class Question(Quantity):
    """Its values are 1 and 0."""

    @property
    def equalities(self) -> list[list[Quantity]]:
        """The two sides of each `==` and `!=`."""
        return [
            [Quantity(self.text, side, self.names) for side in (left, right)]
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
                    cuts.append(Quantity(self.text, side, {}).values(np.array))
                elif not isinstance(side, ast.Name):
                    return None
        return np.unique(cuts) if len(self.names) == 1 and cuts else None


def parse_question(text: str, parameters: Sequence[str]) -> Question:
    with _blaming("question", text):
        quantity = _parse(text, parameters, COMPARE)
        if not _only_comparisons(quantity.tree):
            raise InputError(COMPARE)
    return Question(text, quantity.tree, quantity.names)


def parse_quantity(text: str, parameters: Sequence[str]) -> Quantity:
    with _blaming("estimate", text):
        quantity = _parse(text, parameters, CALCULATE)
        if is_condition(quantity.tree):
            raise InputError(f"a comparison has a probability, which {option('ask')} gives")
    return quantity


@contextmanager
def _blaming(noun: str, text: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{noun} {text[: limits.QUESTION_LENGTH]!r}: {error}") from None


def _parse(text: str, parameters: Sequence[str], advice: str) -> Quantity:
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
        if word not in (*keys.values(), *WORDS):
            raise unknown("parameter", word, parameters)
    if not keys:
        raise InputError(f"it names no parameter; {advice}")
    try:
        tree = ast.parse(source.strip(), mode="eval").body
        quantity = Quantity(text, tree, {key: name for name, key in keys.items()})
        quantity.values(lambda _: np.ones(1))
    except SyntaxError, ValueError:
        raise InputError(advice) from None
    return quantity


def _only_comparisons(node: ast.expr) -> bool:
    """Joined by `and` and `or`, and with none inside another."""
    if isinstance(node, ast.BoolOp):
        return all(map(_only_comparisons, node.values))
    inside = (part for part in ast.walk(node) if isinstance(part, ast.expr) and part is not node)
    return isinstance(node, ast.Compare) and not any(map(is_condition, inside))
