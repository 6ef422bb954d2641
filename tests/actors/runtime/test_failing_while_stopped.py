"""A server that fails just as its actor is stopped must not crash the actor."""

import pytest
import trio

from reprise.actors.lsp.actor import LanguageServerActor
from reprise.actors.mcp.actor import McpActor
from reprise.actors.runtime.errors import Refused


async def fail_when_stopped(*_):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.sleep_forever)
        try:
            await trio.sleep_forever()
        finally:
            raise Refused("broken", "it hung up")


@pytest.mark.parametrize(
    ("actor", "reason"),
    [(McpActor(None, None, None), "_end_reason"), (LanguageServerActor(None, None), "_failure")],
)
async def test_the_failure_is_noted_and_the_stop_goes_through(actor, reason, autojump_clock):
    actor._serve, actor._spawn = fail_when_stopped, lambda _: None
    with trio.move_on_after(1) as stop:
        await actor._run(None)
    assert stop.cancelled_caught and "it hung up" in getattr(actor, reason)
