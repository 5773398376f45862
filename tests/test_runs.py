"""Whatever goes wrong after the fit, the answer is shown and the run is saved."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pytest
from helpers import run

import bayescheck as bc
from bayescheck.core import limits
from bayescheck.core.folders import check_folder
from bayescheck.core.layout import Layout, Variable
from bayescheck.report import diagnostics, drawing
from bayescheck.report.findings import questions as answering
from bayescheck.report.pictures import PICTURES
from bayescheck.report.tree import usual_tree
from bayescheck.workflow.checks import CHECKS

FIT = ("proportion", "--successes", 3, "--out-of", 9, "--draws", 1000, "--seed", 1)
GROUPS = ("proportion", "data/nodal.csv", "--outcome", "r", "--by", "xray", "--seed", 1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit = bc.fit(bc.Rate(events=4, total_time=3), draws=1000, seed=1)
    return fit.save(tmp_path_factory.mktemp("saved")).parent


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "run"))


@pytest.fixture
def plain_pages(monkeypatch):
    """Pictures take most of a save's time."""
    monkeypatch.setattr(drawing, "chart_uri", lambda chart: "")
    monkeypatch.setattr(diagnostics, "arviz_pictures", lambda *_: [])


def fail(*_, **__):
    raise ZeroDivisionError("planted")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_that_arviz_holds_open_is_replaced(capsys, folder, plain_pages):
    with az.from_netcdf(folder / "posterior.nc") as tree:
        assert tree.posterior["rate"].values.shape == (4, 1000)
        assert run(capsys, *FIT, "--out", folder)[0] == 0
        assert list(bc.load(folder).mcmc) == ["proportion"]


@pytest.mark.parametrize(
    ("size", "alone"), [(0, False), (5, False), (300, False), (400, True), (50_000, True)]
)
def test_a_truncated_run_is_replaced(capsys, folder, plain_pages, size, alone):
    os.truncate(folder / "posterior.nc", size)
    os.truncate(folder / "report.html", 0)
    if alone:
        (folder / "summary.json").unlink()
    assert run(capsys, *FIT, "--out", folder)[0] == 0
    assert list(bc.load(folder).mcmc) == ["proportion"]


@pytest.mark.parametrize("kind", ["text", "whole", "truncated", "empty and alone"])
def test_anothers_file_is_spared_even_among_our_pages(folder, kind):
    path = folder / "posterior.nc"
    with h5py.File(path, "w") as file:
        file.attrs["generator"], file["x"] = "someone else", np.arange(5000)
    if kind == "text":
        path.write_text("generator: bayescheck")
    elif kind == "truncated":
        os.truncate(path, 9000)
    elif kind == "empty and alone":
        for other in folder.iterdir():
            other.unlink()
        path.touch()
    with pytest.raises(bc.InputError, match="not written by bayescheck"):
        check_folder(folder)


@pytest.mark.parametrize("words", [FIT, (*FIT, "--json"), GROUPS])
def test_a_closed_pipe_does_not_stop_the_save(capsys, tmp_path, monkeypatch, plain_pages, words):
    def status(*flags):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "w", encoding="utf-8") as pipe, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", pipe)
            return run(capsys, *words, *flags)[0]

    assert (status("--out", tmp_path), status()) == (0, 141)
    assert json.loads((tmp_path / "summary.json").read_text())["verdict"] == "verified"


