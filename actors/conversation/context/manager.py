"""Turns the current branch into the next request, making room first if it must."""

import time
from dataclasses import dataclass

from reprise.actors.conversation.context import carryover, planner, prices
from reprise.actors.conversation.context.commands import ContextCommands
from reprise.actors.conversation.context.compactor import Compactor, Postpones
from reprise.actors.conversation.context.projection import Projection
from reprise.actors.conversation.context.window import ContextWindow
from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.compaction import SummaryAdvanced
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.context import Clearing, CompactionHalt
from reprise.actors.protocol.events import Undone
from reprise.actors.providers.caching import SHORT_LIFETIME_S
from reprise.actors.providers.catalog import LEAST_TIER_TOKENS, price_tier
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import ModelError, ModelRequest
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.tokens import judge

_MOST_MOVES = 8  # before one request
_MAX_REJECTIONS = 4  # of one request
_MANY_ENTRIES = 200
_REPLAN_GROWTH = 1.02


@dataclass(frozen=True)
class _Sent:
    tokens: int
    allowance: int | None


class ContextManager(Feature):
    """Builds each request of a conversation, and never one that is known not to fit.

    When a server rejects a request as too long, the same request is not sent again.
    """

    def __init__(
        self, services: Services, prompt_builder: PromptBuilder, connection: ModelConnection
    ) -> None:
        self._services = services
        self._connection = connection
        self._window = ContextWindow(services, prompt_builder, connection)
        self._compactor = Compactor(services, connection, self._window)
        self._commands = ContextCommands(services, self._window, self._compactor)
        self._sent = _Sent(0, None)
        self._rejections: list[tuple[_Sent, ModelError]] = []  # since the last answer
        self._reserve_only = False  # ask for no more output than is reserved
        self._compaction_failed = False  # in this turn
        self._between_turns = False
        self._long_cache = False
        self._planned_tokens = 0  # of the messages, when the planner last had nothing to do

    def handlers(self) -> Handlers:
        return {SummaryAdvanced: self._compactor.advanced, **self._commands.handlers()}

    @property
    def max_result_chars(self) -> int:
        return min(self._services.settings.context.spill_chars, self._window.budget.window // 2)

    def refresh(self) -> None:
        self._reserve_only, self._planned_tokens = False, 0
        self._compactor.opened()
        self._window.opened()

    async def request(self, model: Model, postpones: Postpones | None = None) -> ModelRequest:
        """Raises `Refused` or `ModelError` to fail the turn, and `Postponed` if it is to wait."""
        services, window = self._services, self._window
        if self._between_turns:
            self._between_turns, self._planned_tokens = False, 0
            model.look_again()
        if window.calibration.origin != model.origin:  # what another model refused does not count
            self._rejections.clear()
            self._reserve_only, self._planned_tokens, window.ceiling = False, 0, None
        await window.update_limits(model)
        view = window.view()
        if self._needs_planning(view):
            view = await self._make_room(model, postpones)
            self._planned_tokens = view.tokens
        if services.settings.local or services.settings.context.parts_at_once == 1:
            self._compactor.stop_ahead()  # the server takes one request at a time
        budget, preamble = window.budget, window.preamble
        size = budget.fixed + view.tokens
        if size > budget.most:
            advice = "" if services.settings.context.auto_compact else "; /compact makes room"
            raise Refused("invalid", planner.does_not_fit(view, size, budget) + advice + self._hint)
        self._sent = _Sent(size, self._allowance(model, size))
        for refused, error in self._rejections:
            if self._sent.tokens >= refused.tokens and self._sent.allowance == refused.allowance:
                raise error
        return ModelRequest(
            system=preamble.system,
            messages=view.messages,
            tools=preamble.tools,
            media=await window.load_media(view),
            max_output_tokens=self._sent.allowance,
            thinking=services.settings.thinking,
            cache_key=window.cache_key,
            long_cache=self._long_cache,
        )

    async def can_retry(self, model: Model, error: ModelError) -> bool:
        """Whether the next request will differ in a way that may cure `error`."""
        window, sent = self._window, self._sent
        if error.cause == "empty":
            if self._rejections or sent.tokens < window.budget.input // 2:
                return False
        elif error.cause != "overflow" or len(self._rejections) == _MAX_REJECTIONS:
            return False
        self._rejections.append((sent, error))
        await window.update_limits(model)
        if error.used and judge(error.used, sent.tokens, None) == "sound":
            window.calibrate(window.calibration.after(sent.tokens, error.used))
        budget = window.budget
        allowance = (sent.allowance or 0) if error.cause == "overflow" else 0
        if sent.tokens > budget.most or allowance > self._allowance_now(sent.tokens):
            return True  # what was just learnt accounts for it
        if allowance > budget.reserve:
            self._reserve_only = True
        else:
            window.ceiling = budget.counted(sent.tokens) * 9 // 10
        return True

    async def answered(self, answer: AssistantMessage) -> None:
        window, sent = self._window, self._sent.tokens
        self._rejections.clear()
        counted = answer.usage.input_tokens if answer.usage else 0
        if answer.origin != window.calibration.origin:  # another model was chosen meanwhile
            counted = 0
        verdict = judge(counted, sent, window.calibration.window)
        if verdict == "sound":
            window.calibrate(window.calibration.after(sent, counted))
        window.publish_use(counted if verdict == "sound" else None)

    def turn_ended(self) -> None:
        """Start a summary ahead of need if one is due. The turn lock is still held."""
        services, window = self._services, self._window
        if self._rejections:  # the lower ceiling did not help
            window.ceiling = None
        failed, self._compaction_failed = self._compaction_failed, False
        self._rejections.clear()
        self._between_turns = True
        is_watched = services.capabilities.works_ahead and services.delegation is None
        answered = (
            services.journal.entries and services.journal.entries[-1].body.type == "assistant"
        )
        if is_watched and answered and not failed and services.turn_lock.closing is None:
            view, settings = window.view(), services.settings.context
            ready = self._compactor.ready_cut(view)
            if cut := planner.cut_ahead(view, window.planning_budget, settings, ready):
                self._compactor.start_ahead(cut)

    def _needs_planning(self, view: Projection) -> bool:
        """Planning reads every entry, so in a long turn it waits until the request has grown."""
        budget = self._window.planning_budget
        # After a failed compaction, another is tried only when the request no longer fits.
        room = budget.most if self._compaction_failed else budget.input
        return (
            len(view.items) < _MANY_ENTRIES
            or not self._planned_tokens <= view.tokens < self._planned_tokens * _REPLAN_GROWTH
            or budget.fixed + view.tokens > room
            or bool(self._rejections)
            or prices.pause_s(self._services.journal.entries, time.time()) > SHORT_LIFETIME_S
        )

    def _prices(self, model: Model, view: Projection) -> prices.Prices:
        """The price table is slow to load, so it is left alone while the request is small."""
        budget, origin = self._window.budget, model.origin
        is_large = budget.counted(budget.fixed + view.tokens) > LEAST_TIER_TOKENS * 3 // 4
        is_lost = prices.is_cache_lost(self._services.journal.entries, origin, time.time())
        return prices.Prices(
            tier=price_tier(origin.base_url, origin.model) if is_large else None,
            # A fallback stands in for a while, and the session's own cache is needed again.
            is_cache_lost=is_lost and self._connection.fallback is None,
        )

    async def _make_room(self, model: Model, postpones: Postpones | None) -> Projection:
        services, window = self._services, self._window
        plan, settings = str(services.home.plan(services.session)), services.settings.context
        self._long_cache = prices.long_cache_pays(services.journal.entries, time.time())
        for _ in range(_MOST_MOVES):
            view = window.view()
            ready, known = self._compactor.ready_cut(view), self._prices(model, view)
            move = planner.next_move(view, window.planning_budget, settings, plan, ready, known)
            size, budget = window.budget.fixed + view.tokens, window.budget
            if isinstance(move, planner.TooLarge) and size > budget.most:
                if self._connection.fallback is not None:  # its own model may read all of it
                    raise Refused("invalid", "the message does not fit its window")
                services.journal.append(move.clearing)
                window.publish_use()
                raise Refused("invalid", self._too_large(move))
            if isinstance(move, Clearing):
                services.journal.append(move)
                window.publish_use()
            elif isinstance(move, planner.Cut) and (move.required or not self._compaction_failed):
                record = await self._compactor.compact(move.at, "auto", postpones=postpones)
                if isinstance(record, CompactionHalt):
                    self._compaction_failed = True
                    if size > budget.most:
                        why = "the conversation no longer fits, and compaction failed"
                        ways = (
                            "/compact tries again, and /compaction write takes a summary of yours"
                        )
                        raise Refused("invalid", f"{why}: {record.reason}. {ways}")
                    break
                if carryover.REQUEST_SHORTENED in record.omissions:
                    services.publisher.leave_undone(Undone(kind="shortened"))
                for feature in services.features:
                    feature.compacted()
                for feature in services.features:
                    await feature.after_compaction(record)
                if move.at == 0:  # the summary has been written again: once is enough
                    break
            else:
                return view
        return window.view()

    def _allowance(self, model: Model, size: int) -> int | None:
        """With no known limit the choice is the server's, where its protocol leaves it one."""
        is_open = self._window.calibration.max_output is None and not model.needs_allowance
        return None if is_open and not self._reserve_only else self._allowance_now(size)

    def _allowance_now(self, size: int) -> int:
        budget = self._window.budget
        wanted = budget.reserve if self._reserve_only else budget.max_output or budget.reserve
        return min(wanted, budget.room_after(size))

    @property
    def _hint(self) -> str:
        unknown = self._window.calibration.window is None
        return ". The window is a guess: set context_window if it is larger" if unknown else ""

    def _too_large(self, move: planner.TooLarge) -> str:
        budget = self._window.budget
        return (
            f"this message is about {budget.counted(move.tokens):,} tokens, and a window of "
            f"{budget.window:,} has room for {budget.counted(move.room):,}, so it was not sent. "
            "It is saved: from now on the model sees its start and end, and you can ask it to "
            f"read or search the rest{self._hint}"
        )
