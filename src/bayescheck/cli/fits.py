"""The commands that fit: flags to a problem, then printing and saving."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from bayescheck.api import Fit, load
from bayescheck.cli.flags import table_options
from bayescheck.cli.output import Failures, check_output, emit, finish
from bayescheck.core.errors import InputError, refuse
from bayescheck.core.folders import check_folder
from bayescheck.core.progress import stage
from bayescheck.data import Table, read_table
from bayescheck.inference.settings import Settings
from bayescheck.problems.base import Problem
from bayescheck.report.exhibits import Review
from bayescheck.report.findings.base import SavedFinding
from bayescheck.report.findings.groups import groups_finding
from bayescheck.report.summary import json_text, summary
from bayescheck.report.terminal import closing_text, opening_text
from bayescheck.workflow.ask import Asked
from bayescheck.workflow.groups import fit_groups

READING = "Reading the data"


def rate(arguments: Namespace) -> int:
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.weibull import Weibull

    flags = _picked(arguments, "waits event censored success times until counts exposure")
    flags |= _picked(arguments, "upper entry events total_time unit per prior")
    kind: Callable[..., Problem] = Rate
    if arguments.family == "weibull":
        kind = partial(Weibull, shape_prior=arguments.shape_prior)
    else:
        refuse("goes with --family weibull", shape_prior=arguments.shape_prior)
    settings, began = _settings(arguments), perf_counter()
    with stage(READING):
        problem = kind(open_table(arguments), start=arguments.start_time, **flags)
    return _fit_whole_or_groups(problem, settings, began, arguments)


def proportion(arguments: Namespace) -> int:
    from bayescheck.problems.proportion import Proportion

    flags = _picked(arguments, "outcome trials success successes out_of prior")
    settings, began = _settings(arguments), perf_counter()
    with stage(READING):
        problem = Proportion(open_table(arguments), **flags)
    return _fit_whole_or_groups(problem, settings, began, arguments)


def regress(arguments: Namespace) -> int:
    from bayescheck.problems.regression import Regression

    flags = _picked(arguments, "family link trials success exposure known_sd order weights")
    flags |= _picked(arguments, "zero_inflated event censored upper entry")
    priors = dict(map(_named_prior, arguments.prior))
    if len(priors) < len(arguments.prior):
        raise InputError("one parameter is given two priors")
    settings, began = _settings(arguments), perf_counter()
    with stage(READING):
        problem = Regression(arguments.formula, open_table(arguments), priors=priors, **flags)
    return _fit(problem, settings, began, arguments)


def run(arguments: Namespace) -> int:
    from bayescheck.cli.model_file import read_model

    settings, began = _settings(arguments), perf_counter()
    with stage("Reading the model"), redirect_stdout(sys.stderr):  # a model file may print
        problem = read_model(arguments)
    return _fit(problem, settings, began, arguments)


def report(arguments: Namespace) -> int:
    folder = arguments.run if arguments.run.is_dir() else arguments.run.parent
    arguments.out, arguments.csv = arguments.out or folder, False
    if not (arguments.ask or arguments.estimate) and (finding := SavedFinding.open(arguments.run)):
        return finish(finding, arguments)
    fit = open_run(arguments.run).estimating(*arguments.estimate).asking(*arguments.ask)
    if not arguments.json:
        emit(opening_text(fit.problem, fit.settings.level) + "\n\n", arguments.out)
    return _finish(fit, Asked(), arguments.json, arguments.out)


def open_run(path: Path) -> Fit:
    if SavedFinding.open(path):
        raise InputError(
            f"{path} holds a table of results, but no draws; give the --out of a fit without --by"
        )
    with stage("Opening the run"):
        return load(path)


def open_table(arguments: Namespace) -> Table | None:
    if arguments.file is None:
        refuse("needs a file", **table_options(arguments))
        return None
    return read_table(arguments.file, **table_options(arguments))


def _picked(arguments: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names.split()}


def _named_prior(text: str) -> tuple[str, str]:
    if match := re.fullmatch(r"(.+)=\s*(\w+\s*\([^()]*\))\s*", text):
        return match[1].strip(), match[2]
    raise InputError(f'--prior {text!r} is not NAME=DIST, such as "dose=normal(0, 2)"')


def _settings(arguments: Namespace) -> Settings:
    """Checked before the data are read, as is the folder, so that no work is lost."""
    if arguments.out:
        check_folder(arguments.out)
    jumps = dict(arguments.jump or ())
    if "" in jumps and len(jumps) > 1:
        raise InputError("give one --jump for all parameters, or one NAME=SD for each")
    return Settings.given(
        **_picked(arguments, "sampler chains draws warmup thin seed level proposal"),
        **_picked(arguments, "one_at_a_time target_accept"),
        start=dict(arguments.start or ()) or None,
        jump=jumps.get("", jumps or None),
    )


def _fit_whole_or_groups(
    problem: Problem, settings: Settings, began: float, arguments: Namespace
) -> int:
    if arguments.by is None:
        refuse("goes with --by", scheduler=arguments.scheduler, csv=arguments.csv or None)
        return _fit(problem, settings, began, arguments)
    check_output(arguments)
    fits = fit_groups(
        problem,
        arguments.by,
        settings,
        Asked(arguments.ask, arguments.estimate),
        arguments.scheduler,
    )
    return finish(groups_finding(fits), arguments)


def _fit(problem: Problem, settings: Settings, began: float, arguments: Namespace) -> int:
    (asked := Asked(arguments.ask, arguments.estimate)).check(problem.model.layout)
    read = perf_counter() - began - problem.seconds.get("sample", 0.0)
    if not arguments.json:  # whose notes may need the mode, which counts as sampling
        with stage("Looking the model over"):
            opening = opening_text(problem, settings.level)
        emit(opening + "\n\n", arguments.out)
    problem.seconds = {"read": read, "sample": perf_counter() - began - read}
    fit = replace(Fit.solving(problem, settings), command=_command(arguments, settings.seed))
    return _finish(fit, asked, arguments.json, arguments.out)


def _finish(fit: Fit, asked: Asked, as_json: bool, folder: Path | None) -> int:
    """Whatever fails, the answer is shown and the run is saved before the error is reported."""
    failures = Failures()
    fit = fit.estimating(*failures.passing(fit.estimating, asked.estimates))
    fit = fit.asking(*failures.passing(fit.asking, asked.questions))
    text = None
    with failures.put_off(), stage("Checking the model"):
        text = _closing(fit, as_json)
    with failures.put_off():  # first, so that the answer is not lost if the disk is full
        emit(text or _closing(replace(fit, saved_review=Review()), as_json), folder)
    if folder:
        with stage("Writing the report"):
            page = fit.save(folder)
        if not as_json:
            emit(f"Report: {page}\n", folder)
    failures.raise_first()
    return 0 if fit.sound else 1


def _closing(fit: Fit, as_json: bool) -> str:
    return json_text(summary(fit)) if as_json else closing_text(fit) + "\n"


def _command(arguments: Namespace, seed: int) -> str:
    """What was typed, with its seed, and with absolute paths cut to their last part."""
    paths = (getattr(arguments, name, None) for name in ("file", "model", "data", "inits", "out"))
    absolute = {Path(path) for path in paths if path and Path(path).is_absolute()}
    words = ["bayescheck"]
    for word in arguments.argv:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        words.append(flag + equals + Path(value).name if Path(value) in absolute else word)
    return shlex.join(words + ["--seed", str(seed)] * (arguments.seed is None))
