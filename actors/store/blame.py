"""Tracing the lines of a file to the turns that wrote them, through the index of changed paths."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.protocol.blame import Blame, ReadBlame
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import (
    FileChange,
    FileChanges,
    Rename,
    Restore,
    Step,
    blobs_in,
    escape_path,
)
from reprise.actors.protocol.renames import renamed, with_renames
from reprise.actors.settings.paths import repository_root
from reprise.actors.store import branches, folders, projects
from reprise.actors.store.authorship import Authorship, Writer
from reprise.actors.store.origins import Origins
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import plain_lines

# Git writes these files, but the shell opens them.
_SHOW = re.compile(r"\bgit\s(?:[^;&|\n]*\s)?(?:show|cat-file)\s[^;&|\n>]*>\s*([^\s;&|]+)")
# For steps whose writer was not traced: the commands with which git writes text that it had.
_CHECKOUT = re.compile(
    r"""\bgit (?:\s+-[Cc]\s+\S+ | \s+--\S+)* \s+ (?:
        (?:checkout|switch) (?! (?:\s+-q)? \s+-[bBcC]\s+[^\s;&|]+ \s*(?:[;&|\n]|$))  # a new branch
      | reset [^;&|\n]* --(?:hard|merge|keep)
      | (?:show|cat-file) (?=[^;&|\n]*>)
      | stash (?!\s+(?:list|show|drop))
      | restore | revert | merge | pull | rebase | cherry-pick | clone | submodule
    ) (?![\w-]) [^;&|\n]*""",
    re.VERBOSE,
)
_ENTRY = "SELECT seq, id, parent, at, body FROM entries"

Read = Callable[[str], bytes | None]


@dataclass(frozen=True)
class _Record:
    seq: int
    body: FileChanges | Restore  # without its steps, which may be thousands
    steps: list[Step]  # those that concern the file


def read_blame(sql: sqlite3.Connection, query: ReadBlame) -> Blame:
    path, present = query.path, blob_key(query.data)

    def read(key: str) -> bytes | None:
        row = sql.execute("SELECT data FROM blobs WHERE key = ?", (key,)).fetchone()
        return query.data if key == present else bytes(row[0]) if row else None

    twins = _in_other_folders(sql, path)
    records, names = _history(sql, {path, *twins}, read)
    edits = (step for record in records for step in record.steps if isinstance(step, FileChange))
    oldest = next((step.before.blob for step in edits), present)
    if former := set(_former_names(sql, {present, oldest})) - names:
        twins |= former
        records, names = _history(sql, {path, *twins}, read)

    origins = Origins(sql)
    authorship = Authorship(
        lambda key: _compared_lines(read(key) or b""), origins.prompt_of, origins.stands, twins
    )
    for record in records:
        for step in record.steps:
            writer = _writer(origins, record, step)
            if isinstance(step, FileChange):
                authorship.change(step, writer)
            else:
                moves = ((name, renamed(name, step)) for name in names)
                authorship.move({old: new for old, new in moves if old != new}, writer)
    authors = authorship.authors(path, present)
    found = {author: origins.origin(author) for author in dict.fromkeys(authors) if author}
    turns = list(dict.fromkeys(filter(None, found.values())))
    places = {author: turns.index(origin) for author, origin in found.items() if origin}
    return Blame(origins=tuple(turns), lines=tuple(places.get(one or 0) for one in authors))


def _compared_lines(data: bytes) -> list[str]:
    """The guess at a code page can differ between versions, so only wide encodings are decoded."""
    text = decode(data) if b"\0" in data else data.decode("utf-8-sig", "surrogateescape")
    return plain_lines(text or "")


def _history(
    sql: sqlite3.Connection, paths: Collection[str], read: Read
) -> tuple[list[_Record], set[str]]:
    """What changed these paths, oldest first, and all the names that their files have had."""
    names, seq = set(paths), 1 << 62
    records: list[_Record] = []
    while True:
        wanted = {escape_path(str(one)) for name in names for one in (name, *Path(name).parents)}
        row = sql.execute(
            f"{_ENTRY} WHERE seq = (SELECT max((SELECT max(entry) FROM changed_paths"
            " WHERE path = value AND entry < ?)) FROM json_each(?))",
            (seq, json.dumps(list(wanted))),
        ).fetchone()
        if row is None:
            return records[::-1], names
        seq, body = row[0], branches.parse(*row[1:]).body
        assert isinstance(body, FileChanges | Restore)
        if isinstance(body, FileChanges) and body.by == "restore":
            continue  # its `Restore` says the same
        steps: list[Step] = []
        for step in reversed(with_renames(body.changes, read)):
            if isinstance(step, Rename):
                moves = [(name, renamed(name, step.inverted())) for name in names]
                names.update(old for _, old in moves)
                if any(renamed(name, step) != name for name in names):
                    steps.append(step)
            elif step.path in names and all(_is_saved(sql, key) for key in blobs_in([step])):
                steps.append(step)
        records.append(_Record(seq, body.model_copy(update={"changes": ()}), steps[::-1]))


def _is_saved(sql: sqlite3.Connection, key: str) -> bool:
    """A version is not, if someone overwrote it before it could be copied."""
    return sql.execute("SELECT 1 FROM blobs WHERE key = ?", (key,)).fetchone() is not None


def _writer(origins: Origins, record: _Record, step: Step) -> Writer:
    if isinstance(record.body, Restore):
        return Writer(record.seq, is_restore=True)
    if record.body.by != "command":
        return Writer(origins.in_conversation(record.seq), is_author=record.body.by == "tool")
    entry, command = origins.call(record.seq, record.body.call)
    name = os.path.basename(step.path)
    if isinstance(step, FileChange) and step.by_git is not None:
        by_git = step.by_git or any(name in target for target in _SHOW.findall(command))
        return Writer(entry, is_author=not by_git, puts_back=by_git)
    rest, checkouts = _CHECKOUT.subn("", command)
    is_author = not checkouts or name in rest
    return Writer(entry, is_author=is_author, puts_back=bool(checkouts))


def _in_other_folders(sql: sqlite3.Connection, path: str) -> set[str]:
    """The file's paths before a folder above it was moved, and in the repository's worktrees."""
    file, found = Path(path), set[str]()
    top, root = repository_root(file.parent), projects.repository_of(str(file.parent))
    query = "SELECT folder FROM projects WHERE root = ?"
    checkouts = [Path(one) for (one,) in sql.execute(query, (escape_path(root or ""),))]
    for above in file.parents:
        query = "SELECT path FROM folders WHERE identity = ?"
        others = [Path(one) for (one,) in sql.execute(query, (folders.identity(str(above)),))]
        if above.is_relative_to(top):
            inside = str(above).removeprefix(str(top))
            others += (
                one
                for one in checkouts
                if str(one).endswith(inside) and (not one.is_dir() or repository_root(one) != top)
            )
        found.update(str(other / file.relative_to(above)) for other in others)
    return found - {path}


def _former_names(sql: sqlite3.Connection, blobs: Collection[str | None]) -> Iterator[str]:
    """The paths that had these very bytes and are gone, as after a rename by the user."""
    for blob in set(blobs) - {None, blob_key(b"")}:
        query = f"{_ENTRY} WHERE seq IN (SELECT entry FROM blob_uses WHERE blob = ?)"
        for row in sql.execute(f"{query} AND kind = 'file_changes'", (blob,)).fetchall():
            body = branches.parse(*row[1:]).body
            assert isinstance(body, FileChanges)
            for step in body.changes:
                is_same = isinstance(step, FileChange) and step.after.blob == blob
                if is_same and not os.path.lexists(step.path):
                    yield step.path
