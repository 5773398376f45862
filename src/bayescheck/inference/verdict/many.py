"""ArviZ's summaries and diagnostics, for thousands of group effects at once.

ArviZ takes a millisecond for each. These are the same formulas (Vehtari, Gelman, Simpson, Carpenter
and Bürkner, 2021, Bayesian Analysis 16), but that tied draws take neighbouring ranks, and that
autocorrelations are summed directly, as far as they are needed.
"""

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import ChainEstimate, sorted_quantiles, three_shares
from bayescheck.core.parallel import blocks, threaded

TAILS = (0.05, 0.95)
MOST_LAGS = 400  # by which a series has far too few effective draws in any case


def summarise_many(draws: Floats, level: float) -> list[ChainEstimate]:
    """Of draws (chain, draw, parameter)."""

    def piece(some: slice) -> Floats:
        return _summaries(np.moveaxis(draws[..., some], -1, 0).astype(float, order="C"), level)

    pieces = blocks(draws.shape[2], limits.BLOCK_VALUES // draws[..., 0].size)
    return [ChainEstimate(*row) for rows in threaded(piece, pieces) for row in rows.tolist()]


@np.errstate(all="ignore")
def _summaries(chains: Floats, level: float) -> Floats:
    flat = chains.reshape(len(chains), -1)
    if chains.shape[1] == 1:  # R-hat needs two, so compare the halves
        chains = flat[:, flat.shape[1] % 2 :].reshape(len(flat), 2, -1)
    halves = _split(chains)
    quantiles = sorted_quantiles(np.sort(flat), [*three_shares(level), *TAILS])
    if chains.size < flat.size:
        quantiles[3:] = np.quantile(chains, TAILS, axis=(1, 2))
    scores, sd = _normal_scores(halves), flat.std(axis=1, ddof=1)
    folded = _normal_scores(np.abs(halves - quantiles[1, :, None, None]))
    r_hat = np.maximum(_r_hat(scores), _r_hat(folded))
    diagnostics = _ess(scores), _tail_ess(halves, quantiles[3:]), r_hat
    mcse = sd / np.sqrt(_ess(halves))
    return np.column_stack([flat.mean(axis=1), sd, *quantiles[:3], mcse, *diagnostics])


@np.errstate(all="ignore")
def effective_sizes(chains: Floats) -> Floats:
    """The lesser of the bulk and the tail ESS, of each array (chain, draw)."""
    halves, ends = _split(chains), np.quantile(chains, TAILS, axis=(1, 2))
    return np.fmin(_ess(_normal_scores(halves)), _tail_ess(halves, ends))


def _tail_ess(halves: Floats, ends: Floats) -> Floats:
    return np.minimum(*(_ess((halves <= end[:, None, None]).astype(float)) for end in ends))


def _split(chains: Floats) -> Floats:
    half = chains.shape[2] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)


def _normal_scores(chains: Floats) -> Floats:
    flat = chains.reshape(len(chains), -1)
    count, scores = flat.shape[1], np.empty(flat.size)
    places = np.argsort(flat) + count * np.arange(len(flat))[:, None]
    scores[places] = special.ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4))
    return scores.reshape(chains.shape)


def _variances(chains: Floats) -> tuple[Floats, Floats, Floats]:
    """The chains less their means; the variance within them; and that of all the draws."""
    means, length = chains.mean(axis=2), chains.shape[2]
    centred = chains - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return centred, within, within * (length - 1) / length + means.var(axis=1, ddof=1)


def _r_hat(chains: Floats) -> Floats:
    _, within, total = _variances(chains)
    return np.sqrt(total / within)


def _ess(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence, of the sums of pairs of autocorrelations."""
    (centred, within, total), length = _variances(chains), chains.shape[2]
    on = np.arange(len(chains))

    def correlation(lag: int) -> Floats:
        covariance = np.vecdot(centred[..., lag:], centred[..., :-lag]).mean(axis=1) / length
        return 1 - (within[on] - covariance) / total[on]

    sums, even, pair = np.zeros(len(on)), np.ones(len(on)), 1 + correlation(1)
    for lag in range(2, min(length - 2, MOST_LAGS), 2):
        if not (positive := pair > 0).all():
            on, centred, pair = on[positive], centred[positive], pair[positive]
        if not len(on):
            break
        sums[on] += pair
        even[on] = correlation(lag)
        pair = np.minimum(pair, even[on] + correlation(lag + 1))
    size = chains[0].size
    return size / np.maximum(2 * sums - 1 + even.clip(0), 1 / np.log10(size))
