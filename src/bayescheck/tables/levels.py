"""Text as levels: which words are missing, which are one level, and their order."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "\\n", ".", "?")
# Real levels in a column of words (dose: none, low, high), and gaps in any other column.
MISSING_UNLESS_WORDS = ("none", "missing", "-", "--", "–", "—")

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


def stem(level: str) -> str:
    """What a level keeps however it is typed."""
    return unicodedata.normalize("NFKC", level).casefold().removesuffix(".")


def merge(spellings: Sequence[str]) -> dict[str, str]:
    """Each spelling's level, named by the first of its spellings.

    Yes, yes and Y are one level, and so are Placebo, PLACEBO and placebo. Case is taken to
    matter in short or mixed codes, such as the genotypes Aa and AaBb.
    """
    says_yes_no = yes_no_pair(spellings) is not None
    alike: dict[object, list[str]] = defaultdict(list)
    for spelling in spellings:
        alike[truth(spelling) if says_yes_no else stem(spelling)].append(spelling)
    level = {spelling: spelling for spelling in spellings}
    for group in alike.values():
        if len(group) > 1 and (says_yes_no or all(map(_is_typed_word, group))):
            level |= dict.fromkeys(group, group[0])
    return level


def _is_typed_word(text: str) -> bool:
    tails = "".join(word[1:] for word in text.split())
    return sum(map(str.isalpha, text)) > 2 and (text.isupper() or tails == tails.lower())


def natural(level: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that ignores case and puts 'site 2' before 'site 10'."""
    pieces = re.split(r"([0-9]+)", level.casefold())
    digits = [piece.lstrip("0") for piece in pieces]
    return [(len(digits[i]), digits[i]) if i % 2 else p for i, p in enumerate(pieces)], level


def number_label(value: float) -> str:
    return repr(value + 0).removesuffix(".0")
