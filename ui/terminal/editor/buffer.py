"""The text that is being edited, and the editing keys."""

import re
from collections import deque
from collections.abc import Callable

import wcwidth

UNDO_STEPS = 200
KILLS = 30

# A folded paste, which is one surrogate, counts as a word.
_WORD = re.compile(r"[^\w\ud800-\udffc]*(?:\w+|.|\Z)", re.DOTALL)
_ARGUMENT = re.compile(r"\s*\S*")
# No character is longer than this, however many code points it joins.
_LONGEST_GRAPHEME = 64


def is_character(key: str) -> bool:
    """Whether a key is text: urwid's names for the other keys are all ASCII words."""
    return key >= " " and key != "\x7f" if len(key) == 1 else not key[:1].isascii()


class Buffer:
    """Text and a cursor, edited with readline's keys. It has undo, redo and a kill ring, and never
    splits a grapheme.
    """

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.cursor = len(text)
        self._undo: deque[tuple[str, int]] = deque(maxlen=UNDO_STEPS)
        self._redo: list[tuple[str, int]] = []
        self.kills: deque[str] = deque(maxlen=KILLS)
        self._last = ""
        """The kind of the last edit. A run of edits of one kind is undone, or yanked, as one."""

    @property
    def was_typed(self) -> bool:
        """Whether the last thing done was to type a character."""
        return self._last == "typing"

    def replace(self, start: int, end: int, text: str, kind: str = "") -> None:
        if start == end and not text:
            return
        if not kind or kind != self._last:
            self._undo.append((self.text, self.cursor))
        self._redo.clear()
        self.text = self.text[:start] + text + self.text[end:]
        self.cursor, self._last = start + len(text), kind

    def insert(self, text: str) -> None:
        self.replace(self.cursor, self.cursor, text)

    def set(self, text: str) -> None:
        self.replace(0, len(self.text), text)

    def move(self, position: int) -> None:
        self.cursor, self._last = position, ""

    def press(self, key: str) -> bool:
        """Apply an editing key. Returns False for any other key."""
        if is_character(key):
            if key == " ":
                self._last = ""
            self.replace(self.cursor, self.cursor, key, "typing")
        elif key in _MOVES:
            self.move(_MOVES[key](self))
        elif key in _DELETIONS:
            start, end = sorted((self.cursor, _DELETIONS[key](self)))
            self.replace(start, end, "", "deleting")
        elif key in _KILLS:
            self._kill(_KILLS[key](self))
        elif key in _OTHERS:
            _OTHERS[key](self)
        else:
            return False
        return True

    def _left(self) -> int:
        before = self.text[max(self.cursor - _LONGEST_GRAPHEME, 0) : self.cursor]
        return self.cursor - len(next(wcwidth.iter_graphemes_reverse(before), ""))

    def _right(self) -> int:
        after = self.text[self.cursor : self.cursor + _LONGEST_GRAPHEME]
        return self.cursor + len(next(wcwidth.iter_graphemes(after), ""))

    def _back_over(self, pattern: re.Pattern[str]) -> int:
        found = pattern.match(self.text[: self.cursor][::-1])
        return self.cursor - (found.end() if found else 0)

    def _word_left(self) -> int:
        return self._back_over(_WORD)

    def _argument_left(self) -> int:
        return self._back_over(_ARGUMENT)

    def _word_right(self) -> int:
        found = _WORD.match(self.text, self.cursor)
        return found.end() if found else self.cursor

    def _line_start(self) -> int:
        return self.text.rfind("\n", 0, self.cursor) + 1

    def _line_end(self) -> int:
        end = self.text.find("\n", self.cursor)
        return len(self.text) if end < 0 else end

    def _kill(self, to: int) -> None:
        start, end = sorted((self.cursor, to))
        if not (killed := self.text[start:end]):
            return
        if self._last == "killing":
            earlier = self.kills.pop()
            killed = killed + earlier if to < self.cursor else earlier + killed
        self.kills.append(killed)
        self.replace(start, end, "", "killing")

    def _yank(self) -> None:
        if self.kills:
            self._last = ""
            self.replace(self.cursor, self.cursor, self.kills[-1], "yanking")

    def _yank_older(self) -> None:
        if self._last == "yanking":
            start = self.cursor - len(self.kills[-1])
            self.kills.rotate()
            self.replace(start, self.cursor, self.kills[-1], "yanking")

    def _undo_edit(self) -> None:
        if self._undo:
            self._redo.append((self.text, self.cursor))
            self.text, self.cursor = self._undo.pop()
            self._last = ""

    def _redo_edit(self) -> None:
        if self._redo:
            self._undo.append((self.text, self.cursor))
            self.text, self.cursor = self._redo.pop()


def _table(rows: dict[str, Callable[[Buffer], int]]) -> dict[str, Callable[[Buffer], int]]:
    return {key: target for keys, target in rows.items() for key in keys.split(", ")}


_MOVES = _table(
    {
        "left, ctrl b": Buffer._left,
        "right, ctrl f": Buffer._right,
        "meta b, meta left, ctrl left": Buffer._word_left,
        "meta f, meta right, ctrl right": Buffer._word_right,
        "home, ctrl a": Buffer._line_start,
        "end, ctrl e": Buffer._line_end,
        "meta <": lambda buffer: 0,
        "meta >": lambda buffer: len(buffer.text),
    }
)
_DELETIONS = _table(
    {"backspace, shift backspace, ctrl h": Buffer._left, "delete, ctrl d": Buffer._right}
)
_KILLS = _table(
    {
        "ctrl w": Buffer._argument_left,
        "meta backspace, ctrl backspace": Buffer._word_left,
        "meta d, ctrl delete": Buffer._word_right,
        # At the edge of a line, these take the line break.
        "ctrl u": lambda buffer: min(buffer._line_start(), buffer._left()),
        "ctrl k": lambda buffer: max(buffer._line_end(), buffer._right()),
    }
)
_OTHERS = {
    "ctrl y": Buffer._yank,
    "meta y": Buffer._yank_older,
    "ctrl _": Buffer._undo_edit,
    "ctrl /": Buffer._undo_edit,
    "meta _": Buffer._redo_edit,
}
