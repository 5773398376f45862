"""Rewrite `sum(x[1:t])` so that every row reads as many elements, and one tensor serves them all.

Other ranges whose length varies within a loop cost one block for each length.
"""

from collections.abc import Collection
from dataclasses import replace

from bayescheck.jags.syntax import Call, Expr, Name, Number, Relation, walk

NEUTRAL = {"sum": 0.0, "mean": 0.0, "prod": 1.0}


def padded(relation: Relation) -> Relation:
    return replace(relation, value=_rewrite(relation.value, [name for name, _ in relation.loops]))


def _rewrite(expression: Expr, counters: Collection[str]) -> Expr:
    if not isinstance(expression, Call):
        return expression

    def call(name: str, *arguments: Expr) -> Call:
        return Call(name, arguments, expression.source)

    match expression:
        case Call(name, (Name(_, indices) as subset,)) if name in NEUTRAL:
            match [index for index in indices if not _is_scalar(index, counters)]:
                case [Call(":", ends) as span] if any(_is_counter(p, counters) for p in walk(span)):
                    longest = replace(span, name="padded :")
                    subset = replace(
                        subset, indices=tuple(longest if i is span else i for i in indices)
                    )
                    inside, neutral = call("inside :", *ends), Number(NEUTRAL[name], span.source)
                    kept = call("ifelse", inside, subset, neutral)
                    if name == "mean":
                        return call("/", call("sum", kept), call("sum", inside))
                    return call(name, kept)
    return call(expression.name, *(_rewrite(part, counters) for part in expression.arguments))


def _is_counter(part: Expr | None, counters: Collection[str]) -> bool:
    return isinstance(part, Name) and part.name in counters


def _is_scalar(index: Expr | None, counters: Collection[str]) -> bool:
    return isinstance(index, Number) or _is_counter(index, counters)
