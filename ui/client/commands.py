"""Every command of the RPC protocol. Its `type` is its class's name in snake case."""

import re
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from reprise.ui.client import results
from reprise.ui.client.results import Done
from reprise.ui.client.values import Mode, Value, View

R_co = TypeVar("R_co", bound=Value, covariant=True)

BY_TYPE: dict[str, type["Command"]] = {}


class _Input(BaseModel):
    # A mistyped field is refused, since ignoring it could do the wrong thing to someone's files.
    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid", strict=True)


class Returns(Generic[R_co]):
    """Names the type of a command's result."""


class Command(_Input):
    type: ClassVar[str]
    result: ClassVar[Any]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for base in vars(cls).get("__orig_bases__", ()):
            if getattr(base, "__origin__", None) is Returns:
                cls.type = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
                cls.result = base.__args__[0]
                BY_TYPE[cls.type] = cls


class OnSession(Command):
    session: str | None = Field(default=None, description="By default the current one")


# Turns.


class Upload(_Input):
    """A file that is not on this disk: text, an image or a PDF."""

    name: str = Field(min_length=1, max_length=1000)
    base64: str


class _Message(OnSession):
    files: list[str] = Field(default_factory=list, description="From the session's folder")
    uploads: list[Upload] = Field(default_factory=list)
    steer: bool = Field(default=True, description="False waits for a turn of its own")


class Prompt(_Message, Returns[Done]):
    """Send a message. It is answered once that is saved. During a turn, it steers."""

    text: str
    verbatim: bool = Field(
        default=False, description="Send the text even if it begins with a slash command's name"
    )


class Withdraw(OnSession, Returns[results.Withdrawn]):
    """Take back the newest message that is not yet delivered."""


class Interrupt(OnSession, Returns[results.Withdrawn]):
    """Stop what runs in the foreground, and take back the messages that waited."""


class Approve(OnSession, Returns[Done]):
    """Let a card's call run. With `for_session` or `for_project`, keep the card's rules too. With
    `sandboxed`, accept its offer of that mode. A plan is carried out only if a `mode` is given."""

    card: str
    for_session: bool = False
    for_project: bool = False
    sandboxed: bool = False
    mode: Mode | None = None
    plan: str | None = Field(default=None, description="The plan's text, if the user edited it")


class Reject(OnSession, Returns[Done]):
    """Refuse a card. The model is told the reason; for a plan, it then plans again."""

    card: str
    reason: str = ""
    all: bool = Field(default=False, description="Refuse the calls and cards behind it too")
    unattended: bool = Field(
        default=False, description="There was nobody to ask, so the turn lists the call as undone"
    )


class Answer(OnSession, Returns[Done]):
    """Give one answer for each of a card's questions."""

    card: str
    answers: list[str] = Field(min_length=1)


class Aside(OnSession, Returns[results.Words]):
    """Ask the model about the conversation, and leave no trace in it."""

    kind: Literal["question", "summary", "recap"] = "question"
    text: str = ""


class ListCommands(OnSession, Returns[results.SlashCommands]):
    """List the slash commands that `run_command` takes."""


class RunCommand(_Message, Returns[results.Ran]):
    """Run a slash command."""

    line: str = Field(description="As it would be typed: /review src")
    agreed: str | None = Field(default=None, description="The digest of the question that it asked")


# Settings.


class SetMode(OnSession, Returns[Done]):
    """Choose what runs without asking."""

    mode: Mode


class Revoke(OnSession, Returns[Done]):
    """Drop one of the state's `rules` or `project_rules`, or the project's mode, `sandboxed`."""

    rule: str


class ListModels(OnSession, Returns[results.Names]):
    """List the models of the settings and of the server."""


class SetModel(OnSession, Returns[Done]):
    """Use a model, or PROVIDER/MODEL, from the next request on."""

    model: str


class SetThinking(OnSession, Returns[Done]):
    """Choose how hard the model thinks. Null leaves it to the model."""

    level: Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"] | None


class Reload(OnSession, Returns[Done]):
    """Read the settings and instructions again."""


class ListPlugins(OnSession, Returns[results.Plugins]):
    """List the MCP servers and extensions, and how they are."""


class RestartPlugin(OnSession, Returns[Done]):
    """Start an MCP server or an extension again."""

    kind: Literal["mcp", "extension"]
    name: str


# Commands and jobs.


class Shell(OnSession, Returns[Done]):
    """Start a command, without approval. Its output comes as a `shell_run` entry."""

    command: str
    shared: bool = Field(default=True, description="Whether the model reads it")


class Background(OnSession, Returns[Done]):
    """Let the command that is waited for go on as a job."""


class StopJob(OnSession, Returns[Done]):
    """Stop a job, or drop one that has ended from the list."""

    job: str


