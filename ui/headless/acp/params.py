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
        """A capability is an object, or in a few places `true`."""
        found = self.client_capabilities
        for name in path:
            found = found.get(name) if isinstance(found, dict) else None
        return isinstance(found, dict) or found is True


class Pair(Params):
    name: str
    value: str


class EditorMcpServer(Params):
    type: str = "stdio"
    name: str
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: list[Pair] = Field(default_factory=list)
    url: str | None = None
    headers: list[Pair] = Field(default_factory=list)


class NewSession(Params):
    cwd: str
    mcp_servers: list[EditorMcpServer] | None = None


class OfSession(Params):
    session_id: str


class ResumeSession(NewSession, OfSession):
    pass


class SessionQuery(Params):
    cwd: str | None = None
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$")


class SetSessionMode(OfSession):
    mode_id: str


class SetOption(OfSession):
    config_id: str
    value: str


class TextContent(Params):
    type: Literal["text"]
    text: str


class ImageBlock(Params):
    type: Literal["image"]
    data: str
    uri: str | None = None


class LinkBlock(Params):
    type: Literal["resource_link"]
    uri: str


class Contents(Params):
    uri: str
    text: str | None = None
    blob: str = ""


class ResourceBlock(Params):
    type: Literal["resource"]
    resource: Contents


Block = Annotated[TextContent | ImageBlock | LinkBlock | ResourceBlock, Field(discriminator="type")]


class SessionPrompt(OfSession):
    prompt: list[Block]
