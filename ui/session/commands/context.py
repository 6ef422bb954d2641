"""/compact, /compaction, /pin, /aside and /summary."""

import time

from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import (
    AskAside,
    Compact,
    CompactionHalt,
    Compactions,
    ListCompactions,
    SetPin,
    UndoCompaction,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT, describe_record
from reprise.ui.session.commands.results import (
    Choice,
    ChoiceList,
    MarkdownResult,
    RecordedRefusal,
    Result,
    TextResult,
)
from reprise.ui.session.session import Session


async def compact(session: Session, hint: str) -> TextResult:
    record = (await session.call(Compact(hint=hint))).record
    if record is None:
        return TextResult(NOTHING_TO_COMPACT, brief=True)
    if isinstance(record, CompactionHalt):
        raise RecordedRefusal("invalid", describe_record(record))
    return TextResult(describe_record(record), recorded=True)


async def compaction(session: Session, words: str) -> Result:
    found = await read_compactions(session, words)
    by_number = {str(at): one for at, one in enumerate(reversed(found.newest_first), 1)}
    match words.split():
        case []:
            return TextResult(found.sent)
        case ["undo"]:
            await session.call(UndoCompaction())
            return TextResult("Compaction taken back", recorded=True)
        case ["history"]:
            return history_choices(found)
        case ["history", number] if number in by_number:
            opened = await session.open("fork", session.id, fork_tip=by_number[number].before)
            return TextResult("This is the history before that compaction", opened=opened)
        case ["history", _]:
            raise Refused("invalid", "There is no such compaction; /compaction history lists them")
    raise Refused("usage", f"/compaction {words} needs the full screen, which opens your editor")


def history_choices(found: Compactions) -> ChoiceList:
    """Newest first, as in `found`. The oldest has the number 1."""
    choices = [
        Choice(
            f"/compaction history {len(found.newest_first) - index}",
            time.strftime("%b %d %H:%M", time.localtime(one.at)),
            one.record.summary,
        )
        for index, one in enumerate(found.newest_first)
    ]
    return ChoiceList("Open the history from before a compaction", choices)


async def read_compactions(session: Session, words: str) -> Compactions:
    if words not in ("", "edit", "undo", "write") and words.split()[0] != "history":
        raise Refused("usage", "/compaction takes edit, undo, history or write, or nothing")
    found = await session.call(ListCompactions())
    if words != "write" and not found.newest_first:
        raise Refused("missing", "Nothing has been compacted on this branch; /compact does it now")
    return found


async def pin(session: Session, words: str) -> Result:
    pinned = {one.entry for one in (await session.call(ListCompactions())).pins}
    messages = [
        (entry.id, f"{'›' if isinstance(entry.body, UserMessage) else ' '} {text}")
        for entry in await session.branch()
        if isinstance(entry.body, UserMessage | AssistantMessage)
        and (text := one_line(entry.body.text, 400))
    ]
    if not messages:
        raise Refused("missing", "There is no message to pin yet")
    by_number = {str(number): one for number, one in enumerate(messages, 1)}
    if words in by_number:
        entry, label = by_number[words]
        await session.call(SetPin(entry=entry, pinned=entry not in pinned))
        verb = "Unpinned" if entry in pinned else "Pinned"
        return TextResult(f"{verb}: {one_line(label[2:], 60)}", recorded=True)
    choices = [
        Choice(f"/pin {number}", label, note="pinned" if entry in pinned else "")
        for number, (entry, label) in reversed(by_number.items())
    ]
    choices.sort(key=lambda choice: not choice.note)
    title = "Pin a message, so that it is always sent"
    return ChoiceList(title, choices, words, verb="pin or unpin")


async def aside(session: Session, question: str) -> MarkdownResult:
    if not question:
        raise Refused("usage", "/aside takes a question: /aside what does this error mean?")
    return MarkdownResult((await session.call(AskAside(kind="question", text=question))).text)


async def summary(session: Session, focus: str) -> MarkdownResult:
    return MarkdownResult((await session.call(AskAside(kind="summary", text=focus))).text)
