"""The one interface through which anything joins a conversation."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import (
    AssistantMessage,
    ToolCall,
    ToolResult,
    Upload,
    UserMessage,
)
from reprise.actors.protocol.context import Compaction, Trigger
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.files import FileChange
from reprise.actors.protocol.plugins import AgentType
from reprise.actors.protocol.slash_commands import CommandInfo
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.tools.base import A, CallContext, PreparedCall, Tool, ToolOutput


@dataclass(frozen=True)
class Expansion:
    """What the model reads in place of the line that was typed."""

    text: str
    own_turn: bool = False  # during a turn it waits, and never steers
    files: tuple[str, ...] = ()  # to attach
    uploads: tuple[Upload, ...] = ()
    begin: Callable[[], Awaitable[None]] | None = None  # awaited as its turn begins, if it is set


@dataclass(frozen=True)
class Slash:
    """A slash command, as a feature contributes it."""

    info: CommandInfo
    # Is given the words after the name. A string is Markdown for the user, and starts no turn.
    # None means that it started one itself. Raises `Refused` to say why it cannot run.
    run: Callable[[str], Awaitable[Expansion | str | None]]
    replaceable: bool = False  # it is built in, but gives way to a user's command of its name
    agent: str = ""  # the other agent whose file it is from


def built_in(name: str, run: Callable[[str], Awaitable[Expansion | str | None]]) -> Slash:
    """Its description and its usage are in the front ends' table, which checks its words."""
    return Slash(CommandInfo(name, ""), run)


def simple_tool(
    name: str,
    description: str,
    arguments: type[A],
    run: Callable[[A, CallContext], Awaitable[ToolOutput]],
    parallel: bool = False,
) -> Tool[A]:
    """A tool that acts only on the conversation, and so needs no approval."""

    async def prepare(given: A, context: CallContext) -> PreparedCall:
        return PreparedCall(Action(tool=name), partial(run, given, context))

    return Tool(name, description, arguments, prepare, parallel=parallel)


