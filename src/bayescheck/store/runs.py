"""A result to a run folder, and back.

`posterior.nc` is the whole run. Beside ArviZ's groups it has `reference` (the weighted points)
and `bayescheck`: a JSON manifest and the data used as Parquet, both as bytes. The attribute
`checksum` covers every array but ArviZ's pointwise ones, which are never read back. A user's
model may also have `unknowns`, the draws that are not reported.
"""

from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from importlib import import_module
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from bayescheck.core.errors import InputError
from bayescheck.core.folders import WHOLE_RUN, check_folder, text_writer, write_files
from bayescheck.core.priors import parse_prior
from bayescheck.data import read_table
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Draws
from bayescheck.inference.unknowns import Unreported, worth_keeping
from bayescheck.inference.verdict.causes import Cause, Symptom
from bayescheck.inference.verdict.judgement import Judgement
from bayescheck.problems.base import Problem
from bayescheck.report.exhibits import Exhibit, Review
from bayescheck.report.page import report_html
from bayescheck.report.result import Result
from bayescheck.report.summary import json_text, summary
from bayescheck.report.tree import POINTWISE, draws_of, usual_tree
from bayescheck.store.manifest import FORMAT, Manifest, SavedReference

KINDS = ("Rate", "Weibull", "Proportion", "Regression", "Program")  # all that a run can name
UNCHECKED = Exhibit("Not checked", "The predictive checks could not be made for this fit.")


def save(result: Result, folder: Path) -> Path:
    """If a check or a page fails, the rest is written before the error goes on."""
    check_folder(folder)
    try:
        review = result.review
    except Exception:
        save(replace(result, saved_review=Review(), extras=[*result.extras, UNCHECKED]), folder)
        raise
    # In memory first: HDF5 does not fail cleanly on a full disk.
    with _tree(result, review).to_netcdf(engine="h5netcdf") as run:
        writers: dict[str, Callable[[Path], object]] = {WHOLE_RUN: lambda p: p.write_bytes(run)}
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
        raise InputError(f"{folder} holds no run; save a fit there first")
    damaged = InputError(f"{path} is damaged, or is not a bayescheck run")
    try:
        # Given a name, xarray would share ArviZ's handle on an earlier run of that name.
        with (
            path.open("rb") as stream,
            xr.open_datatree(
                stream, engine="h5netcdf", decode_times=False, mask_and_scale=False
            ) as opened,
        ):
            tree = opened.drop_nodes(POINTWISE, errors="ignore").load()
        version = int(tree.attrs["format"])
    except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:  # HDF5's ways
        raise damaged from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}; upgrade bayescheck")
    # Format 1 has no checksum, so there only the decoding can show damage.
    if tree.attrs.get("checksum") != (_checksum(tree) if version > 1 else None):
        raise damaged
    try:
        blobs = {
            name: array.values.tobytes() for name, array in tree["bayescheck"].data_vars.items()
        }
        manifest = Manifest.decode(blobs["manifest"], version)
        frame = pd.read_parquet(BytesIO(blobs["data"])) if "data" in blobs else None
        values = draws_of(tree["posterior"].to_dataset(), manifest.variables)
    except (OSError, LookupError, ValueError, msgspec.ValidationError) as error:
        raise damaged from error
    if manifest.kind not in KINDS:
        raise damaged
    problem = _problem(manifest, frame, tree, version)
    if len(problem.names) != values.shape[-1] or not set(manifest.mcmc) <= set(problem.names):
        raise damaged
    return _result(manifest, problem, values, tree)


