"""What Codex keeps of a thread outside its own file: earlier pages, subagents and titles."""

import sqlite3
from collections import Counter
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.importers.fields import mapping, text
from reprise.actors.transcripts.importers.source import Record, opened, parse

SHELVES = ("sessions", "archived_sessions")
_UUID_CHARS = 36
_HEADER_BYTES = 1 << 20


def home_of(path: Path) -> Path | None:
    above = path.absolute().parents[:4]  # sessions/YYYY/MM/DD
    return next((folder.parent for folder in above if folder.name in SHELVES), None)


def spawner_of(meta: Record) -> str:
    return text(mapping(meta, "source", "subagent", "thread_spawn").get("parent_thread_id"))


class Folder:
    """Codex's home, or just the folder that a file lies in. Each part is read when first needed."""

    def __init__(self, root: Path, *, is_home: bool) -> None:
        self._root = root
        self._is_home = is_home

    def page(self, id: str) -> Path | None:
        """A thread's first file ends in the thread's id, and each later one in an id of its own."""
        return self._pages.get(id) or self._headers[0].get(id)

    def children(self, thread: str) -> list[tuple[str, Path]]:
        return self._headers[1].get(thread, [])

    @cached_property
    def titles(self) -> dict[str, tuple[str, bool]]:
        """Each thread's title, and whether the user chose it."""
        titles: dict[str, tuple[str, bool]] = {}
        for path in sorted(self._root.glob("state_*.sqlite")):
            uri = f"{path.absolute().as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as sql:
                rows = sql.execute("SELECT id, substr(title, 1, 200) FROM threads")
                titles.update((thread, (text(title), False)) for thread, title in rows)
        with suppress(OSError, Refused), opened(self._root / "session_index.jsonl") as index:
            for record in index.records(Counter()):
                titles[text(record.get("id"))] = (text(record.get("thread_name")), True)
        return titles

    @cached_property
    def _pages(self) -> dict[str, Path]:
        patterns = [f"{shelf}/**/*.jsonl" for shelf in SHELVES] if self._is_home else ["*.jsonl"]
        paths = sorted(path for pattern in patterns for path in self._root.glob(pattern))
        return {path.stem[-_UUID_CHARS:]: path for path in paths if path.is_file()}

    @cached_property
    def _headers(self) -> tuple[dict[str, Path], dict[str, list[tuple[str, Path]]]]:
        firsts: dict[str, Path] = {}
        children: dict[str, list[tuple[str, Path]]] = {}
        for path in self._pages.values():
            with suppress(OSError, Refused), open(path, "rb") as file:
                meta = mapping(parse(file.readline(_HEADER_BYTES), "line 1"), "payload")
                thread = text(meta.get("id"))
                firsts.setdefault(thread, path)
                if spawner := spawner_of(meta):
                    children.setdefault(spawner, []).append((thread, path))
        return firsts, children
