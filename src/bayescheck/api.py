"""`fit` and `load`, and the `Fit` that they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Exhibit
from bayescheck.core.progress import shown, stage
from bayescheck.data import TableLike
from bayescheck.inference.solution import Result, solve
from bayescheck.inference.settings import Settings, fresh_seed
from bayescheck.problems.base import Problem
from bayescheck.problems.generative import Generative
from bayescheck.workflow import ask, calibrate, groups, predict, prior_predictive, sensitivity
from bayescheck.report.finding import Finding

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A result that can show itself, save itself and answer further questions."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    @cached_property
    def idata(self) -> "DataTree":
        """The draws as ArviZ takes them."""
        from bayescheck.report.tree import inference_tree

        return inference_tree(self)

    def showing(self, *exhibits: Exhibit) -> Self:
        """The same fit, with more for its report to show."""
        return replace(self, extras=(*self.extras, *exhibits))

    @cached_property
    def exhibits(self) -> Sequence[Exhibit]:
        """The problem's own, then those on its priors."""
        own = super().exhibits
        if not (isinstance(self.problem, Generative) and self.judgement.sound):
            return own
        return [*own, *self.prior_predictive().exhibits, *self.sensitivity().exhibits]

    def ask(self, question: str) -> ask.Probability:
        """The probability of a statement such as "rate > 1.5", with its Monte Carlo error."""
        if self.judgement.improper:
            raise InputError("the posterior is improper, so it gives no probabilities")
        return ask.ask(self, question)

    def asking(self, *questions: str) -> Self:
        """The same fit, with the answers in its report, in place of any earlier ones."""
        if self.judgement.improper:  # its draws answer nothing
            return self
        others = [extra for extra in self.extras if extra.title != ask.TITLE]
        return replace(self, extras=[*others, ask.answers(self, questions)]) if questions else self

    def predict(
        self,
        new: TableLike | None = None,
        *,
        within: ArrayLike | None = None,
        out_of: ArrayLike | None = None,
        level: float | None = None,
    ) -> Finding:
        """Predictions for a table of new rows; or for periods of a rate, or numbers of trials."""
        given = {"within": within, "out_of": out_of}
        columns = {name: np.atleast_1d(own) for name, own in given.items() if own is not None}
        if (new is not None) + len(columns) != 1:
            raise InputError("give one of: a file of new rows, --within, --out-of")
        return predict.predict(self, columns if new is None else new, level)

    def prior_predictive(self) -> Finding:
        """What the priors expected of the data."""
        return prior_predictive.prior_predictive(self.problem, self.settings.seed)

    def sensitivity(self) -> Finding:
        """How far each parameter depends on the prior, and whether prior and data conflict."""
        return sensitivity.sensitivity(self)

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
            return calibrate.calibrate(self, simulations, seed, scheduler)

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
    problem: "Problem | pm.Model",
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
        from bayescheck.models.program import Model

        problem = Model(problem, reference)
    elif reference is not None:
        raise InputError("reference= is for a PyMC model; this problem brings its own")
    seed = fresh_seed() if seed is None else seed
    settings = Settings(
        *(sampler, chains, draws, warmup, thin, seed, level),
        *(proposal, start, jump, one_at_a_time, target_accept),
    )
    with shown(progress), stage("Fitting"):
        return Fit.of(solve(problem, settings))


def fit_groups(
    problem: Problem,
    by: str,
    *,
    ask: Sequence[str] = (),
    sampler: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    level: float = 0.95,
    scheduler: str | None = None,
    progress: bool = False,
) -> Finding:
    """Fit and verify a `Rate` or a `Proportion` in each group of its table's column `by`."""
    seed = fresh_seed() if seed is None else seed
    settings = Settings(sampler, chains, draws, warmup, thin, seed, level)
    questions = [ask] if isinstance(ask, str) else ask
    with shown(progress):
        return groups.fit_groups(problem, by, settings, questions, scheduler)


def load(folder: str | PathLike[str]) -> Fit:
    """Open a saved run. No code that it holds is run."""
    from bayescheck.store.runs import read

    return Fit.of(read(Path(folder)))
