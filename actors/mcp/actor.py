"""The MCP actor: one life of one server. Its owner starts another when this one is over."""

import logging
import os
import traceback
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.mcp.limits import Broken, Pace
from reprise.actors.mcp.program import Program
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.plugins import AwaitOffer, Offer, StartServer, Used, UseTool
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.secrets.log import mask_log
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.settings.schema import Settings
from reprise.actors.text.cleaning import one_line

if TYPE_CHECKING:
    from reprise.actors.mcp.session import Session


class Server:
    def __init__(self, run_folder: Path, nursery: trio.Nursery) -> None:
        self._run_folder = run_folder
        self._nursery = nursery
        self._program: Program | None = None
        self._session: Session | None = None
        self._unsent: Offer | None = None
        self._news = trio.Event()
        self._why_over = ""
        self._over = trio.Event()

    async def start(self, request: StartServer) -> Offer:
        os.environ.clear()  # proxies and certificates are the conversation's
        os.environ.update(unpack_environment(request.surroundings.environment))
        servers = Settings(mcp_servers={"server": request.server})
        mask_log(Mask(configured_secrets(os.environ, servers)))
        self._nursery.start_soon(self._live, request)
        return await self.next_offer()

    async def next_offer(self, _: AwaitOffer | None = None) -> Offer:
        while self._unsent is None:
            if self._over.is_set():
                raise Refused("invalid", self._why_over)
            await self._news.wait()
            self._news = trio.Event()
        offer, self._unsent = self._unsent, None
        return offer

    async def use(self, request: UseTool) -> Used:
        assert self._session is not None
        if not self._over.is_set() and (used := await self._session.use(request)):
            return used
        await self._over.wait()
        raise Refused("invalid", self._why_over)

    def _offer(self, offer: Offer) -> None:
        self._unsent = offer
        self._news.set()

    async def _live(self, request: StartServer) -> None:
        try:
            await self._serve(request)
        except Exception as error:  # a server can make the SDK raise nearly anything
            cause = first_cause(error)
            if isinstance(cause, AssertionError):
                traceback.print_exception(cause)
            why = one_line(str(cause), 300)
            if not isinstance(cause, Broken):
                why = f"failed: {why or type(cause).__name__}"
            said = self._program.last_words if self._program else ""
            self._why_over = f"{why}. It last said: {said}" if said else why
        self._over.set()
        self._news.set()

    async def _serve(self, request: StartServer) -> None:
        pace = Pace()
        async with trio.open_nursery() as nursery:
            if request.server.command is not None:
                self._program = Program(request, self._run_folder, pace)
                nursery.start_soon(self._program.run)
            # The SDK takes a second to load. Meanwhile the server starts, and the mailbox is heard.
            kind = await trio.to_thread.run_sync(_load_sdk, abandon_on_cancel=True)
            self._session = kind(request, self._program, pace, self._offer)
            await self._session.run()


def _load_sdk() -> type["Session"]:
    from reprise.actors.mcp.session import Session

    logging.disable()  # what a server provokes must not fill Reprise's log
    warnings.simplefilter("ignore")
    return Session


async def main(mailbox: Mailbox, boot: BootChild) -> None:
    processes.become_subreaper()
    async with trio.open_nursery() as nursery:
        server = Server(Path(boot.run_folder), nursery)
        await mailbox.serve(
            {StartServer: server.start, AwaitOffer: server.next_offer, UseTool: server.use}
        )
