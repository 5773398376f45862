"""Printing and saving, so that trouble with one loses neither the work nor the other."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bayescheck.core.errors import InputError
from bayescheck.core.folders import check_folder
from bayescheck.core.progress import discard, stage
from bayescheck.report.findings.base import FILES, Finding, spare_run


class Failures:
    """The errors of steps that must not stop the later ones. The first is raised at the end."""

    def __init__(self) -> None:
        self.errors: list[Exception] = []

    @contextmanager
    def put_off(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.errors.append(error)

    def passing(self, trial: Callable[[str], object], texts: Sequence[str]) -> list[str]:
        """The texts on which `trial` raises nothing."""
        passed = []
        for text in texts:
            with self.put_off():
                trial(text)
                passed.append(text)
        return passed

    def raise_first(self) -> None:
        if self.errors:
            raise self.errors[0]


def emit(text: str, folder: Path | None) -> None:
    """Print. If the reader has left, the command goes on only if it has a folder to write."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        if folder is None:
            raise
        discard(sys.stdout)


def check_output(arguments: Namespace) -> None:
    """Before the work, so that none is lost."""
    if arguments.json and arguments.csv:
        raise InputError("give --json or --csv, not both")
    if arguments.out:
        check_folder(arguments.out, FILES)
        spare_run(arguments.out)


def finish(finding: Finding, arguments: Namespace) -> int:
    failures, folder = Failures(), arguments.out
    with failures.put_off():
        text = (
            finding.json()
            if arguments.json
            else finding.csv()
            if arguments.csv
            else f"{finding!r}\n"
        )
        emit(text, folder)
    if folder:
        with stage("Writing the report"):
            page = finding.save(folder)
        if not (arguments.json or arguments.csv):
            emit(f"Report: {page}\n", folder)
    failures.raise_first()
    return 0 if finding.sound else 1
