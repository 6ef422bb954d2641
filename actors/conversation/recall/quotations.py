"""A deleted session's words leave the saved entries that quoted it. This has them leave an open
conversation too, whichever terminal did the deleting."""

from reprise.actors.conversation.core import Core
from reprise.actors.conversation.part import Part
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.runtime.insist import insist


class Quotations(Part):
    def __init__(self, core: Core) -> None:
        self._core = core

    async def before_turn(self) -> None:
        journal = self._core.journal
        if quoting := tuple(entry.id for entry in journal.entries if _quotes(entry)):
            found = await insist(self._core.mailbox, recall.ReadUnquoted(entries=quoting))
            if saved := {entry.id: entry for entry in found.entries}:
                journal.entries[:] = [saved.get(entry.id, entry) for entry in journal.entries]


def _quotes(entry: Entry) -> bool:
    match entry.body:
        case Reminder(topic=excerpts.TOPIC, text=text) | ToolResult(name=excerpts.TOOL, text=text):
            return bool(excerpts.sources(text))
    return False
