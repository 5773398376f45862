"""Names as people type them."""

import unicodedata
from collections.abc import Sequence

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
