"""JSON-RPC with a language server, over its standard streams."""

import itertools
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.piped_process import PipedProcess
from reprise.actors.text.safe_text import one_line

_HEADER = re.compile(rb"content-length: *(\d{1,12})\r\n(?:[^\r\n]+\r\n)*\r\n", re.I)
_MAX_HEADER_BYTES = 8192
_MAX_MESSAGE_BYTES = 32 << 20
_MAX_UNSENT = 1000
_TRY_AGAIN = (-32800, -32801, -32802)  # the request was cancelled, or a document changed meanwhile
_RETRY_AFTER_S = 0.2


class ServerFailed(Exception):
    """The server cannot be used. The text follows its name: "ended with exit code 1"."""


class Connection:
    """Sends messages in order without waiting for the server to read them.

    `handle` is given the method and parameters of each message that the server starts, and returns
    the result if it is a request. It must not block.
    """

    def __init__(self, process: PipedProcess, handle: Callable[[str, Any], object]) -> None:
        self._process = process
        self._handle = handle
        self._ids = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[dict[str, Any]]] = {}
        self._outbox, self._unsent = trio.open_memory_channel[bytes](_MAX_UNSENT)

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: object) -> Any:
        """Raises `Refused` if the server answers with an error."""
        while True:
            number = next(self._ids)
            self._waiting[number], replies = trio.open_memory_channel[dict[str, Any]](1)
            try:
                self._send({"id": number, "method": method, "params": params})
                reply = await replies.receive()
            finally:
                self._waiting.pop(number, None)
            if not isinstance(error := reply.get("error"), dict):
                return reply.get("result")
            if error.get("code") not in _TRY_AGAIN:
                raise Refused("invalid", f"answered: {one_line(str(error.get('message')), 300)}")
            await trio.sleep(_RETRY_AFTER_S)

    async def write(self) -> None:
        with suppress(trio.BrokenResourceError):  # how the process ends says more
            async for body in self._unsent:
                await self._process.stdin.send_all(b"Content-Length: %d\r\n\r\n" % len(body) + body)

    async def read(self) -> None:
        """Returns when the server closes its output. Raises `ServerFailed`."""
        unread = bytearray()
        async for data in self._process.stdout:
            unread += data
            while header := _HEADER.search(unread, 0, _MAX_HEADER_BYTES):
                start, end = header.end(), header.end() + int(header[1])
                if end > _MAX_MESSAGE_BYTES:
                    raise ServerFailed("sent a message of more than 32 MiB")
                if end > len(unread):
                    break
                self._take(json.loads(unread[start:end].decode(errors="replace")))
                del unread[:end]
            if not header and len(unread) > _MAX_HEADER_BYTES:
                raise ServerFailed("does not speak the Language Server Protocol")

    def _take(self, message: dict[str, Any]) -> None:
        if "method" in message:
            result = self._handle(message["method"], message.get("params"))
            if "id" in message:
                self._send({"id": message["id"], "result": result})
        elif waiter := self._waiting.pop(message.get("id", 0), None):
            waiter.send_nowait(message)

    def _send(self, message: dict[str, object]) -> None:
        try:
            self._outbox.send_nowait(json.dumps({"jsonrpc": "2.0", **message}).encode())
        except trio.WouldBlock:
            raise ServerFailed("does not read its input") from None
