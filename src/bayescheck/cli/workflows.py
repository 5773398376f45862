"""The commands that work on saved runs."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayescheck import api
from bayescheck.cli.fits import open_run, open_table
from bayescheck.cli.output import check_output, finish
from bayescheck.core.errors import CannotSimulateError, InputError, refuse
from bayescheck.core.progress import stage
from bayescheck.problems.program import Program
from bayescheck.report.exhibits import Exhibit


def predict(arguments: Namespace) -> int:
    check_output(arguments)
    with stage("Predicting"):
        (fit,), new = _with_models(arguments, [arguments.run]), open_table(arguments)
        finding = fit.predict(
            new,
            within=arguments.within,
            out_of=arguments.out_of,
            level=arguments.level,
            population=arguments.population,
            times=arguments.times,
            quantiles=arguments.quantiles,
            draws=arguments.draws,
        )
    return finish(finding, arguments)


def means(arguments: Namespace) -> int:
    check_output(arguments)
    at = {}
    for text in arguments.at:
        name, equals, values = map(str.strip, text.partition("="))
        if not equals or name in at:
            raise InputError(f"--at {text!r}: give each predictor once, as in dose=1,2,4")
        at[name] = values
    with stage("Averaging"):
        finding = open_run(arguments.run).means(arguments.factor, by=arguments.by, at=at)
    return finish(finding, arguments)


def compare(arguments: Namespace) -> int:
    check_output(arguments)
    runs = list(dict.fromkeys(arguments.runs))
    names = [run.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = list(map(str, runs))
    with stage("Comparing"):
        fits = dict(zip(names, _with_models(arguments, runs), strict=True))
        finding = api.compare(fits, bayes_factor=arguments.bayes_factor)
    return finish(finding, arguments)


def priors(arguments: Namespace) -> int:
    check_output(arguments)
    with stage("Trying the priors"):
        (fit,) = _with_models(arguments, [arguments.run])
        finding = fit.sensitivity()
        try:
            expected = fit.prior_predictive().exhibits
        except CannotSimulateError as refusal:
            expected = [Exhibit("What the priors expect", f"Not checked: {refusal}.")]
    exhibits = [*expected, *finding.exhibits]
    return finish(replace(finding, title="The priors", exhibits=exhibits), arguments)


def calibrate(arguments: Namespace) -> int:
    check_output(arguments)
    (fit,) = _with_models(arguments, [arguments.run])
    finding = fit.calibrate(
        arguments.simulations,
        seed=arguments.seed,
        scheduler=arguments.scheduler,
        progress=True,
    )
    return finish(finding, arguments)


def _with_models(arguments: Namespace, runs: Sequence[Path]) -> list[api.Fit]:
    """The runs. Those of PyMC models take the files of --model in turn."""
    fits = list(map(open_run, runs))
    if not arguments.model:
        refuse("goes with --model", data=arguments.data)
        return fits
    from bayescheck.cli.model_file import model_again

    saved = {i: fit.problem for i, fit in enumerate(fits) if isinstance(fit.problem, Program)}
    saved = {place: problem for place, problem in saved.items() if problem.is_python}
    if len(saved) != len(arguments.model):
        raise InputError(f"give one --model for each run of a PyMC model: here, {len(saved)}")
    for (place, problem), path in zip(saved.items(), arguments.model, strict=True):
        fits[place] = fits[place].with_model(model_again(path, arguments.data, problem))
    return fits
