"""The examples of the README and the manual, and the lines that they show."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import run

import bayescheck as bc

ROOT = Path(__file__).parents[1]


@pytest.fixture
def beside_the_data(tmp_path, monkeypatch):
    for name in "data", "models":
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


def blocks(page, kind):
    text = (ROOT / page).read_text().replace("\\\n", "")
    return "".join(re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_page_shows_what_its_commands_print(page, beside_the_data, capsys):
    """A number may move in its last digits on another machine, so the words must match exactly."""
    number = r"\d[\d,]*\.?\d*"
    sessions = [part.split("\n", 1) for part in blocks(page, "console").split("$ ")[1:]]
    assert sessions
    for command, shown in sessions:
        status, printed, _ = run(capsys, *shlex.split(command)[1:])
        assert status == 0
        for passage in filter(str.split, shown.split("...\n")):
            parts = re.split(number, " ".join(passage.split()))
            found = re.search(f"({number})".join(map(re.escape, parts)), " ".join(printed.split()))
            assert found, passage
            ours, theirs = (
                [float(n.replace(",", "")) for n in each]
                for each in (found.groups(), re.findall(number, passage))
            )
            assert ours == pytest.approx(theirs, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/answers.md", "docs/own-models.md", "docs/runs.md", "docs/workflow.md"],
)
def test_a_pages_examples_run(page, beside_the_data, capsys):
    for line in re.findall("^bayescheck .*", blocks(page, "sh"), re.MULTILINE):
        fits = line.split()[1] in ("rate", "proportion", "regress", "run")
        assert run(capsys, *shlex.split(line)[1:], *["--seed=1"] * fits)[0] == 0, line


@pytest.mark.slow
def test_the_python_examples_run(beside_the_data):
    bc.fit(bc.Regression("y ~ 1", "data/cloth.csv", family="poisson"), seed=1).save("runs/b")
    names = {}
    exec(blocks("README.md", "python") + blocks("docs/python.md", "python"), names)
    assert names["fit"].verdict == "verified"
