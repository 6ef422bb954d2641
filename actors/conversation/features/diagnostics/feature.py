"""Telling the model of the errors that its edits bring in."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.diagnostics import known_servers
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.protocol.entries import Note, Reminder
from reprise.actors.protocol.files import FileChange
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.lines import open_regular
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.base import Tool
from reprise.actors.tools.paths import looking, place_of

if TYPE_CHECKING:
    from reprise.actors.conversation.features.diagnostics.runner import ServerRunner
    from reprise.actors.protocol.lsp import NewError
    from reprise.actors.syntax.errors import Problem

TOPIC = "diagnostics"

_MAX_TOLD = 20
_MAX_READ_FILES = 8
_MAX_FILE_BYTES = 1 << 20
_LAST_WAITS = 5  # times `wait_s`, where the work ends with the turn
_POLL_S = 0.25


class DiagnosticsFeature(Feature):
    """Runs the user's language servers in a trusted folder, each from its first use.

    A step waits only briefly for them, and what comes later is told before a later step, or in a
    note once the turn has ended. A script or a subagent has no later turn, so it waits longer for
    its last edits. The file tools leave syntax errors to this feature where there is a server, and
    it looks for them itself if the server is late.
    """

    def __init__(self, services: Services) -> None:
        self._services = services
        self._servers: dict[str, ServerRunner] = {}
        self._started_under: object = None
        self._edited: dict[str, bytes] = {}  # in this step, with what each held before
        self._read: dict[str, None] = {}  # the newest last
        self._told_ahead: dict[str, bytes] = {}  # those whose syntax error a server has yet to see
        self._is_following = False
        services.is_diagnosed = self._checks

    def tools(self) -> Sequence[Tool[Any]]:
        services = self._services
        names = set(self._extensions().values())
        if not any(self._launch(name, services.folder) for name in names):
            return ()
        from reprise.actors.conversation.features.diagnostics.tool import symbol_tool

        return [symbol_tool(services, self._server_for)]

    def configure(self) -> None:
        """New settings also give a server that was given up another try."""
        self._servers = {name: one for name, one in self._servers.items() if not one.failure}
        self.state_changed()
        for name in known_servers.unused(self._services.settings.diagnostics):
            self._services.warn_once(
                f"diagnostics.servers.{name} is not used: it names no known language, and gives "
                "no extensions"
            )

    def state_changed(self) -> None:
        if self._servers and self._started_under != self._conditions():
            while self._servers:
                self._servers.popitem()[1].stop()

    def _checks(self, path: Path) -> bool:
        name = self._name_for(path)
        if server := self._servers.get(name):
            return not server.failure
        return bool(name and self._launch(name, path.parent))

    async def before_write(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        removed = [one.before for one in changes if one.after.kind == "absent"]
        for change in changes:
            if self._checks(path := Path(change.path)) and self._server_for(path):
                is_moved = change.before.kind == "absent" and len(removed) == 1
                before = blobs.get((removed[0] if is_moved else change.before).blob or "", b"")
                if len(before) <= _MAX_FILE_BYTES and not change.before.is_uncopied:
                    self._edited.setdefault(change.path, before)

    async def after_tool(self, call: ToolCall, action: Action, result: ToolResult) -> None:
        if call.name == "read_file" and result.status == "ok":
            for path in action.paths:
                self._read.pop(path, None)
                self._read[path] = None

    async def before_step(self) -> None:
        await self._tell()

    async def before_end(self) -> Literal["go_on"] | None:
        services = self._services
        if await self._tell():
            return "go_on"
        if services.capabilities.one_prompt or services.delegation is not None:
            until = trio.current_time() + _LAST_WAITS * services.settings.diagnostics.wait_s
            while self._unchecked() and trio.current_time() < until:
                await trio.sleep(_POLL_S)
                if await self._tell():
                    return "go_on"
        return None

    def turn_ended(self) -> None:
        if self._unchecked() and not self._is_following:
            self._is_following = True
            self._services.nursery.start_soon(self._follow)

    async def stop(self, why: str) -> None:
        folder = self._services.folder
        if names := ", ".join(place_of(Path(one), folder).name for one in self._unchecked()):
            text = f"the language server had not finished checking {one_line(names, 300)}"
            self._services.publisher.warn(text)

    def _unchecked(self) -> list[str]:
        return [path for one in self._servers.values() if not one.failure for path in one.unchecked]

    async def _follow(self) -> None:
        """Tell of the errors that come between turns. They start no turn."""
        services = self._services
        while self._unchecked() and services.turn_lock.closing is None:
            if services.turn_lock.holder is None and (text := await self._report()):
                services.inbox.add(InboxItem(body=Note(text=text)))
                if services.turn_lock.holder is None:
                    services.inbox.deliver_notices()
                if not services.capabilities.shows_notes:
                    services.publisher.warn(text)
            await trio.sleep(_POLL_S)
        self._is_following = False

    def _conditions(self) -> object:
        services, settings = self._services, self._services.settings
        chosen = settings.diagnostics, settings.sandbox, settings.trusted_folders
        return services.folder, services.is_sandboxed, chosen

    def _extensions(self) -> dict[str, str]:
        settings = self._services.settings
        is_on = settings.diagnostics.enabled and settings.trusted_folders
        return (
            known_servers.extensions(settings.diagnostics)
            if is_on and self._services.is_trusted
            else {}
        )

    def _name_for(self, path: Path) -> str:
        """The name of the server that the file would go to, if any."""
        name = self._extensions().get(path.suffix.lower(), "")
        is_ours = name and path.is_relative_to(os.path.realpath(self._services.folder))
        return name if is_ours and not is_credential(path) else ""

    def _launch(self, name: str, folder: Path) -> known_servers.Launch | None:
        services = self._services
        return known_servers.launch(
            name, folder, services.settings.diagnostics, services.environment
        )

    def _server_for(self, path: Path) -> "ServerRunner | None":
        from reprise.actors.conversation.features.diagnostics.runner import ServerRunner

        self.state_changed()
        name = self._name_for(path)
        if name and name not in self._servers and (launch := self._launch(name, path.parent)):
            self._started_under = self._conditions()
            self._servers[name] = ServerRunner(self._services, name, launch)
        return self._servers.get(name)

    async def _tell(self) -> bool:
        """Returns whether there was anything to tell."""
        if text := await self._report():
            self._services.journal.append(Reminder(topic=TOPIC, text=enclosed(text)))
        return bool(text)

    async def _report(self) -> str:
        """The errors that have not been told yet, or nothing."""
        if not self._servers and not self._edited:
            return ""
        services, edited, self._edited = self._services, self._edited, {}
        errors: list[NewError] = []

        async def ask(name: str, server: "ServerRunner") -> None:
            own = {path: old for path, old in edited.items() if self._name_for(Path(path)) == name}
            read = (one for one in reversed(self._read) if self._name_for(Path(one)) == name)
            if own:
                server.note_edits(own, services.settings.diagnostics.wait_s)
            recent = list(islice(read, _MAX_READ_FILES)) if own else []
            errors.extend(await server.new_errors(recent))
            for path in () if server.unchecked else own:
                del edited[path]

        async with trio.open_nursery() as nursery:
            for name, server in self._servers.items():
                nursery.start_soon(ask, name, server)
        # A server's errors from the line of a syntax error on are its own account of that.
        told = await _syntax_errors(self._told_ahead if errors else {})
        found = [
            (one.path, f"{one.line}:{one.column}: {one.message}")
            for one in errors
            if one.path not in told or one.line < told[one.path].line
        ]
        if not any(server.unchecked for server in self._servers.values()):
            self._told_ahead.clear()
        for path, problem in (await _syntax_errors(edited)).items():
            self._told_ahead[path] = edited[path]
            found.append((path, f"{problem.line}: syntax error: {problem.text}"))
        if not found:
            return ""
        rows = [f"{place_of(Path(path), services.folder).name}:{what}" for path, what in found]
        if len(rows) > _MAX_TOLD:
            rows[_MAX_TOLD:] = [f"… and {len(rows) - _MAX_TOLD:,} more"]
        return services.mask.text("\n".join(["Your edits have brought in these errors:", *rows]))


async def _syntax_errors(edited: Mapping[str, bytes]) -> dict[str, "Problem"]:
    def find() -> Iterator[tuple[str, "Problem"]]:
        from reprise.actors.syntax.errors import new_error

        for path, before in edited.items():
            with suppress(OSError), open_regular(path) as file:
                if problem := new_error(Path(path), before, file.read(_MAX_FILE_BYTES + 1)):
                    yield path, problem

    return await looking(lambda: dict(find())) if edited else {}
