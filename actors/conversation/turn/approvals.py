"""The permission mode, the session's rules, and the cards that wait for the user."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import PolicyDecision, judge
from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.content import new_key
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
from reprise.actors.runtime.message import Value
from reprise.actors.settings.rules import granted_secrets
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import one_line

_SLOT = "rules"
_NOBODY = "Nobody is there to answer. Choose the sensible reading, and say which you chose."


class _Rules(Value):
    rules: tuple[str, ...]


@dataclass(frozen=True)
class CardOrigin:
    """Where a card comes from: one of this conversation's calls, or a subagent."""

    call: str | None = None
    name: str | None = None
    background: bool = False
    read_only: bool = False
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
        self._services = services
        self._waiting: dict[str, _WaitingCard] = {}

    def handlers(self) -> Handlers:
        return {AnswerCard: self._answer, SetMode: self._set_mode, RevokeRule: self._revoke}

    async def load(self) -> None:
        saved = self._services.journal.get(_SLOT, _Rules)
        mode = self._services.settings.permissions
        self._services.publisher.update(mode=mode, rules=saved.rules if saved else ())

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
        if refusal := self._refusal(action):
            return Decision(refusal=refusal)
        if self._services.delegation is not None:
            return await self._ask_parent(action=action)
        verdict = self._judge(action, origin)
        restored = origin.call is not None and origin.call == self.restored
        if verdict.decision == "deny" or (verdict.decision == "allow" and not restored):
            return self._decision(action, verdict)
        if not self._services.capabilities.shows_cards:
            return self._nobody_to_ask(action, verdict)
        card = Card(id=new_key(), action=action, reason=verdict.reason, rules=verdict.rules)
        return await self._show(card, origin)

    async def sandbox_problem(self) -> str | None:
        """Why the mode `sandboxed` cannot work here, or None if it can."""
        from reprise.actors.sandbox.bubblewrap import mode_problem

        services = self._services
        return await mode_problem(
            services.settings.sandbox, services.home, services.folder, services.environment
        )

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
        verdict = self._verdict(action, "read-only" if origin.read_only else mode)
        return PolicyDecision("allow") if verdict.decision == "ask" and mode == "auto" else verdict

    def _verdict(self, action: Action, mode: Mode) -> PolicyDecision:
        services = self._services
        scope = PathScope(
            services.folder,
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
                return judge_confined(action, self._rules(), scope, services.bounds())
        return judge(action, mode, self._rules(), scope)

    def _rules(self) -> tuple[str, ...]:
        return (*self._services.settings.allow, *self._services.publisher.state.rules)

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
        return Decision(
            refusal=f"Not run: it needs approval ({verdict.reason}), and there is no terminal to "
            "ask on. Go on without it, and tell the user what is left to do."
        )

    async def _show(self, card: Card, origin: CardOrigin) -> Decision:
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
            await waiting.settled.wait()
        finally:
            origin.waiting(-1)
            self._waiting.pop(card.id, None)
            self._publish()
        assert waiting.decision is not None
        return waiting.decision

    def _publish(self) -> None:
        services = self._services
        waiting = sorted(self._waiting.values(), key=lambda one: one.card.background)
        services.publisher.update(cards=tuple(one.card for one in waiting))
        # A card that is withdrawn because the session closes stays on record, to come back.
        if recovery.TURN in services.journal.slots and services.turn_lock.closing is None:
            asking = next((one.origin.call for one in waiting if one.origin.call), None)
            services.journal.put(recovery.TURN, recovery.SavedTurn(asking=asking))

    def _settle(self, waiting: _WaitingCard, decision: Decision) -> None:
        action = waiting.card.action
        if action is not None and decision.refusal is None:
            decision = self._with_sandbox(decision, action, asked=waiting.sandboxed)
        waiting.decision = decision
        waiting.settled.set()
        del self._waiting[waiting.card.id]
        self._publish()

    def _answer(self, answer: AnswerCard) -> None:
        waiting = self._waiting.get(answer.card)
        if waiting is None or self._services.turn_lock.closing is not None:
            raise Refused("missing", "that card is no longer waiting")
        if answer.choice == "reject":
            if answer.unattended and waiting.card.action is not None:
                self._note_unapproved(waiting.card.action)
            why = f" They said: {answer.reason}" if answer.reason.strip() else ""
            self._settle(waiting, Decision(refusal=f"The user rejected this call.{why}"))
            return
        if len(answer.answers) != len(waiting.card.questions):
            raise Refused("invalid", f"the card needs {len(waiting.card.questions)} answers")
        self._settle(waiting, Decision(answers=answer.answers))
        if answer.choice == "session" or not waiting.card.offers_once:
            self._keep_rules([*self._services.publisher.state.rules, *waiting.card.rules])

    async def _set_mode(self, command: SetMode) -> None:
        services = self._services
        if command.mode == "sandboxed" and not services.is_sandboxed:
            if problem := await self.sandbox_problem():
                raise Refused("invalid", problem)
            state = services.publisher.state
            has_jobs = any(job.kind != "watch" for job in state.running_jobs)
            if (state.calls or has_jobs) and not services.settings.sandbox.enabled:
                services.publisher.warn("commands that began outside the sandbox stay outside it")
        services.publisher.update(mode=command.mode)
        self._judge_again()

    def _revoke(self, command: RevokeRule) -> None:
        rules = self._services.publisher.state.rules
        if command.rule not in rules:
            raise Refused("missing", f"this session has no rule {command.rule}")
        self._keep_rules([rule for rule in rules if rule != command.rule])

    def _keep_rules(self, rules: list[str]) -> None:
        kept = _Rules(rules=tuple(dict.fromkeys(rules)))
        self._services.journal.put(_SLOT, kept)
        self._services.publisher.update(rules=kept.rules)
        self._judge_again()

    def _judge_again(self) -> None:
        for waiting in list(self._waiting.values()):
            if waiting.card.action is not None:
                verdict = self._judge(waiting.card.action, waiting.origin)
                if verdict.decision != "ask":
                    self._settle(waiting, self._decision(waiting.card.action, verdict))

    def _decision(self, action: Action, verdict: PolicyDecision) -> Decision:
        if verdict.decision == "deny":
            return Decision(refusal=f"Not run: {verdict.reason}.")
        is_auto = self._services.publisher.state.mode == "auto"
        unattended = is_auto and self._verdict(action, "manual").decision != "allow"
        return self._with_sandbox(Decision(unattended=unattended), action, asked=False)

    def _with_sandbox(self, decision: Decision, action: Action, *, asked: bool) -> Decision:
        """`asked`: a card of the mode `sandboxed` allowed it, and so the secrets that it names."""
        if action.unconfined or not (asked or self._services.is_sandboxed):
            return decision
        secrets = (*granted_secrets(self._rules()), *(action.secrets if asked else ()))
        return decision.model_copy(update={"sandboxed": True, "secrets": secrets})
