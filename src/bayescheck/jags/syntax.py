"""JAGS text to a flat list of relations, each of which knows the loops around it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError
from lark.tree import Meta

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}


type Cell = tuple[str, int]  # an array's name, and a position in it


class ModelError(InputError):
    """A refusal at some place in the text, and the element that is to blame, if one is."""

    def __init__(self, message: str, cell: Cell | None = None) -> None:
        super().__init__(message)
        self.cell = cell


@dataclass(frozen=True)
class Span:
    """A stretch of the model text, and where it starts."""

    text: str
    line: int
    column: int

    def error(self, message: object, cell: Cell | None = None) -> ModelError:
        return ModelError(f"line {self.line}, column {self.column}: {message}", cell)


@dataclass(frozen=True)
class Number:
    value: float | Floats
    source: Span = field(compare=False)


@dataclass(frozen=True)
class Name:
    """`x`, or `x[i, ]`, in which an empty index is None."""

    name: str
    indices: tuple[Expr | None, ...]
    source: Span = field(compare=False)


@dataclass(frozen=True)
class Call:
    """A function, an operator or a distribution, with its arguments."""

    name: str
    arguments: tuple[Expr, ...]
    source: Span = field(compare=False)


type Expr = Number | Name | Call


@dataclass(frozen=True)
class Bounds:
    """`T(lower, upper)`, or the `I(lower, upper)` of WinBUGS."""

    letter: str
    lower: Expr | None
    upper: Expr | None
    source: Span = field(compare=False)


@dataclass(frozen=True)
class Relation:
    """`target <- value` or `target ~ value`, under (counter, range) loops, outermost first."""

    target: Name
    value: Expr
    stochastic: bool = False
    bounds: Bounds | None = None
    loops: tuple[tuple[str, Expr], ...] = ()

    @property
    def inputs(self) -> tuple[Expr, ...]:
        """The expressions on the right-hand side."""
        if not (self.stochastic and isinstance(self.value, Call)):
            return (self.value,)
        limits = (self.bounds.lower, self.bounds.upper) if self.bounds else ()
        return (*self.value.arguments, *filter(None, limits))


@dataclass(frozen=True)
class Script:
    declarations: tuple[Name, ...]
    data: tuple[Relation, ...]
    model: tuple[Relation, ...]

    @property
    def mentions(self) -> list[Name]:
        """Every use of an array in the text. Loop counters are not arrays."""
        parts = [part for name in self.declarations for part in walk(name)]
        for relation in self.data + self.model:
            roots = [relation.target, *relation.inputs, *(over for _, over in relation.loops)]
            counters = [Name(counter, (), relation.target.source) for counter, _ in relation.loops]
            parts += [part for root in roots for part in walk(root) if part not in counters]
        return [part for part in parts if isinstance(part, Name)]

    @property
    def defined(self) -> set[str]:
        """The arrays on the left of a relation."""
        return {relation.target.name for relation in self.data + self.model}

    def read_by(self, names: Collection[str], ends: Collection[str] = ()) -> set[str]:
        """The arrays that these depend on, with nothing beyond the `ends`."""
        read, waiting = set[str](), list(names)
        while waiting:
            name = waiting.pop()
            roots = (x for r in self.data + self.model if r.target.name == name for x in r.inputs)
            new = {p.name for root in roots for p in walk(root) if isinstance(p, Name)} - read
            read |= new
            waiting += new - set(ends)
        return read


def walk(expression: Expr) -> Iterator[Expr]:
    """An expression and everything inside it."""
    yield expression
    if not isinstance(expression, Number):
        inside = expression.indices if isinstance(expression, Name) else expression.arguments
        for part in filter(None, inside):
            yield from walk(part)


def parse(text: str) -> Script:
    return _parse(text.removeprefix("\ufeff"), "start")


def parse_name(text: str) -> Name:
    """A node or a part of one, as a monitor names it: `b`, `b[2]`, `b[1:3, ]`."""
    return _parse(text, "name")


def syntax_error(error: UnexpectedInput, text: str) -> InputError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        problem = "the text ends too soon; check that every bracket is closed"
    else:
        token = (
            error.token if isinstance(error, UnexpectedToken) else text[error.pos_in_stream or 0]
        )
        problem = f"unexpected {str(token)!r}"
        if isinstance(error, UnexpectedToken) and error.token_history == ["if"]:
            problem += "; JAGS has no if statement, so use ifelse(test, a, b)"
    return Span("", error.line, error.column).error(problem)


@cache
def _parser() -> Lark:
    starts = ["start", "name"]
    return Lark.open("model.lark", __file__, parser="lalr", start=starts, propagate_positions=True)


def _parse(text: str, start: str) -> Any:
    try:
        return _Builder(text).transform(_parser().parse(text, start))
    except UnexpectedInput as error:
        raise syntax_error(error, text) from None
    except VisitError as error:
        raise error.orig_exc from None


@v_args(meta=True)
class _Builder(Transformer_NonRecursive):
    """One method for each rule of model.lark."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def _source(self, meta: Meta) -> Span:
        text = " ".join(self.text[meta.start_pos : meta.end_pos].split())
        return Span(text, meta.line, meta.column)

    def start(self, _: Meta, parts: list) -> Script:
        return Script(*(tuple(part or ()) for part in parts))

    def declarations(self, _: Meta, names: list[Name]) -> list[Name]:
        return names

    def block(self, _: Meta, statements: list[list[Relation]]) -> list[Relation]:
        return [relation for statement in statements for relation in statement]

    data = model = block

    def loop(self, _: Meta, parts: list) -> list[Relation]:
        counter, over, body = parts
        return [replace(inner, loops=((str(counter), over), *inner.loops)) for inner in body]

    def stochastic(self, _: Meta, parts: list) -> list[Relation]:
        target, distribution, bounds = parts
        return [Relation(target, distribution, True, bounds)]

    def deterministic(self, _: Meta, parts: list) -> list[Relation]:
        return [Relation(*parts)]

    def linked(self, meta: Meta, parts: list) -> list[Relation]:
        link, target, value = parts
        if link not in INVERSE_LINKS:
            links = ", ".join(INVERSE_LINKS)
            raise self._source(meta).error(f"{link} is not a link function; choose from {links}")
        return [Relation(target, Call(INVERSE_LINKS[link], (value,), value.source))]

    def bounds(self, meta: Meta, parts: list) -> Bounds:
        opening, lower, upper = parts
        return Bounds(opening[0], lower, upper, self._source(meta))

    def call(self, meta: Meta, parts: list) -> Call:
        return Call(str(parts[0]), tuple(parts[1:]), self._source(meta))

    distribution = call

    def infix(self, meta: Meta, parts: list) -> Call:
        left, operator, right = parts
        return Call(operator.replace("**", "^"), (left, right), self._source(meta))

    def minus(self, meta: Meta, parts: list) -> Call:
        return Call("unary -", (parts[1],), self._source(meta))

    def negate(self, meta: Meta, parts: list) -> Call:
        return Call("!", (parts[0],), self._source(meta))

    def number(self, meta: Meta, parts: list[Token]) -> Number:
        return Number(float(parts[0]), self._source(meta))

    def name(self, meta: Meta, parts: list) -> Name:
        return Name(str(parts[0]), tuple(parts[1:]), self._source(meta))

    def index(self, _: Meta, parts: list) -> Expr | None:
        return parts[0]