class JobLog(OnSession, Returns[results.Words]):
    """Read the end of a job's output."""

    job: str
    limit_bytes: int = Field(default=65_536, ge=1, le=8 << 20)


class HoldNotices(OnSession, Returns[Done]):
    """While `held`, a job's end starts no turn."""

    held: bool


# Sessions.


class New(Command, Returns[View]):
    """Start a session, and make it current. The others go on."""

    folder: str | None = Field(default=None, description="By default the one it was started in")
    name: str | None = None


class Resume(Command, Returns[View]):
    """Open a session if need be, and make it current."""

    session: str | None = Field(default=None, description="By default the folder's newest")


class Fork(OnSession, Returns[View]):
    """Copy the branch that ends at `tip`, and make the copy current."""

    tip: str | None = None
    name: str | None = None


class Follow(Command, Returns[View]):
    """Follow the events of a running subagent's record."""

    session: str


class Look(OnSession, Returns[View]):
    """Say how an open session stands."""


class TakeOver(OnSession, Returns[View]):
    """Take a view-only session from the Reprise that holds it."""


class Leave(OnSession, Returns[Done]):
    """Stop following a session. It is released when its work is done."""


class Close(OnSession, Returns[Done]):
    """Stop a session's work and release it."""


class Rename(OnSession, Returns[Done]):
    """Give a session a title."""

    title: str = Field(pattern=r"\S")


class Tag(OnSession, Returns[Done]):
    """Add or remove a session's tags."""

    add: list[str] = Field(default_factory=list)
    remove: list[str] = Field(default_factory=list)


class Delete(Command, Returns[Done]):
    """Delete a session for good."""

    session: str


class ListSessions(Command, Returns[results.Sessions]):
    """List the saved sessions of a folder, or with `all`, of every folder."""

    folder: str | None = None
    all: bool = False
    words: str = ""
    tag: str | None = None
    offset: int = Field(default=0, ge=0, le=1 << 31)
    limit: int = Field(default=100, ge=1, le=1000)


class Search(Command, Returns[results.Matches]):
    """Find the sessions of a project, or with `all` of any, that have the words in one entry."""

    words: str
    folder: str | None = None
    all: bool = False
    limit: int = Field(default=50, ge=1, le=1000)


# History.


class History(OnSession, Returns[results.Entries]):
    """Read the page of entries that ends at `tip`, by default the session's."""

    tip: str | None = None
    limit: int = Field(default=200, ge=1, le=5000)


class Blob(Command, Returns[results.Bytes]):
    """Read an image, a PDF or a spilled result."""

    blob: str


class Tree(OnSession, Returns[results.Points]):
    """List the messages of every branch, or those that hold all of `words`."""

    words: str = ""


class Label(OnSession, Returns[Done]):
    """Label a point of the tree. An empty label removes it."""

    entry: str
    label: str


class Changes(OnSession, Returns[results.Effects]):
    """Show what was done to files between two tips of one branch, by default its two ends."""

    start: str = ""
    end: str | None = None


class Move(OnSession):
    preview: bool = Field(default=False, description="Only say what would be done, with diffs")
    agreed: str | None = Field(default=None, description="A preview's digest, which must hold")
    force: bool = Field(default=False, description="Overwrite files that have changed since")
    uncertain: bool = Field(default=False, description="Include changes of unknown authors")


class Undo(Move, Returns[results.Effects]):
    """Take back the last turn, with its files."""


class Redo(Move, Returns[results.Effects]):
    """Take back the last undo or rewind."""


class Rewind(Move, Returns[results.Effects]):
    """Go to `tip`, on any branch. An empty one is the point before the first entry."""

    tip: str
    scope: Literal["both", "conversation", "files"] = "both"
    summarize: bool = Field(default=False, description="Bring a summary of what is left behind")


# The context.


class Compact(OnSession, Returns[results.Compacted]):
    """Replace older messages with a summary: the model's, or the one given."""

    hint: str = ""
    summary: str = ""


class ListCompactions(OnSession, Returns[results.Compactions]):
    """List the compactions of the current branch, and the pins."""


class EditSummary(OnSession, Returns[Done]):
    """Rewrite the summary of the compaction in force."""

    entry: str
    summary: str


class UndoCompaction(OnSession, Returns[Done]):
    """Take back the compaction in force, and keep all that was said since."""


class Pin(OnSession, Returns[Done]):
    """Have a message sent word for word, whatever summary covers it."""

    entry: str
    pinned: bool = True


class Window(OnSession, Returns[results.WindowUse]):
    """Say what fills the context window."""


# Leaving.


class Quit(Command, Returns[Done]):
    """Stop all work, save and exit."""


class Detach(Command, Returns[Done]):
    """Exit, and let the work go on."""
