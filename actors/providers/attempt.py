"""One attempt: send a request, and read what comes back into a draft."""

from collections.abc import Mapping
from typing import Literal

import trio

from reprise.actors.providers.dialects.base import ResponseReader
from reprise.actors.providers.draft import AnswerDraft
from reprise.actors.providers.failures import AttemptError, classify
from reprise.actors.providers.lenient_json import parse
from reprise.actors.providers.request import Listener
from reprise.actors.providers.sse import EventStream
from reprise.actors.providers.transport import MAX_BODY_BYTES, Transport
from reprise.actors.runtime.stall_timer import StallTimer

# A self-hosted server may be loading the model, or reading the prompt on a CPU.
SLOW_START_FACTOR = 4
LONGEST_SILENT_WORK_S = 3600.0  # with nothing but pings
AFTER_ENDING_S = 5.0  # for the usage that follows a finished answer
AFTER_CLOSING_S = 0.1  # for the end of the body, without which the connection cannot be reused


class Body:
    """A response's bytes, read as what they are: content types are often wrong."""

    def __init__(self, reader: ResponseReader) -> None:
        self._reader = reader
        self._form: Literal["events", "document"] | None = None
        self._held = bytearray()
        self._stream = EventStream()
        self._events = 0

    def feed(self, data: bytes) -> None:
        if self._form is None and (start := data.lstrip(b"\xef\xbb\xbf \t\r\n")):
            self._form = "document" if start[0] in b"{[<" else "events"
        if self._form == "document" or (self._form and not self._events and len(self._held) < 4096):
            self._held += data
            if len(self._held) > MAX_BODY_BYTES:
                raise AttemptError("other", f"its reply is over {MAX_BODY_BYTES >> 20} MB")
        if self._form == "events":
            # Thinking may be hidden, and a gateway may pass its pings on as comments.
            self._reader.draft.pings += self._reader.draft.writing == "thinking"
            for event in self._stream.feed(data):
                self._events += 1
                if not self._reader.draft.closed:
                    self._reader.take(event)

    def end(self) -> None:
        reader = self._reader
        for event in self._stream.end():
            self._events += 1
            reader.take(event)
        if self._events:
            return
        text = self._held.decode("utf-8-sig", "replace").strip()
        if text.startswith(("data", "event")):
            return
        if text and not text.startswith(":"):
            self._document(text)
        reader.close()

    def _document(self, text: str) -> None:
        body = parse(text)
        if body is None and text.startswith("{"):
            raise AttemptError("unavailable", "the reply was cut off or garbled")
        if isinstance(body, dict) and not body.get("error") and self._reader.whole(body):
            return
        failure = classify(200, text if body is None else body)
        if not isinstance(body, dict | list) or "Unexpected endpoint" in failure.message:
            what = "a web page" if text.startswith("<") else "something else"
            why = f"it sent {what} where a model's answer should be: {failure.message}"
            failure = AttemptError("other", why, misrouted=True)
        raise failure


class Attempt:
    """One request and its response. It passes what streams in to `listener`, gives up on a server
    that makes no progress for `stall_s`, and never retries."""

    def __init__(
        self,
        transport: Transport,
        reader: ResponseReader,
        listener: Listener | None,
        stall_s: float,
    ) -> None:
        self._transport = transport
        self._reader = reader
        self._listener = listener
        self._stall_s = stall_s
        self._failure: AttemptError | None = None

    async def run(self, url: str, data: bytes, headers: Mapping[str, str]) -> AnswerDraft:
        """A draft that the server declared whole. Raises `AttemptError`."""
        draft = self._reader.draft
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._watch, nursery.cancel_scope)
            try:
                await self._read(url, data, headers, nursery.cancel_scope)
            except AttemptError as failure:
                if draft.ending is None:  # otherwise only the usage is lost
                    self._failure = self._failure or failure
            nursery.cancel_scope.cancel()
        self._reader.flush()
        self._show()
        if self._failure is not None:
            raise self._failure
        if draft.ending is None:
            raise AttemptError("unavailable", "the stream ended in the middle of the answer")
        return draft

    async def _read(
        self, url: str, data: bytes, headers: Mapping[str, str], scope: trio.CancelScope
    ) -> None:
        body, draft = Body(self._reader), self._reader.draft
        async with self._transport.open(url, data, headers) as response:
            async for chunk in response.aiter_bytes():
                draft.now = trio.current_time()
                try:
                    if self._failure is None:
                        body.feed(chunk)
                except AttemptError as failure:
                    self._failure = failure
                    scope.cancel()  # to raise would leave httpx's generators unclosed
                self._show()
                if draft.closed:
                    scope.deadline = min(scope.deadline, draft.now + AFTER_CLOSING_S)
        if not draft.closed and self._failure is None:
            body.end()

    def _show(self) -> None:
        for kind, text in self._reader.draft.take_fresh():
            if self._listener is not None:
                self._listener.streamed(kind, text)

    async def _watch(self, scope: trio.CancelScope) -> None:
        """Counts only time for which this process was awake, so that an answer which waited in
        the socket through a ctrl+z is not thrown away."""
        draft, silence, idleness = self._reader.draft, StallTimer(), StallTimer()
        pings = 0
        while True:
            patience_s = self._stall_s
            if draft.ending is not None:
                patience_s = min(patience_s, AFTER_ENDING_S)
            elif not draft.size and self._transport.address.is_self_hosted:
                patience_s *= SLOW_START_FACTOR
            now = trio.current_time()
            if draft.ending is None:
                pings = draft.pings
            if silence.observe(draft.size + pings, now) >= patience_s:
                break
            if idleness.observe(draft.size, now) >= max(patience_s, LONGEST_SILENT_WORK_S):
                patience_s = max(patience_s, LONGEST_SILENT_WORK_S)
                break
            await trio.sleep(min(1.0, self._stall_s / 4))
        if draft.ending is None and self._failure is None:
            self._failure = AttemptError("unavailable", f"nothing came for {patience_s:g} s")
        scope.cancel()
