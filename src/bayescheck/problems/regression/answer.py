"""A regression's result in words."""

from collections.abc import Mapping, Sequence

from bayescheck.problems.regression.family import Model
from bayescheck.summaries import Estimate, percent
from bayescheck.tables.design import Design

MOST_SAID = 3


def answer(
    design: Design,
    model: Model,
    slopes: Sequence[str],
    ratio: str | None,
    estimates: Mapping[str, Estimate],
    level: float,
) -> str:
    subject, tangled = model.outcome.subject, _tangled(design)
    alone = [name for name in slopes if name not in tangled]
    sentences = []
    if alone:
        ranked = sorted(alone, key=lambda name: -abs(estimates[name].mean / estimates[name].sd))
        parts = [_effect(name, estimates[name], ratio, level) for name in ranked[:MOST_SAID]]
        lead = f"The {ratio} of {subject} is" if ratio else f"The mean of {subject} changes by"
        sentences.append(f"{lead} {'; '.join(parts)}.")
        if len(alone) > MOST_SAID:
            sentences.append(f"These are the clearest {MOST_SAID} of {len(alone):,} effects.")
    else:
        shown = (slopes[::-1] or model.names[: model.width + len(model.scales)])[:MOST_SAID]
        parts = [f"{name} is {estimates[name].sentence(level)}" for name in shown]
        sentences.append(
            f"For {subject}, {'the coefficient of ' * bool(slopes)}{'; '.join(parts)}."
        )
    if terms := [t for t, columns in design.terms.items() if design.names[columns[0]] in tangled]:
        sentences.append(
            f"The coefficients of {', '.join(terms)} act together, so read their effect from "
            "the report's charts or from predictions."
        )
    return " ".join(sentences)


def _tangled(design: Design) -> set[str]:
    """Columns that cannot change alone: in interactions, powers and splines."""
    columns = {c for own, lower in enumerate(design.margins) if lower for c in (own, *lower)}
    bases = (own for term, own in design.terms.items() if term.startswith(("poly(", "bs(")))
    return {design.names[column] for column in columns.union(*bases)}


def _effect(name: str, own: Estimate, ratio: str | None, level: float) -> str:
    unit = f"for {name}" if name.endswith("]") else f"for one more unit of {name}"
    if not ratio:
        return own.sentence(level, unit)
    lower, middle, upper = map(own.say_ratio, (own.lower, own.median, own.upper))
    return f"{middle} {unit} ({percent(level)} interval {lower} to {upper})"
