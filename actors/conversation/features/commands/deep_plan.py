"""`/deep-plan`: a turn in plan mode, whose answer Reprise itself writes to a dated file."""

import itertools
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reprise.actors.conversation.feature import Expansion, Feature, Slash, built_in
from reprise.actors.conversation.features.plan_card import PlanCard
from reprise.actors.conversation.prompt.documents import Unusable, read_text, why
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.entries import Entry, Halt, Note
from reprise.actors.protocol.slash_commands import split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import clean

PLANS = Path(".reprise", "plans")
_SLUG_CHARS = 50

_PROMPT = """\
Plan the work below. Do not carry it out, and start nothing in the background.

Research first, until you no longer have to guess: read the code that would change, its callers \
and its tests, and see how the project already does similar things. Separate questions can go to \
explore subagents side by side. Ask me only what would change the plan.

Then reply with the plan and nothing else, as your reply is saved as the plan's file. Write it in \
Markdown, for someone who has not seen this conversation: a title; the goal; what you found, with \
path:line; the approach, and what you set aside and why; numbered steps that name their files; \
how to check the result; risks and open questions.

The work: """
_SLOT = "deep_plan"


class _PlanningTurn(Value):
    goal: str
    mode_before: Mode
    jobs_before: frozenset[str]
    draft_before: str


def slug(goal: str) -> str:
    whole = "-".join(re.findall(r"[^\W_]+", goal[:1000].lower()))
    if len(whole) > _SLUG_CHARS:
        whole = whole[: _SLUG_CHARS + 1].rpartition("-")[0] or whole[:_SLUG_CHARS]
    return whole or "plan"


def goal_of(entries: Sequence[Entry]) -> str | None:
    """The goal of the unfinished turn, if `/deep-plan` opened it."""
    for body in (entry.body for entry in reversed(entries)):
        if isinstance(body, UserMessage) and not body.steering:
            name, goal = split_command(body.text) or ("", "")
            return goal if name == "deep-plan" and body.expansion is not None else None
        if isinstance(body, Halt) or (isinstance(body, AssistantMessage) and not body.calls):
            break
    return None


def write(folder: Path, goal: str, plan: str) -> Path:
    """Save a plan under a new name. Raises `OSError` or `Unusable`."""
    plans = _plans(folder)
    plans.mkdir(parents=True, exist_ok=True)
    stem = f"{time.strftime('%Y-%m-%d')}-{slug(goal)}"
    for number in itertools.count(1):
        path = plans / (f"{stem}.md" if number == 1 else f"{stem}-{number}.md")
        with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
            file.write(f"{clean(plan).strip()}\n")
            break
    return path


def _plans(folder: Path) -> Path:
    if Path(os.path.realpath(folder / PLANS)) != folder / PLANS:
        raise Unusable("it is a link to another place")
    return folder / PLANS


class DeepPlanFeature(Feature):
    """Keeps plan mode on for the command's turn, saves the plan, and then restores the mode."""

    def __init__(self, services: Services, card: PlanCard) -> None:
        self._services = services
        self._card = card
        self._turn: _PlanningTurn | None = None

    async def commands(self) -> Sequence[Slash]:
        return [built_in("deep-plan", self._command)]

    async def _command(self, goal: str) -> Expansion:
        if not goal:
            raise Refused("invalid", "say what to plan: /deep-plan move the cache to SQLite")
        try:
            _plans(self._services.folder)
        except Unusable as error:
            raise Refused("invalid", f"no plan can be saved in {PLANS}: {error}") from None
        return Expansion(_PROMPT + goal, own_turn=True)

    async def load(self) -> None:
        if self._services.goes_on:
            self._turn = self._services.journal.get(_SLOT, _PlanningTurn)
        self._services.journal.put(_SLOT, self._turn)

    async def recover(self) -> None:
        if recovery.TURN not in self._services.journal.slots:  # it was stopped just before a crash
            self.turn_ended()

    def configure(self) -> None:
        """A turn that was waiting on a card goes on as it began."""
        services = self._services
        idle = services.turn_lock.holder is None and services.capabilities.resumes_cards
        if idle and recovery.waiting_calls(services.journal):
            self._enter_plan_mode()

    async def before_turn(self) -> None:
        self._enter_plan_mode()

    def _enter_plan_mode(self) -> None:
        publisher = self._services.publisher
        if self._turn is None and (goal := goal_of(self._services.journal.entries)) is not None:
            self._turn = _PlanningTurn(
                goal=goal,
                mode_before=publisher.state.mode,
                jobs_before=self._jobs(),
                draft_before=self._draft(),
            )
            self._services.journal.put(_SLOT, self._turn)
            publisher.update(mode="read-only")

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        if self._turn and self._services.capabilities.shows_cards:
            with suppress(Refused):  # there is no plan to show
                self._card.write(self._plan(self._turn))

    def turn_ended(self) -> None:
        services = self._services
        turn, self._turn = self._turn, None
        if turn is None:
            return
        services.journal.put(_SLOT, None)
        if plan := self._plan(turn):
            self._save(turn.goal, plan)
        if services.publisher.state.mode != "read-only" or turn.mode_before == "read-only":
            return
        if self._jobs() - turn.jobs_before:
            services.publisher.warn(
                "plan mode stays on, since a job of the research is still running"
            )
        else:
            services.publisher.update(mode=turn.mode_before)

    def _plan(self, turn: _PlanningTurn) -> str:
        bodies = (entry.body for entry in reversed(self._services.journal.entries))
        last = next((one for one in bodies if isinstance(one, AssistantMessage | Halt)), None)
        if not isinstance(last, AssistantMessage) or last.calls:
            return ""
        # Some models put the plan in plan mode's own file, and only point to it in their reply.
        draft = self._draft()
        return max(last.text, "" if draft == turn.draft_before else draft, key=len)

    def _save(self, goal: str, plan: str) -> None:
        services = self._services
        try:
            path = write(services.folder, goal, plan)
            outcome = f"The plan is saved in {path.relative_to(services.folder)}"
        except (OSError, Unusable) as error:
            services.publisher.warn(f"the plan was not saved in {PLANS}: {why(error)}")
            return
        services.journal.append(Note(text=outcome))
        if not services.capabilities.shows_notes:
            services.publisher.warn(outcome)

    def _jobs(self) -> frozenset[str]:
        return frozenset(job.id for job in self._services.publisher.state.running_jobs)

    def _draft(self) -> str:
        with suppress(OSError, Unusable):
            return read_text(self._services.home.plan(self._services.session))
        return ""
