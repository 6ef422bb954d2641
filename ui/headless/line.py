"""Line mode: each line of input is a message, and each answer is printed when it is complete."""

import sys
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.conversation import Prompt, RunShell
from reprise.actors.protocol.slash_commands import SaveNotes
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.ui.headless import piped, slash_commands
from reprise.ui.headless.cards import ask, read_answer
from reprise.ui.headless.follower import Follower
from reprise.ui.output import say
from reprise.ui.session.commands.table import BY_NAME
from reprise.ui.session.input import (
    MessageInput,
    ShellInput,
    confirmed_files,
    mentioned_files,
    parse_input,
)

_EXITS = [f"/{name}" for name, spec in BY_NAME.items() if spec.name == "exit"]


class _Pastes:
    """Tells pasted lines from typed ones on a terminal that does not mark them.

    Lines that arrive together are a paste, unless the first is a command: then they are a list of
    commands, typed ahead or sent by a program.
    """

    def __init__(self) -> None:
        self._is_paste = False
        self._more_follows = False

    async def includes(self, line: str) -> bool:
        """Call it once for each line, as soon as that is read."""
        is_first, self._more_follows = not self._more_follows, await piped.more_follows()
        if is_first:
            is_command = not isinstance(parse_input(line), MessageInput)
            self._is_paste = self._more_follows and not is_command
        return self._is_paste


async def run_lines(
    message: str, files: tuple[str, ...], follower: Follower, is_saved: bool = True
) -> int:
    lines, typed, pastes = piped.lines(), sys.stdin.isatty(), _Pastes()
    if message.strip() in _EXITS:
        return follower.exit_status()
    if message.strip():
        await _run_or_send(follower, message, files)
        files = ()
    while True:
        if typed:
            await _await_typing(follower)
        else:
            await follower.until(lambda: not follower.state.running)
        line = await follower.meanwhile(partial(anext, lines, None))
        is_pasted = typed and await follower.meanwhile(partial(pastes.includes, line or ""))
        if line is None or line.strip() in _EXITS:
            if not typed or await _may_leave(follower, is_saved):
                break
            lines = piped.lines()
        elif line.strip():
            await (_send_pasted if is_pasted else _obey if typed else _send_piped)(
                follower, line, files
            )
            files = ()
    if typed and follower.ended and is_saved and not follower.session.client.is_detached:
        await _save_notes(follower)
    return follower.exit_status(may_interrupt=typed)


async def _await_typing(follower: Follower) -> None:
    """Show the prompt until a line is typed. A job may raise a card meanwhile."""
    typed: list[None] = []

    async def watch() -> None:
        await trio.lowlevel.wait_readable(0)
        follower.events.then(lambda: typed.append(None))

    while not typed:
        await follower.until(lambda: not follower.state.running or bool(follower.state.cards))
        if follower.state.cards:
            await ask(follower, follower.state.cards[0])
            continue
        print("> ", end="", file=sys.stderr, flush=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            await follower.until(lambda: bool(typed or follower.state.cards))
            nursery.cancel_scope.cancel()


async def _may_leave(follower: Follower, may_detach: bool) -> bool:
    running = [job.id for job in follower.state.jobs if job.state == "running"]
    if not running:
        return True
    choices = f"[s]top{', [d]etach' if may_detach else ''}, or enter to stay"
    question = f"Still running: {', '.join(running)}. {choices}: "
    answer = await follower.meanwhile(partial(read_answer, question, at_end="stop"))
    if may_detach and answer.lower() in ("d", "detach"):
        await follower.detach()
    return follower.session.client.is_detached or answer.lower() in ("s", "stop")


async def _send_piped(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    """What is piped in may be anyone's text, so it never runs a command or attaches a file."""
    await slash_commands.refuse_if_command(follower, line)
    await follower.run_turn(Prompt(text="", piped=line, files=files))


async def _send_pasted(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    if line.startswith(("!", "/")):
        say("this line came together with others, like a paste, so it is sent as text")
    await follower.run_turn(Prompt(text=line, files=files), partial(ask, follower))


async def _obey(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    try:
        typed = parse_input(line, _folder(follower))
        if isinstance(typed, ShellInput):
            await follower.call(RunShell(command=typed.command, shared=typed.shared))
        else:
            await _run_or_send(follower, line, (*files, *mentioned_files(typed.mentions)))
    except Refused as refusal:
        if refusal.code not in ("invalid", "usage", "missing", "unwritable", "busy"):
            raise
        say(refusal.text)


async def _run_or_send(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    if sys.stdin.isatty():
        files = await confirmed_files(files, _folder(follower), partial(_may_send, follower))
    before = len(follower.ended)
    if (command := slash_commands.as_command(line, "", files)) is None:
        await follower.run_turn(Prompt(text=line, files=files), partial(ask, follower))
    elif (said := await slash_commands.run(follower, command, in_line_mode=True)) is None:
        await follower.finish_turn(before, partial(ask, follower))
    else:
        print(inert(said), file=sys.stderr)


async def _may_send(follower: Follower, warning: str) -> bool:
    answer = await follower.meanwhile(partial(read_answer, f"{warning} Send it? [y/N] "))
    return answer.lower() in ("y", "yes")


def _folder(follower: Follower) -> Path:
    return Path(follower.session.view.info.folder)


async def _save_notes(follower: Follower) -> None:
    try:
        saved = await follower.call(SaveNotes())
    except Refused as refusal:
        say(f"no notes were saved: {refusal.text}")
    else:
        for note in saved.notes:
            say(f"noted: {note}")
