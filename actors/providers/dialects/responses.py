"""OpenAI Responses, used without state: the server stores nothing, and reasoning travels in the
conversation, encrypted."""

from collections.abc import Sequence
from typing import Any

from reprise.actors.protocol.content import Block, Text, ToolCall
from reprise.actors.providers.dialects.base import Dialect, ResponseReader
from reprise.actors.providers.draft import DraftBlock, Kind, arguments_text
from reprise.actors.providers.failures import classify
from reprise.actors.providers.lenient_json import Json, at, count_at, objects_at, present, text_at
from reprise.actors.providers.prepared_request import AssistantTurn, PreparedRequest, Turn, UserTurn

_ITEMS: dict[str, Kind] = {"message": "text", "reasoning": "thinking", "function_call": "call"}
_DELTAS: dict[str, Kind] = {
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "call",
}


def encode(out: PreparedRequest) -> Json:
    shown = out.thinking.is_expected and out.allows("summary")
    optional = present(
        store=False, include=["reasoning.encrypted_content"], prompt_cache_key=out.cache_key
    )
    # Strict mode is the default here, and would make every optional argument required.
    tools = [{"type": "function", **vars(tool), "strict": False} for tool in out.tools]
    return present(
        model=out.origin.model,
        stream=True,
        **{name: value for name, value in optional.items() if out.allows(name)},
        max_output_tokens=out.allowance if out.allows("max_tokens") else None,
        reasoning=present(effort=out.effort, summary="auto" if shown else None) or None,
        session_id=out.session_id,
        tool_choice=out.tool_choice,
        tools=tools or None,
        instructions=out.system or None,
        input=out.items(_items),
    )


def _items(turns: Sequence[Turn], _: PreparedRequest) -> list[Json]:
    items: list[Json] = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            items.append(_said(turn))
        else:
            items += (_item(block, turn) for block in turn.blocks)
    return items


def _said(said: UserTurn) -> Json:
    parts = [{"type": "input_text", "text": said.text}]
    parts += (
        {"type": "input_image", "image_url": file.url, "detail": "auto"}
        if file.is_image
        else {"type": "input_file", "filename": file.name, "file_data": file.url}
        for file in said.files
    )
    if said.call is None:
        return {"type": "message", "role": "user", "content": parts}
    output = parts if said.files else said.text
    return {"type": "function_call_output", "call_id": said.call, "output": output}


def _item(block: Block, answer: AssistantTurn) -> Json:
    """Items go back without their ids, which would name things that the server did not store."""
    if isinstance(block, ToolCall):
        return {
            "type": "function_call",
            "call_id": block.id,
            "name": block.name,
            "arguments": answer.arguments[block.id],
        }
    if isinstance(block, Text):
        message = {"type": "message", "role": "assistant", "content": block.text}
        return message | (block.opaque or {})
    return {"type": "reasoning", "summary": [], **(block.opaque or {})}


class ResponsesReader(ResponseReader):
    def __init__(self) -> None:
        super().__init__()
        self._named: dict[tuple[Kind, str | int], DraftBlock] = {}
        self._latest: dict[Kind, DraftBlock] = {}

    def event(self, event: Json) -> None:
        name = text_at(event, "type")
        if kind := _DELTAS.get(name):
            self.draft.write(self._part(kind, event), text_at(event, "delta"))
        elif name == "response.refusal.delta":
            self.draft.refuse(text_at(event, "delta"))
        elif name == "response.reasoning_summary_part.added" and count_at(event, "summary_index"):
            self.draft.write(self._part("thinking", event), "\n\n")
        elif name in ("response.output_item.added", "response.output_item.done"):
            self._item(event, done=name.endswith("done"))
        elif name in ("response.completed", "response.incomplete", "response.failed"):
            if name.endswith("failed"):
                raise classify(200, event.get("response"))
            self._conclude(event.get("response"))

    def whole(self, body: Json) -> bool:
        self._conclude(body)
        return "output" in body

    def _part(self, kind: Kind, event: Json, *, opening: bool = False) -> DraftBlock:
        """Some servers name an item only by its index, and others only by its id."""
        id = text_at(event, "item_id") or text_at(event, "item", "id")
        names = [id, text_at(event, "item", "call_id"), event.get("output_index")]
        keys = [(kind, name) for name in names if isinstance(name, str | int) and name != ""]
        part = next((self._named[key] for key in keys if key in self._named), None)
        whole_call = kind == "call" and "item" in event
        if opening or not (part := part or (None if whole_call else self._latest.get(kind))):
            part = self._latest[kind] = self.draft.begin(kind)
            self._named |= dict.fromkeys(keys, part)
        return part

    def _item(self, event: Json, *, done: bool) -> None:
        item = event.get("item")
        kind = _ITEMS.get(text_at(item, "type"))
        if kind is None or not isinstance(item, dict):
            return
        part = self._part(kind, event, opening=not done)
        part.id = text_at(item, "call_id") or part.id
        part.name = text_at(item, "name") or part.name
        if not done:
            return
        for piece in objects_at(item, "content"):
            if piece.get("type") == "refusal" and not self.draft.refusal:
                self.draft.refuse(text_at(piece, "refusal"))
        if kind == "call" and (arguments := arguments_text(item.get("arguments"))):
            part.pieces, part.half = [], ""
            self.draft.write(part, arguments)
        elif not part.pieces:
            pieces = objects_at(item, "summary") or objects_at(item, "content")
            self.draft.write(part, "\n\n".join(text_at(piece, "text") for piece in pieces))
        if sealed := text_at(item, "encrypted_content"):
            self.draft.grew(len(sealed))
            part.opaque = {
                key: item[key]
                for key in ("summary", "content", "encrypted_content")
                if item.get(key)
            }
        elif phase := text_at(item, "phase"):
            part.opaque = {"phase": phase}

    def _conclude(self, response: Any) -> None:
        draft = self.draft
        if not draft.parts:
            for index, item in enumerate(objects_at(response, "output")):
                for done in (False, True):
                    self._item({"output_index": index, "item": item}, done=done)
        reason = text_at(response, "incomplete_details", "reason")
        if reason == "content_filter":
            draft.refuse("" if draft.refusal else reason)
        elif reason:
            draft.ending = "length"
        usage = at(response, "usage")
        details = at(usage, "input_tokens_details")
        draft.count(
            usage,
            count_at(usage, "input_tokens"),
            count_at(usage, "output_tokens"),
            count_at(details, "cached_tokens"),
            count_at(details, "cache_write_tokens"),
        )
        self.close()


DIALECT = Dialect("/responses", encode, ResponsesReader)
