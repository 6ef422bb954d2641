"""How much a server may send."""

import trio

MAX_MESSAGE_BYTES = 32 << 20
TOO_LARGE = "sent a message of more than 32 MiB"
_MAX_MESSAGES = 5000
_PERIOD_S = 10.0


class Broken(Exception):
    """The server is of no more use. The text follows its name: "ended with exit code 1"."""


class Pace:
    def __init__(self) -> None:
        self._since = trio.current_time()
        self._count = 0

    def count(self) -> None:
        """One more message. Raises `Broken` if that makes a flood."""
        if trio.current_time() - self._since > _PERIOD_S:
            self._since, self._count = trio.current_time(), 0
        self._count += 1
        if self._count > _MAX_MESSAGES:
            raise Broken(f"sent more than {_MAX_MESSAGES:,} messages in {_PERIOD_S:g}s")
