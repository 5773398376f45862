"""What a saved run holds beside its arrays, and how the manifests of older formats become one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from bayescheck.core.estimates import ChainEstimate, Estimate
from bayescheck.inference.references.base import Evidence, Integration
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.agreement import Agreement
from bayescheck.inference.verdict.audit import Audit
from bayescheck.problems.base import Description
from bayescheck.report.exhibits import Check, Exhibit
from bayescheck.report.words import Words

FORMAT = 4


@dataclass(frozen=True)
class SavedReference:
    method: Integration
    names: tuple[str, ...]
    exact: Mapping[str, str]  # as priors are typed
    joint: bool


@dataclass(frozen=True, kw_only=True)
class Manifest:
    kind: str
    specification: dict[str, Any]
    description: Description  # how the file was read cannot be told from the rows that were kept
    variables: Sequence[str]  # of the posterior group, in the layout's order
    settings: Settings
    sampler: str
    warmup: int
    kept_every: int = 1
    acceptance: Mapping[str, float]
    mcmc: Mapping[str, ChainEstimate]
    expected: Mapping[str, Estimate]
    reference: SavedReference | None = None
    agreement: Agreement | None
    audit: Audit | None = None
    log_evidence: Evidence | None = None
    words: Words
    checks: Sequence[Check]
    not_checked: Sequence[str] = ()
    dic: Mapping[str, float] | None = None
    unknowns: Sequence[str] = ()  # the labels of those that are not reported
    extras: Sequence[Exhibit]
    seconds: Mapping[str, float]
    versions: Mapping[str, str]
    command: str
    title: str

    # The text goes through the standard library, whose JSON has NaN.
    def encode(self) -> bytes:
        plain = msgspec.to_builtins(self, enc_hook=lambda array: np.asarray(array).tolist())
        return json.dumps(plain).encode()

    @classmethod
    def decode(cls, text: bytes, version: int) -> Self:
        saved = json.loads(text)
        return msgspec.convert(saved if version >= 3 else _upgraded(saved), cls)


def _upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept each sentence beside the numbers that it was about."""
    judgement, agreement = saved["judgement"], saved["judgement"]["agreement"]
    words = {
        "explanation": judgement["explanation"],
        "causes": judgement["causes"],
        "caveats": judgement.get("caveats", []),
        "history": saved["history"],
        "sampler": saved["draws"]["method"],
        "reference": saved.get("reference", {}).get("detail", ""),
        "worst": agreement["worst"] if agreement else "",
    }
    if saved["kind"] == "SavedModel":
        saved["kind"] = "Program"
        for variable in saved["specification"]["variables"]:
            variable["continuous"] = not variable.pop("may_rest")
    return (
        saved
        | saved["draws"]
        | {"words": words, "agreement": agreement and agreement | {"worst": None}}
    )
