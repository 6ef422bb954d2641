"""Getting job actors for a conversation's commands, and giving them up."""

from contextlib import suppress

from reprise.actors.conversation.services import Services
from reprise.actors.protocol.job import StandBy
from reprise.actors.runtime.errors import Refused


class JobActors:
    """Keeps one actor from a command to the next of the same turn. Forking an actor, copying the
    pages that it touches and clearing it away cost several times as much as a short command."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._idle: str | None = None

    async def take(self) -> str:
        """The address of an actor that runs nothing. Keep it or dismiss it afterwards."""
        address, self._idle = self._idle, None
        return address or await self._services.spawn("job")

    def keep(self, address: str) -> None:
        """Nothing of its command may be left, neither a process nor its log."""
        self._services.nursery.start_soon(self._stand_by, address)

    def dismiss_idle(self) -> None:
        if self._idle is not None:
            self._services.dismiss_soon(self._idle)
            self._idle = None

    async def _stand_by(self, address: str) -> None:
        self.dismiss_idle()
        self._idle = address
        with suppress(Refused):
            await self._services.mailbox.call(address, StandBy())
        if self._idle == address:  # nobody took it, so it has died or been stopped
            self.dismiss_idle()
