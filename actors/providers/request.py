"""What a conversation asks of a model, what it hears while the answer is written, and why a request
fails."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from reprise.actors.protocol.content import AssistantMessage, ModelMessage, ToolSpec
from reprise.actors.protocol.events import Retrying
from reprise.actors.protocol.waits import Setback
from reprise.actors.settings.schema import ThinkingLevel

Cause = Literal[
    "overflow",  # too many tokens or bytes; a smaller request may pass
    "empty",  # twice a reply with nothing in it, which is how some servers report overflow
    "auth",
    "quota",  # no credit, or a limit that lasts too long to wait for
    "model",  # none is named, or the server has no such model
    "unreachable",
    "unavailable",  # overloaded, rate-limited, stalled or cut, until the attempts ran out
    "refusal",  # the model or its provider declined, and would again
    "budget",  # it was not sent, because the user's budget does not allow it
    "other",
]


@dataclass(frozen=True)
class ModelRequest:
    system: str
    # Well-formed: each call is followed by its result, and the last is not the assistant's.
    # Attachments are already part of the text. User messages may follow each other.
    messages: Sequence[ModelMessage]
    tools: Sequence[ToolSpec] = ()
    media: Mapping[str, bytes] = field(default_factory=dict)  # by blob key
    max_output_tokens: int | None = None
    thinking: ThinkingLevel | None = None
    cache_key: str | None = None  # the same for requests that share a prefix
    long_cache: bool = False  # pay more to have the prefix kept for an hour, where that is offered
    may_call: bool = True  # if not, `tools` are there only because the cached prefix has them
    # A step of the conversation itself. What any other request learns about the server, such as a
    # title's or a summary's, is kept apart and never changes these.
    is_step: bool = False
    # For a caller that can wait by itself. It is asked before and after each pause, with the wait
    # that the server stated, and if it says yes the request fails with a `setback`.
    takes_over: Callable[[float | None], bool] = lambda _: False


@dataclass(frozen=True)
class Limits:
    window: int | None
    max_output_tokens: int | None


@dataclass(frozen=True)
class Meter:
    """`permit` is awaited before each attempt, and raises `ModelError` to hold it back. `wasted` is
    given the usage of an attempt that was paid for and is about to be repeated."""

    permit: Callable[[], Awaitable[None]]
    wasted: Callable[[AssistantMessage], None] = lambda _: None


class Listener(Protocol):
    """Is told of an answer while it streams. Its methods must neither block nor raise."""

    def streamed(self, kind: Literal["text", "thinking"], text: str) -> None: ...

    def retrying(self, retry: Retrying) -> None:
        """What was streamed so far is void, and the answer begins again."""

    def warned(self, text: str) -> None: ...


@dataclass(eq=False)
class ModelError(Exception):
    """A request that failed, for good unless it has a `setback`."""

    cause: Cause
    text: str  # one line for the user
    # After an overflow: the tokens that the server allows and counted, where it said.
    limit: int | None = None
    used: int | None = None
    # An answer that was paid for and cannot be used. It has the usage, and no blocks.
    discarded: AssistantMessage | None = None
    setback: Setback | None = None

    def __str__(self) -> str:
        return self.text
