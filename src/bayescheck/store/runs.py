"""A result to a run folder, and back.

`posterior.nc` is the whole run. Beside ArviZ's groups it has `reference` (the weighted points)
and `bayescheck`: a JSON manifest and the data used as Parquet, both as bytes. The attribute
`checksum` covers every array.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from hashlib import sha256
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Check, Description, Exhibit, Layer, StatedPrior
from bayescheck.core.priors import parse_prior
from bayescheck.core.estimates import ChainEstimate, Estimate
from bayescheck.data import read_table
from bayescheck.inference.solution import Result
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Draws
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.agreement import Agreement
from bayescheck.inference.verdict.judgement import Judgement
from bayescheck.problems.base import Problem
from bayescheck.report.page import report_html
from bayescheck.report.summary import json_text, summary
from bayescheck.report.tree import draws_of, inference_tree
from bayescheck.core.folders import WHOLE_RUN, check_folder, text_writer, write_files

FORMAT = 2
# The only classes that a saved run can name, and their modules under `problems`.
KINDS = {
    "Rate": "rate",
    "Weibull": "weibull",
    "Proportion": "proportion",
    "Regression": "regression",
    "SavedModel": "model",
}
PLAIN_FIELDS = ("sampler", "history", "seconds", "versions", "command", "title")
UNCHECKED = Exhibit("Not checked", "The predictive checks could not be made for this fit.")


def save(result: Result, folder: Path) -> Path:
    """If a check or a page fails, the rest is written before the error goes on."""
    check_folder(folder)
    try:
        checks = result.checks
    except Exception:
        save(replace(result, saved_checks=(), extras=[*result.extras, UNCHECKED]), folder)
        raise
    # In memory first: HDF5 does not fail cleanly on a full disk.
    run = _tree(result, checks).to_netcdf(engine="h5netcdf")
    writers: dict[str, Callable[[Path], object]] = {WHOLE_RUN: lambda path: path.write_bytes(run)}
    try:
        writers["summary.json"] = text_writer(json_text(summary(result)))
        writers["report.html"] = text_writer(report_html(result))
    except Exception:
        write_files(folder, writers)
        raise
    write_files(folder, writers)
    return folder / "report.html"


def read(folder: Path) -> Result:
    path = folder if folder.is_file() else folder / WHOLE_RUN
    if not path.is_file():
        raise InputError(f"{folder} holds no run; make one with --out")
    damaged = InputError(f"{path} is damaged, or is not a bayescheck run")
    try:
        # Given a name, xarray would share ArviZ's handle on an earlier run of that name.
        with (
            path.open("rb") as stream,
            xr.open_datatree(
                stream, engine="h5netcdf", decode_times=False, mask_and_scale=False
            ) as opened,
        ):
            tree = opened.load()
        version = int(tree.attrs["format"])
        if version == 1 and "checksum" not in tree.attrs:
            return _result(tree, version)  # with no checksum, only an error can show damage
    except InputError:
        raise
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise damaged from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}; upgrade bayescheck")
    if tree.attrs.get("checksum") != _checksum(tree):
        raise damaged
    return _result(tree, version)


def _checksum(tree: xr.DataTree) -> str:
    digest = sha256(str(tree.attrs["format"]).encode())
    for node in sorted(tree.subtree, key=lambda node: node.path):
        for name, array in sorted(node.data_vars.items()):
            digest.update(f"{node.path}/{name} {array.shape}".encode())
            for part in np.atleast_2d(array.values):  # a chain at a time, to copy little
                digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _own_fields(value: Any, *left_out: str) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in fields(value) if f.name not in left_out}


def _tree(result: Result, checks: Sequence[Check]) -> xr.DataTree:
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
        "checks": [asdict(check) for check in checks],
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
    tree.attrs["checksum"] = _checksum(tree)
    return tree


def _result(tree: xr.DataTree, version: int) -> Result:
    blobs = {name: array.values.tobytes() for name, array in tree["bayescheck"].data_vars.items()}
    saved = json.loads(blobs["manifest"])
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree else {}
    values = draws_of(tree["posterior"].to_dataset(), saved["variables"])
    frame = pd.read_parquet(BytesIO(blobs["data"])) if "data" in blobs else None
    if version == 1 and frame is not None:
        from bayescheck.store.format_1 import migrate

        variables = [tree["posterior"][name].attrs["long_name"] for name in saved["variables"]]
        saved["specification"], frame = migrate(saved, frame, variables)
    problem = _problem(saved, frame)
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


def _problem(saved: Mapping[str, Any], frame: pd.DataFrame | None) -> Problem:
    kind = getattr(import_module(f"bayescheck.problems.{KINDS[saved['kind']]}"), saved["kind"])
    table = None if frame is None else read_table(frame)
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
