"""One thing at a time changes the course of a conversation: a turn, a compaction, a rewind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import trio


class TurnLock(ABC):
    """The side of the turn scheduler that every component may use. Nobody waits for this lock: a
    request is refused while it is held, and a turn that is due starts as it is released."""

    @property
    @abstractmethod
    def holder(self) -> str | None:
        """What is running, such as "a turn"."""

    @property
    @abstractmethod
    def closing(self) -> str | None:
        """Why the process is about to end. From then on the lock cannot be taken."""

    @property
    @abstractmethod
    def is_suspended(self) -> bool:
        """Whether a saved turn waits on a card. Taking the lock gives that turn up."""

    @property
    @abstractmethod
    def is_paused(self) -> bool:
        """Whether the user has stopped something, and has sent no message since."""

    @abstractmethod
    def take(self, what: str) -> trio.CancelScope:
        """Raises `Refused` unless the lock is free. The work runs in the scope that is returned,
        which an interrupt cancels, and then calls `release`."""

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    async def until_free(self) -> None:
        """Wait for the present holder. The next one may have started on return."""

    @abstractmethod
    async def interrupt(self) -> None:
        """Cancel the present holder and wait for it. No turn starts until the user sends a
        message, and one that is sent meanwhile has its turn under way on return."""

    @contextmanager
    def held(self, what: str) -> Iterator[None]:
        scope = self.take(what)
        try:
            with scope:
                yield
        finally:
            self.release()
