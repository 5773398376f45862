"""Summaries of the chains with ArviZ's diagnostics, and whether they show good mixing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from operator import itemgetter

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import threaded
from bayescheck.core.estimates import ChainEstimate, counted

MAX_R_HAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True)
class Mixing:
    estimates: Mapping[str, ChainEstimate]
    faults: Sequence[str]  # empty when the chains mixed
    stuck: bool
    divergences: int

    @property
    def least_ess(self) -> float:
        return min(
            np.nan_to_num(estimate.ess_bulk) for estimate in _varying(self.estimates).values()
        )


def _varying(estimates: Mapping[str, ChainEstimate]) -> Mapping[str, ChainEstimate]:
    return {name: own for name, own in estimates.items() if own.sd != 0} or estimates


def summarise(chains: Floats, level: float) -> ChainEstimate:
    """One parameter's draws (chain, draw). A constant series has no diagnostics."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        mean, sd = float(chains.mean()), float(chains.std(ddof=1))
        lower, median, upper = np.quantile(chains, [(1 - level) / 2, 0.5, (1 + level) / 2]).tolist()
        if not np.ptp(chains) > 0:
            return ChainEstimate(median, 0.0, lower, median, upper, nan)
        if len(chains) == 1:  # R-hat needs two, so compare the halves
            chains = chains[0, chains.size % 2 :].reshape(2, -1)
        return ChainEstimate(
            *(mean, sd, lower, median, upper),
            # ArviZ takes a series with a tiny range for a constant, so standardise.
            mcse=sd * float(array_stats.mcse((chains - mean) / sd)) if np.isfinite(sd) else nan,
            ess_bulk=float(array_stats.ess(chains, method="bulk")),
            ess_tail=float(array_stats.ess(chains, method="tail", prob=(0.05, 0.95))),
            r_hat=float(array_stats.rhat(chains)),
        )


def diagnose(
    columns: Mapping[str, Floats],
    level: float,
    divergences: int = 0,
    may_rest: Collection[str] = (),
) -> Mixing:
    """Judge draws (chain, draw) by name. Those in `may_rest` are discrete or derived."""
    summaries = threaded(lambda chains: summarise(chains, level), columns.values())
    estimates = dict(zip(columns, summaries, strict=True))
    faults = []
    moving = (name for name in columns if name not in may_rest)
    stuck = next((name for name in moving if not (np.ptp(columns[name], axis=1) > 0).all()), None)
    if stuck is not None:
        faults.append(f"a chain never moved in {stuck}")
    judged = _varying(estimates)
    r_hat, name = max(((np.nan_to_num(e.r_hat), n) for n, e in judged.items()), key=itemgetter(0))
    if r_hat > MAX_R_HAT:
        faults.append(f"R-hat of {name} is {min(r_hat, 99):.3f}, above {MAX_R_HAT}")
    sizes = [(np.nan_to_num(min(e.ess_bulk, e.ess_tail)), name) for name, e in judged.items()]
    ess, name = min(sizes, key=itemgetter(0))
    if ess < MIN_ESS:
        faults.append(f"{name} has {counted(int(ess), 'effective draw')}, below {MIN_ESS}")
    if divergences:
        faults.append(counted(divergences, "divergent transition"))
    return Mixing(estimates, faults, stuck is not None, divergences)
