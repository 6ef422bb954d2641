"""What the supervisor's components share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import R, Returns
from reprise.actors.runtime.store_calls import call_store_within
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases.runs import Run
from reprise.supervisor.processes.tree import SupervisionTree


@dataclass(frozen=True)
class SupervisorServices:
    """The things that all of the supervisor shares. They last as long as it does."""

    home: Home
    run: Run
    token: str
    nursery: trio.Nursery
    mailbox: Mailbox
    tree: SupervisionTree
    database_wait_s: float
    warn: Callable[[str], None]  # tells every attached terminal; it neither waits nor raises

    async def store(self, request: Returns[R], within_s: float | None = None) -> R:
        """Ask the store, with a visible wait and then a clear refusal."""
        wait_s = within_s or self.database_wait_s
        return await call_store_within(wait_s, self.mailbox, request, self.warn)

    async def run_to_completion(
        self, change: Callable[..., Awaitable[None]], *arguments: object
    ) -> None:
        """Run a change of hands to its end, even if the client that asked for it goes away."""
        done = trio.Event()

        async def run() -> None:
            await change(*arguments)
            done.set()

        self.nursery.start_soon(run)
        await done.wait()
