"""Claude Code's sessions: their files, their order, and their subagents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from reprise.actors.protocol.imports import Seal
from reprise.actors.transcripts.importers.claude_chain import Chain, parent_of
from reprise.actors.transcripts.importers.fields import text
from reprise.actors.transcripts.importers.positions import SpillTable, TreePositions
from reprise.actors.transcripts.importers.source import Record, SourceFile, opened
from reprise.actors.transcripts.importers.transcript import (
    MAX_SUBAGENT_DEPTH,
    EntrySink,
    Transcript,
)

NAME = "Claude Code"
_MOST_WAITING = 20_000
_UUID = re.compile(rb'"uuid"\s*:\s*"([\w-]+)"')
_SESSION = re.compile(rb'"sessionId"\s*:\s*"([\w-]+)"')
_BOOKKEEPING = frozenset(
    {"file-history-snapshot", "queue-operation", "mode", "permission-mode", "agent-name", "tag"}
)


def homes(environment: Mapping[str, str], user: Path) -> list[Path]:
    if chosen := environment.get("CLAUDE_CONFIG_DIR"):
        return [Path(chosen) / "projects"]
    return [user / ".claude" / "projects", user / ".config" / "claude" / "projects"]


def files(home: Path) -> Iterator[Path]:
    return (path for path in home.glob("*/*.jsonl") if not path.name.startswith("agent-"))


def recognises(record: Record) -> bool:
    kind = text(record.get("type"))
    if kind in ("user", "assistant"):
        return "message" in record and ("uuid" in record or "sessionId" in record)
    marks = ("parentUuid", "leafUuid", "sessionId", "snapshot")
    return bool(kind) and any(mark in record for mark in marks)


def read(source: SourceFile, sink: EntrySink) -> Seal | None:
    transcript = Transcript(sink, "anthropic")
    reader = _ClaudeReader(transcript, _agent_files(source.path))
    reader.read(source)
    for agent in list(reader.agents):  # those whose task never ended have no result to name them
        reader.subagent(agent)
    return transcript.seal(NAME, reader.session)


class _ClaudeReader:
    def __init__(self, transcript: Transcript, agents: dict[str, Path]) -> None:
        self.session = ""
        self.agents = agents  # the files that nobody has read yet
        self._transcript = transcript
        self._records: dict[str, str] = {}  # by agent, or by the prompt that it was given
        self._titles: dict[str, str] = {}
        self._leaf = ""

    def read(self, source: SourceFile) -> None:
        transcript = self._transcript
        with closing(TreePositions()) as places:
            main = Chain(transcript, places, self.subagent)
            sides: dict[str, Chain] = {}  # early versions kept subagents in the session's file
            is_side = None
            for record in _parents_first(source, self._chained(source, main)):
                uuid, aside = text(record.get("uuid")), bool(record.get("isSidechain"))
                is_side = aside if is_side is None else is_side
                if is_side or not aside:
                    self._note_session(record, is_side=is_side)
                    for chain in sides.values() if record.get("type") == "user" else ():
                        chain.flush()
                    main.take(record)
                    continue
                root = places.get(f"side {parent_of(record)}") or uuid
                places.put(f"side {uuid}", root)
                if root not in sides:
                    sides[root] = Chain(transcript.child(self.session, root), places, self.subagent)
                sides[root].take(record)
                self._records.setdefault(sides[root].opening, sides[root].transcript.record)
            for chain in (main, *sides.values()):
                chain.flush()
            main.go_to(self._leaf)
        titles = self._titles
        transcript.named = bool(titles.get("custom-title"))
        summary = titles.get("ai-title") or titles.get("summary", "")
        transcript.title = titles.get("custom-title") or summary

    def subagent(self, agent: str) -> str | None:
        """The id of its record."""
        if self._transcript.depth < MAX_SUBAGENT_DEPTH and (path := self.agents.pop(agent, None)):
            child = self._transcript.child(self.session, agent)
            with opened(path) as source:
                _ClaudeReader(child, self.agents).read(source)
            if child.messages:
                self._records[agent] = child.record
        return self._records.get(agent) if agent else None

    def _note_session(self, record: Record, *, is_side: bool) -> None:
        # A forked file begins with its source's records, so the last id is its own.
        if session := text(record.get("sessionId")):
            self.session = f"{session} {text(record.get('agentId'))}" if is_side else session
        self._transcript.folder = self._transcript.folder or text(record.get("cwd"))

    def _chained(self, source: SourceFile, main: Chain) -> Iterator[Record]:
        """The records that have a place in the tree. The others are dealt with here."""
        summaries: dict[str, str] = {}
        leaf_was_known = False
        for record in source.records(self._transcript.sink.skipped):
            kind = text(record.get("type"))
            if kind in ("user", "assistant") or text(record.get("uuid")):
                if leaf_was_known and kind in ("user", "assistant"):
                    self._leaf = ""  # the conversation went on after it was written
                yield record
            elif kind == "last-prompt":
                self._leaf = text(record.get("leafUuid"))
                leaf_was_known = main.knows(self._leaf)
            elif kind == "summary":
                summaries[text(record.get("leafUuid"))] = text(record.get("summary"))
            elif kind in ("custom-title", "ai-title"):
                self._titles[kind] = text(record.get("customTitle") or record.get("aiTitle"))
            elif kind not in _BOOKKEEPING and not _is_state(record):
                self._transcript.sink.skipped[kind] += 1
        for leaf, summary in summaries.items():  # a file also gets those of other sessions
            if main.knows(leaf):
                self._titles["summary"] = summary


def _is_state(record: Record) -> bool:
    """Each release adds kinds of record that note something of the session, and hold no words."""
    return bool({"sessionId", "messageId"} & {*record}) and not {"message", "content"} & {*record}


def _parents_first(source: SourceFile, records: Iterable[Record]) -> Iterator[Record]:
    """Without repeats. One whose parent is nowhere, or in a cycle with it, keeps its place."""
    waiting: defaultdict[str, list[Record]] = defaultdict(list)
    with closing(SpillTable()) as seen, closing(SpillTable()) as in_file:

        def release(first: Record) -> Iterator[Record]:
            stack = [first]
            while stack:
                record = stack.pop()
                if (uuid := text(record.get("uuid"))) and seen.get(uuid):
                    continue
                seen.put(uuid, "seen")
                yield record
                stack += reversed(waiting.pop(uuid, ()))

        def comes_later(uuid: str) -> bool:
            if in_file.get("") is None:  # few files need this look ahead
                in_file.put("", "read")
                for _, line in source.lines():
                    for found in _UUID.findall(line) if line.endswith(b"}") else ():
                        in_file.put(found.decode(), "there")
            return in_file.get(uuid) is not None

        def give_up_oldest() -> Iterator[Record]:
            for record in waiting.pop(next(iter(waiting))):
                yield from release(record)

        for record in records:
            parent = parent_of(record)
            if parent and not seen.get(parent) and comes_later(parent):
                waiting[parent].append(record)
                if len(waiting) > _MOST_WAITING:
                    yield from give_up_oldest()
            else:
                yield from release(record)
        while waiting:
            yield from give_up_oldest()


def _agent_files(path: Path) -> dict[str, Path]:
    found = sorted((path.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    with suppress(OSError):
        found += _agents_beside(path.parent, path.parent.stat().st_mtime_ns).get(path.stem, [])
    return {one.stem.removeprefix("agent-"): one for one in found if one.is_file()}


@lru_cache(maxsize=256)
def _agents_beside(folder: Path, _changed_ns: int) -> dict[str, list[Path]]:
    """By session. Some versions kept them all in the project's folder."""
    agents: dict[str, list[Path]] = {}
    for path in sorted(filter(Path.is_file, folder.glob("agent-*.jsonl"))):
        with suppress(OSError), open(path, "rb") as file:
            if found := _SESSION.search(file.read(4096)):
                agents.setdefault(found[1].decode(), []).append(path)
    return agents
