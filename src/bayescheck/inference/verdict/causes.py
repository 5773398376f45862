"""Why chains did not mix, read from the draws, and what to do next."""

from collections.abc import Mapping

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.inference.samplers.base import Draws
from bayescheck.inference.verdict.mixing import MIN_ESS, Mixing


def causes(columns: Mapping[str, Floats], draws: Draws, mixing: Mixing) -> dict[str, str]:
    """Each cause that the draws show, by name, with a sentence that gives the next step."""
    found = {}
    slowest = sorted(columns, key=lambda name: np.nan_to_num(mixing.estimates[name].ess_bulk))
    slow = {name: columns[name] for name in slowest[:20]}
    rates = list(draws.acceptance.values())
    if mixing.divergences:
        found["divergences"] = (
            "NUTS met curvature that it could not follow: raise --target-accept, "
            "tighten the priors on scales, or write the model in non-centred form."
        )
    if draws.random_walk and min(rates) < 0.15:
        found["jump too large"] = (
            f"The jump is too large ({min(rates):.1%} accepted; aim for 30 to 45%): "
            "shrink it, or leave it to be tuned."
        )
    if draws.random_walk and max(rates) > 0.6:
        found["jump too small"] = (
            f"The jump is too small ({max(rates):.0%} accepted; aim for 30 to 45%): "
            "widen it, or leave it to be tuned."
        )
    if name := next((name for name, chains in slow.items() if _trends(chains)), None):
        found["trend"] = (
            f"{name} was still drifting from its starting value: "
            "lengthen --warmup, or start nearer the answer."
        )
    if draws.random_walk and (pair := _correlated(slow)):
        found["correlated"] = (
            f"{pair[0]} and {pair[1]} are correlated ({pair[2]:.2f}), so separate jumps creep "
            "along a ridge: centre the predictors, or let a joint jump be tuned."
        )
    if mixing.stuck and not found:
        found["stuck"] = "A chain is stuck: try other starting values, or another --sampler."
    if not found and (name := next((n for n, chains in slow.items() if _apart(chains)), None)):
        found["apart"] = (
            f"The chains settled at different values of {name}, so the posterior may have "
            "several modes: constrain the model, or use firmer priors."
        )
    if not found:
        factor = max(2, 2 * MIN_ESS / max(mixing.least_ess, 1))
        wanted = float(f"{factor * draws.values.shape[1]:.1g}")
        step = f"--draws {wanted:.0f}" if wanted <= 200_000 else "another --sampler"
        found["too few draws"] = f"There are too few draws: try {step}."
    return found


def _trends(chains: Floats) -> bool:
    """Whether the chains' openings lie far from where the same chains settled."""
    opening, settled = chains[:, : max(chains.shape[1] // 50, 1)], chains[:, chains.shape[1] // 2 :]
    gaps = np.abs(opening.mean(axis=1) - settled.mean(axis=1))
    return bool(np.median(gaps) > 3 * settled.std())


def _correlated(columns: Mapping[str, Floats]) -> tuple[str, str, float] | None:
    later = {name: c[:, c.shape[1] // 2 :].ravel() for name, c in columns.items()}
    if len(later) < 2:
        return None
    with np.errstate(all="ignore"):
        ranks = np.argsort(np.argsort(list(later.values()), stable=True))
        matrix = np.triu(np.corrcoef(ranks), 1)
    matrix[np.abs(matrix) > 0.9999] = 0  # one is only a function of the other
    i, j = np.unravel_index(np.abs(matrix).argmax(), matrix.shape)
    names = list(later)
    return (names[i], names[j], float(matrix[i, j])) if abs(matrix[i, j]) > 0.9 else None


def _apart(chains: Floats) -> bool:
    return bool(np.ptp(chains.mean(axis=1)) > 4 * chains.std(axis=1).max())
