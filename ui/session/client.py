"""A front end's connection to its supervisor, and the sessions that it has opened there."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from reprise.actors.protocol.conversation import Interrupt
from reprise.actors.protocol.events import State, Warned
from reprise.actors.protocol.gateway import Activity, Attach, Closed, Detach, Follow, Leave, Open
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, R, Returns
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import GatewayClient, Received, connect
from reprise.supervisor.leases.succession import RETURN_WITHIN_S, Succession
from reprise.ui.session.session import How, Session
from reprise.ui.session.startup import SessionSettings, Startup

# Called with a session's id (None for an event about none) and an event, once the session's state
# has changed and before the request that caused the event returns. It must not block or raise.
Listener = Callable[[str | None, Message], None]

SUPERVISOR_DIED = "the supervisor died; all that was saved is kept"

_POLL_S = 0.05
_MAX_RESTARTS = 8  # that took up no work; work counts its own crashes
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
        self._succession = Succession(launched.socket)
        self.busy: set[str] = set()  # the sessions at work in the supervisor, once attached
        self._reopening: set[str] = set()
        self._is_replacing = self.is_leaving = False

    @asynccontextmanager
    async def connect(
        self, prepare: Callable[[GatewayClient], Awaitable[object]] | None = None
    ) -> AsyncIterator[trio.Event]:
        """Yields an event that is set when the supervisor has gone. Calls wait for `prepare`."""
        socket, token = self.launched.socket, self.launched.token
        async with connect(socket, token, on_event=self.receive) as self._gateway:
            if prepare is not None:
                await prepare(self._gateway)
            self._connected.set()
            yield self._gateway.closed

    async def stay_connected(
        self,
        startup: Startup,
        attach: Attach,
        should_replace: Callable[[], bool] | None = None,
        on_replaced: Callable[[], None] = lambda: None,
    ) -> None:
        """Connect if need be. Each time the supervisor ends, have it replaced if `should_replace`,
        by default if it died, or else return. Its work then goes on, and `on_replaced` is called.
        Raises `Refused` if no supervisor lasts."""
        restarts: list[float] = []
        working: dict[str, bool] = {}  # the sessions to open again, and whether to follow each

        async def prepare(gateway: GatewayClient) -> None:
            await gateway.call(attach)
            if self._succession.claim() and not startup.options.in_memory:
                for session, follows in working.items():
                    await self._reopen(gateway, startup, session, follows)
            if self.busy:
                restarts.clear()
            working.clear()

        if self._gateway is not None:
            self._succession.claim()
            await self._gateway.closed.wait()
        while True:
            try:
                if self._gateway is None or self._is_replacing:
                    async with self.connect(prepare) as gone:
                        if self._is_replacing:
                            self._is_replacing = False
                            on_replaced()
                        await gone.wait()
            except Refused as refusal:
                if refusal.code != "gone" or self._gateway is None:
                    raise
            if self._connected.is_set():
                self._connected = trio.Event()
            followed = {one: True for one in self.settings if self.get_open(one)}
            working.update(dict.fromkeys(self.busy, False) | followed | working)
            self.busy, self._is_replacing = set(), False
            for session in self.sessions.values():
                session.state, session.is_open = session.state.disconnected(), False
            has_died = not (self._succession.has_ended() or startup.options.in_memory)
            if self.is_leaving or not (should_replace() if should_replace else has_died):
                self._connected.set()  # so that calls fail
                return
            now = trio.current_time()
            restarts[:] = [at for at in restarts if now - at < _RESTART_WINDOW_S] + [now]
            if len(restarts) > _MAX_RESTARTS:
                self._connected.set()
                raise Refused("gone", f"the supervisor keeps ending; see {startup.home.log}")
            self._is_replacing = True
            await self._replace_supervisor(startup)

    async def _replace_supervisor(self, startup: Startup) -> None:
        """Start the successor, unless a keeper or another terminal does."""
        line = self._succession
        await trio.sleep(_POLL_S)  # a dying process closes its sockets one by one
        with trio.move_on_after(RETURN_WITHIN_S):
            while not (line.has_ended() or line.is_served() or line.claim()):  # noqa: ASYNC110
                await trio.sleep(_POLL_S)
        if line.has_ended() or not line.is_served():
            socket = line.socket if line.claim() and not line.has_ended() else ""
            options = startup.supervisor_options
            self.launched = await launch.relaunch(startup.home, options, socket_path=socket)
            if not socket:
                self._succession = Succession(self.launched.socket)

    async def _reopen(
        self, gateway: GatewayClient, startup: Startup, session: str, follows: bool
    ) -> None:
        """The listener hears only where the session has got to, and so never sees it idle."""
        settings = self.settings.get(session) or SessionSettings(startup)
        request = Open(how="chosen", reference=session, setup=settings.setup(), view_if_locked=True)
        self._reopening.add(session)
        try:
            await gateway.call(request)
            if follows:
                self._listener(session, self.sessions[session].view)
            else:
                await gateway.call(Leave(session=session))
                self.sessions[session].is_open = False
        except Refused as refusal:
            if gateway.closed.is_set():
                raise
            self._listener(session, Closed(reason=refusal.text))
        finally:
            self._reopening.discard(session)

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        if session is not None and isinstance(request, Interrupt):
            self._succession.note_stop(session, "turn")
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

    async def quit(self, why: str | None = None) -> None:
        """Stop the supervisor and its work, unless it was detached."""
        self.is_leaving = True
        if self._gateway is not None and not self.is_detached:
            self._succession.note_quit(True)
            with trio.move_on_after(RETURN_WITHIN_S if self._is_replacing else 0):
                await self._connected.wait()
            await self._gateway.quit(why=why)

    def receive(self, received: Received) -> None:
        name, _, event = received
        if name is not None and name not in self.sessions and isinstance(event, Snapshot):
            self.sessions[name] = Session(self, event)
        if session := self.sessions.get(name or ""):
            session.state = session.state.after(event, self._clock())
            if isinstance(event, Snapshot | Closed):
                session.is_open = isinstance(event, Snapshot)
            self._remember_mode(session)
        if isinstance(event, Activity):
            (self.busy.add if event.busy else self.busy.discard)(event.session)
        if name not in self._reopening or isinstance(event, Warned):
            self._listener(name, event)

    def _remember_mode(self, session: Session) -> None:
        view, settings = session.view, self.settings.get(session.id)
        # An owner elsewhere has a mode of its own, and a session that is loading has none yet.
        if settings and session.is_open and view.holder is None and view.state != State():
            settings.mode = view.state.mode
