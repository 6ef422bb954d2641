"""One chain of Claude Code's records as entries.

An answer is spread over several records, and its results hang from whichever held their call, so
they look like branches. They are gathered into one step, and every record of it leads to its end.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from reprise.actors.protocol.content import Block, Status, Text, Thinking, ToolCall, Usage
from reprise.actors.protocol.entries import Halt, Note, ShellRun
from reprise.actors.transcripts.importers import fields
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.fields import mapping, text
from reprise.actors.transcripts.importers.positions import ROOT, TreePosition, TreePositions
from reprise.actors.transcripts.importers.source import Record
from reprise.actors.transcripts.importers.transcript import Transcript

_KNOWN = frozenset({"user", "assistant", "system", "attachment", "progress"})
_INJECTED = re.compile(
    r"\s*<(ide_\w+|system-reminder|local-command-\w+|command-message)>.*?</\1>\s*", re.DOTALL
)
_INTERRUPTED = "[Request interrupted by user"
_REJECTED = "The user doesn't want to proceed with this tool use"


def parent_of(record: Record) -> str:
    return text(record.get("parentUuid")) or text(record.get("logicalParentUuid"))


@dataclass
class _Step:
    id: str
    place: TreePosition
    stamp: object
    model: object
    blocks: list[Block] = field(default_factory=list)
    usage: Usage | None = None
    calls: dict[str, list[ToolCall]] = field(default_factory=dict)  # that have no result yet
    results: list[tuple[object, ToolCall, Record, str]] = field(default_factory=list)
    later: list[Record] = field(default_factory=list)  # what was said while its calls ran
    members: set[str] = field(default_factory=set)


class Chain:
    """Adds one chain of records to a transcript. `subagent` imports the subagent with a given id,
    and returns the id of its record, or None if there is none."""

    def __init__(
        self, transcript: Transcript, places: TreePositions, subagent: Callable[[str], str | None]
    ) -> None:
        self.transcript = transcript
        self.opening = ""  # its first prompt
        self._places = places
        self._subagent = subagent
        self._step: _Step | None = None
        self._boundary: Record = {}
        self._command = ""

    def knows(self, uuid: str) -> bool:
        return self._in_step(uuid) or self._places.after(uuid) is not None

    def go_to(self, uuid: str) -> None:
        self.transcript.tip = self._places.after(uuid) or self.transcript.tip

    def take(self, record: Record) -> None:
        uuid, kind = text(record.get("uuid")), text(record.get("type"))
        if kind not in _KNOWN:
            self.transcript.sink.skipped[kind] += 1
        if not self._joins_step(record, kind):
            if _is_said(record, kind):
                self.flush()
            before = self._place_of(record)
            if kind != "assistant" or record.get("isApiErrorMessage"):
                self._places.mark(uuid, before, self._add(before, record, kind))
                return
            message = mapping(record.get("message"))
            stamp, model = record.get("timestamp"), message.get("model")
            self._step = _Step(text(message.get("id")), before, stamp, model)
            self._gather(self._step, message)
        assert self._step is not None
        self._step.members.add(uuid)

    def flush(self) -> None:
        step, self._step, transcript = self._step, None, self.transcript
        if step is None:
            return
        transcript.clock(step.stamp)
        model = None if step.model == "<synthetic>" else step.model
        place = transcript.answer(step.place, step.blocks, model, step.usage)
        for stamp, call, block, agent in step.results:
            transcript.clock(stamp)
            place = self._result(place, call, block, agent)
        for record in step.later:
            transcript.clock(record.get("timestamp"))
            place = self._words(place, record, steering=bool(step.results))
        for wanted, calls in step.calls.items():
            if calls:
                self._places.put(f"call {wanted}", f"{calls[0].id} {calls[0].name}")
        for uuid in step.members:
            self._places.mark(uuid, step.place, place)

    def _in_step(self, uuid: str) -> bool:
        return self._step is not None and uuid in self._step.members

    def _place_of(self, record: Record) -> TreePosition:
        parent = parent_of(record)
        if found := self._places.after(parent):
            return found
        is_root = not parent and "parentUuid" in record and record.get("type") == "user"
        return ROOT if is_root and not record.get("isCompactSummary") else self.transcript.tip

    def _joins_step(self, record: Record, kind: str) -> bool:
        step, message = self._step, mapping(record.get("message"))
        if step is None:
            return False
        if kind == "assistant":
            # Words that follow a result answer it, even from a proxy that gives all one id.
            kinds = [block.get("type") for block in fields.blocks(message.get("content"))]
            goes_on = not step.results or kinds == ["tool_use"]
            if joins := bool(step.id) and text(message.get("id")) == step.id and goes_on:
                self._gather(step, message)
            return joins
        results = _results(record)
        if any(step.calls.get(text(one.get("tool_use_id"))) for one in results):
            agent = text(mapping(record, "toolUseResult").get("agentId"))
            for block in results:
                if calls := step.calls.get(text(block.get("tool_use_id"))):
                    step.results.append((record.get("timestamp"), calls.pop(0), block, agent))
            if len(results) < len(fields.blocks(message.get("content"))):
                step.later.append(record)
            return True
        parent = parent_of(record)
        if not self._in_step(parent) and self.knows(parent):
            return False
        if _queued(record) is not None:
            step.later.append(record)
            return True
        return not _is_said(record, kind) and bool(parent)

    def _gather(self, step: _Step, message: Record) -> None:
        for block in fields.blocks(message.get("content")):
            match block.get("type"):
                case "text":
                    step.blocks.append(Text(text=text(block.get("text"))))
                case "thinking":
                    step.blocks.append(Thinking(text=text(block.get("thinking"))))
                case "tool_use":
                    given = (block.get("id"), block.get("name"), block.get("input"))
                    call = self.transcript.call(step.place, len(step.blocks), *given)
                    step.blocks.append(call)
                    step.calls.setdefault(text(given[0]), []).append(call)
        if used := mapping(message, "usage"):
            usage = fields.usage(
                used.get("input_tokens"),
                used.get("cache_read_input_tokens"),
                used.get("cache_creation_input_tokens"),
                used.get("output_tokens"),
            )
            if step.usage is None or usage.output_tokens >= step.usage.output_tokens:
                step.usage = usage

    def _add(self, place: TreePosition, record: Record, kind: str) -> TreePosition:
        transcript = self.transcript
        if not _is_said(record, kind):
            return place
        transcript.clock(record.get("timestamp"))
        if kind == "system":
            self._boundary = mapping(record.get("compactMetadata"))
            return place
        if kind == "assistant":
            reason = _content(mapping(record, "message").get("content")).text
            return transcript.add(place, Halt(outcome="failed", reason=reason))
        if record.get("isCompactSummary"):
            return self._compaction(place, record)
        agent = text(mapping(record, "toolUseResult").get("agentId"))
        for block in _results(record):  # it came after its step had been left
            wanted = text(block.get("tool_use_id"))
            id, _, name = (self._places.get(f"call {wanted}") or wanted).partition(" ")
            call = ToolCall(id=id, name=name or "unnamed", arguments={})
            place = self._result(place, call, block, agent)
        return self._words(place, record, steering=kind == "attachment")

    def _compaction(self, place: TreePosition, record: Record) -> TreePosition:
        facts, self._boundary = self._boundary, {}
        first = text(mapping(facts, "preservedSegment").get("headUuid"))
        kept = self._places.before(first)
        summary = _content(mapping(record, "message").get("content")).text
        covers, manual = (kept or place).entry, facts.get("trigger") == "manual"
        return self.transcript.compact(
            place, summary, covers, facts.get("preTokens"), manual=manual
        )

    def _result(
        self, place: TreePosition, call: ToolCall, block: Record, agent: str
    ) -> TreePosition:
        content = _content(block.get("content"))
        status: Status = "ok"
        if block.get("is_error"):
            status = "denied" if content.text.startswith(_REJECTED) else "error"
        record = self._subagent(agent) or self._subagent(text(call.arguments.get("prompt")))
        return self.transcript.result(place, call, content, status, record)

    def _words(self, place: TreePosition, record: Record, *, steering: bool) -> TreePosition:
        """What a user's record holds besides results. Much of it was never typed."""
        transcript, queued = self.transcript, _queued(record)
        content = _content(mapping(record, "message").get("content") if queued is None else queued)
        content.texts = [_typed(one) for one in content.texts]
        words = content.text
        if words.startswith(_INTERRUPTED):
            return transcript.add(place, Halt(outcome="interrupted"))
        if words.startswith("<task-notification>"):
            return transcript.add(place, Note(text=_inside(words, "summary") or words))
        if words.startswith("<bash-input>"):
            self._command = _inside(words, "bash-input")
            return place
        if words.startswith(("<bash-stdout>", "<bash-stderr>")):
            output = _inside(words, "bash-stdout") + _inside(words, "bash-stderr")
            return transcript.add(
                place, ShellRun(command=self._command, output=output, shared=True)
            )
        self.opening = self.opening or words
        return transcript.prompt(place, content, steering=steering)


