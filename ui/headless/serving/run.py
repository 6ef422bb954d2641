"""One run: a supervisor that is attended, signals, and leaving."""

import signal
from collections.abc import Awaitable, Callable
from typing import Protocol

import trio

from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.launch import Launched
from reprise.ui.headless.serving.bridge import Bridge
from reprise.ui.headless.serving.wire import reader_gone
from reprise.ui.headless.start import heeded_signals
from reprise.ui.output import DONE, FAILED, INTERRUPTED

_LAST_WORDS_S = 2.0


class Front(Protocol):
    async def run(self) -> int | None:
        """Returns when it is time to leave, with the exit status if it has one."""


async def serve(launched: Launched, attend: Attach, make: Callable[[Bridge], Front]) -> int:
    status = DONE
    ending: int | None = None
    failure: Refused | None = None
    working, parting = trio.CancelScope(), trio.CancelScope()

    async def heed_signals() -> None:
        nonlocal status
        async for number in signals:
            status = INTERRUPTED
            if number == signal.SIGHUP and attend.on_hangup == "detach":
                bridge.detached = True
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
        await bridge.relay.gather()
        if not working.cancel_called and is_working:
            failure = Refused("gone", "the supervisor died; all that was saved is kept")
            working.cancel()

    is_working = True
    with trio.open_signal_receiver(*heeded_signals()) as signals:
        async with connect(launched.socket, launched.token) as client, trio.open_nursery() as tasks:
            bridge = Bridge(client, tasks)
            tasks.start_soon(heed_signals)
            tasks.start_soon(gather)
            tasks.start_soon(bridge.relay.deliver)
            tasks.start_soon(end_without_reader, bridge.output.run)
            tasks.start_soon(end_without_reader, reader_gone)
            try:
                with working:
                    await bridge.call(attend)
                    ending = await make(bridge).run()
            except* Refused as refusals:
                cause = first_cause(refusals)
                assert isinstance(cause, Refused)
                failure = failure or cause
            is_working = False
            if not bridge.detached:
                await client.quit()
            if status != DONE or failure is not None:  # the reader may never read again
                parting.deadline = trio.current_time() + _LAST_WORDS_S
            with parting:
                await trio.lowlevel.checkpoint()
                await bridge.relay.caught_up()
                await bridge.output.flushed()
            tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure
    return status or ending or DONE
