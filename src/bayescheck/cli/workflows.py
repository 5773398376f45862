"""The commands that work on saved runs."""

from argparse import Namespace
from dataclasses import replace

from bayescheck import api
from bayescheck.cli.fits import open_run, open_table
from bayescheck.cli.output import check_output, finish
from bayescheck.core.progress import stage


def predict(arguments: Namespace) -> int:
    check_output(arguments)
    with stage("Predicting"):
        fit, new = open_run(arguments.run), open_table(arguments)
        finding = fit.predict(
            new,
            within=arguments.within,
            out_of=arguments.out_of,
            level=arguments.level,
            population=arguments.population,
            times=arguments.times,
            quantiles=arguments.quantiles,
        )
    return finish(finding, arguments)


def compare(arguments: Namespace) -> int:
    check_output(arguments)
    runs = list(dict.fromkeys(arguments.runs))
    names = [run.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = list(map(str, runs))
    with stage("Comparing"):
        finding = api.compare(dict(zip(names, map(open_run, runs), strict=True)))
    return finish(finding, arguments)


def priors(arguments: Namespace) -> int:
    check_output(arguments)
    with stage("Trying the priors"):
        fit = open_run(arguments.run)
        finding = fit.sensitivity()
        exhibits = [*fit.prior_predictive().exhibits, *finding.exhibits]
    return finish(replace(finding, title="The priors", exhibits=exhibits), arguments)


def calibrate(arguments: Namespace) -> int:
    check_output(arguments)
    finding = open_run(arguments.run).calibrate(
        arguments.simulations,
        seed=arguments.seed,
        scheduler=arguments.scheduler,
        progress=True,
    )
    return finish(finding, arguments)
