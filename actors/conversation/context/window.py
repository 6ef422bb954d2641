"""The size of the model's window, and how much of it the conversation fills."""

from contextlib import suppress
from dataclasses import replace

from reprise.actors.conversation.context.budget import (
    ASSUMED_WINDOW,
    CALIBRATION_SLOT,
    Budget,
    TokenCalibration,
    media_tokens,
    message_tokens,
    tool_tokens,
)
from reprise.actors.conversation.context.projection import Projection, Projector, changes_context
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import Preamble, PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage, blob_key
from reprise.actors.protocol.context import ContextUse
from reprise.actors.providers.model import Model
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import resolve
from reprise.actors.text.tokens import estimate, judge


class ContextWindow:
    """The current projection and budget, which the rest of context management shares.

    Both are derived when asked for, so they always match the journal and the settings.
    """

    def __init__(
        self, services: Services, prompt_builder: PromptBuilder, connection: ModelConnection
    ) -> None:
        self.calibration = TokenCalibration()
        self.ceiling: int | None = None  # a window to plan for, after a refusal that named none
        self._services = services
        self._prompt_builder = prompt_builder
        self.connection = connection
        self._projector = Projector()
        self._media: dict[str, bytes] = {}
        self._fixed_tokens: tuple[Preamble, int] | None = None

    def view(self) -> Projection:
        return self._projector.project(self._services.journal.entries)

    @property
    def preamble(self) -> Preamble:
        return self._prompt_builder.preamble(self.calibration.window)

    @property
    def budget(self) -> Budget:
        preamble, known = self.preamble, self.calibration
        if self._fixed_tokens is None or self._fixed_tokens[0] is not preamble:
            tokens = estimate(preamble.system) + tool_tokens(preamble.tools)
            self._fixed_tokens = (preamble, tokens)
        window = known.window or ASSUMED_WINDOW
        return Budget(window, known.max_output, self._fixed_tokens[1], known.scale)

    @property
    def planning_budget(self) -> Budget:
        """The budget that decides when to make room. A request may still be as large as `budget`
        allows."""
        budget = self.budget
        if self.ceiling is None:
            return budget
        least = budget.counted(budget.fixed) * 3 // 2 + 1024
        return replace(budget, window=min(budget.window, max(self.ceiling, least)))

    @property
    def cache_key(self) -> str:
        """A fork or an import keeps the time of its source, and so shares its cache."""
        return blob_key(repr(self._services.journal.info.created).encode())[:32]

    async def load_media(self, view: Projection) -> dict[str, bytes]:
        """The bytes of its images and PDFs, by blob."""
        held, loaded = self._media, {}
        for one in view.media:
            try:
                loaded[one.blob] = held.get(one.blob) or await self._services.journal.blob(one.blob)
            except Refused as refusal:
                if refusal.code != "missing":  # as after a salvage; the request then names it
                    raise
        self._media = loaded
        return loaded

    def shares(self) -> dict[str, int]:
        """The estimated tokens of the next request, by what fills it."""
        view = self.view()
        instructions = sum(estimate(text) for _, text in self._prompt_builder.instructions.files)
        sections = sum(map(estimate, self.preamble.sections))
        tools = tool_tokens(self.preamble.tools)
        media = media_tokens(view.media)
        head = (item.message for item in view.head if isinstance(item.message, UserMessage))
        summary = sum(estimate(message.text) for message in head)
        results = sum(
            message_tokens(message) - media_tokens(message.media)
            for message in view.messages
            if isinstance(message, ToolResult)
        )
        return {
            "system prompt": self.budget.fixed - tools - instructions - sections,
            "tool definitions": tools,
            "instructions": instructions,
            **({"notes and skills": sections} if sections else {}),
            "summary": summary,
            "messages": view.tokens - summary - results - media,
            "tool results": results,
            "images": media,
        }

    def opened(self) -> None:
        """Take up what is known of the model that the settings name, without asking it."""
        key, window = self._configured()
        known = self._services.journal.get(CALIBRATION_SLOT, TokenCalibration)
        known = known if known and known.key == key else TokenCalibration(key=key)
        self.calibration = known.model_copy(update={"window": known.window or window})
        self.ceiling = None
        self._publish_last_use()
        if self._services.capabilities.works_ahead and self._services.journal.entries:
            self._services.nursery.start_soon(self.look_up_limits)

    async def look_up_limits(self) -> None:
        """Find the window of a model that has not been used yet, unless that would start it."""
        if self.calibration.origin is None and not self._services.settings.local:
            with suppress(Refused):
                await self.connect()
                self._publish_last_use()

    async def connect(self) -> Model:
        model = await self.connection.model()
        await self.update_limits(model)
        return model

    async def update_limits(self, model: Model) -> None:
        limits, known = await model.limits(), self.calibration
        if known.origin != model.origin:
            known = TokenCalibration(key=known.key, origin=model.origin)
        found = {"window": limits.window, "max_output": limits.max_output_tokens}
        self.calibrate(known.model_copy(update=found))

    def calibrate(self, known: TokenCalibration) -> None:
        self.calibration = known
        self._services.journal.put(CALIBRATION_SLOT, known)

    def publish_use(self, reported_tokens: int | None = None) -> None:
        """Publish the server's count if there is one, and otherwise an estimate."""
        budget = self.budget
        tokens = reported_tokens or budget.counted(budget.fixed + self.view().tokens)
        use = ContextUse(
            tokens=tokens, window=self.calibration.window, estimated=reported_tokens is None
        )
        self._services.publisher.update(context=use if self._services.journal.entries else None)

    def _publish_last_use(self) -> None:
        """The server's newest count applies until the context or the model changes."""
        counted = 0
        for entry in reversed(self._services.journal.entries):
            if changes_context(entry):
                break
            if isinstance(answer := entry.body, AssistantMessage):
                if answer.usage is not None and answer.origin == self.calibration.origin:
                    counted = answer.usage.input_tokens
                break
        size = self.budget.fixed + self.view().tokens
        self.publish_use(
            counted if judge(counted, size, self.calibration.window) == "sound" else None
        )

    def _configured(self) -> tuple[str, int | None]:
        """Return a digest of the chosen model (its address may hold a password), and its window."""
        settings = self._services.settings
        choice, window = f"local {settings.local_model}", settings.context_window
        with suppress(Refused):
            if not settings.local and (endpoint := resolve(settings, self._services.environment)):
                choice, window = f"{endpoint.base_url} {endpoint.model}", endpoint.context_window
        return blob_key(f"{choice} {window}".encode())[:16], window
