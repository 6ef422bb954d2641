"""Running a goal's check whenever the model says that it is done."""

from collections.abc import Callable
from typing import Any, Literal

import trio
from pydantic import Field

from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.features.goals import wording
from reprise.actors.conversation.features.goals.rounds import CHECK_CALL, Rounds, Workspace
from reprise.actors.conversation.features.jobs.feature import JobsFeature
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import Trigger
from reprise.actors.protocol.entries import Halt, Note, Reminder
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.files import FileChanges, FileState
from reprise.actors.protocol.goals import GOAL_SLOT, Goal, SetGoal
from reprise.actors.protocol.rewind import ReadRoute
from reprise.actors.protocol.work import MAX_CRASHES
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import head_and_tail, one_line, visible

_SLOT = _TOPIC = GOAL_SLOT
_MAX_COMMAND_CHARS = 4000
_MAX_OUTPUT_CHARS = 12_000
_NOT_FOUND = 127
_LOOK_AGAIN_S = 1.0  # a job may turn out to be a server, which is not waited for


class _SavedGoal(Value):
    """Forks and bundles leave it out, so only this session's user can have chosen the command."""

    goal: Goal
    rounds: Rounds = Rounds()
    sandboxed: bool = False  # the model has worked in that mode, and may have edited the check
    read_to: str | None = None  # the last entry whose changes are in the next two
    files: Workspace = Workspace()
    check_files: dict[str, tuple[FileState, FileState]] = Field(default_factory=dict)


