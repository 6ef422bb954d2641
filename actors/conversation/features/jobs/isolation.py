"""Worktrees for subagents, and landing the work of one that a `task` call has isolated."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.conversation.features.plugins.isolated import path_pattern
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.rewind.preview_text import name_list
from reprise.actors.conversation.features.worktrees.landing import Landings, access_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.conversation import Decision, Isolation, TaskReport
from reprise.actors.protocol.events import Undone
from reprise.actors.protocol.rewind import FileLine
from reprise.actors.protocol.worktrees import Landing
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import clean
from reprise.actors.tools import diffs
from reprise.actors.worktrees import creation, removal, status, worktree
from reprise.actors.worktrees.checkout import Checkout
from reprise.actors.worktrees.sides import Sides

_SLOT = "isolated_reports"
_KEPT_REPORTS = 10
_TIDY_WITHIN_S = 30.0

Authorize = Callable[[Action], Awaitable[Decision]]


class _Reports(Value):
    """The latest reports. Each is saved before its worktree goes, so that a task which is taken
    up again after a crash neither lands twice nor forgets that it has landed."""

    by_worktree: dict[str, TaskReport]


class SubagentWorktree:
    """The worktree of this name, which starts from the conversation's files as they are, and lands
    in its folder. Its methods raise `Refused`."""

    def __init__(self, services: Services, rewind: RewindFeature, name: str) -> None:
        self.name = name
        self._only_here: list[str] = []  # the files for whose sake it stays
        self._landings = Landings(services, rewind)
        self._services = services
        self._access = access_of(services)

    def find(self) -> worktree.Worktree | None:
        with suppress(Refused):
            return worktree.find(self._services.folder, self.name)
        return None

    async def open(self) -> Isolation:
        """Make it, unless it is there from before a crash."""
        parent, folder = self._services.folder, await self._workspace()
        checkout = str(repository_root(parent))
        return Isolation(folder=folder, checkout=checkout, parent_folder=str(parent))

    async def _workspace(self) -> str:
        folder = self._services.folder
        if found := self.find():
            if not found.exists:
                raise Refused("missing", f"the folder of the worktree {self.name} has been removed")
            return os.path.realpath(found.top / folder.relative_to(repository_root(folder)))
        created = await trio.to_thread.run_sync(
            lambda: creation.create(
                str(folder), self._access, self.name, with_changes=True, nested=True
            )
        )
        return created.folder

    async def status(self) -> status.Status | None:
        if (found := self.find()) is None:
            return None
        return await trio.to_thread.run_sync(status.read, found, self._access)

    async def land(self, snapshot: str = "", call: str = "") -> Landing:
        found = worktree.find(self._services.folder, self.name)
        return await self._landings.land(found, snapshot, call)

    async def setback(self) -> str:
        """A sentence on what a landing would take back of the work that the worktree began with, or
        "". A `git checkout` or `git clean` there has that effect, which is seldom the task."""

        def find() -> str:
            sides = Sides(worktree.find(self._services.folder, self.name), self._access)
            if sides.has_landed:
                return ""
            if sides.has_left_start():
                return "its worktree has left the commit that it began from"
            names = name_list(map(clean, sides.lost()))
            return names and f"it takes back the uncommitted changes to {names}"

        return await trio.to_thread.run_sync(find)

    async def is_unlanded(self) -> bool:
        """Whether a landing would still change a file, leave one out, or fail."""
        if (found := self.find()) is None:
            return False
        with suppress(Refused):
            landing = await self._landings.preview(found)
            return bool(landing.changes.files or landing.conflicts or landing.changes.partial)
        return True

    async def discard(self) -> None:
        if found := self.find():
            await trio.to_thread.run_sync(removal.discard, found, self._access)

    async def remove_if_spare(self) -> bool:
        """Returns whether it is gone. It stays if it holds anything that the workspace lacks."""
        with suppress(Refused), trio.move_on_after(_TIDY_WITHIN_S, shield=True):
            if found := self.find():
                self._only_here = await trio.to_thread.run_sync(removal.losses, found, self._access)
                if not self._only_here:
                    await self.discard()
        return self.find() is None

    async def tidy_up(self) -> None:
        """Remove it if it is spare, and otherwise tell the user that it stays."""
        if not await self.remove_if_spare():
            self._services.publisher.warn(f"the worktree {self.name} stays; see /worktrees")

    async def run(
        self, work: Callable[[Isolation], Awaitable[TaskReport]], authorize: Authorize, call: str
    ) -> TaskReport:
        """Have a task done here, and land its work if it ends well and `authorize` allows that. The
        report says what became of the work. Whatever has not landed stays in the worktree."""
        journal = self._services.journal
        try:
            if (report := self._reports().get(self.name)) is None:
                report = await work(await self.open())
                if report.outcome == "done":
                    report = await self._landed(report, authorize, call)
                latest = [*self._reports().items(), (self.name, report)][-_KEPT_REPORTS:]
                journal.put(_SLOT, _Reports(by_worktree=dict(latest)))
                await journal.saved(sync=True)
        except Refused as refusal:
            report = TaskReport(outcome="failed", text=f"No subagent was started: {refusal.text}")
        finally:
            await self.tidy_up()
        if (left := self.find()) is None:
            return report
        where = f"The worktree {self.name} stays, at {left.top}. The user can /land or discard it."
        if self._only_here:
            where += f" Your workspace lacks its version of: {name_list(self._only_here)}"
        return TaskReport(outcome=report.outcome, text=f"{report.text}\n{where}")

    def _reports(self) -> dict[str, TaskReport]:
        saved = self._services.journal.get(_SLOT, _Reports)
        return saved.by_worktree if saved else {}

    async def _landed(self, report: TaskReport, authorize: Authorize, call: str) -> TaskReport:
        why, unlanded = None, Undone(kind="unlanded", tool="task", about=self.name)
        try:
            found = worktree.find(self._services.folder, self.name)
            landing = await self._landings.preview(found, diffs=True)
            if landing.changes.files and not landing.conflicts:
                if setback := await self.setback():
                    raise Refused("invalid", setback)
                if (why := (await authorize(_action(landing))).refusal) is not None:
                    raise Refused("invalid", why)
                landing = await self.land(landing.snapshot, call)
            if landing.conflicts:
                raise Refused("invalid", conflicts_of(landing))
        except Refused as refusal:
            if why is None:  # a refusal is the user's choice, or is reported as unapproved
                self._services.publisher.leave_undone(unlanded)
            said = f"Its work was not landed, and your workspace is untouched: {refusal.text}"
            return TaskReport(outcome="failed", text=f"{report.text}\n\n{said}")
        if landing.changes.partial:
            self._services.publisher.leave_undone(unlanded)
        if names := name_list(map(_with_fate, landing.changes.files), 40):
            said = f"Its work is landed in your workspace: {names}"
        elif (now := await self.status()) and now.state == "landed":  # just before a crash
            said = "Its work is landed in your workspace."
        else:
            unchanged = "It changed no file in its worktree."
            said = "Nothing was landed." if now and now.unlanded else unchanged
        lines = (report.text, "", said, *landing.changes.caveats)
        return TaskReport(outcome="done", text="\n".join(lines))


async def check_repository(services: Services) -> None:
    """Raises `Refused` if the workspace can have no worktree."""
    worktree.Repository.of(services.folder)
    top, access = repository_root(services.folder), access_of(services)
    if not await trio.to_thread.run_sync(lambda: Checkout(top, access).commit_of("HEAD")):
        raise Refused("usage", f"a worktree starts from a commit, and {top} has none")


def conflicts_of(landing: Landing) -> str:
    return f"conflict in {name_list(f'{one.name} ({one.why})' for one in landing.conflicts)}"


def trespass(action: Action, isolation: Isolation) -> str | None:
    """Why a subagent with a worktree may not do this in its parent's checkout, in any mode."""
    places = action.paths if action.kind == "write" else filter(None, [action.folder])
    theirs = isolation.checkout
    may_write = action.kind == "use" and not action.read_only
    is_named = may_write and path_pattern(theirs).search(action.arguments or "")
    if is_named or any(Path(one).is_relative_to(theirs) for one in places):
        return f"Not run: {theirs} is another checkout. You work in {isolation.folder}."
    return None


def _with_fate(line: FileLine) -> str:
    return f"{line.name} (removed)" if line.action == "remove" else line.name


def _action(landing: Landing) -> Action:
    files = landing.changes.files
    paths = tuple(os.path.join(landing.target, one.name) for one in files)
    diff = diffs.bounded("".join(one.diff for one in files))
    return Action(tool="task", kind="write", paths=paths, diff=diff or None)
