"""A formula's text to its response, terms and grouping factors.

formulaic splits the text and parses the operators. It sees a placeholder for each column or
call, so it evaluates nothing.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import accumulate

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from bayescheck.core import limits
from bayescheck.core.errors import InputError
from bayescheck.core.text import quoted
from bayescheck.data import Table
from bayescheck.data.expansion import expand
from bayescheck.data.expressions import Expression, of_call, of_column

type Term = tuple[Expression, ...]  # a product; the intercept is the empty one


_PARSER = DefaultFormulaParser()
_GROUP = re.compile(r"(?:^|\+) *\( 1 \| (v\d+(?: [:/] v\d+)*) \) *(?=$|[-+])")
_POWER = re.compile(r"v(\d+) (?:\*\*|\^)|(?<!: )v(\d+) \* (?:v\d+ \* )*v\2\b(?! :)")
_REPEAT = re.compile(r"v(\d+) : (?:v\d+ : )*v\1\b")
_QUOTED = re.compile(r"`[^`]*`")


@dataclass(frozen=True)
class Formula:
    response: Expression
    terms: tuple[Term, ...]  # lower orders first
    groups: tuple[Term, ...]
    remarks: tuple[str, ...]


def parse_formula(text: str, table: Table, also: Collection[str]) -> Formula:
    """Read a formula over a table's columns. A dot stands for those not otherwise in use."""
    _check_size(text)
    try:
        return _parse(text, table, also)
    except InputError:
        _check_backticks(text, table)
        raise
    except (FormulaicError, SyntaxError, ValueError):
        _check_backticks(text, table)
        advice = "check its brackets, quotes and operators"
        raise InputError(f"cannot read the formula {quoted(text)}; {advice}") from None
    except RecursionError:
        raise InputError("the formula is nested too deeply") from None


def variables_in(text: str, resolve: Callable[[str], str]) -> list[Expression]:
    """The columns and calls that a formula names. `resolve` gives a column's own name."""
    return [e for token in tokenize(text) if (e := _variable(token, resolve))]


def _variable(token: Token, resolve: Callable[[str], str]) -> Expression | None:
    if token.kind is Token.Kind.PYTHON:
        return of_call(token.token, resolve)
    if token.token == "." or token.kind in (Token.Kind.OPERATOR, Token.Kind.CONTEXT):
        return None
    if token.kind is Token.Kind.VALUE and token.token.replace(".", "").isdigit():
        return None
    return of_column(token.token, resolve(token.token))


def _parse(text: str, table: Table, also: Collection[str]) -> Formula:
    symbols: dict[Expression, str] = {}

    def symbol(expression: Expression) -> str:
        return symbols.setdefault(expression, f"v{len(symbols)}")

    def placeholder(token: Token) -> str:
        variable = _variable(token, table.resolve)
        if variable is None:
            return "%in%" if token.token == "in" else token.token
        return symbol(variable)

    left, tilde, right = " ".join(map(placeholder, tokenize(text))).partition("~")
    if not tilde or "~" in right or not re.fullmatch(r"v0 ", left) or not right.strip():
        raise InputError(f"expected a formula such as 'y ~ x + z', not {quoted(text)}")
    expressions = list(symbols)
    response = expressions[0]

    groups: list[Term] = []
    for group in _GROUP.findall(right):
        nested = (part.split(" : ") for part in group.split(" / "))  # a/b is a and a:b
        groups += [tuple(expressions[int(v[1:])] for v in term) for term in accumulate(nested)]
    right = _GROUP.sub(" ", right)
    if "|" in right or any(e.column is None and not e.is_factor for g in groups for e in g):
        raise InputError(
            "only varying intercepts are supported, written as + (1|group); "
            "varying slopes such as (x|group) are not"
        )
    _check_arithmetic(right, expressions)
    if "." in right:
        used = {*also, *response.columns, *(e.columns[0] for group in groups for e in group)}
        rest = [symbol(of_column(name, name)) for name in table.columns if name not in used]
        right = right.replace(".", f" ( {' + '.join(rest) or 1} ) ")

    expressions = list(symbols)
    products = expand(_PARSER.get_ast(right.strip() or "1"))
    terms = tuple(tuple(expressions[int(v[1:])] for v in product) for product in products)
    if any(response in term for term in (*terms, *groups)):
        raise InputError(f"{response.text!r} is on both sides of the formula")
    unique = {frozenset(group): group for group in groups}
    repeated = dict.fromkeys(expressions[int(v)].text for v in _REPEAT.findall(right))
    remarks = tuple(f"In a formula {x}:{x} is only {x}; its square is I({x}^2)." for x in repeated)
    return Formula(response, terms, tuple(unique.values()), remarks)


def _check_arithmetic(skeleton: str, expressions: list[Expression]) -> None:
    """In a formula x^2 is x crossed with itself, which is only x. Nobody means that, or x*x."""
    if power := _POWER.search(skeleton):
        name = expressions[int(power[power.lastindex or 0])].text
        raise InputError(f"a power in a formula goes inside I(), as in I({name}^2)")
    if re.search(r"(?<!\^ )(?<!\*\* )(?<!\S)(?![01](?!\S))\.?\d", skeleton):
        raise InputError("arithmetic in a formula goes inside I(), as in I(2 * x)")


def _check_size(text: str) -> None:
    if len(text) > limits.FORMULA_LENGTH:
        raise InputError(
            f"the formula is longer than the limit of {limits.FORMULA_LENGTH:,} characters"
        )
    steps = ((c in "([{") - (c in ")]}") for c in _QUOTED.sub("", text))
    if max(accumulate(steps), default=0) > limits.NESTING:
        raise InputError(f"the formula nests brackets more than {limits.NESTING} deep")


def _check_backticks(text: str, table: Table) -> None:
    """The usual cause of a formula that cannot be read is a column with an awkward name."""
    bare = _QUOTED.sub("", text).casefold()
    for name in sorted(table.columns, key=len, reverse=True):
        if not re.fullmatch(r"[\w.]+", name) and name.casefold() in bare:
            raise InputError(f"in a formula, put the column {name!r} in backticks: `{name}`")
