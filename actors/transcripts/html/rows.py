"""Entries as rows of HTML. A row has a key, so that the live page can put a newer one in its
place: a call's row is drawn again when its result comes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reprise.actors.protocol.content import (
    AssistantMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.context import (
    Clearing,
    Compaction,
    CompactionHalt,
    CompactionUndo,
    Pin,
    Unpin,
)
from reprise.actors.protocol.entries import (
    Body,
    Entry,
    Halt,
    JobNotice,
    Note,
    Reminder,
    ShellRun,
    Todo,
    TodoList,
)
from reprise.actors.text.figures import counted, duration, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.calls import todo_tally
from reprise.actors.transcripts.compactions import describe_record
from reprise.actors.transcripts.html.calls import PageContext, finished_call, folded, open_call
from reprise.actors.transcripts.html.code import code_block, output_block
from reprise.actors.transcripts.html.prose import prose
from reprise.actors.transcripts.html.tags import Html, joined, tag

_STOPS = {
    "length": "The answer reached the output limit.",
    "cut": "This answer was broken off or discarded. The model does not see it.",
    "interrupted": "The answer was cut off here.",
}
_JOB_STATUS = {"running": "running", "done": "ok", "failed": "error", "stopped": "not_run"}


class HtmlRow(NamedTuple):
    key: str
    html: Html


class Rows:
    """Draws the entries of a branch, in their order."""

    def __init__(self, around: PageContext) -> None:
        self.open_calls: dict[str, ToolCall] = {}
        self._around = around

    def draw(self, entries: Iterable[Entry]) -> list[HtmlRow]:
        return [HtmlRow(*row) for row in dict(self._rows(entries)).items()]

    def skip(self, entries: Iterable[Entry]) -> None:
        """They are drawn already, but the results of their calls may be yet to come."""
        for entry in entries:
            if isinstance(entry.body, AssistantMessage):
                self.open_calls.update((call.id, call) for call in entry.body.calls)
            elif isinstance(entry.body, ToolResult):
                self.open_calls.pop(entry.body.call, None)

    def _rows(self, entries: Iterable[Entry]) -> Iterator[tuple[str, Html]]:
        around = self._around
        for entry in entries:
            body = entry.body
            if isinstance(body, AssistantMessage):
                for number, block in enumerate(body.blocks):
                    if isinstance(block, ToolCall):
                        self.open_calls[block.id] = block
                        yield self.key_of(block), open_call(block, around)
                    elif html := answer(block):
                        yield f"{entry.id}.{number}", html
                if body.stop != "done":
                    yield entry.id, tag("p.aside", _STOPS[body.stop])
            elif isinstance(body, ToolResult):
                lost = ToolCall(id=body.call, name=body.name, arguments={})
                call = self.open_calls.pop(body.call, lost)
                yield self.key_of(call), finished_call(call, body, around)
            elif other := _other(body, entry.at, around):
                yield entry.id, other

    @staticmethod
    def key_of(call: ToolCall) -> str:
        return f"call.{call.id}"


def transcript(entries: Sequence[Entry], around: PageContext) -> Html:
    return joined(tag("div.row", row.html) for row in Rows(around).draw(entries) if row.html)


def answer(block: Text | Thinking) -> Html:
    if not block.text.strip():
        return Html()
    if isinstance(block, Text):
        return prose(block.text)
    label = f"Thought for {duration(block.seconds)}" if block.seconds >= 1 else "Thinking"
    return folded("thinking", [tag("span", label)], prose(block.text))


def todo_list(todos: Sequence[Todo]) -> Html:
    return tag("ul.todos", *(tag(f"li.{todo.status}", todo.content) for todo in todos))


def stamp(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
    except (OverflowError, OSError, ValueError):  # an imported session can name any time
        return ""


def _other(body: Body, at: float, around: PageContext) -> Html | None:
    match body:
        case UserMessage():
            return _user(body, at, around)
        case ShellRun():
            aside = None if body.shared else tag("p.aside", "Not shared with the model")
            command = code_block(f"$ {body.command}", "console")
            return tag("div.shell", command, output_block(body.output), aside)
        case JobNotice(job=job):
            heading: list[str | None] = [
                tag("b", f"{job.id} {job.state}"),
                " ",
                tag("span.subject", one_line(job.label, 300)),
                tag("span.facts", duration(job.seconds)),
            ]
            record = around.record(job.record) if job.record else None
            return folded(
                f"call.{_JOB_STATUS[job.state]}", heading, output_block(body.text), record
            )
        case TodoList():
            title = tag("p", tag("b", "To-do"), f" · {todo_tally(body.todos)}")
            return tag("div.plan", title, todo_list(body.todos))
        case Halt():
            reason = body.reason and f" · {body.reason}"
            return tag(f"p.halt.{body.outcome}", tag("b", body.outcome.capitalize()), reason)
        case Note():
            return tag("p.aside", body.text)
        case Reminder() if quoted := body.recalled:
            sessions = counted(len({one.session for one in quoted}), "conversation")
            return around.recalled(f"Recalled {sessions}", quoted)
        case Compaction():
            return folded("compaction", [tag("span", describe_record(body))], prose(body.summary))
        case Clearing() | CompactionHalt() | CompactionUndo() | Pin() | Unpin():
            return tag("p.aside", describe_record(body))
        case _:
            return None


def _user(message: UserMessage, at: float, around: PageContext) -> Html:
    attached = (
        folded("attachment", [short_path(one.name, around.folder)], tag("pre.output", one.text))
        for one in message.attachments
    )
    return tag(
        "div.user.steering" if message.steering else "div.user",
        tag("span.speaker", around.speaker, ", during the turn" if message.steering else "", " "),
        tag("time", stamp(at)),
        tag("div.plain", message.text.strip("\n"), dir="auto"),
        message.expansion
        and folded("attachment", ["As the model read it"], tag("pre.output", message.expansion)),
        *attached,
        *map(around.media, message.media),
    )
