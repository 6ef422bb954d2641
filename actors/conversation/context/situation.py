"""What the parts of context management share: the projection, the budget, and the footer."""

from contextlib import suppress
from dataclasses import replace

from reprise.actors.conversation.context import forms, token_calibration
from reprise.actors.conversation.context.budget import ASSUMED_WINDOW, Budget
from reprise.actors.conversation.context.projection import Projection, Projector, changes_context
from reprise.actors.conversation.context.token_calibration import TokenCalibration
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import Preamble, PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage, blob_key
from reprise.actors.protocol.context import ContextUse
from reprise.actors.providers.model import Model
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import resolve
from reprise.actors.text.tokens import estimate, judge


class Situation:
    def __init__(
        self, services: Services, prompt_builder: PromptBuilder, connection: ModelConnection
    ) -> None:
        self.gauge = TokenCalibration()
        self.ceiling: int | None = None  # a window to plan for, after a refusal that named none
        self._services = services
        self._prompt_builder = prompt_builder
        self._connection = connection
        self._projector = Projector()
        self._weighed: tuple[Preamble, int] | None = None

    def view(self) -> Projection:
        return self._projector.project(self._services.journal.entries)

    @property
    def preamble(self) -> Preamble:
        return self._prompt_builder.preamble(self.gauge.window)

    @property
    def budget(self) -> Budget:
        preamble, known = self.preamble, self.gauge
        if self._weighed is None or self._weighed[0] is not preamble:
            tokens = estimate(preamble.system) + forms.weigh_tools(preamble.tools)
            self._weighed = (preamble, tokens)
        window = known.window or ASSUMED_WINDOW
        return Budget(window, known.max_output, self._weighed[1], known.scale)

    @property
    def wary_budget(self) -> Budget:
        """For deciding when to make room. What may be sent is still up to `budget`."""
        budget = self.budget
        if self.ceiling is None:
            return budget
        least = budget.counted(budget.fixed) * 3 // 2 + 1024
        return replace(budget, window=min(budget.window, max(self.ceiling, least)))

    def opened(self) -> None:
        """Take up what is known of the model that the settings name, without asking it."""
        key, window = self._configured()
        known = self._services.journal.get(token_calibration.SLOT, TokenCalibration)
        known = known if known and known.key == key else TokenCalibration(key=key)
        self.gauge = known.model_copy(update={"window": known.window or window})
        self.ceiling = None
        self._show_last()
        if self._services.setup.front == "screen" and self._services.journal.entries:
            self._services.nursery.start_soon(self.look_up)

    async def look_up(self) -> None:
        """Find the window of a model that has not been used yet, unless that would start it."""
        if self.gauge.origin is None and not self._services.settings.local:
            with suppress(Refused):
                await self.connect()
                self._show_last()

    async def connect(self) -> Model:
        model = await self._connection.model()
        await self.ask(model)
        return model

    async def ask(self, model: Model) -> None:
        """Bring the limits up to date."""
        limits, known = await model.limits(), self.gauge
        if known.origin != model.origin:
            known = TokenCalibration(key=known.key, origin=model.origin)
        found = {"window": limits.window, "max_output": limits.max_output_tokens}
        self.keep(known.model_copy(update=found))

    def keep(self, known: TokenCalibration) -> None:
        self.gauge = known
        self._services.journal.put(token_calibration.SLOT, known)

    def show(self, receipt: int | None = None) -> None:
        """Without a receipt, the footer gets an estimate."""
        budget = self.budget
        tokens = receipt or budget.counted(budget.fixed + self.view().tokens)
        use = ContextUse(tokens=tokens, window=self.gauge.window, estimated=receipt is None)
        self._services.publisher.update(context=use if self._services.journal.entries else None)

    def _show_last(self) -> None:
        """The newest receipt applies until the context or the model changes."""
        counted = 0
        for entry in reversed(self._services.journal.entries):
            if changes_context(entry):
                break
            if isinstance(answer := entry.body, AssistantMessage):
                if answer.usage is not None and answer.origin == self.gauge.origin:
                    counted = answer.usage.input_tokens
                break
        size = self.budget.fixed + self.view().tokens
        self.show(counted if judge(counted, size, self.gauge.window) == "sound" else None)

    def _configured(self) -> tuple[str, int | None]:
        """A digest of the choice of model, since an address may hold a password; and its window."""
        settings = self._services.settings
        choice, window = f"local {settings.local_model}", settings.context_window
        with suppress(Refused):
            if not settings.local and (endpoint := resolve(settings, self._services.environment)):
                choice, window = f"{endpoint.base_url} {endpoint.model}", endpoint.context_window
        return blob_key(f"{choice} {window}".encode())[:16], window
