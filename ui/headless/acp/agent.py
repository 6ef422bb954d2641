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
from reprise.actors.protocol.gateway import CloseSession, DeleteSession, Leave, Open
from reprise.actors.protocol.store import FindSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.settings.paths import Home
from reprise.ui.headless.acp import controls, jsonrpc, params, slash
from reprise.ui.headless.acp.jsonrpc import Fault, Json, Method, Peer
from reprise.ui.headless.acp.narrator import Narrator, timestamp
from reprise.ui.headless.acp.prompts import prompt_of
from reprise.ui.headless.acp.replay import replay
from reprise.ui.headless.acp.servers import add_servers
from reprise.ui.headless.acp.session import Editor, Session
from reprise.ui.headless.acp.turns import Turns
from reprise.ui.headless.serving.bridge import Bridge
from reprise.ui.headless.serving.session_settings import SessionConfig, existing_folder
from reprise.ui.headless.serving.wire import first_problem, read_values
from reprise.ui.headless.start import NO_MODEL
from reprise.ui.output import say, workspace
from reprise.ui.session.options import Options

P = TypeVar("P", bound=params.Params)

PROTOCOL_VERSION = 1
_PAGE_SESSIONS = 100
_CODES = {"missing": jsonrpc.NOT_FOUND, "invalid": jsonrpc.INVALID_PARAMS}
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": False},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}


class _Open(NamedTuple):
    session: Session
    turns: Turns


