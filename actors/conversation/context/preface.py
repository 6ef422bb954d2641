"""The words that stand, at the start of a request, for all that a compaction covers."""

import re
from collections.abc import Sequence

from reprise.actors.conversation.context.forms import HISTORY
from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.prompt.history import aside
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.context import Compaction, Pin

_INTRODUCTION = (
    "The earlier part of this conversation was replaced by a summary. For exact details, grep or "
    f"read_file the originals in {HISTORY}/."
)
_WORDS = (
    "The user's earlier messages, oldest first. What they ask for is done unless the summary says "
    "otherwise; rules that they set still hold:"
)
_ANSWERED = "The turn for the message above has ended, as the summary tells."
_UNDER_WAY = "The summary holds your work so far on the message above. Go on from there."


def preface(compaction: Compaction, pins: Sequence[Pin]) -> list[UserMessage]:
    """`pins` are those whose own entries are no longer sent."""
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
    media = tuple(one for pin in pins for one in pin.media)
    messages = [aside("\n\n".join(sections)).model_copy(update={"media": media})]
    if carried.request:
        messages += (*carried.request, aside(_ANSWERED if carried.answered else _UNDER_WAY))
    return messages
