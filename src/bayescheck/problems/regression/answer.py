"""A regression's result in words."""

from collections.abc import Mapping, Sequence
from math import inf, log10

from bayescheck.core.exhibits import Description
from bayescheck.core.summaries import Estimate, percent, significant
from bayescheck.data.design import Design
from bayescheck.problems.regression.family import Model
from bayescheck.problems.regression.standard import Standard

MOST_SAID = 3


def answer(
    design: Design,
    model: Model,
    slopes: Sequence[str],
    description: Description,
    estimates: Mapping[str, Estimate],
    level: float,
) -> str:
    subject, tangled = model.outcome.subject, _tangled(design)
    ratio = next(iter(description.ratios.values()), None)
    alone = [name for name in slopes if name not in tangled]
    sentences = []
    if alone:
        ranked = sorted(alone, key=lambda name: -_clarity(estimates[name]))
        parts = [_effect(name, estimates[name], description, level) for name in ranked[:MOST_SAID]]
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


def readable_steps(standard: Standard, slopes: Sequence[str]) -> dict[str, float]:
    """For each numeric column whose sd is far from 1, the power of ten nearest to it."""
    sds = dict(zip(standard.design.names, standard.scales.tolist(), strict=True))
    steps = {name: 10.0 ** round(log10(sds[name])) for name in slopes if not name.endswith("]")}
    return {name: step for name, step in steps.items() if step != 1}


def _clarity(own: Estimate) -> float:
    return abs(own.median) / (own.upper - own.lower or inf)


def _effect(name: str, own: Estimate, description: Description, level: float) -> str:
    step = description.step(name, own)
    more = "one more unit" if step == 1 else f"{significant(step)} more units"
    unit = f"for {name}" if name.endswith("]") else f"for {more} of {name}"
    if name not in description.ratios:
        return own.sentence(level, unit)
    own = own.times(step)
    lower, middle, upper = map(own.say_ratio, (own.lower, own.median, own.upper))
    return f"{middle} {unit} (posterior median; {percent(level)} interval {lower} to {upper})"
