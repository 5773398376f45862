"""Saves an analysis's run under reports/, and stops `make` if it did not end as expected."""

from dataclasses import replace

import bayescheck as bc


def publish(
    fit: bc.Fit, name: str, title: str, verdict: str = "verified", fits: bool | None = None
) -> None:
    """`fits` says whether the model should pass its predictive checks."""
    page = replace(fit, title=title).save(f"reports/{name}")
    print(f"{fit.verdict:<13}{page}")
    if fit.verdict != verdict:
        raise SystemExit(f"{name} should be {verdict}, but is {fit.verdict}: {fit.explanation}")
    if fits is not None and all(check.passed for check in fit.checks) != fits:
        raise SystemExit(f"{name} should {'pass' if fits else 'fail'} its predictive checks")
