"""opencode's sessions: a list of messages, each with its parts. A tool's part holds its result."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Protocol

from reprise.actors.protocol.content import (
    Attachment,
    Block,
    Status,
    Text,
    Thinking,
    ToolCall,
    Usage,
)
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.imports import Seal
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import decode
from reprise.actors.transcripts.importers import fields
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.fields import count, mapping, mappings, text
from reprise.actors.transcripts.importers.positions import TreePosition, TreePositions
from reprise.actors.transcripts.importers.source import Record, SourceFile, parse
from reprise.actors.transcripts.importers.transcript import (
    MAX_SUBAGENT_DEPTH,
    EntrySink,
    Transcript,
)

NAME = "opencode"
MAX_EXPORT_BYTES = 256 * 1024 * 1024  # it is one JSON value, and so is read whole
_EXPORT = re.compile(rb'(?:Exporting session: ses_[A-Za-z0-9]+)?\s*(\{)\s*"(?:info|messages)"\s*:')
_MARK = re.compile(rb'"(?:id|sessionID)"\s*:\s*"ses_|"projectID"\s*:')
_UNTITLED = re.compile(r"(New|Child) session - \d{4}-")
_BOOKKEEPING = frozenset({"step-start", "step-finish", "snapshot", "patch", "agent", "retry"})

Message = tuple[Record, list[Record]]


class OpencodeSessions(Protocol):
    def messages(self, session: str) -> Iterator[Message]: ...

    def children(self, session: str) -> Iterable[Record]: ...


def is_export(source: SourceFile) -> bool:
    return bool(_EXPORT.match(source.head) and _MARK.search(source.head))


def read_export(source: SourceFile, sink: EntrySink) -> Seal | None:
    if source.size > MAX_EXPORT_BYTES:
        limit = f"an opencode export may be at most {MAX_EXPORT_BYTES >> 20} MiB"
        raise Refused("invalid", f"{limit}; `--from opencode` reads a session of any size")
    data = source.read(source.size)
    if (export := parse(data[data.index(b"{") :], "it")) is None:
        raise Refused("invalid", "it is an opencode export that is cut short or damaged")
    return read(_Export(export), mapping(export, "info"), sink)


def read(sessions: OpencodeSessions, info: Record, sink: EntrySink) -> Seal | None:
    transcript = Transcript(sink, "chat")
    _OpencodeReader(transcript, sessions).read(info)
    return transcript.seal(NAME, text(info.get("id")))


class _Export:
    def __init__(self, export: Record) -> None:
        self._messages = mappings(export.get("messages"))

    def messages(self, session: str) -> Iterator[Message]:
        return ((mapping(one, "info"), mappings(one.get("parts"))) for one in self._messages)

    def children(self, session: str) -> Iterable[Record]:
        return ()


class _OpencodeReader:
    def __init__(self, transcript: Transcript, sessions: OpencodeSessions) -> None:
        self._transcript = transcript
        self._sessions = sessions
        self._records: dict[str, str] = {}
        self._places = TreePositions()
        self._compaction: Record = {}  # the request that the next summary answers

    def read(self, info: Record) -> None:
        transcript, session = self._transcript, text(info.get("id"))
        transcript.folder = text(info.get("directory"))
        transcript.title = "" if _UNTITLED.match(title := text(info.get("title"))) else title
        transcript.clock(mapping(info, "time").get("created"))
        children = self._sessions.children(session) if transcript.depth < MAX_SUBAGENT_DEPTH else ()
        for one in children:
            child = transcript.child(text(one.get("id")))
            _OpencodeReader(child, self._sessions).read(one)
            if child.messages:
                self._records[text(one.get("id"))] = child.record
        with closing(self._places):
            self._messages(session)
            transcript.tip = self._start_of(mapping(info, "revert").get("messageID"))

    def _start_of(self, message: object) -> TreePosition:
        return self._places.before(text(message)) or self._transcript.tip

    def _messages(self, session: str) -> None:
        transcript = self._transcript
        for message, parts in self._sessions.messages(session):
            self._places.mark(text(message.get("id")), transcript.tip, transcript.tip)
            transcript.clock(mapping(message, "time").get("created"))
            if message.get("role") == "user":
                self._prompt(parts)
            elif message.get("role") != "assistant":
                transcript.sink.skipped[text(message.get("role"))] += 1
            elif message.get("summary") is True:
                self._summary(message, parts)
            else:
                self._answer(message, parts)

    def _prompt(self, parts: list[Record]) -> None:
        content, added = Content(), []
        for part in parts:
            match kind := text(part.get("type")):
                case "text" if part.get("synthetic"):  # mostly a file that the prompt mentions
                    added.append(text(part.get("text")))
                case "text":
                    content.texts.append("" if part.get("ignored") else text(part.get("text")))
                case "file":
                    _attach(content, part)
                case "subtask":
                    content.texts.append(text(part.get("prompt")))
                case "compaction":
                    self._compaction = part
                case _ if kind not in _BOOKKEEPING:
                    self._transcript.sink.skipped[kind] += 1
        if content and added:
            content.files.append(Attachment(name="context", text="\n".join(added)))
        self._transcript.prompt(self._transcript.tip, content)

    def _summary(self, message: Record, parts: list[Record]) -> None:
        transcript, request = self._transcript, self._compaction
        said = (text(part.get("text")) for part in parts if part.get("type") == "text")
        summary = "" if message.get("error") else "\n\n".join(said)
        covers = self._start_of(request.get("tail_start_id")).entry
        usage, manual = _usage(message), not request.get("auto")
        tokens = usage.input_tokens if usage else 0
        transcript.compact(transcript.tip, summary, covers, tokens, manual=manual, usage=usage)

    def _answer(self, message: Record, parts: list[Record]) -> None:
        """Early versions kept all the steps of a turn in one message."""
        transcript = self._transcript
        blocks: list[Block] = []
        states: list[tuple[ToolCall, Record]] = []
        for part in parts:
            match kind := text(part.get("type")):
                case "step-start" if states:
                    transcript.answer(transcript.tip, blocks, message.get("modelID"), None)
                    self._results(states)
                    blocks, states = [], []
                case "text":
                    blocks.append(Text(text=text(part.get("text"))))
                case "reasoning":
                    blocks.append(Thinking(text=text(part.get("text"))))
                case "tool":
                    state = mapping(part.get("state"))
                    given = (part.get("callID"), part.get("tool"), state.get("input"))
                    blocks.append(call := transcript.call(transcript.tip, len(blocks), *given))
                    states.append((call, state))
                case _ if kind not in _BOOKKEEPING:
                    transcript.sink.skipped[kind] += 1
        halt = None
        if error := mapping(message.get("error")):
            aborted = error.get("name") == "MessageAbortedError"
            reason = "" if aborted else text(mapping(error, "data").get("message"))
            halt = Halt(outcome="interrupted" if aborted else "failed", reason=reason)
        transcript.answer(transcript.tip, blocks, message.get("modelID"), _usage(message), halt)
        self._results(states)

    def _results(self, states: list[tuple[ToolCall, Record]]) -> None:
        for call, state in states:
            if state.get("status") not in ("completed", "error"):
                continue
            content = Content([text(state.get("output")) or text(state.get("error"))])
            for part in mappings(state.get("attachments")):
                _attach(content, part)
            content.texts += (one.text for one in content.files)
            facts = mapping(state.get("metadata"))
            failed = state["status"] == "error" or facts.get("exit")
            status: Status = "error" if failed else "ok"
            record = self._records.get(text(facts.get("sessionId")))
            self._transcript.result(self._transcript.tip, call, content, status, record)


def _attach(content: Content, part: Record) -> None:
    url, name = text(part.get("url")), text(part.get("filename")) or "file"
    if text(part.get("mime")).startswith(("image/", "application/pdf")):
        content.attach(url, name)
    elif url.startswith("data:"):  # any other address is never followed
        with suppress(ValueError):
            if (found := decode(base64.b64decode(url.partition(";base64,")[2]))) is not None:
                content.files.append(Attachment(name=name, text=found))


def _usage(message: Record) -> Usage | None:
    if not (tokens := mapping(message.get("tokens"))):
        return None
    cache, cost = mapping(tokens, "cache"), message.get("cost")
    output = count(tokens.get("output")) + count(tokens.get("reasoning"))
    return fields.usage(tokens.get("input"), cache.get("read"), cache.get("write"), output, cost)
