"""The test of MCMC draws against a reference.

Each statistic is the expectation of a function of the parameters, estimated on both sides. The
chains give batch means and the reference gives replicates, so each difference has a Welch t
statistic, and Bonferroni's correction holds the false alarms of the whole family.

Most functions are of a parameter's normal score under the reference. Scores are bounded, so the
test keeps its level where moments do not exist, and means the same in any units.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, pairwise, product
from math import ceil

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import weighted_quantile
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.references.base import (
    REPLICATES,
    Reference,
    expectation,
)
from bayescheck.inference.references.effects import BATCHES, ManyEffects, batch_means

FALSE_ALARM = 4e-4  # nominal; the margin below 1 in 1,000 covers the t approximation
POWER = 0.99
KNOTS = np.linspace(-3, 3, 25)
TAIL = special.ndtri(0.975)  # where the usual interval ends
ALL_PAIRS_UP_TO = 24  # parameters; those beyond are paired with their neighbours


class Statistic(StrEnum):
    MEAN = "mean"
    CENTRE = "centre"
    SPREAD = "spread"
    LOWER_TAIL = "lower tail"
    UPPER_TAIL = "upper tail"
    CORRELATION = "correlation"
    JOINT_SPREAD = "joint spread"


type Numbers = Floats | float
type Test = tuple[Statistic, tuple[str, ...]]  # and the parameters that it is of


@dataclass(frozen=True)
class Agreement:
    tests: int
    worst: Test | None  # the one that came nearest to failing; a saved run has it only in words
    worst_z: float  # its difference, MCMC minus reference, in standard errors
    limit: float  # the difference at which it would fail
    detectable: float  # a shift of this many posterior sds would be caught 99 times in 100
    detectable_in_effects: float | None = None  # the same, in the last of many group effects

    @property
    def agrees(self) -> bool:
        return abs(self.worst_z) <= self.limit


def compare(
    columns: Mapping[str, Floats],
    reference: Reference,
    ess: float,
    alarm: float = FALSE_ALARM,
    effects: Floats | None = None,
) -> Agreement:
    """Test draws (chain, draw), whose least effective size is `ess`, against the reference.

    `effects` are the draws (chain, draw, effect) of any that it keeps only in summary.
    """
    if (step := ceil(columns[reference.names[0]].size / limits.TESTED_DRAWS)) > 1:
        columns = {name: columns[name][:, ::step] for name in reference.names}
    chains, draws = columns[reference.names[0]].shape
    per_chain = int(np.clip(round(min(ess / 25, 128) / chains), 1 + 7 // chains, draws // 2))
    length = draws // per_chain
    # Draws and reference points lie end to end, so that each function is applied once.
    used = chains * per_chain * length
    both = {
        name: _coarse(np.append(columns[name][:, -per_chain * length :], reference.column(name)))
        for name in reference.names
    }
    tests, rows = [], []
    for test, values in _functions(both, reference, used):
        drawn, weighted = values[:used], values[used:].reshape(reference.weights.shape)
        tests.append(test)
        batches, expected = drawn.reshape(-1, length), expectation(weighted, reference.weights)
        rows.append(_difference(batches.mean(axis=1), batches.var(), *expected))
    table, first = np.array(rows).T, len(tests)
    alarms = np.full(first, alarm / first)
    if reference.effects and effects is not None:
        # They get half of the alarm, so that their number does not blunt the other tests.
        tests += product((Statistic.CENTRE, Statistic.SPREAD), zip(reference.effects.names))
        table = np.hstack([table, _of_effects(effects, reference.effects, per_chain)])
        alarms = np.append(alarms, np.full(len(tests) - first, alarm / (len(tests) - first))) / 2
    differences, errors, dfs = table
    bounds = -special.stdtrit(dfs, alarms / 2)
    z = differences / errors
    worst = int(np.argmax(np.abs(z) / bounds))
    centres = [statistic is Statistic.CENTRE for statistic, _ in tests]
    leading, rest = np.split((bounds + special.ndtri(POWER)) * errors * centres, [first])
    return Agreement(
        len(tests),
        tests[worst],
        float(z[worst]),
        float(bounds[worst]),
        float(leading.max()),
        float(rest.max()) if len(rest) else None,
    )


def _coarse(values: Floats) -> Floats:
    """Rounded to 44 bits: a proportion of 1 - 1e-16 is rounding error, not a different answer."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.round(mantissas * 2**44), exponents - 44)


