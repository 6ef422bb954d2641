"""Telling the model where it works: the folder, and the state of its repository."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features import git_state
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.documents import enclosed
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.entries import Reminder
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value

SLOT = "whereabouts"
_TOPIC = "whereabouts "  # followed by a digest of the place that the reminder describes
_UNKNOWN = "Git could not say what state the repository is in."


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
    repeated if a compaction or a rewind takes it away.
    """

    def __init__(self, services: Services, prompt_builder: PromptBuilder) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._now: _Place | None = None

    def configure(self) -> None:
        self._prompt_builder.set_section(SLOT, PromptSection())  # this fixes its position
        if first := self._services.journal.get(SLOT, _Place):
            self._brief(first)

    async def before_turn(self) -> None:
        journal = self._services.journal
        first = journal.get(SLOT, _Place)
        if not any(entry.body.type in ("assistant", "compaction") for entry in journal.entries):
            first = None  # nothing was answered, so there is no prefix to keep
        position = await self._ask_git(git_state.position, _UNKNOWN)
        now = _Place(folder=str(self._services.folder), position=position)
        if first is not None and position == _UNKNOWN:  # a slow git is no news
            known = self._now or first
            if known.folder == now.folder:
                return
        if position not in (_UNKNOWN, git_state.NO_REPOSITORY) and not self._is_told(now, first):
            changes = await self._ask_git(git_state.changes, git_state.UNKNOWN_CHANGES)
            now = now.model_copy(update={"changes": changes})
        self._now = now
        if first is None:
            journal.put(SLOT, now)
            self._brief(now)
        self._remind()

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

    def _is_told(self, now: _Place, first: _Place | None) -> bool:
        last = reminders.newest(self._services.journal.entries, lambda one: one.startswith(_TOPIC))
        return first is not None and now.topic == (last or first).topic

    def _brief(self, first: _Place) -> None:
        self._prompt_builder.set_first_folder(first.folder)
        state = f"# Git, when this conversation began\n{first.position}\n{first.changes}"
        self._prompt_builder.set_section(SLOT, PromptSection(state.strip()))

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
