"""The permission mode, and the cards that wait for the user."""

import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.allowed_rules import AllowedRules
from reprise.actors.conversation.turn.sandbox_offer import TURNING_OFF, SandboxOffer
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import PolicyDecision, judge
from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.content import AssistantMessage, ToolCall, new_key
from reprise.actors.protocol.conversation import (
    AnswerCard,
    Decision,
    RequestDecision,
    RevokeRule,
    SetMode,
)
from reprise.actors.protocol.events import Undone
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.settings.rules import granted_secrets
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import one_line

_REREAD_RULES_S = 0.5  # while a card waits, another conversation may allow its like
_STOPPED = "The user rejected this call and those after it. Ask them how to go on."
_NOBODY = "Nobody is there to answer. Choose the sensible reading, and say which you chose."


@dataclass(frozen=True)
class CardOrigin:
    """Where a card comes from: one of this conversation's calls, or a subagent."""

    call: str | None = None
    name: str | None = None
    background: bool = False
    read_only: bool = False
    folder: Path | None = None  # of a subagent that has a worktree, by which its paths are judged
    # It is called with +1 and -1 as its cards come and go.
    waiting: Callable[[int], None] = lambda _: None


@dataclass
class _WaitingCard:
    card: Card
    origin: CardOrigin
    sandboxed: bool  # it was asked in that mode, so whatever allows it does not lift the sandbox
    settled: trio.Event = field(default_factory=trio.Event)
    decision: Decision | None = None


