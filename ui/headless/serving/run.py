"""One run: a supervisor that is attended, signals, and leaving."""

import signal
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

import trio
from pydantic import ValidationError

from reprise.actors.protocol.gateway import Attend, Detach
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.text.cleaning import one_line
from reprise.supervisor.client import Client, connect
from reprise.supervisor.launch import Launched
from reprise.ui.cli.output import DONE, FAILED, INTERRUPTED
from reprise.ui.headless.serving.relay import Listener, Relay
from reprise.ui.headless.serving.wire import Output, reader_gone

R = TypeVar("R", bound=Message)

_LAST_WORDS_S = 2.0


class Line:
    """A front end's two sides: the supervisor, and the program that drives it."""

    def __init__(self, client: Client, nursery: trio.Nursery) -> None:
        self.client = client
        self.nursery = nursery
        self.output = Output()
        self.listener: Listener = lambda _session, _event, _before: None
        self.relay = Relay(client, lambda *heard: self.listener(*heard), self.output.room)
        self.detached = False

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        """When this returns or raises, the events that the request caused are in the relay."""
        try:
            return await self.client.call(request, session)
        finally:
            await trio.lowlevel.cancel_shielded_checkpoint()

    async def detach(self) -> None:
        await self.call(Detach())
        self.detached = True


class Front(Protocol):
    async def run(self) -> None:
        """Returns when it is time to leave."""


async def serve(launched: Launched, attend: Attend, make: Callable[[Line], Front]) -> int:
    status = DONE
    failure: Refused | None = None
    working, parting = trio.CancelScope(), trio.CancelScope()

    async def heed_signals() -> None:
        nonlocal status
        async for number in signals:
            status = INTERRUPTED
            if number == signal.SIGHUP and attend.on_hangup == "detach":
                line.detached = True
            working.cancel()
            if not is_working:
                parting.deadline = trio.current_time() + _LAST_WORDS_S

    async def end_without_reader(wait: Callable[[], Awaitable[None]]) -> None:
        nonlocal status
        await wait()
        if is_working and status == DONE:
            status = FAILED
        working.cancel()
        parting.cancel()

    async def gather() -> None:
        nonlocal failure
        await line.relay.gather()
        if not working.cancel_called and is_working:
            failure = Refused("gone", "the supervisor died; all that was saved is kept")
            working.cancel()

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    heeded = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    is_working = True
    with trio.open_signal_receiver(*heeded) as signals:
        async with connect(launched.socket, launched.token) as client, trio.open_nursery() as tasks:
            line = Line(client, tasks)
            tasks.start_soon(heed_signals)
            tasks.start_soon(gather)
            tasks.start_soon(line.relay.deliver)
            tasks.start_soon(end_without_reader, line.output.run)
            tasks.start_soon(end_without_reader, reader_gone)
            try:
                with working:
                    await line.call(attend)
                    await make(line).run()
            except* Refused as refusals:
                cause = first_cause(refusals)
                assert isinstance(cause, Refused)
                failure = failure or cause
            is_working = False
            if not line.detached:
                await client.quit()
            if status != DONE or failure is not None:  # the reader may never read again
                parting.deadline = trio.current_time() + _LAST_WORDS_S
            with parting:
                await trio.lowlevel.checkpoint()
                await line.relay.caught_up()
                await line.output.flushed()
            tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure
    return status


def first_problem(error: ValidationError) -> str:
    """Without the value, which may be huge or secret."""
    problem = error.errors()[0]
    place = one_line(".".join(map(str, problem["loc"])), 100)
    unknown = problem["type"] == "extra_forbidden"
    why = "there is no such field" if unknown else one_line(problem["msg"], 300)
    return f"{place}: {why}" if place else why
