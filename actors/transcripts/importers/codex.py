"""Codex's rollouts: a log of the items that the model read and wrote, with events among them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from reprise.actors.protocol.content import Block, Text, Thinking, ToolCall, Usage
from reprise.actors.protocol.entries import Halt, ShellRun
from reprise.actors.protocol.imports import Seal
from reprise.actors.transcripts.importers import fields
from reprise.actors.transcripts.importers.codex_folder import SHELVES, Folder, home_of, spawner_of
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.fields import count, mapping, text
from reprise.actors.transcripts.importers.positions import TreePosition
from reprise.actors.transcripts.importers.source import Record, SourceFile, opened, parse
from reprise.actors.transcripts.importers.transcript import (
    MAX_SUBAGENT_DEPTH,
    EntrySink,
    Transcript,
)

NAME = "Codex"
_MOST_PAGES = 200
_MOST_TURNS_BACK = 10_000
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_BOOKKEEPING = frozenset({"world_state", "token_usage_record", "ghost_snapshot", "session_meta"})
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|</?image\b[^>]*>\s*$|<(environment_context|user_instructions"
    r"|turn_aborted|skill|subagent_notification|permissions instructions|INSTRUCTIONS)>)"
)
_SHELL = re.compile(r"\s*<user_shell_command>\s*<command>(.*?)</command>\s*<result>(.*)", re.DOTALL)
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)


def homes(environment: Mapping[str, str], user: Path) -> list[Path]:
    return [Path(environment.get("CODEX_HOME") or user / ".codex") / shelf for shelf in SHELVES]


def files(home: Path) -> Iterator[Path]:
    return home.rglob("*.jsonl")


def recognises(record: Record) -> bool:
    kinds = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
    is_early = record.get("record_type") == "state"  # its items had no envelope
    is_early |= record.keys() >= {"id", "timestamp", "instructions"}
    return is_early or (record.get("type") in kinds and "payload" in record)


def read(
    source: SourceFile, sink: EntrySink, folders: dict[Path, Folder], *, alone: bool
) -> Seal | None:
    """`folders` keeps what is learnt for the next file. Unless it is asked for `alone`, a
    subagent's thread is left for its parent to bring."""
    home = home_of(source.path)
    root = home or source.path.parent
    folder = folders.setdefault(root, Folder(root, is_home=home is not None))
    meta = _meta(source)
    if not alone and (spawner := spawner_of(meta)) and folder.page(spawner):
        return None
    transcript, thread = Transcript(sink, "responses"), text(meta.get("id"))
    _CodexReader(transcript, folder, thread).read(source)
    transcript.folder = text(meta.get("cwd")) or transcript.folder
    transcript.title, transcript.named = folder.titles.get(thread, (transcript.title, False))
    return transcript.seal(NAME, thread)


def _meta(source: SourceFile) -> Record:
    first = next(source.records(Counter()), {})
    if "type" not in first:
        return first
    return mapping(first, "payload") if first["type"] == "session_meta" else {}


