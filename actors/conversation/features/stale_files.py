"""Telling the model when someone else has changed a file that it has seen."""

import os
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import Compaction, Trigger
from reprise.actors.protocol.entries import Body, Reminder
from reprise.actors.protocol.files import FileChanges, Rename
from reprise.actors.protocol.tracing import ListChangedPaths
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.seen import view_of

_SLOT = _TOPIC = "stale_files"
_GONE = ""  # the version of a path that holds no file
_SETTLED_NS = 100_000_000  # a younger file could change again and keep its times
_MOST_NAMES = 30
_FEW_FILES = 500
_PAUSE_PER_FILE_S = 0.0005  # about fifty times what it costs to look at one
_TOLD = (
    "Someone else, such as the user or another agent, has changed these files since you saw them. "
    "Read one again before you rely on it, and keep their changes."
)


class _Saved(Value):
    """What the branch alone cannot say, after a reminder or a compaction."""

    at: str
    versions: dict[str, str]


class ExpectedVersions:
    """The version that each file the model has seen would have, if nobody else wrote. No I/O."""

    def __init__(self, versions: dict[str, str]) -> None:
        self.versions = versions
        self.step_calls: set[str] = set()  # of the last answer
        self.job_calls: set[str] = set()

    def add(self, body: Body, folder: str) -> None:
        if isinstance(body, AssistantMessage):
            self.step_calls = {call.id for call in body.calls}
        elif isinstance(body, FileChanges):
            self._add_own(body)
        elif isinstance(body, ToolResult | UserMessage):
            views = (one for one in body.views if is_within(one.path, folder))
            self.versions |= {one.path: one.version for one in views if one.version}
            if isinstance(body, ToolResult) and body.job:
                self.job_calls.add(body.call)

    def _add_own(self, own: FileChanges) -> None:
        for step in own.changes:
            if isinstance(step, Rename):
                self._forget(step.paths)
            elif step.path in self.versions:
                # A change on top of someone else's must not hide theirs. A job's may have begun
                # before the file was read, so its first version says nothing.
                is_on_top = (step.before.blob or _GONE) != self.versions[step.path]
                if not (is_on_top and own.call in self.step_calls):
                    is_file = step.after.kind == "file"
                    self.versions[step.path] = (is_file and step.after.blob) or _GONE
        self._forget(one.path for one in own.omissions)

    def _forget(self, places: Iterable[str]) -> None:
        for place in places:
            for path in [one for one in self.versions if is_within(one, place)]:
                del self.versions[path]


class StaleFiles(Feature):
    """Reminds the model once of each change that its own calls and jobs do not explain. A step
    costs one `stat` for each file, and only a file whose times have changed is read. With many
    files, steps that come faster than any real model answers share one look.

    `journal_jobs` journals what the running jobs have changed so far.
    """

    def __init__(self, services: Services, journal_jobs: Callable[[], Awaitable[None]]) -> None:
        self._services = services
        self._journal_jobs = journal_jobs
        self._expected = ExpectedVersions({})
        self._read_to: str | None = None
        self._next_look = 0.0
        self._on_disk: dict[str, tuple[tuple[int, int, int], str]] = {}  # a stamp, and its version

    def turn_started(self) -> None:
        self._next_look = 0.0

    async def before_step(self) -> None:
        services, count = self._services, len(self._expected.versions)
        if count > _FEW_FILES and trio.current_time() < self._next_look:
            return
        self._next_look = trio.current_time() + count * _PAUSE_PER_FILE_S
        if not (first := await self._differing()):
            return
        await self._journal_jobs()
        stale = dict(first.items() & (await self._differing()).items())
        own = await self._journaled_by_parent()
        self._expected.versions |= stale
        names = {os.path.relpath(path, services.folder): now for path, now in stale.items()}
        lines = [
            f"- {one_line(name, 300)}{' (removed)' if names[name] == _GONE else ''}"
            for name in sorted(names.keys() - own)
        ]
        if lines[_MOST_NAMES:]:
            lines[_MOST_NAMES:] = [f"- and {len(lines) - _MOST_NAMES:,} more"]
        if lines:
            text = enclosed("\n".join([_TOLD, *lines]))
            services.journal.append(Reminder(topic=_TOPIC, text=text))
        self._save()

    async def before_compaction(self, trigger: Trigger, hint: str) -> None:
        self._read_journal()

    async def after_compaction(self, record: Compaction) -> None:
        if not self._after(self._read_to):  # the summary has taken that entry's place
            self._read_to = self._services.journal.tip
        self._save()

    def _save(self) -> None:
        self._read_journal()
        if self._read_to and self._expected.versions:
            saved = _Saved(at=self._read_to, versions=self._expected.versions)
            self._services.journal.put(_SLOT, saved)

    def _read_journal(self) -> None:
        journal, folder = self._services.journal, str(self._services.folder)
        start = self._after(self._read_to)
        if not start:  # the session has just opened, or the branch is another one
            saved = journal.get(_SLOT, _Saved)
            start = self._after(saved.at) if saved else 0
            kept = saved.versions.items() if saved and start else ()
            self._expected = ExpectedVersions({k: v for k, v in kept if is_within(k, folder)})
        for entry in journal.entries[start:]:
            self._expected.add(entry.body, folder)
        self._read_to = journal.tip

    def _after(self, entry: str | None) -> int:
        """The place after an entry of the branch, or 0 if it is not there."""
        entries = self._services.journal.entries
        return next((at for at in range(len(entries), 0, -1) if entries[at - 1].id == entry), 0)

    async def _differing(self) -> dict[str, str]:
        """The files that are not as expected, with the versions that they have."""
        self._read_journal()
        expected = dict(self._expected.versions)

        def compare() -> dict[str, str]:
            return {k: now for k, v in expected.items() if (now := self._version(k)) != v}

        return await trio.to_thread.run_sync(compare, abandon_on_cancel=True) if expected else {}

    def _version(self, path: str) -> str:
        try:
            status = os.lstat(path)
        except OSError:
            return _GONE
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if (known := self._on_disk.get(path)) and known[0] == stamp:
            return known[1]
        is_settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
        view = view_of(Path(path))
        version = (view and view.version) or _GONE
        if is_settled:
            self._on_disk[path] = stamp, version
        return version

    async def _journaled_by_parent(self) -> set[str]:
        """The names of the files that a subagent has changed, since its own record lacks them."""
        services, names = self._services, set[str]()
        if services.parent_journals:
            calls = frozenset(self._expected.step_calls | self._expected.job_calls)
            with suppress(Refused):
                names.update(
                    *(await services.call_parent(ListChangedPaths(calls=calls))).by_call.values()
                )
        return names
