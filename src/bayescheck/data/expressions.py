"""The arithmetic inside a formula's terms, such as log(dose + 1), and in a condition on rows.

The core evaluator does the arithmetic. Here are R's spellings, columns, text, and the transforms
that learn from the data.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from formulaic.transforms import basis_spline, poly

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option, unknown
from bayescheck.core.expressions import FUNCTIONS, OPERATORS, evaluate, is_condition, links, members
from bayescheck.core.text import quoted
from bayescheck.data import Table
from bayescheck.data.grouping import Levels
from bayescheck.data.levels import named, yes_no_pair

type State = dict[str, Any]  # what a transform learnt from the fitted rows, as plain JSON


def _center(x: Floats, state: State) -> Floats:
    return x - state.setdefault("mean", float(x.mean()))


def _scale(x: Floats, state: State) -> Floats:
    return _center(x, state) / state.setdefault("sd", float(x.std(ddof=len(x) > 1)))


def _poly(x: Floats, state: State, degree: int = 1, raw: bool = False) -> Floats:
    if not state and not raw and len(np.unique(x)) <= degree:
        raise ValueError("the degree must be less than the number of distinct values")
    values = np.asarray(poly(x, degree=degree, raw=raw, _state=state))
    for name, learnt in state.items():  # by degree, and JSON has no whole-number keys
        state[name] = [float(learnt[k]) for k in range(len(learnt))]
    return values


def _bs(x: Floats, state: State, df: int | None = None, degree: int = 3) -> Floats:
    basis = basis_spline(x, df=df, degree=degree, extrapolation="extend", _state=state)
    return np.column_stack(list(basis.values()))


_ELEMENTWISE = ("I", *FUNCTIONS)
_LEARNT: dict[str, Callable[..., Floats]] = {
    "center": _center,
    "scale": _scale,
    "poly": _poly,
    "bs": _bs,
}
_BASES = {"poly": ("degree", "raw"), "bs": ("df", "degree")}  # their settings, in order
_FACTORS = ("C", "factor")
_ELSEWHERE = {"cbind": "trials", "Surv": "event", "weights": "weights"}
# R's operators, as Python spells them. A binary & or | binds as loosely in R as `and` and `or`.
_SYMBOLS = {"^": "**", "%%": "%", "%/%": "//", "%in%": " in ", "!": " not "}
_SYMBOLS |= {"&": " and ", "&&": " and ", "|": " or ", "||": " or "}
_LITERAL = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_TOKEN = re.compile(
    r"""`(?P<quoted>[^`]*)` | "[^"]*" | '[^']*' | \d[\w.]*"""
    r"""| (?P<symbol>\^ | %(?:in|/)?% | &&? | \|\|? | !(?!=))"""
    r"""| (?P<list>\bc(?=\()) | (?<=[\w)\]`"'])\s+(?:and|or|not|in)\b | \bnot(?=\s+[\w`])"""
    r"""| (?P<name>[^\W\d][\w.]*) (?P<follows>\s*(?:\(|=(?!=)))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Expression:
    """A column, or a calculation on columns. Two that calculate the same are equal."""

    key: str
    text: str = field(compare=False)  # as the formula spells it
    tree: ast.expr = field(compare=False)
    columns: tuple[str, ...] = field(compare=False)
    call: str | None = field(default=None, compare=False)  # what `of_call` read

    @property
    def column(self) -> str | None:
        """The column, when the expression is nothing more."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None

    @property
    def is_factor(self) -> bool:
        return _function(self.tree) in _FACTORS

    @property
    def is_offset(self) -> bool:
        return _function(self.tree) == "offset"

    @property
    def is_logical(self) -> bool:
        """Whether it is true or false, like I(x > 0). As in R, that makes a factor."""
        match self.tree:
            case ast.Call(ast.Name("I"), [inner]):
                return is_condition(inner)
        return False

    @property
    def baseline(self) -> str | None:
        """The level given as C(column, ref=...)."""
        match self.tree:
            case ast.Call(keywords=[ast.keyword(value=ast.Constant(value))]):
                return str(value)
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """Those given to a basis, by name."""
        if not isinstance(self.tree, ast.Call) or _function(self.tree) not in _BASES:
            return {}
        given = dict(zip(_BASES[_function(self.tree)], self.tree.args[1:], strict=False))
        given |= {str(word.arg): word.value for word in self.tree.keywords}
        return {name: ast.literal_eval(value) for name, value in given.items()}

    @property
    def width(self) -> int:
        """The number of values a row: more than one for a basis."""
        if _function(self.tree) == "bs":
            return self.settings.get("df", self.settings.get("degree", 3))
        return self.settings.get("degree", 1)

    @property
    def power(self) -> tuple[str, float]:
        """The base and exponent of I(x**k); anything else is its own first power."""
        match self.tree:
            case ast.Call(ast.Name("I"), [ast.BinOp(base, ast.Pow(), ast.Constant(int(k)))]):
                return _key(base), k
            case ast.Call(ast.Name("I"), [base]):
                return _key(base), 1
        return self.key, 1

    def evaluate(self, table: Table, states: dict[str, State]) -> Floats:
        """One value a row, or several for a basis. Transforms fill `states`, or reuse them."""
        if self.column is not None:
            return table.numbers(self.column)
        with np.errstate(all="ignore"):
            return self._finite(self._value(self.tree, table, states), table)

    def _finite(self, values: Floats, table: Table) -> Floats:
        finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        table.require(finite, self.columns[0], f"for which {self.text} is not a finite number")
        return values

    def _value(self, node: ast.expr, table: Table, states: dict[str, State]) -> Floats:
        def value(inner: ast.expr) -> Floats:
            return self._value(inner, table, states)

        def special(inner: ast.expr) -> Floats | None:
            match inner:
                case ast.Name(column):
                    return _numbers(table, column)
                case ast.Call(ast.Name("I" | "offset"), [argument]):
                    return value(argument)
                case ast.Call(ast.Name(name)) if name in _LEARNT:
                    return self._learnt(inner, self._column(value(inner.args[0]), table), states)
                case ast.Compare(left, [test], [right]) if type(test) in OPERATORS:
                    if isinstance(left, ast.Name) and (text := _as_text(test, right)) is not None:
                        return _compare_with_text(table, left.id, test, text, states) * 1.0
                    sides = (self._column(value(side), table) for side in (left, right))
                    return OPERATORS[type(test)](*sides) * 1.0
            return None

        return evaluate(node, special)

    def _column(self, values: Floats, table: Table) -> Floats:
        return self._finite(np.broadcast_to(values, len(table)), table)

    def _learnt(self, node: ast.Call, x: Floats, states: dict[str, State]) -> Floats:
        settings = [ast.literal_eval(setting) for setting in node.args[1:]]
        keywords = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
        state = states.setdefault(_key(node), {})
        try:
            return _LEARNT[_function(node)](x, state, *settings, **keywords)
        except TypeError:
            raise InputError(f"{self.text} in the formula has the wrong arguments") from None
        except ValueError as error:
            raise InputError(f"{self.text} in the formula: {error}") from None


