"""How the scripted server writes a reply or an error in each dialect."""

import json
from dataclasses import dataclass

from tests.support.script import Raw, Reply

PIECE = object()  # a piece of text or thinking has gone out
TEXT_ENDED = object()
SILENCE = object()  # the thinking goes on unseen
PINGS = {
    "chat": ": PROCESSING\n\n",
    "responses": 'data: {"type": "keepalive"}\n\n',
    "anthropic": 'event: ping\ndata: {"type": "ping"}\n\n',
}


@dataclass
class Answer:
    reply: Reply
    ids: list
    signature: str
    usage: tuple | None  # input, output and cached tokens
    hides_thinking: bool = False

    def pieces(self, text):
        size = self.reply.piece_chars
        return [text[at : at + size] for at in range(0, len(text), size)]

    def calls(self):
        """Each call's id, its name, and its arguments in two halves."""
        for id, call in zip(self.ids, self.reply.calls, strict=True):
            raw = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
            yield id, call.name, (raw[: len(raw) // 2], raw[len(raw) // 2 :])


def chat(answer):
    def chunk(finish=None, **delta):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    reply = answer.reply
    yield chunk(role="assistant", content="")
    for field, text in (("reasoning_content", reply.thinking), ("content", reply.text)):
        for piece in answer.pieces(text):
            yield from (chunk(**{field: piece}), PIECE)
        if field != "content":
            yield SILENCE
    yield TEXT_ENDED
    for index, (id, name, halves) in enumerate(answer.calls()):
        call = {"index": index, "id": id, "type": "function", "function": {"name": name}}
        if reply.thinking and index == 0:
            call["extra_content"] = {"google": {"thought_signature": answer.signature}}
        yield chunk(tool_calls=[call])
        for half in halves:
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    if reply.refusal:
        yield chunk(refusal=reply.refusal)
    yield chunk(reply.finish or ("tool_calls" if reply.calls else "stop"))
    if answer.usage:
        read, written, cached = answer.usage
        usage = {"prompt_tokens": read, "completion_tokens": written}
        yield {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}}}
    yield "[DONE]"


def responses(answer):
    reply, output = answer.reply, []

    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    def item(begun, kind, pieces, **done):
        begun["id"] = f"item_{len(output)}"
        yield event("output_item.added", item=begun)
        for piece in pieces:
            yield from (event(f"{kind}.delta", item_id=begun["id"], delta=piece), PIECE)
        if begun["type"] == "reasoning":
            yield SILENCE
        yield event("output_item.done", item=begun | done)
        output.append(begun | done)

    yield {"type": "response.created", "response": {"id": "resp_0", "status": "in_progress"}}
    if reply.thinking:
        yield from item(
            {"type": "reasoning", "summary": []},
            "reasoning_summary_text",
            answer.pieces(reply.thinking),
            summary=[{"type": "summary_text", "text": reply.thinking}],
            encrypted_content=answer.signature,
        )
    if reply.text:
        yield from item(
            {"type": "message", "role": "assistant", "content": []},
            "output_text",
            answer.pieces(reply.text),
            content=[{"type": "output_text", "text": reply.text}],
        )
    yield TEXT_ENDED
    for id, name, halves in answer.calls():
        begun = {"type": "function_call", "call_id": id, "name": name, "arguments": ""}
        yield from item(begun, "function_call_arguments", halves, arguments="".join(halves))
    if reply.refusal:
        content = [{"type": "refusal", "refusal": reply.refusal}]
        yield from item({"type": "message"}, "refusal", [reply.refusal], content=content)
    response = {"id": "resp_0", "status": "completed", "output": output}
    if reply.finish == "length":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if answer.usage:
        read, written, cached = answer.usage
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        response["usage"] = usage | {"input_tokens_details": {"cached_tokens": cached}}
    yield {"type": f"response.{response['status']}", "response": response}


def anthropic(answer):
    reply, indexes = answer.reply, iter(range(1 << 30))

    def block(begun, kind, field, pieces, last=None):
        index = next(indexes)
        yield {"type": "content_block_start", "index": index, "content_block": begun}
        for delta in filter(None, [*({"type": kind, field: piece} for piece in pieces), last]):
            yield from ({"type": "content_block_delta", "index": index, "delta": delta}, PIECE)
        if begun["type"] == "thinking":
            yield SILENCE
        yield {"type": "content_block_stop", "index": index}

    message, ending = {"role": "assistant", "content": []}, {}
    if answer.usage:
        read, written, cached = answer.usage
        message["usage"] = {"input_tokens": read - cached, "cache_read_input_tokens": cached}
        ending["usage"] = {"output_tokens": written}
    yield from ({"type": "message_start", "message": message}, {"type": "ping"})
    if reply.thinking:
        signed = {"type": "signature_delta", "signature": answer.signature}
        begun = {"type": "thinking", "thinking": "", "signature": ""}
        shown = [] if answer.hides_thinking else answer.pieces(reply.thinking)
        yield from block(begun, "thinking_delta", "thinking", shown, signed)
    if reply.text:
        yield from block(
            {"type": "text", "text": ""}, "text_delta", "text", answer.pieces(reply.text)
        )
    yield TEXT_ENDED
    for id, name, halves in answer.calls():
        begun = {"type": "tool_use", "id": id, "name": name, "input": {}}
        yield from block(begun, "input_json_delta", "partial_json", halves)
    reason = "max_tokens" if reply.finish == "length" else "tool_use" if reply.calls else "end_turn"
    delta = {"stop_reason": reason}
    if reply.refusal:
        details = {"type": "refusal", "category": "cyber", "explanation": reply.refusal}
        delta = {"stop_reason": "refusal", "stop_details": details}
    yield {"type": "message_delta", "delta": delta, **ending}
    yield {"type": "message_stop"}


WRITERS = {"chat": chat, "responses": responses, "anthropic": anthropic}


def error(api, status, message, kind="invalid_request_error", **fields):
    body = {"error": {"type": kind, "message": message, **fields}}
    return Raw(status, {"type": "error", **body} if api == "anthropic" else body)


def overflow(api, window, used, allowance):
    """`allowance` counts only when the input alone would fit."""
    if api == "anthropic" and used > window:
        return error(api, 400, f"prompt is too long: {used} tokens > {window} maximum")
    if api == "anthropic":
        sums = f"{used} + {allowance} > {window}"
        return error(api, 400, f"input length and `max_tokens` exceed context limit: {sums}")
    how = f"your messages resulted in {used} tokens"
    if used <= window:
        parts = f"{used} in the messages, {allowance} in the completion"
        how = f"you requested {used + allowance} tokens ({parts})"
    message = f"This model's maximum context length is {window} tokens. However, {how}."
    return error(api, 400, message, code="context_length_exceeded")
