"""Pair each censored value with its observed dinterval or dround, to integrate it out.

p(t) 1[t in window] = P(window) p(t | window). The first factor is the likelihood. The second is a
truncated distribution, which the model needs only if something reads t.
"""

from dataclasses import replace

import numpy as np

from bayescheck.jags.distributions import UNBOUNDED
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.nodes import Block
from bayescheck.jags.syntax import Name


def pair_censored(scope: Evaluator, blocks: list[Block]) -> list[Block]:
    """An interval that cannot be paired, such as one on a sum, stays as a hard constraint."""
    result = [block for block in blocks if not block.is_constraint]
    for interval in (block for block in blocks if block.is_constraint):
        left = np.resize(~scope.known(interval.call, interval.counters), len(interval))
        subject = interval.call.arguments[0]
        reads = list(scope.reads(subject, interval.counters)) * (interval.call.name != "dsum")
        rounds = interval.call.name == "dround"
        if isinstance(subject, Name) and reads and not (read := reads[-1]).unknown_axes:
            row_of = np.full(read.array.values.size, -1)
            row_of[np.resize(read.positions, len(interval))] = np.arange(len(interval))
            for block in [b for b in result if b.array is read.array and _can_censor(b, rounds)]:
                rows = row_of[block.positions]
                left[rows[rows >= 0]] = False
                seen = 0 if rounds else interval.array.values[interval.positions[rows]]
                outcomes = np.where(rows >= 0, seen, -1)
                at = result.index(block)
                result[at : at + 1] = [
                    replace(part, censor=interval.take(paired)) if paired[0] >= 0 else part
                    for part in block.split(outcomes)
                    for paired in [row_of[part.positions]]
                ]
        if left.any():
            result.append(interval.take(left))
    return result


def _can_censor(block: Block, by_rounding: bool) -> bool:
    if not block.free or block.censor or block.relation.bounds:
        return False
    if by_rounding and block.family.discrete:  # whose ties go to the even side
        return False
    return block.family.rank == 0 and block.call.name not in UNBOUNDED
