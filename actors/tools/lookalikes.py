"""Texts and file names that look the same but are not: other quotes, dashes, spaces or accents."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

_PLAIN = {
    "'": "\u2018\u2019\u201a\u201b\u02bc\u2032",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
    " ": "\u00a0\u2007\u2009\u202f\u3000",
    "": "\u00ad\u200b\u2060\ufeff",
    "...": "\u2026",
}
_FOLDS = {ord(other): plain for plain, others in _PLAIN.items() for other in others}
_composed = partial(unicodedata.normalize, "NFC")


def folded(text: str) -> str:
    """Equal for texts that look alike. It keeps every line break."""
    return text if text.isascii() else _composed(text).translate(_FOLDS)


def differences(given: str, found: str) -> str:
    """A sentence that names what the eye would miss between two texts that look alike."""
    for lead, one, other in (("Copy its", found, given), ("It has no", given, found)):
        if odd := sorted(each for each in set(one) - set(other) if ord(each) in _FOLDS):
            return f"{lead} {', '.join(f'{each} (U+{ord(each):04X})' for each in odd)}."
    if _composed(found) != found or _composed(given) != given:
        return "Its accents are composed in another way."
    return ""


def as_saved(path: Path) -> Path:
    """With each name's accents composed or decomposed as they are on the disk. Blocks."""
    if str(path).isascii() or os.path.lexists(path) or path == path.parent:
        return path
    path = as_saved(path.parent) / path.name
    return _sibling(path, _composed) or path


def lookalike(path: Path) -> Path | None:
    """What is in the folder under a name that only looks like this absent one. Blocks."""
    return _sibling(path, folded)


def _sibling(path: Path, key: Callable[[str], str]) -> Path | None:
    if os.path.lexists(path):
        return None
    wanted = key(path.name)
    with suppress(OSError):
        if names := [name for name in os.listdir(path.parent) if key(name) == wanted]:
            return path.parent / min(names)
    return None
