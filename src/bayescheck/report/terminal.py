"""A result as plain text."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import counted
from bayescheck.problems.base import Problem
from bayescheck.report import wording
from bayescheck.report.answers import sentences
from bayescheck.report.exhibits import Exhibit
from bayescheck.report.result import Result
from bayescheck.report.survival import hazard_table

WIDTH = 100
MOST_PARAMETERS = 40
MOST_PRIORS = 8


def opening_text(problem: Problem, level: float) -> str:
    """What can be said before sampling: what was read, and the exact answer if there is one."""
    description = problem.description
    lines = [f"{description.title}. {wording.rows_sentence(description)}".strip()]
    lines += [paragraph(fact, "  ") for fact in description.facts]
    for prior in description.priors[:MOST_PRIORS]:
        lines.append(
            paragraph(f"Prior: {prior.name} ~ {prior.text}" + ", the default" * prior.default, "  ")
        )
    if (more := len(description.priors) - MOST_PRIORS) > 0:
        lines.append(f"  The report lists {counted(more, 'more prior')}.")
    blocks = ["\n".join(lines), *(paragraph(f"Note: {note}") for note in description.notes)]
    if problem.exact:
        estimates = {name: Estimate.exactly(exact, level) for name, exact in problem.exact.items()}
        name, exact = next(iter(problem.exact.items()))
        text = sentences(problem, estimates, level)
        blocks.append(f"{paragraph(f'Exact posterior: {name} ~ {exact}')}\n{paragraph(text)}")
    return _joined(blocks)


def closing_text(result: Result) -> str:
    """The chains beside the reference, and the verdict."""
    names, description = wording.main_names(result, MOST_PARAMETERS), result.problem.description
    table = aligned(wording.comparison(result, names), left=2)
    if rest := len(result.mcmc) - len(names):
        table += f"\n({counted(rest, 'more parameter')} in the report and in the JSON)"
    blocks = [table]
    if ratios := [name for name in names if name in description.ratios]:
        cells = wording.posterior(result, ratios)
        blocks.append(aligned([[row[0], *row[-2:]] for row in cells]))
        hazards = hazard_table(result.problem, ratios, result.draws.pooled, result.settings.level)
        blocks.append(aligned(hazards))
    if not result.problem.exact and result.judgement.sound:
        blocks.append(paragraph(result.answer))
    blocks += map(exhibit_text, result.extras)
    sampling = f"{wording.sampling_sentence(result)}; seed {result.settings.seed}."
    blocks.append("\n".join(map(paragraph, [*result.words.history, sampling])))
    closing = [f"{result.verdict}: {result.explanation}"]
    closing += [f"Note: {caveat}" for caveat in result.words.caveats]
    if result.judgement.sound:
        closing += filter(None, [wording.model_verdict(result.review), wording.dic(result.review)])
    return _joined([*blocks, "\n".join(map(paragraph, closing))])


def result_text(result: Result) -> str:
    return _joined([opening_text(result.problem, result.settings.level), closing_text(result)])


def exhibit_text(exhibit: Exhibit) -> str:
    """The words and the table; charts need a page."""
    if not (exhibit.text or exhibit.table):
        return ""
    parts = [paragraph(exhibit.title), paragraph(exhibit.text), aligned(exhibit.table)]
    return "\n".join(filter(None, parts))


def aligned(cells: Sequence[Sequence[str]], left: int = 1) -> str:
    """A table whose first `left` columns are words and whose others are numbers."""
    rows = [[printable(cell) for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent * 2
    )


def printable(text: str) -> str:
    """Text from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))
