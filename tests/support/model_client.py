"""A `Model` in this process, pointed at the scripted server."""

from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    UserMessage,
    blob_key,
)
from reprise.actors.providers.channel import Channel
from reprise.actors.providers.model import Model
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.thinking import Traits
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry
from tests.support.script import Raw

APIS = ("chat", "responses", "anthropic")
TOOLS = [
    ToolSpec(name=name, description=f"To {name}.", parameters={"type": "object", "properties": {}})
    for name in ("read", "write")
]


class Chat:
    """A conversation that answers each call with "done". It is also its own listener."""

    def __init__(self, url, api="chat", **options):
        self.messages = []
        self.media = {}
        self.pieces, self.retries, self.warnings = [], [], []
        self.connect(url, api, **options)

    def connect(self, url, api, *, stall_s=60, attempts=4, environment=None, **fields):
        endpoint = Endpoint(base_url=url, api=api, **{"model": "scripted", **fields})
        retry = Retry(attempts=attempts, first_delay_s=0.001, stall_s=stall_s)
        self.model = Model(endpoint, retry, environment or {})

    async def ask(self, text="hello", media=(), **fields):
        if text is not None:
            self.messages.append(UserMessage(text=text, media=media))
        fields = {"tools": TOOLS, "media": self.media, "is_step": True, **fields}
        answer = await self.model.complete(ModelRequest("Be brief.", self.messages, **fields), self)
        # As it would come back from the store.
        self.messages.append(type(answer).model_validate_json(answer.model_dump_json()))
        self.messages += (ToolResult(call=c.id, name=c.name, text="done") for c in answer.calls)
        return answer

    def file(self, name, data, mime="image/png"):
        self.media[blob_key(data)] = data
        return Media(blob=blob_key(data), mime=mime, name=name, size=len(data))

    def shown(self, kind="text"):
        return "".join(text for of, text in self.pieces if of == kind)

    def streamed(self, kind, text):
        self.pieces.append((kind, text))

    def retrying(self, retry):
        self.retries.append(retry)

    def warned(self, text):
        self.warnings.append(text)


def outgoing(origin, allowance=8000, **fields):
    """A request as a dialect gets it, for a server that has not complained yet."""
    request = ModelRequest(**{"system": "", "messages": [UserMessage(text="hi")], **fields})
    return Channel(origin.api).encode(request, origin, Traits(), Quirks(), allowance).outgoing


def rich_conversation(origin, opaque):
    """The fields of a request that holds every kind of content."""
    mimes = {"a.png": "image/png", "b.pdf": "application/pdf"}
    files = tuple(Media(blob=name, mime=mime, name=name, size=1) for name, mime in mimes.items())
    made = [ToolCall(name="read", arguments={"n": n}) for n in range(3)]
    thought = Thinking(text="why", opaque=opaque)
    messages = [
        UserMessage(text="look", media=files),
        AssistantMessage(blocks=(thought, Text(text="Looking."), *made), origin=origin),
        ToolResult(call=made[0].id, name="read", text="no", status="error", media=files),
        ToolResult(call=made[1].id, name="read", text="yes", media=files),
        ToolResult(call=made[2].id, name="read", text="plain"),
        AssistantMessage(blocks=(Text(text="Done."),), origin=origin),
        UserMessage(text="thanks"),
    ]
    media = dict.fromkeys(mimes, b"x")
    return {"system": "Be brief.", "messages": messages, "tools": TOOLS, "media": media}


def complaint(message, status=400, **fields):
    return Raw(status, {"error": {"message": message, **fields}})
