"""A formula's operators multiplied out into terms, by the rules of R's `terms.formula`."""

from collections.abc import Iterable
from itertools import chain

from formulaic.parser.types import ASTNode, Token

from bayescheck.core import limits
from bayescheck.core.errors import InputError

type Symbols = tuple[str, ...]


def expand(tree: ASTNode | Token) -> list[Symbols]:
    """Lower orders first. The last 0 or 1, in whatever brackets, decides on the intercept."""
    intercept: list[bool] = []
    terms = _terms(tree, True, intercept)
    return [()] * intercept[-1] + sorted(terms, key=len)


def _terms(node: ASTNode | Token, adding: bool, intercept: list[bool]) -> list[Symbols]:
    steps = []  # a long sum is a deep tree, so its left edge is walked without recursion
    while isinstance(node, ASTNode) and len(node.args) == 2:
        steps.append((node.operator.symbol, node.args[1]))
        node = node.args[0]
    terms: list[Symbols] = []
    if isinstance(node, ASTNode):  # a sign in front
        steps.append((node.operator.symbol, node.args[0]))
    elif node.token == "1":  # formulaic writes 0 as -1
        intercept.append(adding)
    else:
        terms = [(node.token,)]
    for symbol, operand in reversed(steps):
        if symbol in ("**", "^"):
            terms = _power(terms, str(getattr(operand, "token", "")))
        else:
            terms = _combine(terms, symbol, _terms(operand, adding != (symbol == "-"), intercept))
    return terms


def _combine(left: list[Symbols], symbol: str, right: list[Symbols]) -> list[Symbols]:
    if symbol == "+":
        return _distinct(left + right)
    if symbol == "-":
        removed = set(map(frozenset, right))
        return [term for term in left if frozenset(term) not in removed]
    if not left or not right:
        raise InputError("arithmetic in a formula goes inside I(), as in I(1 / x)")
    if symbol == "/":
        return _distinct(left + _cross([tuple(chain(*left))], right))
    if symbol == "in":
        return _cross(left, [tuple(chain(*right))])
    return _distinct(left + right + _cross(left, right)) if symbol == "*" else _cross(left, right)


def _power(base: list[Symbols], exponent: str) -> list[Symbols]:
    if not exponent.isdigit() or not 0 < int(exponent) <= limits.EXPONENT:
        raise InputError(f"a formula's exponent must be a whole number up to {limits.EXPONENT}")
    terms = base
    for _ in range(int(exponent) - 1):
        terms = _cross(terms, base)
    return terms


def _cross(left: list[Symbols], right: list[Symbols]) -> list[Symbols]:
    if len(left) * len(right) > limits.EXPANSION:
        raise InputError(f"the formula expands to more than {limits.EXPANSION:,} terms")
    return _distinct(tuple(dict.fromkeys(one + other)) for one in left for other in right)


def _distinct(terms: Iterable[Symbols]) -> list[Symbols]:
    first: dict[frozenset[str], Symbols] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    if len(first) > limits.EXPANSION:
        raise InputError(f"the formula expands to more than {limits.EXPANSION:,} terms")
    return list(first.values())
