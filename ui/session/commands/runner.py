"""Finding the handler of a slash command, and running it."""

import difflib
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.slash_commands import (
    CommandInfo,
    ListSlashCommands,
    RunSlashCommand,
    split_command,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.commands.results import (
    ChoiceList,
    Confirmation,
    FlagNeeded,
    MarkdownResult,
    MessageResult,
    Output,
    Pairs,
    Result,
    TableResult,
    TextResult,
)
from reprise.ui.session.commands.table import (
    BY_NAME,
    COMMANDS,
    CONVERSATION,
    FRONT_END,
    CommandSpec,
)

if TYPE_CHECKING:
    from reprise.ui.session.session import Session

# It is given the checked words after the name, and raises `Refused` to say why it cannot run.
Handler = Callable[["Session", str], Awaitable[Result]]


class UnknownCommand(Refused):
    """The line names no command that this front end has."""


@dataclass(frozen=True)
class CommandRunner:
    """The slash commands of one front end, other than the full screen.

    A line that has the form of a command is run or refused, and never passed off as a message.
    Give it only what the user typed, and no piped or pasted text.
    """

    # They replace the table's handlers, or supply those that it leaves to the front end.
    handlers: Mapping[str, Handler] = field(default_factory=dict)
    can_switch: bool = True  # whether the user can go on in a session that a command opens
    keys: Pairs = ()  # what /help lists after the commands
    sends_paths: bool = True  # whether a line such as "/tmp is full" is sent as a message

    def has(self, spec: CommandSpec) -> bool:
        if spec.name == "new":
            return self.can_switch
        return spec.handler != FRONT_END or spec.name in ("help", *self.handlers)

    async def listed(self, session: "Session") -> list[CommandInfo]:
        return with_built_in(await user_commands(session), [*filter(self.has, COMMANDS)])

    async def run(
        self, session: "Session", request: RunSlashCommand, agreed: str | bool = False
    ) -> Output | Confirmation | None:
        """Returns None if the line became a message to the model.

        A confirmation is accepted at once if `agreed` is true, or is its digest.
        """
        if (spec := BY_NAME.get(request.name)) and not self.has(spec):
            advice = f"; from the shell, use `{spec.in_shell}`" if spec.in_shell else ""
            why = "needs the full screen" if spec.handler == FRONT_END else "does not work here"
            raise UnknownCommand("usage", f"/{request.name} {why}{advice}")
        spec, request = resolve(request)
        if spec is None or spec.handler == CONVERSATION:
            return await self._run_in_conversation(session, request)
        handler = {"help": self._help, **self.handlers}.get(spec.name) or handler_of(spec)
        result = await handler(session, request.words)
        if isinstance(result, Confirmation):
            if result.obstacle:
                raise FlagNeeded(result.obstacle, "--force")
            return await result.accept() if agreed in (True, result.digest) else result
        match result:
            case MessageResult(text=text):
                await session.call(as_prompt(request, text))
                return None
            case ChoiceList(query=query) if query and not result.narrowed():
                raise Refused("missing", f"nothing in the list has “{one_line(query, 80)}”")
            case TextResult(opened=copy) if copy and not (copy.view.tip or self.can_switch):
                await copy.leave()
                raise Refused("invalid", "the copy would have no message, so it cannot be saved")
        return result

    async def _run_in_conversation(
        self, session: "Session", request: RunSlashCommand
    ) -> MarkdownResult | None:
        try:
            ran = await session.call(request)
            return None if ran.prompted else MarkdownResult(ran.text)
        except Refused as refusal:
            if refusal.code != "missing":
                raise
        if self.sends_paths and begins_with_path(request.line):
            await session.call(as_prompt(request, request.line))
            return None
        raise unknown(request.name, await user_commands(session))

    async def _help(self, session: "Session", _words: str) -> Result:
        return TableResult("Commands", [*help_pairs(await self.listed(session)), *self.keys])


def handler_of(spec: CommandSpec) -> Handler:
    module, _, function = spec.handler.partition(".")
    handler: Handler = getattr(import_module(f"{__package__}.{module}"), function)
    return handler


def resolve(request: RunSlashCommand) -> tuple[CommandSpec | None, RunSlashCommand]:
    """The row of the table, if there is one, and the request with its words checked. Raises
    `Refused` for anything in the request that the command would ignore."""
    if (spec := BY_NAME.get(request.name)) is None:
        return None, request
    takes_files = spec.attaches or (spec.handler == CONVERSATION and spec.needs_model)
    if request.piped and not takes_files:
        raise Refused("usage", f"/{spec.name} takes no piped input")
    if (request.uploads and not takes_files) or (request.files and not spec.may_prompt):
        raise Refused("invalid", f"/{spec.name} takes no attachments; leave out the @")
    line = f"/{request.name} {spec.checked(request.words)}".rstrip()
    return spec, request.model_copy(update={"line": line})


def as_prompt(request: RunSlashCommand, text: str) -> Prompt:
    return Prompt(
        text=text,
        piped=request.piped,
        files=request.files,
        uploads=request.uploads,
        steer=request.steer,
        id=request.id,
    )


def begins_with_path(line: str) -> bool:
    """Whether a line such as "/tmp is full" is a message, given that no command has its name."""
    name, _ = split_command(line) or ("", "")
    return name not in BY_NAME and os.path.exists(line.split()[0])


async def user_commands(session: "Session") -> Sequence[CommandInfo]:
    """Those from Markdown files, skills and plugins, as they are now."""
    with suppress(Refused):  # a session that is held elsewhere cannot say
        listed = await session.call(ListSlashCommands(reserved=tuple(BY_NAME)))
        return [one for one in listed.commands if one.source]
    return ()


def with_built_in(
    others: Sequence[CommandInfo], specs: Sequence[CommandSpec] = COMMANDS
) -> list[CommandInfo]:
    taken = {one.name for one in others}
    kept = (one for one in specs if one.name not in taken)
    built_in = (CommandInfo(one.name, one.description, one.usage) for one in kept)
    return sorted([*built_in, *others], key=lambda one: one.name)


def help_pairs(commands: Sequence[CommandInfo]) -> Pairs:
    pairs = []
    for one in commands:
        aliases = BY_NAME[one.name].aliases.split() if one.name in BY_NAME else ()
        also = f" (also /{', /'.join(aliases)})" if aliases else ""
        pairs.append((one_line(f"/{one.name} {one.usage}", 200).rstrip(), one.description + also))
    return pairs


def unknown(name: str, others: Sequence[CommandInfo]) -> UnknownCommand:
    names = [*BY_NAME, *(one.name for one in with_built_in(others))]
    near = difflib.get_close_matches(name[:100], names, n=1, cutoff=0.75)
    advice = f": did you mean /{near[0]}?" if near else ": /help lists them."
    escape = "To send the line as a message, begin it with a space"
    return UnknownCommand("usage", f"there is no command /{one_line(name, 80)}{advice} {escape}")
