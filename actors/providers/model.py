"""One model at one server, and all that has been learnt about it."""

from collections.abc import Mapping
from contextlib import suppress

import trio

from reprise.actors.protocol.content import AssistantMessage, Origin, Thinking
from reprise.actors.protocol.events import Retrying
from reprise.actors.providers import catalog, discovery, retries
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
from reprise.actors.providers.quirks import Quirks, remedies
from reprise.actors.providers.request import Limits, Listener, Request
from reprise.actors.providers.transport import Transport
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry

MAX_ADJUSTMENTS = 16  # of one request, to suit the server
MAX_DISCOVERIES = 3
LEAST_ALLOWANCE = 1024  # with less room than this for an answer, the input must shrink instead
LEAST_WINDOW = 256  # a smaller number in an error is not a window
_DIALECTS = {"chat": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC}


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
        self._name = endpoint.model
        self._base: str | None = None  # the path that turned out to lead to the API
        self._quirks = Quirks()
        self._preparer = Preparer()
        self._encoder = Encoder()
        self._found = Limits(None, None)
        self._learnt = Limits(None, None)
        self._lessons = lessons
        self._recalled = Limits(None, None)  # learnt by other conversations
        self._recalled_for: tuple[str, Limits] | None = None
        self._discoveries = 0
        self._discovery_due = endpoint.context_window is None
        self._provisional = False
        self._reloadable = False  # the server is the user's own, and has told its window
        self._discovering = trio.Lock()

    @property
    def origin(self) -> Origin:
        """If the settings name no model, `model` is empty until the server has been asked."""
        return Origin(api=self._endpoint.api, base_url=self._address.plain, model=self._name)

    async def limits(self) -> Limits:
        """Never fails, and waits for the server only while it has something to tell."""
        async with self._discovering:
            if not self._name:
                with suppress(Failure), trio.move_on_after(discovery.ASK_S):
                    self._name = await discovery.only_model(self._transport)
            if self._name and self._discovery_due:
                await self._discover()
        if self._lessons is not None and self._recalled_for != (self._name, self._found):
            self._recalled_for = (self._name, self._found)
            self._recalled = self._lessons.recall(self._subject)
        return self._limits()

    def look_again(self) -> None:
        """The user's own server may have loaded the model anew, with another window, and
        other conversations may have learnt something."""
        self._recalled_for = None
        self._discovery_due = self._discovery_due or self._reloadable

    async def complete(
        self, request: Request, listener: Listener | None = None
    ) -> AssistantMessage:
        """Raises `ModelError`."""
        attempts = retries.Attempts(self._retry)
        while True:
            began = trio.current_time()
            try:
                self._name = self._name or await discovery.only_model(self._transport)
                return await self._ask(request, listener)
            except Failure as failure:
                now = trio.current_time()
                delay_s = attempts.delay_s(failure, began, now, reached=self._transport.reached)
                said = self._reason(failure)
                if delay_s is None:
                    keyed, server = bool(self._endpoint.api_key), self._address.plain
                    raise retries.explain(
                        failure, said, server, attempts=attempts.failed, keyed=keyed
                    ) from None
            if listener is not None:
                attempt, most = attempts.failed + 1, self._retry.attempts
                listener.retrying(
                    Retrying(reason=said, delay_s=delay_s, attempt=attempt, attempts=most)
                )
            await trio.sleep(delay_s)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _discover(self) -> None:
        findings = await discovery.discover(self._transport, self._name)
        found, known = findings.limits, catalog.known_limits(self._address, self._name)
        self._discovery_due = False
        was_told = self._reloadable
        told = was_told or found.window is not None
        # One that keeps us waiting is not asked again, or it would hold up every prompt.
        self._reloadable = told and self._address.is_self_hosted and not findings.silent
        if was_told and found.window is None:
            return
        before = self._stated
        self._found = Limits(
            found.window or known.window, found.max_output_tokens or known.max_output_tokens
        )
        if was_told and self._stated != before:
            self._learnt = Limits(None, None)
        self._discoveries += 1
        self._provisional = findings.provisional and self._discoveries < MAX_DISCOVERIES

    def _limits(self) -> Limits:
        return _tightest(self._stated, self._recalled, self._learnt)

    @property
    def _stated(self) -> Limits:
        endpoint, found = self._endpoint, self._found
        return Limits(
            endpoint.context_window or found.window,
            endpoint.max_output_tokens or found.max_output_tokens,
        )

    @property
    def _subject(self) -> str:
        """A lesson corrects what was stated, and is void once something else is."""
        return repr((self._address.plain, self._name, self._stated))

    async def _ask(self, request: Request, listener: Listener | None) -> AssistantMessage:
        """One attempt. A refusal that a change to the request can cure does not count as one."""
        quirks, allowance = self._quirks, self._allowance(request)
        bases = [self._base] if self._base is not None else list(self._address.bases)
        notices: list[str] = []
        adjustments = 0
        while True:
            data, reader = self._encode(request, quirks, allowance), self._dialect.reader()
            exchange = Exchange(self._transport, reader, listener, self._retry.stall_s)
            try:
                draft = await exchange.run(self._address.url(bases[0] + self._dialect.path), data)
                break
            except Failure as failure:
                adjustments += 1
                self._learn(failure)
                if reader.draft.parts or adjustments > MAX_ADJUSTMENTS:
                    raise
                if (lowered := self._lowered(failure, allowance)) != allowance:
                    allowance = lowered
                    continue
                for changed, notice in remedies(failure, quirks, request):
                    if self._encode(request, changed, allowance) != data:
                        quirks = changed
                        notices += [f"{notice}: {self._reason(failure)}"] if notice else []
                        break
                else:
                    if not (failure.misrouted and bases[1:]):
                        raise
                    del bases[0]
        # Only what worked is kept, so a wrong guess at a complaint leaves no mark.
        self._base = bases[0]
        self._quirks = quirks if adjustments else self._quirks
        self._discovery_due = self._discovery_due or self._provisional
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
            usage=catalog.with_cost(draft.usage, self._address, self._name),
        )

    def _encode(self, request: Request, quirks: Quirks, allowance: int | None) -> bytes:
        body = self._dialect.encode(self._preparer.prepare(request, self.origin, quirks, allowance))
        return self._encoder.encode(body)

    def _allowance(self, request: Request) -> int | None:
        limits = self._limits()
        wanted = request.max_output_tokens or self._endpoint.max_output_tokens
        if wanted is None and self._dialect is ANTHROPIC:
            wanted = _least(DEFAULT_ALLOWANCE, limits.window and limits.window // 4)
        return wanted and _least(wanted, limits.max_output_tokens)

    def _learn(self, failure: Failure) -> None:
        window = failure.limit if (failure.limit or 0) >= LEAST_WINDOW else None
        cap = None if failure.cause == "quota" else failure.output_cap  # credit can be topped up
        before = self._limits()
        self._learnt = _tightest(self._learnt, Limits(window, cap))
        if self._lessons is not None and self._limits() != before:
            self._lessons.keep(self._subject, _tightest(self._recalled, self._learnt))

    def _lowered(self, failure: Failure, allowance: int | None) -> int | None:
        """An allowance for the answer that may pass where this one did not, or else the same."""
        room = failure.output_cap
        if room and failure.cause != "quota":
            return _least(allowance, room)
        least = LEAST_ALLOWANCE
        if failure.output_counted and failure.limit and allowance:
            least = min(least, failure.limit // 8)
            # vLLM names only a lower bound for the input, from which no room can be worked out.
            room = failure.limit - failure.used if failure.used else allowance // 4
        return _least(allowance, room) if room and room >= least else allowance

    def _reason(self, failure: Failure) -> str:
        return retries.reason(
            failure, filter(None, (self._endpoint.api_key, *self._address.secrets))
        )


def _tightest(*limits: Limits) -> Limits:
    return Limits(
        _least(*(one.window for one in limits)), _least(*(one.max_output_tokens for one in limits))
    )


def _least(*numbers: int | None) -> int | None:
    return min(filter(None, numbers), default=None)
