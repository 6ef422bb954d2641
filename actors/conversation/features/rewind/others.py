"""Names what changed during a turn that its calls did not change, from sizes and times alone."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import trio

from reprise.actors.conversation.features.rewind.steps import is_within_any
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import ToolResult, UserMessage
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.files import FileChanges, FilePath, Rename
from reprise.actors.runtime.message import Value
from reprise.actors.tools.file_tree import walk

MAX_FILES = 20_000
_SLOT = "others"
_HEAD_START_S = 0.3  # so that the request goes first, and a quick answer costs no look at all
_LOOK_WITHIN_S = 3.0
_KEPT_TURNS = 20
_KEPT_PATHS = 200

_Stamps = dict[str, tuple[int, int, int]]  # by path: its change time, write time and size


class _Found(Value):
    paths: tuple[FilePath, ...] = ()
    more: int = 0


class _Saved(Value):
    by_prompt: dict[str, _Found]
    too_large: str = ""  # the workspace that proved too large, and is not looked at again


@dataclass
class _Turn:
    began_ns: int = field(default_factory=time.time_ns)
    ended: trio.Event = field(default_factory=trio.Event)
    prompt: str = ""
    rewritten: frozenset[str] = frozenset()


class OtherChanges:
    """Looks at the workspace early in a turn and again after it, if the turn could change files.
    The turn waits for neither look, and no file is read."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._turn = _Turn()
        self._idle = trio.Lock()

    def turn_started(self) -> None:
        self._turn.ended.set()
        if self._services.delegation is None and not self._is_too_large:
            self._turn = _Turn()
            self._services.nursery.start_soon(self._watch, self._turn)

    def turn_ended(self, rewritten: Iterable[str]) -> None:
        """`rewritten` are the paths that its calls wrote without a change, as `sed -i` can."""
        self._turn.rewritten = frozenset(rewritten)
        prompts = filter(_is_prompt, reversed(self._services.journal.entries))
        self._turn.prompt = next((entry.id for entry in prompts), "")
        self._turn.ended.set()

    async def settled(self) -> None:
        """Wait until what is known of the last turn is saved."""
        if self._turn.ended.is_set():
            await trio.lowlevel.checkpoint()
            async with self._idle:
                pass

    def during(
        self, prompts: Sequence[str], own: Sequence[FileChanges]
    ) -> tuple[list[str], list[str]]:
        """The paths that others changed in these turns, and caveats about that list."""
        saved = self._saved.by_prompt
        found = [saved[prompt] for prompt in prompts if prompt in saved]
        paths = _without({path for one in found for path in one.paths}, own)
        if self._is_too_large and own:
            return paths, ["the workspace is too large to look for what else changed"]
        more = sum(one.more for one in found)
        return paths, [f"{more:,} more files changed meanwhile, and are left alone"] if more else []

    @property
    def _saved(self) -> _Saved:
        return self._services.journal.get(_SLOT, _Saved) or _Saved(by_prompt={})

    @property
    def _is_too_large(self) -> bool:
        return self._saved.too_large == str(self._services.folder)

    async def _watch(self, turn: _Turn) -> None:
        ended, began_ns = turn.ended, turn.began_ns
        journal, before = self._services.journal, _Stamps()
        async with self._idle:
            with trio.move_on_after(_HEAD_START_S):
                await ended.wait()
            if not ended.is_set():
                before = await self._look()
                await ended.wait()
            ended_ns = time.time_ns()
            recent = [entry for entry in journal.entries if entry.at * 1e9 >= began_ns]
            own = [entry.body for entry in recent if isinstance(entry.body, FileChanges)]
            ran_command = any(
                isinstance(one.body, ToolResult) and one.body.name == "execute" for one in recent
            )
            if not turn.prompt or not (own or ran_command) or self._is_too_large:
                return
            after = await self._look()
            if self._is_too_large:
                return
            changed = before.keys() - after.keys()
            for path, stamp in after.items():
                if began_ns <= stamp[0] <= ended_ns or before.get(path, stamp) != stamp:
                    changed.add(path)
            self._keep(turn.prompt, _without(changed - turn.rewritten, own))

    def _keep(self, prompt: str, paths: list[str]) -> None:
        if paths:
            found = _Found(paths=tuple(paths[:_KEPT_PATHS]), more=len(paths[_KEPT_PATHS:]))
            turns = [*self._saved.by_prompt.items(), (prompt, found)][-_KEPT_TURNS:]
            self._services.journal.put(_SLOT, _Saved(by_prompt=dict(turns)))

    async def _look(self) -> _Stamps:
        folder, home, stamps = self._services.folder, self._services.home.root, None
        with trio.move_on_after(_LOOK_WITHIN_S):
            stamps = await trio.to_thread.run_sync(_stamps, folder, home)
        if stamps is None:
            self._services.journal.put(
                _SLOT, self._saved.model_copy(update={"too_large": str(folder)})
            )
        return stamps or {}


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry.body, UserMessage) and not entry.body.steering


def _stamps(folder: Path, data_folder: Path) -> _Stamps | None:
    """Of the files that are not ignored, or None if there are too many."""
    stamps, count, data = {}, 0, f"{data_folder}/"
    with suppress(OSError):
        for _, entry in islice(
            walk(folder, folder, trio.from_thread.check_cancelled, []), MAX_FILES + 1
        ):
            count += 1
            with suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                if not entry.path.startswith(data):
                    stamps[entry.path] = (status.st_ctime_ns, status.st_mtime_ns, status.st_size)
    return stamps if count <= MAX_FILES else None


def _without(paths: set[str], own: Iterable[FileChanges]) -> list[str]:
    """Those of the paths that the entries do not account for."""
    files, folders = set[str](), set[str]()
    for entry in own:
        folders.update(one.path for one in entry.omissions)
        for step in entry.changes:
            (folders if isinstance(step, Rename) else files).update(step.paths)
    return sorted(path for path in paths - files if not is_within_any(path, folders))
