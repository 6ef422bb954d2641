"""Opening and joining the TCP connections that pass between the sandbox and the machine."""

import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

import trio

BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError)
NewSocket = Callable[[int], trio.socket.SocketType]


async def connect_inside(
    new_socket: NewSocket, addresses: Sequence[str], port: int
) -> trio.SocketStream:
    """Connect to a server in the sandbox, given the addresses that it listens on."""
    sock = new_socket(socket.AF_INET6 if ":" in addresses[0] else socket.AF_INET)
    try:
        await sock.connect((addresses[0], port))
    except BaseException:
        sock.close()
        raise
    return trio.SocketStream(sock)


async def splice(one: trio.abc.Stream, other: trio.abc.Stream) -> None:
    """Copy both ways until both sides have finished sending, or either breaks."""

    async def copy(source: trio.abc.Stream, sink: trio.abc.Stream) -> None:
        with suppress(*BROKEN):
            async for data in source:
                await sink.send_all(data)
            if isinstance(sink, trio.abc.HalfCloseableStream):
                await sink.send_eof()
                return
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy, one, other)
        nursery.start_soon(copy, other, one)


def reset_on_close(stream: trio.SocketStream) -> None:
    """Have the other side see a failure, and not the end of an answer."""
    with suppress(*BROKEN):
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
