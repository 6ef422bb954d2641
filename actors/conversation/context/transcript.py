"""Entries as plain text, for the summariser, the history files and `/aside`.

Reasoning, usage and whatever the user kept from the model are left out.
"""

import json
from collections.abc import Mapping

from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.projection import Projection, balanced_cuts
from reprise.actors.conversation.prompt.history import message_of
from reprise.actors.protocol import excerpts
from reprise.actors.protocol.compaction import Boundary, SourceBlock
from reprise.actors.protocol.content import AssistantMessage, ModelMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import AskAside
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.providers.request import ModelRequest
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import head_and_tail
from reprise.actors.text.tokens import clipped, estimate

# A spilled result is read whole up to this many times its head and tail: some four windows.
_SPILL_FACTOR = 64
_ASIDE_SYSTEM = (
    "You are a coding agent, and below is a record of your conversation with the user. They have "
    "stepped aside from it to ask you something. You have no tools now, and the work does not go "
    "on from your reply. Answer briefly, in the user's language, and say so if you do not know."
)
_ASIDE_QUESTIONS = {
    "summary": "Summarise this conversation for me: the goal, what is done, and what is left.",
    "recap": "I am back after a break. In three short sentences at most, and with no heading, say "
    "where the work stands and what the next step is.",
}
_RECAP_READS_TOKENS = 8000  # nobody asked for it, so it should be cheap


def entry_text(entry: Entry, message: ModelMessage | None) -> str:
    """`message` is the entry as it is sent, which may be shortened."""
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


def history_text(entry: Entry, whole: str | None = None) -> str:
    """The entry as a history file has it. `whole` is the text of a result that was spilled."""
    if isinstance(entry.body, ToolResult) and entry.body.name == excerpts.TOOL:
        whole = excerpts.withheld(entry.body.text)
    return _in_full(entry, whole)


def _in_full(entry: Entry, whole: str | None) -> str:
    body = entry.body if whole is None else entry.body.model_copy(update={"text": whole})
    return entry_text(entry, message_of(body))


def abridged(result: ToolResult, whole: str) -> str:
    return head_and_tail(whole, _SPILL_FACTOR * len(result.text), "too long to summarise")


def source_blocks(view: Projection, cut: int, spilled: Mapping[str, str]) -> list[SourceBlock]:
    """All that a summary up to `cut` has to stand for. `spilled` holds whole results, by blob."""
    source = []
    if view.base and view.compaction:
        text = f"[summary of all before]\n{view.compaction.summary}\n\n"
        request = filter(None, map(message_of, view.compaction.carried.request))
        text += "".join(f"[user]\n{one.text}\n\n" for one in request)
        source.append(SourceBlock(entry=view.base, boundary=Boundary.TURN, text=text))
    balanced = set(balanced_cuts(view.items))
    for at, item in enumerate(view.items[:cut]):
        body = item.entry.body
        if isinstance(body, ToolResult):
            text = _in_full(item.entry, spilled.get(body.spilled or ""))
        else:  # a message that was too large to send was never part of the conversation whole
            text = entry_text(item.entry, item.message)
        boundary = Boundary.ROUND if at in balanced else Boundary.MESSAGE
        if boundary is Boundary.ROUND and isinstance(body, UserMessage) and not body.steering:
            boundary = Boundary.TURN
        if text:
            source.append(SourceBlock(entry=item.entry.id, boundary=boundary, text=text))
    return source


def _with_media(message: UserMessage | ToolResult) -> str:
    unread = (f"[attached, and not read here: {one.name} ({one.mime})]" for one in message.media)
    return "\n".join([message.text, *unread])


def aside_request(view: Projection, budget: Budget, asked: AskAside) -> ModelRequest:
    """A request that asks about the conversation, and does not become part of it."""
    question = " ".join(filter(None, (_ASIDE_QUESTIONS.get(asked.kind), asked.text.strip())))
    if not question:
        raise Refused("usage", "there is no question: /aside what does this error mean?")
    room = budget.input * 9 // 10 - estimate(_ASIDE_SYSTEM + question) - 40
    if room < budget.input // 4:
        raise Refused("invalid", "that question is too long for this model's window")
    if asked.kind == "recap":
        room = min(room, _RECAP_READS_TOKENS)
    record = "".join(entry_text(item.entry, item.message) for item in (*view.head, *view.items))
    if not record and asked.kind != "question":
        raise Refused("invalid", "nothing has been said yet")
    record = clipped(record, room, "there is no room for them")
    text = f"<conversation>\n{record}</conversation>\n\n{question}"
    return ModelRequest(
        system=_ASIDE_SYSTEM,
        messages=[UserMessage(text=text)],
        max_output_tokens=min(budget.reserve, 4096),
        thinking="off",
    )
