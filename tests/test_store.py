import errno
import json
import os
import shutil
import signal
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pytest
from helpers import regression, run, simulated

import bayescheck as bc
from bayescheck.core.folders import text_writer, write_files
from bayescheck.report.pictures import PICTURES
from bayescheck.report.summary import json_text, summary
from bayescheck.workflow.checks import CHECKS
from models.proportion import model

FILES = ["posterior.nc", "report.html", "summary.json"]
ODD_NAMES = ["1b", "sigma", "Intercept", "chain", "draw", "dose (mg/kg)"]


def odd_regression():
    table = simulated(groups=[2, 5]).rename(columns={"h": "draw_"})
    table[ODD_NAMES] = np.random.default_rng(1).normal(size=(60, 6))
    table["g"] = table["g"].map({"g0": "Control", "g1": "Group A"})
    formula = f"y ~ g + {' + '.join(f'`{name}`' for name in ODD_NAMES)} + (1|draw_)"
    return bc.Regression(formula, table, priors={"variance": "inversegamma(1, 1)"})


PROBLEMS = {
    "timestamps": lambda: bc.Rate(
        "data/earthquakes.csv", times="time", per="h", until="2018-02-05"
    ),
    "totals": lambda: bc.Rate(events=0, total_time=3, prior="halfnormal(1)"),
    "proportion": lambda: bc.Proportion(outcome=["dead", "alive", None], success="dead"),
    "odd names": odd_regression,
    "joint prior": lambda: regression(
        priors={"coefficients": bc.MultivariateNormal([0, 1, 0], np.eye(3))}, correlation=np.eye(60)
    ),
    "terms taken away": lambda: bc.Regression(
        "y ~ log(size) + . - id + poly(z, 2) - z", simulated().assign(id=range(60))
    ),
    "PyMC": model,
}


