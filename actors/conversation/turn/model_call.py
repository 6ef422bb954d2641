"""Asking the model once, and keeping its answer safe while it is written."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal
from zlib import crc32

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.content import AssistantMessage, RequestTerms, Text, Thinking
from reprise.actors.protocol.events import Retrying, Streamed
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import ModelError, ModelRequest

SAVE_EVERY_S = 0.4


class ModelCall:
    """One request of the agent loop. It publishes the answer as it streams and saves a draft every
    `SAVE_EVERY_S`, so that an interrupt or a crash keeps what the user has read."""

    def __init__(
        self,
        services: Services,
        model: Model,
        normalised: Callable[[AssistantMessage], AssistantMessage],
    ) -> None:
        self._services = services
        self._model = model
        self._normalised = normalised
        self._runs: list[tuple[str, list[str], float]] = []  # kind, pieces, when it began
        self._last_heard = 0.0
        self._grew = trio.Event()

    async def ask(self, request: ModelRequest) -> AssistantMessage:
        """Appends the answer. If cancelled, it leaves what there is of it in its slot."""
        outcome: AssistantMessage | ModelError | None = None
        request = replace(request, is_step=True)
        self._show_level()
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._save_drafts)
                outcome = await self._outcome(request)
                nursery.cancel_scope.cancel()
        finally:
            # After the nursery's wait, so that what features note of it shares its commit.
            if isinstance(outcome, AssistantMessage):
                self._finish(outcome)
        self._show_level()  # which the server may just have refused
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome

    def streamed(self, kind: Literal["text", "thinking"], text: str) -> None:
        self._last_heard = trio.current_time()
        if not self._runs or self._runs[-1][0] != kind:
            self._runs.append((kind, [], self._last_heard))
        self._runs[-1][1].append(text)
        self._grew.set()
        self._services.publisher.emit(Streamed(kind=kind, text=text))

    def retrying(self, retry: Retrying) -> None:
        self._keep_cut()
        self._services.publisher.emit(retry)

    def warned(self, text: str) -> None:
        self._services.publisher.warn(text)

    async def _outcome(self, request: ModelRequest) -> AssistantMessage | ModelError:
        try:
            answer = self._normalised(await self._model.complete(request, self))
        except ModelError as error:
            self._keep_cut(error.discarded)
            return error
        except BaseException:  # a cancellation, bare or in a group
            self._services.journal.put(recovery.ANSWER, self._draft("interrupted"))
            raise
        return _with_terms(answer, request)

    def _show_level(self) -> None:
        level = self._model.thinking_in_force(self._services.settings.thinking)
        self._services.publisher.update(thinking=level)

    def _keep_cut(self, discarded: AssistantMessage | None = None) -> None:
        """What was streamed stays readable, but is never sent to the model."""
        if draft := self._draft("cut"):
            self._finish(draft.model_copy(update={"usage": discarded and discarded.usage}))
        elif discarded is not None:
            self._services.journal.pay_for(discarded)

    def _finish(self, answer: AssistantMessage) -> None:
        journal = self._services.journal
        self._runs = []
        journal.put(recovery.ANSWER, None)
        journal.append(answer)
        journal.pay_for(answer)

    def _draft(self, stop: Literal["cut", "interrupted"]) -> AssistantMessage | None:
        if not self._runs:
            return None
        ends = [began for _, _, began in self._runs[1:]] + [self._last_heard]
        blocks = tuple(
            Text(text="".join(pieces))
            if kind == "text"
            else Thinking(text="".join(pieces), seconds=end - began)
            for (kind, pieces, began), end in zip(self._runs, ends, strict=True)
        )
        return AssistantMessage(blocks=blocks, origin=self._model.origin, stop=stop)

    async def _save_drafts(self) -> None:
        while True:
            await self._grew.wait()
            await trio.sleep(SAVE_EVERY_S)
            self._grew = trio.Event()
            self._services.journal.put(recovery.ANSWER, self._draft("interrupted"))


def _with_terms(answer: AssistantMessage, request: ModelRequest) -> AssistantMessage:
    """So that `/usage` can say what broke the cache."""
    if answer.usage is None:
        return answer
    terms = RequestTerms(
        instructions=crc32(request.system.encode(errors="replace")),
        tools=crc32(ascii([(tool.name, tool.description) for tool in request.tools]).encode()),
        thinking=request.thinking or "",
    )
    return answer.model_copy(update={"terms": terms})
