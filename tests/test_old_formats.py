"""Runs saved in earlier formats open with the numbers and predictions that they had."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.report.summary import json_text, summary

RUNS = sorted(Path("tests/runs/format-1").iterdir())


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_a_format_1_run_opens_whole(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text())
    first = bc.load(folder)
    first.save(tmp_path)
    for fit in (first, bc.load(tmp_path)):
        assert fit.verdict == expected["verdict"]
        assert list(fit.problem.names) == list(expected["means"])
        assert fit.draws.pooled.mean(axis=0) == pytest.approx(list(expected["means"].values()))
        if "predictions" not in expected:
            continue
        found = fit.predict(folder / "new.csv").table
        for name, values in expected["predictions"].items():
            np.testing.assert_allclose(found[name], values, rtol=1e-9)
        draws = fit.draws.pooled[:3]
        log_prior = fit.problem.model.log_stated_prior(draws)
        assert log_prior - log_prior[0] == pytest.approx(expected["log_prior"], abs=1e-9)
        log_likelihood = fit.problem.model.log_likelihood(draws, slice(None)).sum(axis=1)
        assert log_likelihood == pytest.approx(expected["log_likelihood"])


@pytest.mark.parametrize(
    "folder", sorted(Path("tests/runs").glob("format-[23]/*")), ids=lambda f: f.name
)
def test_a_run_of_a_later_format_has_the_same_summary(folder):
    before = json.loads((folder / "summary.json").read_text())
    after = json.loads(json_text(summary(bc.load(folder))))
    if folder.name == "regression":  # its sentence is made afresh, from the same numbers
        assert (
            re.findall(r"\d\.\d+", before.pop("answer"))
            == re.findall(r"\d\.\d+", after["answer"])[:3]
        )
    assert {key: after[key] for key in before} == before
