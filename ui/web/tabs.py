"""The tabs of one run, and the WebSocket over which each is served."""

import json
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

import trio

from reprise.actors.runtime import installation
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.ui.web import requests
from reprise.ui.web.host import Host
from reprise.ui.web.listing import Lister
from reprise.ui.web.painter import Painter
from reprise.ui.web.tab import Reply, Tab

MAX_TABS = 32
_LINGER_S = 30.0  # a tab keeps its session this long after its connection dropped
_MAX_UNANSWERED = 32
_REMEMBERED_ACTS = 1024
_FRAME_S = 0.05
_BEAT_S = 10.0

log = logging.getLogger(__name__)


class Socket(Protocol):
    async def receive(self) -> str | None:
        """None once it is closed."""

    async def send(self, text: str) -> None: ...


@dataclass
class _Seat:
    """A tab and its connection. It ends a while after nothing needs it any longer."""

    tab: Tab
    life: trio.CancelScope
    connection: trio.CancelScope | None = None
    pending_acts: int = 0
    linger_s: float = _LINGER_S

    def review(self) -> None:
        needed = self.connection is not None or self.pending_acts
        self.life.deadline = math.inf if needed else trio.current_time() + self.linger_s


@dataclass
class _Outcome:
    done: trio.Event = field(default_factory=trio.Event)
    reply: Reply = field(default_factory=dict)


class Tabs:
    def __init__(self, host: Host, nursery: trio.Nursery) -> None:
        self._host = host
        self._nursery = nursery
        self._lister = Lister(host, nursery)
        self._seats: dict[str, _Seat] = {}
        self._seating = trio.Lock()
        self._outcomes: dict[tuple[str, int], _Outcome] = {}

    async def serve(self, name: str, socket: Socket) -> None:
        """Returns when either end is gone. Raises `Refused` if the tab cannot be served."""
        async with self._seating:
            if name not in self._seats:
                if len(self._seats) >= MAX_TABS:
                    raise Refused("busy", f"at most {MAX_TABS} tabs can be open")
                await self._nursery.start(self._keep, name)
            seat = self._seats[name]
        if seat.connection is not None:  # it has dropped, though this end has not heard so
            seat.connection.cancel()
        with trio.CancelScope() as connection:
            seat.connection = connection
            seat.review()
            try:
                await _Connection(self, seat, socket).run()
            finally:
                if seat.connection is connection:
                    seat.connection = None
                    seat.review()

    async def list_sessions(self, tab: Tab, request: requests.ListSessions) -> Reply:
        shown = tab.scene.view if tab.scene and tab.scene.closed is None else None
        return await self._lister.list(tab.client, request, shown)

    async def act_once(self, seat: _Seat, request: requests.Act) -> Reply:
        """Apart from the connection: a page that lost the reply asks again, and is given it."""

        async def act(outcome: _Outcome) -> None:
            outcome.reply = await _answered(lambda: seat.tab.act(request))
            outcome.done.set()
            seat.pending_acts -= 1
            seat.review()

        key = (seat.tab.name, request.id)
        if (outcome := self._outcomes.get(key)) is None:
            if seat.pending_acts >= _MAX_UNANSWERED:
                raise Refused("busy", "too many requests are waiting")
            outcome = self._outcomes[key] = _Outcome()
            if len(self._outcomes) > _REMEMBERED_ACTS:
                del self._outcomes[next(iter(self._outcomes))]
            seat.pending_acts += 1
            self._nursery.start_soon(act, outcome)
        await outcome.done.wait()
        return outcome.reply

    async def _keep(self, name: str, task_status: trio.TaskStatus[None]) -> None:
        tab = Tab(name, self._host)
        async with tab.client.connect() as gone:
            seat = self._seats[name] = _Seat(tab, trio.CancelScope())
            seat.review()
            task_status.started()
            try:
                with seat.life:
                    await gone.wait()
            finally:
                del self._seats[name]
                if seat.connection is not None:
                    seat.connection.cancel()


class _Connection:
    def __init__(self, tabs: Tabs, seat: _Seat, socket: Socket) -> None:
        self._tabs = tabs
        self._seat = seat
        self._tab = seat.tab
        self._socket = socket
        self._painter: Painter | None = None
        self._unanswered = trio.Semaphore(_MAX_UNANSWERED)
        self._sending = trio.StrictFIFOLock()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._paint)
            while (text := await self._socket.receive()) is not None:
                text = requests.mended(text)
                if (number := requests.number_of(text)) is None:
                    break
                await self._unanswered.acquire()
                await nursery.start(self._answer, number, text)
            nursery.cancel_scope.cancel()

    async def _answer(self, number: int, text: str, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        reply = await _answered(lambda: self._handle(requests.parse(text)))
        await self._send({"id": number, **reply})
        self._unanswered.release()

    async def _handle(self, request: requests.Request) -> Reply:
        match request:
            case requests.Show():
                scene = await self._tab.show(request)
                self._painter = Painter(scene, request.tip)
                self._tab.touch()
                return {"session": scene.id}
            case requests.ListSessions():
                return await self._tabs.list_sessions(self._tab, request)
            case requests.Bye():
                self._seat.linger_s = 0
                return {}
            case requests.Act():
                return await self._tabs.act_once(self._seat, request)
            case _:
                return await self._tab.read(request)

    async def _paint(self) -> None:
        while True:
            changed, began = self._tab.changed, trio.current_time()
            if (painter := self._painter) is not None:
                try:
                    if (frame := await painter.frame()) and painter is self._painter:
                        await self._send(frame)
                except Refused as refusal:
                    await self._send({"error": f"the history cannot be read: {refusal.text}"})
            # A long answer is slow to draw, and must leave most of the time to others.
            await trio.sleep(min(1.0, max(_FRAME_S, 3 * (trio.current_time() - began))))
            with trio.move_on_after(_BEAT_S) as quiet:
                await changed.wait()
            if quiet.cancelled_caught:
                await self._send({})  # by which the page tells a quiet line from a dead one

    async def _send(self, message: Reply) -> None:
        async with self._sending:
            await self._socket.send(json.dumps(message))


async def _answered(work: Callable[[], Awaitable[Reply]]) -> Reply:
    """A bug fails one request. It must not end the full screen, which may share this process."""
    try:
        return await work()
    except Exception as error:
        if isinstance(cause := first_cause(error), Refused):
            return {"error": cause.text}
        log.error("a request from the page failed", exc_info=error)
        if installation.explains(cause):
            return {"error": installation.REPLACED}
        return {"error": f"a bug in Reprise: {type(cause).__name__}; see reprise.log"}
