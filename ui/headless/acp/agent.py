"""The methods that an editor calls."""

import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import trio
from pydantic import ValidationError

from reprise.actors.protocol.events import State, Warned
from reprise.actors.protocol.gateway import CloseSession, DeleteSession
from reprise.actors.protocol.store import FindSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, first_problem
from reprise.actors.settings.paths import Home
from reprise.supervisor.launch import Launched
from reprise.ui.headless.acp import controls, jsonrpc, params, slash_commands
from reprise.ui.headless.acp.jsonrpc import Json, JsonRpcError, Method, Peer
from reprise.ui.headless.acp.prompts import add_servers, prompt_of
from reprise.ui.headless.acp.replay import replay
from reprise.ui.headless.acp.session import Editor, EditorSession
from reprise.ui.headless.acp.turns import PromptRunner
from reprise.ui.headless.acp.updates import UpdateBuilder, timestamp
from reprise.ui.headless.entry import NO_MODEL
from reprise.ui.headless.serving.front_end import StdioFrontEnd, existing_folder, prepare_recall
from reprise.ui.headless.serving.wire import read_values
from reprise.ui.output import say, workspace
from reprise.ui.session.commands.models import model_names
from reprise.ui.session.options import Options
from reprise.ui.session.startup import SessionSettings, Startup

P = TypeVar("P", bound=params.Params)

PROTOCOL_VERSION = 1
_PAGE_SESSIONS = 100
_CODES = {"missing": jsonrpc.NOT_FOUND, "invalid": jsonrpc.INVALID_PARAMS}
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}


_SIGN_IN = {
    "type": "terminal",
    "id": "login",
    "name": "Connect a model",
    "description": "Give an API key, name a server of your own, or choose the local model",
    "args": ["--login"],
}


class _Open(NamedTuple):
    opened: EditorSession
    turns: PromptRunner


