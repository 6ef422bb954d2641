"""Finding what there is to import, and which reader it needs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reprise.actors.protocol.imports import Seal
from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.importers import (
    claude,
    codex,
    opencode,
    opencode_store,
    own,
    pi,
    plain,
)
from reprise.actors.transcripts.importers.codex_folder import Folder
from reprise.actors.transcripts.importers.source import Record, SourceFile, opened, parse, stamp_of
from reprise.actors.transcripts.importers.transcript import EntrySink

_FIRST_LINES = 50
_FILES = {"claude": claude, "codex": codex, "pi": pi}


class Importable(NamedTuple):
    """One session, if anything was said in it. Reading it may raise `Refused` or `OSError`."""

    name: str
    stamp: str
    read: Callable[[EntrySink], Seal | None]
    asked_for: bool = False  # by its own name, so that it is a failure if it holds nothing


class Catalog:
    """Lists the sessions in a file or in an agent's history, each with the reader for its
    format."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._codex_folders: dict[Path, Folder] = {}

    def file(self, path: Path, name: str) -> list[Importable]:
        if path.is_dir():
            raise Refused("invalid", "it is a folder; name its files, or use --from")
        if stamp := stamp_of(path):
            with open(path, "rb") as file:
                if file.read(len(opencode_store.SQLITE_MARK)) == opencode_store.SQLITE_MARK:
                    return self._opencode(path)
        return [Importable(name, stamp, partial(self._read, path, alone=True), asked_for=True)]

    def history(self, tool: str, environment: Mapping[str, str]) -> list[Importable]:
        """Oldest first, so that what a later file adds to a session comes after it."""
        user = Path(environment.get("HOME") or Path.home())
        places = _FILES.get(tool, opencode_store).homes(environment, user)
        homes = [place.expanduser() for place in places if place.expanduser().exists()]
        if not homes:
            raise Refused("missing", f"there is no history at {places[0]}")
        if tool not in _FILES:
            return [item for home in homes for item in self._opencode(home)]
        found = []
        for path in (path for home in homes for path in _FILES[tool].files(home)):
            with suppress(FileNotFoundError):  # the agent may be running
                if stamp := stamp_of(path):
                    found.append((path.stat().st_mtime, str(path), stamp))
        return [
            Importable(name, stamp, partial(self._read, Path(name), alone=False))
            for _, name, stamp in sorted(found)
        ]

    def _read(self, path: Path, sink: EntrySink, *, alone: bool) -> Seal | None:
        with opened(path) as source:
            if own.is_bundle(source):
                return own.read(source, sink)
            if opencode.is_export(source):
                return opencode.read_export(source, sink)
            for record in _first_records(source):
                if pi.recognises(record):
                    return pi.read(source, sink)
                if codex.recognises(record):
                    return codex.read(source, sink, self._codex_folders, alone=alone)
                if claude.recognises(record):
                    return claude.read(source, sink)
            if not alone or not source.head.strip():
                sink.skipped.update("unreadable" for _ in source.lines())
                return None
            if path.suffix.lower() == ".jsonl":  # as text, a ruined bundle would seem to work
                kinds = "a whole bundle, or a session of Claude Code, Codex, pi or opencode"
                raise Refused("invalid", f"it is not {kinds}; named .txt, it is imported as text")
            return plain.read(source, sink)

    def _opencode(self, path: Path) -> list[Importable]:
        kind = opencode_store.Storage if path.is_dir() else opencode_store.OpencodeDatabase
        store = kind(path, self._skipped)

        def read(info: Record, sink: EntrySink) -> Seal | None:
            with store.reading():
                return opencode.read(store, info, sink)

        with store.reading():
            return [
                Importable(f"{info['id']} in {path}", store.stamp(info), partial(read, info))
                for info in store.tops()
            ]


def _first_records(source: SourceFile) -> Iterable[Record]:
    """Notes that merely quote a record are text, so a file must begin like a log."""
    if source.head.lstrip().startswith(b"{") or source.path.suffix.lower() == ".jsonl":
        for number, line in islice(source.lines(), _FIRST_LINES):
            if record := parse(line, f"line {number}"):
                yield record
