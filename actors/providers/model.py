"""One model at one server, and all that has been learnt about it."""

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import partial

import trio

from reprise.actors.protocol.content import AssistantMessage, Origin, Thinking
from reprise.actors.protocol.events import Retrying
from reprise.actors.providers import catalog, retries, truncation
from reprise.actors.providers.attempt import Attempt
from reprise.actors.providers.channel import Channel, Encoded
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.profile import LimitCache, Profile, least
from reprise.actors.providers.quirks import Quirks, remedies
from reprise.actors.providers.request import Limits, Listener, Meter, ModelRequest
from reprise.actors.providers.transport import Transport
from reprise.actors.providers.written_calls import SENT_BACK, lift_calls
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry, ThinkingLevel

MAX_ADJUSTMENTS = 16  # of one request, to suit the server
LEAST_ALLOWANCE = 1024  # with less room than this for an answer, the input must shrink instead
ROOM_TO_THINK = 2048  # tokens added for a side request, where thinking cannot be off
_FOR_RESPONSES = re.compile(
    r"(use|in|via|with|through) (the )?\W?(/?v1)?/responses|responses (api|endpoint)"
    r"|chat.?completions? (operation does not work|endpoint.{0,20}not supported)"
    r"|not (supported|accessible) (in|via) the \W?(/?v1)?/chat/completions",
    re.IGNORECASE,
)
MOST_SENT_BACK = 3  # answers in a row whose calls were written as text


class _NeedsResponses(Exception):
    """The server does not serve this request for this model on chat completions."""


