"""A request made fit for one server, before any dialect spells it out.

Each message's form depends only on what comes before it, so a growing conversation keeps the
same prefix, byte for byte, and the server's cache keeps hitting.
"""

import base64
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import is_
from urllib.parse import urlsplit

from reprise.actors.protocol.content import (
    AssistantMessage,
    Block,
    ModelMessage,
    Origin,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
)
from reprise.actors.providers.lenient_json import Json
from reprise.actors.providers.quirks import Quirks, fingerprint, kind_of
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.thinking import ThinkingChoice


@dataclass(frozen=True)
class EncodedFile:
    name: str
    mime: str
    base64: str

    @property
    def is_image(self) -> bool:
        return self.mime.startswith("image/")

    @property
    def url(self) -> str:
        return f"data:{self.mime};base64,{self.base64}"


@dataclass(frozen=True)
class UserTurn:
    """The user's message, or with `call` a tool's result. The text is never blank."""

    text: str
    files: tuple[EncodedFile, ...] = ()
    call: str | None = None
    failed: bool = False


@dataclass(frozen=True)
class AssistantTurn:
    """An earlier answer. Each call's `id` is the one to send, and thinking is here only if it goes
    back to the model that wrote it."""

    blocks: tuple[Block, ...]

    @cached_property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @cached_property
    def arguments(self) -> dict[str, str]:
        """Of each call, by its id, for the dialects that send them as text."""
        return {call.id: json.dumps(call.arguments, ensure_ascii=False) for call in self.calls}


Turn = UserTurn | AssistantTurn


@dataclass
class _Written:
    """The first `turns` of a series of requests, as their dialect wrote them."""

    turns: int = 0
    items: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class PreparedRequest:
    """A request with all that its server refuses taken out, ready for a dialect to encode."""

    origin: Origin
    quirks: Quirks
    system: str
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    allowance: int | None  # of output tokens
    thinking: ThinkingChoice
    cache_key: str | None
    long_cache: bool
    may_call: bool
    _written: _Written

    def items(self, write: Callable[[Sequence[Turn], "PreparedRequest"], list[Json]]) -> list[Json]:
        """The turns as `write` gives them, which must not be changed. It is given only those that
        earlier requests did not settle, in runs that end with the user's side."""
        written, turns = self._written, self.turns
        for end in range(len(turns) - 1, written.turns, -1):
            if isinstance(turns[end], AssistantTurn) and isinstance(turns[end - 1], UserTurn):
                written.items += write(turns[written.turns : end], self)
                written.turns = end
                break
        return [*written.items, *write(turns[written.turns :], self)]

    def allows(self, parameter: str) -> bool:
        return parameter not in self.quirks.dropped

    @property
    def effort(self) -> str | None:
        return "none" if self.thinking.level == "off" else self.thinking.level

    @property
    def cache_mark(self) -> Json:
        is_long = self.long_cache and self.allows("ttl")
        return {"type": "ephemeral"} | ({"ttl": "1h"} if is_long else {})

    @property
    def tool_choice(self) -> str | None:
        """Claude's cache is lost when this changes, so Claude is told in words alone."""
        forbids = self.tools and not self.may_call and "claude" not in self.origin.model
        return "none" if forbids and self.allows("tool_choice") else None

    def goes_to(self, domain: str) -> bool:
        return f".{urlsplit(self.origin.base_url).hostname}".endswith(f".{domain}")

    @property
    def session_id(self) -> str | None:
        """OpenRouter keeps the requests that share one at one provider, and so on one cache."""
        is_taken = self.goes_to("openrouter.ai") and self.allows("session_id")
        return self.cache_key if is_taken else None


class Preparer:
    """Turns a series of requests into prepared ones. Where a request extends the one before it,
    only its new messages are prepared."""

    def __init__(self) -> None:
        self._terms: tuple[Origin, Quirks, ThinkingChoice, set[str]] | None = None
        self._messages: Sequence[ModelMessage] = ()
        self._turns: list[Turn] = []
        self._written = _Written()
        self._ids = _CallIds()

    def prepare(
        self,
        request: ModelRequest,
        origin: Origin,
        thinking: ThinkingChoice,
        quirks: Quirks,
        allowance: int | None,
    ) -> PreparedRequest:
        terms, known = (origin, quirks, thinking, set(request.media)), len(self._messages)
        extends = known <= len(request.messages) and all(map(is_, self._messages, request.messages))
        if terms != self._terms or not extends:
            known, self._turns, self._ids, self._written = 0, [], _CallIds(), _Written()
        self._terms, self._messages = terms, tuple(request.messages)
        for message in request.messages[known:]:
            if not isinstance(message, AssistantMessage):
                self._turns.append(_said(message, request, quirks, self._ids))
            elif blocks := _blocks(message, message.origin == origin, quirks, self._ids):
                self._turns.append(AssistantTurn(blocks))
        return PreparedRequest(
            origin,
            quirks,
            request.system,
            tuple(self._turns),
            request.tools,
            allowance,
            thinking,
            request.cache_key,
            request.long_cache,
            request.may_call,
            self._written,
        )


class _CallIds:
    """A call keeps its provider's id at that provider, whose model may read meaning into it.
    Elsewhere, or if the id is taken, it gets nine letters and digits, which every server allows."""

    def __init__(self) -> None:
        self.sent: dict[str, str] = {}
        self._taken: set[str] = set()

    def assign(self, call: ToolCall, *, at_home: bool) -> str:
        id, salts = call.provider_id if at_home else None, itertools.count()
        while not id or id in self._taken:
            digest = hashlib.sha256(f"{next(salts)} {call.id}".encode()).digest()
            id = base64.b32encode(digest).decode()[:9].lower()
        self._taken.add(id)
        self.sent[call.id] = id
        return id


def _blocks(
    message: AssistantMessage, at_home: bool, quirks: Quirks, ids: _CallIds
) -> tuple[Block, ...]:
    blocks: list[Block] = []
    for block in message.blocks:
        if block.opaque and not (at_home and fingerprint(block) not in quirks.stale):
            block = block.model_copy(update={"opaque": None})
        if isinstance(block, ToolCall):
            name = re.sub(r"[^\w-]", "_", block.name, flags=re.ASCII)[:64] or "unnamed"
            id = ids.assign(block, at_home=at_home)
            blocks.append(block.model_copy(update={"id": id, "name": name}))
        elif block.text.strip() if isinstance(block, Text) else block.opaque:
            blocks.append(block)
    if all(isinstance(block, Thinking) for block in blocks):
        return ()
    return tuple(blocks)


def _said(
    message: UserMessage | ToolResult, request: ModelRequest, quirks: Quirks, ids: _CallIds
) -> UserTurn:
    texts = [message.text] if message.text.strip() else []
    files = []
    for media in message.media:
        data = request.media.get(media.blob)
        if not data:
            texts.append(f"[{media.name} is not included in this request.]")
        elif {media.blob, kind_of(media)} & quirks.media:
            texts.append(f"[{media.name} is left out, because the model server refused it.]")
        else:
            files.append(EncodedFile(media.name, media.mime, base64.b64encode(data).decode()))
    text = "\n\n".join(texts) or ", ".join(f"[{file.name}]" for file in files) or "(nothing)"
    if isinstance(message, UserMessage):
        return UserTurn(text, tuple(files))
    call = ids.sent.get(message.call, message.call)
    return UserTurn(text, tuple(files), call, failed=message.status != "ok")