@pytest.fixture(scope="module")
def fit():
    return bc.fit(bc.Proportion(successes=3, out_of=9), draws=300, seed=1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy("tests/runs/format-1/poisson/posterior.nc", tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_run_opens_as_it_was_saved(name, tmp_path):
    fit = bc.fit(PROBLEMS[name](), draws=400, seed=1).showing(bc.Exhibit("Aside", "Kept."))
    page = fit.save(tmp_path / "first").read_text()
    again = bc.load(tmp_path / "first")
    assert np.array_equal(again.draws.values, fit.draws.values)
    assert json_text(summary(again)) == json_text(summary(fit))
    assert again.save(tmp_path / "second").read_text() == page


def test_odd_names_keep_their_labels_and_arviz_opens_the_file(tmp_path):
    fit = bc.fit(odd_regression(), draws=400, seed=1)
    assert {"1b", "`sigma`", "sigma", "`Intercept`", "chain", "g[Group A]"} <= set(fit.mcmc)
    fit.save(tmp_path)
    tree = az.from_netcdf(tmp_path / "posterior.nc")
    by_label = {array.attrs["long_name"]: array for array in tree.posterior.data_vars.values()}
    for name in ("chain", "draw", "dose (mg/kg)"):
        assert np.array_equal(by_label[name], fit.chains(name))
    assert len(az.summary(tree)) == len(fit.mcmc)


def test_the_format_1_fixture_opens_whole():
    """Made by `regress data/cloth.csv "y ~ log(x)" --family poisson --draws 250 --seed 1`."""
    fit = bc.load("tests/runs/format-1/poisson")
    assert (fit.verdict, fit.settings.seed, fit.draws.values.shape) == ("verified", 1, (4, 250, 2))
    assert fit.mcmc["log(x)"].mean == pytest.approx(fit.chains("log(x)").mean())
    again = bc.fit(fit.problem, seed=2).expected["log(x)"]
    assert abs(again.mean - fit.expected["log(x)"].mean) < 4.5 * again.mcse * 2**0.5


def test_a_run_holds_no_unused_column_raw_row_or_absolute_path(capsys, tmp_path):
    table = simulated().assign(patient="Secret Name", x=lambda t: t["x"].round(7))
    table.to_csv(tmp_path / "t.csv", index=False)
    out = tmp_path / "run"
    assert run(capsys, "regress", tmp_path / "t.csv", "y ~ x", f"--out={out}")[0] == 0
    assert sorted(contents(out)) == FILES
    assert set(bc.load(out).problem.table.columns) == {"x", "y"}
    for content in contents(out).values():
        assert b"Secret" not in content
        assert str(tmp_path).encode() not in content
    assert str(table["x"][0]) not in (out / "report.html").read_text()


def test_opening_a_run_runs_no_stored_code(tmp_path):
    fit, marker = bc.fit(regression(), draws=200, seed=1), tmp_path / "marker"
    fit.problem.arguments["formula"] = f"y ~ I(open({str(marker)!r}, 'w').write('x'))"
    fit.save(tmp_path)
    with pytest.raises(bc.InputError):
        bc.load(tmp_path)
    assert not marker.exists()


def test_a_stored_call_is_only_interpreted(tmp_path):
    problem, marker = regression(), tmp_path / "marker"
    specification = problem.specification()
    specification["coding"]["variables"][1]["call"] = f"I(open({str(marker)!r}, 'w'))"
    with pytest.raises(bc.InputError, match="formula function"):
        bc.Regression.restore(specification, problem.table)
    assert not marker.exists()


def test_the_stored_coding_holds_whatever_the_formula_and_rows_would_give():
    formula = "y ~ scale(x)*g + poly(z, 2) + bs(x, df=4) + (1|g:h)"
    problem = bc.Regression(formula, simulated(groups=[3, 4]))
    specification = json.loads(json.dumps(problem.specification()))
    specification["arguments"]["formula"] = "y ~ 1"
    again = bc.Regression.restore(specification, problem.table.take(slice(2)))
    assert again.names == problem.names
    np.testing.assert_allclose(again.design.matrix, problem.design.matrix[:2], atol=1e-14)
    assert np.array_equal(again.design.groups[0].codes, problem.design.groups[0].codes[:2])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    fit = bc.fit(bc.Proportion(outcome=[0, 1, 1]), draws=300, seed=1)
    return fit.save(tmp_path_factory.mktemp("whole")).with_name("posterior.nc")


@pytest.mark.parametrize(
    "array", ["posterior/proportion", "reference/weights", "bayescheck/manifest", "bayescheck/data"]
)
def test_one_changed_number_is_refused(whole, array, tmp_path):
    with h5py.File(shutil.copy(whole, tmp_path), "r+") as file:
        assert file.attrs["format"] == 4
        file[array][(-1,) * file[array].ndim] += 1
    with pytest.raises(bc.InputError, match="damaged"):
        bc.load(tmp_path)


@pytest.mark.parametrize(
    ("part", "files"), [("exhibits", ["posterior.nc", "summary.json"]), ("checks", FILES)]
)
def test_a_failing_plot_or_check_does_not_lose_the_fit(part, files, tmp_path, monkeypatch):
    fit = bc.fit(bc.Proportion(successes=3, out_of=9), draws=300, seed=1)
    monkeypatch.setitem(PICTURES if part == "exhibits" else CHECKS, "Proportion", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit.save(tmp_path)
    assert sorted(contents(tmp_path)) == files
    assert json.loads((tmp_path / "summary.json").read_text())["format"] == 1
    again = bc.load(tmp_path)
    assert np.array_equal(again.draws.values, fit.draws.values)
    assert [shown.title for shown in again.extras] == ["Not checked"] * (part == "checks")


@pytest.mark.parametrize("name", FILES)
def test_someone_elses_file_is_never_overwritten(fit, tmp_path, name):
    (tmp_path / name).write_text("my notes on bayescheck")
    with pytest.raises(bc.InputError, match="not written by bayescheck"):
        fit.save(tmp_path)
    assert contents(tmp_path) == {name: b"my notes on bayescheck"}


def test_other_files_in_the_folder_are_left_alone(fit, folder):
    (folder / "notes.txt").write_text("mine")
    fit.save(folder)
    assert sorted(contents(folder)) == ["notes.txt", *FILES]
    assert list(bc.load(folder).mcmc) == ["proportion"]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_run(fit, folder, error):
    fit.save(folder)
    before = contents(folder)

    def fail(path):
        path.write_text("half")
        raise error

    with pytest.raises(type(error)):
        write_files(folder, {"posterior.nc": text_writer("new"), "summary.json": fail})
    assert contents(folder) == before


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_kill_leaves_one_whole_run_and_no_page_of_another(fit, folder, renames, monkeypatch):
    bc.load(folder).save(folder)
    if (child := os.fork()) == 0:
        replace, allowed = Path.replace, iter(range(renames))

        def replace_or_die(path, target):
            if next(allowed, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            replace(path, target)

        monkeypatch.setattr(Path, "replace", replace_or_die)
        try:
            fit.save(folder)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert list(bc.load(folder).mcmc) == (["proportion"] if renames else ["Intercept", "log(x)"])
    pages = [path.read_text() for path in map(folder.joinpath, FILES[1:]) if path.exists()]
    assert ["log(x)" in page for page in pages] == [False] * (renames == 2)


def test_a_damaged_run_is_a_clear_error(folder):
    path = folder / "posterior.nc"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(bc.InputError, match="damaged"):
        bc.load(folder)


def test_a_bug_of_ours_is_not_called_damage(folder, monkeypatch):
    monkeypatch.setattr(bc.Regression, "restore", lambda *_: {}["planted"])
    with pytest.raises(KeyError, match="planted"):
        bc.load(folder)
