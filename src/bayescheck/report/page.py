"""Self-contained HTML pages: no scripts, and nothing fetched."""

import csv
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from io import StringIO

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayescheck.core.text import counted, inert, significant
from bayescheck.inference.verdict.mixing import MAX_R_HAT, MIN_ESS
from bayescheck.report import wording
from bayescheck.report.exhibits import ESTIMATES, QUESTIONS, Chart, Exhibit
from bayescheck.report.result import Result
from bayescheck.report.subjects import question

MOST_PARAMETERS = 40  # in the main tables; the rest are folded away
MOST_FOLDED = 2000


def _chart_uri(chart: Chart) -> str:
    from bayescheck.report.drawing import chart_uri

    return chart_uri(chart)


def _csv_uri(cells: Sequence[Sequence[str]]) -> str:
    """With the mark by which a spreadsheet knows UTF-8."""
    csv.writer(text := StringIO()).writerows(map(inert, row) for row in cells)
    content = text.getvalue().encode("utf-8-sig", "replace")
    return f"data:text/csv;base64,{b64encode(content).decode()}"


def _file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title).strip("-")[:60] or "chart"


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("bayescheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {
        "chart_uri": _chart_uri,
        "csv_uri": _csv_uri,
        "file_name": _file_name,
        "wording": wording,
    }
    return made


def report_html(result: Result) -> str:
    from bayescheck.report.diagnostics import agreement_charts, arviz_pictures, featured

    names, pictured = wording.main_names(result, MOST_PARAMETERS), featured(result)
    rest = [name for name in result.mcmc if name not in set(names)]
    picture, exhibits = _leading(result)
    return (
        environment()
        .get_template("report.html")
        .render(
            result=result,
            description=result.problem.description,
            question=question(result.problem),
            asked=[e for e in result.extras if ESTIMATES in e.numbers or QUESTIONS in e.numbers],
            picture=picture,
            exhibits=exhibits,
            names=names,
            rest=rest[:MOST_FOLDED],
            unlisted=len(rest[MOST_FOLDED:]),
            agreement_charts=agreement_charts(result, pictured),
            diagnostics=_diagnostics(result),
            plots=arviz_pictures(result, pictured),
            command=result.command or _python_call(result),
        )
    )


def _leading(result: Result) -> tuple[Exhibit, list[Exhibit]]:
    """The chart that shows the result, with its caption; and the exhibits that follow it."""
    first, *others = result.exhibits or [Exhibit("")]
    if not first.charts:
        return Exhibit(""), [first, *result.extras, *others]
    left = [replace(first, charts=first.charts[1:])] * bool(first.table or first.charts[1:])
    return replace(first, charts=first.charts[:1]), [*left, *result.extras, *others]


def notebook_html(result: Result) -> str:
    names = wording.main_names(result, MOST_PARAMETERS)
    return environment().get_template("notebook.html").render(result=result, names=names)


def exhibits_html(title: str, exhibits: Sequence[Exhibit]) -> str:
    """A page made of exhibits alone."""
    return environment().get_template("exhibits.html").render(title=title, exhibits=exhibits)


def _diagnostics(result: Result) -> list[list[str]]:
    r_hats, bulks, tails = np.array(
        [(e.r_hat, e.ess_bulk, e.ess_tail) for e in result.mcmc.values()]
    ).T
    rows = [
        ["", "worst", "how to read it"],
        [
            "R-hat",
            f"{r_hats.max():.3f}" if r_hats.max() < 100 else significant(r_hats.max()),
            f"Compares the chains with one another. Above {MAX_R_HAT}, they have not met.",
        ],
        [
            "Bulk ESS",
            significant(np.round(bulks.min()), 9),
            f"The independent draws that these are worth, for means. {MIN_ESS} are needed.",
        ],
        [
            "Tail ESS",
            significant(np.round(tails.min()), 9),
            "The same, for the ends of an interval.",
        ],
    ]
    if (diverging := result.draws.stats.get("diverging")) is not None:
        reading = "Steps at which NUTS lost its way. Even one may mean that a region was missed."
        rows.append(["Divergences", counted(int(np.count_nonzero(diverging)), "step"), reading])
    return rows


def _python_call(result: Result) -> str:
    settings = result.settings
    given = {f.name: getattr(settings, f.name) for f in fields(settings)}
    changed = [
        f"{f.name}={np.asarray(given[f.name]).tolist()!r}"
        for f in fields(settings)
        if not np.array_equal(given[f.name], f.default)  # type: ignore[arg-type]
    ]
    return f"bc.fit({', '.join(['problem', *changed])})"
