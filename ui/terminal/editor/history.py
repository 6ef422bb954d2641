"""Earlier prompts: this terminal's own, and those in the file that all terminals share."""

import os
from pathlib import Path

from reprise.actors.settings import input_history
from reprise.actors.text.pasted import unmarked

MAX_SAVED_CHARS = 100_000


class PromptHistory:
    """The prompts that up and ctrl+r bring back. Saving never waits for another terminal. Without a
    path, nothing is read or written.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path and Path(os.path.realpath(path))
        self._own: list[str] = []
        self._unsaved: list[str] = []
        self._failed = False

    def add(self, text: str) -> str | None:
        """Returns a warning the first time that the file cannot be written."""
        if unmarked(text[:7]).lower() == "/login ":  # what follows is likely to be a key
            text = "/login"
        if not text.strip() or self._own[-1:] == [text]:
            return None
        self._own = [*self._own[1 - input_history.MAX_ENTRIES :], text]
        if self._path is None or len(text) > MAX_SAVED_CHARS:
            return None
        self._unsaved = [*self._unsaved[1 - input_history.MAX_ENTRIES :], text]
        try:
            input_history.append(self._path, self._unsaved)
        except BlockingIOError:
            return None  # Another terminal is writing, so it is saved with the next prompt.
        except OSError as error:
            said, self._failed = self._failed, True
            return None if said else f"cannot save history in {self._path}: {error.strerror}"
        self._unsaved = []
        return None

    def entries(self) -> list[str]:
        """Newest first and each once, with this terminal's own before those of others."""
        saved = input_history.read(self._path) if self._path else []
        return [text for text in dict.fromkeys(reversed(saved + self._own)) if text.strip()]


class HistorySearch:
    """ctrl+r: the entries that hold what has been typed, one at a time."""

    def __init__(self, entries: list[str]) -> None:
        self._entries = entries
        self._matches: list[str] = []
        self._index = 0
        self.query = ""

    def ask(self, query: str) -> None:
        wanted = query.casefold()
        self.query, self._index = query, 0
        self._matches = [text for text in self._entries if wanted in unmarked(text).casefold()]

    def step(self, by: int) -> None:
        if not self.query and not self._matches:
            self.ask("")
        else:
            self._index = max(min(self._index + by, len(self._matches) - 1), 0)

    @property
    def match(self) -> str | None:
        return self._matches[self._index] if self._matches else None