class Model:
    """A client for one model. `complete` retries what may pass, adapts a request to what the server
    accepts, and returns a whole answer or raises `ModelError`. Several requests may run at once.
    `environment` supplies proxy and certificate variables."""

    def __init__(
        self,
        endpoint: Endpoint,
        retry: Retry,
        environment: Mapping[str, str],
        limit_cache: LimitCache | None = None,
        meter: Meter | None = None,
    ) -> None:
        self._meter = meter or Meter(trio.lowlevel.checkpoint)
        self._endpoint = endpoint
        self._retry = retry
        self._transport = Transport(endpoint, environment)
        self._address = self._transport.address
        self._profile = Profile(endpoint, self._transport, limit_cache)
        self._base: str | None = None  # the path that turned out to lead to the API
        self._steps = Channel(endpoint.api)
        self._side = Channel(endpoint.api)
        self._told_of: set[tuple[str, str | None]] = set()  # levels, and what stood in for them

    @property
    def origin(self) -> Origin:
        """If the settings name no model, `model` is empty until the server has been asked."""
        return self._origin(self._steps)

    @property
    def endpoint(self) -> Endpoint:
        """With the model that was chosen, and the dialect that it turned out to need."""
        found = {"model": self._profile.name, "api": self._steps.api}
        return self._endpoint.model_copy(update=found)

    @property
    def needs_allowance(self) -> bool:
        """Whether each request must limit its answer, since the server will not."""
        return self._transport.dialect.default_allowance is not None

    def thinking_in_force(self, wanted: ThinkingLevel | None) -> ThinkingLevel | None:
        """The level that the conversation's steps are sent with, when the user chose `wanted`."""
        return self._level(wanted, self.origin, self._steps.quirks)

    async def limits(self) -> Limits:
        """Never fails, and waits for the server only while it has something to tell."""
        await self._profile.update()
        return self._profile.limits

    def look_again(self) -> None:
        """The user's own server may have loaded the model anew, with another window, and
        other conversations may have learnt something."""
        self._profile.look_again()

    async def complete(
        self, request: ModelRequest, listener: Listener | None = None
    ) -> AssistantMessage:
        """Raises `ModelError`."""
        attempts = retries.RetryPolicy(self._retry)
        while True:
            began = trio.current_time()
            try:
                await self._profile.prepare()
                if listener is not None:
                    for notice in self._profile.take_notices():
                        listener.warned(notice)
                await self._meter.permit()
                return await self._ask_where_served(request, listener)
            except AttemptError as error:
                failure, now = error, trio.current_time()
            delay_s = attempts.delay_s(failure, began, now, reached=self._transport.reached)
            may_hand_over = failure.cause != "empty"
            if delay_s is None or (may_hand_over and request.takes_over(failure.delay_s)):
                break
            if failure.discarded is not None:
                self._meter.wasted(failure.discarded)
                failure.discarded = None
            if listener is not None:
                said = self._profile.reason(failure)
                attempt, most = attempts.failed + 1, self._retry.attempts
                listener.retrying(
                    Retrying(reason=said, delay_s=delay_s, attempt=attempt, attempts=most)
                )
            await trio.sleep(delay_s)
            if may_hand_over and request.takes_over(None):
                break
        raise await self._profile.explain(failure, attempts.failed)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _ask_where_served(
        self, request: ModelRequest, listener: Listener | None
    ) -> AssistantMessage:
        """Moves from chat completions to Responses when the server says that the model needs it,
        and back for good if the server then turns out not to serve Responses."""
        channel = self._steps if request.is_step else self._side
        if not request.is_step:
            channel.follow(self._steps)
        try:
            return await self._ask(request, listener, channel)
        except _NeedsResponses:
            channel.api = "responses"
        try:
            return await self._ask(request, listener, channel)
        except AttemptError as failure:
            if failure.cause not in ("other", "model") or failure.discarded:
                raise
        channel.api, channel.may_move = "chat", False
        return await self._ask(request, listener, channel)

    def _origin(self, channel: Channel) -> Origin:
        return Origin(api=channel.api, base_url=self._address.plain, model=self._profile.name)

    async def _ask(
        self, request: ModelRequest, listener: Listener | None, channel: Channel
    ) -> AssistantMessage:
        """One attempt. A complaint that a change to the request can cure does not count as one."""
        origin, quirks = self._origin(channel), channel.quirks
        encode = partial(channel.encode, request, origin, self._profile.traits)
        ceiling: int | None = None  # of the allowance
        bases = [self._base] if self._base is not None else list(self._address.bases)
        notices: list[str] = []
        for adjustments in itertools.count():
            level = self._level(request.thinking, origin, quirks)
            allowance = least(self._allowance(request, level), ceiling)
            sent = encode(quirks, allowance)
            reader, headers = sent.dialect.reader(), sent.dialect.body_headers(sent.body)
            attempt = Attempt(self._transport, reader, listener, self._retry.stall_s)
            try:
                url = self._address.url(bases[0] + sent.dialect.path)
                draft = await attempt.run(url, sent.data, headers)
                break
            except AttemptError as failure:
                if request.is_step:
                    self._profile.learn(failure)
                failure.is_cut = bool(reader.draft.parts)
                may_move = channel.may_move and origin.api == "chat"
                if may_move and _FOR_RESPONSES.search(failure.message):
                    raise _NeedsResponses from None
                if reader.draft.parts or adjustments >= MAX_ADJUSTMENTS:
                    raise
                if (lowered := self._lowered(failure, allowance)) != allowance:
                    ceiling = lowered
                    continue
                for changed, notice in remedies(failure, quirks, request, sent.body):
                    if encode(changed, allowance).data != sent.data:
                        quirks = changed
                        notices += [f"{notice}: {self._profile.reason(failure)}"] if notice else []
                        break
                else:
                    if not (failure.misrouted and bases[1:]):
                        raise
                    del bases[0]
        # Only what worked is kept, so a wrong guess at a complaint leaves no mark.
        self._base = bases[0]
        channel.quirks |= quirks
        self._profile.answered()
        if listener is not None:
            for notice in (*notices, *self._about_level(request, level)):
                listener.warned(notice)
        return self._answer(request, listener, channel, sent, draft)

    def _level(
        self, wanted: ThinkingLevel | None, origin: Origin, quirks: Quirks
    ) -> ThinkingLevel | None:
        dialect = DIALECTS[origin.api]
        return dialect.choose_thinking(wanted, origin.model, self._profile.traits, quirks).level

    def _about_level(self, request: ModelRequest, level: ThinkingLevel | None) -> Iterator[str]:
        """Says once that the user's level is not the one in force."""
        wanted = request.thinking
        if not request.is_step or not wanted or wanted == level or (wanted, level) == ("off", None):
            return
        if (wanted, level) not in self._told_of:
            self._told_of.add((wanted, level))
            instead = f"{level} is used" if level else "none is sent"
            yield f"{self._profile.name} does not take the thinking level {wanted}, so {instead}"

    def _answer(
        self,
        request: ModelRequest,
        listener: Listener | None,
        channel: Channel,
        sent: Encoded,
        draft: AnswerDraft,
    ) -> AssistantMessage:
        outgoing, counted = sent.outgoing, draft.usage
        is_long = "ttl" in outgoing.cache_mark
        usage = catalog.with_cost(counted, self._address, self._profile.name, is_long)
        receipt = AssistantMessage(blocks=(), origin=outgoing.origin, stop="cut", usage=usage)
        self_hosted = self._address.is_self_hosted
        if window := channel.truncation.window(outgoing, counted, self_hosted=self_hosted):
            why = f"it read only part of the request, and takes about {window:,} tokens"
            failure = AttemptError("overflow", why, limit=window, discarded=receipt)
            if request.is_step:
                self._profile.learn(failure)
            if listener is not None:
                listener.warned(truncation.WARNING.format(window=window))
            raise failure
        if draft.ending == "done" and counted and counted.output_tokens == outgoing.allowance:
            draft.ending = "length"  # which llama.cpp and Ollama do not report in Responses
        return answer_of(draft, request, receipt)

    def _allowance(self, request: ModelRequest, level: ThinkingLevel | None) -> int | None:
        limits = self._profile.limits
        wanted = request.max_output_tokens or self._endpoint.max_output_tokens
        if wanted is None and (default := self._transport.dialect.default_allowance):
            wanted = least(default, limits.window and limits.window // 4)
        if (
            wanted
            and not request.is_step
            and request.thinking == "off"
            and level not in ("off", None)
        ):
            wanted += ROOM_TO_THINK
        return wanted and least(wanted, limits.max_output_tokens)

    def _lowered(self, failure: AttemptError, allowance: int | None) -> int | None:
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


def answer_of(
    draft: AnswerDraft, request: ModelRequest, receipt: AssistantMessage
) -> AssistantMessage:
    """`receipt` has the answer's origin and usage, and no blocks. Raises `AttemptError`."""
    if draft.refusal is not None:
        raise AttemptError("refusal", draft.refusal, discarded=receipt)
    lift_calls(draft, request.tools)
    blocks = draft.blocks()
    if all(isinstance(block, Thinking) for block in blocks):
        if draft.ending == "window":
            raise AttemptError("overflow", "the context window filled up before the answer began")
        spent = draft.ending == "length" and draft.usage and draft.usage.output_tokens > 1
        if not blocks and not spent:
            raise AttemptError("empty", "the reply was empty", discarded=receipt)
    stop = "length" if draft.ending in ("length", "window") else "done"
    answer = receipt.model_copy(update={"blocks": blocks, "stop": stop})
    if _is_sent_back(answer) and _never_learns(request):
        why = (
            "the model keeps writing its tool calls as text. "
            "Turn on the server's tool-call parser for this model, or choose another model"
        )
        raise AttemptError("other", why, discarded=receipt)
    return answer


def _is_sent_back(answer: AssistantMessage) -> bool:
    return any(call.problem == SENT_BACK for call in answer.calls)


def _never_learns(request: ModelRequest) -> bool:
    answers = [one for one in request.messages if isinstance(one, AssistantMessage)]
    return sum(map(_is_sent_back, answers[-MOST_SENT_BACK:])) == MOST_SENT_BACK
