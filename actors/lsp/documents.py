"""The files that a language server has open, and the errors that edits bring into them.

To check edits, the server is first shown the files as they were before, and then as they are. So
whatever else changed them, be it a command, an undo or the user, is part of the first state.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from reprise.actors.lsp import disk, errors
from reprise.actors.lsp.connection import Connection
from reprise.actors.lsp.errors import Error
from reprise.actors.protocol.lsp import NewError
from reprise.actors.runtime.errors import Refused

_MAX_OPEN = 20
# A server that pushes errors does not say when it has finished, and may push nothing at all.
_FIRST_PUSH_S = 15.0
_NEXT_PUSH_S = 1.0  # or twice as long as this server has ever taken
_QUIET_S = 0.3
_LANGUAGES = {
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("cc", "cxx", "hh", "hpp"), "cpp"),
    "tsx": "typescriptreact",
    "jsx": "javascriptreact",
    "h": "c",
    "rs": "rust",
    "rb": "ruby",
    "cs": "csharp",
    "kt": "kotlin",
    "sh": "shellscript",
    "hs": "haskell",
    "ex": "elixir",
}


@dataclass
class _Document:
    path: str
    lines: list[str]
    version: int = 1
    pushed: list[Error] = field(default_factory=list)
    pulled: list[Error] = field(default_factory=list)
    is_pushed: bool = False  # since it last changed
    old: Sequence[Error] = ()
    old_lines: Sequence[str] = ()
    # The errors and lines from before the edits broke it. A syntax error hides other errors, and
    # they are not new when mending it shows them again.
    unbroken: tuple[Sequence[Error], Sequence[str]] | None = None
    told: set[Error] = field(default_factory=set)

    @property
    def name(self) -> dict[str, Any]:
        return {"uri": Path(self.path).as_uri()}

    @property
    def errors(self) -> list[Error]:
        return list(dict.fromkeys((*self.pulled, *self.pushed)))

    def untold(self) -> list[Error]:
        new = errors.brought_in(self.old, self.old_lines, self.errors, self.lines)
        breaking = set(self._breaking()) if new else set()
        return [one for one in new if one in breaking and one not in self.told]

    def take_as_old(self, owed: Sequence[Error], owed_lines: Sequence[str]) -> None:
        """From now on its errors are old, except those that the model has yet to be told of."""
        self.old = errors.brought_in(owed, owed_lines, self.errors, self.lines)
        self.old_lines, self.told = self.lines, set()
        if self.unbroken is None or not self._breaking():
            self.unbroken = self.old, self.lines

    def _breaking(self) -> list[Error]:
        known, lines = self.unbroken or ((), ())
        return errors.brought_in(known, lines, self.errors, self.lines)


class Documents:
    """Keeps a server's view of the workspace in step with the disk. Only one `check` may run at a
    time."""

    def __init__(self, connection: Connection, folder: str) -> None:
        self.pulls = False  # whether the server can be asked for a file's errors
        self._connection = connection
        self._folder = folder
        self._open: dict[str, _Document] = {}  # the most recently used last
        self._stamps: disk.Stamps | None = None
        self._pushed = trio.Event()
        self._slowest_push_s = 0.0

    def take_pushed(self, params: Mapping[str, Any]) -> None:
        document = self._open.get(disk.path_of(params["uri"]))
        if document and params.get("version") in (None, document.version):
            document.pushed = errors.parse(params["diagnostics"], document.lines)
            document.is_pushed = True
            self._pushed.set()

    def is_outdated(self) -> bool:
        """Whether there are errors to tell, but a file has changed since they were found."""
        documents = self._open.values()
        is_any = any(one.untold() for one in documents)
        return is_any and any(disk.read(one.path) != one.lines for one in documents)

    def take_new(self) -> Iterator[NewError]:
        """Each error once, the edited files' first. One that was pushed for an earlier text waits
        for the next push."""
        for path, document in reversed(self._open.items()):
            for one in document.untold():
                if one.source_line == "".join(document.lines[one.line : one.line + 1]):
                    document.told.add(one)
                    line, column = one.line + 1, one.column + 1
                    yield NewError(path=path, line=line, column=column, message=one.message)

    async def check(self, before: Mapping[str, bytes], others: Sequence[str]) -> None:
        """`before` has what each edited file held before, and `others` are to be open too."""
        paths = list(dict.fromkeys((*before, *others, *reversed(self._open))))[:_MAX_OPEN]
        stamps, now = await trio.to_thread.run_sync(
            lambda: (disk.stamps(self._folder), {path: disk.read(path) for path in paths})
        )
        changes = disk.changes(stamps if self._stamps is None else self._stamps, stamps)
        self._stamps = stamps
        edited = {path: changes.pop(path) for path in before if path in changes}
        untold = {path: (one.untold(), one.lines) for path, one in self._open.items()}
        then = {
            path: disk.lines_of(before[path]) if path in before else now[path] for path in paths
        }
        await self._show(then, changes)
        for path, one in self._open.items():
            one.take_as_old(*untold.get(path, ((), ())))
        await self._show(now, edited, saved=list(before))

    async def _show(
        self,
        files: Mapping[str, list[str] | None],
        changes: Mapping[str, int],
        saved: Sequence[str] = (),
    ) -> None:
        """Have exactly these files open, and wait for their errors if anything has changed."""
        notify = self._connection.notify
        wanted = {path: lines for path, lines in reversed(list(files.items())) if lines is not None}
        closed = self._open.keys() - wanted.keys()
        for path in closed:
            notify("textDocument/didClose", {"textDocument": self._open.pop(path).name})
        if changes:
            events = [{"uri": Path(path).as_uri(), "type": how} for path, how in changes.items()]
            notify("workspace/didChangeWatchedFiles", {"changes": events})
        changed = [self._open[path] for path, lines in wanted.items() if self._put(path, lines)]
        for document in (self._open[path] for path in saved if path in self._open):
            notify("textDocument/didSave", {"textDocument": document.name})
        if self._open and (changed or changes or closed):
            await self._wait_for_errors(changed)

    def _put(self, path: str, lines: list[str]) -> bool:
        """Returns whether this is news to the server."""
        known = self._open.pop(path, None)
        document = self._open[path] = known or _Document(path, lines)
        if known and known.lines == lines:
            return False
        text = "".join(f"{line}\n" for line in lines)
        document.lines, document.is_pushed = lines, False
        document.version += bool(known)
        named = {**document.name, "version": document.version}
        if known:
            change = {"textDocument": named, "contentChanges": [{"text": text}]}
            self._connection.notify("textDocument/didChange", change)
        else:
            suffix = os.path.splitext(path)[1][1:].lower()
            named |= {"languageId": _LANGUAGES.get(suffix, suffix), "text": text}
            self._connection.notify("textDocument/didOpen", {"textDocument": named})
        return True

    async def _wait_for_errors(self, changed: list[_Document]) -> None:
        request = self._connection.request
        if not self.pulls:
            # This is answered once the project is loaded, by when it may have offered pulling.
            last = next(reversed(self._open.values()))
            with suppress(Refused), trio.move_on_after(_FIRST_PUSH_S):
                start = {"line": 0, "character": 0}
                await request("textDocument/hover", {"textDocument": last.name, "position": start})
        if not self.pulls:
            await self._wait_for_pushes(changed)
            return
        for document in reversed(self._open.values()):
            with suppress(Refused):  # it does not take the file for one of the project's
                report = await request("textDocument/diagnostic", {"textDocument": document.name})
                document.pulled = errors.parse((report or {}).get("items") or (), document.lines)

    async def _wait_for_pushes(self, changed: list[_Document]) -> None:
        began, is_first = (
            trio.current_time(),
            any(one.version == 1 and one.lines for one in changed),
        )
        patience_s = max(_FIRST_PUSH_S if is_first else _NEXT_PUSH_S, 2 * self._slowest_push_s)
        while True:
            self._pushed = trio.Event()
            is_complete = all(one.is_pushed for one in changed)
            left_s = began + patience_s - trio.current_time()
            with trio.move_on_after(max(_QUIET_S if is_complete else left_s, 0)) as waiting:
                await self._pushed.wait()
            if waiting.cancelled_caught or left_s < 0:
                return
            if not is_complete:
                self._slowest_push_s = max(self._slowest_push_s, trio.current_time() - began)
