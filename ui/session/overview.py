"""All running work, whichever terminal holds it, as rows that any front end can show."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import trio

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.protocol.events import State
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import UNDER_WAY, Phase, Status
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home, project_of
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import statuses, unfinished
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.transcripts.calls import verb_of
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.gateway.survey import RunningSupervisor, survey
from reprise.supervisor.leases import runs
from reprise.ui.session import figures
from reprise.ui.session.branch import branch_of

if TYPE_CHECKING:
    from reprise.actors.worktrees import status

_REFRESH_S = 1.5
_COUNT_WITHIN_S = 3.0
_PAUSE_FACTOR = 10  # so that git takes a tenth of the time at most
_ANSWER_WITHIN_S = 10.0
_OPEN = (*UNDER_WAY, "cut_off")
_BY_NEED = tuple(dict.fromkeys(("waiting_for_you", "cut_off", *get_args(Phase))))


@dataclass(frozen=True)
class Work:
    """One conversation. Without a `holder`, it was cut off, has just ended, or does not answer."""

    info: SessionInfo
    status: Status
    state: State
    holder: RunningSupervisor | None

    @property
    def branch(self) -> str:
        return branch_of(self.info.folder)

    @property
    def place(self) -> str:
        return (self.holder.heartbeat.terminal or self.holder.state) if self.holder else ""

    @property
    def waits_for(self) -> str:
        return _describe(self.state.cards[0], self.info.folder) if self.state.cards else ""


class Overview:
    """What is open in any supervisor, or was left unfinished, with what needs the user first. A
    conversation that it has shown stays, so that work that ends does not just vanish."""

    def __init__(self, home: Home) -> None:
        self.supervisors: list[RunningSupervisor] = []
        self.work: dict[str, Work] = {}  # by session
        self.changes: dict[str, status.Status] = {}  # by folder, as far as git has said
        self._home = home
        self._reading = trio.Lock()

    def of_project(self, folder: str | None) -> list[Work]:
        """With None, that of every project."""
        project = folder and project_of(Path(folder))
        found = (one for one in self.work.values() if one.info.messages or one.state.status)
        found = (
            one for one in found if not project or project_of(Path(one.info.folder)) == project
        )
        return sorted(found, key=lambda one: (_BY_NEED.index(one.status.phase), -one.info.created))

    def facts(self, work: Work) -> list[str]:
        """Its branch, changes and cost, as far as they are known."""
        changes = self.changes.get(work.info.folder)
        found = (work.branch, changes.summary if changes else "", figures.cost(work.info.totals))
        return [one for one in found if one]

    async def refresh(self) -> None:
        async with self._reading:
            self.supervisors = await survey(self._home)
            self.work = await trio.to_thread.run_sync(self._read)

    async def count_changes(self, folder: str | None, within_s: float = _COUNT_WITHIN_S) -> None:
        """For one project, or all. A folder in which git is too slow keeps its last count."""

        async def count(path: str) -> None:
            with suppress(Refused, OSError):
                found = await trio.to_thread.run_sync(_changes_in, path, abandon_on_cancel=True)
                self.changes[path] = found

        with trio.move_on_after(within_s):
            async with trio.open_nursery() as nursery:
                for path in {one.info.folder for one in self.of_project(folder) if one.branch}:
                    nursery.start_soon(count, path)

    async def stay_current(
        self, folder: Callable[[], str | None], on_change: Callable[[], None]
    ) -> None:
        """Runs until it is cancelled. `folder` says whose changes are worth counting now."""

        async def keep_counting() -> None:
            while True:
                began = trio.current_time()
                await self.count_changes(folder(), within_s=float("inf"))
                on_change()
                await trio.sleep(max(_REFRESH_S, _PAUSE_FACTOR * (trio.current_time() - began)))

        await self.refresh()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_counting)
            while True:
                on_change()
                await trio.sleep(_REFRESH_S)
                await self.refresh()

    async def answer(self, work: Work, answer: AnswerCard) -> None:
        """Through the supervisor that holds it, which keeps it. Raises `Refused`."""
        assert work.holder is not None
        with trio.move_on_after(_ANSWER_WITHIN_S):
            async with connect(work.holder.heartbeat.socket, runs.token(self._home)) as client:
                await client.call(answer, work.info.id)
            return
        raise Refused("busy", "its supervisor does not answer, so the card may still be waiting")

    def _read(self) -> dict[str, Work]:
        home, saved = self._home, dict[str, Status]()
        found = {
            one.info.id: Work(one.info, Status(), one.state, holder)
            for holder in self.supervisors
            for one in holder.sessions
        }
        with suppress(Refused), read_only(home.database) as sql:  # it may be what is wrong
            left = (
                at for at, one in unfinished(sql, home.runs).items() if one.status.phase in _OPEN
            )
            for session in {*left, *self.work} - found.keys():
                with suppress(Refused):  # it was deleted
                    found[session] = Work(catalog.find(sql, session), Status(), State(), None)
            saved = statuses(sql, home.runs, list(found))
        return {
            session: replace(work, status=work.state.status or saved.get(session, work.status))
            for session, work in found.items()
        }


def _changes_in(folder: str) -> "status.Status":
    """Of a worktree, what is not landed, and of any other checkout, what is not committed."""
    from reprise.actors.worktrees import comparison, status, worktree
    from reprise.actors.worktrees.checkout import Access

    if own := worktree.containing(folder):
        return status.read(own, Access())
    return comparison.uncommitted(Path(folder), Access())


def _describe(card: Card, folder: str) -> str:
    if card.plan is not None:
        return "The plan is ready"
    if card.action is None:
        return one_line(card.questions[0].question, 200)
    action = card.action
    paths = ", ".join(short_path(path, folder) for path in action.paths)
    subject = action.subject if action.command or not paths else paths
    return one_line(visible(f"{verb_of(action.tool)} {subject}"), 200)
