"""The input box's history: one JSON string a line, in a file that all terminals share.

Entries are marked text, so what was pasted is still no command when it is recalled.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from reprise.actors.runtime.files import lock_blocking, write_atomically
from reprise.actors.text.pasted import from_json, to_json, unmarked

MAX_ENTRIES = 1000
LOCK_WAIT_S = 0.5


def history_path(data_folder: Path) -> Path:
    chosen = os.environ.get("REPRISE_HISTORY_PATH")
    return Path(os.path.expanduser(chosen)).absolute() if chosen else data_folder / "history"


def _text(line: bytes) -> str:
    text = line.decode("utf-8", "replace")
    if text.startswith('"'):
        with suppress(ValueError):
            return from_json(text)
    return text


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK, 0o600)


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    while True:
        with open(path, "a+b", opener=_private) as file:
            lock_blocking(file, LOCK_WAIT_S)
            # Whoever held the lock may have put a trimmed file in this one's place.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield file
                return


def append(path: Path, entries: list[str]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    added = [to_json(entry).encode() + b"\n" for entry in entries]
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
        write_atomically(path, b"".join(kept), private=True)


def read(path: Path) -> list[str]:
    """Oldest first."""
    with suppress(OSError):
        if path.is_file():
            return list(map(_text, path.read_bytes().splitlines()[-MAX_ENTRIES:]))
    return []


def digest(text: str) -> str:
    """Return a hash that is the same for a line and for the message or command that it became."""
    bare = unmarked(text).strip().lstrip("!").strip()
    return hashlib.sha256(bare.encode(errors="replace")).hexdigest()[:16]


def forget(path: Path, digests: Collection[str]) -> None:
    with _locked(path := path.resolve()) as file:
        file.seek(0)
        kept = (line for line in file if digest(_text(line)) not in digests)
        write_atomically(path, b"".join(kept), private=True)
