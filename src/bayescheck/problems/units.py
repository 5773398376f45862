"""Units of time, and conversion between them."""

from dataclasses import dataclass

from bayescheck.core.errors import InputError, option, unknown

DAY = 86_400.0
SECONDS = {
    "millisecond": 0.001,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": DAY,
    "week": 7 * DAY,
    "month": 365.25 * DAY / 12,
    "year": 365.25 * DAY,
    "decade": 3652.5 * DAY,
}
SHORT = {"ms": "millisecond", "s": "second", "sec": "second", "min": "minute", "h": "hour"}
SHORT |= {"hr": "hour", "d": "day", "wk": "week", "mo": "month", "y": "year", "yr": "year"}


@dataclass(frozen=True)
class Units:
    """The unit that results are in, and what turns the data's numbers into it."""

    one: str = "unit of time"
    many: str = "units of time"
    factor: float = 1.0
    conversion: str = ""  # in words


def units(unit: str | None, per: str | None, noun: str = "time") -> Units:
    """From the data's `unit` to the rate's. Any word will do where nothing is converted."""
    if unit is None and per is not None:
        raise InputError(
            f"{option('per', per)} needs {option('unit')}, the unit that the data are in"
        )
    if unit is None:
        return Units(f"unit of {noun}", f"units of {noun}")
    source, target = _singular(unit), _singular(per or unit)
    if source == target:
        return Units(source, f"{source}s" if source in SECONDS else unit.strip())
    for name in (source, target):
        if name not in SECONDS:
            raise unknown("unit of time", name, SECONDS)
    conversion = f"Times were read as {source}s and converted to {target}s."
    return Units(target, f"{target}s", SECONDS[source] / SECONDS[target], conversion)


def _singular(unit: str) -> str:
    word = unit.strip().lower()
    stem = word.removesuffix("s")
    if stem in SECONDS or word in SHORT or stem in SHORT:
        return SHORT.get(word) or SHORT.get(stem, stem)
    return unit.strip().removesuffix("s") if len(word) > 3 else unit.strip()
