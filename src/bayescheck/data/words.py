"""Names and values in text meant for people."""

import unicodedata
from collections.abc import Callable, Sequence

from bayescheck.core.errors import unknown


def tidy(text: str) -> str:
    """The text with single plain spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).translate({0: None, 0x200B: None}).split())


def fold(text: str) -> str:
    """What is left of a name when case, spaces and underscores are ignored."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def find(kind: str, name: str, known: Sequence[str]) -> str:
    """The known name that is meant: the same, or else the only one that folds the same."""
    if name in known:
        return name
    for simplify in (tidy, fold):
        if len(alike := {one for one in known if simplify(one) == simplify(name)}) == 1:
            return alike.pop()
    raise unknown(kind, name, known)


def listed(values: Sequence[str], most: int = 6, show: Callable[[str], str] | None = None) -> str:
    """The first few values, as a sentence lists them."""
    shown = list(map(show or quoted, values[:most]))
    if len(values) > most:
        shown.append(f"{len(values) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str) -> str:
    """A value as an error shows it: on one line, and short."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
