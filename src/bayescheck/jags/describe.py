"""How the model was understood, in plain words for the report."""

from dataclasses import dataclass

import numpy as np

from bayescheck.core.text import counted
from bayescheck.jags.build import Builder
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.nodes import Block
from bayescheck.jags.syntax import Call, Expr

DUMMY_VALUES = {"dpois": 0, "dexp": 0, "dbern": 1, "dbin": 1, "dbinom": 1}


@dataclass(frozen=True)
class Argument:
    """A parameter: a number where the data fixes one, otherwise its text."""

    expression: Expr
    number: float | None

    def __format__(self, form: str) -> str:
        if self.number is not None:
            power = {"": 1, "inverse": -1, "sd": -0.5}[form]
            return f"{self.number**power:.6g}"
        text = self.expression.source.text
        grouped = f"({text})" if isinstance(self.expression, Call) else text
        return {"": text, "inverse": f"1/{grouped}", "sd": f"1/sqrt({text})"}[form]


def priors(scope: Evaluator, blocks: list[Block]) -> list[tuple[str, str]]:
    """Each relation that has unknown rows, other than those of missing data."""
    data = {block.relation.target.source for block in blocks if block.observed}
    parts: dict[tuple[int, int], list[Block]] = {}
    for block in blocks:
        if block.free and not block.censor and (at := block.relation.target.source) not in data:
            parts.setdefault((at.line, at.column), []).append(block)
    return [_prior(scope, parts[place]) for place in sorted(parts)]


def _prior(scope: Evaluator, parts: list[Block]) -> tuple[str, str]:
    def term(expression: Expr) -> Argument:
        values = np.concatenate([scope.value(expression, b.counters).ravel() for b in parts])
        fixed = all(scope.known(expression, block.counters).all() for block in parts)
        scalar = scope.value(expression, parts[0].counters).ndim == 1
        return Argument(expression, values[0] if fixed and scalar and np.ptp(values) == 0 else None)

    block = parts[0]
    written = block.call.source.text
    meaning = block.family.meaning.format(*map(term, block.call.arguments))
    if bounds := block.relation.bounds:
        written += f" {bounds.source.text}"
        ends = {"at least": bounds.lower, "at most": bounds.upper}
        if cuts := [f"{words} {term(end)}" for words, end in ends.items() if end]:
            meaning += f", truncated to {' and '.join(cuts)}"
    return block.relation.target.source.text, f"{written}: {meaning}"


def notes(builder: Builder) -> list[str]:
    blocks = builder.plan.order
    data = {block.relation.target.source for block in blocks if block.observed}
    missing = [b for b in blocks if b.free and not b.censor and b.relation.target.source in data]
    kinds = {
        "Censored, and integrated out of the likelihood": [b for b in blocks if b.censor],
        "Missing from the data, and treated as unknown": missing,
        "Summed out of the likelihood, and drawn given the rest": list(builder.sums),
    }
    sentences = [f"{kind}: {_counted(nodes)}." for kind, nodes in kinds.items() if nodes]
    return sentences + [
        f"The values of {name} are all the same, as in the zeros or ones trick, "
        "so they get no predictive check."
        for name in tricks(blocks)
    ]


def observed(blocks: list[Block]) -> dict[str, int]:
    """How many values of each array are observed, however they enter the likelihood."""
    return _totals([b for block in blocks for b in (block, block.censor) if b and b.observed])


def tricks(blocks: list[Block]) -> list[str]:
    """The arrays of dummy observations, through which a likelihood is written by hand."""
    dummy: dict[str, bool] = {}
    for block in blocks:
        if block.observed:
            name, values = block.array.name, block.array.values[block.positions]
            constant = DUMMY_VALUES.get(block.call.name, np.nan)
            dummy[name] = dummy.get(name, True) and bool((values == constant).all())
    return [name for name in dummy if dummy[name]]


def _totals(blocks: list[Block]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for block in blocks:
        totals[block.array.name] = totals.get(block.array.name, 0) + block.positions.size
    return totals


def _counted(blocks: list[Block]) -> str:
    return ", ".join(f"{counted(n, 'value')} of {name}" for name, n in _totals(blocks).items())
