"""A front end that another program drives, from its start to its end."""

import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from reprise.actors.protocol.gateway import Attach
from reprise.actors.protocol.recall import PrepareRecall
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.message import Message
from reprise.supervisor.launch import Launched
from reprise.ui.headless.serving.wire import Output, reader_gone
from reprise.ui.headless.start import handled_signals
from reprise.ui.output import DONE, FAILED, INTERRUPTED, workspace
from reprise.ui.session.client import SUPERVISOR_DIED, SessionClient
from reprise.ui.session.event_queue import EventQueue
from reprise.ui.session.session import Session
from reprise.ui.session.startup import Startup

_FLUSH_WITHIN_S = 2.0


class StdioFrontEnd(ABC):
    """The base of RPC and ACP. Events reach `on_event` only as fast as the program reads."""

    def __init__(self, launched: Launched, nursery: trio.Nursery) -> None:
        self.nursery = nursery
        self.output = Output()
        self.events = EventQueue(self.on_event, self.output.wait_for_space)
        self.client = SessionClient(launched, self.events.put)

    @abstractmethod
    async def run(self) -> int | None:
        """Returns when it is time to leave, with the exit status if it has one."""

    @abstractmethod
    def on_event(self, session: str | None, event: Message, before: Snapshot | None) -> None:
        """The reader of `events`."""


def existing_folder(path: str) -> str:
    if not os.path.isdir(path):
        raise Refused("invalid", f"there is no folder {path[:1000]}")
    return workspace(path)


async def prepare_recall(session: Session) -> None:
    """The full screen does this when the user starts to type, which a program never does."""
    with suppress(Refused):
        await session.call(PrepareRecall())


async def serve(
    startup: Startup | None, attach: Attach, make: Callable[[trio.Nursery], StdioFrontEnd]
) -> int:
    """With a `startup`, a supervisor that dies is replaced."""
    status = DONE
    ending: int | None = None
    failure: Refused | None = None
    working, flushing = trio.CancelScope(), trio.CancelScope()

    async def handle_signals() -> None:
        nonlocal status
        async for number in signals:
            status = INTERRUPTED
            if number == signal.SIGHUP and attach.on_hangup == "detach":
                front_end.client.is_detached = True
            working.cancel()
            if not is_working:
                flushing.deadline = trio.current_time() + _FLUSH_WITHIN_S

    async def end_without_reader(wait: Callable[[], Awaitable[None]]) -> None:
        nonlocal status
        await wait()
        if is_working and status == DONE:
            status = FAILED
        working.cancel()
        flushing.cancel()

    async def watch_supervisor() -> None:
        nonlocal failure
        with suppress(Refused):
            await (front_end.client.stay_connected(startup, attach) if startup else gone.wait())
        if not working.cancel_called and is_working:
            failure = Refused("gone", SUPERVISOR_DIED)
            working.cancel()

    is_working = True
    with trio.open_signal_receiver(*handled_signals()) as signals:
        async with trio.open_nursery() as tasks:
            front_end = make(tasks)
            async with front_end.client.connect() as gone:
                tasks.start_soon(handle_signals)
                tasks.start_soon(watch_supervisor)
                tasks.start_soon(front_end.events.run)
                tasks.start_soon(end_without_reader, front_end.output.run)
                tasks.start_soon(end_without_reader, reader_gone)
                try:
                    with working:
                        await front_end.client.call(attach)
                        ending = await front_end.run()
                except* Refused as refusals:
                    cause = first_cause(refusals)
                    assert isinstance(cause, Refused)
                    failure = failure or cause
                is_working = False
                await front_end.client.quit()
                if status != DONE or failure is not None:  # the reader may never read again
                    flushing.deadline = trio.current_time() + _FLUSH_WITHIN_S
                with flushing:
                    await front_end.events.caught_up()
                    await front_end.output.flushed()
            tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure
    return status or ending or DONE