def of_column(text: str, column: str) -> Expression:
    return Expression(f"`{column}`", text, ast.Name(column), (column,))


def of_call(text: str, resolve: Callable[[str], str], label: str | None = None) -> Expression:
    """Read and check a call. `resolve` gives a column's own name."""
    if len(re.findall(r"[-+*/^~%&|!]|\bnot\b", _LITERAL.sub("", text))) > limits.OPERATORS:
        raise InputError(f"{quoted(text)} in the formula has over {limits.OPERATORS} operators")
    names: list[str] = []

    def to_python(token: re.Match[str]) -> str:
        if token["symbol"] or token["list"]:
            return _SYMBOLS.get(token[0], "")
        if token["name"] in ("True", "False", "TRUE", "FALSE"):
            return token["name"].title()
        if token["follows"] or (token["name"] or token["quoted"]) is None:
            return token[0].removeprefix("np.").removeprefix("as.")
        names.append(token["name"] or token["quoted"])
        return f" _{len(names) - 1} "

    try:
        tree = ast.parse(_TOKEN.sub(to_python, text).strip(), mode="eval").body
    except SyntaxError, ValueError:
        advice = "put a column name with spaces or symbols in backticks, and compare with =="
        raise InputError(f"cannot read {quoted(text)}; {advice}") from None
    leaves = _check(tree, text, outermost=True)
    if not leaves:
        raise InputError(f"{quoted(text)} uses no column")
    for leaf in leaves:
        leaf.id = resolve(names[int(leaf.id[1:])])
    columns = tuple(dict.fromkeys(leaf.id for leaf in leaves))
    return Expression(_key(tree), label or text.replace("`", ""), tree, columns, text)


