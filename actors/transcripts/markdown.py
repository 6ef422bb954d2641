"""A branch as Markdown: every message, call and output, and none of Reprise's reminders."""

import json
import re
import time
from collections.abc import Iterator, Sequence

from reprise.actors.protocol.content import (
    AssistantMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Body, Entry, Halt, JobNotice, Note, ShellRun
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.text.safe_text import inert, one_line
from reprise.actors.transcripts.calls import summarise_call
from reprise.actors.transcripts.compactions import describe_record


def render(info: SessionInfo, entries: Sequence[Entry], status: str = "") -> str:
    began = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.created))
    facts = filter(None, (_code(info.id), _code(info.folder), info.model, began, status))
    parts = [f"# {info.title or info.id}", " · ".join(facts)]
    speaker = None
    for entry in entries:
        if isinstance(entry.body, UserMessage | AssistantMessage) and entry.body.type != speaker:
            speaker = entry.body.type
            parts.append("## User" if speaker == "user" else "## Assistant")
        parts += _paragraphs(entry.body)
    return inert("\n\n".join(part for part in parts if part.strip())) + "\n"


def _paragraphs(body: Body) -> Iterator[str]:
    match body:
        case UserMessage():
            yield _closed(body.text)
            if body.expansion:
                yield f"As the model read it:\n\n{fenced(body.expansion)}"
            for attachment in body.attachments:
                yield f"Attached {_code(attachment.name)}:\n\n{fenced(attachment.text)}"
            yield from (f"Attached {_code(media.name)} ({media.mime})" for media in body.media)
        case AssistantMessage():
            yield from map(_block, body.blocks)
            if body.stop != "done":
                yield "*(cut off)*"
        case ToolResult():
            status = "" if body.status == "ok" else f" ({body.status.replace('_', ' ')})"
            yield f"Result of {_code(body.name)}{status}:\n\n{fenced(body.text)}"
            if body.diff:
                yield fenced(body.diff, "diff")
        case ShellRun():
            yield fenced(f"$ {body.command}\n{body.output}", "console")
        case Note() | JobNotice():
            yield fenced(body.text)
        case Halt():
            yield f"*{body.outcome.capitalize()}*" + (
                f": {_code(body.reason)}" if body.reason else ""
            )
        case Clearing():
            yield f"*{describe_record(body)}*"
        case Compaction():
            yield "*The conversation so far was summarised for the model:*"
            yield _quoted(body.summary)
        case _:
            pass


def _block(block: Text | Thinking | ToolCall) -> str:
    if isinstance(block, Text):
        return _closed(block.text)
    if isinstance(block, Thinking):
        return _quoted(f"*Thinking*\n\n{block.text.strip()}") if block.text.strip() else ""
    arguments = json.dumps(block.arguments, indent=2, ensure_ascii=False)
    title = summarise_call(block, limit=120).title
    return f"Call {_code(block.name)} ({_code(title)}):\n\n{fenced(arguments, 'json')}"


def _ticks(text: str, least: int) -> str:
    """More backticks than `text` has in a row, so that it cannot close its own fence."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])


def fenced(text: str, language: str = "") -> str:
    text = inert(text).rstrip("\n")
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def _code(text: str) -> str:
    text = one_line(text, 500)
    padded = f" {text} " if "`" in text else text
    return f"{_ticks(text, 1)}{padded}{_ticks(text, 1)}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _closed(text: str) -> str:
    """A message that ends inside a code fence must not swallow those after it."""
    fence = None
    for marks, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})(.*)$", text, re.MULTILINE):
        if fence is None and not (marks[0] == "`" and "`" in rest):
            fence = marks
        elif fence is not None and marks.startswith(fence) and not rest.strip():
            fence = None
    return text.rstrip() + (f"\n{fence}" if fence else "")
