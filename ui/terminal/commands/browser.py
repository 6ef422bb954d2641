"""`/web`: this terminal's conversations in a browser as well."""

from typing import TYPE_CHECKING

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen

if TYPE_CHECKING:
    from reprise.ui.web.server import WebServer


class BrowserView:
    """Serves the page for one screen, on at most one port at a time."""

    def __init__(self) -> None:
        self._server: WebServer | None = None
        self._scope = trio.CancelScope()

    async def command(self, screen: Screen, word: str) -> None:
        is_port = word.isascii() and word.isdigit() and len(word) < 6 and int(word) <= 65535
        if word not in ("", "copy", "stop") and not is_port:
            raise Refused("invalid", "Use /web, /web PORT, /web copy or /web stop.")
        if word == "stop":
            if self._server is None:
                raise Refused("missing", "No page is being served.")
            self._server = None
            self._scope.cancel()
            screen.notice("The page is no longer served, and its address is void.")
            return
        port = int(word) if is_port else 0
        server = self._server or self._start(screen, port)
        if port not in (0, server.port):
            raise Refused("invalid", f"The page is on port {server.port}; /web stop ends that.")
        if word == "copy":
            await screen.copy(server.address)
            return
        screen.notice(
            f"{server.address}\n"
            "Whoever has it can run commands as you. /web copy copies it; /web stop ends it."
        )

    def _start(self, screen: Screen, port: int) -> "WebServer":
        from reprise.ui.web.server import WebServer
        from reprise.ui.web.services import WebServices

        async def serve() -> None:
            try:
                with scope:
                    await server.run()
            finally:
                if self._server is server:
                    self._server = None

        services = WebServices(screen.startup, screen.client, lambda: screen.session.id)
        server, scope = WebServer(services, port, services.last_port), trio.CancelScope()
        self._server, self._scope = server, scope
        screen.spawn(serve)
        return server
