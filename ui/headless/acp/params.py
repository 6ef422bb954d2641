"""What an editor sends, as far as it is used. Other fields are ignored, as the protocol asks."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Params(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=to_camel)


class Initialize(Params):
    protocol_version: int
    client_capabilities: Any = None

    def offers(self, *path: str) -> bool:
        found = self.client_capabilities
        for name in path:
            found = found.get(name) if isinstance(found, dict) else None
        return isinstance(found, dict)


class Pair(Params):
    name: str
    value: str


class McpServer(Params):
    type: str = "stdio"
    name: str
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: list[Pair] = Field(default_factory=list)
    url: str | None = None
    headers: list[Pair] = Field(default_factory=list)


class NewSession(Params):
    cwd: str
    mcp_servers: list[McpServer] | None = None


class OfSession(Params):
    session_id: str


class OpenSession(NewSession, OfSession):
    pass


class ListSessions(Params):
    cwd: str | None = None
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$")


class SetMode(OfSession):
    mode_id: str


class SetOption(OfSession):
    config_id: str
    value: str


class Text(Params):
    type: Literal["text"]
    text: str


class Image(Params):
    type: Literal["image"]
    data: str
    uri: str | None = None


class Link(Params):
    type: Literal["resource_link"]
    uri: str


class Contents(Params):
    uri: str
    text: str | None = None
    blob: str = ""


class Resource(Params):
    type: Literal["resource"]
    resource: Contents


Block = Annotated[Text | Image | Link | Resource, Field(discriminator="type")]


class Prompt(OfSession):
    prompt: list[Block]
