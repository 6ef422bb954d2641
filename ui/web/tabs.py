"""The tabs of one run, and the connection over which each is served."""

import json
import logging
import math
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import trio
from trio_websocket import ConnectionClosed

from reprise.actors.runtime import installation
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.ui.web import requests, site
from reprise.ui.web.frames import FrameBuilder
from reprise.ui.web.listing import list_sessions
from reprise.ui.web.services import WebServices
from reprise.ui.web.tab import Reply, Tab

MAX_TABS = 32
_LINGER_S = 30.0  # a tab keeps its session this long after its connection dropped
_RELOAD_S = 5.0  # and this long after its page has left, which may be a reload
_MAX_UNANSWERED = 32
_REMEMBERED_ACTS = 1024
_FRAME_S = 0.05
_BEAT_S = 10.0

log = logging.getLogger(__name__)


class Transport(Protocol):
    """Whole messages to and from a page, in order. Both raise `ConnectionClosed` at the end."""

    async def get_message(self) -> str | bytes: ...

    async def send_message(self, message: str) -> None: ...


@dataclass
class _OpenTab:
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
    def __init__(self, services: WebServices, nursery: trio.Nursery) -> None:
        self.services = services
        self._nursery = nursery
        self._open_tabs: dict[str, _OpenTab] = {}
        self._adding = trio.Lock()
        self._outcomes: dict[Hashable, _Outcome] = {}

    async def serve(self, name: str, socket: Transport) -> None:
        """Returns when either end is gone. Raises `Refused` if the tab cannot be served."""
        async with self._adding:
            if name not in self._open_tabs:
                if len(self._open_tabs) >= MAX_TABS:
                    raise Refused("busy", f"at most {MAX_TABS} tabs can be open")
                await self._nursery.start(self._keep, name)
            open_tab = self._open_tabs[name]
        if open_tab.connection is not None:  # it has dropped, though this end has not heard so
            open_tab.connection.cancel()
        with trio.CancelScope() as connection:
            open_tab.connection, open_tab.linger_s = connection, _LINGER_S
            open_tab.review()
            try:
                await _Connection(self, open_tab, socket).run()
            finally:
                if open_tab.connection is connection:
                    open_tab.connection = None
                    open_tab.review()

    async def list_sessions(self, tab: Tab, request: requests.ReadSessions) -> Reply:
        shown = (
            tab.page_session.view if tab.page_session and tab.page_session.closed is None else None
        )
        return await list_sessions(tab.client, self.services, request, shown)

    async def act_once(self, open_tab: _OpenTab, request: requests.Act) -> Reply:
        """Apart from the connection: a page that lost the reply asks again, and is given it."""

        async def act(outcome: _Outcome) -> None:
            outcome.reply = await _answered(lambda: open_tab.tab.act(request))
            outcome.done.set()
            if outcome.reply.get("unsure"):
                self._outcomes.pop(key, None)
            open_tab.pending_acts -= 1
            open_tab.review()

        key: Hashable = (open_tab.tab.name, request.id)
        if isinstance(request, requests.Send) and request.key:
            key = (request.key, request.links)
        if (outcome := self._outcomes.get(key)) is None:
            if open_tab.pending_acts >= _MAX_UNANSWERED:
                raise Refused("busy", "too many requests are waiting")
            outcome = self._outcomes[key] = _Outcome()
            if len(self._outcomes) > _REMEMBERED_ACTS:
                del self._outcomes[next(iter(self._outcomes))]
            open_tab.pending_acts += 1
            self._nursery.start_soon(act, outcome)
        await outcome.done.wait()
        return outcome.reply

    async def _keep(self, name: str, task_status: trio.TaskStatus[None]) -> None:
        tab = Tab(name, self.services)
        async with tab.client.connect() as gone:
            open_tab = self._open_tabs[name] = _OpenTab(tab, trio.CancelScope())
            open_tab.review()
            task_status.started()
            try:
                with open_tab.life:
                    await gone.wait()
            finally:
                del self._open_tabs[name]
                if open_tab.connection is not None:
                    open_tab.connection.cancel()


class _Connection:
    def __init__(self, tabs: Tabs, open_tab: _OpenTab, socket: Transport) -> None:
        self._tabs = tabs
        self._open_tab = open_tab
        self._tab = open_tab.tab
        self._socket = socket
        self._frames: FrameBuilder | None = None
        self._unanswered = trio.Semaphore(_MAX_UNANSWERED)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._send_frames)
            with suppress(ConnectionClosed):
                while isinstance(text := await self._socket.get_message(), str):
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
        drafts = self._tabs.services.drafts
        match request:
            case requests.Show():
                page_session = await self._tab.show(request)
                self._frames = FrameBuilder(page_session, request.tip)
                self._tab.touch()
                return {
                    "session": page_session.id,
                    "place": drafts.place,
                    "version": site.version(),
                }
            case requests.ReadDrafts():
                return {"items": await drafts.read(request.scopes, request.known)}
            case requests.KeepDrafts():
                await drafts.change(self._tab.client, request.changes)
                return {}
            case requests.ReadSessions():
                return await self._tabs.list_sessions(self._tab, request)
            case requests.Bye():
                self._open_tab.linger_s = _RELOAD_S
                return {}
            case requests.Act():
                return await self._tabs.act_once(self._open_tab, request)
            case _:
                return await self._tab.read(request)

    async def _send_frames(self) -> None:
        while True:
            changed, began = self._tab.changed, trio.current_time()
            if (frames := self._frames) is not None:
                try:
                    if (frame := await frames.frame()) and frames is self._frames:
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
        with suppress(ConnectionClosed):  # `run` meets it too
            await self._socket.send_message(json.dumps(message))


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
