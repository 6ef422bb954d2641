"""The records of context management, each in one line for the user."""

from reprise.actors.protocol.context import (
    Clearing,
    Compaction,
    CompactionHalt,
    CompactionUndo,
    ContextBody,
    Pin,
    Unpin,
)
from reprise.actors.protocol.sessions import Totals
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line
from reprise.actors.text.tokens import rounded

NOTHING_TO_COMPACT = "Nothing to compact yet"


def describe_record(record: ContextBody) -> str:
    match record:
        case Compaction():
            verb = {"manual": "Compacted", "edit": "Summary edited"}.get(record.trigger)
            sizes = f"~{rounded(record.tokens_before)} → ~{rounded(record.tokens_after)} tokens"
            if not record.tokens_before:  # another agent may not have recorded it
                sizes = ""
            facts = [verb or "Auto-compacted", sizes, _usage(record.spent), *record.omissions]
        case CompactionHalt():
            reason = f": {one_line(record.reason, 400)}" if record.reason else ""
            facts = [f"Compaction {record.outcome}{reason}", "the context is unchanged"]
            facts.append(_usage(record.spent))
            if kept := record.parts_kept:
                facts.append(f"/compact goes on from {counted(kept, 'finished part')}")
        case CompactionUndo():
            facts = ["Compaction taken back", "the model sees those messages again"]
        case Clearing():
            verb = "Shortened" if any(record.kept_chars.values()) else "Cleared"
            what = counted(len(record.kept_chars), "old result")
            facts = [f"{verb} {what if record.freed_tokens else 'earlier text'}"]
            if record.freed_tokens:
                facts.append(f"~{rounded(record.freed_tokens)} tokens freed")
            if record.cache_was_lost:
                facts.append("the cache was lost anyway")
            facts.append("the model can read the originals")
        case Pin():
            facts = [f"Pinned: {one_line(record.text, 60)}"]
        case Unpin():
            facts = ["Unpinned a message"]
    return " · ".join(filter(None, facts))


def _usage(spent: Totals) -> str:
    if spent.unreported == spent.requests:
        return "usage unreported" if spent.requests else ""
    used = f"used {rounded(spent.input_tokens)} in, {rounded(spent.output_tokens)} out"
    return used + (f", {spent.unreported} unreported" if spent.unreported else "")
