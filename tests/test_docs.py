"""The commands of the README's first screen and of the tutorial, and the lines that they show."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import run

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
@pytest.mark.parametrize("page", ["docs/answers.md", "docs/own-models.md"])
def test_a_pages_examples_run(page, beside_the_data, capsys):
    for line in blocks(page, "sh").splitlines():
        seed = ["--seed=1"] * (line.split()[1] in ("regress", "run"))
        assert run(capsys, *shlex.split(line)[1:], *seed)[0] == 0, line
