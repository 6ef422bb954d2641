"""Anthropic Messages."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from reprise.actors.protocol.content import Block, Text, Thinking, ToolCall
from reprise.actors.providers.dialects.base import Dialect, ResponseReader, bearer
from reprise.actors.providers.draft import DraftBlock, Ending, arguments_text
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, at, count_at, objects_at, present, text_at
from reprise.actors.providers.prepared_request import (
    AssistantTurn,
    EncodedFile,
    PreparedRequest,
    Turn,
    UserTurn,
)
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.thinking import ThinkingChoice, Traits, lacking_levels, nearest_level
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import ThinkingLevel
from reprise.actors.settings.vendors import VENDORS

_DEFAULT_ALLOWANCE = 16_000  # this dialect cannot leave it to the server
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d{1,2}))?\b")
_BUDGETS = {
    "minimal": 1024,
    "low": 4096,
    "medium": 10_000,
    "high": 24_000,
    "xhigh": 32_000,
    "max": 48_000,
}
_ENDINGS: dict[str, Ending] = {"max_tokens": "length", "model_context_window_exceeded": "window"}


def encode(out: PreparedRequest) -> Json:
    allowance = out.allowance or _DEFAULT_ALLOWANCE
    system: list[Json] = [{"type": "text", "text": out.system}] if out.system.strip() else []
    messages = out.items(_messages)
    if out.cache_key and out.allows("cache_control"):
        # The server looks only 20 blocks back from a mark, so the last request's end is marked too.
        mark = {"cache_control": out.cache_mark}
        system = [block | mark for block in system]
        for place in range(len(messages) - 1, -1, -2)[:2]:
            *blocks, last = messages[place]["content"]
            messages[place] = messages[place] | {"content": [*blocks, last | mark]}
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in out.tools
    ]
    return present(
        model=out.origin.model,
        stream=True,
        max_tokens=allowance,
        **_thinking(out, allowance),
        session_id=out.session_id,
        tools=tools or None,
        system=system or None,
        messages=messages,
    )


def _key_headers(endpoint: Endpoint, key: str) -> dict[str, str]:
    if endpoint.azure or VENDORS["ANTHROPIC"].owns(endpoint.base_url):
        return {"x-api-key": key}
    return {"x-api-key": key} | bearer(key)  # other servers of this dialect read one or the other


def _body_headers(body: Json) -> dict[str, str]:
    return {"anthropic-beta": _BINDING_BETA} if at(body, "thinking", "block_binding") else {}


def _claude_version(model: str) -> tuple[int, int] | None:
    found = _CLAUDE.search(model)
    return (int(found[2]), int(found[3] or 0)) if found else None


def _choose_thinking(
    wanted: ThinkingLevel | None, model: str, traits: Traits, quirks: Quirks
) -> ThinkingChoice:
    styles = _styles_by_name(model) if traits.thinking is None else traits.thinking
    is_adaptive = ("adaptive" in styles) != quirks.other_thinking_style
    if wanted == "off" and "off" not in quirks.levels:
        if "disabled" in styles:
            return ThinkingChoice(
                "off", "disabled" if is_adaptive or quirks.binds_thinking else None
            )
        if "between_tools" in styles:
            return ThinkingChoice("off", "between_tools")
    if not styles & {"adaptive", "enabled"}:
        return ThinkingChoice()
    if wanted is None:
        # These think unasked, and send only pings meanwhile unless a summary is asked for.
        thinks_unasked = (_claude_version(model) or (0, 0)) >= (5, 0) or "disabled" not in styles
        if quirks.binds_thinking or (is_adaptive and thinks_unasked):
            return ThinkingChoice(None, "adaptive", is_expected=True)
        return ThinkingChoice()
    if not is_adaptive:
        return ThinkingChoice(nearest_level(wanted, {"off"}), "enabled", is_expected=True)
    level = nearest_level(wanted, lacking_levels(traits, quirks) | {"off", "minimal"})
    return ThinkingChoice(None if "output_config" in quirks.dropped else level, "adaptive", True)


def _styles_by_name(model: str) -> frozenset[str]:
    version = _claude_version(model) or (0, 0)
    if version < (4, 6):
        return frozenset({"enabled", "disabled"})
    always_thinks = "fable" in model or (version >= (5, 5) and "haiku" not in model)
    return frozenset({"adaptive"} if always_thinks else {"adaptive", "disabled"})


def _thinking(out: PreparedRequest, allowance: int) -> Json:
    level, style = out.thinking.level, out.thinking.style
    if style in (None, "disabled", "between_tools"):
        return {"thinking": {"type": style}} if style else {}
    # A signed block is bound to all that came before it. When that has changed, as it does when
    # old results are cleared, the server is to drop the block and not to refuse the request.
    is_bound = style == "adaptive" or _claude_version(out.origin.model) is None
    binding = {"prefix_mismatch_behavior": "drop_block"}
    thinking = present(
        type=style, block_binding=binding if is_bound and out.allows("block_binding") else None
    )
    if style == "adaptive":
        return present(
            thinking=thinking | present(display="summarized" if out.allows("display") else None),
            output_config={"effort": level} if level else None,
        )
    budget = min(_BUDGETS.get(level or "", 0), allowance * 3 // 4)
    if budget < _BUDGETS["minimal"] or _began_unsigned(out):
        return {}
    return {"thinking": thinking | {"budget_tokens": budget}}


def _began_unsigned(out: PreparedRequest) -> bool:
    """Thinking cannot be switched on in the middle of a run of tool calls that began without."""
    answers = (turn for turn in reversed(out.turns) if isinstance(turn, AssistantTurn))
    run = list(itertools.takewhile(lambda answer: answer.calls, answers))
    return bool(run) and not any(isinstance(answer.blocks[0], Thinking) for answer in run)


def _messages(turns: Sequence[Turn], out: PreparedRequest) -> list[Json]:
    messages: list[Json] = []
    for is_user, run in itertools.groupby(turns, lambda turn: isinstance(turn, UserTurn)):
        content: list[Json] = []
        for turn in run:
            content += _said(turn) if isinstance(turn, UserTurn) else map(_block, turn.blocks)
        if out.thinking.style == "disabled":  # which has no way to say that stale blocks may go
            content = [block for block in content if not block["type"].endswith("thinking")]
        if is_user:  # results must open their message
            content.sort(key=lambda block: block["type"] != "tool_result")
        messages.append({"role": "user" if is_user else "assistant", "content": content})
    return messages


def _said(said: UserTurn) -> list[Json]:
    if said.call is None:
        return _content(said.text, said.files)
    result = {"type": "tool_result", "tool_use_id": said.call}
    if not said.failed:
        return [result | {"content": _content(said.text, said.files) if said.files else said.text}]
    failure = result | {"content": said.text, "is_error": True}
    if not said.files:
        return [failure]
    # A failed result may hold only text, so its files follow it.
    names = ", ".join(file.name for file in said.files)
    return [failure, *_content(f"From the failed call {said.call}: {names}", said.files)]


def _content(text: str, files: tuple[EncodedFile, ...]) -> list[Json]:
    blocks: list[Json] = [
        {
            "type": "image" if file.is_image else "document",
            "source": {"type": "base64", "media_type": file.mime, "data": file.base64},
        }
        for file in files
    ]
    return [*blocks, {"type": "text", "text": text}]


def _block(block: Block) -> Json:
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if sealed := text_at(block.opaque, "data"):
        return {"type": "redacted_thinking", "data": sealed}
    signature = text_at(block.opaque, "signature")
    return {"type": "thinking", "thinking": block.text, "signature": signature}


class AnthropicReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._open: dict[int, DraftBlock] = {}
        self._usage: Json = {}

    def event(self, event: Json) -> None:
        index = count_at(event, "index")
        match text_at(event, "type"):
            case "message_start":
                self._count(at(event, "message", "usage"))
            case "content_block_start":
                self._start(index, event.get("content_block"))
            case "content_block_delta":
                self._delta(index, event.get("delta"))
            case "message_delta":
                self._count(event.get("usage"))
                self._stop(event.get("delta"))
            case "message_stop":
                self.close()

    def whole(self, body: Json) -> bool:
        for index, block in enumerate(objects_at(body, "content")):
            self._start(index, block)
        self._count(body.get("usage"))
        self._stop(body)
        return "content" in body

    def _start(self, index: int, block: Any) -> None:
        draft = self.draft
        match text_at(block, "type"):
            case "tool_use":
                part = self._open[index] = draft.begin("call")
                part.id, part.name = text_at(block, "id"), text_at(block, "name")
                draft.write(part, arguments_text(block.get("input") or None))
            case "redacted_thinking":
                draft.grew(len(text_at(block, "data")))
                draft.begin("thinking").opaque["data"] = text_at(block, "data")
            case "thinking" | "text" as kind:
                self._open[index] = draft.begin("text" if kind == "text" else "thinking")
                self._delta(index, block)

    def _delta(self, index: int, delta: Any) -> None:
        part = self._open.get(index)
        if part is None:  # of a kind that we did not ask for
            return
        self.draft.write(part, text_at(delta, "partial_json" if part.kind == "call" else part.kind))
        if signature := text_at(delta, "signature"):
            self.draft.grew(len(signature))
            part.opaque["signature"] = part.opaque.get("signature", "") + signature

    def _stop(self, message: Any) -> None:
        reason = text_at(message, "stop_reason")
        if reason == "schema_enforcement_failed":
            raise AttemptError("unavailable", "the answer did not match the schema of its tool")
        if reason == "refusal":
            why = text_at(message, "stop_details", "explanation")
            category = text_at(message, "stop_details", "category")
            self.draft.refuse(f"{why} ({category})" if why and category else why or category)
        if reason:
            self.draft.ending = _ENDINGS.get(reason, "done")

    def _count(self, usage: Any) -> None:
        """Each report replaces the fields that it fills. Its input leaves out the cache's part."""
        if isinstance(usage, dict):
            self._usage |= {name: value for name, value in usage.items() if value}
        usage = self._usage
        cached = count_at(usage, "cache_read_input_tokens")
        stored = count_at(usage, "cache_creation_input_tokens")
        read = count_at(usage, "input_tokens") + cached + stored
        self.draft.count(usage, read, count_at(usage, "output_tokens"), cached, stored)


DIALECT = Dialect(
    "/messages",
    encode,
    AnthropicReader,
    headers={"anthropic-version": "2023-06-01"},
    key_headers=_key_headers,
    body_headers=_body_headers,
    thinking=_choose_thinking,
    default_allowance=_DEFAULT_ALLOWANCE,
    page_size=1000,  # the most that Anthropic allows; its default is 20
    needs_model_list=True,
    family="claude",
)
