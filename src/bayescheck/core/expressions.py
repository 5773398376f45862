"""The one evaluator: of a prior's numbers, a question, a formula's calls and a condition on rows.

Python's parser reads the text, and the few kinds of node listed here are interpreted. Nothing is
ever passed to `eval`, so a saved run cannot run its author's code. A condition is 1, 0, or NaN
where it is undefined, and `and` and `or` follow Kleene's logic, as in R and SQL.
"""

import ast
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats

type Compared = tuple[ast.expr, ast.cmpop, ast.expr]

OPERATORS: dict[type, Callable[..., Floats]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Mod: np.mod, ast.FloorDiv: np.floor_divide},
    **{ast.USub: np.negative, ast.UAdd: np.positive, ast.Not: lambda x: 1 - np.abs(np.sign(x))},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal},
}
FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name)
    for name in ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"]
} | {"logit": special.logit, "ilogit": special.expit, "pnorm": special.ndtr}


class NotAllowedError(ValueError):
    """The expression holds something that is not listed here, and that its caller does not know."""


@np.errstate(all="ignore")
def evaluate(tree: ast.expr, own: Callable[[ast.expr], Floats | None]) -> Floats:
    """`own` is asked first about each node. It gives the values of names, or else None."""

    def value(node: ast.expr) -> Floats:
        if (known := own(node)) is not None:
            return known
        match node:
            case ast.Constant(int(number) | float(number)):
                return np.array(float(str(number + 0)))  # by way of text: too large is infinite
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](value(operand))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](value(left), value(right))
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return FUNCTIONS[name](value(argument))
            case ast.BoolOp(operator, operands):
                # Undefined lies between false and true, so `and` is the least, `or` the greatest.
                truths = (np.nan_to_num(np.abs(np.sign(value(x))), nan=0.5) for x in operands)
                truth = reduce(np.minimum if isinstance(operator, ast.And) else np.maximum, truths)
                return np.where(truth == 0.5, np.nan, truth)
            case ast.Compare(_, [_, _, *_]):
                pairs = [ast.Compare(left, [test], [right]) for left, test, right in links(node)]
                return value(ast.BoolOp(ast.And(), list(pairs)))
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                equal = [ast.Compare(left, [ast.Eq()], [other]) for other in members(right)]
                among = value(ast.BoolOp(ast.Or(), list(equal)))
                return among if isinstance(test, ast.In) else 1 - among
            case ast.Compare(left, [test], [right]) if type(test) in OPERATORS:
                one, other = value(left), value(right)
                undefined = np.isnan(one) | np.isnan(other)
                return np.where(undefined, np.nan, OPERATORS[type(test)](one, other))
        raise NotAllowedError

    return value(tree)


def is_condition(node: ast.expr) -> bool:
    negated = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return negated or isinstance(node, ast.Compare | ast.BoolOp)


def links(node: ast.Compare) -> list[Compared]:
    """The comparisons in a chain such as 18 <= age < 65."""
    pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
    return [(left, test, right) for (left, right), test in pairs]


def members(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) and node.elts else [node]


def names_in(node: ast.expr) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
