"""One thing at a time changes the course of a conversation: a turn, a compaction, a rewind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from reprise.actors.runtime.errors import Refused


class TurnLock:
    def __init__(self) -> None:
        self.holder: str | None = None
        self.paused = False  # the user stopped something, so nothing starts until they speak
        self.closing: str | None = None  # why the process is about to end
        self.on_free: Callable[[], None] = lambda: None
        self._scope = trio.CancelScope()
        self._freed = trio.Event()

    def take(self, what: str) -> trio.CancelScope:
        """The work runs in the scope that is returned, and then calls `release`."""
        if self.closing is not None:
            raise Refused("gone", f"the session is closing: {self.closing}")
        if self.holder is not None:
            raise Refused("invalid", f"{what} cannot start while {self.holder} is running")
        self.holder, self._scope, self._freed = what, trio.CancelScope(), trio.Event()
        return self._scope

    def release(self) -> None:
        self.holder = None
        self._freed.set()
        self.on_free()

    @contextmanager
    def held(self, what: str) -> Iterator[trio.CancelScope]:
        scope = self.take(what)
        try:
            with scope:
                yield scope
        finally:
            self.release()

    async def until_free(self) -> None:
        if self.holder is not None:
            await self._freed.wait()

    async def interrupt(self) -> None:
        self.paused = True
        while self.holder is not None:
            self._scope.cancel()
            await self._freed.wait()
