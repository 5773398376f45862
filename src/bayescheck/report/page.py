"""Self-contained HTML pages: no scripts, and nothing fetched."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayescheck.core.text import counted, significant
from bayescheck.inference.verdict.mixing import MAX_R_HAT, MIN_ESS
from bayescheck.report import wording
from bayescheck.report.exhibits import Chart, Exhibit
from bayescheck.report.result import Result

MOST_PARAMETERS = 40  # in the main tables; the rest are folded away
MOST_FOLDED = 2000


def _chart_uri(chart: Chart) -> str:
    from bayescheck.report.drawing import chart_uri

    return chart_uri(chart)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("bayescheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {"chart_uri": _chart_uri, "wording": wording}
    return made


def report_html(result: Result) -> str:
    from bayescheck.report.diagnostics import agreement_charts, arviz_pictures, featured

    names, pictured = wording.main_names(result, MOST_PARAMETERS), featured(result)
    rest = [name for name in result.mcmc if name not in set(names)]
    return (
        environment()
        .get_template("report.html")
        .render(
            result=result,
            description=result.problem.description,
            names=names,
            rest=rest[:MOST_FOLDED],
            unlisted=len(rest[MOST_FOLDED:]),
            agreement_charts=agreement_charts(result, pictured),
            diagnostics=_diagnostics(result),
            pictures=arviz_pictures(result, pictured),
            command=result.command or _python_call(result),
        )
    )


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
