"""Messages between a conversation and its compaction actor."""

from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field

from reprise.actors.protocol.content import ModelMessage, ToolSpec
from reprise.actors.protocol.context import Span
from reprise.actors.protocol.sessions import Totals
from reprise.actors.protocol.waits import Setback
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry, ThinkingLevel

MAX_RECOVERIES = 8


class Boundary(IntEnum):
    """What begins with a block. The source is split at the highest boundaries that will do."""

    MESSAGE = 0
    ROUND = 1
    TURN = 2


class SourceBlock(Value):
    """One entry as text for the summariser."""

    entry: str
    boundary: Boundary
    text: str


class PartialSummary(Value):
    """A finished summary of one stretch of the source."""

    spans: tuple[Span, ...]  # adjacent; more than one if it was merged
    digest: str  # of that stretch and the hint, so a part is never used for other text
    summary: str

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def end(self) -> int:
        return self.spans[-1].end


class CachedPrefix(Value):
    """A request that the server has cached, and that holds all of the source. A summary costs far
    less if it is asked for at the end of this."""

    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Annotated[ModelMessage, Field(discriminator="type")], ...]
    media: dict[str, bytes] = Field(repr=False)
    thinking: ThinkingLevel | None
    cache_key: str
    allowance: int
    originals: str  # the whole text of the results that `messages` has only in part


class Summarised(Message):
    whole: PartialSummary


class Summarise(Message, Returns[Summarised]):
    """Refused with the reason if there is no complete summary."""

    owner: str
    operation: str
    endpoint: Endpoint
    retry: Retry
    environment: bytes = Field(default=b"", repr=False)  # for its proxy and certificates
    source: tuple[SourceBlock, ...]
    prefix: CachedPrefix | None = None
    hint: str = ""
    finished: tuple[PartialSummary, ...] = ()  # by earlier attempts
    window: int
    max_output_tokens: int | None = None
    scale: float = 1.0  # the server's tokens for one of our estimate
    target_tokens: int
    at_once: int = 2
    recoveries: int = 0  # used up already
    owner_waits: bool = False  # it is told of a `Setback`, and asks again later


class SummaryAdvanced(Message, Returns[Done]):
    """Progress, sent to the owner, which answers once `part` is saved."""

    operation: str
    stage: Literal["compacting", "merging", "recovery"]
    done: int
    total: int
    recoveries: int
    problem: str = ""  # what is being recovered from
    setback: Setback | None = None  # the summary is about to be refused because of it
    part: PartialSummary | None = None
    spent: Totals = Totals()
    model: str = ""  # on which it was spent