def test_an_unexpected_error_has_its_own_status_and_a_traceback(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("bayescheck.api.solve", fail)
    status, _, error = run(capsys, *FIT)
    assert (status, error.count("\n")) == (3, 1)
    assert "ZeroDivisionError: planted" in error
    assert "in fail" in Path(error.split()[-1]).read_text()


@pytest.mark.parametrize("part", ["check", "question", "exhibit"])
def test_a_later_failure_loses_no_fit(capsys, monkeypatch, tmp_path, plain_pages, part):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if part == "question":
        real = answering.ask
        monkeypatch.setattr(
            answering, "ask", lambda fit, text: (fail if "<" in text else real)(fit, text)
        )
    else:
        monkeypatch.setitem(PICTURES if part == "exhibit" else CHECKS, "Proportion", fail)
    questions = "--ask", "proportion < 0.1", "--ask", "proportion > 0.5"
    status, printed, error = run(capsys, *FIT, *questions, "--out", tmp_path / "run")
    assert "\nverified: " in printed
    assert "P(proportion > 0.5) is 0.1" in printed
    assert "planted" in printed + error
    assert status == (3 if "unexpected error" in error else 0)
    assert bc.load(tmp_path / "run").verdict == "verified"


def test_a_failed_chart_leaves_a_gap_in_a_whole_page(saved, tmp_path, monkeypatch, caplog):
    whole = (saved / "report.html").read_text()
    assert "could not be drawn" not in whole
    broken = bc.Chart("<b>Mine</b>", "x", "y", [bc.Layer("line", "data", [1, 2], [1, 2, 3])])
    monkeypatch.setattr("arviz_plots.plot_trace", fail)
    fit = bc.load(saved).showing(bc.Exhibit("Aside", charts=[broken]))
    page = fit.save(tmp_path).read_text()
    images = re.findall("<img[^>]*>", page)
    gaps = sum("could not be drawn" in image for image in images)
    assert (len(images), gaps) == (whole.count("<img") + 1, 2)
    assert "<b>Mine" not in page
    assert "planted" in caplog.text


@pytest.mark.parametrize("command", ["by", "predict", "priors", "calibrate"])
def test_report_shows_a_saved_table_again(capsys, saved, tmp_path, plain_pages, command):
    words = {
        "by": GROUPS,
        "predict": ("predict", saved, "--within", 1, 2),
        "priors": ("priors", saved),
        "calibrate": ("calibrate", saved, "--simulations", 20),
    }[command]
    first = run(capsys, *words, "--out", out := tmp_path / "out")
    before = contents(out)
    assert run(capsys, "report", out) == first
    assert run(capsys, "report", out, "--json")[1].encode() == before["summary.json"]
    assert run(capsys, "report", out, "--out", tmp_path / "copy")[0] == 0
    assert contents(out) == contents(tmp_path / "copy") == before
    assert "but no draws" in run(capsys, "priors", out)[2]


def test_report_restores_the_page_of_a_table_saved_without_its_exhibits(capsys, tmp_path):
    run(capsys, *GROUPS, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    del summary["shown"], summary["title"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "report.html").unlink()
    status, printed, _ = run(capsys, "report", tmp_path)
    assert (status, "verified: In each of 2 groups" in printed) == (0, True)
    assert str(summary["table"][0]["mean"]) in (tmp_path / "report.html").read_text()


def test_long_group_ids_are_saved(capsys, tmp_path, plain_pages):
    ids = [str(10**19 + number) for number in range(4)]
    rows = (f"{ids[row % 4]},{np.sin(row) + row % 4}" for row in range(24))
    (tmp_path / "t.csv").write_text("\n".join(["id,y", *rows]))
    run(capsys, "regress", tmp_path / "t.csv", "y ~ (1|id)", "--seed", 1, "--out", tmp_path)
    assert re.findall(r"\d{20}", " ".join(bc.load(tmp_path).mcmc)) == ids
    with az.from_netcdf(tmp_path / "posterior.nc") as tree:
        assert tree.posterior["id"].values.tolist() == ids


def test_each_array_keeps_its_own_labels_in_netcdf(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "POINTWISE_VALUES", 0)
    labels = {"a": ["1", "2"], "b": ["2", "1", "7"], "c": ["01", "1", str(2**63)], "d": ["1", "2"]}
    layout = Layout([Variable(n, {"g": own}) for n, own in labels.items()])
    fit, values = bc.load(saved), np.random.default_rng(1).normal(size=(2, 50, 10))
    fit = replace(fit, layout=layout, draws=replace(fit.draws, values=values))
    usual_tree(fit).to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    with az.from_netcdf(tmp_path / "t.nc") as tree:
        means = az.summary(tree, kind="stats", round_to="none")["mean"]
    assert list(means.index) == [
        *("a[1]", "a[2]", "b[2]", "b[1]", "b[7]"),
        *("c[01]", "c[1]", f"c[{2**63}]", "d[1]", "d[2]"),
    ]
    assert means.tolist() == pytest.approx(values.mean(axis=(0, 1)))