def _difference(
    means: Floats,
    seen: Numbers,
    expected: Numbers,
    variance: Numbers,
    reference_error: Numbers,
    replicates: int = REPLICATES,
) -> Floats:
    """Chains minus reference, its standard error, and Welch's degrees of freedom.

    The chains give the `means` of their batches, and the variance `seen` among all their draws.
    """
    # Chains that by chance missed a tail underrate their own error, so use the variance that the
    # reference gives them where that is larger.
    between = means.var(axis=0, ddof=1) * np.maximum(1, variance / np.where(seen > 0, seen, 1))
    of_chains = np.where(seen > 0, between, variance) / len(means) + 1e-20
    of_points = reference_error**2
    df = (of_chains + of_points) ** 2 / (
        of_chains**2 / (len(means) - 1) + of_points**2 / (replicates - 1)
    )
    return np.array([means.mean(axis=0) - expected, (of_chains + of_points) ** 0.5, df])


def _of_effects(draws: Floats, reference: ManyEffects, per_chain: int) -> Floats:
    """The differences in every effect's centre, and then in its spread, in posterior sds."""
    length, sds = draws.shape[1] // per_chain, np.sqrt(reference.variances[0])
    expected, errors = reference.by_batch.mean(axis=0) / sds, reference.errors / sds

    def piece(some: slice) -> Floats:
        rows = np.moveaxis(draws[:, -per_chain * length :, some], -1, 0).reshape(len(sds[some]), -1)
        means, seen = batch_means(rows, reference.centres[some], len(draws) * per_chain)
        seen, variances = seen / sds[some] ** 2, reference.variances[:, some] / sds[some] ** 2
        return _difference(
            means / sds[some], seen, expected[:, some], variances, errors[:, some], BATCHES
        )

    pieces = blocks(len(sds), limits.BLOCK_VALUES // draws[..., 0].size)
    return np.concatenate(threaded(piece, pieces), axis=-1).reshape(3, -1)


def _functions(
    both: Mapping[str, Floats], reference: Reference, used: int
) -> Iterator[tuple[Test, Floats]]:
    weights = reference.weights.ravel()
    scores = {}
    for name, values in both.items():
        knots = weighted_quantile(values[used:], weights, special.ndtr(KNOTS))
        # Between knots as close as 1e-310, the slope overflows.
        scores[name] = score = np.nan_to_num(np.interp(values, knots, KNOTS)).clip(*KNOTS[[0, -1]])
        quartiles = knots[15] - knots[9]
        if 0 < knots[-1] - knots[0] < 8 * quartiles:  # tails light enough for a mean to settle
            yield (Statistic.MEAN, (name,)), np.clip((values - knots[12]) / quartiles, -1e6, 1e6)
        yield (Statistic.CENTRE, (name,)), score
        yield (Statistic.SPREAD, (name,)), score**2
        yield (Statistic.LOWER_TAIL, (name,)), (score < -TAIL).astype(float)
        yield (Statistic.UPPER_TAIL, (name,)), (score > TAIL).astype(float)
    if not reference.joint or len(scores) < 2:
        return
    names = list(scores)
    leading, rest = names[:ALL_PAIRS_UP_TO], names[ALL_PAIRS_UP_TO - 1 :]
    for first, second in [*combinations(leading, 2), *pairwise(rest)]:
        yield (Statistic.CORRELATION, (first, second)), scores[first] * scores[second]
    joint = np.column_stack([scores[name] for name in leading])
    yield (Statistic.JOINT_SPREAD, ()), _distances(joint, weights, used)


def _distances(scores: Floats, weights: Floats, used: int) -> Floats:
    """Mahalanobis distances, which notice a ridge of the wrong width; capped to stay bounded."""
    reference = scores[used:]
    values, vectors = np.linalg.eigh(reference.T * weights @ reference)
    distances = np.linalg.norm(scores @ (vectors / np.sqrt(np.maximum(values, 1e-6))), axis=1)
    return np.minimum(distances, weighted_quantile(distances[used:], weights, 0.95))
