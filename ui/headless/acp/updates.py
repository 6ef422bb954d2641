"""From a conversation's entries and events to session updates. No I/O."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from reprise.actors.protocol.content import (
    AssistantMessage,
    Text,
    Thinking,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Body, Halt, JobNotice, Note, ShellRun, Todo, TodoList
from reprise.actors.protocol.events import OutputGrew, State, Streamed
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.safe_text import as_printed, clean, one_line
from reprise.actors.transcripts.compactions import describe_record
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.headless.acp import calls
from reprise.ui.headless.acp.calls import text_block
from reprise.ui.headless.acp.jsonrpc import Json

Severity = Literal["info", "warning", "error"]

_CHUNKS = {"text": "agent_message_chunk", "thinking": "agent_thought_chunk"}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class UpdateBuilder:
    """Makes the updates of one session. Each call that it announces is finished once."""

    def __init__(self, folder: str, *, has_notices: bool) -> None:
        self.folder = folder
        self.open_calls: dict[str, Json] = {}  # those announced, and not yet finished
        self._has_notices = has_notices
        self._changed: dict[str, list[str]] = {}  # an open call's files
        self._todos: Sequence[Todo] = ()
        # Editors join adjacent chunks of a kind, so two messages need a gap between them.
        self._last_kind = ""
        self._needs_gap = False

    def streamed(self, piece: Streamed) -> Iterator[Json]:
        yield self._chunk(_CHUNKS[piece.kind], piece.text)

    def say(self, text: str) -> Iterator[Json]:
        """Words of Reprise's own, as a message."""
        self._needs_gap = True
        yield self._chunk("agent_message_chunk", text)
        self._needs_gap = True

    def notice(self, text: str, severity: Severity = "info") -> Iterator[Json]:
        if self._has_notices:
            yield {"sessionUpdate": "notice", "severity": severity, "title": text}
        else:
            yield from self.say(f"[Reprise] {text}")

    def prompted(self) -> None:
        """The editor has shown a message of its user's."""
        self._last_kind = ""

    def entry(
        self, body: Body, streamed: Sequence[Streamed] = (), images: Mapping[str, bytes] = {}
    ) -> Iterator[Json]:
        match body:
            case UserMessage():
                yield from self._user(body, images)
            case AssistantMessage():
                yield from self._assistant(body, streamed)
            case FileChanges() if body.call in self.open_calls:
                paths = (clean(one.path) for one in body.changes)
                self._changed.setdefault(body.call, []).extend(paths)
            case ToolResult():
                fields = calls.finished(body, self.folder, self._changed.pop(body.call, ()))
                if body.call not in self.open_calls:
                    known = {"title": body.name, "kind": tool_info(body.name).kind}
                    yield self.announce({"toolCallId": body.call, **known})
                yield self.finish(fields)
            case TodoList():
                yield from self._plan(body.todos)
            case Halt():
                yield from self.say(f"[Reprise] {body.outcome}: {body.reason}".removesuffix(": "))
            case ShellRun():
                yield from self._user(UserMessage(text=f"!{body.command}"), {})
                yield from self.say(fenced(as_printed(body.output)))
            case JobNotice(job=job):
                label = one_line(job.label, 100)
                yield from self.say(f"[Reprise] Background job {job.id} ({label}): {job.state}")
            case Note():
                yield from self.say(f"[Reprise] {body.text}")
            case Compaction() | Clearing():
                yield from self.say(f"[Reprise] {describe_record(body)}")

    def announce(self, fields: Json) -> Json:
        self.open_calls[fields["toolCallId"]] = fields
        self._last_kind = ""
        return {"sessionUpdate": "tool_call", **fields}

    def finish(self, fields: Json) -> Json:
        self.open_calls.pop(fields["toolCallId"], None)
        return {"sessionUpdate": "tool_call_update", **fields}

    def output_grew(self, grew: OutputGrew) -> Iterator[Json]:
        if grew.call in self.open_calls and grew.tail.strip():
            content = [calls.verbatim(as_printed(grew.tail))]
            yield {"sessionUpdate": "tool_call_update", "toolCallId": grew.call, "content": content}

    def state_changed(self, before: State, after: State) -> Iterator[Json]:
        for call in after.calls:
            if call not in before.calls and call in self.open_calls:
                running = {"toolCallId": call, "status": "in_progress"}
                yield {"sessionUpdate": "tool_call_update", **running}
        if after.todos != before.todos:
            yield from self._plan(after.todos)
        if (use := after.context) and use.window and use != before.context:
            yield {"sessionUpdate": "usage_update", "used": use.tokens, "size": use.window}
        if after.not_saved and not before.not_saved:
            yield from self.notice(f"Not saved yet: {after.not_saved}", "error")
        work = None if before.progress else after.progress
        if work and (self._has_notices or work.unit == "bytes"):  # a download is worth a message
            yield from self.notice(f"{work.label}…")

    def session_changed(self, before: SessionInfo, after: SessionInfo) -> Iterator[Json]:
        if after.title != before.title:
            changed = {"title": after.title, "updatedAt": timestamp(after.updated)}
            yield {"sessionUpdate": "session_info_update", **changed}

    def _chunk(self, kind: str, text: str) -> Json:
        gap = "\n\n" if self._needs_gap and kind == self._last_kind else ""
        self._last_kind, self._needs_gap = kind, False
        return {"sessionUpdate": kind, "content": text_block(gap + text)}

    def _user(self, message: UserMessage, images: Mapping[str, bytes]) -> Iterator[Json]:
        shown = [media for media in message.media if media.blob in images]
        names = [one.name for one in message.attachments]
        names += [media.name for media in message.media if media not in shown]
        unnamed = [f"`{name}`" for name in names if name not in message.text]
        self._needs_gap = True
        yield self._chunk("user_message_chunk", " ".join(filter(None, (message.text, *unnamed))))
        for media in shown:
            data = base64.b64encode(images[media.blob]).decode()
            content = {"type": "image", "mimeType": media.mime, "data": data}
            yield {"sessionUpdate": "user_message_chunk", "content": content}

    def _assistant(self, message: AssistantMessage, streamed: Sequence[Streamed]) -> Iterator[Json]:
        """Chunks cannot be taken back, so only what the stream left out is added."""
        for kind, block_type in (("thinking", Thinking), ("text", Text)):
            sent = "".join(piece.text for piece in streamed if piece.kind == kind)
            whole = "".join(one.text for one in message.blocks if isinstance(one, block_type))
            if whole.startswith(sent) and whole != sent:
                yield self._chunk(_CHUNKS[kind], whole[len(sent) :])
        self._needs_gap = True
        if message.stop in ("length", "cut") and not streamed:  # a live one has had its warning
            yield from self.say("[Reprise] This answer was cut off.")
        for call in message.calls:
            yield self.announce(calls.announced(call, self.folder))

    def _plan(self, todos: Sequence[Todo]) -> Iterator[Json]:
        if todos != self._todos:
            self._todos = todos
            entries = [
                {"content": todo.content, "status": todo.status, "priority": "medium"}
                for todo in todos
            ]
            yield {"sessionUpdate": "plan", "entries": entries}
