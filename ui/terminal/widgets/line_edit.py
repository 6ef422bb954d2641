"""One line of input: a search, a name, a key."""

from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.editor.buffer import Buffer, is_character
from reprise.ui.terminal.editor.pastes import Paste
from reprise.ui.terminal.rows import Row, cells, clip_row, head

MAX_CHARS = 4000


class LineEdit:
    """An editable line. Text that is there from the start is selected, so typing replaces it."""

    def __init__(
        self, prompt: str, text: str = "", *, placeholder: str = "", masked: bool = False
    ) -> None:
        self.prompt = prompt
        self.placeholder = placeholder
        self._buffer = Buffer(inert(text))
        self._selected = bool(text)
        self._masked = masked

    @property
    def text(self) -> str:
        return self._buffer.text

    def set(self, text: str) -> None:
        self._buffer.set(" ".join(inert(text).split()))
        self._selected = False

    def press(self, key: str) -> bool:
        """Apply an editing key. Returns False for any other key."""
        buffer = self._buffer
        adds = isinstance(key, Paste) or is_character(key)
        if self._selected and (adds or key in ("backspace", "delete")):
            buffer.set("")
        if isinstance(key, Paste):
            buffer.insert(" ".join(inert(key.text[:MAX_CHARS]).split()))
        elif not buffer.press(inert(key)) and not adds:
            return False
        if len(buffer.text) > MAX_CHARS:
            buffer.replace(MAX_CHARS, len(buffer.text), "")
        self._selected = False
        return True

    def row(self, width: int) -> tuple[Row, int]:
        """The row, scrolled to keep the cursor in sight, and the cursor's column."""
        text = "•" * len(self.text) if self._masked else self.text
        before, after = text[: self._buffer.cursor], text[self._buffer.cursor :]
        space = width - cells(self.prompt) - 1
        before = head(before[::-1], space)[::-1]
        shown = ("list.selected" if self._selected else "", before + after)
        row = [("list.title", self.prompt), shown if text else ("list.dim", self.placeholder)]
        return clip_row(row, width), cells(self.prompt + before)
