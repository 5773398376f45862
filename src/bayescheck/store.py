"""A result to a run folder, and back.

`posterior.nc` is the whole run. Beside ArviZ's groups it has `reference` (the weighted points)
and `bayescheck`: a JSON manifest and the data used as Parquet, both as bytes.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.errors import InputError
from bayescheck.exhibits import Chart, Check, Description, Exhibit, Layer, StatedPrior
from bayescheck.fitting import Result
from bayescheck.folders import WHOLE_RUN, check_folder, text_writer, write_files
from bayescheck.priors import parse_prior
from bayescheck.problems.base import Problem
from bayescheck.references.base import Reference
from bayescheck.report.page import report_html
from bayescheck.report.summary import FORMAT, json_text, summary
from bayescheck.report.tree import draws_of, inference_tree
from bayescheck.samplers.base import Draws
from bayescheck.settings import Settings
from bayescheck.summaries import ChainEstimate, Estimate
from bayescheck.tables import read_table
from bayescheck.verdict.agreement import Agreement
from bayescheck.verdict.judgement import Judgement

# The only classes that a saved run can name, and their modules under `problems`.
KINDS = {
    "Rate": "rate",
    "Weibull": "weibull",
    "Proportion": "proportion",
    "Regression": "regression",
    "SavedModel": "model",
}
PLAIN_FIELDS = ("sampler", "history", "seconds", "versions", "command", "title")


def save(result: Result, folder: Path) -> Path:
    check_folder(folder)
    # In memory first: HDF5 does not fail cleanly on a full disk.
    run = _tree(result).to_netcdf(engine="h5netcdf")
    writers = {
        WHOLE_RUN: lambda path: path.write_bytes(run),
        "report.html": text_writer(report_html(result)),
        "summary.json": text_writer(json_text(summary(result))),
    }
    write_files(folder, writers)
    return folder / "report.html"


def read(folder: Path) -> Result:
    path = folder if folder.is_file() else folder / WHOLE_RUN
    if not path.is_file():
        raise InputError(f"{folder} holds no run; make one with --out")
    try:
        with xr.open_datatree(path, engine="h5netcdf", decode_times=False) as opened:
            tree = opened.load()
        if tree.attrs["format"] > FORMAT:
            raise InputError(f"{path} has format {tree.attrs['format']}; upgrade bayescheck")
        return _result(tree)
    except InputError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a bayescheck run") from error


def _own_fields(value: Any, *left_out: str) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in fields(value) if f.name not in left_out}


def _tree(result: Result) -> xr.DataTree:
    tree, problem, reference = inference_tree(result), result.problem, result.reference
    manifest = {name: getattr(result, name) for name in PLAIN_FIELDS} | {
        "kind": next(kind.__name__ for kind in type(problem).__mro__ if kind.__name__ in KINDS),
        "specification": problem.specification(),
        "description": asdict(problem.description),
        "variables": list(tree["posterior"].data_vars),
        "settings": asdict(result.settings),
        "draws": _own_fields(result.draws, "values", "stats"),
        "mcmc": {name: asdict(estimate) for name, estimate in result.mcmc.items()},
        "expected": {name: asdict(estimate) for name, estimate in result.expected.items()},
        "judgement": asdict(result.judgement),
        "checks": [asdict(check) for check in result.checks],
        "extras": [asdict(exhibit) for exhibit in result.extras],
    }
    if reference:
        exact = {n: f"{d:.17g}" for n, d in reference.exact.items() if hasattr(d, "in_pymc")}
        manifest["reference"] = _own_fields(reference, "points", "weights") | {"exact": exact}
        dims = ("replicate", "point", "parameter")
        arrays = {"points": (dims, reference.points), "weights": (dims[:2], reference.weights)}
        tree["reference"] = xr.Dataset(arrays)
    blobs = {"manifest": json.dumps(manifest, default=lambda v: np.asarray(v).tolist()).encode()}
    if problem.table is not None:
        blobs["data"] = problem.table.frame().to_parquet(index=False)
    arrays = {name: ((f"{name}_byte",), np.frombuffer(b, np.uint8)) for name, b in blobs.items()}
    tree["bayescheck"] = xr.Dataset(arrays)
    tree.attrs |= {"generator": "bayescheck", "format": FORMAT}
    return tree


def _result(tree: xr.DataTree) -> Result:
    blobs = {name: array.values.tobytes() for name, array in tree["bayescheck"].data_vars.items()}
    saved = json.loads(blobs["manifest"])
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree else {}
    values = draws_of(tree["posterior"].to_dataset(), saved["variables"])
    problem = _problem(saved, blobs.get("data"))
    if len(problem.names) != values.shape[-1] or not set(saved["mcmc"]) <= set(problem.names):
        raise ValueError("the draws are not those of the problem")
    reference = None
    if "reference" in saved:
        exact = {name: parse_prior(text) for name, text in saved["reference"]["exact"].items()}
        arrays = {name: array.values for name, array in tree["reference"].data_vars.items()}
        names = tuple(saved["reference"]["names"])
        reference = Reference(**saved["reference"] | arrays | {"exact": exact, "names": names})
    agreement = saved["judgement"].pop("agreement")
    return Result(
        problem=problem,
        settings=Settings(**saved["settings"]),
        draws=Draws(values, stats={str(n): s.values for n, s in stats.items()}, **saved["draws"]),
        mcmc={name: ChainEstimate(**own) for name, own in saved["mcmc"].items()},
        reference=reference,
        expected={name: Estimate(**own) for name, own in saved["expected"].items()},
        judgement=Judgement(**saved["judgement"], agreement=agreement and Agreement(**agreement)),
        saved_checks=[Check(**_with_charts(check)) for check in saved["checks"]],
        extras=[Exhibit(**_with_charts(exhibit)) for exhibit in saved["extras"]],
        **{name: saved[name] for name in PLAIN_FIELDS},
    )


def _problem(saved: Mapping[str, Any], data: bytes | None) -> Problem:
    kind = getattr(import_module(f"bayescheck.problems.{KINDS[saved['kind']]}"), saved["kind"])
    table = None if data is None else read_table(pd.read_parquet(BytesIO(data)))
    problem = kind.restore(saved["specification"], table)
    # How the original file was read cannot be told from the rows that were kept.
    priors = [StatedPrior(**prior) for prior in saved["description"]["priors"]]
    problem.description = Description(**saved["description"] | {"priors": priors})
    return problem


def _with_charts(saved: dict[str, Any]) -> dict[str, Any]:
    charts = [
        Chart(**chart | {"layers": [Layer(**layer) for layer in chart["layers"]]})
        for chart in saved["charts"]
    ]
    return saved | {"charts": charts}
