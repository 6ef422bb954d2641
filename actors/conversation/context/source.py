"""Entries as plain text, for the summariser and for the model's own look back. Reasoning, usage
and what the user kept from the model are left out."""

import json
from collections.abc import Mapping, Sequence

from reprise.actors.conversation.context.cutting import balanced_cuts
from reprise.actors.conversation.context.projection import Item, Projection
from reprise.actors.conversation.prompt.history import message_of
from reprise.actors.protocol import excerpts
from reprise.actors.protocol.compaction import Passage, Seam
from reprise.actors.protocol.content import AssistantMessage, ModelMessage, ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.text.cleaning import head_and_tail

# A spilled result is read whole up to this many times its head and tail: some four windows.
_SPILL_FACTOR = 64


def plain(entry: Entry, message: ModelMessage | None) -> str:
    """`message` is the entry in one of its forms."""
    match message:
        case AssistantMessage():
            calls = (
                f"→ {call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
                for call in message.calls
            )
            title, text = "assistant", "\n".join(filter(None, [message.text, *calls]))
        case ToolResult():
            status = "" if message.status == "ok" else f", {message.status}"
            title, text = f"result of {message.name}{status}", _with_media(message)
        case UserMessage() if not isinstance(entry.body, Reminder):
            title = "user" if isinstance(entry.body, UserMessage) else "notice"
            text = _with_media(message)
        case _:
            return ""
    return f"[{title} #{entry.id}]\n{text}\n\n"


def original(entry: Entry, whole: str | None = None) -> str:
    """For a file that tools read. `whole` is the text of a result that was spilled."""
    if isinstance(entry.body, ToolResult) and entry.body.name == excerpts.TOOL:
        whole = excerpts.withheld(entry.body.text)
    return _in_full(entry, whole)


def _in_full(entry: Entry, whole: str | None) -> str:
    body = entry.body if whole is None else entry.body.model_copy(update={"text": whole})
    return plain(entry, message_of(body))


def spills(items: Sequence[Item]) -> list[ToolResult]:
    bodies = (item.entry.body for item in items)
    return [body for body in bodies if isinstance(body, ToolResult) and body.spilled]


def within_reason(result: ToolResult, whole: str) -> str:
    return head_and_tail(whole, _SPILL_FACTOR * len(result.text), "too long to summarise")


def passages(view: Projection, cut: int, spilled: Mapping[str, str]) -> list[Passage]:
    """All that a summary up to `cut` has to stand for. `spilled` holds whole results, by blob."""
    source = []
    if view.base and view.compaction:
        text = f"[summary of all before]\n{view.compaction.summary}\n\n"
        text += "".join(f"[user]\n{one.text}\n\n" for one in view.compaction.carried.request)
        source.append(Passage(entry=view.base, seam=Seam.TURN, text=text))
    balanced = set(balanced_cuts(view.items))
    for at, item in enumerate(view.items[:cut]):
        body = item.entry.body
        if isinstance(body, ToolResult):
            text = _in_full(item.entry, spilled.get(body.spilled or ""))
        else:  # a message that was too large to send was never part of the conversation whole
            text = plain(item.entry, item.message)
        seam = Seam.ROUND if at in balanced else Seam.MESSAGE
        if seam is Seam.ROUND and isinstance(body, UserMessage) and not body.steering:
            seam = Seam.TURN
        if text:
            source.append(Passage(entry=item.entry.id, seam=seam, text=text))
    return source


def _with_media(message: UserMessage | ToolResult) -> str:
    unread = (f"[attached, and not read here: {one.name} ({one.mime})]" for one in message.media)
    return "\n".join([message.text, *unread])
