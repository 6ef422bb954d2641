"""A front end's connection to its supervisor, and the sessions that it has opened there."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from reprise.actors.protocol.events import State
from reprise.actors.protocol.gateway import Attach, Closed, Detach, Follow, Open
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, R, Returns
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import GatewayClient, Received, connect
from reprise.ui.session.session import How, Session
from reprise.ui.session.startup import SessionSettings, Startup

# Called with a session's id (None for an event about none) and an event, once the session's state
# has changed and before the request that caused the event returns. It must not block or raise.
Listener = Callable[[str | None, Message], None]

SUPERVISOR_DIED = "the supervisor died; all that was saved is kept"

_MAX_RESTARTS = 5
_RESTART_WINDOW_S = 60.0


class SessionClient:
    """Sends a front end's requests, and keeps one `Session` up to date for each session that it
    has opened or followed. A call that is made before there is a connection waits for one."""

    def __init__(
        self,
        launched: launch.Launched,
        listener: Listener,
        *,
        settings: dict[str, SessionSettings] | None = None,
        clock: Callable[[], float] = trio.current_time,
    ) -> None:
        """Clients that are given the same `settings` share each session's choices and mode."""
        self.launched = launched
        self.sessions: dict[str, Session] = {}
        self.settings = {} if settings is None else settings
        self.is_detached = False
        self._listener = listener
        self._clock = clock
        self._gateway: GatewayClient | None = None
        self._connected = trio.Event()

    @asynccontextmanager
    async def connect(self, attach: Attach | None = None) -> AsyncIterator[trio.Event]:
        """Yields an event that is set when the supervisor has gone."""
        socket, token = self.launched.socket, self.launched.token
        async with connect(socket, token, on_event=self.receive) as self._gateway:
            if attach is not None:
                await self._gateway.call(attach)
            self._connected.set()
            yield self._gateway.closed

    async def stay_connected(
        self,
        startup: Startup,
        should_replace: Callable[[], bool],
        on_replaced: Callable[[], None] = lambda: None,
    ) -> None:
        """Each time the supervisor ends, start another if `should_replace`, or else return. Once
        calls reach the new one, `on_replaced` is called, and may open the sessions again. Raises
        `Refused` if no supervisor lasts."""
        restarts: list[float] = []
        while True:
            try:
                async with self.connect(startup.attach_request()) as gone:
                    if restarts:
                        on_replaced()
                    await gone.wait()
            except Refused as refusal:
                if refusal.code != "gone" or self._gateway is None:
                    raise
            if self._connected.is_set():
                self._connected = trio.Event()
            for session in self.sessions.values():
                session.state, session.is_open = session.state.disconnected(), False
            if not should_replace():
                return
            now = trio.current_time()
            restarts = [at for at in restarts if now - at < _RESTART_WINDOW_S] + [now]
            if len(restarts) > _MAX_RESTARTS:
                raise Refused("gone", f"the supervisor keeps ending; see {startup.home.log}")
            self.launched = await launch.relaunch(startup.home, startup.supervisor_options)

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        await self._connected.wait()
        assert self._gateway is not None
        return await self._gateway.call(request, session)

    async def open(
        self,
        settings: SessionSettings,
        how: How,
        reference: str = "",
        *,
        fork_tip: str | None = None,
        name: str | None = None,
        moves: bool = False,
        view_if_locked: bool = True,
    ) -> Session:
        """A session that was open here before keeps its own settings, in place of `settings`."""
        if how in ("existing", "chosen") and reference in self.settings:
            settings = self.settings[reference]
            settings.read_folder()
        request = Open(
            how=how,
            reference=reference,
            fork_tip=fork_tip,
            name=name,
            setup=settings.setup(moves=moves),
            view_if_locked=view_if_locked,
        )
        session = self.sessions[(await self.call(request)).info.id]
        self.settings.setdefault(session.id, settings)
        self._remember_mode(session)
        return session

    async def follow(self, record: str) -> Session:
        """Read along with a subagent that runs in this supervisor."""
        if self.get_open(record) is None:
            await self.call(Follow(session=record))
        if (session := self.get_open(record)) is None:
            raise Refused("gone", f"{record} was closed while it was being opened")
        return session

    def get_open(self, session: str) -> Session | None:
        found = self.sessions.get(session)
        return found if found and found.is_open else None

    def forget(self, session: str) -> None:
        self.sessions.pop(session, None)
        self.settings.pop(session, None)

    async def detach(self) -> None:
        """Let the supervisor go on working after this front end has left."""
        await self.call(Detach())
        self.is_detached = True

    async def quit(self) -> None:
        """Stop the supervisor and its work, unless it was detached."""
        if self._gateway is not None and not self.is_detached:
            await self._gateway.quit()

    def receive(self, received: Received) -> None:
        name, _, event = received
        if name is not None and name not in self.sessions and isinstance(event, Snapshot):
            self.sessions[name] = Session(self, event)
        if session := self.sessions.get(name or ""):
            session.state = session.state.after(event, self._clock())
            if isinstance(event, Snapshot | Closed):
                session.is_open = isinstance(event, Snapshot)
            self._remember_mode(session)
        self._listener(name, event)

    def _remember_mode(self, session: Session) -> None:
        view, settings = session.view, self.settings.get(session.id)
        # An owner elsewhere has a mode of its own, and a session that is loading has none yet.
        if settings and session.is_open and view.holder is None and view.state != State():
            settings.mode = view.state.mode
