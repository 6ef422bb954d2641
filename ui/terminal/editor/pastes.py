"""Pastes arrive as one key, so that no line of one is ever sent and none of it is run as keys."""

import re
import time
from collections.abc import Callable
from typing import Any, Self

from urwid.display import raw

BEGIN, END = b"\x1b[200~", b"\x1b[201~"

# Without markers, a paste is text that comes faster than anyone types. These are the silences
# that end text that may be a paste, text that is one, and a paste whose end marker was lost.
SUSPECTED_S = 0.03
UNMARKED_S = 0.25
MARKED_S = 3.0
BURST_BYTES = 8
LONG_BURST_BYTES = 256

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SECOND_LINE = re.compile(rb"\r\n|[\r\n][^\r\n]")
_CTRL_J = re.compile(rb"(?<!\x1b)\n")


class Paste(str):
    """The key "paste", with what was pasted in `text`."""

    text: str
    lead: str  # its first characters, if they came slowly and have been given out as keys

    def __new__(cls, text: str, lead: str = "") -> Self:
        key = super().__new__(cls, "paste")
        key.lead = lead
        key.text = text.replace("\r\n", "\n").replace("\r", "\n")
        return key


Piece = bytes | str
"""Bytes for urwid to decode, or a finished key."""


def _keys(data: bytes) -> list[Piece]:
    # urwid reads both \r and \n as enter.
    pieces: list[Piece] = []
    for part in _CTRL_J.split(data):
        pieces += ["ctrl j", part]
    return [piece for piece in pieces[1:] if piece]


def _paste(data: bytes, lead: bytes = b"") -> Paste:
    return Paste(data.decode("utf-8", "replace"), lead.decode("utf-8", "replace"))


class PasteDetector:
    """Splits the terminal's bytes into keys and pastes, with or without bracketed paste. It does no
    I/O: `feed` it each read, and call `flush` once nothing more has come for `wait_s`.
    """

    def __init__(self) -> None:
        self._held = bytearray()
        self._marked = False
        self._certain = False
        self._half_marker = b""
        self._text_at_s = float("-inf")
        self._lead = b""  # the keys that have come with no pause, just before what is held

    @property
    def wait_s(self) -> float | None:
        if self._marked:
            return MARKED_S
        if self._certain or self._half_marker:
            return UNMARKED_S
        return SUSPECTED_S if self._held else None

    def feed(self, data: bytes, now_s: float) -> list[Piece]:
        pieces: list[Piece] = []
        data, self._half_marker = self._half_marker + data, b""
        while data:
            if self._marked:
                searched = max(len(self._held) - len(END), 0)
                self._held += data
                if (end := self._held.find(END, searched)) < 0:
                    break
                data = bytes(self._held[end + len(END) :])
                del self._held[end:]
                pieces += self.flush()
                continue
            before, marker, data = data.partition(BEGIN)
            if marker:
                pieces += [*self._unmarked(before, now_s), *self.flush()]
                self._marked = True
                continue
            # A lone escape is left to urwid, which waits a moment for the rest of it.
            size = next((n for n in range(2, len(BEGIN)) if before.endswith(BEGIN[:n])), 0)
            pieces += self._unmarked(before[: len(before) - size], now_s)
            self._half_marker = BEGIN[:size]
        return pieces

    def _unmarked(self, data: bytes, now_s: float) -> list[Piece]:
        if not data:
            return []
        has_lines = bool(_SECOND_LINE.search(self._held[-1:] + data))
        if _CONTROL.search(data) and not (has_lines and len(data) >= LONG_BURST_BYTES):
            return [*self.flush(), *_keys(data)]
        hurried = len(data) > 1 or now_s - self._text_at_s < SUSPECTED_S / 3
        if not self._held and now_s - self._text_at_s >= SUSPECTED_S:
            self._lead = b""
        self._text_at_s = now_s
        ends_a_line = b"\r" in data or b"\n" in data
        if not (self._held or len(data) >= BURST_BYTES or (hurried and ends_a_line)):
            self._lead = self._lead[-LONG_BURST_BYTES:] + data
            return _keys(data)
        self._held += data
        self._certain |= has_lines
        return []

    def flush(self) -> list[Piece]:
        held, marked, certain = bytes(self._held), self._marked, self._certain
        rest = _keys(self._half_marker)
        self._held.clear()
        self._marked = self._certain = False
        lead, self._lead, self._half_marker = self._lead, b"", b""
        if marked:
            return [_paste(held)]
        if not certain and len(held) < LONG_BURST_BYTES:
            return _keys(held) + rest
        # A return at the end is the enter key, unless the text's own lines end in returns.
        if held.find(b"\r") == len(held) - 1:
            return [_paste(held[:-1], lead), b"\r", *rest]
        return [_paste(held, lead), *rest]


class PasteScreen(raw.Screen):
    """urwid's display, with its input passed through a `PasteDetector`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"bracketed_paste_mode": True, **options})
        self._pastes = PasteDetector()
        self._paste_alarm: Any = None

    def parse_input(
        self, event_loop: Any, callback: Any, codes: list[int], wait_for_more: bool = True
    ) -> Any:
        if event_loop is None or callback is None or not wait_for_more:
            return super().parse_input(event_loop, callback, codes, wait_for_more)

        def after_silence() -> None:
            self._paste_alarm = None
            # Input may have arrived unread while the loop was busy drawing.
            if waiting := self.get_available_raw_input():
                self.parse_input(event_loop, callback, waiting)
            else:
                self._deliver(event_loop, callback, self._pastes.flush())

        if self._paste_alarm is not None:
            event_loop.remove_alarm(self._paste_alarm)
        pieces = self._pastes.feed(bytes(codes), time.monotonic())
        wait_s = self._pastes.wait_s
        self._paste_alarm = None if wait_s is None else event_loop.alarm(wait_s, after_silence)
        self._deliver(event_loop, callback, pieces)
        return None

    def _deliver(self, event_loop: Any, callback: Callable[..., Any], pieces: list[Piece]) -> None:
        # The last call is always urwid's own, as that is where it reports a resize.
        last = pieces.pop() if pieces and isinstance(pieces[-1], bytes) else b""
        for piece in pieces:
            if isinstance(piece, bytes):
                super().parse_input(event_loop, callback, list(piece), False)
            else:
                callback([piece], [])
        assert isinstance(last, bytes)
        super().parse_input(event_loop, callback, list(last), True)
