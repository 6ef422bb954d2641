"""OpenAI chat completions, and the many servers that imitate it, each a little differently."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from reprise.actors.protocol.content import Text, Thinking, ToolCall
from reprise.actors.providers.dialects.base import Dialect, ResponseReader
from reprise.actors.providers.draft import DraftBlock, Ending, arguments_text
from reprise.actors.providers.failures import AttemptError, classify
from reprise.actors.providers.lenient_json import (
    Json,
    at,
    count_at,
    objects_at,
    parse,
    present,
    text_at,
)
from reprise.actors.providers.prepared_request import (
    AssistantTurn,
    EncodedFile,
    PreparedRequest,
    Turn,
    UserTurn,
)

# What Gemini asks for in place of a signature, on a call that it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_ENDINGS: dict[str, Ending] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "window",
    "model_context_window_exceeded": "window",
}
_REFUSALS = ("refusal", "content_filter", "safety", "prohibited_content", "sensitive")
_OPEN, _CLOSE = "<think>", "</think>"
_Piece = tuple[Literal["text", "thinking"], str]


def encode(out: PreparedRequest) -> Json:
    openai, mistral = out.goes_to("api.openai.com"), out.goes_to("mistral.ai")
    tools = [{"type": "function", "function": vars(tool)} for tool in out.tools]
    body = present(model=out.origin.model, stream=True, reasoning_effort=out.effort)
    if out.allows("stream_options") and not mistral:  # which sends its usage unasked
        body["stream_options"] = {"include_usage": True}
    if out.allowance and out.allows("max_tokens"):
        renamed = openai != out.quirks.other_cap_name
        body["max_completion_tokens" if renamed else "max_tokens"] = out.allowance
    if out.cache_key and (openai or mistral) and out.allows("prompt_cache_key"):
        body["prompt_cache_key"] = out.cache_key
    routed_claude = out.goes_to("openrouter.ai") and "claude" in out.origin.model
    if out.cache_key and routed_claude and out.allows("cache_control"):
        body["cache_control"] = out.cache_mark
    body |= present(session_id=out.session_id, tool_choice=out.tool_choice)
    messages: list[Json] = [{"role": "system", "content": out.system}] if out.system else []
    messages += out.items(_messages)
    if out.quirks.needs_alternation:
        messages = _alternating(messages)
    return body | present(tools=tools or None, messages=messages)


def _messages(turns: Sequence[Turn], out: PreparedRequest) -> list[Json]:
    messages: list[Json] = []
    files: list[EncodedFile] = []  # a result holds only text, so its files follow the last result
    for turn in [*turns, None]:
        if isinstance(turn, UserTurn) and turn.call:
            messages.append({"role": "tool", "tool_call_id": turn.call, "content": turn.text})
            files += turn.files
            continue
        if files:
            names = ", ".join(file.name for file in files)
            messages.append(
                _user(UserTurn(f"From the tool results above: {names}", tuple(files)), out)
            )
            files = []
        if isinstance(turn, UserTurn):
            messages.append(_user(turn, out))
        elif turn is not None:
            messages.append(_assistant(turn, out))
    return messages


def _user(said: UserTurn, out: PreparedRequest) -> Json:
    if not said.files:
        return {"role": "user", "content": said.text}
    files = (_file(file, out) for file in said.files)
    return {"role": "user", "content": [{"type": "text", "text": said.text}, *files]}


def _file(file: EncodedFile, out: PreparedRequest) -> Json:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": file.url}}
    if out.goes_to("mistral.ai"):
        return {"type": "document_url", "document_url": file.url, "document_name": file.name}
    return {"type": "file", "file": {"filename": file.name, "file_data": file.url}}


def _assistant(answer: AssistantTurn, out: PreparedRequest) -> Json:
    text = "".join(block.text for block in answer.blocks if isinstance(block, Text))
    message: Json = {"role": "assistant", "content": text or None}
    for block in answer.blocks:
        if isinstance(block, Thinking) and block.opaque and out.allows("reasoning_content"):
            if details := block.opaque.get("reasoning_details"):
                message["reasoning_details"] = details
            elif block.opaque.get("field") == "content":  # Mistral
                signature = block.opaque.get("signature")
                part = present(type="thinking", thinking=_parts(block.text), signature=signature)
                message["content"] = [part, *(_parts(text) if text else ())]
            elif field := block.opaque.get("field"):
                message[field] = block.text
        elif isinstance(block, Text) and block.opaque:
            message |= block.opaque
    if out.quirks.needs_reasoning:
        message.setdefault("reasoning_content", "(not recorded)")
    if calls := [_call(call, answer.arguments[call.id]) for call in answer.calls]:
        if out.quirks.needs_signatures:
            calls[0].setdefault("extra_content", _UNSIGNED)
        message["tool_calls"] = calls
    return message


def _call(call: ToolCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function, **(call.opaque or {})}


def _alternating(messages: list[Json]) -> list[Json]:
    """For chat templates that let the user speak only after the assistant."""
    kept: list[Json] = []
    for message in messages:
        roles = (kept[-1]["role"] if kept else None, message["role"])
        if roles == ("user", "user"):
            both = (kept.pop()["content"], message["content"])
            if all(isinstance(content, str) for content in both):
                message = {"role": "user", "content": "\n\n".join(both)}
            else:
                message = {"role": "user", "content": [*_parts(both[0]), *_parts(both[1])]}
        elif roles == ("tool", "user"):
            kept.append({"role": "assistant", "content": "I have the results."})
        kept.append(message)
    return kept


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class ChatReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._tags = ThinkTags()
        self._calls: list[tuple[Any, DraftBlock]] = []  # each with the index that it came under

    def event(self, event: Json) -> None:
        for choice in objects_at(event, "choices")[:1]:
            if choice.get("error"):
                raise classify(200, choice)
            self._delta(choice.get("delta") or choice.get("message"))
            reason = text_at(choice, "finish_reason").lower()
            if reason in ("error", "abort", "insufficient_system_resource"):
                raise AttemptError("unavailable", f"it gave up on the answer ({reason})")
            native = text_at(choice, "native_finish_reason").lower()
            if (reason.startswith(_REFUSALS) or native in _REFUSALS) and not self.draft.refusal:
                self.draft.refuse(native or reason)
            if reason:
                self.draft.ending = _ENDINGS.get(reason, "done")
        usage = event.get("usage") or at(event, "x_groq", "usage")
        read = count_at(usage, "prompt_tokens")
        # Gemini counts thinking in the total alone.
        written = max(count_at(usage, "completion_tokens"), count_at(usage, "total_tokens") - read)
        details = at(usage, "prompt_tokens_details")
        cached = count_at(details, "cached_tokens") or count_at(usage, "prompt_cache_hit_tokens")
        self.draft.count(usage, read, written, cached, count_at(details, "cache_write_tokens"))

    def whole(self, body: Json) -> bool:
        for choice in objects_at(body, "choices"):
            for index, call in enumerate(objects_at(choice, "message", "tool_calls")):
                call["index"] = index
        self.event(body)
        return "choices" in body

    def flush(self) -> None:
        for kind, text in self._tags.end():
            self.draft.write(self.draft.part(kind), text)

    def _delta(self, delta: Any) -> None:
        draft = self.draft
        for field in ("reasoning_content", "reasoning"):
            if thought := text_at(delta, field):
                draft.part("thinking").opaque["field"] = field
                draft.write(draft.part("thinking"), thought)
                break
        for detail in objects_at(delta, "reasoning_details"):
            self._detail(detail)
        if refusal := text_at(delta, "refusal"):
            draft.refuse(refusal)
        said = text_at(delta, "content")
        for chunk in objects_at(delta, "content"):
            said += text_at(chunk, "text")
            if chunk.get("type") == "thinking":
                self._thinking_part(chunk)
        for kind, text in self._tags.feed(said):
            draft.write(draft.part(kind), text)
        for call in objects_at(delta, "tool_calls"):
            self._call(call)
        if extra := at(delta, "extra_content"):
            signed = self._calls[0][1] if self._calls else draft.part("text")
            signed.opaque.setdefault("extra_content", extra)

    def _thinking_part(self, chunk: Json) -> None:
        """Mistral sends thinking as a part of the content, and wants it back as one."""
        part = self.draft.part("thinking")
        part.opaque |= present(field="content", signature=text_at(chunk, "signature") or None)
        for inner in objects_at(chunk, "thinking"):
            self.draft.write(part, text_at(inner, "text"))

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        self.draft.grew(sum(len(value) for value in detail.values() if isinstance(value, str)))
        details = self.draft.part("thinking").opaque.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (details and same) or "data" in detail:
            details.append(detail)
            return
        for key, value in detail.items():
            if key in ("text", "summary"):
                last[key] = text_at(last, key) + text_at(detail, key)
            elif value:
                last[key] = value

    def _call(self, delta: Json) -> None:
        id, name = text_at(delta, "id"), text_at(delta, "function", "name")
        arguments = arguments_text(at(delta, "function", "arguments"))
        part = self._continued(delta.get("index"), id, name, arguments)
        if part is None:
            part = self.draft.begin("call")
            self._calls.append((delta.get("index"), part))
        part.id, part.name = part.id or id, part.name or name
        self.draft.write(part, arguments)
        if extra := delta.get("extra_content"):
            part.opaque["extra_content"] = extra

    def _continued(self, index: Any, id: str, name: str, arguments: str) -> DraftBlock | None:
        """The call that a delta adds to. Gemini sends no index and often no id, Ollama puts every
        call at index 0, and others repeat the name, or make up an id, in every delta."""
        near = [part for under, part in self._calls if index is None or under == index]
        if not near:
            return None
        part = next((part for part in reversed(near) if id and part.id == id), near[-1])
        if not (name and part.name):
            return part
        if name != part.name or (id and part.id and id != part.id):
            return None
        opens_another = arguments.lstrip().startswith("{")
        return None if opens_another and isinstance(parse(part.text), dict) else part


DIALECT = Dialect("/chat/completions", encode, ChatReader)


class ThinkTags:
    """Splits off a `<think>` section. Only one that opens the answer counts."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, piece: str) -> Iterator[_Piece]:
        text, self._held = self._held + piece, ""
        if self._state == "start":
            if _OPEN.startswith(text.lstrip()) and len(text) < 64:
                self._held = text
                return
            self._state = "thinking" if text.lstrip().startswith(_OPEN) else "text"
            if self._state == "thinking":
                text = text.lstrip().removeprefix(_OPEN)
        if self._state == "thinking":
            thought, closed, text = text.partition(_CLOSE)
            tag_at = thought.rfind("<")
            if closed:
                self._state = "gap"
            elif tag_at >= 0 and _CLOSE.startswith(thought[tag_at:]):
                thought, self._held = thought[:tag_at], thought[tag_at:]
            if thought:
                yield "thinking", thought
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "text"
        if text:
            yield "text", text

    def end(self) -> Iterator[_Piece]:
        if self._held:
            yield "thinking" if self._state == "thinking" else "text", self._held
