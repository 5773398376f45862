"""The tables and sentences that the terminal and the page share."""

from collections.abc import Sequence
from math import isfinite, isnan

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import counted, percent, rounded, significant
from bayescheck.inference.references.base import Evidence
from bayescheck.problems.base import Description
from bayescheck.report.digits import ratio_cells, say, show, span
from bayescheck.report.exhibits import Review
from bayescheck.report.result import Result

type TextRows = list[list[str]]


def main_names(result: Result, most: int) -> list[str]:
    """The parameters for a short summary: the top level first, and no group effects."""
    return [name for name in result.layout.ranked if name in result.mcmc][:most]


def reference_label(result: Result, name: str) -> str:
    return "exact" if result.reference and name in result.reference.exact else "reference"


def _ends(level: float) -> tuple[str, str]:
    return percent((1 - level) / 2), percent((1 + level) / 2)


def _five(estimate: Estimate) -> list[str]:
    values = estimate.mean, estimate.sd, estimate.lower, estimate.median, estimate.upper
    return [show(estimate, value) for value in values]


def comparison(result: Result, names: Sequence[str]) -> TextRows:
    """For each parameter a row from the chains, and under it one from the reference."""
    lower, upper = _ends(result.settings.level)
    rows = [["", "", "mean", "sd", lower, "median", upper, "MCSE", "ESS", "R-hat"]]
    for name in names:
        estimate = result.mcmc[name]
        ess = f"{estimate.ess_bulk:,.0f}" if isfinite(estimate.ess_bulk) else "–"
        r_hat = f"{estimate.r_hat:.3f}" if estimate.r_hat < 100 else significant(estimate.r_hat)
        rows.append([name, "MCMC", *_five(estimate), significant(estimate.mcse, 1), ess, r_hat])
        if name in result.expected:
            rows.append(
                ["", reference_label(result, name), *_five(result.expected[name]), "", "", ""]
            )
    return rows


def posterior(result: Result, names: Sequence[str]) -> TextRows:
    """The best summary of each parameter, to the precision that its spread warrants."""
    description, level = result.problem.description, result.settings.level
    interval = f"{percent(level)} interval"
    ratio = next((description.ratios[name] for name in names if name in description.ratios), None)
    rows = [["", "mean", "sd", "median", interval, *([ratio, interval] if ratio else [])]]
    for name in names:
        estimate = result.expected[name] if name in result.problem.exact else result.mcmc[name]
        label = f"{name} ({unit})" if (unit := description.units.get(name)) else name
        row = [
            label,
            *(say(estimate, value) for value in (estimate.mean, estimate.sd, estimate.median)),
            span(estimate),
        ]
        if name in description.ratios:
            row += ratio_cells(description, name, estimate)
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    return rows


def _span(lower: str, upper: str) -> str:
    return f"{lower} to {upper}"


def priors(description: Description) -> TextRows:
    rows = []
    for prior in description.priors:
        ends = significant(prior.lower), significant(prior.upper)
        numbers = [
            significant(prior.mean),
            significant(prior.sd),
            "–" if isnan(prior.lower) else _span(*ends),
        ]
        rows.append([prior.name, prior.text + ", the default" * prior.default, *numbers])
    if not any(isfinite(prior.lower) for prior in description.priors):
        return [["", "prior"], *(row[:2] for row in rows)]
    return [["", "prior", "mean", "sd", "95% range"], *rows]


def rows_sentence(description: Description) -> str:
    if description.rows_used is None:
        return ""
    return f"{counted(description.rows_used, 'row')} used, {description.rows_dropped:,} dropped."


