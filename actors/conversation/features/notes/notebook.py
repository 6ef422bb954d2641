"""Files of one-line notes that several terminals may write at once."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from reprise.actors.conversation.prompt.documents import MAX_BYTES, Unusable, read_text, why
from reprise.actors.protocol.files import FileState
from reprise.actors.runtime import files
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home, project_of
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import inert, one_line
from reprise.actors.tools.states import put_state

MAX_NOTE_CHARS = 500
LOCK_WAIT_S = 10.0
_BULLET = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_ONLY_FOR = re.compile(r" \(only for (\w+://\S+|local)\)\s*$")


def as_note(text: str, limit: int = MAX_NOTE_CHARS) -> str:
    note = " ".join(inert(text.replace("\r", " ")).split())
    note = note[2:] if note.startswith(("- ", "* ")) else note
    if not note:
        raise Refused("invalid", "the note is empty")
    if len(note) > limit:
        raise Refused("invalid", f"a note may be {limit:,} characters, and this has {len(note):,}")
    return note


def note_in(line: str) -> str | None:
    """The file is Markdown that the user may edit, so a heading is kept but is no note."""
    line = line.strip()
    if not line or line.startswith("#"):
        return None
    bullet = _BULLET.match(line)
    return one_line(line[bullet.end() :] if bullet else line, MAX_NOTE_CHARS) or None


@asynccontextmanager
async def locked_for_writing(path: Path, lock: Path) -> AsyncIterator[None]:
    """Hold this from reading a file until it is replaced. Any failure becomes a `Refused`."""
    try:
        lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(lock, "ab") as held:
            await files.lock(held, LOCK_WAIT_S)
            yield
    except BlockingIOError:
        raise Refused("busy", f"another Reprise is writing {path}, and has not finished") from None
    except (OSError, Unusable) as error:
        raise Refused("unwritable", f"{path} was not changed: {why(error)}") from None


async def replace_file(path: Path, data: bytes, mode: int) -> None:
    """Whole or not at all. `mode` is for a file that is new."""
    if len(data) > MAX_BYTES:
        raise Unusable(f"it would be larger than {MAX_BYTES // 1024} KiB, and no longer load")
    real = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        mode = real.stat().st_mode & 0o7777
    await trio.to_thread.run_sync(put_state, real, FileState(kind="file", mode=mode), data)


class Notebook:
    """A project's notes, oldest first.

    With a `server`, it is the notebook as a model there has it: what it saves is marked as being
    only for that server, and it can neither read nor change the notes of another. With none, it
    is the user's, and holds every note with its mark.
    """

    def __init__(self, home: Home, folder: Path, max_notes: int, server: str | None = None) -> None:
        self._server = server
        self.path = home.project(str(project_of(folder))) / "memory.md"
        self.lock = self.path.with_suffix(".lock")
        self.max_notes = max_notes

    def read(self) -> list[str]:
        """Raises `OSError` or `Unusable`."""
        return self._notes(self._lines())

    async def add(self, text: str, replaces: str | None = None) -> str:
        """When it is full it refuses, since the oldest note may be the one that matters most."""
        note = as_note(text)

        def change(lines: list[str]) -> list[str]:
            if replaces:
                lines = self._without(lines, _find(self._notes(lines), replaces))
            if note in (notes := self._notes(lines)):
                return lines
            if len(notes) >= self.max_notes:
                raise Refused(
                    "invalid",
                    f"the project has {counted(len(notes), 'note')}, and memory.max_notes is "
                    f"{self.max_notes}: replace or remove one",
                )
            return [*lines, f"- {note} (only for {self._server})" if self._server else f"- {note}"]

        await self._change(change)
        return note

    async def remove(self, which: str) -> str:
        """`which` is a note's number, or words that only one note holds."""
        removed = ""

        def change(lines: list[str]) -> list[str]:
            nonlocal removed
            notes = self._notes(lines)
            numbered = {str(number): note for number, note in enumerate(notes, 1)}
            if which.isdigit() and which not in numbered:
                raise Refused("invalid", f"there is no note {which}")
            removed = numbered.get(which) or _find(notes, which)
            return self._without(lines, removed)

        await self._change(change)
        return removed

    def _note_in(self, line: str) -> str | None:
        if (mark := _ONLY_FOR.search(line)) is None:
            return note_in(line)
        note = note_in(line[: mark.start()])
        if self._server is None:
            return note and note + mark[0].rstrip()
        return note if mark[1] == self._server else None

    def _notes(self, lines: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._note_in, lines))))

    def _without(self, lines: list[str], note: str) -> list[str]:
        return [line for line in lines if self._note_in(line) != note]

    def _lines(self) -> list[str]:
        try:
            text = read_text(self.path)
        except FileNotFoundError:
            return []
        return text.split("\n") if text else []

    async def _change(self, change: Callable[[list[str]], list[str]]) -> None:
        async with locked_for_writing(self.path, self.lock):
            before = self._lines()
            if (after := change(before)) != before:
                data = "".join(f"{line}\n" for line in after).encode()
                await replace_file(self.path, data, 0o600)


def _find(notes: list[str], words: str) -> str:
    wanted = as_note(words)
    found = [wanted] if wanted in notes else [n for n in notes if wanted.lower() in n.lower()]
    if len(found) != 1:
        many = f"{len(found)} notes hold" if found else "no note holds"
        raise Refused("invalid", f"{many} the words {wanted!r}")
    return found[0]