class Approvals(Feature):
    """Decides whether an action may run: by the features' refusals, then the mode and the rules,
    then a card. A waiting card is judged again when the mode or the rules change."""

    def __init__(self, services: Services) -> None:
        self.restored: str | None = None  # a call that asks again, whatever the mode is now
        self.own_pages: set[str] = set()  # URLs in this step that confined commands serve
        self.has_been_auto = False
        self._services = services
        self._rules = AllowedRules(services)
        self.sandbox = SandboxOffer(services, self._rules)
        self._is_stopped = False  # the user has rejected the rest of this step
        self._plan: tuple[Card, Callable[[AnswerCard], Awaitable[None]]] | None = None
        self._waiting: dict[str, _WaitingCard] = {}

    def handlers(self) -> Handlers:
        return {
            AnswerCard: self._answer,
            SetMode: lambda command: self.set_mode(command.mode),
            RevokeRule: lambda command: self._rules.revoke(command.rule),
        }

    async def load(self) -> None:
        mode = await self.sandbox.starting_mode()
        self.has_been_auto = mode == "auto"
        self._services.publisher.update(mode=mode)
        self._rules.load()

    async def answered(self, answer: AssistantMessage) -> None:
        self._is_stopped = False

    def turn_ended(self) -> None:
        self._is_stopped = False

    async def before_tool(self, call: ToolCall, action: Action) -> str | None:
        return _STOPPED if self._is_stopped else None

    def lets_read(self, action: Action) -> bool:
        """Whether it is a read that `authorize` would allow without asking or warning anyone."""
        services = self._services
        if action.kind != "read" or services.delegation is not None or self.restored is not None:
            return False
        verdict = self._judge(action, CardOrigin())
        return verdict.decision == "allow" and not self._refusal(action)

    async def authorize(self, action: Action, origin: CardOrigin) -> Decision:
        if action.kind == "none":
            return Decision()
        if origin.folder is None and (refusal := self._refusal(action)):  # else it has its own
            return Decision(refusal=refusal)
        if self._services.delegation is not None:
            return await self._ask_parent(action=action)
        verdict, may_offer = self._judge(action, origin), False
        if verdict.decision == "ask" and self._may_offer_sandbox(action, origin):
            may_offer = await self.sandbox.works()
            verdict = self._judge(action, origin)  # the mode may have changed meanwhile
        restored = origin.call is not None and origin.call == self.restored
        if verdict.decision == "deny" or (verdict.decision == "allow" and not restored):
            return self._decision(action, verdict, origin)
        if not self._services.capabilities.shows_cards:
            return self._nobody_to_ask(action, verdict)
        is_spared = may_offer and self._verdict(action, "sandboxed", origin).decision == "allow"
        card = Card(
            id=new_key(),
            action=action,
            reason=verdict.reason,
            rules=verdict.rules,
            offers_sandbox=is_spared and self.sandbox.count_card(),
        )
        return await self._show(card, origin)

    def for_check(self, *, sandboxed: bool) -> Decision:
        """For a command that the user set, which needs no approval and gets what the rules grant.
        With `sandboxed`, it is confined even if the mode is another."""
        if not (sandboxed or self._services.is_sandboxed):
            return Decision()
        return Decision(sandboxed=True, secrets=tuple(granted_secrets(self._rules.all())))

    def _may_offer_sandbox(self, action: Action, origin: CardOrigin) -> bool:
        """Typing into a job is left out, since a job that runs cannot be confined any more."""
        is_confinable = action.kind in ("run", "read", "write") and action.job is None
        is_seen = self._services.capabilities.shows_cards and not origin.read_only
        return is_confinable and is_seen and self.sandbox.is_open

    def show_plan(self, card: Card, on_answer: Callable[[AnswerCard], Awaitable[None]]) -> None:
        """No call waits for this card. It stays until it is replaced or withdrawn."""
        self._plan = card, on_answer
        self._publish()

    def withdraw_plan(self) -> None:
        self._plan = None
        self._publish()

    async def ask(self, questions: tuple[Question, ...], origin: CardOrigin) -> Decision:
        if self._services.delegation is not None:
            return await self._ask_parent(questions=questions)
        if not self._services.capabilities.shows_cards:
            return Decision(refusal=_NOBODY)
        return await self._show(Card(id=new_key(), questions=questions), origin)

    def _refusal(self, action: Action) -> str | None:
        return next(filter(None, (one.refusal(action) for one in self._services.features)), None)

    def _judge(self, action: Action, origin: CardOrigin) -> PolicyDecision:
        mode = self._services.publisher.state.mode
        verdict = self._verdict(action, "read-only" if origin.read_only else mode, origin)
        return PolicyDecision("allow") if verdict.decision == "ask" and mode == "auto" else verdict

    def _verdict(self, action: Action, mode: Mode, origin: CardOrigin) -> PolicyDecision:
        services = self._services
        scope = PathScope(
            origin.folder or services.folder,
            services.home.root,
            services.home.plan(services.session),
            services.skill_folders,
        )
        if mode == "sandboxed" and action.kind == "fetch" and action.url in self.own_pages:
            return PolicyDecision("allow")
        if (
            mode == "sandboxed"
            and action.kind in ("run", "read", "write")
            and not action.unconfined
        ):
            from reprise.actors.sandbox.policy import judge_confined

            with suppress(Refused, OSError):  # without bounds, it asks as `manual` does
                bounds = services.bounds(folder=origin.folder)
                return judge_confined(action, self._rules.all(), scope, bounds)
        return judge(action, mode, self._rules.all(), scope)

    async def _ask_parent(
        self, action: Action | None = None, questions: tuple[Question, ...] = ()
    ) -> Decision:
        services = self._services
        request = RequestDecision(session=services.session, action=action, questions=questions)
        decision = await services.call_parent(request)
        if services.delegation and action and not (decision.refusal or action.unconfined):
            known = {"sandboxed": decision.sandboxed}
            services.delegation = services.delegation.model_copy(update=known)
        return decision

    def _note_unapproved(self, action: Action) -> None:
        """In read-only mode a refused call is what the user asked for, so no work is left out."""
        publisher, about = self._services.publisher, one_line(action.subject, 200)
        if publisher.state.mode != "read-only":
            publisher.leave_undone(Undone(kind="unapproved", tool=action.tool, about=about))

    def _nobody_to_ask(self, action: Action, verdict: PolicyDecision) -> Decision:
        self._note_unapproved(action)
        flags = (
            " ".join(f"--allow {shlex.quote(rule)}" for rule in verdict.rules)
            or "--permissions auto"
        )
        lead = "blocked" if action.kind == "connect" else "not run"
        self._services.publisher.warn(
            f"{lead}, for want of approval: {action.tool} {one_line(action.subject, 100)} "
            f"({verdict.reason}; {flags} would allow it)"
        )
        opening = "It" if action.kind == "connect" else "Not run: it"
        return Decision(
            refusal=f"{opening} needs approval ({verdict.reason}), and there is no terminal to "
            "ask on. Go on without it, and tell the user what is left to do."
        )

    async def _show(self, card: Card, origin: CardOrigin) -> Decision:
        if self._is_stopped and not origin.background:
            return Decision(refusal=_STOPPED)
        restored = origin.call is not None and origin.call == self.restored
        if restored:
            self.restored = None
        marks = {"asker": origin.name, "background": origin.background, "restored": restored}
        card = card.model_copy(update={"call": origin.call, **marks})
        waiting = _WaitingCard(card, origin, self._services.is_sandboxed)
        self._waiting[card.id] = waiting
        self._publish()
        origin.waiting(+1)
        try:
            rules = self._rules.all()
            while not waiting.settled.is_set():
                with trio.move_on_after(_REREAD_RULES_S):
                    await waiting.settled.wait()
                before, rules = rules, self._rules.all()
                if rules != before:
                    self._judge_again()
        finally:
            origin.waiting(-1)
            self._waiting.pop(card.id, None)
            self._publish()
        assert waiting.decision is not None
        return waiting.decision

    def _publish(self) -> None:
        services = self._services
        waiting = sorted(self._waiting.values(), key=lambda one: one.card.background)
        plan = self._plan[:1] if self._plan else ()
        services.publisher.update(cards=(*(one.card for one in waiting), *plan))
        # A card that is withdrawn because the session closes stays on record, to come back.
        if recovery.TURN in services.journal.slots and services.turn_lock.closing is None:
            asking = next((one.origin.call for one in waiting if one.origin.call), None)
            deny = tuple(services.settings.deny) if asking else ()
            services.journal.put(recovery.TURN, recovery.SavedTurn(asking=asking, deny=deny))

    def _settle(self, waiting: _WaitingCard, decision: Decision) -> None:
        action = waiting.card.action
        if action is not None and decision.refusal is None:
            decision = self._with_sandbox(decision, action, asked=waiting.sandboxed)
        waiting.decision = decision
        waiting.settled.set()
        del self._waiting[waiting.card.id]
        self._publish()

    async def _answer(self, answer: AnswerCard) -> None:
        waiting, is_open = self._waiting.get(answer.card), self._services.turn_lock.closing is None
        if is_open and self._plan and self._plan[0].id == answer.card:
            await self._plan[1](answer)
        elif waiting is None or not is_open:
            raise Refused("missing", "that card is no longer waiting")
        elif answer.choice in ("reject", "stop"):
            self._reject(waiting, answer)
        elif len(answer.answers) != len(waiting.card.questions):
            raise Refused("invalid", f"the card needs {len(waiting.card.questions)} answers")
        elif answer.choice == "sandboxed" and waiting.card.offers_sandbox:
            await self._accept_sandbox()
        elif answer.choice == "project" and waiting.card.rules:
            await self._rules.add_to_project(waiting.card.rules)
            if answer.card in self._waiting:
                self._settle(waiting, Decision())
            self._judge_again()
        elif answer.choice in ("once", "session") and answer.mode is None and answer.plan is None:
            self._settle(waiting, Decision(answers=answer.answers))
            if answer.choice == "session" or not waiting.card.offers_once:
                self._rules.add_to_session(waiting.card.rules)
                self._judge_again()
        else:
            raise Refused("invalid", "that card does not offer this answer")

    def _reject(self, waiting: _WaitingCard, answer: AnswerCard) -> None:
        if answer.unattended and waiting.card.action is not None:
            self._note_unapproved(waiting.card.action)
        why = f" They said: {answer.reason}" if answer.reason.strip() else ""
        self._settle(waiting, Decision(refusal=f"The user rejected this call.{why}"))
        if answer.choice == "stop":
            self._is_stopped |= (
                self._services.publisher.state.running and not waiting.card.background
            )
            for other in list(self._waiting.values()):
                self._settle(other, Decision(refusal=_STOPPED))

    async def _accept_sandbox(self) -> None:
        """The new mode allows the card's call, and so confines it."""
        await self._rules.start_sandboxed(True)
        await self.set_mode("sandboxed")
        self._services.publisher.warn(f"this project's sessions now start sandboxed; {TURNING_OFF}")

    async def set_mode(self, mode: Mode) -> None:
        """Raises `Refused` if the mode cannot work here."""
        services = self._services
        if mode == "sandboxed" and not services.is_sandboxed:
            from reprise.actors.sandbox.mounts import create_mount_points

            if problem := await self.sandbox.problem():
                raise Refused("invalid", problem)
            state = services.publisher.state
            has_jobs = any(job.kind != "watch" for job in state.running_jobs)
            if (state.calls or has_jobs) and not services.settings.sandbox.enabled:
                services.publisher.warn("commands that began outside the sandbox stay outside it")
            if self._waiting:  # now, or undo would take them for the work of the waiting command
                with suppress(Refused, OSError):
                    create_mount_points(services.bounds())
        self.has_been_auto |= mode == "auto"
        services.publisher.update(mode=mode)
        self._judge_again()

    def _judge_again(self) -> None:
        for waiting in list(self._waiting.values()):
            if waiting.card.action is not None:
                verdict = self._judge(waiting.card.action, waiting.origin)
                if verdict.decision != "ask":
                    decision = self._decision(waiting.card.action, verdict, waiting.origin)
                    self._settle(waiting, decision)

    def _decision(self, action: Action, verdict: PolicyDecision, origin: CardOrigin) -> Decision:
        if verdict.decision == "deny":
            return Decision(refusal=f"Not run: {verdict.reason}.")
        is_auto = self._services.publisher.state.mode == "auto"
        is_by_mode = is_auto or (self._services.is_sandboxed and action.kind == "run")
        keeps_masks = is_by_mode and not self._is_allowed_in_manual(action, origin)
        return self._with_sandbox(Decision(keeps_masks=keeps_masks), action, asked=False)

    def _is_allowed_in_manual(self, action: Action, origin: CardOrigin) -> bool:
        with suppress(OSError):  # a path that cannot be followed is not one that the user allowed
            return self._verdict(action, "manual", origin).decision == "allow"
        return False

    def _with_sandbox(self, decision: Decision, action: Action, *, asked: bool) -> Decision:
        """`asked`: a card of the mode `sandboxed` allowed it, and so the secrets that it names.
        Such a card gives them to a command, and not to the model."""
        if action.unconfined or not (asked or self._services.is_sandboxed):
            return decision
        secrets = (*granted_secrets(self._rules.all()), *(action.secrets if asked else ()))
        keeps_masks = decision.keeps_masks or (asked and action.kind == "run")
        update = {"sandboxed": True, "secrets": secrets, "keeps_masks": keeps_masks}
        return decision.model_copy(update=update)
