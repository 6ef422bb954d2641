"""Telling the model where it works: the folder, and the state of its repository."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.conversation import confinement, git_state, reminders
from reprise.actors.conversation.briefing import Briefing, Passage
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.knowledge.documents import enclosed
from reprise.actors.conversation.part import Part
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


class Whereabouts(Part):
    """Keeps the model's idea of its place true, and never changes what was already sent.

    The place of the first turn is saved with the session and stays in the system prompt, in any
    later process too. Another folder, branch or git operation is told in a reminder, which is
    repeated if a compaction or a rewind takes it away.
    """

    def __init__(self, core: Core, briefing: Briefing) -> None:
        self._core = core
        self._briefing = briefing
        self._now: _Place | None = None

    def opened(self) -> None:
        self._briefing.tell(SLOT, Passage())  # so that its place among the passages is always this
        if first := self._core.journal.get(SLOT, _Place):
            self._brief(first)

    async def before_turn(self) -> None:
        journal = self._core.journal
        first = journal.get(SLOT, _Place)
        if not any(entry.body.type in ("assistant", "compaction") for entry in journal.entries):
            first = None  # nothing was answered, so there is no prefix to keep
        position = await self._ask_git(git_state.position, _UNKNOWN)
        now = _Place(folder=str(self._core.folder), position=position)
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
        first, now = self._core.journal.get(SLOT, _Place), self._now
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
        self._core.journal.append(Reminder(topic=now.topic, text=enclosed(text)))

    def _is_told(self, now: _Place, first: _Place | None) -> bool:
        last = reminders.newest(self._core.journal.entries, lambda one: one.startswith(_TOPIC))
        return first is not None and now.topic == (last or first).topic

    def _brief(self, first: _Place) -> None:
        self._briefing.began_in(first.folder)
        state = f"# Git, when this conversation began\n{first.position}\n{first.changes}"
        self._briefing.tell(SLOT, Passage(state.strip()))

    async def _ask_git(
        self, question: Callable[[Path, Mapping[str, str]], str], otherwise: str
    ) -> str:
        """One question may take several runs of git, so they have a deadline together."""
        core = self._core
        with suppress(Refused, OSError), trio.move_on_after(git_state.WITHIN_S):
            environment = confinement.tools_environment(core)
            return await trio.to_thread.run_sync(
                question, core.folder, environment, abandon_on_cancel=True
            )
        return otherwise
