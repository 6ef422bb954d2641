"""A deleted session's words leave the saved entries that quoted it. This has them leave an open
conversation too, whichever terminal did the deleting."""

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.runtime.store_calls import call_store


class Quotations(Feature):
    def __init__(self, services: Services) -> None:
        self._services = services

    async def before_turn(self) -> None:
        journal = self._services.journal
        if quoting := tuple(entry.id for entry in journal.entries if _quotes(entry)):
            found = await call_store(self._services.mailbox, recall.ReadUnquoted(entries=quoting))
            if saved := {entry.id: entry for entry in found.entries}:
                journal.entries[:] = [saved.get(entry.id, entry) for entry in journal.entries]


def _quotes(entry: Entry) -> bool:
    match entry.body:
        case Reminder(topic=excerpts.TOPIC, text=text) | ToolResult(name=excerpts.TOOL, text=text):
            return bool(excerpts.sources(text))
    return False
