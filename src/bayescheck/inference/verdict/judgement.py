"""The verdict on a run, in one word and in a few sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import listed
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Draws
from bayescheck.inference.verdict.agreement import FALSE_ALARM, Agreement, compare
from bayescheck.inference.verdict.causes import causes
from bayescheck.inference.verdict.mixing import Mixing

type Verdict = Literal["verified", "converged", "inconclusive", "mismatch"]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    explanation: str
    agreement: Agreement | None = None
    causes: Mapping[str, str] = field(default_factory=dict)
    caveats: Sequence[str] = ()  # what else a reader must know before using the answer

    @property
    def sound(self) -> bool:
        return self.verdict in ("verified", "converged")

    @property
    def improper(self) -> bool:
        return "improper" in self.causes


def judge(
    columns: Mapping[str, Floats],
    draws: Draws,
    mixing: Mixing,
    reference: Reference | str,
    alarm: float = FALSE_ALARM,
) -> Judgement:
    """`reference` may be the reason that there is none.

    Mixing is judged first: poor mixing widens the errors, and so makes agreement easy.
    """
    if mixing.faults:
        found = causes({name: columns[name] for name in mixing.estimates}, draws, mixing)
        text = f"The chains did not mix: {'; '.join(mixing.faults)}. {' '.join(found.values())}"
        return Judgement("inconclusive", text, causes=found)
    if isinstance(reference, str):
        return Judgement("converged", f"The chains mixed, but have no reference: {reference}.")
    test = compare(columns, reference, mixing.least_ess, alarm)
    against = "the closed form" if reference.method == "closed form" else reference.method
    if not test.agrees:
        text = (
            f"The chains mixed but disagree with {against}: the {test.worst} is "
            f"{abs(test.worst_z):.1f} standard errors too {'high' if test.worst_z > 0 else 'low'} "
            f"(the limit is {test.limit:.1f}). One of the two is wrong, so use neither until "
            "you know which; another --sampler gives a third opinion."
        )
        return Judgement("mismatch", text, test)
    text = (
        f"The chains mixed and agree with {against} on all {test.tests:,} tests. "
        f"A bias of {test.detectable:.2f} posterior sd would have been caught."
    )
    covered = set(reference.names)
    if unchecked := [name for name in mixing.estimates if name not in covered]:
        text = (
            f"In part: the reference covers {len(mixing.estimates) - len(unchecked):,} of "
            f"{len(mixing.estimates):,} parameters, and not {_by_variable(unchecked)}, "
            f"whose chains only mixed. {text}"
        )
    return Judgement("verified", text, test)


def improper(directions: Sequence[str]) -> Judgement:
    ways = " or as ".join(directions[:3])
    advice = (
        f"The posterior is improper: its probability does not run out as {ways}. "
        "No summary of it means anything. Give a proper prior, or drop what the data cannot tell."
    )
    return Judgement("inconclusive", advice, causes={"improper": advice})


def blind(spots: Mapping[str, str]) -> Judgement:
    lead = "The chains passed R-hat and ESS, but may not have seen the whole posterior."
    return Judgement("inconclusive", " ".join([lead, *spots.values()]), causes=spots)


def _by_variable(names: Sequence[str]) -> str:
    counts = Counter(name.partition("[")[0] for name in names)
    first = {name.partition("[")[0]: name for name in reversed(names)}
    return listed([f"{n:,} of {stem}[...]" if n > 1 else first[stem] for stem, n in counts.items()])
