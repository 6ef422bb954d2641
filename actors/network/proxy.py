"""The HTTP proxy that is the sandbox's way out: tunnels, plain requests and WebSockets."""

import select
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import h11
import trio

from reprise.actors.network.routes import Blocked, Hop, NoServer, Router, Unreachable
from reprise.actors.network.streams import BROKEN, reset_on_close, splice
from reprise.actors.runtime.hosts import Target, parse_target

_PER_CONNECTION = (b"connection", b"keep-alive")
_NEVER_PASSED = (b"host", b"proxy-connection", b"proxy-authorization", b"proxy-authenticate")
_MAX_HEAD_BYTES = 1 << 18
_IMPATIENT_AFTER_S = 0.25

Head = h11.Request | h11.Response | h11.InformationalResponse


class _Peer:
    """One side of an HTTP/1.1 connection."""

    def __init__(self, role: Any, stream: trio.abc.Stream) -> None:
        self.stream = stream
        self.http = h11.Connection(role, _MAX_HEAD_BYTES)

    async def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(bytes(await self.stream.receive_some()))
        return event

    async def send(self, *events: h11.Event) -> None:
        await self.stream.send_all(b"".join(self.http.send(event) or b"" for event in events))

    async def pass_body(self, to: "_Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await to.send(event)
        await to.send(h11.EndOfMessage())


async def serve(router: Router, stream: trio.SocketStream) -> None:
    """Serve one client until it leaves. Nothing that it or a server sends makes this raise."""
    client = _Peer(h11.SERVER, stream)
    try:
        while isinstance(request := await client.receive(), h11.Request):
            await _answer(router, stream, client, request)
            if client.http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return
            client.http.start_next_cycle()
    except* (*BROKEN, h11.ProtocolError, NoServer):
        # For a port with no server, an error page would look as if one had answered.
        reset_on_close(stream)


async def _answer(
    router: Router, stream: trio.SocketStream, client: _Peer, request: h11.Request
) -> None:
    is_tunnel = request.method == b"CONNECT"
    try:
        scheme, authority, path = _split(request)
        target = parse_target(authority, 443 if is_tunnel else 80)
    except ValueError as error:
        await _refuse(client, request, HTTPStatus.BAD_REQUEST, f"{error}.")
        return
    began = trio.current_time()
    try:
        hop = await router.open(target, scheme)
        async with hop.stream:
            if trio.current_time() - began > _IMPATIENT_AFTER_S and _has_left(stream):
                return  # it may have sent the request again, which must not arrive twice
            server = _Peer(h11.CLIENT, hop.stream)
            if is_tunnel:
                await _tunnel(client, server, hop, target)
                return
            if hop.proxy_headers is not None:
                path = f"http://{authority}{path}"
            headers = [(b"Host", authority.encode()), *_passed(request), *(hop.proxy_headers or ())]
            await server.send(h11.Request(method=request.method, target=path, headers=headers))
            await _exchange(client, server, hop)
    except Blocked as error:
        router.note(target, error)
        await _refuse(client, request, HTTPStatus.FORBIDDEN, f"{target} is blocked. {error}")
    except Unreachable as error:
        router.note(target, error)
        await _refuse(client, request, HTTPStatus.BAD_GATEWAY, f"{target}: {error}")


def _split(request: h11.Request) -> tuple[str, str, str]:
    """Return a request's scheme, authority and path. Raises `ValueError`."""
    text = request.target.decode()
    if request.method == b"CONNECT":
        return "https", text, ""
    if request.method.upper() == b"TRACE":  # the user's proxy would echo its password
        raise ValueError("TRACE is not passed on")
    parts = urlsplit(text)
    if parts.scheme not in ("http", "ws"):
        raise ValueError("send a whole http:// address, or use CONNECT")
    path = text[len(f"{parts.scheme}://{parts.netloc}") :]
    return "http", parts.netloc.rpartition("@")[2], path if path.startswith("/") else f"/{path}"


async def _tunnel(client: _Peer, server: _Peer, hop: Hop, target: Target) -> None:
    if hop.proxy_headers is not None:
        headers = [(b"Host", str(target).encode()), *hop.proxy_headers]
        request = h11.Request(method="CONNECT", target=str(target), headers=headers)
        await server.send(request, h11.EndOfMessage())
        if (status := (await server.receive()).status_code) // 100 != 2:
            raise Unreachable(f"the user's own proxy answered {status}")
    await client.receive()  # the end of the request
    await client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
    await _switch(client, server)


async def _exchange(client: _Peer, server: _Peer, hop: Hop) -> None:
    """The request's body and the answer travel at once, since a server may answer early."""

    async def send_body() -> None:
        with suppress(trio.BrokenResourceError):  # the answer may say why it stopped reading
            await client.pass_body(server)
        sent.set()

    sent = trio.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(send_body)
        while True:
            head = await server.receive()
            needs_login = head.status_code == 407 and hop.proxy_headers is not None
            if needs_login:
                break
            if head.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                await sent.wait()
            fields = {"status_code": head.status_code, "reason": head.reason}
            await client.send(type(head)(**fields, headers=_passed(head)))
            if head.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
                await _switch(client, server)
                break
            if isinstance(head, h11.Response):
                await server.pass_body(client)
                break
        nursery.cancel_scope.cancel()
    if needs_login:
        raise Unreachable("the user's own proxy answered 407")


async def _switch(client: _Peer, server: _Peer) -> None:
    await server.stream.send_all(client.http.trailing_data[0])
    await client.stream.send_all(server.http.trailing_data[0])
    await splice(client.stream, server.stream)


def _passed(head: Head) -> list[tuple[bytes, bytes]]:
    names = dict(head.headers)
    dropped = [*_NEVER_PASSED, *([] if b"upgrade" in names else _PER_CONNECTION)]
    if b"transfer-encoding" in names:
        dropped.append(b"content-length")
    return [
        (name, value) for name, value in head.headers.raw_items() if name.lower() not in dropped
    ]


def _has_left(stream: trio.SocketStream) -> bool:
    poll = select.poll()
    poll.register(stream.socket, select.POLLRDHUP)
    return bool(poll.poll(0))


async def _refuse(client: _Peer, request: h11.Request, status: HTTPStatus, why: str) -> None:
    body = f"Reprise's sandbox: {why}\n".encode()
    headers = {
        "Content-Type": "text/plain",
        "Content-Length": str(len(body)),
        "Connection": "close",
    }
    head = h11.Response(status_code=status, reason=status.phrase, headers=list(headers.items()))
    data = [] if request.method == b"HEAD" else [h11.Data(body)]
    await client.send(head, *data, h11.EndOfMessage())