def _key(node: ast.AST) -> str:
    """One spelling of a calculation, the same in every version of Python."""
    match node:
        case ast.Name(column):
            return f"`{column}`"
        case ast.Constant(value):
            return repr(value)
        case ast.keyword(name, value):
            return f"{name}={_key(value)}"
        case ast.Call(_, arguments, keywords):
            return f"{_function(node)}({', '.join(map(_key, [*arguments, *keywords]))})"
    return f"{type(node).__name__}({', '.join(map(_key, ast.iter_child_nodes(node)))})"


def _function(node: ast.expr) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _check(node: ast.expr, text: str, outermost: bool = False) -> list[ast.Name]:
    """Refuse all but the listed forms, and return the nodes that stand for columns."""
    name, known = _function(node), [*_ELEMENTWISE, *_LEARNT, *_FACTORS, "offset"]
    if name in _ELSEWHERE:
        raise InputError(
            f"a formula cannot hold {name}(); pass {option(_ELSEWHERE[name], 'COLUMN')} instead"
        )
    if name and name not in known:
        raise unknown("formula function", name, known)
    match node:
        case ast.Name(placeholder) if re.fullmatch(r"_\d+", placeholder):
            return [node]
        case ast.Constant(int() | float()):
            return []
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return _check(operand, text)
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return _check(left, text) + _check(right, text)
        case ast.BoolOp(_, operands):
            return [leaf for operand in operands for leaf in _check(operand, text)]
        case ast.Compare() if sides := _compared(node):
            return [leaf for side in sides for leaf in _check(side, text)]
        case ast.Call(_, [argument], []) if name in (*_ELEMENTWISE, "center", "scale"):
            return _check(argument, text)
        case ast.Call(_, [argument], []) if outermost and name == "offset":
            return _check(argument, text)
        case ast.Call(_, [ast.Name() as column], [] | [ast.keyword("ref", ast.Constant())]) if (
            outermost and name in _FACTORS
        ):
            return _check(column, text)
        case ast.Call(_, [argument, *settings], words) if outermost and name in _BASES:
            given = [(w.arg, w.value) for w in words] + [(None, setting) for setting in settings]
            if all(_is_setting(word, value) for word, value in given):
                return _check(argument, text)
            raise InputError(f"the settings of {text} must be whole numbers, 1 to {limits.BASIS}")
    raise InputError(
        f"{quoted(text)} is not allowed; use arithmetic, comparisons, "
        "C(column, ref='level') and functions such as log()"
    )


def _compared(node: ast.Compare) -> list[ast.expr]:
    """The operands but for text compared with a column; none if a test is not allowed."""
    sides: list[ast.expr] = []
    for left, test, right in links(node):
        others = members(right) if isinstance(test, ast.In | ast.NotIn) else [right]
        if isinstance(test, ast.Is | ast.IsNot):
            return []
        for other in others:
            is_text = isinstance(other, ast.Constant) and isinstance(other.value, str)
            sides += [left] if is_text and isinstance(left, ast.Name) else [left, other]
    return list(dict.fromkeys(sides))


def _is_setting(keyword: str | None, node: ast.expr) -> bool:
    value = node.value if isinstance(node, ast.Constant) else None
    return (
        isinstance(value, bool)
        if keyword == "raw"
        else type(value) is int and 0 < value <= limits.BASIS
    )


def _numbers(table: Table, column: str) -> Floats:
    """In a calculation, yes and no are 1 and 0."""
    if not table.is_numeric(column) and yes_no_pair(table.labels(column)[1]):
        return table.binary(column)[0].astype(float)
    return table.numbers(column)


def _as_text(test: ast.cmpop, node: ast.expr) -> str | None:
    """Text, or an ID that is too long for a float."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Constant(int(number)) if number > 2**53 and isinstance(test, ast.Eq | ast.NotEq):
            return str(number)
    return None


def _compare_with_text(
    table: Table, column: str, test: ast.cmpop, text: str, states: dict[str, State]
) -> Floats:
    """Text is a level, or else a date."""
    if not isinstance(test, ast.Eq | ast.NotEq):
        return OPERATORS[type(test)](table.times(column), table.instant(text))
    state = states.setdefault(f"`{column}` == {text!r}", {})
    if not state:
        names = table.labels(column)[1]
        if (level := named(text, names)) is None:
            raise unknown(f"level of {column!r}", text, names)
        state |= Levels(names, table.is_text(column))._asdict() | {"place": names.index(level)}
    places = Levels(tuple(state["names"]), state["spelled"]).codes(table, column)
    return OPERATORS[type(test)](places, state["place"])
