"""How the scripted server reads a request in each dialect, as strictly as the real ones do."""

import base64
import json
import re
from dataclasses import dataclass, field


class Malformed(Exception):
    pass


def require(condition, why):
    if not condition:
        raise Malformed(why)


@dataclass
class Seen:
    """A request, with its conversation in a form that is the same for every dialect."""

    body: dict
    headers: dict  # with names in lower case
    api: str = "chat"
    system: str = ""
    messages: list = field(default_factory=list)  # of (role, text): "user", "assistant" or "tool"
    tools: list = field(default_factory=list)  # their names
    calls: list = field(default_factory=list)  # of (id, name, arguments)
    media: list = field(default_factory=list)  # of (mime, bytes)
    signatures: list = field(default_factory=list)  # of the thinking that came back
    max_tokens: int | None = None
    size: int = 0  # in bytes
    tokens: int = 0

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def results(self):
        return [text for role, text in self.messages if role == "tool"]

    @property
    def text(self):
        return "\n".join(text for _, text in self.messages)


def parse_request(api, data, headers):
    """Raises `Malformed`."""
    try:
        body = json.loads(data.decode(), parse_constant=lambda name: require(False, name))
        if b"\\ud" in data.lower():
            json.dumps(body, ensure_ascii=False).encode()
        require(body["model"], "no model is named")
        seen = Seen(body, headers, api, size=len(data))
        builder = _RequestBuilder(seen)
        getattr(builder, api)(body)
        builder.settled()
    except UnicodeError as error:
        raise Malformed(f"not valid Unicode: {error.reason}") from None
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Malformed(f"the request has the wrong shape: {error!r}") from None
    require(seen.messages, "there are no messages")
    require(seen.messages[-1][0] != "assistant", "the last message is the assistant's")
    require(len(set(seen.tools)) == len(seen.tools), "tool names must be unique")
    for name in (*seen.tools, *(name for _, name, _ in seen.calls)):
        require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), f"illegal tool name {name!r}")
    encoded = sum(len(content) * 4 // 3 for _, content in seen.media)
    seen.tokens = (len(data) - encoded) // 4 + 1000 * len(seen.media)
    return seen


class _RequestBuilder:
    def __init__(self, seen):
        self.seen = seen
        self.owed = set()
        self.ids = set()

    def settled(self):
        require(not self.owed, f"unpaired calls: {sorted(self.owed)}")

    def said(self, role, text):
        self.settled()
        require(text.strip(), f"a blank {role} message")
        self.seen.messages.append((role, text))

    def called(self, id, name, arguments):
        require(id and id not in self.ids, f"an empty or duplicate call id: {id!r}")
        require(isinstance(arguments, dict), "arguments must be a JSON object")
        if self.seen.messages[-1][0] != "assistant":
            self.settled()
            self.seen.messages.append(("assistant", ""))
        self.ids.add(id)
        self.owed.add(id)
        self.seen.calls.append((id, name, arguments))

    def answered(self, id, text):
        require(id in self.owed, f"a result for no call: {id!r}")
        require(text.strip(), "a blank tool result")
        self.owed.remove(id)
        self.seen.messages.append(("tool", text))

    def flat(self, content, text_type):
        """The text of `content`. Its media are put aside."""
        if isinstance(content, str):
            return content
        texts = []
        for part in content:
            match part:
                case {"type": kind, "text": text} if kind == text_type:
                    require(text.strip(), "a blank text block")
                    texts.append(text)
                case {"type": "thinking", "thinking": [*_]} if self.seen.api == "chat":
                    pass  # as Mistral takes it
                case {"type": "image" | "document", "source": {"media_type": mime, "data": data}}:
                    self.seen.media.append((mime, base64.b64decode(data, validate=True)))
                case (
                    {"type": "image_url", "image_url": {"url": url}}
                    | {"type": "input_image", "image_url": str(url)}
                    | {"type": "file", "file": {"file_data": url, "filename": _}}
                    | {"type": "input_file", "file_data": url, "filename": _}
                ):
                    mime, data = url.removeprefix("data:").split(";base64,")
                    self.seen.media.append((mime, base64.b64decode(data, validate=True)))
                case _:
                    raise Malformed(f"an unknown content part: {str(part)[:80]}")
        return "\n".join(texts)

    def chat(self, body):
        seen = self.seen
        require(body.get("tools") != [], "tools must not be empty")
        seen.tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        seen.max_tokens = body.get("max_tokens") or body.get("max_completion_tokens")
        for at, message in enumerate(body["messages"]):
            role, text = message["role"], self.flat(message["content"] or "", "text")
            if role == "system":
                require(at == 0, "the system message must come first")
                seen.system = text
            elif role == "tool":
                require(isinstance(message["content"], str), "a tool result must be text")
                self.answered(message["tool_call_id"], text)
            elif text or not message.get("tool_calls"):
                self.said(role, text)
            for call in message.get("tool_calls", ()):
                function = call["function"]
                self.called(call["id"], function["name"], json.loads(function["arguments"]))
                if extra := call.get("extra_content"):
                    seen.signatures.append(extra["google"]["thought_signature"])

    def responses(self, body):
        seen = self.seen
        seen.system = body.get("instructions", "")
        seen.tools = [tool.get("name", tool["type"]) for tool in body.get("tools", ())]
        seen.max_tokens = body.get("max_output_tokens")
        items = body["input"]
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            match item.get("type", "message"):
                case "message":
                    kind = "output_text" if item["role"] == "assistant" else "input_text"
                    self.said(item["role"], self.flat(item["content"], kind))
                case "function_call":
                    self.called(item["call_id"], item["name"], json.loads(item["arguments"]))
                case "function_call_output":
                    self.answered(item["call_id"], self.flat(item["output"], "input_text"))
                case "reasoning":
                    require(following.get("role") != "user", "reasoning with no following item")
                    require(isinstance(item["summary"], list), "reasoning needs a summary")
                    seen.signatures.append(item["encrypted_content"])
                case other:
                    raise Malformed(f"an unknown item: {other}")

    def anthropic(self, body):
        seen = self.seen
        require("anthropic-version" in seen.headers, "anthropic-version is required")
        seen.system = self.flat(body.get("system", ""), "text")
        tools = body.get("tools", ())
        seen.tools = [tool["name"] for tool in tools if "type" in tool or tool["input_schema"]]
        seen.max_tokens = body["max_tokens"]
        budget = body.get("thinking", {}).get("budget_tokens")
        require(budget is None or 1024 <= budget < seen.max_tokens, "a bad thinking budget")
        marks = 0
        for at, message in enumerate(body["messages"]):
            role = message["role"]
            require(role == ("user", "assistant")[at % 2], "roles must alternate")
            require(message["content"], "an empty message")
            for block in message["content"]:
                marks += "cache_control" in block
                self._block(role, block)
        require(marks <= 2, "too many blocks with cache_control")

    def _block(self, role, block):
        match block["type"]:
            case "text":
                self.said(role, block["text"])
            case "tool_use":
                self.called(block["id"], block["name"], block["input"])
            case "tool_result":
                parts = () if isinstance(block["content"], str) else block["content"]
                is_text = all(part["type"] == "text" for part in parts)
                why = "all content must be type `text` if `is_error` is true"
                require(is_text or not block.get("is_error"), why)
                self.answered(block["tool_use_id"], self.flat(block["content"], "text"))
            case "thinking" | "redacted_thinking":
                self.seen.signatures.append(block.get("data") or block["signature"])
            case _:
                self.settled()  # results must open their message
                self.flat([block], "text")
