"""The actor of a language server. It runs one server once, and its owner starts another actor to
restart it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from reprise.actors.lsp import disk
from reprise.actors.lsp.connection import Connection, ServerFailed
from reprise.actors.lsp.documents import Documents
from reprise.actors.protocol import lsp
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.piped_process import PipedProcess, StreamTail, how_it_ended
from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import one_line

_ANSWER_WITHIN_S = 180.0
_LAST_OUTPUT_S = 0.2
_PULL = "textDocument/diagnostic"
# What a message of the wrong shape raises.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
        "definition": {"linkSupport": True},
        "references": {},
    },
}


class LanguageServerActor:
    """Checks edits in the background, one batch after another, so that no request has to wait for
    the server longer than it chose to. Nothing that the server started outlives the actor."""

    _connection: Connection
    _documents: Documents

    def __init__(self, boot: BootChild, nursery: trio.Nursery) -> None:
        self._boot = boot
        self._nursery = nursery
        self._folders: list[dict[str, str]] = []
        self._before: dict[str, bytes] = {}  # of the edits that are not yet being checked
        self._others: list[str] = []
        self._has_work = trio.Event()
        self._idle = trio.Event()  # also set when the server has failed
        self._failure = ""

    async def start(self, request: lsp.StartLanguageServer) -> None:
        self._nursery.start_soon(self._run, request)
        await self._until_idle()

    async def check(self, request: lsp.CheckEdits) -> lsp.NewErrors:
        wait_s = request.wait_s if self._idle.is_set() else 0  # one that is behind has had its wait
        if request.edits:
            self._before = {one.path: one.before for one in request.edits} | self._before
            self._queue(*request.others)
        with trio.move_on_after(wait_s):
            await self._until_idle()
        self._refuse_if_failed()
        if self._idle.is_set() and self._documents.is_outdated():
            self._queue()
        is_done = self._idle.is_set()
        errors = tuple(self._documents.take_new()) if is_done else ()
        return lsp.NewErrors(errors=errors, is_done=is_done)

    async def find(self, request: lsp.FindSymbol) -> lsp.Locations:
        self._queue(request.path)
        await self._until_idle()
        line = "".join((disk.read(request.path) or ())[request.line - 1 : request.line])
        character = len(line[: request.column - 1].encode("utf-16-le")) // 2
        params = {
            "textDocument": {"uri": Path(request.path).as_uri()},
            "position": {"line": request.line - 1, "character": character},
            "context": {"includeDeclaration": True},
        }
        method = "references" if request.references else "definition"
        try:
            found = await self._connection.request(f"textDocument/{method}", params) or []
            return lsp.Locations(
                found=tuple(map(_location, found if isinstance(found, list) else [found]))
            )
        except (ServerFailed, *_MALFORMED):
            raise Refused("invalid", "gave no answer that can be read") from None

    def _queue(self, *others: str) -> None:
        self._refuse_if_failed()
        self._others = [*others, *self._others]
        self._has_work.set()
        if self._idle.is_set():
            self._idle = trio.Event()

    async def _until_idle(self) -> None:
        await self._idle.wait()
        self._refuse_if_failed()

    def _refuse_if_failed(self) -> None:
        if self._failure:
            raise Refused("broken", self._failure)

    async def _run(self, request: lsp.StartLanguageServer) -> None:
        stderr = StreamTail()
        try:
            await self._serve(request, self._spawn(request), stderr)
        except* Exception as error:  # it may share a group with this actor's cancellation
            match first_cause(error):
                case OSError() as cause:
                    why = f"could not start: {cause.strerror}: {cause.filename}"
                case trio.TooSlowError():
                    why = f"did not answer in {_ANSWER_WITHIN_S:g} s"
                case (ServerFailed() | Refused()) as cause:
                    why = str(cause)
                case cause if isinstance(cause, _MALFORMED):
                    why = f"sent what cannot be read ({one_line(repr(cause), 100)})"
                case _:
                    raise
            said = one_line(stderr.text.strip().rpartition("\n")[2], 300)
            self._failure = f"{why}. It last said: {said}" if said else why
            self._idle.set()

    def _spawn(self, request: lsp.StartLanguageServer) -> PipedProcess:
        arguments, environment = list(request.command), unpack_environment(request.environment)
        run_folder = Path(self._boot.run_folder)
        if request.sandbox.enabled:
            from reprise.actors.sandbox import bounds, bubblewrap

            temporary = bounds.temporary_folder(run_folder, request.session)
            home, folder = Home(Path(self._boot.home)), Path(request.folder)
            within = bounds.find_bounds(request.sandbox, home, folder, temporary)
            # Nothing traces what a server writes, so the workspace is read-only for it.
            kept = (*within.kept, *(one for one in within.writable if one != within.temporary))
            arguments, environment = bubblewrap.enclose(
                replace(within, kept=kept), arguments, environment
            )
        return PipedProcess(
            arguments,
            folder=request.folder,
            environment=environment,
            run_folder=run_folder,
            session=request.session,
        )

    async def _serve(
        self, request: lsp.StartLanguageServer, process: PipedProcess, stderr: StreamTail
    ) -> None:
        self._connection = Connection(process, self._handle)
        self._documents = Documents(self._connection, request.folder)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stderr.follow, process.stderr)
                nursery.start_soon(self._connection.read)
                nursery.start_soon(self._connection.write)
                nursery.start_soon(self._work, request.folder)
                code = await process.exited()
                await trio.sleep(_LAST_OUTPUT_S)
                raise ServerFailed(how_it_ended(code))
        finally:
            await process.end()

    async def _work(self, folder: str) -> None:
        uri = Path(folder).as_uri()
        self._folders = [{"uri": uri, "name": os.path.basename(folder)}]
        # No process id is given, since a confined server would take its parent for dead.
        params = {"processId": None, "rootUri": uri, "workspaceFolders": self._folders}
        with trio.fail_after(_ANSWER_WITHIN_S):
            reply = await self._connection.request(
                "initialize", {**params, "capabilities": _CAPABILITIES}
            )
        self._documents.pulls = isinstance(reply["capabilities"].get("diagnosticProvider"), dict)
        self._connection.notify("initialized", {})
        while True:
            if not self._has_work.is_set():
                self._idle.set()
            await self._has_work.wait()
            before, others = self._before, self._others
            self._before, self._others, self._has_work = {}, [], trio.Event()
            with trio.fail_after(_ANSWER_WITHIN_S):
                await self._documents.check(before, others)

    def _handle(self, method: str, params: Any) -> object:
        match method:
            case "textDocument/publishDiagnostics":
                self._documents.take_pushed(params)
            case "client/registerCapability":
                self._documents.pulls |= any(
                    it["method"] == _PULL for it in params["registrations"]
                )
            case "workspace/configuration":
                return [None] * len(params["items"])
            case "workspace/workspaceFolders":
                return self._folders
            case "workspace/applyEdit":
                return {"applied": False}
        return None


def _location(found: dict[str, Any]) -> lsp.Location:
    where = found.get("targetSelectionRange") or found["range"]
    path = disk.path_of(found.get("targetUri") or found["uri"])
    return lsp.Location(path=path, line=where["start"]["line"] + 1)


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    processes.become_subreaper()
    async with trio.open_nursery() as nursery:
        server = LanguageServerActor(boot, nursery)
        await mailbox.serve(
            {
                lsp.StartLanguageServer: server.start,
                lsp.CheckEdits: server.check,
                lsp.FindSymbol: server.find,
            }
        )
