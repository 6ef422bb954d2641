"""What the scripted model says. A script is a list of these, used up one for each request."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Call:
    name: str
    arguments: dict | str  # a string is sent as it is, so it can be broken
    id: str | None = None


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thinking: str = ""
    finish: str | None = None  # "length"; by default whatever fits
    refusal: str | None = None  # the answer ends in a refusal, for this reason
    silent_s: float = 0.0  # after the thinking, send only pings for this long
    usage: bool | tuple = True  # False omits it; or the counts (input, output[, cached])
    piece_chars: int = 16
    pause_s: float = 0.0  # between pieces
    hold: threading.Event | None = None  # after the text, wait for this before going on
    cut: bool = False  # close the connection after the text


@dataclass
class Raw:
    """Exactly this response."""

    status: int
    body: bytes | str | dict | list | Iterator  # an iterator gives pieces to send one by one
    headers: dict = field(default_factory=dict)


def sse(*events):
    """A stream of exactly these events. A dict is sent as data, a string as it is."""
    lines = (one if isinstance(one, str) else f"data: {json.dumps(one)}" for one in events)
    return Raw(200, "".join(f"{line}\n\n" for line in lines), {"content-type": "text/event-stream"})


def call(name, /, **arguments):
    return Reply(calls=[Call(name, arguments)])


def calls(*pairs):
    return Reply(calls=[Call(name, arguments) for name, arguments in pairs])
