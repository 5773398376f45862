"""Summaries of the chains with ArviZ's diagnostics, and whether they show good mixing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import compress
from math import nan
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import ChainEstimate, three_quantiles
from bayescheck.core.parallel import threaded
from bayescheck.inference.verdict.many import summarise_many

MAX_R_HAT = 1.01
MIN_ESS = 400
TEST_ESS = 2500  # enough for the test of agreement to catch a bias of 0.15 sd


class Diagnostic(Enum):
    NEVER_MOVED = auto()
    R_HAT = auto()
    ESS = auto()
    DIVERGENCES = auto()


class Fault(NamedTuple):
    diagnostic: Diagnostic
    name: str = ""  # of the worst parameter
    value: float = nan


@dataclass(frozen=True)
class Mixing:
    estimates: Mapping[str, ChainEstimate]
    faults: Sequence[Fault]  # empty when the chains mixed
    stuck: bool
    divergences: int
    least_ess: float
    leading_ess: float  # leaving out many group effects, of which some fall short by chance alone


def _varying(estimates: Mapping[str, ChainEstimate]) -> Mapping[str, ChainEstimate]:
    return {name: each for name, each in estimates.items() if each.sd != 0} or estimates


def summarise(chains: Floats, level: float) -> ChainEstimate:
    """One parameter's draws (chain, draw). A constant series has no diagnostics."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        mean, sd = float(chains.mean()), float(chains.std(ddof=1))
        lower, median, upper = three_quantiles(chains.ravel(), level).tolist()
        if not np.ptp(chains) > 0:
            return ChainEstimate(median, 0.0, lower, median, upper, nan)
        if len(chains) == 1:  # R-hat needs two, so compare the halves
            chains = chains[0, chains.size % 2 :].reshape(2, -1)
        return ChainEstimate(
            mean,
            sd,
            lower,
            median,
            upper,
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
    may_be_constant: Collection[str] = (),
    effects: tuple[Sequence[str], Floats] | None = None,
) -> Mixing:
    """Judge draws (chain, draw) by name. What is discrete or derived may be constant.

    Many `effects` come as their names, and an array (chain, draw, effect).
    """
    summaries = threaded(lambda chains: summarise(chains, level), columns.values())
    estimates = dict(zip(columns, summaries, strict=True))
    moving = (name for name in columns if name not in may_be_constant)
    stuck = [name for name in moving if not (np.ptp(columns[name], axis=1) > 0).all()]
    leading = len(_varying(estimates))
    if effects:
        estimates |= zip(effects[0], summarise_many(effects[1], level), strict=True)
        stuck += compress(effects[0], ~(np.ptp(effects[1], axis=1) > 0).all(axis=0))
    faults = [Fault(Diagnostic.NEVER_MOVED, name) for name in stuck[:1]]
    names = list(judged := _varying(estimates))
    r_hats, bulks, tails = np.nan_to_num(
        [(e.r_hat, e.ess_bulk, e.ess_tail) for e in judged.values()]
    ).T
    if r_hats.max() > MAX_R_HAT:
        faults.append(Fault(Diagnostic.R_HAT, names[r_hats.argmax()], float(r_hats.max())))
    if (sizes := np.minimum(bulks, tails)).min() < MIN_ESS:
        faults.append(Fault(Diagnostic.ESS, names[sizes.argmin()], float(sizes.min())))
    if divergences:
        faults.append(Fault(Diagnostic.DIVERGENCES, value=divergences))
    least = float(bulks.min()), float(bulks[:leading].min())
    return Mixing(estimates, faults, bool(stuck), divergences, *least)
