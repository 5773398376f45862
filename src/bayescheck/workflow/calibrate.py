"""Simulation-based calibration.

Draw parameters from the prior and data from the model, and fit. If the whole procedure is right,
the true value is equally likely to take any rank among the posterior draws. That also holds for a
sampler that returns the prior, so the log likelihood is ranked too.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.core.parallel import blocks, serial_blas
from bayescheck.core.estimates import counted, percent, significant
from bayescheck.data import read_table
from bayescheck.inference.solution import Result, generator
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.mixing import MIN_ESS
from bayescheck.problems.generative import Generative, generative
from bayescheck.inference.sampling import sample
from bayescheck.workflow.cluster import distribute
from bayescheck.report.finding import Finding
from bayescheck.workflow.runs import spaced

SIMULATIONS = 200
FEWEST, MOST = 20, 100_000
RANKS = 100  # 99 draws leave this many places for the truth
CUTS = np.arange(5, RANKS, 5)  # where the distribution of the ranks is tested
ALARM = 0.005  # the chance that a right procedure fails, over all quantities and cuts
MOST_FAILED = 0.1
EFFECTS = 3  # group effects that are ranked
MOST_CHARTS = 6
LIKELIHOOD = "log likelihood"


@dataclass(frozen=True)
class Trial:
    """A problem as plain values, which any worker can open, and what to do with it."""

    kind: type[Generative]
    specification: dict[str, Any]
    frame: pd.DataFrame | None
    settings: Settings
    columns: Sequence[int]  # the parameters to rank

    def __call__(self, seeds: Integers) -> list[Integers | str]:
        """For each seed the ranks, or why there are none."""
        table = None if self.frame is None else read_table(self.frame)
        problem = generative(self.kind.restore(self.specification, table), "calibrate")
        with serial_blas(), np.errstate(all="ignore"):
            return [self._ranks(problem, np.random.default_rng(seed)) for seed in seeds]

    def _ranks(self, problem: Generative, rng: np.random.Generator) -> Integers | str:
        truth = problem.prior_draws(1, rng)
        try:
            twin = problem.with_outcomes(problem.replicate(truth, slice(None), rng)[0])
            attempt = sample(twin, self.settings, rng, lambda: MIN_ESS).attempt
        except (ValueError, ArithmeticError):
            return "could not be fitted"
        if attempt.mixing.faults:
            return "did not mix"
        points = np.vstack([truth, spaced(attempt.draws.pooled, RANKS - 1)])
        values = np.column_stack([points[:, self.columns], twin.total_log_likelihood(points)])
        below, tied = (values[1:] < values[0]).sum(axis=0), (values[1:] == values[0]).sum(axis=0)
        return below + rng.integers(tied + 1)


def calibrate(result: Result, simulations: int, seed: int | None, scheduler: str | None) -> Finding:
    """Test the run's design, priors and sampler settings on data whose true values are known."""
    problem, settings = generative(result.problem, "calibrate"), result.settings
    if not FEWEST <= simulations <= MOST:
        raise InputError(f"simulations is {simulations}; give a number from {FEWEST} to {MOST:,}")
    seed = settings.seed if seed is None else replace(settings, seed=seed).seed
    left_out = set(problem.description.minor[EFFECTS:])
    columns = [index for index, name in enumerate(problem.names) if name not in left_out]
    frame = None if problem.table is None else problem.table.frame()
    trial = Trial(type(problem), problem.specification(), frame, settings, columns)
    seeds = generator(seed, "workflow").integers(2**62, size=simulations)
    batches = [seeds[some] for some in blocks(simulations, max(simulations // 100, 2))]
    outcomes = [one for batch in distribute(trial, batches, scheduler) for one in batch]
    failures = Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    names = [*(problem.names[index] for index in columns), LIKELIHOOD]
    fitted = np.array([own for own in outcomes if not isinstance(own, str)], np.int8)
    ranks = pd.DataFrame(fitted.reshape(-1, len(names)), columns=names)
    return _judged(ranks, failures, seed)


def rank_test(ranks: Integers) -> tuple[Floats, Integers]:
    """For ranks (simulation, quantity): each one's p-value, and how many fall below each cut.

    Those counts are binomial. Bonferroni's correction covers every cut and quantity.
    """
    below = np.column_stack([(ranks < cut).sum(axis=0) for cut in CUTS])
    return np.minimum(_tail(below, len(ranks)).min(axis=1) * below.size, 1), below


def _tail(below: Integers, count: int) -> Floats:
    shares = CUTS / RANKS
    return 2 * np.minimum(
        special.bdtr(below, count, shares), special.bdtr(count - below, count, 1 - shares)
    )


def _judged(ranks: pd.DataFrame, failures: Mapping[str, int], seed: int) -> Finding:
    count, failed = len(ranks), sum(failures.values())
    p_values, below = rank_test(ranks.to_numpy(int))
    table = pd.DataFrame(
        {
            "mean_rank": (ranks.mean() + 0.5) / RANKS,
            "coverage_90": ((ranks >= 5) & (ranks < 95)).mean(),
            "p_value": p_values,
            "passed": p_values > ALARM,
        }
    ).rename_axis("quantity")
    account = f"{count:,} of {count + failed:,} simulated data sets were fitted"
    account += "".join(f"; {number:,} {reason}" for reason, number in failures.items()) + "."
    if wrong := list(table.index[~table["passed"]]):
        verdict = "miscalibrated"
        sentence = f"The true values of {', '.join(wrong[:5])} do not rank uniformly among the "
        sentence += "draws, so this procedure does not give the model's posterior."
    elif failed > MOST_FAILED * (count + failed):
        verdict = "inconclusive"
        sentence = "That is too many failures to vouch for the procedure. Wide priors can simulate "
        sentence += "absurd data: give narrower ones, or try another --sampler."
    else:
        verdict = "calibrated"
        sentence = f"The ranks of all {counted(len(table), 'quantity', 'quantities')} are uniform."
    worst = np.argsort(p_values[:-1], kind="stable")
    drawn = [len(table) - 1, *worst[: MOST_CHARTS - 1]] if count else []
    charts = [_chart(table.index[index], below[index], count, below.size) for index in drawn]
    cells = [["", "mean rank", "in the 90% interval", "p-value"]]
    cells += [
        [name, f"{rank:.2f}", f"{covered:.0%}", significant(p, 2)]
        for name, rank, covered, p, _ in table.iloc[[-1, *worst[:20]]].itertuples()
    ]
    text = (
        "The true value should have a mean rank of 0.5 among the draws, and each curve should stay "
        f"in its band. A right procedure fails at most {percent(ALARM)} of the time; seed {seed}."
    )
    exhibit = Exhibit("Ranks of the true values", text, charts, cells if count else ())
    details = {"simulations": count + failed, "failed": failed, "failures": failures, "seed": seed}
    return Finding("Calibration", table, [exhibit], verdict, f"{account} {sentence}", details)


def _chart(name: str, below: Integers, count: int, tests: int) -> Chart:
    """The band holds the counts that the test would pass."""
    passes = _tail(np.arange(count + 1)[:, None], count) * tests > ALARM
    lower, upper = passes.argmax(axis=0), count - passes[::-1].argmax(axis=0)
    x = np.pad(CUTS / RANKS, 1, constant_values=(0, 1))
    seen, low, high = (np.pad(own / count - x[1:-1], 1) for own in (below, lower, upper))
    layers = [
        Layer("band", "posterior", x, low, high, "uniform ranks"),
        Layer("line", "data", x, seen, label="these ranks"),
    ]
    return Chart(name, "rank of the true value", "ECDF, less the uniform", layers)
