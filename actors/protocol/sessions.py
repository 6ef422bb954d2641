"""What is known of a session without reading its entries.

These are plain dataclasses so that `reprise sessions list` need not import pydantic.
"""

import re
import secrets
from dataclasses import dataclass

from reprise.actors.runtime.errors import Refused

ID_PREFIX = "reprise-"


@dataclass(frozen=True)
class Totals:
    requests: int = 0
    input_tokens: int = 0  # includes those read from or written to a cache
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unreported: int = 0  # requests whose usage the server did not give
    unpriced: int = 0  # requests with usage but no known price

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(**{name: value - getattr(other, name) for name, value in vars(self).items()})


@dataclass(frozen=True)
class SessionInfo:
    id: str
    folder: str
    created: float
    updated: float  # the time of the last message
    title: str = ""
    named: bool = False  # the user chose the title
    tags: tuple[str, ...] = ()
    gist: str = ""  # the start of the first prompt
    first_reply: str = ""
    model: str = ""
    messages: int = 0
    tool_calls: int = 0
    totals: Totals = Totals()
    tip: str | None = None
    origin: str | None = None  # the session that this one was forked from
    parent: str | None = None  # of a subagent's record: the session that started it


@dataclass(frozen=True)
class Lease:
    owner: str | None  # a supervisor's id
    epoch: int
    socket: str | None = None


def new_id() -> str:
    return ID_PREFIX + secrets.token_hex(4)


def checked_id(chosen: str) -> str:
    """An id that the user chose. It becomes part of file names, so its alphabet is small."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", chosen):
        raise Refused(
            "usage",
            f"{chosen!r} cannot be a session id: use up to 128 letters, digits, '.', '_' and '-'",
        )
    return chosen
