"""Server-sent events, framed on CR and LF bytes only: U+2028 and U+0085 are text."""

from collections.abc import Iterator

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, parse

MAX_EVENT_BYTES = 32 << 20
DONE: Json = {"type": "[DONE]"}


class EventStream:
    """A parser of server-sent events. Its result is the same however the bytes are divided."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._name = b""
        self._data = bytearray()

    def feed(self, data: bytes) -> Iterator[Json]:
        """The events that `data` completes. Raises `AttemptError`."""
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        for piece in data.splitlines(keepends=True):
            self._line += piece
            if len(self._line) + len(self._data) > MAX_EVENT_BYTES:
                raise AttemptError("other", f"it sent an event of over {MAX_EVENT_BYTES >> 20} MB")
            if piece.endswith((b"\n", b"\r")):
                line, self._line = bytes(self._line), bytearray()
                yield from self._take(line.rstrip(b"\r\n"))

    def end(self) -> Iterator[Json]:
        """A last event that lacks its newline counts if it is whole."""
        if self._line:
            yield from self._take(bytes(self._line))

    def _take(self, line: bytes) -> Iterator[Json]:
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if not line:
            yield from self._dispatch(final=True)
            self._name = b""
        elif field == b"event":
            self._name = value.strip()
        elif field in (b"data", b"error"):  # older llama.cpp has a field for errors
            self._name = b"error" if field == b"error" else self._name
            first = not self._data
            self._data += value + b"\n"
            if first:  # some servers leave out the blank line between events
                yield from self._dispatch(final=False)

    def _dispatch(self, *, final: bool) -> Iterator[Json]:
        data = bytes(self._data).strip()
        event = DONE if data == b"[DONE]" else parse(data) if data else None
        if isinstance(event, list) and event:
            event = event[0]
        if not (final or isinstance(event, dict)):
            return
        self._data.clear()
        if self._name == b"error" and data:
            yield {"type": "error", "body": event or data.decode(errors="replace")}
        elif isinstance(event, dict):
            yield event
        elif data.startswith(b"{"):  # to skip it would leave a silent hole in the answer
            raise AttemptError("unavailable", "the stream was garbled")
