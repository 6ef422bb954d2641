"""Giving a conversation its worktree's port and set-up, and handling the commands that land."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TextIO

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.jobs.feature import JobsFeature
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import worktrees as messages
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import ToolCall
from reprise.actors.protocol.events import Progress
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import head_and_tail, one_line

if TYPE_CHECKING:
    from reprise.actors.conversation.features.worktrees.landing import Landings
    from reprise.actors.worktrees.checkout import Snapshot
    from reprise.actors.worktrees.worktree import Worktree

_PORT = "REPRISE_PORT"
_MAX_OUTPUT_CHARS = 1500


class _Files(NamedTuple):
    whole: "Snapshot"
    ignored: dict[str, str]


class WorktreeFeature(Feature):
    """The first conversation in a worktree runs its set-up command as a job, which the calls that
    change something wait for. Any conversation can land any worktree of its repository."""

    def __init__(
        self,
        services: Services,
        prompt_builder: PromptBuilder,
        rewind: RewindFeature,
        jobs: JobsFeature,
    ) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._rewind = rewind
        self._jobs = jobs
        self._own: Worktree | None = None
        self._in_use: TextIO | None = None
        self._set_up: trio.Event | None = None

    @cached_property
    def landings(self) -> "Landings":
        from reprise.actors.conversation.features.worktrees.landing import Landings

        return Landings(self._services, self._rewind)

    def handlers(self) -> Handlers:
        return {
            messages.PreviewLanding: self._preview,
            messages.Land: self._land,
            messages.MergeTarget: self._merge_target,
            messages.RunCheck: self._check,
        }

    async def load(self) -> None:
        services = self._services
        if repository_root(services.folder).parent.suffix != ".worktrees":
            return
        from reprise.actors.worktrees.worktree import containing

        try:
            self._own = containing(services.folder)
            self._in_use = self._own.use() if self._own else None
        except (Refused, OSError) as error:
            services.publisher.warn(f"this worktree's records cannot be used: {error}")
        if self._own and self._own.port:
            services.variables[_PORT] = str(self._own.port)

    def configure(self) -> None:
        if _PORT in self._services.variables:
            text = f"Others work beside this worktree, so run any server on the port in ${_PORT}."
            self._prompt_builder.set_section("worktree", PromptSection(text))

    async def recover(self) -> None:
        services, own = self._services, self._own
        if own is None or (own.confined_mark.exists() and not services.is_confined):
            return  # the set-up would run, unconfined, what was written in a sandbox
        if command := services.settings.worktrees.setup:
            with suppress(OSError):  # another conversation was first
                own.setup_mark.unlink()
                self._set_up = trio.Event()
                services.nursery.start_soon(self._run_setup, command, own, self._set_up)

    async def before_turn(self) -> None:
        self._note_if_confined()

    def after_tools(self) -> None:
        self._note_if_confined()  # the mode may have changed during the turn

    async def before_tool(self, call: ToolCall, action: Action) -> None:
        if action.kind in ("run", "write", "use"):
            await self._await_setup()

    async def stopped(self, why: str) -> None:
        if self._in_use is not None:
            self._in_use.close()

    def _note_if_confined(self) -> None:
        if self._own is not None and self._services.is_confined:
            with suppress(OSError):  # `load` has warned that the records cannot be used
                self._own.confined_mark.touch()

    async def _run_setup(self, command: str, own: "Worktree", done: trio.Event) -> None:
        warn = self._services.publisher.warn
        try:
            before = await trio.to_thread.run_sync(self._read_files, own)
            job = await self._jobs.start_job("worktree-setup", command, str(own.top))
            await job.ended.wait()
            if job.info.state == "failed":
                warn(f"the worktree's set-up command failed: {job.info.last_line or command}")
            if before and self._set_up is done:  # no call has gone ahead
                await trio.to_thread.run_sync(self._record_setup, own, before)
        except (Refused, OSError) as error:
            warn(f"the worktree's set-up command could not start: {error}")
        finally:
            done.set()

    def _read_files(self, own: "Worktree") -> _Files | None:
        from reprise.actors.conversation.features.worktrees.landing import access_of
        from reprise.actors.worktrees import ignored
        from reprise.actors.worktrees.sides import Sides

        with suppress(Refused, OSError):
            sides = Sides(own, access_of(self._services))
            return _Files(sides.whole, ignored.stamps(sides))
        return None

    def _record_setup(self, own: "Worktree", before: _Files) -> None:
        from reprise.actors.conversation.features.worktrees.landing import access_of
        from reprise.actors.worktrees import ignored
        from reprise.actors.worktrees.removal import fingerprint
        from reprise.actors.worktrees.sides import Sides

        access = access_of(self._services)
        with suppress(Refused, OSError):  # then what it changed counts as work
            sides = Sides(own, access)
            made = (one for one in ignored.stamps(sides).items() if one[0] not in before.ignored)
            changes = sides.setup_changes(before.whole, tuple(made))
            write_atomically(own.setup_changes_file, changes.model_dump_json().encode())
            if not self._services.isolation:
                own.setup_result.write_text(fingerprint(own, access))

    async def _await_setup(self) -> None:
        """As long as for a command, and only once, since it may be one that never ends."""
        services = self._services
        if self._set_up is not None and not self._set_up.is_set():
            services.publisher.update(progress=Progress(label="setting up the worktree"))
            try:
                with trio.move_on_after(services.settings.jobs.foreground_s):
                    await self._set_up.wait()
                self._set_up = None
            finally:
                services.publisher.update(progress=None)

    def _find(self, name: str) -> "Worktree":
        from reprise.actors.worktrees.worktree import find

        return find(self._services.folder, name)

    async def _preview(self, command: messages.PreviewLanding) -> messages.Landing:
        worktree = self._find(command.worktree)
        return await self.landings.preview(worktree, diffs=command.diffs, again=command.again)

    async def _land(self, command: messages.Land) -> messages.Landing:
        with self._services.turn_lock.held("a landing"):
            worktree = self._find(command.worktree)
            return await self.landings.land(worktree, command.snapshot, again=command.again)
        raise Refused("invalid", "interrupted · nothing landed")

    async def _merge_target(self, _: messages.MergeTarget) -> messages.Landing:
        if self._own is None:
            raise Refused("invalid", "this conversation is not in a worktree")
        with self._services.turn_lock.held("a merge"):
            return await self.landings.merge_target(self._own)
        raise Refused("invalid", "interrupted · nothing merged")

    async def _check(self, request: messages.RunCheck) -> messages.CheckResult:
        services = self._services
        with services.turn_lock.held("a check"):
            try:
                await self._await_setup()
                label = f"checking: {one_line(request.command, 70)}"
                services.publisher.update(running=True, progress=Progress(label=label))
                exit_, output = await self._jobs.run_check(
                    "worktree-check", request.command, request.folder, journaled=False
                )
            finally:
                services.publisher.update(progress=None)
            output = head_and_tail(
                services.mask.text(output), _MAX_OUTPUT_CHARS, "run it to see them"
            )
            return messages.CheckResult(
                passed=(exit_.reason, exit_.code) == ("exited", 0), output=output
            )
        raise Refused("invalid", "interrupted · nothing landed")
