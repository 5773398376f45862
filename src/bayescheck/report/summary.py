"""A result as the JSON of `summary.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from math import isfinite
from typing import Any

import numpy as np

from bayescheck.core.estimates import Estimate
from bayescheck.report.digits import ratio_step
from bayescheck.report.exhibits import ESTIMATES
from bayescheck.report.result import Result
from bayescheck.workflow.studies import prediction_intervals
from bayescheck.workflow.survival import log_hazard_ratios

FORMAT = 1


def summary(result: Result) -> dict[str, Any]:
    description, judgement, words = result.problem.description, result.judgement, result.words
    agreement, audit, evidence = judgement.agreement, judgement.audit, result.log_evidence
    chains, draws, _ = result.draws.values.shape
    return {
        "title": result.title or description.title,
        "verdict": result.verdict,
        "explanation": result.explanation,
        "answer": result.answer,
        "sampler": result.sampler,
        "reference": result.reference.method if result.reference else None,
        "unchecked": [name for name in result.mcmc if name not in result.expected],
        "data": {
            "rows_used": description.rows_used,
            "rows_dropped": description.rows_dropped,
            "read": description.facts,
        },
        "priors": [asdict(prior) for prior in description.priors],
        "parameters": {name: _parameter(result, name) for name in result.mcmc},
        "notes": result.notes,
        "sampling": {
            "method": words.sampler,
            "chains": chains,
            "draws": draws * result.draws.kept_every,
            "warmup": result.draws.warmup,
            "acceptance": result.draws.acceptance,
            "history": words.history,
        },
        "agreement": agreement and _given(vars(agreement) | {"worst": words.worst}),
        "audit": audit and {"draws": audit.draws, "gap": audit.gap, "allowed": audit.allowed},
        "shared": words.shared,
        "log_evidence": evidence and evidence._asdict(),
        "causes": words.causes,
        "checks": [{"passed": c.passed, "sentence": c.sentence} for c in result.checks],
        "not_checked": result.review.not_checked,
        "dic": result.review.dic,
        "prediction_interval": {
            side: dict(zip(("lower", "median", "upper"), ends, strict=True))
            for side, ends in prediction_intervals(result).items()
        }
        or None,
        ESTIMATES: {},
        **{key: value for shown in result.extras for key, value in shown.numbers.items()},
        "settings": asdict(result.settings),
        "seconds": result.seconds,
        "versions": result.versions,
        "command": result.command,
    }


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def beside(chains: Estimate, expected: Estimate | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"mcmc": {**vars(chains)}, "reference": expected and {**vars(expected)}}
    if expected:
        entry["reference"]["error"] = entry["reference"].pop("mcse")
    return entry


def _parameter(result: Result, name: str) -> dict[str, Any]:
    entry = beside(chains := result.mcmc[name], result.expected.get(name))
    description = result.problem.description
    if name not in description.ratios:
        return entry
    hazards = log_hazard_ratios(
        result.problem.model, [name], result.draws.pooled, result.settings.level
    )
    logs: dict[str, Estimate] = {description.ratios[name].replace(" ", "_"): chains}
    logs |= {"hazard_ratio": hazards[name]} if hazards else {}
    for ratio, log in logs.items():
        entry[ratio] = _ratio(log, 1)
        if (step := ratio_step(description, name, log)) != 1:
            entry[f"{ratio}_per_step"] = {"step": step} | _ratio(log, step)
    return entry


@np.errstate(over="ignore")
def _ratio(slope: Estimate, step: float) -> dict[str, float]:
    return {end: np.exp(step * getattr(slope, end)) for end in ("lower", "median", "upper")}


def json_text(content: Mapping[str, Any]) -> str:
    """Strict JSON, stamped as ours, with null for what is undefined."""
    stamped = {"format": FORMAT, "generator": "bayescheck", **content}
    return json.dumps(_plain(stamped), indent=2, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    match value:
        case float():  # first, since most are
            return float(value) if isfinite(value) else None
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value