class _CodexReader:
    def __init__(self, transcript: Transcript, folder: Folder, thread: str) -> None:
        self._transcript = transcript
        self._folder = folder
        self._thread = thread
        self._model = ""
        self._turns: list[TreePosition] = []  # where each began
        self._blocks: list[Block] = []  # of the answer in hand
        self._stamp: object = None
        self._results: list[tuple[object, ToolCall, Record]] = []
        self._calls: dict[str, list[ToolCall]] = {}  # that have no result yet
        self._usage: Usage | None = None
        self._is_complete = False  # its usage has come after it
        self._total: object = None

    def read(self, source: SourceFile) -> None:
        for record in self._history(source, None, _MOST_PAGES):
            self._take(record)
        self._flush()
        if self._transcript.depth < MAX_SUBAGENT_DEPTH:
            for thread, path in self._folder.children(self._thread):
                with opened(path) as page:
                    _CodexReader(self._transcript.child(thread), self._folder, thread).read(page)

    def _history(self, source: SourceFile, end: object, pages: int) -> Iterator[Record]:
        """A file may go on from a point in another, after a fork or a step back."""
        skipped = self._transcript.sink.skipped
        if base := mapping(_meta(source), "history_base"):
            path = self._folder.page(text(base.get("thread_id")))
            if path is None or path.resolve() == source.path.resolve() or not pages:
                skipped["earlier file not found"] += 1
            else:
                with opened(path) as earlier:
                    yield from self._history(earlier, base.get("end_ordinal_exclusive"), pages - 1)
        for number, record in enumerate(source.records(skipped)):
            if isinstance(end, int) and (count(record.get("ordinal")) or number) >= end:
                return
            yield record

    def _take(self, record: Record) -> None:
        kind, stamp = text(record.get("type")), record.get("timestamp")
        payload = mapping(record.get("payload"))
        if kind == "response_item":
            self._item(payload, stamp)
        elif kind == "event_msg":  # most of them repeat an item
            self._event(payload, stamp)
        elif kind == "turn_context":
            self._flush()
            self._model = text(payload.get("model"))
            self._transcript.folder = self._transcript.folder or text(payload.get("cwd"))
        elif kind == "compacted":
            self._compaction(payload, stamp)
        elif not kind:
            self._transcript.clock(stamp)
        elif kind not in _BOOKKEEPING:
            self._item(record, stamp)

    def _item(self, item: Record, stamp: object) -> None:
        kind = text(item.get("type"))
        if kind == "message" and item.get("role") != "assistant":
            if item.get("role") == "user":
                self._prompt(_content(item.get("content"), typed=True), stamp)
        elif kind.endswith("_output"):
            if calls := self._calls.get(wanted := text(item.get("call_id"))):
                self._results.append((stamp, calls.pop(0), item))
                if not calls:
                    del self._calls[wanted]
            else:
                self._transcript.sink.skipped["result without a call"] += 1
        elif kind in ("message", "reasoning", *_CALLS):
            if self._results or self._is_complete:
                self._flush()
            self._stamp = self._stamp if self._blocks else stamp
            self._blocks.append(self._block(kind, item))
        elif kind not in _BOOKKEEPING:
            self._transcript.sink.skipped[kind] += 1

    def _block(self, kind: str, item: Record) -> Block:
        if kind == "message":
            return Text(text=_content(item.get("content")).text)
        if kind == "reasoning":
            return Thinking(text=_content(item.get("content") or item.get("summary")).text)
        given = item.get("arguments") or item.get("action") or {"input": item.get("input", "")}
        id, name = text(item.get("call_id")), item.get("name") or kind.removesuffix("_call")
        call = self._transcript.call(self._transcript.tip, len(self._blocks), id, name, given)
        if not any(isinstance(one, ToolCall) and one.provider_id == id for one in self._blocks):
            self._calls.pop(id, None)  # an earlier call of that id will get no result now
        self._calls.setdefault(id, []).append(call)
        return call

    def _prompt(self, content: Content, stamp: object) -> None:
        if not content:
            return
        self._flush()
        transcript = self._transcript
        transcript.clock(stamp)
        if ran := _SHELL.match(content.text):
            output = ran[2].rpartition("</result>")[0].strip()
            transcript.add(
                transcript.tip, ShellRun(command=ran[1].strip(), output=output, shared=True)
            )
        else:
            self._turns.append(transcript.tip)
            del self._turns[:-_MOST_TURNS_BACK]
            transcript.prompt(transcript.tip, content)

    def _event(self, event: Record, stamp: object) -> None:
        transcript = self._transcript
        match event.get("type"):
            case "token_count" if info := mapping(event.get("info")):
                total, last = info.get("total_token_usage"), mapping(info, "last_token_usage")
                if last and (total is None or total != self._total):  # it is often sent twice
                    if self._usage is not None:  # some versions log it before its answer
                        self._flush()
                    self._is_complete = bool(self._blocks)
                    cached = count(last.get("cached_input_tokens"))
                    fresh = count(last.get("input_tokens")) - cached
                    self._usage = fields.usage(fresh, cached, 0, last.get("output_tokens"))
                self._total = total
            case "task_started":
                self._flush()
            case "turn_aborted":
                self._flush()
                transcript.clock(stamp)
                transcript.add(transcript.tip, Halt(outcome="interrupted"))
            case "thread_rolled_back" if self._turns and (turns := count(event.get("num_turns"))):
                self._flush()
                transcript.tip = self._turns[-turns:][0]
                del self._turns[-turns:]
            case "thread_name_updated":
                transcript.title = text(event.get("thread_name"))

    def _compaction(self, payload: Record, stamp: object) -> None:
        transcript, summary = self._transcript, text(payload.get("message"))
        said = "".join(one.text for one in self._blocks if isinstance(one, Text)).strip()
        usage = None
        if said and not self._results and summary.rstrip().endswith(f"\n{said}"):
            # The request for the summary is logged like any other.
            self._blocks, usage = [], self._usage
        tokens = self._usage.input_tokens if self._usage else 0
        self._flush()
        kept = fields.mappings(payload.get("replacement_history"))
        mine = (
            _content(one.get("content"), typed=True) for one in kept if one.get("role") == "user"
        )
        words = [one.text for one in mine if one.text not in ("", summary)]
        transcript.clock(stamp)
        transcript.compact(
            transcript.tip, summary, transcript.tip.entry, tokens, words=words, usage=usage
        )

    def _flush(self) -> None:
        transcript = self._transcript
        transcript.clock(self._stamp if self._blocks else None)
        transcript.answer(transcript.tip, self._blocks, self._model, self._usage)
        for stamp, call, item in self._results:
            content, failed = _output(item.get("output"))
            transcript.clock(stamp)
            record = self._spawned(content.text) if "spawn" in call.name else None
            transcript.result(transcript.tip, call, content, "error" if failed else "ok", record)
        self._blocks, self._results, self._usage, self._is_complete = [], [], None, False

    def _spawned(self, output: str) -> str | None:
        threads = (thread for thread, _ in self._folder.children(self._thread))
        thread = next((one for one in threads if one and one in output), None)
        return self._transcript.child(thread).record if thread else None


def _content(given: object, *, typed: bool = False) -> Content:
    """With `typed`, without what Codex itself says in the user's name."""
    content = Content()
    for block in fields.blocks(given):
        if block.get("type") == "input_image":
            content.attach(block.get("image_url"))
        elif not (typed and _INJECTED.match(text(block.get("text")))):
            content.texts.append(text(block.get("text")))
    return content


def _output(given: object) -> tuple[Content, bool]:
    """A call's output, and whether the call failed."""
    if isinstance(given, dict):
        return _content(given.get("content")), given.get("success") is False
    if isinstance(given, str) and given.startswith('{"output":'):
        wrapped = parse(given, "a call's output") or {}
        if wrapped.keys() == {"output", "metadata"}:
            return _content(wrapped["output"]), bool(mapping(wrapped, "metadata").get("exit_code"))
    content = _content(given)
    status = _EXIT.search(content.text[:300])
    return content, status is not None and status[1] != "0"
