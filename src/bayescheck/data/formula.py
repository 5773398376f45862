"""A formula's text to its response, terms and group terms.

formulaic splits the text and parses the operators. It sees a placeholder for each column or
call, so it evaluates nothing.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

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
_BAR = re.compile(r"\( ([^|]+?) ?(\|\|?) (v\d+(?: [:/] v\d+)*) \)")
_POWER = re.compile(r"v(\d+) (?:\*\*|\^)|(?<!: )v(\d+) \* (?:v\d+ \* )*v\2\b(?! :)")
_REPEAT = re.compile(r"v(\d+) : (?:v\d+ : )*v\1\b")
_QUOTED = re.compile(r"`[^`]*`")


class Bar(NamedTuple):
    """A group term, `(terms | grouping)`. With two bars, its effects are not correlated."""

    terms: tuple[Term, ...]
    grouping: Term
    correlated: bool


@dataclass(frozen=True)
class Formula:
    response: Expression
    terms: tuple[Term, ...]  # lower orders first
    bars: tuple[Bar, ...]
    offsets: tuple[Expression, ...]
    remarks: tuple[str, ...]

    @property
    def every_term(self) -> list[Term]:
        varying = (term for bar in self.bars for term in (*bar.terms, bar.grouping))
        return [*self.terms, *varying, *zip(self.offsets)]


def parse_formula(text: str, table: Table, also: Collection[str]) -> Formula:
    """Read a formula over a table's columns. A dot stands for those not otherwise in use."""
    _check_size(text)
    try:
        return _parse(text, table, also)
    except InputError:
        _check_backticks(text, table)
        raise
    except FormulaicError, SyntaxError, ValueError:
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
    response = next(iter(symbols))

    def term_of(names: Iterable[str]) -> Term:
        expressions = list(symbols)
        return tuple(expressions[int(name[1:])] for name in names)

    def terms_of(skeleton: str) -> tuple[Term, ...]:
        _check_arithmetic(skeleton, list(symbols))
        return tuple(map(term_of, expand(_PARSER.get_ast(skeleton.strip() or "1"))))

    right, group_terms = _without_bars(right)
    bars: dict[object, Bar] = {}
    for effects, strokes, factors in group_terms:
        for names in accumulate(part.split(" : ") for part in factors.split(" / ")):  # a, a:b
            bar = Bar(terms_of(effects), term_of(names), strokes == "|")
            bars.setdefault((bar.terms, frozenset(bar.grouping)), bar)
    for variable in (variable for bar in bars.values() for variable in bar.grouping):
        if variable.column is None and not variable.is_factor:
            raise InputError(f"groups come from a column, and {variable.text} is not one")
    if "." in right:
        used = {
            *also,
            *response.columns,
            *(column for e in symbols if e.is_offset for column in e.columns),
            *(e.columns[0] for b in bars.values() for e in b.grouping),
        }
        rest = [symbol(of_column(name, name)) for name in table.columns if name not in used]
        right = right.replace(".", f" ( {' + '.join(rest) or 1} ) ")

    repeated = dict.fromkeys(list(symbols)[int(v)].text for v in _REPEAT.findall(right))
    remarks = tuple(f"In a formula {x}:{x} is only {x}; its square is I({x}^2)." for x in repeated)
    offsets = tuple(e for e in symbols if e.is_offset)
    terms = tuple(term for term in terms_of(right) if term not in list(zip(offsets)))
    formula = Formula(response, terms, tuple(bars.values()), offsets, remarks)
    if sum(e.is_offset for term in formula.every_term for e in term) > len(offsets) or any(
        (offset,) not in terms_of(right) for offset in offsets
    ):
        raise InputError("an offset is added by itself, as in y ~ x + offset(log(t))")
    if any(response in term for term in formula.every_term):
        raise InputError(f"{response.text!r} is on both sides of the formula")
    return formula


def _without_bars(skeleton: str) -> tuple[str, list[tuple[str, ...]]]:
    """The rest of a right-hand side, and each group term's effects, bars and factors."""
    depths = list(accumulate((letter == "(") - (letter == ")") for letter in skeleton))
    signs = [at for at, letter in enumerate(skeleton) if letter in "+-" and not depths[at]]
    rest, bars = "", []
    for start, stop in pairwise([0, *signs, len(skeleton)]):
        piece = skeleton[start:stop]
        if "|" not in piece:
            rest += piece
        elif (bar := _BAR.fullmatch(piece.strip("+ "))) and "." not in piece:
            bars.append(bar.groups())
        else:
            raise InputError(
                "write each group term in brackets of its own, and add it: as in y ~ x + (1 | g), "
                "+ (1 + x | g), + (x || g) or + (1 | g/h)"
            )
    return rest, bars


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
