"""What a model reads and writes, in a form that belongs to no provider."""

import hashlib
import secrets
from typing import Annotated, Any, Literal

from pydantic import Field

from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.message import Value
from reprise.actors.settings.schema import Api


def new_key() -> str:
    """An id for an entry, a tool call, a card or a commit."""
    return secrets.token_hex(8)


def blob_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Media(Value):
    """An image or a PDF. Its bytes are a blob."""

    blob: str
    mime: str
    name: str
    size: int


class Origin(Value):
    """Who wrote an answer. Opaque fields go back only to an equal origin."""

    api: Api
    base_url: str
    model: str


class Usage(Value):
    input_tokens: int  # includes those read from or written to a cache
    output_tokens: int  # includes thinking
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


def totals_of(usage: Usage | None) -> Totals:
    """One request's share of a session's totals."""
    if usage is None:
        return Totals(requests=1, unreported=1)
    return Totals(
        requests=1,
        input_tokens=usage.input_tokens,
        cached_tokens=usage.cached_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=usage.cost_usd or 0.0,
        unpriced=int(usage.cost_usd is None),
    )


class Text(Value):
    type: Literal["text"] = "text"
    text: str
    opaque: dict[str, Any] | None = None


class Thinking(Value):
    type: Literal["thinking"] = "thinking"
    text: str
    seconds: float = 0.0
    opaque: dict[str, Any] | None = None


class ToolCall(Value):
    type: Literal["tool_call"] = "tool_call"
    id: str = Field(default_factory=new_key)  # ours, since providers repeat and omit theirs
    provider_id: str | None = None
    name: str
    arguments: dict[str, Any]  # under the tool's own names and types
    sent: dict[str, Any] | None = None  # as the model wrote them, if that differs
    sent_name: str | None = None  # likewise: the tool through which it was called
    problem: str | None = None  # why the call cannot run; `arguments` is then empty
    opaque: dict[str, Any] | None = None


Block = Annotated[Text | Thinking | ToolCall, Field(discriminator="type")]


class Attachment(Value):
    """A text file that came with a prompt."""

    name: str
    text: str


class Upload(Value):
    """A file that a front end holds in memory: a pasted image, an editor's unsaved buffer."""

    name: str
    data: bytes = Field(repr=False)


class FileView(Value):
    """A version of a file that the model was shown, or made."""

    path: str  # absolute, with links resolved
    version: str | None = None  # the key of its bytes; None if it is too large for the journal
    # After a change: the ranges of lines that the model knows, from 0 and without their end.
    # None after a read, since the result's own text says which lines were shown.
    lines: tuple[tuple[int, int], ...] | None = None


class UserMessage(Value):
    type: Literal["user"] = "user"
    text: str
    attachments: tuple[Attachment, ...] = ()
    media: tuple[Media, ...] = ()
    views: tuple[FileView, ...] = ()  # of the files that were attached by name
    steering: bool = False  # it arrived during a turn, so it does not open one
    expansion: str | None = None  # of a slash command: what the model reads in place of `text`


class RequestTerms(Value):
    """What a request had besides its messages. A change to any of it loses the server's cache."""

    instructions: int  # a checksum, as is the next
    tools: int
    thinking: str


class AssistantMessage(Value):
    type: Literal["assistant"] = "assistant"
    blocks: tuple[Block, ...]
    origin: Origin | None = None
    # length: the output limit. cut: the stream broke. interrupted: by the user or a crash.
    stop: Literal["done", "length", "cut", "interrupted"] = "done"
    usage: Usage | None = None  # None is "unreported"
    terms: RequestTerms | None = None  # of the request that it answers

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


# denied: refused by the user or the mode. not_run: the turn ended first. interrupted: it began.
Status = Literal["ok", "error", "denied", "not_run", "interrupted"]


class Blocked(Value):
    """Something that the sandbox kept from a command. `name` is a path, a variable or a host."""

    kind: Literal["write", "file", "variable", "socket", "host"]
    name: str


class ToolResult(Value):
    type: Literal["tool_result"] = "tool_result"
    call: str
    name: str
    status: Status = "ok"
    text: str
    media: tuple[Media, ...] = ()
    spilled: str | None = None  # the blob with the whole text, when `text` is its head and tail
    diff: str | None = None  # for the screen only
    views: tuple[FileView, ...] = ()
    record: str | None = None  # the session that holds a subagent's steps
    job: str | None = None  # the id of the job that the call started in the background
    blocked: tuple[Blocked, ...] = ()
    seconds: float = 0.0


ModelMessage = UserMessage | AssistantMessage | ToolResult


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]
