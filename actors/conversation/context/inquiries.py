"""What the user may ask about the context without changing it."""

from dataclasses import replace

from reprise.actors.conversation.context import forms
from reprise.actors.conversation.context.asides import aside_request
from reprise.actors.conversation.context.compactor import Compactor
from reprise.actors.conversation.context.projection import Projection
from reprise.actors.conversation.context.situation import Situation
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, ToolResult
from reprise.actors.protocol.context import AsideAnswer, AskAside, MeasureWindow, WindowReport
from reprise.actors.providers.errors import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.text.tokens import estimate


class Inquiries:
    def __init__(
        self,
        services: Services,
        prompt_builder: PromptBuilder,
        situation: Situation,
        compactor: Compactor,
    ) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._situation = situation
        self._compactor = compactor

    def handlers(self) -> Handlers:
        return {MeasureWindow: self._measure, AskAside: self._aside}

    async def _aside(self, asked: AskAside) -> AsideAnswer:
        try:
            answer = await self._ask_aside(asked)
        except ModelError as error:
            if error.discarded is not None:
                self._services.journal.pay_for(error.discarded)
            raise Refused("invalid", error.text) from None
        self._services.journal.pay_for(answer)
        if not answer.text.strip():
            raise Refused("invalid", "the model gave no answer")
        mark = "" if answer.stop == "done" else " … (cut off at the output limit)"
        return AsideAnswer(text=answer.text.strip() + mark)

    async def _ask_aside(self, asked: AskAside) -> AssistantMessage:
        """A smaller window that comes to light here serves this question alone."""
        model = await self._situation.connect()
        view, budget = self._situation.view(), self._situation.wary_budget
        try:
            return await model.complete(aside_request(view, budget, asked))
        except ModelError as error:
            if error.cause != "overflow" or not error.limit or error.limit >= budget.window:
                raise
            budget = replace(budget, window=error.limit)
        return await model.complete(aside_request(view, budget, asked))

    async def _measure(self, _: MeasureWindow) -> WindowReport:
        services, situation = self._services, self._situation
        await situation.look_up()
        view, budget, settings = situation.view(), situation.budget, services.settings.context
        compact_at = budget.counted(int(situation.wary_budget.input * settings.compact_at))
        results = (item for item in view.items if item.entry.body.type == "tool_result")
        return WindowReport(
            model=services.publisher.state.model,
            window=situation.gauge.window,
            budgeted=budget.window,
            reserved=budget.window - budget.counted(budget.input),
            compact_at=compact_at if settings.auto_compact else None,
            shares={name: budget.counted(size) for name, size in self._shares(view).items()},
            cleared=sum(item.kept_chars is not None for item in results),
            pins=len(view.pins),
            summary_ready=self._compactor.ready_cut(view) is not None,
        )

    def _shares(self, view: Projection) -> dict[str, int]:
        told = sum(estimate(text) for _, text in self._prompt_builder.instructions.files)
        known = sum(map(estimate, self._situation.preamble.passages))
        tools = forms.weigh_tools(self._situation.preamble.tools)
        media = forms.weigh_media(view.media)
        summary = sum(estimate(item.message.text) for item in view.head if item.message)
        results = sum(
            forms.weigh(message) - forms.weigh_media(message.media)
            for message in view.messages
            if isinstance(message, ToolResult)
        )
        return {
            "system prompt": self._situation.budget.fixed - tools - told - known,
            "tool definitions": tools,
            "instructions": told,
            **({"notes and skills": known} if known else {}),
            "summary": summary,
            "messages": view.tokens - summary - results - media,
            "tool results": results,
            "images": media,
        }
