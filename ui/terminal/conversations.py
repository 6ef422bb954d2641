"""The conversations of this terminal: which one is on screen, and what the others are doing."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Reconfigure
from reprise.actors.protocol.events import TurnEnded, Warned
from reprise.actors.protocol.gateway import Activity
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import Status
from reprise.actors.protocol.store import FindSession, ListSessions
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.ui.session.branch import branch_of
from reprise.ui.session.client import SessionClient
from reprise.ui.session.commands.results import TextResult
from reprise.ui.session.session import How, Session
from reprise.ui.session.startup import SessionSettings, Startup
from reprise.ui.terminal.conversation import ScreenServices, ScreenSession

_LOOK_EVERY_S = 5.0
_NEWEST_SESSIONS = 20


class ScreenSessions:
    """There is always a current one. Switches happen one at a time, and a conversation that
    leaves the screen goes on working."""

    def __init__(
        self,
        startup: Startup,
        client: SessionClient,
        services: ScreenServices,
        on_switch: Callable[[ScreenSession, ScreenSession], None],
        on_attention: Callable[[Activity], None],
        on_turn_end: Callable[[], None],
    ) -> None:
        """`on_switch` gets the old and the new one, once the new one is current. `on_attention`
        is called when a session begins to wait or ends a turn, and `on_turn_end` when the current
        one has ended a turn. None may block."""
        nothing_yet = Snapshot(info=SessionInfo("", startup.options.folder, 0, 0))
        self.current = ScreenSession(Session(client, nothing_yet), services)
        self.previous: str | None = None
        self.known: dict[str, ScreenSession] = {}  # subagents' records too, while they are read
        self.activity: dict[str, Activity] = {}
        self.switching = trio.StrictFIFOLock()
        self._on_switch = on_switch
        self._on_attention = on_attention
        self._on_turn_end = on_turn_end
        self._startup = startup
        # Whether the next saved session is the one that a model on the command line was meant for.
        self._flag_moves = startup.names_model and startup.options.how != "new"
        self._services = services
        self._client = client
        self._in_folder: dict[str, Status] = {}

    async def open(
        self, how: How, reference: str = "", fork_tip: str | None = None, name: str | None = None
    ) -> ScreenSession:
        """Open a session with the current one's choices, and put it on screen."""
        async with self.switching:
            folder = None
            if how == "existing" and reference not in self.known and self.known:
                info = (await self._client.call(FindSession(reference=reference))).info
                reference, folder = info.id, info.folder
            if how == "existing" and reference in self.known and not self.known[reference].view.tip:
                how = "chosen"  # it has no message, so the store has never heard of it
            settings = self._client.settings.get(self.current.id) or SessionSettings(self._startup)
            session = await self._client.open(
                settings.for_another(folder),
                how,
                reference,
                fork_tip=fork_tip,
                name=name,
                moves=self._flag_moves and how != "new",
            )
            self._flag_moves &= how == "new"
            return await self._switch_to(session)

    async def show_opened(self, command: Callable[[], Awaitable[TextResult]]) -> None:
        """Run a command that opens a session. What is typed meanwhile goes to that session."""
        async with self.switching:
            result = await command()
            assert result.opened is not None
            (await self._switch_to(result.opened)).notice(result.text)

    async def show(self, session: Session) -> ScreenSession:
        """Put a session that is already open on screen."""
        async with self.switching:
            return await self._switch_to(session)

    def of(self, session: Session) -> ScreenSession:
        if session.id not in self.known:
            self.known[session.id] = ScreenSession(session, self._services)
        return self.known[session.id]

    async def _switch_to(self, session: Session) -> ScreenSession:
        old, new = self.current, self.of(session)
        for warning in () if new.was_shown else session.settings.folder_warnings:
            new.notice(warning, "warning")
        new.was_shown = True
        with suppress(Refused):  # it is tried again, and reported, once it is on screen
            await new.catch_up()
        if new is not old:
            self.current = new
            if old.id in self.known:
                self.previous = old.id
            self._on_switch(old, new)
            if old.id:
                with suppress(Refused):
                    await old.session.leave()
        return new

    async def reconfigure(self, keep_choices: bool = False) -> None:
        """Give every conversation the settings as they are now. A new connection, which ends
        their choices, moves only the one on screen: the others keep their providers."""
        for session, settings in list(self._client.settings.items()):
            if not keep_choices:
                settings.choices = {}
            with suppress(Refused):  # one that is not running here gets them when it is opened
                settings.read_folder()
                moves = session == self.current.id and not (
                    keep_choices or self._startup.signed_out
                )
                await self._client.call(Reconfigure(setup=settings.setup(moves=moves)), session)

    def unsaved(self) -> list[SessionInfo]:
        views = (conversation.view for conversation in self.known.values())
        return [view.info for view in views if view.tip is None and view.info.parent is None]

    def others(self) -> list[Activity]:
        return [one for one in self.activity.values() if one.session != self.current.id]

    def other_statuses(self) -> list[Status]:
        """Of this terminal's other conversations, and of the folder's that it has not run."""
        found = self._in_folder | {session: one.status for session, one in self.activity.items()}
        return [one for session, one in found.items() if one and session != self.current.id]

    async def watch_folder(self) -> None:
        """Other terminals announce nothing here, so the store and the branch are read now and
        then."""
        branch = ""
        while True:
            await trio.sleep(_LOOK_EVERY_S)
            if branch != (branch := branch_of(self.current.view.info.folder)):
                self._services.redraw()
            with suppress(Refused):
                query = ListSessions(folder=self.current.view.info.folder, limit=_NEWEST_SESSIONS)
                before, page = self.other_statuses(), await self._client.call(query)
                self._in_folder = {one.info.id: one.status for one in page.sessions}
                if self.other_statuses() != before:
                    self._services.redraw()

    def forget(self, session: str) -> None:
        self.known.pop(session, None)
        self.activity.pop(session, None)
        self._client.forget(session)
        if self.previous == session:
            self.previous = None

    def on_event(self, session: str | None, event: Message) -> None:
        if isinstance(event, Activity):
            self._note(event)
        elif session is None and isinstance(event, Warned):
            self.current.notice(event.text, "warning")
        elif session is not None and (session in self.known or isinstance(event, Snapshot)):
            self.of(self._client.sessions[session]).on_event(event)
        if isinstance(event, TurnEnded) and session == self.current.id:
            self._on_turn_end()
        known = self.known.get(session or "")
        if known is None or known is self.current or known.view.info.parent:
            self._services.redraw()

    async def reopen(self) -> None:
        """In a supervisor that has replaced a dead one."""
        self.activity = {one: now for one, now in self.activity.items() if one in self._client.busy}
        if self.current.id:
            await self.open("chosen", self.current.id)

    def _note(self, now: Activity) -> None:
        before, self.activity[now.session] = self.activity.get(now.session), now
        began_waiting = now.waiting and not (before and before.waiting)
        if began_waiting or (before and before.running and not (now.running or now.is_empty)):
            self._on_attention(now)
