"""The shorter messages that are sent in place of cleared, shortened or summarised entries."""

import re
from collections.abc import Sequence
from typing import TypeVar, cast

from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.prompt.history import aside, message_of
from reprise.actors.protocol.content import ModelMessage, ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.context import Compaction, Pin
from reprise.actors.text.safe_text import head_and_tail, one_line
from reprise.actors.transcripts.calls import describe_call

_WithMedia = TypeVar("_WithMedia", bound=UserMessage | ToolResult)

HISTORY_FOLDER = "/conversation_history"
_INTRODUCTION = (
    "The earlier part of this conversation was replaced by a summary. For exact details, grep or "
    f"read_file the originals in {HISTORY_FOLDER}/."
)
_WORDS = (
    "The user's earlier messages, oldest first. What they ask for is done unless the summary says "
    "otherwise; rules that they set still hold:"
)
_FILES = (
    "Next come your latest reads of the files that you were working on, and your changes to them "
    "since. They are repeated from before the summary, and were not run again."
)
_ANSWERED = "The turn for the message above has ended, as the summary tells."
_UNDER_WAY = "The summary holds your work so far on the message above. Go on from there."


def original_path(entry: str) -> str:
    return f"{HISTORY_FOLDER}/{entry}.txt"


def cleared(result: ToolResult, call: ToolCall | None, entry: str, kept_chars: int) -> ToolResult:
    """The stub depends on nothing that can change, so it stays in the prompt cache."""
    what = describe_call(call) if call else one_line(result.name, 40)
    lines = result.text.rstrip("\n").count("\n") + 1
    verb = "shortened" if kept_chars else "cleared"
    note = f"[{what}: {lines:,}-line output {verb}; read_file {original_path(entry)}]"
    text = f"{result.text[:kept_chars]}…\n{note}" if kept_chars else note
    return result.model_copy(update={"text": text, "media": ()})


def shortened(message: UserMessage, entry: str, kept_chars: int) -> UserMessage:
    where = f"read_file or grep {original_path(entry)} for all of it"
    short = message.model_copy(update={"text": head_and_tail(message.text, kept_chars, where)})
    return without_media(short, len(message.media))


def without_media(message: _WithMedia, count: int) -> _WithMedia:
    """Replace the first `count` images and PDFs by their names."""
    notes = (f"[{one.name} ({one.mime}) is left out to save room]" for one in message.media[:count])
    text = "\n".join([message.text, *notes])
    return cast(
        _WithMedia, message.model_copy(update={"text": text, "media": message.media[count:]})
    )


def summary_messages(compaction: Compaction, pins: Sequence[Pin]) -> list[ModelMessage]:
    """The messages that open a request in place of all that `compaction` covers. `pins` are those
    whose own entries are no longer sent."""
    carried, skills = compaction.carried, compaction.carried.skills
    words = (f"<message>\n{text}\n</message>" for text in carried.words)
    pinned = (f'<message from="{pin.speaker}">\n{pin.text}\n</message>' for pin in pins)
    lists = {
        _WORDS: "\n".join(words),
        "Messages that the user pinned, which still apply:": "\n".join(pinned),
        "Skills that you loaded, which still apply:": enclosed(
            "\n".join(filter(None, skills.values()))
        ),
        "Skills that you loaded, and must load again to use:": ", ".join(
            n for n in skills if not skills[n]
        ),
        "Files changed:": "\n".join(carried.changed),
        "Files read:": "\n".join(carried.read),
        "The plan:": carried.plan,
        "Your to-do list:": "\n".join(carried.todos),
        "Jobs that were running:": "\n".join(carried.jobs),
    }
    # It may quote a file or a page, which must not be able to end it and go on in Reprise's voice.
    summary = re.sub(r"</(?=summary>|system-reminder>)", "</ ", compaction.summary)
    sections = [_INTRODUCTION, f"<summary>\n{summary}\n</summary>"]
    sections += (f"{title}\n{text}" for title, text in lists.items() if text)
    if carried.files:
        sections.append(_FILES)
    media = tuple(one for pin in pins for one in pin.media)
    opening = aside("\n\n".join(sections)).model_copy(update={"media": media})
    bodies = [opening, *(message for one in carried.files for message in one.messages)]
    if carried.request:
        bodies += (*carried.request, aside(_ANSWERED if carried.answered else _UNDER_WAY))
    return list(filter(None, map(message_of, bodies)))