class Agent:
    def __init__(self, home: Home, options: Options, bridge: Bridge) -> None:
        self._home = home
        self._options = options
        self._bridge = bridge
        self._editor = Editor(Peer(bridge.output))
        self._open: dict[str, _Open] = {}
        self._opening = trio.StrictFIFOLock()
        self._warnings: defaultdict[str, list[str]] = defaultdict(list)  # heard while opening
        bridge.listener = self._heard

    async def run(self) -> None:
        methods = {
            "initialize": _method(params.Initialize, self._initialize),
            "session/new": _method(params.NewSession, self._new),
            "session/load": _method(params.OpenSession, lambda it: self._resume(it, replays=True)),
            "session/resume": _method(params.OpenSession, self._resume),
            "session/list": _method(params.ListSessions, self._list),
            "session/close": _method(params.OfSession, self._close),
            "session/delete": _method(params.OfSession, self._delete),
            "session/prompt": _method(params.Prompt, self._prompt),
            "session/cancel": _method(params.OfSession, self._cancel),
            "session/set_mode": _method(params.SetMode, self._set_mode),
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
            "authMethods": [],
        }

    async def _new(self, request: params.NewSession) -> Json:
        config, warnings = self._configure(_folder(request.cwd), request.mcp_servers or ())
        if not config.startup.has_model:  # a saved session may have a provider of its own
            raise Fault(jsonrpc.AUTH_REQUIRED, f"{NO_MODEL}; or run `reprise` to connect one")
        view = await self._bridge.call(Open(how="new", setup=config.setup()))
        session = Session(self._bridge, self._editor, view, config)
        return {"sessionId": session.id, **await self._admit(session, warnings)}

    async def _resume(self, request: params.OpenSession, replays: bool = False) -> Json:
        cwd, bridge = _folder(request.cwd), self._bridge
        async with self._opening:
            if request.session_id in self._open and bridge.relay.view(request.session_id):
                return await self._resume_again(request, replays)
            info = (await bridge.call(FindSession(reference=request.session_id, exact=True))).info
            folder = workspace(info.folder) if await trio.Path(info.folder).is_dir() else cwd
            config, warnings = self._configure(folder, request.mcp_servers or ())
            if folder != cwd:
                warnings.append(f"This conversation belongs to {folder}, and goes on there.")
            setup = config.setup()
            view = await bridge.call(
                Open(how="existing", reference=info.id, setup=setup, view_if_locked=True)
            )
            session = Session(bridge, self._editor, view, config)
            try:
                if replays:
                    await replay(session, view.tip)
            except Refused:
                await bridge.call(Leave(session=info.id))
                raise
            return await self._admit(session, warnings)

    async def _resume_again(self, request: params.OpenSession, replays: bool) -> Json:
        session = self._open[request.session_id].session
        if session.view.holder is None:
            session.config.startup.reload()
            for warning in add_servers(session.config, request.mcp_servers or ()):
                session.notice(warning, "warning")
            await session.config.choose(self._bridge, session.id, {})
        await self._bridge.relay.caught_up()
        if replays:
            session.narrator = Narrator(
                session.narrator.folder, has_notices=self._editor.has_notices
            )
            await replay(session, session.view.tip)
        session.commands = []
        self._bridge.nursery.start_soon(slash.offer, session)
        return _controls(session)

    def _configure(
        self, folder: str, given: Sequence[params.McpServer]
    ) -> tuple[SessionConfig, list[str]]:
        config = SessionConfig(self._home, self._options, folder)
        return config, [*config.startup.warnings, *add_servers(config, given)]

    async def _admit(self, session: Session, warnings: list[str]) -> Json:
        """What it starts runs after the response, before which the editor knows no such session."""
        bridge, view = self._bridge, session.view
        await session.hold_notices()
        await session.config.prepare(bridge, session.id)
        # All that the response leaves out then comes as a change: cards, the plan, the holder.
        state = State(model=view.state.model, mode=view.state.mode)
        info = replace(view.info, title="")
        since = Snapshot(info=info, tip=view.tip, state=state)
        bridge.relay.follow(session.id, since)
        self._open[session.id] = _Open(session, Turns(session))

        def warn() -> None:
            for warning in (*warnings, *self._warnings.pop(session.id, ())):
                session.notice(warning, "warning")

        bridge.relay.then(warn)
        bridge.nursery.start_soon(slash.offer, session)
        bridge.nursery.start_soon(_offer_models, bridge, session)
        return _controls(session)

    async def _list(self, request: params.ListSessions) -> Json:
        folder = None if request.cwd is None else workspace(_absolute(request.cwd))
        offset = int(request.cursor or 0)
        page = await self._bridge.call(
            ListSessions(folder=folder, offset=offset, limit=_PAGE_SESSIONS)
        )
        sessions = [
            {
                "sessionId": info.id,
                "cwd": request.cwd or info.folder,  # as the editor spells it, links and all
                "title": info.title or info.gist or None,
                "updatedAt": timestamp(info.updated),
            }
            for info in (listed.info for listed in page.sessions)
        ]
        seen = offset + len(sessions)
        return {"sessions": sessions} | ({"nextCursor": str(seen)} if seen < page.total else {})

    async def _close(self, request: params.OfSession) -> Json:
        session, turns = self._get(request)
        await turns.cancel()
        await self._bridge.relay.caught_up()
        self._open.pop(session.id, None)
        session.withdraw_questions()
        await self._bridge.call(CloseSession(session=session.id))
        return {}

    async def _delete(self, request: params.OfSession) -> Json:
        opened = self._open.get(request.session_id)
        if opened and opened.session.view.holder is None:
            await self._close(request)
        try:
            await self._bridge.call(DeleteSession(session=request.session_id))
        except Refused as refusal:
            if refusal.code != "missing":
                raise
        return {}

    async def _prompt(self, request: params.Prompt) -> Json:
        session, turns = self._get(request)
        prompt = prompt_of(request.prompt, session.narrator.folder)
        return await turns.prompt(prompt)

    async def _cancel(self, request: params.OfSession) -> Json:
        await self._get(request).turns.cancel()
        return {}

    async def _set_mode(self, request: params.SetMode) -> Json:
        await self._choose(self._get(request).session, "mode", request.mode_id)
        return {}

    async def _set_option(self, request: params.SetOption) -> Json:
        session = self._get(request).session
        await self._choose(session, request.config_id, request.value)
        return {"configOptions": session.options()}

    async def _choose(self, session: Session, option: str, value: str) -> None:
        bridge, config = self._bridge, session.config
        if option == "mode" and (mode := next((m for m in controls.MODES if m == value), None)):
            await config.choose_mode(bridge, session.id, mode)
        elif option == "thinking" and value in controls.LEVELS:
            level = None if value == "default" else value
            await config.choose(bridge, session.id, {"thinking": level})
        elif option == "model":
            await config.choose_model(bridge, session.id, value)
        else:
            raise Refused("invalid", f"{option[:100]} cannot be {value[:100]!r}")
        await bridge.relay.caught_up()
        session.review_options()

    def _get(self, request: params.OfSession) -> _Open:
        if request.session_id not in self._open:
            raise Refused("missing", f"{request.session_id[:200]} is not open; load or resume it")
        return self._open[request.session_id]

    def _heard(self, session: str | None, event: Message, before: Snapshot | None) -> None:
        if session is not None and before is not None:
            if session in self._open:
                self._open[session].session.heard(event, before)
        elif isinstance(event, Warned) and session is not None:
            self._warnings[session].append(event.text)
        elif isinstance(event, Warned):
            say(event.text)


def _method(kind: type[P], run: Callable[[P], Awaitable[Json]]) -> Method:
    async def method(given: Any) -> Json:
        try:
            return await run(kind.model_validate(given))
        except ValidationError as error:
            raise Fault(jsonrpc.INVALID_PARAMS, first_problem(error)) from None
        except Refused as refusal:
            code = _CODES.get(refusal.code, jsonrpc.INTERNAL_ERROR)
            raise Fault(code, refusal.text, {"reason": refusal.code}) from None

    return method


def _controls(session: Session) -> Json:
    return {"modes": controls.modes(session.view.state.mode), "configOptions": session.options()}


async def _offer_models(bridge: Bridge, session: Session) -> None:
    session.models = await session.config.models(bridge)
    session.review_options()


def _absolute(cwd: str) -> str:
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise Refused("invalid", "cwd must be an absolute path")
    return cwd


def _folder(cwd: str) -> str:
    return existing_folder(_absolute(cwd))
