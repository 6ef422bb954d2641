"""One model at one server, and all that has been learnt about it."""

import re
from collections.abc import Mapping

import trio

from reprise.actors.protocol.content import AssistantMessage, Origin, Thinking
from reprise.actors.protocol.events import Retrying
from reprise.actors.providers import catalog, retries
from reprise.actors.providers.dialects.anthropic import ANTHROPIC, DEFAULT_ALLOWANCE
from reprise.actors.providers.dialects.chat import CHAT
from reprise.actors.providers.dialects.responses import RESPONSES
from reprise.actors.providers.draft import Draft
from reprise.actors.providers.encoding import Encoder
from reprise.actors.providers.exchange import Exchange
from reprise.actors.providers.failures import Failure
from reprise.actors.providers.inline import lift_calls
from reprise.actors.providers.lessons import Lessons
from reprise.actors.providers.outgoing import Preparer
from reprise.actors.providers.profile import Profile, least
from reprise.actors.providers.quirks import Quirks, remedies
from reprise.actors.providers.request import Limits, Listener, Request
from reprise.actors.providers.transport import Transport
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Api, Retry

MAX_ADJUSTMENTS = 16  # of one request, to suit the server
LEAST_ALLOWANCE = 1024  # with less room than this for an answer, the input must shrink instead
_DIALECTS = {"chat": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC}
_FOR_RESPONSES = re.compile(
    r"(use|in|via|with|through) (the )?\W?(/?v1)?/responses|responses (api|endpoint)"
    r"|chat.?completions? (operation does not work|endpoint.{0,20}not supported)"
    r"|not (supported|accessible) (in|via) the \W?(/?v1)?/chat/completions",
    re.IGNORECASE,
)


class _NeedsResponses(Exception):
    """The server does not serve this request for this model on chat completions."""


