"""One page for all the runs under a folder: `python -m bayescheck.report.index FOLDER`."""

import json
import sys
from math import isnan, nan
from pathlib import Path
from typing import Any

from bayescheck.core.estimates import Estimate
from bayescheck.report.digits import show
from bayescheck.report.page import environment

MOST_PARAMETERS = 2  # of each run


def index_html(folder: Path) -> str:
    runs = []
    for path in sorted(folder.rglob("summary.json"), key=lambda path: path.parent.parts):
        run = json.loads(path.read_text(encoding="utf-8"))
        if "parameters" in run:
            link = path.with_name("report.html").relative_to(folder).as_posix()
            runs.append(run | {"link": link, "rows": _rows(run["parameters"])})
    return environment().get_template("index.html").render(runs=runs)


def _rows(parameters: dict[str, Any]) -> list[list[str]]:
    return [
        [name, _shown(entry["mcmc"], "mcse"), _shown(entry["reference"], "error")]
        for name, entry in list(parameters.items())[:MOST_PARAMETERS]
    ]


def _shown(summary: dict[str, float | None] | None, error: str) -> str:
    if summary is None:
        return "–"
    keys = ("mean", "sd", "lower", "median", "upper", error)
    estimate = Estimate(*(nan if (value := summary[key]) is None else value for key in keys))
    if isnan(estimate.sd):
        return f"median {show(estimate, estimate.median)}"
    return f"{show(estimate, estimate.mean)} ± {show(estimate, estimate.sd)}"


if __name__ == "__main__":
    page = Path(sys.argv[1], "index.html")
    page.write_text(index_html(page.parent), encoding="utf-8")
    print(f"Index: {page}")
