"""pi's sessions: a header, and then a tree of entries in which the last is the leaf."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from reprise.actors.protocol.content import Block, Text, Thinking, ToolCall, Usage
from reprise.actors.protocol.entries import Halt, Note, ShellRun
from reprise.actors.protocol.imports import Seal
from reprise.actors.transcripts.importers import fields
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.fields import mapping, text
from reprise.actors.transcripts.importers.positions import ROOT, TreePosition, TreePositions
from reprise.actors.transcripts.importers.source import Record, SourceFile
from reprise.actors.transcripts.importers.transcript import EntrySink, Transcript

NAME = "pi"
_BOOKKEEPING = frozenset({"model_change", "thinking_level_change", "custom", "session"})


def homes(environment: Mapping[str, str], user: Path) -> list[Path]:
    agent = Path(environment.get("PI_CODING_AGENT_DIR") or user / ".pi" / "agent")
    return [Path(environment.get("PI_CODING_AGENT_SESSION_DIR") or agent / "sessions")]


def files(home: Path) -> Iterator[Path]:
    return home.rglob("*.jsonl")


def recognises(record: Record) -> bool:
    if record.get("type") == "session":
        return "id" in record and ("cwd" in record or "timestamp" in record)
    return record.get("type") == "message" and "parentId" in record and "message" in record


def read(source: SourceFile, sink: EntrySink) -> Seal | None:
    transcript, session = Transcript(sink, "chat"), ""
    with closing(TreePositions()) as places:
        reader = _PiReader(transcript, places)
        for index, record in enumerate(source.records(sink.skipped)):
            if record.get("type") == "session" and not session:
                session, transcript.folder = text(record.get("id")), text(record.get("cwd"))
                transcript.clock(record.get("timestamp"))
            else:
                reader.take(index, record)
    return transcript.seal(NAME, session)


class _PiReader:
    def __init__(self, transcript: Transcript, places: TreePositions) -> None:
        self._transcript = transcript
        self._places = places
        self._calls: list[ToolCall] = []  # of the last answer, that have no result yet

    def take(self, index: int, record: Record) -> None:
        transcript = self._transcript
        # The first version has no ids: its entries follow each other, and are named by number.
        key = text(record.get("id")) or f"#{index}"
        before = transcript.tip
        if "parentId" in record and record["parentId"] is None:
            before = ROOT
        elif parent := self._places.after(text(record.get("parentId"))):
            before = parent
        transcript.clock(record.get("timestamp"))
        transcript.tip = self._add(before, record)
        self._places.mark(key, before, transcript.tip)

    def _add(self, place: TreePosition, record: Record) -> TreePosition:
        transcript = self._transcript
        match kind := text(record.get("type")):
            case "message":
                return self._message(place, mapping(record.get("message")))
            case "custom_message":
                return self._note(place, _content(record.get("content")).text)
            case "branch_summary" if summary := text(record.get("summary")):
                return self._note(place, f"From a branch that was left:\n{summary}")
            case "compaction":
                first = text(record.get("firstKeptEntryId"))
                first = first or f"#{fields.count(record.get('firstKeptEntryIndex'))}"
                kept = self._places.before(first)
                covers, summary = (kept or place).entry, text(record.get("summary"))
                return transcript.compact(place, summary, covers, record.get("tokensBefore"))
            case "label":
                if target := self._places.after(text(record.get("targetId"))):
                    transcript.labels[target.entry] = text(record.get("label"))
            case "session_info":
                transcript.title, transcript.named = text(record.get("name")), True
            case _ if kind not in _BOOKKEEPING:
                transcript.sink.skipped[kind] += 1
        return place

    def _message(self, place: TreePosition, message: Record) -> TreePosition:
        transcript = self._transcript
        match role := text(message.get("role")):
            case "user":
                return transcript.prompt(place, _content(message.get("content")))
            case "assistant":
                return self._answer(place, message)
            case "toolResult":
                call = self._answered_by(message)
                content = _content(message.get("content"))
                failed = message.get("isError")
                return transcript.result(place, call, content, "error" if failed else "ok")
            case "bashExecution":
                command, output = text(message.get("command")), text(message.get("output"))
                shared = not message.get("excludeFromContext")
                return transcript.add(
                    place, ShellRun(command=command, output=output, shared=shared)
                )
            case "custom" | "hookMessage":
                return self._note(place, _content(message.get("content")).text)
        transcript.sink.skipped[role] += 1
        return place

    def _answer(self, place: TreePosition, message: Record) -> TreePosition:
        blocks: list[Block] = []
        self._calls = []
        for block in fields.blocks(message.get("content")):
            match block.get("type"):
                case "text":
                    blocks.append(Text(text=text(block.get("text"))))
                case "thinking":
                    blocks.append(Thinking(text=text(block.get("thinking"))))
                case "toolCall":
                    given = (block.get("id"), block.get("name"), block.get("arguments"))
                    blocks.append(call := self._transcript.call(place, len(blocks), *given))
                    self._calls.append(call)
                    self._places.put(f"call {call.provider_id}", call.id)
        halt = None
        if (stop := message.get("stopReason")) in ("aborted", "error"):
            reason = text(message.get("errorMessage"))
            halt = Halt(outcome="interrupted" if stop == "aborted" else "failed", reason=reason)
        usage = _usage(mapping(message.get("usage")))
        return self._transcript.answer(place, blocks, message.get("model"), usage, halt)

    def _answered_by(self, result: Record) -> ToolCall:
        wanted = text(result.get("toolCallId"))
        for call in self._calls:
            if (call.provider_id or "") == wanted:
                self._calls.remove(call)
                return call
        earlier = self._places.get(f"call {wanted}") or wanted
        return ToolCall(id=earlier, name=text(result.get("toolName")), arguments={})

    def _note(self, place: TreePosition, words: str) -> TreePosition:
        return self._transcript.add(place, Note(text=words)) if words.strip() else place


def _content(given: object) -> Content:
    content = Content()
    for block in fields.blocks(given):
        if block.get("type") == "image":
            content.attach(block.get("data"))
        else:
            content.texts.append(text(block.get("text")))
    return content


def _usage(used: Record) -> Usage | None:
    counts = (used.get(name) for name in ("input", "cacheRead", "cacheWrite", "output"))
    fresh, cached, written, output = counts
    cost = mapping(used, "cost").get("total")
    return fields.usage(fresh, cached, written, output, cost) if used else None
