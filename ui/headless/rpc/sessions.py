"""The sessions that an RPC client has open, and which of them its commands mean."""

import os
from dataclasses import replace

from reprise.actors.protocol.events import State
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.ui.client import events
from reprise.ui.client.commands import OnSession
from reprise.ui.client.values import Value
from reprise.ui.headless.rpc.outgoing import changes_of
from reprise.ui.headless.serving.front_end import StdioFrontEnd, existing_folder, prepare_recall
from reprise.ui.session.session import How, Session
from reprise.ui.session.startup import SessionSettings, Startup


class RpcSessions:
    def __init__(self, front_end: StdioFrontEnd, startup: Startup) -> None:
        self.client = front_end.client
        self.startup = startup
        self.current = ""
        self.due: list[Value] = []  # events of an opening, which follow the line with its view
        self._events = front_end.events

    def folder(self, given: str | None) -> str:
        start = self.startup.options.folder
        return start if given is None else existing_folder(os.path.join(start, given))

    def get(self, command: OnSession) -> Session:
        """The session that a command means, which must be open."""
        name = command.session or self.current
        if (session := self._events.following(name)) is None:
            raise Refused("missing", f"{name[:200]} is not open; `resume` opens it")
        return session

    async def find(self, reference: str | None) -> Snapshot:
        """Of any session: by its id, a start or end of that, or its name."""
        reference = self.current if reference is None else reference
        if session := self._events.following(reference):
            return session.view
        info = (await self.client.call(FindSession(reference=reference))).info
        session = self._events.following(info.id)
        return session.view if session else Snapshot(info=info, tip=info.tip)

    async def open(
        self,
        how: How,
        folder: str,
        reference: str = "",
        *,
        tip: str | None = None,
        name: str | None = None,
    ) -> Snapshot:
        """The folder's settings are read afresh for each session."""
        known = self.client.settings.get(reference) if how == "existing" else None
        settings = known or SessionSettings(
            Startup(self.startup.home, replace(self.startup.options, folder=folder))
        )
        moves = not self.current and self.startup.names_model
        session = await self.client.open(
            settings, how, reference, fork_tip=tip, name=name, moves=moves
        )
        if session.settings is not known:
            self.warn(session.id, settings.startup.warnings)
        return await self.switch_to(session)

    async def switch_to(self, session: Session) -> Snapshot:
        """Make a session that has just been opened the current one, and pass its events on."""
        self.current = session.id
        await prepare_recall(session)
        return self._follow(session)

    async def resume(self, info: SessionInfo) -> Snapshot:
        """In its own folder, and under that folder's settings."""
        if info.parent is None and (session := self._events.following(info.id)):
            self.current = info.id
            return session.view
        folder = info.folder if os.path.isdir(info.folder) else self.startup.options.folder
        return await self.open("existing", folder, info.id)

    async def watch(self, record: str) -> Snapshot:
        return self._follow(await self.client.follow(record))

    async def leave(self, session: Session) -> None:
        await session.leave()
        self._events.unfollow(session.id)

    def warn(self, session: str | None, warnings: tuple[str, ...]) -> None:
        self.due += [events.Warned(session=session, text=text) for text in warnings]

    def _follow(self, session: Session) -> Snapshot:
        view = session.view
        if self._events.following(session.id) is None:
            self._events.follow(session)
            self.due += changes_of(session.id, State(jobs=view.state.jobs), view.state)
        return view
