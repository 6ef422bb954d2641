"""The sessions that an RPC client has open, and which of them its commands mean."""

import os
from typing import Literal, TypeVar

from reprise.actors.protocol.events import State
from reprise.actors.protocol.gateway import Follow, Leave, Open
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.ui.client import events
from reprise.ui.client.commands import OnSession
from reprise.ui.client.values import Value
from reprise.ui.headless.rpc.outgoing import changes_of
from reprise.ui.headless.serving.bridge import Bridge
from reprise.ui.headless.serving.session_settings import SessionConfig, existing_folder
from reprise.ui.session.startup import Startup

R = TypeVar("R", bound=Message)

How = Literal["new", "latest", "existing", "chosen", "fork"]


class Sessions:
    def __init__(self, bridge: Bridge, startup: Startup) -> None:
        self.bridge = bridge
        self.startup = startup
        self.current = ""
        self.due: list[Value] = []  # events of an opening, which follow the line with its view
        self._configs: dict[str, SessionConfig] = {}

    def folder(self, given: str | None) -> str:
        start = self.startup.options.folder
        return start if given is None else existing_folder(os.path.join(start, given))

    def view(self, command: OnSession) -> Snapshot:
        """Of a session that must be open."""
        session = command.session or self.current
        if (view := self.bridge.relay.view(session)) is None:
            raise Refused("missing", f"{session[:200]} is not open; `resume` opens it")
        return view

    async def find(self, reference: str | None) -> Snapshot:
        """Of any session: by its id, a start or end of that, or its name."""
        reference = self.current if reference is None else reference
        if view := self.bridge.relay.view(reference):
            return view
        info = (await self.bridge.call(FindSession(reference=reference))).info
        return self.bridge.relay.view(info.id) or Snapshot(info=info, tip=info.tip)

    async def send(self, command: OnSession, request: Returns[R]) -> R:
        return await self.bridge.call(request, self.view(command).info.id)

    def config(self, command: OnSession) -> tuple[SessionConfig, str]:
        session = self.view(command).info.id
        if session not in self._configs:
            raise Refused("invalid", "a subagent keeps the settings that it started with")
        return self._configs[session], session

    async def open(
        self,
        how: How,
        folder: str,
        reference: str = "",
        *,
        tip: str | None = None,
        name: str | None = None,
    ) -> Snapshot:
        known = self._configs.get(reference) if how == "existing" else None
        config = known or SessionConfig(self.startup.home, self.startup.options, folder)
        request = Open(
            how=how,
            reference=reference,
            fork_tip=tip,
            name=name,
            setup=config.setup(moves=not self.current and self.startup.names_model),
            view_if_locked=True,
        )
        session = self.current = (await self.bridge.call(request)).info.id
        await config.prepare(self.bridge, session)
        if self._configs.setdefault(session, config) is not known:
            self.warn(session, config.startup.warnings)
        return self._follow(session)

    async def resume(self, info: SessionInfo) -> Snapshot:
        """In its own folder, and under that folder's settings."""
        if info.parent is None and (view := self.bridge.relay.view(info.id)):
            self.current = info.id
            return view
        folder = info.folder if os.path.isdir(info.folder) else self.startup.options.folder
        return await self.open("existing", folder, info.id)

    async def watch(self, record: str) -> Snapshot:
        if self.bridge.relay.view(record) is None:
            await self.bridge.call(Follow(session=record))
        return self._follow(record)

    async def leave(self, view: Snapshot) -> None:
        await self.bridge.call(Leave(session=view.info.id))
        self.bridge.relay.unfollow(view.info.id)

    def warn(self, session: str | None, warnings: tuple[str, ...]) -> None:
        self.due += [events.Warned(session=session, text=text) for text in warnings]

    def _follow(self, session: str) -> Snapshot:
        is_new = self.bridge.relay.view(session) is None
        view = self.bridge.relay.follow(session)
        if is_new:
            self.due += changes_of(session, State(jobs=view.state.jobs), view.state)
        return view
