"""Long pastes and dropped images, each standing in the text as a single character.

The stand-ins are lone surrogates, which no typed or pasted text contains. Being one character,
a fold is moved over, deleted, yanked and undone whole, with no help from the editing code.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.text.safe_text import one_line
from reprise.ui.session.mentions import mention

FOLD_LINES = 10
FOLD_CHARS = 1000

_FIRST, _COUNT = 0xD800, 0x7FD  # the last three are the marks of `text.pasted`
_STAND_IN = re.compile("[\ud800-\udffc]")


@dataclass(frozen=True)
class Fold:
    label: str
    text: str
    is_file: bool = False


class Folds:
    """Makes the stand-ins, and remembers the text and label of each."""

    def __init__(self) -> None:
        self._folds: dict[str, Fold] = {}
        self._made = 0

    def _add(self, fold: Fold) -> str:
        if known := next((key for key, one in self._folds.items() if one == fold), None):
            return known
        stand_in = chr(_FIRST + self._made % _COUNT)
        self._made += 1
        self._folds[stand_in] = fold
        return stand_in

    def text(self, text: str, scale: int = 1) -> str:
        """The text itself if it is short, or else a stand-in for it."""
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= FOLD_LINES * scale and len(text) <= FOLD_CHARS * scale:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        return self._add(Fold(f"[pasted {size}]", self.expand(text)))

    def image(self, path: Path) -> str:
        return self._add(Fold(f"[image {one_line(path.name, 30)}]", mention(str(path)), True))

    def label(self, character: str) -> str | None:
        fold = self._folds.get(character)
        return fold.label if fold else None

    def expand(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: self._folds[found[0]].text, text)

    def spaced(self, text: str, *, with_pastes: bool = True) -> str:
        """For finding attachments: an image is a word of its own, whatever it touches."""

        def unfold(found: re.Match[str]) -> str:
            fold = self._folds[found[0]]
            return f" {fold.text} " if fold.is_file else fold.text if with_pastes else " "

        return _STAND_IN.sub(unfold, text)