def _is_said(record: Record, kind: str) -> bool:
    """Whether it is part of the conversation, or only a link of the chain."""
    if kind == "system":
        return record.get("subtype") == "compact_boundary"
    if kind == "user":
        return bool(record.get("isCompactSummary") or not record.get("isMeta"))
    return kind == "assistant" or _queued(record) is not None


def _queued(record: Record) -> object | None:
    attachment = mapping(record.get("attachment"))
    return attachment.get("prompt") if attachment.get("type") == "queued_command" else None


def _results(record: Record) -> list[Record]:
    blocks = fields.mappings(mapping(record, "message").get("content"))
    return [block for block in blocks if block.get("type") == "tool_result"]


def _typed(words: str) -> str:
    start = 0
    while injected := _INJECTED.match(words, start):
        start = injected.end()
    words = words[start:]
    if words.startswith("<command-name>"):
        return f"{_inside(words, 'command-name')} {_inside(words, 'command-args')}".strip()
    return words


def _inside(words: str, tag: str) -> str:
    return words.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _content(given: object) -> Content:
    content = Content()
    for block in fields.blocks(given):
        source = mapping(block.get("source"))
        if block.get("type") not in ("image", "document"):
            content.texts.append(text(block.get("text")))
        elif source.get("type") == "text":
            content.texts.append(text(source.get("data")))
        else:
            content.attach(source.get("data") or source.get("url"), block["type"])
    return content
