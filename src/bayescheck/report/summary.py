"""A result as the JSON of `summary.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from math import isfinite
from typing import Any

import numpy as np

from bayescheck.fitting import Result

FORMAT = 1


def summary(result: Result) -> dict[str, Any]:
    description, judgement = result.problem.description, result.judgement
    chains, draws, _ = result.draws.values.shape
    return {
        "title": result.title or description.title,
        "verdict": result.verdict,
        "explanation": result.explanation,
        "answer": result.answer,
        "sampler": result.sampler,
        "reference": result.reference.method if result.reference else None,
        "data": {
            "rows_used": description.rows_used,
            "rows_dropped": description.rows_dropped,
            "read": description.facts,
        },
        "priors": [asdict(prior) for prior in description.priors],
        "parameters": {name: _parameter(result, name) for name in result.mcmc},
        "notes": description.notes,
        "sampling": {
            "method": result.draws.method,
            "chains": chains,
            "draws": draws,
            "warmup": result.draws.warmup,
            "acceptance": result.draws.acceptance,
            "history": result.history,
        },
        "agreement": asdict(judgement.agreement) if judgement.agreement else None,
        "causes": judgement.causes,
        "checks": [{"passed": c.passed, "sentence": c.sentence} for c in result.checks],
        **{key: value for shown in result.extras for key, value in shown.numbers.items()},
        "settings": asdict(result.settings),
        "seconds": result.seconds,
        "versions": result.versions,
        "command": result.command,
    }


def _parameter(result: Result, name: str) -> dict[str, Any]:
    own, expected = result.mcmc[name], result.expected.get(name)
    entry: dict[str, Any] = {"mcmc": asdict(own), "reference": expected and asdict(expected)}
    if expected:
        entry["reference"]["error"] = entry["reference"].pop("mcse")
    if ratio := result.problem.description.ratios.get(name):
        with np.errstate(over="ignore"):
            ends = np.exp([own.lower, own.median, own.upper])
        entry[ratio.replace(" ", "_")] = dict(zip(("lower", "median", "upper"), ends, strict=True))
    return entry


def json_text(content: Mapping[str, Any]) -> str:
    """Strict JSON, stamped as ours, with null for what is undefined."""
    stamped = {"format": FORMAT, "generator": "bayescheck", **content}
    return json.dumps(_plain(stamped), indent=2, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    match value:
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not isfinite(value):
            return None
    return value
