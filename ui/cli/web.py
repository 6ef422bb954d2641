"""`reprise web`: a supervisor whose only front end is the page."""

import argparse
import logging
import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.protocol.events import Warned
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.text.safe_text import clean
from reprise.ui.cli import conversation, options
from reprise.ui.output import DONE, say, show, workspace
from reprise.ui.session.client import SessionClient
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup

if TYPE_CHECKING:
    from reprise.ui.web.server import WebServer


def run(given: argparse.Namespace) -> int:
    home, began = Home.find(), time.time()
    chosen = conversation.in_own_folder(home, _options(given))
    first, startup = _first_session(home, chosen), Startup(home, chosen)
    launched = startup.launch()
    # After the fork, so that the supervisor carries neither the web server nor its token.
    from reprise.ui.web.server import WebServer
    from reprise.ui.web.services import WebServices

    logging.basicConfig(handlers=[logging.FileHandler(home.log, delay=True)])
    client = SessionClient(launched, _say_warning)
    services = WebServices(startup, client, lambda: first)
    for warning in (*startup.warnings, *launched.warnings):
        say(warning)
    if not startup.has_model:
        say("no model is set up, so sessions can only be read; run `reprise` to choose one")

    async def serve() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with trio.open_nursery() as nursery:
                attach = startup.attach_request()
                nursery.start_soon(client.stay_connected, startup, attach, lambda: True)
                await client.call(attach)
                try:
                    await _try_sandbox(startup)
                    server = WebServer(services, given.port, services.last_port)
                    async with trio.open_nursery() as serving:  # it ends first, to tell its pages
                        serving.start_soon(server.run)
                        _announce(server)
                        await anext(signals)
                        serving.cancel_scope.cancel()
                finally:
                    await client.quit()
                nursery.cancel_scope.cancel()

    trio.run(serve)
    conversation.leave_worktrees(home, chosen, began)
    return DONE


def _options(given: argparse.Namespace) -> Options:
    if not 0 <= given.port <= 65535:
        given.parser.error("a port is a number up to 65535")
    if not os.path.isdir(folder := workspace(given.folder)):
        given.parser.error(f"there is no folder {given.folder}")
    options.check_not_empty(given.parser, given, "session", "model")
    return Options(
        folder,
        how="existing" if given.session else "latest" if given.latest else "new",
        reference=clean(given.session or ""),
        in_memory=given.no_session,
        flags=options.settings_of(given),
    )


def _first_session(home: Home, chosen: Options) -> str | None:
    if chosen.how == "new":
        return None
    with read_only(home.database) as sql:
        if chosen.how == "existing":
            return catalog.find(sql, chosen.reference).id
        for info, _ in catalog.newest(sql, chosen.folder, limit=1)[0]:
            return info.id
    raise Refused("missing", f"no session to continue in {chosen.folder}")


async def _try_sandbox(startup: Startup) -> None:
    """Each session is checked when it opens, but by then the user has left this terminal."""
    if (sandbox := startup.settings.sandbox).enabled:
        from reprise.actors.sandbox import bubblewrap

        await bubblewrap.try_out(sandbox, startup.home, Path(startup.options.folder), os.environ)


def _say_warning(_: str | None, event: Message) -> None:
    if isinstance(event, Warned):
        say(event.text)


def _announce(server: "WebServer") -> None:
    show(server.address)
    say("whoever has this address can run commands as you; ctrl+c stops the server and its work")
    if "SSH_CONNECTION" in os.environ:
        say(f"on your own machine, first: ssh -N -L {server.port}:127.0.0.1:{server.port} HOST")
