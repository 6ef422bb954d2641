"""Calling the store through restarts, lock waits and full disks."""

from collections.abc import Callable

import trio

from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import R, Returns

WAITING = "waiting for the database: it is busy, or another process is using the data folder"
_QUIET_S = 2.0
_PAUSE_S = {"gone": 0.05, "busy": 0.05, "unwritable": 0.5}


async def call_store(
    mailbox: Mailbox,
    request: Returns[R],
    report: Callable[[str], None] = lambda _: None,
    *,
    waits_for_disk: bool = True,
) -> R:
    """Send `request` to the store until it is answered, which is safe because every store request
    may be repeated. `report` hears why it is taking long. The caller sets the deadline."""

    async def report_slowness() -> None:
        await trio.sleep(_QUIET_S)
        if not reported:
            report(WAITING)

    reported = False
    outcome: R | Refused
    async with trio.open_nursery() as nursery:
        nursery.start_soon(report_slowness)
        while True:
            try:
                outcome = await mailbox.call(addresses.STORE, request)
                break
            except Refused as refusal:
                outcome = refusal
                if refusal.code not in _PAUSE_S:
                    break
                if refusal.code == "unwritable":
                    if not waits_for_disk:
                        break
                    reported = True
                    report(refusal.text)
                await trio.sleep(_PAUSE_S[refusal.code])
        nursery.cancel_scope.cancel()
    if isinstance(outcome, Refused):
        raise outcome
    return outcome


async def call_store_within(
    wait_s: float,
    mailbox: Mailbox,
    request: Returns[R],
    warn: Callable[[str], None],
    *,
    waits_for_disk: bool = True,
) -> R:
    """Call the store, and raise `Refused` after `wait_s`. `warn` hears each new reason for the
    delay, and must not wait."""
    trouble = "the store does not answer"

    def report(why: str) -> None:
        nonlocal trouble
        if why != trouble:
            warn(why)
        trouble = why

    with trio.move_on_after(wait_s):
        return await call_store(mailbox, request, report, waits_for_disk=waits_for_disk)
    raise Refused("busy", f"gave up {trouble}" if trouble == WAITING else trouble)
