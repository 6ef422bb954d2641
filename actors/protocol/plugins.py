"""Messages about outside code. A plugin is an MCP server or an extension: each has an actor of its
own, and once it is started the two kinds are spoken to alike."""

from typing import Any, Literal

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.content import Media
from reprise.actors.protocol.job import Surroundings, Watch
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.plugins import McpServer

PluginKind = Literal["mcp", "extension"]
# waiting: in a script, plugins start with the first turn.
PluginState = Literal["waiting", "starting", "ready", "restarting", "failed", "disabled"]

MAX_RESULT_CHARS = 4 << 20


class OfferedTool(Value):
    name: str  # as its plugin knows it
    description: str
    parameters: dict[str, Any]
    full_schema: dict[str, Any] | None = None  # if `parameters`, made to suit providers, differs
    read_only: bool = False  # by the word of the user or of an extension, never of a server


class OfferedCommand(Value):
    name: str
    description: str
    usage: str = ""


class OfferedAgent(Value):
    name: str
    description: str = ""
    instructions: str = ""
    read_only: bool = False


class Offer(Message):
    """All that a plugin adds to a conversation."""

    tools: tuple[OfferedTool, ...] = ()
    commands: tuple[OfferedCommand, ...] = ()
    agents: tuple[OfferedAgent, ...] = ()
    instructions: str = ""  # a server's advice on its tools
    problems: tuple[str, ...] = ()  # what was left out, and why


# To a plugin's actor.


class StartServer(Message, Returns[Offer]):
    server: McpServer
    surroundings: Surroundings


class LoadExtension(Message, Returns[Offer]):
    source: str  # a file, a module, or an entry point's "module:attribute"
    surroundings: Surroundings


class AwaitOffer(Message, Returns[Offer]):
    """Answered when the offer has changed. Refused, with the reason, when the plugin is over: with
    the code "busy" if it was ended to stop a call, and so did nothing wrong."""


class Used(Message):
    text: str
    failed: bool = False
    media: tuple[Media, ...] = ()
    blobs: dict[str, bytes] = Field(default_factory=dict)
    watch: Watch | None = None  # for the caller to start


class UseTool(Message, Returns[Used]):
    name: str
    arguments: dict[str, Any]


class CommandAnswered(Message):
    text: str
    to_model: bool


class UseCommand(Message, Returns[CommandAnswered]):
    name: str
    words: str


# From a subagent to its parent, whose plugins it shares.


class NamedOffer(Value):
    kind: PluginKind
    name: str
    offer: Offer


class SharedOffers(Message):
    offers: tuple[NamedOffer, ...]


class ShareOffers(Message, Returns[SharedOffers]):
    pass


class RelayUse(Message, Returns[Used]):
    kind: PluginKind
    name: str
    use: UseTool


# From a client.


class PluginInfo(Value):
    kind: PluginKind
    name: str
    origin: str  # its command, URL, file or module
    state: PluginState
    trouble: str = ""  # why it last ended
    tools: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()


class PluginList(Message):
    plugins: tuple[PluginInfo, ...]


class ListPlugins(Command, Returns[PluginList]):
    """The conversation's MCP servers and extensions."""

    read_only = True


class RestartPlugin(Command, Returns[Done]):
    """Answered once it is ready again, and refused if it does not start."""

    kind: PluginKind
    name: str