class GoalFeature(Feature):
    """Keeps a turn going until the goal's check passes. All rounds are one turn. A round is saved
    with what the model is told of it, and the goal's end with the turn's, so after a crash the
    check is run again and no turn ends well without it."""

    def __init__(
        self, services: Services, jobs: JobsFeature, max_result_chars: Callable[[], int]
    ) -> None:
        self._services = services
        self._jobs = jobs
        self._max_result_chars = max_result_chars
        self._saved: _SavedGoal | None = None
        self._verdict: Goal | None = None  # it is saved when the turn ends
        self._was_cleared = False
        self._message_came = trio.Event()
        self._outwaited: set[str] = set()  # the jobs that did not end in time

    @property
    def _active(self) -> _SavedGoal | None:
        return self._saved if self._saved and self._saved.goal.status == "active" else None

    @property
    def keeps_sandbox(self) -> bool:
        """Whether the check is confined whatever the mode is. Choosing `auto` lets it out."""
        is_auto = self._services.publisher.state.mode == "auto"
        return bool(self._active and self._active.sandboxed) and not is_auto

    def handlers(self) -> Handlers:
        return {SetGoal: lambda request: self._set(request.command)}

    async def commands(self) -> list[Slash]:
        return [built_in("goal", self._command)]

    async def load(self) -> None:
        self._keep(self._services.journal.get(_SLOT, _SavedGoal))

    async def recover(self) -> None:
        """An attempt gets its goal from its parent."""
        isolation, saved = self._services.isolation, self._saved
        if isolation and isolation.goal and not (saved and saved.goal.status in ("active", "met")):
            await self._set(isolation.goal)
            self._change(sandboxed=isolation.is_goal_sandboxed)

    def hand_over(self) -> str | None:
        """End the goal that is in force, and return its command, which others are to meet."""
        if (saved := self._active) is None:
            return None
        self._keep(None)
        return saved.goal.command

    def refresh(self) -> None:
        journal, saved = self._services.journal, self._active
        if saved and saved.read_to and all(one.id != saved.read_to for one in journal.entries):
            self._change(read_to=journal.tip)  # the branch is another one

    def prompt_accepted(self, message: UserMessage) -> None:
        self._message_came.set()

    def turn_started(self) -> None:
        if not self._active:
            self._services.publisher.update(goal=None)

    async def before_turn(self) -> None:
        if self._saved and self._has_just_given_up():  # a job's end may have brought what it lacked
            self._change(goal=self._goal_with(status="active"))
        self._note_mode()
        self._remind()

    def _has_just_given_up(self) -> bool:
        """Whether the goal ended unmet, and the user has sent no message since."""
        assert self._saved is not None
        for entry in reversed(self._services.journal.entries):
            if isinstance(entry.body, UserMessage):
                break
            if isinstance(entry.body, Halt) and entry.body.cause == "goal_unmet":
                return self._saved.goal.status in ("stalled", "unrunnable")
        return False

    def _note_mode(self) -> None:
        if self._active and self._services.is_sandboxed and not self._active.sandboxed:
            self._change(sandboxed=True)

    async def before_compaction(self, trigger: Trigger, hint: str) -> None:
        self._read_journal()

    def compacted(self) -> None:
        self.after_tools()

    def after_tools(self) -> None:
        self._note_mode()
        if self._read_journal() or self._was_cleared:
            self._remind()

    async def before_end(self) -> Halt | Literal["go_on"] | None:
        services = self._services
        if services.publisher.state.mode == "read-only" and services.capabilities.shows_cards:
            return None  # the goal is for the turn that carries out the plan
        while saved := self._active:
            if await self._wait_for(self._subagents) or await self._wait_for_commands():
                return "go_on"
            command = saved.goal.command
            try:
                code, output = await self._run_check(command)
            except Refused as refusal:
                if self._active:
                    return self._give_up(self._goal_with(status="unrunnable"), refusal.text)
                break
            if self._active and self._active.goal.command == command:  # else it was replaced
                return self._judge(self._active, code, output)
        return None

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        if isinstance(ending, Halt) and ending.outcome == "interrupted":
            self.turn_interrupted(ending)

    def turn_interrupted(self, halt: Halt) -> None:
        services = self._services
        is_kept = services.turn_lock.closing and recovery.waiting_calls(services.journal)
        if self._active and halt.outcome == "interrupted" and not is_kept:
            self._change(goal=self._goal_with(status="stopped"))
            self._verdict = None

    def turn_ended(self) -> None:
        verdict, self._verdict = self._verdict, None
        self._read_journal()
        if verdict and self._active:
            self._change(goal=verdict)
        goal = self._services.publisher.state.goal
        if verdict and verdict.status == "met":
            self._tell(wording.report(verdict))
        elif goal and not verdict:  # any other verdict is the reason of the turn's halt
            self._services.publisher.warn(wording.report(goal))

    async def _command(self, words: str) -> str:
        if words == "clear":
            self._keep(None)
            self._was_cleared = True
            self._message_came.set()
            await self._services.journal.saved(sync=True)
            return "There is no goal now."
        if words:
            await self._set(words)
            when = "this turn" if self._services.turn_lock.holder else "your next message"
            return f"The work on {when} goes on until this passes:\n\n    {visible(words)}"
        if self._saved is None:
            return "There is no goal. `/goal COMMAND` keeps the work going until COMMAND passes."
        text = self._services.mask.text(wording.report(self._saved.goal))
        is_undone = await self._was_undone(self._saved)
        return f"{text} That work has since been undone." if is_undone else text

    async def _was_undone(self, saved: _SavedGoal) -> bool:
        """Whether the turn that ended the goal has left the branch."""
        services = self._services
        if self._active or saved.read_to is None:
            return False
        await services.journal.saved()
        end = services.journal.tip or ""
        query = ReadRoute(session=services.session, start=saved.read_to, end=end)
        return bool((await services.call_store(query)).entries_left)

    async def _set(self, command: str) -> None:
        journal, saved, command = self._services.journal, self._saved, command.strip()
        if not command or "\0" in command or len(command) > _MAX_COMMAND_CHARS:
            text = f"a goal is a command of 1 to {_MAX_COMMAND_CHARS:,} characters, without a NUL"
            raise Refused("usage", text)
        self._verdict = None
        if saved and saved.goal.command == command and saved.goal.status != "met":
            self._read_journal()
            self._change(goal=self._goal_with(status="active"), rounds=Rounds(), sandboxed=False)
            self.refresh()
        else:
            self._keep(_SavedGoal(goal=Goal(command=command), read_to=journal.tip))
        if not journal.entries:  # a session and its slots are saved only with its first entry
            self._remind()
        await journal.saved(sync=True)

    def _subagents(self) -> set[str]:
        return {job.info.id for job in self._jobs.table.running if job.info.kind == "subagent"}

    def _commands(self) -> set[str]:
        """Those of the model's commands and watches whose end it may be waiting for."""
        running = (job.info for job in self._jobs.table.running if job.wakes)
        ending = {job.id for job in running if job.kind != "left_running" and not job.is_server}
        return ending - self._outwaited

    async def _wait_for_commands(self) -> bool:
        """A model that changes nothing after a failed round may be waiting for its jobs, and the
        goal must not stall meanwhile. Returns whether it has news to read."""
        services, saved = self._services, self._read_journal()
        if not (saved and saved.rounds.ended_with(saved.files.digest) and self._commands()):
            return False
        label = f"the goal waits for {', '.join(sorted(self._commands()))}"
        services.publisher.update(progress=Progress(label=label))
        try:
            with trio.move_on_after(services.settings.jobs.wait_s):
                return await self._wait_for(self._commands)
        finally:
            services.publisher.update(progress=None)
        self._outwaited |= self._commands()
        return False

    async def _wait_for(self, jobs: Callable[[], set[str]]) -> bool:
        """Wait while any of the `jobs` runs. Returns whether the model has news to read first."""
        inbox, table = self._services.inbox, self._jobs.table

        async def wake_on(event: trio.Event) -> None:
            await event.wait()
            nursery.cancel_scope.cancel()

        while not (inbox.has_steering or inbox.has_waking_notice):
            if not (self._active and jobs()):
                return False
            self._message_came = trio.Event()
            async with trio.open_nursery() as nursery:
                nursery.cancel_scope.relative_deadline = _LOOK_AGAIN_S
                nursery.start_soon(wake_on, table.any_ended)
                nursery.start_soon(wake_on, self._message_came)
        return True

    async def _run_check(self, command: str) -> tuple[int | None, str]:
        """Its exit status and output. Raises `Refused` if it cannot be run."""
        publisher = self._services.publisher
        publisher.update(progress=Progress(label=f"checking the goal: {one_line(command, 70)}"))
        try:
            for _ in range(MAX_CRASHES):
                if not self._active:
                    return None, ""
                exit_, output = await self._jobs.run_check(
                    CHECK_CALL, command, sandboxed=self.keeps_sandbox
                )
                if exit_.reason != "lost":
                    limit = min(_MAX_OUTPUT_CHARS, self._max_result_chars())
                    output = self._services.mask.text(output)
                    output = head_and_tail(output, limit, "run it yourself to see them")
                    return exit_.code if exit_.reason == "exited" else None, output
            raise Refused("gone", "the process that watches it keeps dying")
        finally:
            publisher.update(progress=None)

    def _judge(
        self, saved: _SavedGoal, code: int | None, output: str
    ) -> Halt | Literal["go_on"] | None:
        from reprise.actors.conversation.features.goals.check_files import missing_program

        services = self._services
        saved = self._read_journal() or saved
        goal = self._goal_with(rounds=saved.goal.rounds + 1, exit_code=code)
        rounds = saved.rounds.after(saved.files.digest, code, output)
        last_lines = one_line(" ".join(output.strip().split("\n")[-2:])[-300:], 300)
        if code == 0:
            self._verdict = goal.model_copy(update={"status": "met"})
            return None
        if code == _NOT_FOUND and missing_program(goal.command, output, str(services.folder)):
            return self._give_up(goal.model_copy(update={"status": "unrunnable"}), last_lines)
        if rounds.is_stalled:
            return self._give_up(goal.model_copy(update={"status": "stalled"}), last_lines)
        self._change(goal=goal, rounds=rounds)
        services.made_progress()
        self._remind()
        self._tell(f"The goal's check failed in round {goal.rounds}: {last_lines}")
        text = wording.failure(goal.command, output)
        services.journal.append(Reminder(topic="goal_check", text=text))
        return "go_on"

    def _give_up(self, verdict: Goal, why: str) -> Halt:
        self._verdict = verdict
        reason = self._services.mask.text(wording.report(verdict, f"It ended with: {why}"))
        return Halt(outcome="failed", reason=reason, cause="goal_unmet")

    def _read_journal(self) -> _SavedGoal | None:
        """Take in the changes that were journaled since the last call."""
        if (saved := self._active) is None:
            return None
        from reprise.actors.conversation.features.goals import check_files

        journal, folder = self._services.journal, str(self._services.folder)
        start = next((n + 1 for n, one in enumerate(journal.entries) if one.id == saved.read_to), 0)
        files, found = saved.files, saved.check_files
        for entry in journal.entries[start:]:
            if isinstance(body := entry.body, FileChanges):
                files = files.after(body)
                found = check_files.changes_after(found, body.changes, saved.goal.command, folder)
        goal = self._goal_with(changed_files=check_files.changed_files(found))
        self._change(goal=goal, read_to=journal.tip, files=files, check_files=found)
        return self._saved

    def _remind(self) -> None:
        """Tell the model how the goal stands, unless the last reminder in its context says so."""
        journal, saved = self._services.journal, self._active
        bodies = (entry.body for entry in reversed(journal.entries))
        told = (one.text for one in bodies if isinstance(one, Reminder) and one.topic == _TOPIC)
        text = wording.instructions(saved.goal.command) if saved else wording.NO_GOAL
        reminder = journal.masked(Reminder(topic=_TOPIC, text=text))
        if next(told, wording.NO_GOAL) != reminder.text:
            journal.append(reminder)

    def _tell(self, text: str) -> None:
        self._services.journal.append(Note(text=text))
        if not self._services.capabilities.shows_notes:
            self._services.publisher.warn(text)

    def _goal_with(self, **changes: Any) -> Goal:
        assert self._saved is not None
        return self._saved.goal.model_copy(update=changes)

    def _change(self, **changes: Any) -> None:
        assert self._saved is not None
        self._keep(self._saved.model_copy(update=changes))

    def _keep(self, saved: _SavedGoal | None) -> None:
        self._saved = saved
        self._services.journal.put(_SLOT, saved)
        self._services.publisher.update(goal=saved.goal if saved else None)
