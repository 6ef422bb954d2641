"""`/web`: this terminal's conversations in a browser as well."""

from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen

if TYPE_CHECKING:
    from reprise.ui.web.server import WebServer


class _Serving(NamedTuple):
    server: "WebServer"
    scope: trio.CancelScope


_SERVING: WeakKeyDictionary[Screen, _Serving] = WeakKeyDictionary()


async def web(screen: Screen, word: str) -> None:
    is_port = word.isascii() and word.isdigit() and len(word) < 6 and int(word) <= 65535
    if word not in ("", "copy", "stop") and not is_port:
        raise Refused("invalid", "Use /web, /web PORT, /web copy or /web stop.")
    if word == "stop":
        if screen not in _SERVING:
            raise Refused("missing", "No page is being served.")
        _SERVING.pop(screen).scope.cancel()
        screen.notice("The page is no longer served, and its address is void.")
        return
    port = int(word) if is_port else 0
    server = _SERVING[screen].server if screen in _SERVING else _start(screen, port)
    if port not in (0, server.port):
        raise Refused("invalid", f"The page is on port {server.port}; /web stop ends that.")
    if word == "copy":
        await screen.copy(server.address)
        return
    screen.notice(
        f"{server.address}\n"
        "Whoever has it can run commands as you. /web copy copies it; /web stop ends it."
    )


def _start(screen: Screen, port: int) -> "WebServer":
    from reprise.ui.web.server import WebServer
    from reprise.ui.web.services import WebServices

    async def serve() -> None:
        try:
            with serving.scope:
                await serving.server.run()
        finally:
            if _SERVING.get(screen) is serving:
                del _SERVING[screen]

    services = WebServices(screen.startup, screen.client, lambda: screen.session.id)
    serving = _SERVING[screen] = _Serving(WebServer(services, port), trio.CancelScope())
    screen.spawn(serve)
    return serving.server


HANDLERS = {"web": web}
