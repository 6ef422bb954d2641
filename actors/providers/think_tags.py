"""Thinking that a model wrote as tagged text, and its server did not pick out."""

from collections.abc import Iterator
from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"
_Piece = tuple[Literal["text", "thinking"], str]


class ThinkTags:
    """Splits off a `<think>` section. Only one that opens the answer counts."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, piece: str) -> Iterator[_Piece]:
        text, self._held = self._held + piece, ""
        if self._state == "start":
            if _OPEN.startswith(text.lstrip()) and len(text) < 64:
                self._held = text
                return
            self._state = "thinking" if text.lstrip().startswith(_OPEN) else "text"
            if self._state == "thinking":
                text = text.lstrip().removeprefix(_OPEN)
        if self._state == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            tag_at = thought.rfind("<")
            if closed:
                self._state = "gap"
            elif tag_at >= 0 and _CLOSE.startswith(thought[tag_at:]):
                thought, self._held = thought[:tag_at], thought[tag_at:]
            if thought:
                yield "thinking", thought
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "text"
        if text:
            yield "text", text

    def end(self) -> Iterator[_Piece]:
        if self._held:
            yield "thinking" if self._state == "thinking" else "text", self._held
