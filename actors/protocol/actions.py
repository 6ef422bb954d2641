"""What a tool call would do, as permissions see it, and the cards that ask the user."""

from typing import Literal

from reprise.actors.runtime.message import Value
from reprise.actors.settings.schema import Mode

NO_ANSWER = "(no answer)"  # to a question that the user passed over


def in_folder(command: str, folder: str | None) -> str:
    """The folder goes first, so that it is still shown when a long command is cut."""
    return f"in {folder}: {command}" if folder else command


class Action(Value):
    tool: str
    # none: it touches only the conversation, and always runs. use: a plugin's tool.
    # connect: a confined command reaches the host and port in `url`.
    kind: Literal["none", "read", "write", "run", "fetch", "use", "connect"] = "none"
    paths: tuple[str, ...] = ()  # absolute, with links resolved
    command: str | None = None
    folder: str | None = None  # where the command starts, if not in the workspace; a real path
    variables: tuple[str, ...] = ()  # how earlier commands' variables change this one, in words
    job: str | None = None  # the label of the job that `command` is typed into
    url: str | None = None
    address: str | None = None  # what a connection's host resolved to, if that is not public
    diff: str | None = None
    irreversible: str = ""  # why undo could not take a write back, which makes it ask
    unconfined: str | None = None  # the model's reason for running a command outside the sandbox
    secrets: tuple[str, ...] = ()  # the hidden files and variables that a command asks for
    source: str | None = None  # a plugin's tool, spelt as its rule is: "mcp(server/tool)"
    arguments: str | None = None  # of a plugin's tool or a search, as JSON
    read_only: bool = False  # the user's settings say so of a plugin's tool

    @property
    def subject(self) -> str:
        """What it acts on, in a word."""
        if self.command:
            return in_folder(self.command, self.folder)
        return self.arguments or self.url or ", ".join(self.paths)


class Question(Value):
    question: str
    options: tuple[str, ...] = ()
    multiple: bool = False


class Plan(Value):
    text: str
    path: str  # the user may edit it there until they go ahead
    modes: tuple[Mode, ...]  # those to offer for carrying it out


class Card(Value):
    """Asks for an approval if it has an action, what to do if it has a plan, and otherwise for
    answers."""

    id: str
    call: str | None = None  # the tool call that waits; None if a subagent asks
    action: Action | None = None
    reason: str = ""  # why the action asks
    rules: tuple[str, ...] = ()  # what would allow its like; none if that cannot be offered
    offers_sandbox: bool = False  # the mode `sandboxed` works here, and would run the action
    plan: Plan | None = None
    questions: tuple[Question, ...] = ()
    asker: str | None = None  # a subagent: "j3 general-purpose"
    background: bool = False
    restored: bool = False  # it was waiting when the session closed; nothing has run

    @property
    def offers_once(self) -> bool:
        """A host is allowed for the session or not at all, so that it is asked about only once."""
        return self.action is None or self.action.kind != "connect"
