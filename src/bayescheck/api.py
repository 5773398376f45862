"""The public functions, and the `Fit` that `fit` and `load` return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError, option
from bayescheck.core.progress import shown, stage
from bayescheck.data import TableLike
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import solve
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.problems.program import Program
from bayescheck.report.exhibits import ESTIMATES, QUESTIONS, Exhibit
from bayescheck.report.findings import estimates, questions
from bayescheck.report.findings.base import Finding
from bayescheck.report.findings.calibration import calibration_finding
from bayescheck.report.findings.comparison import comparison_finding, evidence_finding
from bayescheck.report.findings.groups import groups_finding
from bayescheck.report.findings.means import means_finding
from bayescheck.report.findings.predictions import predictions_finding
from bayescheck.report.findings.priors import expectations_finding, sensitivity_finding
from bayescheck.report.result import Result
from bayescheck.report.words import Words
from bayescheck.workflow import ask, calibrate, evidence, groups, means, predict, sensitivity
from bayescheck.workflow import compare as comparing
from bayescheck.workflow import prior_predictive as expecting
from bayescheck.workflow.ask import Asked

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A result that can show itself, save itself and answer further questions."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    @classmethod
    def solving(cls, problem: Problem, settings: Settings) -> Self:
        with stage("Fitting"):
            solution = solve(problem.target, settings, problem.closed_forms)
        seconds = {"read": 0.0, **solution.seconds}
        for step, spent in problem.seconds.items():
            seconds[step] += spent
        solution = replace(solution, seconds=seconds)
        return cls(**vars(solution), problem=problem, words=Words.of(solution))

    @cached_property
    def idata(self) -> DataTree:
        """The draws as ArviZ takes them; with the pointwise arrays, unless those are large."""
        from bayescheck.report.tree import usual_tree

        return usual_tree(self)

    def to_arviz(self, draws: int = 1000) -> DataTree:
        """The pointwise arrays at any size, with every group thinned to about so many draws."""
        from bayescheck.report.tree import whole_tree

        return whole_tree(self, draws)

    def with_model(self, program: Program) -> Self:
        """A saved run of a user's model, with the model that it was fitted to."""
        if not isinstance(self.problem, Program):
            raise InputError(f"{option('model')} is for the run of a PyMC model")
        return replace(self, problem=self.problem.given_again(program))

    def showing(self, *exhibits: Exhibit) -> Self:
        """The same fit, with more for its report to show."""
        return replace(self, extras=(*self.extras, *exhibits))

    @cached_property
    def exhibits(self) -> Sequence[Exhibit]:
        """The problem's own, then those on its priors."""
        pictures = super().exhibits
        if not (isinstance(self.problem, BuiltIn) and self.judgement.sound):
            return pictures
        return [*pictures, *self.prior_predictive().exhibits, *self.sensitivity().exhibits]

    def estimate(self, text: str) -> estimates.Estimated:
        """A function of the parameters, such as "-Intercept / dose", beside the reference's."""
        if self.judgement.improper:
            raise InputError("the posterior is improper, so it gives no estimates")
        return estimates.estimated(self, text)

    def estimating(self, *texts: str) -> Self:
        """The same fit, with the estimates in its report, in place of any earlier ones."""
        if self.judgement.improper or not texts:
            return self
        found = list(map(self.estimate, dict.fromkeys(texts)))
        return self._replacing(ESTIMATES, estimates.estimates(self, found))

    def _replacing(self, key: str, exhibit: Exhibit) -> Self:
        others = [extra for extra in self.extras if key not in extra.numbers]
        return replace(self, extras=[*others, exhibit])

    def means(
        self, factor: str, *, by: str | None = None, at: Mapping[str, object] | None = None
    ) -> Finding:
        """A regression's marginal means and their contrasts; for a number, its average slope.

        `at` holds predictors at other values than their means, such as `{"dose": [1, 2, 4]}`.
        """
        return means_finding(means.means(self, factor, by, at or {}), self.settings.level)

    def ask(self, question: str) -> questions.Answer:
        """The probability of a statement such as "rate > 1.5", with its Monte Carlo error."""
        if self.judgement.improper:
            raise InputError("the posterior is improper, so it gives no probabilities")
        return questions.Answer(**vars(ask.ask(self, question)))

    def asking(self, *texts: str) -> Self:
        """The same fit, with the answers in its report, in place of any earlier ones."""
        if self.judgement.improper or not texts:  # the draws of an improper one answer nothing
            return self
        return self._replacing(QUESTIONS, questions.answers(self, texts))

    def predict(
        self,
        new: TableLike | None = None,
        *,
        within: ArrayLike | None = None,
        out_of: ArrayLike | None = None,
        level: float | None = None,
        population: bool = False,
        times: ArrayLike | None = None,
        quantiles: ArrayLike | None = None,
        draws: int | None = None,
    ) -> Finding:
        """Predictions for a table of new rows; or for periods of a rate, or numbers of trials.

        With `population` the rows are in a typical group, whose effects are all 0. A regression of
        times gives the chance of surviving to each of `times`, and these `quantiles` of life.
        With `draws` the table holds so many draws for each row, in place of their summaries.
        A model of your own, given no table, predicts the rows that it was fitted to.
        """
        given = {"within": within, "out_of": out_of}
        columns = {name: np.atleast_1d(size) for name, size in given.items() if size is not None}
        wanted = predict.Wanted(level, population, times, quantiles, draws)
        if isinstance(self.problem, Program) and not columns:
            return predictions_finding(predict.predict(self, new, wanted))
        if (new is not None) + len(columns) != 1:
            raise InputError(
                f"give one of: a file of new rows, {option('within')}, {option('out_of')}"
            )
        rows = columns if new is None else new
        return predictions_finding(predict.predict(self, rows, wanted))

    def prior_predictive(self) -> Finding:
        """What the priors expected of the data."""
        return prior_predictive(self.problem, self.settings.seed)

    def sensitivity(self) -> Finding:
        """How far each parameter depends on the prior, and whether prior and data conflict."""
        return sensitivity_finding(sensitivity.sensitivity(self), self.settings.level)

    def calibrate(
        self,
        simulations: int = calibrate.SIMULATIONS,
        *,
        seed: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> Finding:
        """Simulation-based calibration, on the local cores or on the Dask `scheduler`."""
        with shown(progress):
            return calibration_finding(
                calibrate.calibrate(self.problem, self.settings, simulations, seed, scheduler)
            )

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the run: `report.html`, `summary.json` and `posterior.nc`. Returns the report."""
        from bayescheck.store.runs import save

        return save(self, Path(folder))

    def __repr__(self) -> str:
        from bayescheck.report.terminal import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from bayescheck.report.page import notebook_html

        return notebook_html(self)


def fit(
    problem: Problem | pm.Model,
    *,
    reference: Mapping[str, Distribution | str] | None = None,
    sampler: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    level: float = 0.95,
    proposal: str | None = None,
    start: Mapping[str, float] | None = None,
    jump: float | Mapping[str, float] | ArrayLike | None = None,
    one_at_a_time: bool = False,
    target_accept: float | None = None,
    progress: bool = False,
) -> Fit:
    """Find the posterior by MCMC and by an independent method, and say whether the two agree.

    `problem` is a `Rate`, `Proportion` or `Regression`, or any PyMC model, for which `reference`
    may give exact posteriors by name. The other keywords are the flags of the command line.
    `draws` are per chain; left out, they start at 8,000 in all and grow if that is too few.
    """
    if not isinstance(problem, Problem):
        problem = Program(problem, reference)
    elif reference is not None:
        raise InputError("reference= is for a PyMC model; this problem brings its own")
    settings = Settings.given(
        sampler=sampler,
        chains=chains,
        draws=draws,
        warmup=warmup,
        thin=thin,
        seed=seed,
        level=level,
        proposal=proposal,
        start=start,
        jump=jump,
        one_at_a_time=one_at_a_time,
        target_accept=target_accept,
    )
    with shown(progress):
        return Fit.solving(problem, settings)


def fit_groups(
    problem: Problem,
    by: str,
    *,
    ask: Sequence[str] = (),
    estimate: Sequence[str] = (),
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Finding:
    """Fit and verify a `Rate`, `Weibull` or `Proportion` in each group of the column `by`.

    The `settings` are those of `fit`, such as `seed`.
    """
    asked = Asked(*([texts] if isinstance(texts, str) else texts for texts in (ask, estimate)))
    with shown(progress):
        fits = groups.fit_groups(problem, by, Settings.given(**settings), asked, scheduler)
        return groups_finding(fits)


def compare(fits: Mapping[str, Fit] | Sequence[Fit], *, bayes_factor: bool = False) -> Finding:
    """Rank fits, given by name or in a list, by leave-one-out or by their evidence."""
    if bayes_factor:
        return evidence_finding(evidence.bayes_factors(fits))
    return comparison_finding(*comparing.compare(fits))


def prior_predictive(problem: Problem | pm.Model, seed: int = 0) -> Finding:
    """The mean and sd of the outcome in data sets simulated from the priors. It needs no fit."""
    problem = problem if isinstance(problem, Problem) else Program(problem)
    return expectations_finding(problem, expecting.prior_predictive(problem, seed))


def load(folder: str | PathLike[str], *, model: pm.Model | None = None) -> Fit:
    """Open a saved run. No code that it holds is run, so a PyMC model must be given again."""
    from bayescheck.store.runs import read

    fit = Fit.of(read(Path(folder)))
    return fit if model is None else fit.with_model(Program(model))