class Model:
    """Several requests may run at once. `environment` supplies proxy and certificate variables."""

    def __init__(
        self,
        endpoint: Endpoint,
        retry: Retry,
        environment: Mapping[str, str],
        lessons: Lessons | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._retry = retry
        self._dialect = _DIALECTS[endpoint.api]
        self._transport = Transport(endpoint, environment)
        self._address = self._transport.address
        self._profile = Profile(endpoint, self._transport, lessons)
        self._base: str | None = None  # the path that turned out to lead to the API
        self._may_move = endpoint.api == "chat"  # to Responses, if the model needs it
        self._quirks = Quirks()
        self._preparer = Preparer()
        self._encoder = Encoder()

    @property
    def origin(self) -> Origin:
        """If the settings name no model, `model` is empty until the server has been asked."""
        name = self._profile.name
        return Origin(api=self._endpoint.api, base_url=self._address.plain, model=name)

    @property
    def endpoint(self) -> Endpoint:
        """With the model that was chosen, and the dialect that it turned out to need."""
        return self._endpoint.model_copy(update={"model": self._profile.name})

    async def limits(self) -> Limits:
        """Never fails, and waits for the server only while it has something to tell."""
        await self._profile.update()
        return self._profile.limits

    def look_again(self) -> None:
        """The user's own server may have loaded the model anew, with another window, and
        other conversations may have learnt something."""
        self._profile.look_again()

    async def complete(
        self, request: Request, listener: Listener | None = None
    ) -> AssistantMessage:
        """Raises `ModelError`."""
        attempts = retries.Attempts(self._retry)
        while True:
            began = trio.current_time()
            try:
                await self._profile.prepare()
                if listener is not None:
                    for notice in self._profile.take_notices():
                        listener.warned(notice)
                return await self._ask_where_served(request, listener)
            except Failure as failure:
                now = trio.current_time()
                delay_s = attempts.delay_s(failure, began, now, reached=self._transport.reached)
                said = self._profile.reason(failure)
                if delay_s is None:
                    raise await self._profile.explain(failure, attempts.failed) from None
            if listener is not None:
                attempt, most = attempts.failed + 1, self._retry.attempts
                listener.retrying(
                    Retrying(reason=said, delay_s=delay_s, attempt=attempt, attempts=most)
                )
            await trio.sleep(delay_s)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _ask_where_served(
        self, request: Request, listener: Listener | None
    ) -> AssistantMessage:
        """Moves from chat completions to Responses when the server says that the model needs it,
        and back for good if the server then turns out not to serve Responses."""
        try:
            return await self._ask(request, listener)
        except _NeedsResponses:
            self._speak("responses")
        try:
            return await self._ask(request, listener)
        except Failure as failure:
            if failure.cause not in ("other", "model"):
                raise
        self._may_move = False
        self._speak("chat")
        return await self._ask(request, listener)

    def _speak(self, api: Api) -> None:
        self._endpoint = self._endpoint.model_copy(update={"api": api})
        self._dialect = _DIALECTS[api]

    async def _ask(self, request: Request, listener: Listener | None) -> AssistantMessage:
        """One attempt. A refusal that a change to the request can cure does not count as one."""
        quirks, allowance = self._quirks, self._allowance(request)
        bases = [self._base] if self._base is not None else list(self._address.bases)
        notices: list[str] = []
        adjustments = 0
        while True:
            dialect = self._dialect  # which another request may change meanwhile
            data, reader = self._encode(request, quirks, allowance), dialect.reader()
            exchange = Exchange(self._transport, reader, listener, self._retry.stall_s)
            try:
                draft = await exchange.run(self._address.url(bases[0] + dialect.path), data)
                break
            except Failure as failure:
                adjustments += 1
                self._profile.learn(failure)
                if self._may_move and dialect is CHAT and _FOR_RESPONSES.search(failure.message):
                    raise _NeedsResponses from None
                if reader.draft.parts or adjustments > MAX_ADJUSTMENTS:
                    raise
                if (lowered := self._lowered(failure, allowance)) != allowance:
                    allowance = lowered
                    continue
                for changed, notice in remedies(failure, quirks, request):
                    if self._encode(request, changed, allowance) != data:
                        quirks = changed
                        notices += [f"{notice}: {self._profile.reason(failure)}"] if notice else []
                        break
                else:
                    if not (failure.misrouted and bases[1:]):
                        raise
                    del bases[0]
        # Only what worked is kept, so a wrong guess at a complaint leaves no mark.
        self._base = bases[0]
        self._quirks = quirks if adjustments else self._quirks
        self._profile.answered()
        if draft.ending == "done" and draft.usage and draft.usage.output_tokens == allowance:
            draft.ending = "length"  # which llama.cpp and Ollama do not report in Responses
        answer = self._answer(request, draft)
        if draft.ending == "filtered":
            notices.append("the provider's content filter cut the answer short")
        for notice in notices:
            if listener is not None:
                listener.warned(notice)
        return answer

    def _answer(self, request: Request, draft: Draft) -> AssistantMessage:
        if self._address.is_self_hosted and draft.ending == "done":
            lift_calls(draft, [tool.name for tool in request.tools])
        blocks = draft.blocks()
        if all(isinstance(block, Thinking) for block in blocks):
            if draft.ending == "filtered":
                raise Failure("other", "the model or its content filter declined the request")
            if draft.ending == "window":
                raise Failure("overflow", "the context window filled up before the answer began")
            spent = draft.ending == "length" and draft.usage and draft.usage.output_tokens > 1
            if not blocks and not spent:
                raise Failure("empty", "the reply was empty")
        return AssistantMessage(
            blocks=blocks,
            origin=self.origin,
            stop="length" if draft.ending in ("length", "window") else "done",
            usage=catalog.with_cost(draft.usage, self._address, self._profile.name),
        )

    def _encode(self, request: Request, quirks: Quirks, allowance: int | None) -> bytes:
        body = self._dialect.encode(self._preparer.prepare(request, self.origin, quirks, allowance))
        return self._encoder.encode(body)

    def _allowance(self, request: Request) -> int | None:
        limits = self._profile.limits
        wanted = request.max_output_tokens or self._endpoint.max_output_tokens
        if wanted is None and self._dialect is ANTHROPIC:
            wanted = least(DEFAULT_ALLOWANCE, limits.window and limits.window // 4)
        return wanted and least(wanted, limits.max_output_tokens)

    def _lowered(self, failure: Failure, allowance: int | None) -> int | None:
        """An allowance for the answer that may pass where this one did not, or else the same."""
        room = failure.output_cap
        if room and failure.cause != "quota":
            return least(allowance, room)
        floor = LEAST_ALLOWANCE
        if failure.output_counted and failure.limit and allowance:
            floor = min(floor, failure.limit // 8)
            # vLLM names only a lower bound for the input, from which no room can be worked out.
            room = failure.limit - failure.used if failure.used else allowance // 4
        return least(allowance, room) if room and room >= floor else allowance
