"""Text as levels: which spellings are one level, and their order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from decimal import Decimal

from bayescheck.data.words import tidy

_NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_WHOLE = re.compile(r"(-?[0-9]+)(\.0*)?")
_TRUTH = {"1": True, "0": False, "true": True, "false": False}
# Two vocabularies, so that T and N (tumour and normal) are not taken for yes and no.
_YES_NO = _TRUTH | {"yes": True, "no": False, "y": True, "n": False}
_TRUE_FALSE = _TRUTH | {"t": True, "f": False}


def truth(word: str) -> bool | None:
    """Whether the word says yes or no; None if it says neither."""
    return (_YES_NO | _TRUE_FALSE).get(word.strip().casefold())


def yes_no_pair(words: Iterable[str]) -> tuple[str, str] | None:
    """The names for no and for yes, if every word says one of the two."""
    said = {word.casefold() for word in words}
    if said <= {"0", "1"}:
        return "0", "1"
    if said <= _TRUE_FALSE.keys():
        return "false", "true"
    return ("no", "yes") if said <= _YES_NO.keys() else None


def _stem(level: str) -> Hashable:
    """What a level keeps however it is typed: its value, or its letters."""
    plain = unicodedata.normalize("NFKC", level).casefold()
    return Decimal(plain) if _NUMERAL.fullmatch(plain) else plain.removesuffix(".")


def likeness(spellings: Iterable[str]) -> Callable[[str], Hashable]:
    """A key that is equal for those of the spellings that may mean the same."""
    return truth if yes_no_pair(spellings) else _stem


def alike_groups(spellings: Collection[str]) -> list[list[str]]:
    key, groups = likeness(spellings), defaultdict(list)
    for spelling in spellings:
        groups[key(spelling)].append(spelling)
    return list(groups.values())


def named(text: str, levels: Sequence[str]) -> str | None:
    """The level that the user means: the one so spelled, or else the only one like it."""
    if (text := tidy(text)) in levels:
        return text
    key = likeness([text, *levels])
    alike = [level for level in levels if key(level) == key(text)]
    return alike[0] if len(alike) == 1 else None


def merge(spellings: Sequence[str]) -> dict[str, str]:
    """Each spelling's level, named by the first of its spellings.

    Yes, yes and Y are one level, and so are Placebo, PLACEBO and placebo. Case is taken to
    matter in a column that has codes which differ only in it, such as Aa and AA, or Sox2 and
    SOX2. Numerals keep their text, but for the .0 that programs add to whole numbers.
    """
    if all(map(_WHOLE.fullmatch, spellings)):
        return {spelling: spelling.partition(".")[0] for spelling in spellings}
    level = {spelling: spelling for spelling in spellings}
    groups = [group for group in alike_groups(spellings) if len(group) > 1]
    if yes_no_pair(spellings) or all(is_word(text) for group in groups for text in group):
        level |= {text: group[0] for group in groups for text in group}
    return level


def is_word(text: str) -> bool:
    """Whether the text is words in lower, upper or title case, as opposed to a code."""
    if sum(map(str.isalpha, text)) < 3 or re.search(r"[^\W\d_]\d|\d[^\W\d_]", text):
        return False
    tails = "".join(word[1:] for word in text.split())
    return text.isupper() or tails == tails.lower()


def ordered(levels: Collection[str]) -> list[str]:
    """No before yes, numerals by value, and other text in natural order."""
    order = sorted(levels, key=natural)
    if yes_no_pair(order):
        order.sort(key=lambda level: bool(truth(level)))
    elif are_numerals(order):
        order.sort(key=Decimal)
    return order


def are_numerals(levels: Iterable[str]) -> bool:
    return all(map(_NUMERAL.fullmatch, levels))


def natural(level: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that ignores case and puts 'site 2' before 'site 10'."""
    pieces = re.split(r"([0-9]+)", level.casefold())
    digits = [piece.lstrip("0") for piece in pieces]
    return [(len(digits[i]), digits[i]) if i % 2 else p for i, p in enumerate(pieces)], level


def number_label(value: float) -> str:
    return repr(value + 0).removesuffix(".0")
