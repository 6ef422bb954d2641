"""Running an actor's process, from its boot message until its mailbox closes."""

import os
import signal
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from reprise.actors.runtime import installation
from reprise.actors.runtime.errors import first_cause
from reprise.actors.runtime.link import Frame, FrameKind, FrameLink
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import decode

Main = Callable[[Mailbox, Any], Awaitable[None]]

_CAUSE_CHARS = 300


async def run_actor(sock: socket.socket, main: Main, exit_within_s: float) -> None:
    """Run `main(mailbox, boot_message)` until it returns or the mailbox closes."""
    # An extension may fork, and a copy of the mailbox would hide this process's death.
    os.register_at_fork(after_in_child=sock.close)
    link = FrameLink(sock)
    mailbox: Mailbox | None = None

    async def run_main(mailbox: Mailbox, boot: Frame) -> None:
        try:
            await main(mailbox, decode(boot.tag, boot.body))
        except Exception as error:
            link.send(Frame(FrameKind.CRASH, body=_cause_of(error).encode(errors="replace")))
            raise
        nursery.cancel_scope.cancel()

    def deliver(frame: Frame) -> None:
        nonlocal mailbox
        if mailbox is not None:
            mailbox.deliver(frame)
            return
        assert frame.kind is FrameKind.BOOT
        mailbox = Mailbox(frame.address, link.send)
        nursery.start_soon(run_main, mailbox, frame)

    async with trio.open_nursery() as nursery:
        await link.run(deliver)
        # Shielded clean-up may be waiting for a reply, which can no longer come.
        signal.setitimer(signal.ITIMER_REAL, exit_within_s)
        nursery.cancel_scope.cancel()


def _cause_of(error: Exception) -> str:
    cause = first_cause(error)
    if installation.explains(cause):
        return installation.REPLACED
    return " ".join(f"{type(cause).__name__}: {cause}".split())[:_CAUSE_CHARS]
