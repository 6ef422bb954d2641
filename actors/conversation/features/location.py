"""Telling the model where it works: the folder, and the state of its repository."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features import git_state
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value

SLOT = "whereabouts"
_TOPIC = "whereabouts "  # followed by a digest of the place that the reminder describes
_UNKNOWN = "Git could not say what state the repository is in."
_WITHOUT_CHANGES = (_UNKNOWN, git_state.NO_REPOSITORY)
_SWITCHED = "The branch has changed since your last step."


class _Place(Value):
    folder: str
    position: str
    changes: str = ""

    @property
    def topic(self) -> str:
        """It leaves out the changes, or nearly every turn would need a reminder."""
        return _TOPIC + hashlib.sha256(f"{self.folder}\0{self.position}".encode()).hexdigest()[:12]


class LocationFeature(Feature):
    """Keeps the model's idea of its place true, and never changes what was already sent.

    The place of the first turn is saved with the session and stays in the system prompt, in any
    later process too. Another folder, branch or git operation is told in a reminder, which is
    repeated if a compaction or a rewind takes it away. A switch of branch that the conversation did
    not make itself is told before the next step.
    """

    def __init__(self, services: Services, prompt_builder: PromptBuilder) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._now: _Place | None = None
        self._head = b""  # git's stamp when `_now` was found

    def configure(self) -> None:
        self._prompt_builder.set_section(SLOT, PromptSection())  # this fixes its position
        if first := self._services.journal.get(SLOT, _Place):
            self._brief(first)

    async def before_turn(self) -> None:
        journal = self._services.journal
        first = journal.get(SLOT, _Place)
        if not any(entry.body.type in ("assistant", "compaction") for entry in journal.entries):
            first = None  # nothing was answered, so there is no prefix to keep
        if first is None:
            self._now = await self._first_place()
            journal.put(SLOT, self._now)
            self._brief(self._now)
        else:
            position = await self._position()
            now = _Place(folder=str(self._services.folder), position=position)
            if position == _UNKNOWN and (self._now or first).folder == now.folder:
                return  # a slow git is no news
            if position not in _WITHOUT_CHANGES and not self._is_told(now, first):
                now = now.model_copy(update={"changes": await self._changes()})
            self._now = now
        self._remind()

    async def before_step(self) -> None:
        services, known = self._services, self._now
        if git_state.head_stamp(services.folder) == self._head:
            return
        if known is None:  # the turn goes on in a new process
            await self.before_turn()
        elif (position := await self._position()) not in (_UNKNOWN, known.position):
            self._now = _Place(folder=known.folder, position=position)
            if not _has_switched(services.journal.entries):
                text = enclosed(f"{_SWITCHED} {position}")
                services.journal.append(Reminder(topic=self._now.topic, text=text))

    def compacted(self) -> None:
        self._now = self._now and self._now.model_copy(update={"changes": ""})  # they are stale
        self._remind()

    def _remind(self) -> None:
        first, now = self._services.journal.get(SLOT, _Place), self._now
        if first is None or now is None or self._is_told(now, first):
            return
        where = f"The workspace is {now.folder}."
        if now.folder != first.folder:
            where = (
                f"The workspace is now {now.folder}, and no longer {first.folder}. Relative paths "
                "and commands start there, and the project's instructions apply there. Its files "
                "may differ from those that you saw."
            )
        text = f"Your place has changed. {where}\n{now.position}\n{now.changes}".strip()
        self._services.journal.append(Reminder(topic=now.topic, text=enclosed(text)))

    def _is_told(self, now: _Place, first: _Place) -> bool:
        last = reminders.newest(self._services.journal.entries, lambda one: one.startswith(_TOPIC))
        return now.topic == (last or first).topic

    def _brief(self, first: _Place) -> None:
        self._prompt_builder.set_first_folder(first.folder)
        state = f"# Git, when this conversation began\n{first.position}\n{first.changes}"
        self._prompt_builder.set_section(SLOT, PromptSection(state.strip()))

    async def _first_place(self) -> _Place:
        """The first request waits for both answers, so git is asked for them side by side."""
        folder, changes = self._services.folder, ""

        async def find_changes() -> None:
            nonlocal changes
            changes = await self._changes()

        async with trio.open_nursery() as nursery:
            if git_state.is_in_repository(folder):
                nursery.start_soon(find_changes)
            position = await self._position()
        if position in _WITHOUT_CHANGES:
            changes = ""
        return _Place(folder=str(folder), position=position, changes=changes)

    async def _changes(self) -> str:
        return await self._ask_git(git_state.changes, git_state.UNKNOWN_CHANGES)

    async def _position(self) -> str:
        self._head = git_state.head_stamp(self._services.folder)
        return await self._ask_git(git_state.position, _UNKNOWN)

    async def _ask_git(
        self, question: Callable[[Path, Mapping[str, str]], str], otherwise: str
    ) -> str:
        """One question may take several runs of git, so they have a deadline together."""
        services = self._services
        with suppress(Refused, OSError), trio.move_on_after(git_state.WITHIN_S):
            environment = services.tool_environment()
            return await trio.to_thread.run_sync(
                question, services.folder, environment, abandon_on_cancel=True
            )
        return otherwise


def _has_switched(entries: Sequence[Entry]) -> bool:
    """Whether a call of the last answer moved git's HEAD."""
    bodies = takewhile(lambda one: one.type != "assistant", (one.body for one in reversed(entries)))
    steps = (
        step
        for body in bodies
        if body.type == "file_changes"
        for repository in body.git
        for step in repository.steps
    )
    return any(step.name == "HEAD" and step.before != step.after for step in steps)
