"""Printing and saving what a workflow found."""

from argparse import Namespace

from bayescheck.errors import InputError
from bayescheck.folders import check_folder
from bayescheck.progress import stage
from bayescheck.workflow.finding import FILES, Finding, spare_run


def check_output(arguments: Namespace) -> None:
    """Before the work, so that none is lost."""
    if arguments.json and arguments.csv:
        raise InputError("give --json or --csv, not both")
    if arguments.out:
        check_folder(arguments.out, FILES)
        spare_run(arguments.out)


def finish(found: Finding, arguments: Namespace) -> int:
    text = found.json() if arguments.json else found.csv() if arguments.csv else f"{found!r}\n"
    print(text, end="", flush=True)
    if arguments.out:
        with stage("Writing the report"):
            page = found.save(arguments.out)
        if not (arguments.json or arguments.csv):
            print(f"Report: {page}")
    return 0 if found.sound else 1
