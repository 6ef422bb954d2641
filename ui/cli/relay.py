"""`reprise relay`: the server through which a phone reaches a computer."""

import argparse
import gc
import signal
import ssl
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.output import DONE, say, show
from reprise.ui.web import site
from reprise.ui.web.remote.relay import PAGE_SOCKETS, Relay


def run(given: argparse.Namespace) -> int:
    if given.write_page is not None:
        _write_page(Path(given.write_page))
        return DONE
    if not 0 <= given.port <= 65535:
        given.parser.error("a port is a number up to 65535")
    if given.key and not given.cert:
        given.parser.error("--key needs --cert")
    trio.run(_serve, given.host, given.port, given.cert and _tls(given.cert, given.key))
    return DONE


async def _serve(host: str, port: int, tls: ssl.SSLContext | None) -> None:
    gc.enable()
    socket = site.listen(host, port)
    plain = trio.SocketListener(trio.socket.from_stdlib_socket(socket))
    port = plain.socket.getsockname()[1]
    listener = trio.SSLListener(plain, tls, https_compatible=True) if tls else plain
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with trio.open_nursery() as nursery:
            await nursery.start(trio.serve_listeners, Relay().attend, [listener])
            show(f"http{'s' if tls else ''}://{f'[{host}]' if ':' in host else host}:{port}")
            if not tls:
                say("a phone needs TLS: put this behind your own, or give --cert and --key")
            await anext(signals)
            nursery.cancel_scope.cancel()


def _tls(certificate: str, key: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        is_content = isinstance(error, ssl.SSLError)
        why = "a PEM certificate and its own key are needed" if is_content else error.strerror
        files = " and ".join(filter(None, (certificate, key)))
        raise Refused("invalid", f"cannot use {files}: {why}") from None
    return context


def _write_page(folder: Path) -> None:
    """A static host sends no security policy, so the page carries its own."""
    files = site.static_files()
    policy = site.security_policy(PAGE_SOCKETS)
    tag = f'<head>\n<meta http-equiv="content-security-policy" content="{policy}">'
    files["index.html"] = files["index.html"].replace(b"<head>", tag.encode(), 1)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / "relay.js").exists():
        raise Refused("invalid", f"{folder} holds other files; name a folder for the page alone")
    for name, data in files.items():
        (folder / name).write_bytes(data)
    say(f"wrote the page to {folder}; serve it over HTTPS, and set remote.page to its address")
