"""`fit` and `load`, and the `Fit` that they return."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from bayescheck.distributions import Distribution
from bayescheck.errors import InputError
from bayescheck.exhibits import Exhibit
from bayescheck.fitting import Result, solve
from bayescheck.problems.base import Problem
from bayescheck.settings import Settings, fresh_seed

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A result that can show itself and save itself."""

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

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the run: `report.html`, `summary.json` and `posterior.nc`. Returns the report."""
        from bayescheck.store import save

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
        from bayescheck.problems.model import Model

        problem = Model(problem, reference)
    elif reference is not None:
        raise InputError("reference= is for a PyMC model; this problem brings its own")
    seed = fresh_seed() if seed is None else seed
    settings = Settings(
        *(sampler, chains, draws, warmup, thin, seed, level),
        *(proposal, start, jump, one_at_a_time, target_accept),
    )
    return Fit.of(solve(problem, settings, progress))


def load(folder: str | PathLike[str]) -> Fit:
    """Open a saved run. No code that it holds is run."""
    from bayescheck.store import read

    return Fit.of(read(Path(folder)))
