"""Messages about outside code. A plugin is an MCP server or an extension: each has an actor of its
own, and once it is started the two kinds are spoken to alike."""

import re
from typing import Any, Literal

from pydantic import Field

from reprise.actors.protocol.actions import Question
from reprise.actors.protocol.command import Command
from reprise.actors.protocol.content import Media, Upload
from reprise.actors.protocol.conversation import Decision
from reprise.actors.protocol.job import ProcessContext, WatchSpec
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.plugins import McpServer

PluginKind = Literal["mcp", "extension"]
# waiting: in a script, plugins start with the first turn.
PluginState = Literal["waiting", "starting", "ready", "restarting", "failed", "disabled"]

MAX_RESULT_CHARS = 4 << 20
# Among a prompt's files, `@server:uri` is an MCP server's resource, and not a path.
RESOURCE = re.compile(r"@[^:/]+:[A-Za-z][\w+.-]*:.+")
# Text that may be anyone's, such as a script's message, attaches none of these.
FILE_RESOURCE = re.compile(r"@[^:/]+:file:", re.IGNORECASE)


def prompt_command(server: str, prompt: str) -> str:
    """The slash command that runs a server's prompt."""
    return ":".join(re.sub(r"[^\w-]+", "-", part).strip("-").lower() for part in (server, prompt))


class DeclaredTool(Value):
    name: str  # as its plugin knows it
    description: str
    parameters: dict[str, Any]
    full_schema: dict[str, Any] | None = None  # if `parameters`, made to suit providers, differs
    read_only: bool = False  # by the word of the user or of an extension, never of a server


class DeclaredCommand(Value):
    name: str
    description: str
    usage: str = ""


class AgentType(Value):
    name: str
    description: str = ""
    instructions: str = ""
    read_only: bool = False
    tools: tuple[str, ...] = ("*",)  # patterns for the names of those that it has
    without: tuple[str, ...] = ()  # and for those that it lacks all the same
    model: str = ""  # as for `-m`, or another agent's name such as `haiku`; empty for its parent's
    may_choose_server: bool = True  # an untrusted project's may not
    max_iterations: int | None = None


class Manifest(Message):
    """All that a plugin adds to a conversation."""

    tools: tuple[DeclaredTool, ...] = ()
    commands: tuple[DeclaredCommand, ...] = ()
    agents: tuple[AgentType, ...] = ()
    instructions: str = ""  # a server's advice on its tools
    problems: tuple[str, ...] = ()  # what was left out, and why


# To a plugin's actor.


class StartServer(Message, Returns[Manifest]):
    name: str
    server: McpServer  # with its variables filled in
    process_context: ProcessContext
    token_file: str
    traced: bool = False


class LoadExtension(Message, Returns[Manifest]):
    source: str  # a file, a module, or an entry point's "module:attribute"
    process_context: ProcessContext
    traced: bool = False


class AwaitManifest(Message, Returns[Manifest]):
    """Answered when the manifest has changed. Refused with the reason when the plugin has ended.
    The code is "busy" if it was ended to stop a call, and so did nothing wrong."""


class PluginToolResult(Message):
    text: str
    failed: bool = False
    media: tuple[Media, ...] = ()
    blobs: dict[str, bytes] = Field(default_factory=dict)
    watch: WatchSpec | None = None  # for the caller to start


class CallPluginTool(Message, Returns[PluginToolResult]):
    name: str
    arguments: dict[str, Any]


class PluginCommandResult(Message):
    text: str
    to_model: bool
    uploads: tuple[Upload, ...] = ()


class CallPluginCommand(Message, Returns[PluginCommandResult]):
    name: str
    words: str


class Resource(Message):
    uploads: tuple[Upload, ...]


class ReadResource(Message, Returns[Resource]):
    uri: str


# From an MCP server's actor to its conversation.


class AskUser(Message, Returns[Decision]):
    server: str
    questions: tuple[Question, ...]


# From a subagent to its parent, whose plugins it shares.


class NamedManifest(Value):
    kind: PluginKind
    name: str
    manifest: Manifest


class Manifests(Message):
    manifests: tuple[NamedManifest, ...]


class ListManifests(Message, Returns[Manifests]):
    pass


class RelayToolCall(Message, Returns[PluginToolResult]):
    kind: PluginKind
    name: str
    use: CallPluginTool
    call: str = ""  # given if it may change files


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


class ResourceList(Message):
    titles: dict[str, str]  # by "server:uri"; a template's has its {variables}


class ListResources(Command, Returns[ResourceList]):
    """Those of the MCP servers that are running. The conversation asks each with this message."""

    read_only = True


class RestartPlugin(Command, Returns[Done]):
    """Answered once it is ready again, and refused if it does not start."""

    kind: PluginKind
    name: str