def sampling_sentence(result: Result) -> str:
    draws, thin = result.draws, result.settings.thin
    chains, length = len(draws.values), draws.values.shape[1] * draws.kept_every
    sentence = f"{counted(chains, 'chain')} of {length:,} draws after {draws.warmup:,} of warm-up"
    sentence += f", keeping 1 in {thin:,}" * (thin > 1) + f", by {result.words.sampler}"
    rates = [
        f"{rate:.0%}" + f" for {name}" * (name != "all") for name, rate in draws.acceptance.items()
    ]
    if len(rates) > 6:
        rates = [_span(*(f"{end(draws.acceptance.values()):.0%}" for end in (min, max)))]
    return sentence + (f" (acceptance {', '.join(rates)})" if rates else "")


def evidence(log_evidence: Evidence) -> str:
    error = max(log_evidence.error, 1e-4)
    return f"{rounded(log_evidence.value, error)} ± {significant(error, 1)}"


def model_verdict(review: Review) -> str:
    """Kept apart from the verdict, which speaks only of the computation."""
    if failed := [check.sentence for check in review.checks if not check.passed]:
        return f"The model fails its predictive check. {' '.join(failed)}"
    rest = "".join(f" Not checked: {text[0].lower()}{text[1:]}" for text in review.not_checked)
    if not (count := len(review.checks)):
        return f"No predictive check could be made for this model.{rest}"
    passed = "its predictive check" if count == 1 else f"its {count} predictive checks"
    return f"The model passes {passed}.{rest}"


def dic(review: Review) -> str:
    if not (found := review.dic) or not isfinite(found["DIC_by_pV"]):
        return ""
    error = f" (Monte Carlo error about {significant(found['error'], 1)})"
    text = f"The mean deviance is {found['mean_deviance']:,.1f}. "
    if isfinite(found["pD"]):
        text += f"DIC is {found['DIC']:,.1f} with pD = {found['pD']:,.1f} as in rjags, or "
    else:
        text += "DIC is "
    return (
        text
        + f"{found['DIC_by_pV']:,.1f} with pD = var/2 = {found['pV']:,.1f} as in R2jags{error}."
    )


def methods(result: Result) -> str:
    """A paragraph for a paper."""
    description, versions = result.problem.description, result.versions
    stated = [f"{prior.name} ~ {prior.text}" for prior in description.priors]
    if len(stated) > 20:  # the scales come last
        stated[10:-10] = [f"those of {counted(len(stated) - 20, 'more parameter')}"]
    listed = "; ".join(stated)
    parts = [
        description.model,
        f"The priors were {listed}." if len(stated) > 1 else f"The prior was {listed}.",
    ]
    parts.append(f"We drew {sampling_sentence(result)}.")
    if all(isfinite(estimate.r_hat) for estimate in result.mcmc.values()):
        r_hat = max(estimate.r_hat for estimate in result.mcmc.values())
        ess = min(min(estimate.ess_bulk, estimate.ess_tail) for estimate in result.mcmc.values())
        parts.append(
            f"The largest rank-normalised R-hat was {r_hat:.3f}, and the smallest bulk or tail "
            f"effective sample size was {ess:,.0f}."
        )
    if result.reference and (test := result.judgement.agreement):
        parts.append(
            f"The draws were compared with an independent posterior, {result.words.reference}, "
            f"and {'agreed' if test.agrees else 'did not agree'} within Monte Carlo error on "
            f"{test.tests:,} Bonferroni-corrected tests."
        )
    else:
        parts.append(result.explanation)
    parts.append(result.words.shared)
    parts.append(
        f"Intervals are {percent(result.settings.level)} equal-tailed credible intervals. We used "
        f"bayescheck {versions['bayescheck']}, with PyMC {versions['pymc']} "
        f"and ArviZ {versions['arviz']}."
    )
    return " ".join(filter(None, parts))


def column_kinds(cells: Sequence[Sequence[str]]) -> list[str]:
    """For each column: "prose" to be wrapped, "words", or "" for numbers."""
    kinds = []
    for place, column in enumerate(zip(*cells[1:], strict=True)):
        words = place == 0 or any(cell[:1].isalpha() and cell != "inf" for cell in column)
        kinds.append("" if not words else "prose" if max(map(len, column)) > 32 else "words")
    return kinds or ["words"] * len(cells[0])
