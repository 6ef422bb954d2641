"""Having an actor decode the paused calls for a listener that is its child.

The child may not read the memory of the actor, which is closed to all other processes, nor on many
systems that of the programs which the actor starts.
"""

import errno
import json
import select
import socket
from contextlib import suppress

from reprise.actors.tracing import calls
from reprise.actors.tracing.seccomp import Notification

_MAX_BYTES = 1 << 17
_ANSWER_WITHIN_MS = 3000


def serve(channel: socket.socket) -> None:
    """Runs in a thread of the actor."""
    with suppress(OSError):
        while question := channel.recv(_MAX_BYTES):
            answer: calls.Call | int | None
            try:
                answer = calls.decode(Notification(*json.loads(question)))
            except OSError as error:
                answer = error.errno
            channel.send(json.dumps(answer).encode())


class RemoteDecoder:
    """Asks `serve`, but not for long: native code in the actor may be making the call while it
    holds the interpreter's lock. Until the late answer has come, nothing more is asked."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)
        self._is_owed = False

    def decode(self, paused: Notification) -> calls.Call | None:
        if self._is_owed:
            self._receive(0)
        self._channel.send(json.dumps(paused).encode())
        self._is_owed = True
        answer = json.loads(self._receive(_ANSWER_WITHIN_MS) or "null")
        if isinstance(answer, int):
            raise OSError(answer, "the call could not be decoded")
        return calls.Call(*answer) if answer else None

    def _receive(self, within_ms: int) -> bytes:
        if not self._poll.poll(within_ms):
            raise OSError(errno.EACCES, "the actor does not answer")
        self._is_owed = False
        return self._channel.recv(_MAX_BYTES)