class Feature:
    """A component that follows a conversation's life cycle. Its methods are given here in the order
    of that cycle, and each does nothing until it is overridden. Each is called on every feature,
    one after another, in the order of the list in `features/catalog.py`.

    Unless a method says otherwise:

    - It may append to the journal, publish, and start tasks in `services.nursery`.
    - It must not raise. An exception is a bug: it crashes the actor, which is restarted.
    - During a turn, an interrupt may cancel it at any `await`, and the later features are then not
      called. So what must always happen belongs in a plain method, such as `turn_ended`.
    """

    commands_may_wait = False  # whether `commands` may have to wait for a program to start

    # What it contributes. These only answer, and change nothing in the conversation.

    def handlers(self) -> Handlers:
        """Asked once, before `load`. A handler that raises `Refused` fails only its request."""
        return {}

    def tools(self) -> Sequence[Tool[Any]]:
        """Asked after `configure`, and whenever a feature calls `PromptBuilder.reload_tools`."""
        return ()

    def agents(self) -> Sequence[AgentType]:
        """The types of subagent that it adds. Asked along with `tools`."""
        return ()

    async def commands(self) -> Sequence[Slash]:
        """Asked whenever they are listed or one is run. Of two with one name, the first holds."""
        return ()

    async def command_missing(self, name: str) -> Slash | None:
        """No command has this name. A feature may wait here for a slow program, return the command
        that the name stands for, or raise `Refused` to say why it is missing."""
        return None

    async def mentioned(self, name: str) -> Sequence[Upload]:
        """What a mention such as `@server:uri` attaches. Raises `Refused` if it cannot be read."""
        return ()

    # Opening. No message is handled until it is over, and `Refused` fails the open.

    async def load(self) -> None:
        """Called once, when the journal is loaded, to read what the session has saved."""

    def configure(self) -> None:
        """Called after `load`, and again for each new `Setup`, which may come during a turn."""

    async def recover(self) -> None:
        """Called once, to close what a crash left open, or with `services.goes_on` to take it up
        again. It must not ask the model."""

    def refresh(self) -> None:
        """Work out again what depends on the branch or the model. Called at the end of opening,
        and when the settings, the provider or the tip of the branch have changed."""

    def state_changed(self) -> None:
        """Called at the end of opening, and inside each later change of the live state."""

    # A turn.

    async def before_prompt(self) -> None:
        """A message of the user's is about to be accepted. What is appended here precedes it."""

    def prompt_accepted(self, message: UserMessage) -> None:
        """The message is in the inbox. Changes made here are committed with it."""

    def retried(self, *, was_idle: bool) -> None:
        """Work that was cut off goes on after all, though `recover` has closed it. `was_idle` means
        that no turn ran then, and the model was waiting for a job."""

    def turn_started(self) -> None:
        """Changes made here are on the disk before anything else happens in the turn."""

    async def before_turn(self) -> None:
        """What began the turn is saved, and the model has not yet answered. If a crash comes before
        it does, this is called again for the same turn."""

    async def before_resume(self) -> None:
        """Called in place of `before_turn` when a saved turn goes on from a later step."""

    async def answer_instead(self) -> AssistantMessage | Halt | None:
        """Do the whole turn in the model's place, and return how it ends. An answer must be
        appended. It is called again when the turn goes on after a crash."""
        return None

    async def before_step(self) -> None:
        """The model is about to be asked for its next step, and reads what is appended here."""

    async def before_compaction(self, trigger: Trigger, hint: str) -> None:
        """Also called between turns. Raises `Refused` to block the compaction."""

    def compacted(self) -> None:
        """A summary has replaced entries, perhaps its reminders too, and a request follows."""

    async def after_compaction(self, record: Compaction) -> None:
        """Also called between turns, for each compaction that succeeded."""

    async def before_request(self) -> None:
        """Called before each attempt at any request, also between turns. Raises `ModelError` to
        hold the request back. It appends nothing."""

    async def answered(self, answer: AssistantMessage) -> None:
        """The answer is appended, and none of its calls has run."""

    def after_tools(self) -> None:
        """Every call of the answer has its result, so reminders may be appended again."""

    async def before_end(self) -> Halt | Literal["go_on"] | None:
        """The model has answered without a call. With "go_on" it is asked again, and reads what was
        appended or is in the inbox. With a `Halt` the turn fails. Either skips later features."""
        return None

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        """The agent loop has returned. A cancellation here does not change how the turn ended."""

    def turn_interrupted(self, halt: Halt) -> None:
        """Called in place of `after_turn` when the turn was cancelled. It appends nothing."""

    def turn_ended(self) -> None:
        """Always called, with the lock still held. The turn's last entries are appended."""

    # One tool call. Calls that only read run side by side. Nothing that the model reads may be
    # appended here. Until the call has run, an exception fails the call and not the actor.

    def tool_environment(self, environment: dict[str, str]) -> dict[str, str]:
        """The environment for the programs that tools run themselves, such as `rg`."""
        return environment

    async def before_tool(self, call: ToolCall, action: Action) -> str | None:
        """Why the call must not run, if it must not. The call is saved, and not yet approved."""
        return None

    def refusal(self, action: Action) -> str | None:
        """Why no mode, rule or card may allow this. Also asked about a subagent's actions."""
        return None

    async def before_write(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        """A file tool makes these changes once every feature has returned."""

    async def after_tool(self, call: ToolCall, action: Action, result: ToolResult) -> None:
        """The call ran, well or badly, and its result is appended."""

    # Going back.

    async def before_move(self, abandoned: Sequence[str]) -> None:
        """A move is about to go back over the start of the jobs with these ids. They must have
        ended when this returns, so that the move takes back all that they did."""

    # Closing. Neither is called after a crash, so `recover` must be able to do without them.

    async def stop(self, why: str) -> None:
        """Called once, when no turn runs or can start. What it appends is still saved."""

    async def stopped(self, why: str) -> None:
        """All is saved, and the process may be ended at any moment. It may be called again."""
