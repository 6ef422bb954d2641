"""What the model has seen of each file, replayed from its conversation's current branch.

Nothing is kept anywhere else, so a restart, a fork and a rewind need no care. A line that was read
counts only if the saved result has it exactly as the file does. Whatever cut, spilled or masked it
on the way to the model therefore leaves it unseen."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from reprise.actors.protocol.content import (
    AssistantMessage,
    FileView,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Entry
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.paths import resolve
from reprise.actors.tools.states import read_state

_ROW = re.compile(r"^(\d{1,12})\t(.*)$", re.MULTILINE)


def view_of(path: Path) -> FileView | None:
    """The version that a real path has now. None unless it is a file that the journal can hold."""
    with suppress(OSError):
        if (state := read_state(path).state).kind == "file" and state.blob:
            return FileView(path=clean(str(path)), version=state.blob)
    return None


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


@dataclass
class KnownFile:
    """What the model has of one version of one file. Lines are counted from 0."""

    version: str | None = None  # the key of its bytes, if that was recorded
    length: int | None = None  # in lines, of an attachment
    rows: dict[int, str] = field(default_factory=dict)  # the lines as they were shown
    written: tuple[tuple[int, int], ...] = ()  # ranges that it knew after its own last change
    as_media: bool = False

    def has(self, lines: Sequence[str]) -> list[bool]:
        """For each line of this version, whether the model has seen it."""
        flags = [self.rows.get(at) == line for at, line in enumerate(lines)]
        for start, end in self.written:
            flags[start:end] = [True] * len(flags[start:end])
        return flags

    def is_outdated(self, version: str | None, lines: Sequence[str]) -> bool:
        if self.version is not None:
            return self.version != version
        differs = any(at >= len(lines) or lines[at] != row for at, row in self.rows.items())
        return differs or self.length not in (None, len(lines))


@dataclass(frozen=True)
class _Event:
    view: FileView
    text: str = ""  # the result or the attachment, unless it is no longer sent
    is_attachment: bool = False
    is_printed: bool = False  # by a command, which may have passed none of it on
    as_media: bool = False
    is_pending: bool = False  # it belongs to the answer whose calls are running


class SeenFiles:
    """What the model had seen of each file when it made the running call. Its methods block.
    `blob` gives saved bytes by their key, or None."""

    def __init__(
        self, entries: Sequence[Entry], folder: Path, blob: Callable[[str], bytes | None]
    ) -> None:
        self.blob = blob
        self._entries = entries
        self._folder = folder

    def of(self, path: Path, *, with_pending: bool = False) -> KnownFile | None:
        """A read in the running answer has not reached the model yet, so it is left out, with all
        that builds on it. `with_pending` gives what the model will know once it has."""
        known = None
        for event in self._events.get(str(path), ()):
            if event.is_pending and event.view.lines is None and not with_pending:
                break
            known = _after(known, event)
        return known

    def was_printed(self, text: str) -> bool:
        """Whether an earlier command's output was exactly this text, as with `cat`."""
        wanted = text.strip("\n")
        return bool(wanted) and any(
            body.type == "tool_result"
            and body.name == "execute"
            and body.text.strip("\n") == wanted
            for body, is_sent, is_pending in self._bodies()
            if is_sent and not is_pending
        )

    def _bodies(self) -> Iterator[tuple[UserMessage | AssistantMessage | ToolResult, bool, bool]]:
        """Each message, whether it is still sent whole, and whether it follows the last answer."""
        entries = self._entries
        answers = (at for at, one in enumerate(entries) if isinstance(one.body, AssistantMessage))
        last = max(answers, default=len(entries))
        clearings = (one.body for one in entries[:last] if isinstance(one.body, Clearing))
        cleared = {entry for clearing in clearings for entry in clearing.kept_chars}
        for at, entry in enumerate(entries):
            if isinstance(entry.body, UserMessage | AssistantMessage | ToolResult):
                yield entry.body, entry.id not in cleared, at > last

    @cached_property
    def _events(self) -> dict[str, list[_Event]]:
        events: dict[str, list[_Event]] = defaultdict(list)
        for entry in self._entries:
            if isinstance(entry.body, Compaction):  # the lines are forgotten, but not the version
                carried = entry.body.carried
                for path, version in carried.versions.items():
                    events[path] = [_Event(FileView(path=path, version=version))]
                for result in (one.result for one in carried.files):  # unless they are sent again
                    for view in result.views:
                        if view.version and view.version == carried.versions.get(view.path):
                            events[view.path].append(_Event(view, result.text))
        calls: dict[str, ToolCall] = {}
        for body, is_sent, is_pending in self._bodies():
            if isinstance(body, AssistantMessage):
                calls = {call.id: call for call in body.calls}
            elif isinstance(body, UserMessage):
                views = {view.path: view for view in body.views}
                texts = {
                    view.path: file.text
                    for file in (body.attachments if is_sent else ())
                    for view in self._named(file.name)
                }
                for path in views | texts:
                    view, text = views.get(path, FileView(path=path)), texts.get(path, "")
                    event = _Event(view, text, is_attachment=path in texts, is_pending=is_pending)
                    events[path].append(event)
            elif body.name == "execute":
                for view in body.views:
                    events[view.path].append(_Event(view, is_printed=True, is_pending=is_pending))
            elif body.status == "ok":
                shown = body.views
                if not shown and body.name == "read_file" and body.call in calls:
                    shown = self._named(calls[body.call].arguments.get("path"))  # saved without
                for view in shown:
                    text, as_media = body.text if is_sent else "", bool(body.media)
                    event = _Event(view, text, as_media=as_media, is_pending=is_pending)
                    events[view.path].append(event)
        return events

    def _named(self, name: object) -> tuple[FileView, ...]:
        with suppress(ToolError, OSError):
            if isinstance(name, str):
                return (FileView(path=str(resolve(name, self._folder).path)),)
        return ()


def _after(known: KnownFile | None, event: _Event) -> KnownFile:
    view = event.view
    if view.lines is not None:
        return KnownFile(view.version, written=view.lines)
    if event.is_attachment:
        lines = lines_of(event.text)
        return KnownFile(view.version, len(lines), dict(enumerate(lines)))
    if event.is_printed:
        return known or KnownFile(view.version)
    if known is None or known.version not in (None, view.version):
        known = KnownFile()
    known.version, known.as_media = view.version, event.as_media
    known.rows |= {int(number) - 1: line for number, line in _ROW.findall(event.text)}
    return known
