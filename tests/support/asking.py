"""A `Model` in this process, pointed at the scripted server."""

from reprise.actors.protocol.content import (
    Media,
    ToolResult,
    ToolSpec,
    UserMessage,
    blob_key,
)
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import Request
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
        fields = {"tools": TOOLS, "media": self.media, **fields}
        answer = await self.model.complete(Request("Be brief.", self.messages, **fields), self)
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


def complaint(message, status=400, **fields):
    return Raw(status, {"error": {"message": message, **fields}})
