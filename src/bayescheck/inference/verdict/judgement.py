"""The verdict on a run, and the reasons for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bayescheck.inference.methods import Shared
from bayescheck.inference.obstacles import Decline
from bayescheck.inference.references.base import Integration
from bayescheck.inference.verdict.agreement import Agreement
from bayescheck.inference.verdict.audit import Audit
from bayescheck.inference.verdict.causes import Cause, Remedy, Symptom
from bayescheck.inference.verdict.clumps import Clumps
from bayescheck.inference.verdict.mixing import Fault

type Verdict = Literal["verified", "converged", "inconclusive", "mismatch"]
WORST_FIRST = ("mismatch", "inconclusive", "converged", "verified")


@dataclass(frozen=True)
class Judgement:
    faults: Sequence[Fault] = ()  # of mixing
    symptoms: Sequence[Symptom] = ()  # of their causes, or of what mixed chains have missed
    remedy: Remedy = Remedy.REWRITE
    audit: Audit | None = None  # None where neither side has a fast density
    decline: Decline | None = None  # why there is no reference
    against: Integration | None = None
    agreement: Agreement | None = None
    shared: Shared = Shared.NOTHING
    judged: int = 0  # parameters
    unchecked: Sequence[str] = ()  # those of them that the reference does not cover
    # What a reader must know before using the answer.
    undefined: Mapping[str, float] = field(default_factory=dict)  # the share of draws that are NaN
    clumps: Clumps | None = None
    conflicts: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        """Mixing is judged first: poor mixing widens the errors, and so makes agreement easy."""
        if self.faults or self.symptoms:
            return "inconclusive"
        if (self.audit and not self.audit.passed) or (self.agreement and not self.agreement.agrees):
            return "mismatch"
        return "verified" if self.agreement else "converged"

    @property
    def sound(self) -> bool:
        return self.verdict in ("verified", "converged")

    @property
    def shares_unaudited(self) -> bool:
        """Whether the two sides share a density that rounding error kept from the audit."""
        return self.shared is not Shared.NOTHING and not (self.audit and self.audit.draws)

    @property
    def improper(self) -> bool:
        return any(symptom.cause is Cause.IMPROPER for symptom in self.symptoms)
