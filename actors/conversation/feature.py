"""How a feature joins a conversation."""

from collections.abc import Sequence
from typing import Any

from reprise.actors.conversation.features.commands.command import Slash
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.tools.base import Tool


class Feature:
    """Each method does nothing until it is overridden."""

    def tools(self) -> Sequence[Tool[Any]]:
        """Asked again whenever the settings change."""
        return ()

    async def commands(self) -> Sequence[Slash]:
        """Asked whenever they are listed or one is run. Of two with one name, the first holds."""
        return ()

    def handlers(self) -> Handlers:
        return {}

    def opened(self) -> None:
        """The session is loaded, or its settings have changed."""

    async def before_turn(self) -> None:
        """What began the turn is saved, and the model is not yet asked. It may be cancelled."""

    def compacted(self) -> None:
        """Within a turn, a summary has replaced entries, and perhaps this part's reminders."""

    def turn_ended(self) -> None:
        """Its last entries are appended, and may not be saved yet."""
