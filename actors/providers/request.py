"""What a conversation asks of a model, and what it hears while the answer is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from reprise.actors.protocol.content import ModelMessage, ToolSpec
from reprise.actors.protocol.events import Retrying
from reprise.actors.settings.schema import ThinkingLevel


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
    # A step of the conversation itself. What any other request learns about the server, such as a
    # title's or a summary's, is kept apart and never changes these.
    is_step: bool = False


@dataclass(frozen=True)
class Limits:
    window: int | None
    max_output_tokens: int | None


class Listener(Protocol):
    """Is told of an answer while it streams. Its methods must neither block nor raise."""

    def streamed(self, kind: Literal["text", "thinking"], text: str) -> None: ...

    def retrying(self, retry: Retrying) -> None:
        """What was streamed so far is void, and the answer begins again."""

    def warned(self, text: str) -> None: ...
