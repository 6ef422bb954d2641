"""Slash commands in print mode and line mode."""

import sys
from dataclasses import replace
from functools import partial

from reprise.actors.protocol.slash_commands import RunSlashCommand, split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.ui.headless.cards import read_answer
from reprise.ui.headless.follower import Follower
from reprise.ui.session.commands.results import Confirmation, TextResult, as_text
from reprise.ui.session.commands.runner import CommandRunner, user_commands
from reprise.ui.session.commands.table import BY_NAME

_PRINT = CommandRunner(can_switch=False)
_LINE = CommandRunner(
    keys=(
        ("/exit", "Leave"),
        ("@file", "Attach a file"),
        ("!command", "Run it; !! keeps its output from the model"),
    )
)


def as_command(typed: str, piped: str, files: tuple[str, ...]) -> RunSlashCommand | None:
    """Only what the user typed can be one. What is piped in may be anyone's text."""
    return RunSlashCommand(line=typed, piped=piped, files=files) if split_command(typed) else None


async def run(follower: Follower, request: RunSlashCommand, *, in_line_mode: bool) -> str | None:
    """Returns what the command has to say, or None if it became a message to the model."""
    session, can_ask = follower.session, in_line_mode and sys.stdin.isatty()
    spec = BY_NAME.get(request.name)
    is_kept = in_line_mode or session.view.tip or request.words.startswith("revoke ")
    if spec and spec.only_sets and request.words and not is_kept:
        text = f"/{request.name} would change a session that is never saved; add -c or --session ID"
        raise Refused("usage", text)
    agreed = not can_ask and session.view.state.mode == "auto"
    runner = _LINE if in_line_mode else _PRINT
    result = await follower.meanwhile(partial(runner.run, session, request, agreed))
    if isinstance(result, Confirmation):
        print(inert(as_text(result)), file=sys.stderr)
        if not can_ask:
            raise Refused("invalid", "nothing was changed: there is nobody to ask, so add --yolo")
        answer = await follower.meanwhile(partial(read_answer, "Go ahead? [y/N] "))
        if answer.lower() not in ("y", "yes"):
            raise Refused("invalid", "nothing was changed")
        result = await follower.meanwhile(result.accept)
    if isinstance(result, TextResult) and result.is_partial:
        follower.has_partial_command = True
    if isinstance(result, TextResult) and result.opened:
        await follower.follow(result.opened)
        await session.leave()
        result = replace(result, text=f"{result.text}\n{result.opened.id}")
    return None if result is None else as_text(result)


async def refuse_if_command(follower: Follower, piped_line: str) -> None:
    """Piped text may not run a command, and to send one would pretend that it had run."""
    name, _ = split_command(piped_line) or ("", "")
    if name and name not in BY_NAME:
        others = await follower.meanwhile(partial(user_commands, follower.session))
        if not any(one.name == name for one in others):
            name = ""
    if name:
        raise Refused("usage", f"a piped line cannot run /{name}; use `reprise -p /{name}`")


async def compact(follower: Follower, hint: str) -> str:
    request = RunSlashCommand(line=f"/compact -- {hint}")
    return await run(follower, request, in_line_mode=False) or ""