def _checksum(tree: xr.DataTree) -> str:
    digest = sha256(str(tree.attrs["format"]).encode())
    for node in sorted(
        (n for n in tree.subtree if n.name not in POINTWISE), key=lambda node: node.path
    ):
        for name, array in sorted(node.data_vars.items()):
            digest.update(f"{node.path}/{name} {array.shape}".encode())
            for part in np.atleast_2d(array.values):  # a chain at a time, to copy little
                digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _tree(result: Result, review: Review) -> xr.DataTree:
    tree, problem, saved_reference = usual_tree(result), result.problem, None
    for key in (result.layout.keys[each.name] for each in result.layout.variables if each.minor):
        with np.errstate(over="ignore"):
            single = tree["posterior"].dataset[key].astype(np.float32)
        if single.equals(tree["posterior"].dataset[key]):  # as many group effects were drawn
            tree["posterior"][key] = single
    if reference := result.reference:
        exact = {n: f"{d:.17g}" for n, d in reference.exact.items() if hasattr(d, "in_pymc")}
        saved_reference = SavedReference(reference.method, reference.names, exact, reference.joint)
        dims = ("replicate", "point", "parameter")
        arrays = {"points": (dims, reference.points), "weights": (dims[:2], reference.weights)}
        tree["reference"] = xr.Dataset(arrays)
    if unknowns := result.unknowns:
        held = worth_keeping(unknowns.held, len(result.draws.values), len(unknowns.labels))
        values = ("kept", "unknown"), unknowns.at(held)
        tree["unknowns"] = xr.Dataset({"held": ("kept", held), "values": values})
    agreement = result.judgement.agreement
    manifest = Manifest(
        kind=problem.kind,
        specification=problem.specification(),
        description=problem.description,
        variables=list(map(str, tree["posterior"].data_vars)),
        settings=result.settings,
        sampler=result.sampler,
        warmup=result.draws.warmup,
        kept_every=result.draws.kept_every,
        acceptance=result.draws.acceptance,
        mcmc=result.mcmc,
        expected=result.expected,
        reference=saved_reference,
        agreement=agreement and replace(agreement, worst=None),
        audit=result.judgement.audit,
        log_evidence=result.log_evidence,
        words=result.words,
        checks=review.checks,
        not_checked=review.not_checked,
        dic=review.dic,
        unknowns=unknowns.labels if unknowns else (),
        extras=result.extras,
        seconds=result.seconds,
        versions=result.versions,
        command=result.command,
        title=result.title,
    )
    blobs = {"manifest": manifest.encode()}
    if problem.table is not None:
        blobs["data"] = problem.table.frame().to_parquet(index=False)
    arrays = {name: ((f"{name}_byte",), np.frombuffer(b, np.uint8)) for name, b in blobs.items()}
    tree["bayescheck"] = xr.Dataset(arrays)
    tree.attrs |= {"generator": "bayescheck", "format": FORMAT}
    tree.attrs["checksum"] = _checksum(tree)
    return tree


def _problem(
    manifest: Manifest, frame: pd.DataFrame | None, tree: xr.DataTree, version: int
) -> Problem:
    specification, name = manifest.specification, manifest.kind
    if version == 1 and frame is not None:
        from bayescheck.store.format_1 import migrate

        variables = [tree["posterior"][key].attrs["long_name"] for key in manifest.variables]
        specification, frame = migrate(name, specification, frame, variables)
    kind = getattr(import_module(f"bayescheck.problems.{name.lower()}"), name)
    problem = kind.restore(specification, None if frame is None else read_table(frame))
    problem.description = manifest.description
    return problem


def _result(manifest: Manifest, problem: Problem, values: np.ndarray, tree: xr.DataTree) -> Result:
    reference, stats = None, tree["sample_stats"].data_vars if "sample_stats" in tree else {}
    if saved := manifest.reference:
        exact = {name: parse_prior(text) for name, text in saved.exact.items()}
        points, weights = (np.asarray(tree["reference"][name]) for name in ("points", "weights"))
        reference = Reference(saved.method, saved.names, points, weights, exact, saved.joint)
    unknowns = None
    if manifest.unknowns:
        held, drawn = (np.asarray(tree["unknowns"][name]) for name in ("held", "values"))
        unknowns = Unreported.of(manifest.unknowns, held, drawn)
    # An inconclusive fit always has a cause, so these are enough to give its verdict again.
    symptoms = [Symptom(Cause(cause)) for cause in manifest.words.causes]
    return Result(
        problem=problem,
        layout=problem.model.layout,
        settings=manifest.settings,
        sampler=manifest.sampler,
        draws=Draws(
            values,
            None,
            manifest.warmup,
            manifest.acceptance,
            {str(n): s.values for n, s in stats.items()},
            kept_every=manifest.kept_every,
        ),
        mcmc=manifest.mcmc,
        reference=reference,
        expected=manifest.expected,
        judgement=Judgement(symptoms=symptoms, audit=manifest.audit, agreement=manifest.agreement),
        log_evidence=manifest.log_evidence,
        words=manifest.words,
        saved_review=Review(manifest.checks, manifest.not_checked, manifest.dic),
        unknowns=unknowns,
        extras=manifest.extras,
        seconds=manifest.seconds,
        versions=manifest.versions,
        command=manifest.command,
        title=manifest.title,
    )
