"""Earlier prompts: one JSON string a line, in a file that all terminals share."""

import fcntl
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from reprise.actors.runtime.files import replace_whole
from reprise.actors.text.cleaning import clean

MAX_ENTRIES = 1000
MAX_SAVED_CHARS = 100_000
LOCK_WAIT_S = 0.5


def history_path(data_folder: Path) -> Path:
    chosen = os.environ.get("REPRISE_HISTORY_PATH")
    return Path(os.path.expanduser(chosen)).absolute() if chosen else data_folder / "history"


def _entry(line: bytes) -> str:
    text = line.decode("utf-8", "replace")
    if text.startswith('"'):
        with suppress(ValueError):
            return clean(json.loads(text))
    return text


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK, 0o600)


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        with open(path, "a+b", opener=_private) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.002)
                continue
            # Whoever held the lock may have put a trimmed file in this one's place.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield file
                return


def _append(path: Path, entries: list[str]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    added = [json.dumps(entry, ensure_ascii=False).encode() + b"\n" for entry in entries]
    with _locked(path) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return
        os.fchmod(file.fileno(), 0o600)
        file.seek(0)
        lines = file.readlines()
        if lines and not lines[-1].endswith(b"\n"):
            added.insert(0, b"\n")
        if len(lines) + len(entries) <= MAX_ENTRIES:
            file.writelines(added)
            return
        kept = b"".join(lines + added).splitlines(keepends=True)[-MAX_ENTRIES:]
        replace_whole(path, b"".join(kept), private=True)


class History:
    def __init__(self, path: Path | None) -> None:
        """Without a path, nothing is read or written."""
        self._path = path and Path(os.path.realpath(path))
        self._own: list[str] = []
        self._unsaved: list[str] = []
        self._failed = False

    def add(self, text: str) -> str | None:
        """Says why, the first time that the file cannot be written."""
        if text.startswith("/login "):  # what follows is likely to be a key
            text = "/login"
        if not text.strip() or self._own[-1:] == [text]:
            return None
        self._own = [*self._own[1 - MAX_ENTRIES :], text]
        if self._path is None or len(text) > MAX_SAVED_CHARS:
            return None
        self._unsaved = [*self._unsaved[1 - MAX_ENTRIES :], text]
        try:
            _append(self._path, self._unsaved)
        except BlockingIOError:
            return None  # It goes with the next one.
        except OSError as error:
            said, self._failed = self._failed, True
            return None if said else f"cannot save history in {self._path}: {error.strerror}"
        self._unsaved = []
        return None

    def entries(self) -> list[str]:
        """Newest first and each once, with this terminal's own before those of others."""
        saved: list[str] = []
        with suppress(OSError):
            if self._path and self._path.is_file():
                saved = list(map(_entry, self._path.read_bytes().splitlines()[-MAX_ENTRIES:]))
        return [text for text in dict.fromkeys(reversed(saved + self._own)) if text.strip()]


class Search:
    """ctrl+r: the entries that hold what has been typed, one at a time."""

    def __init__(self, entries: list[str]) -> None:
        self._entries = entries
        self._matches: list[str] = []
        self._index = 0
        self.query = ""

    def ask(self, query: str) -> None:
        wanted = query.casefold()
        self.query, self._index = query, 0
        self._matches = [text for text in self._entries if wanted in text.casefold()]

    def step(self, by: int) -> None:
        if not self.query and not self._matches:
            self.ask("")
        else:
            self._index = max(min(self._index + by, len(self._matches) - 1), 0)

    @property
    def match(self) -> str | None:
        return self._matches[self._index] if self._matches else None