class AcpAgent(StdioFrontEnd):
    def __init__(
        self, home: Home, options: Options, launched: Launched, nursery: trio.Nursery
    ) -> None:
        super().__init__(launched, nursery)
        self._home = home
        self._options = options
        self._editor = Editor(Peer(self.output))
        self._open: dict[str, _Open] = {}
        self._opening = trio.StrictFIFOLock()
        self._warnings: defaultdict[str, list[str]] = defaultdict(list)  # heard while opening

    async def run(self) -> None:
        methods = {
            "initialize": _method(params.Initialize, self._initialize),
            "session/new": _method(params.NewSession, self._new),
            "session/load": _method(
                params.ResumeSession, lambda it: self._resume(it, replays=True)
            ),
            "session/resume": _method(params.ResumeSession, self._resume),
            "session/list": _method(params.SessionQuery, self._list),
            "session/close": _method(params.OfSession, self._close),
            "session/delete": _method(params.OfSession, self._delete),
            "session/prompt": _method(params.SessionPrompt, self._prompt),
            "session/cancel": _method(params.OfSession, self._cancel),
            "session/set_mode": _method(params.SetSessionMode, self._set_mode),
            "session/set_config_option": _method(params.SetOption, self._set_option),
        }
        await self._editor.peer.serve(read_values(), methods, endless={"session/prompt"})

    async def _initialize(self, request: params.Initialize) -> Json:
        self._editor.has_forms = request.offers("elicitation", "form")
        self._editor.has_notices = request.offers("session", "notices")
        about = {"name": "reprise", "title": "Reprise", "version": version("reprise-agent")}
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentCapabilities": _CAPABILITIES,
            "agentInfo": about,
            "authMethods": [_SIGN_IN] if request.offers("auth", "terminal") else [],
        }

    async def _new(self, request: params.NewSession) -> Json:
        settings, warnings = self._configure(_folder(request.cwd), request.mcp_servers or ())
        if not settings.startup.has_model:  # a saved session may have a provider of its own
            raise JsonRpcError(
                jsonrpc.AUTH_REQUIRED, f"{NO_MODEL}; or run `reprise` to connect one"
            )
        opened = EditorSession(self, self._editor, await self.client.open(settings, "new"))
        return {"sessionId": opened.id, **await self._admit(opened, warnings)}

    async def _resume(self, request: params.ResumeSession, replays: bool = False) -> Json:
        cwd, reference = _folder(request.cwd), request.session_id
        async with self._opening:
            if reference in self._open and self.events.following(reference):
                return await self._resume_again(request, replays)
            info = (await self.client.call(FindSession(reference=reference, exact=True))).info
            folder = workspace(info.folder) if await trio.Path(info.folder).is_dir() else cwd
            settings, warnings = self._configure(folder, request.mcp_servers or ())
            if folder != cwd:
                warnings.append(f"This conversation belongs to {folder}, and goes on there.")
            self.client.settings.pop(info.id, None)  # the editor brings its servers each time
            session = await self.client.open(settings, "existing", info.id)
            opened = EditorSession(self, self._editor, session)
            try:
                if replays:
                    await replay(opened)
            except Refused:
                await session.leave()
                raise
            return await self._admit(opened, warnings)

    async def _resume_again(self, request: params.ResumeSession, replays: bool) -> Json:
        opened = self._open[request.session_id].opened
        if opened.view.holder is None:
            opened.session.settings.reload()
            for warning in add_servers(opened.session.settings, request.mcp_servers or ()):
                opened.notice(warning, "warning")
            await opened.session.choose()
        await self.events.caught_up()
        if replays:
            has_notices = self._editor.has_notices
            opened.updates = UpdateBuilder(opened.updates.folder, has_notices=has_notices)
            await replay(opened)
        opened.commands = []
        self.nursery.start_soon(slash_commands.announce, opened)
        return _controls(opened)

    def _configure(
        self, folder: str, given: Sequence[params.EditorMcpServer]
    ) -> tuple[SessionSettings, list[str]]:
        settings = SessionSettings(Startup(self._home, replace(self._options, folder=folder)))
        return settings, [*settings.startup.warnings, *add_servers(settings, given)]

    async def _admit(self, opened: EditorSession, warnings: list[str]) -> Json:
        """What it starts runs after the response, before which the editor knows no such session."""
        await opened.session.find_modes()
        view = opened.view
        await opened.hold_notices()
        await prepare_recall(opened.session)
        # All that the response leaves out then comes as a change: cards, the plan, the holder.
        state = State(model=view.state.model, mode=view.state.mode)
        since = Snapshot(info=replace(view.info, title=""), tip=view.tip, state=state)
        self.events.follow(opened.session, since)
        self._open[opened.id] = _Open(opened, PromptRunner(opened))

        def warn() -> None:
            for warning in (*warnings, *self._warnings.pop(opened.id, ())):
                opened.notice(warning, "warning")

        self.events.then(warn)
        self.nursery.start_soon(slash_commands.announce, opened)
        self.nursery.start_soon(_offer_models, opened)
        return _controls(opened)

    async def _list(self, request: params.SessionQuery) -> Json:
        folder = None if request.cwd is None else workspace(_absolute(request.cwd))
        offset = int(request.cursor or 0)
        page = await self.client.call(
            ListSessions(folder=folder, offset=offset, limit=_PAGE_SESSIONS)
        )
        sessions = [
            {
                "sessionId": info.id,
                "cwd": request.cwd or info.folder,  # as the editor spells it, links and all
                "title": info.title or info.gist or None,
                "updatedAt": timestamp(info.updated),
                "_meta": {"reprise": {"status": status.phase, "waitingUntil": status.until}},
            }
            for info, status in ((listed.info, listed.status) for listed in page.sessions)
        ]
        seen = offset + len(sessions)
        return {"sessions": sessions} | ({"nextCursor": str(seen)} if seen < page.total else {})

    async def _close(self, request: params.OfSession) -> Json:
        opened, turns = self._get(request)
        await turns.cancel()
        await self.events.caught_up()
        self._open.pop(opened.id, None)
        opened.withdraw_questions()
        await self.client.call(CloseSession(session=opened.id))
        return {}

    async def _delete(self, request: params.OfSession) -> Json:
        found = self._open.get(request.session_id)
        if found and found.opened.view.holder is None:
            await self._close(request)
        try:
            await self.client.call(DeleteSession(session=request.session_id))
        except Refused as refusal:
            if refusal.code != "missing":
                raise
        return {}

    async def _prompt(self, request: params.SessionPrompt) -> Json:
        opened, turns = self._get(request)
        prompt = prompt_of(request.prompt, opened.updates.folder)
        return await turns.prompt(prompt)

    async def _cancel(self, request: params.OfSession) -> Json:
        await self._get(request).turns.cancel()
        return {}

    async def _set_mode(self, request: params.SetSessionMode) -> Json:
        await self._choose(self._get(request).opened, "mode", request.mode_id)
        return {}

    async def _set_option(self, request: params.SetOption) -> Json:
        opened = self._get(request).opened
        await self._choose(opened, request.config_id, request.value)
        return {"configOptions": opened.options()}

    async def _choose(self, opened: EditorSession, option: str, value: str) -> None:
        if option == "mode" and (mode := next((m for m in controls.MODES if m == value), None)):
            await opened.session.choose_mode(mode)
        elif option == "thinking":
            await opened.session.choose_thinking(value)
        elif option == "model":
            await opened.session.choose_model(value)
        else:
            raise Refused("invalid", f"{option[:100]} cannot be {value[:100]!r}")
        await self.events.caught_up()
        opened.review_options()

    def _get(self, request: params.OfSession) -> _Open:
        if request.session_id not in self._open:
            raise Refused("missing", f"{request.session_id[:200]} is not open; load or resume it")
        return self._open[request.session_id]

    def on_event(self, session: str | None, event: Message, before: Snapshot | None) -> None:
        if session is not None and before is not None:
            if session in self._open:
                self._open[session].opened.on_event(event, before)
        elif isinstance(event, Warned) and session is not None:
            self._warnings[session].append(event.text)
        elif isinstance(event, Warned):
            say(event.text)


def _method(kind: type[P], run: Callable[[P], Awaitable[Json]]) -> Method:
    async def method(given: Any) -> Json:
        try:
            return await run(kind.model_validate(given))
        except ValidationError as error:
            raise JsonRpcError(jsonrpc.INVALID_PARAMS, first_problem(error)) from None
        except Refused as refusal:
            code = _CODES.get(refusal.code, jsonrpc.INTERNAL_ERROR)
            raise JsonRpcError(code, refusal.text, {"reason": refusal.code}) from None

    return method


def _controls(opened: EditorSession) -> Json:
    modes = controls.modes(opened.view.state.mode, opened.session.modes)
    return {"modes": modes, "configOptions": opened.options()}


async def _offer_models(opened: EditorSession) -> None:
    opened.models = await model_names(opened.session)
    opened.review_options()


def _absolute(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise Refused("invalid", "cwd must be an absolute path")
    return cwd


def _folder(cwd: str) -> str:
    return existing_folder(_absolute(cwd))
