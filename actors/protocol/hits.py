"""What a search finds. Plain dataclasses, so that `reprise sessions search` needs no pydantic."""

from dataclasses import dataclass
from typing import Literal

from reprise.actors.protocol.sessions import SessionInfo

SENSITIVE_FILE = "sensitive.json"  # in the data folder

Speaker = Literal["user", "assistant", "tool"]
# current: the model still has it. compacted: a summary stands for it. abandoned: on another branch.
Standing = Literal["current", "compacted", "abandoned"]


@dataclass(frozen=True)
class MessageQuote:
    entry: str
    speaker: Speaker
    at: float
    text: str  # a part of it; on one line in a `Match`


@dataclass(frozen=True)
class Match:
    """A session that has the words."""

    info: SessionInfo
    count: int  # entries that have them; none if only its title has
    hits: tuple[int, ...]  # the best of those, by sequence number, best first
    quotes: tuple[MessageQuote, ...]  # of the first few
    has_all: bool = True  # its hits have every word, and not just some


@dataclass(frozen=True)
class Matches:
    sessions: tuple[Match, ...] = ()  # best first
    total: int = 0
    partial: bool = False  # the words are so common that only their newest uses were looked at
    indexing: bool = False  # after an upgrade, older entries are not yet found by their stems


@dataclass(frozen=True)
class Hit:
    """A matching message, with its neighbours and its place in the session."""

    said: MessageQuote
    before: MessageQuote | None
    after: MessageQuote | None
    standing: Standing
    turn_end: str  # the entry from which its turn can be continued
