"""Line mode: each line of input is a message, and each answer is printed when it is complete."""

import re
import sys
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.conversation import Prompt, RunShell
from reprise.actors.protocol.knowledge import ListSlashCommands, SaveNotes
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import inert
from reprise.ui.common.mentions import attachments
from reprise.ui.common.output import say
from reprise.ui.headless import piped, slashes
from reprise.ui.headless.cards import ask
from reprise.ui.headless.follower import Follower

_OWN = (
    ("@file", "Attach a file"),
    ("!command", "Run it; !! keeps its output from the model"),
    ("/compact [hint]", "Replace the history with a summary"),
    ("/exit", "Leave"),
)


async def run_lines(
    message: str, files: tuple[str, ...], follower: Follower, may_take_notes: bool = True
) -> int:
    lines, typed = piped.lines(), sys.stdin.isatty()
    line: str | None = message
    while line is not None and line.strip() not in ("/exit", "/quit"):
        if line.strip():
            # What is piped in may be anyone's text, so it never runs a command or attaches a file.
            await (_obey if typed else _send)(follower, line, files)
            await follower.until(lambda: not follower.state.running)
            files = ()
        if typed:
            print("> ", end="", file=sys.stderr, flush=True)
        line = await follower.meanwhile(lambda: anext(lines, None))
    if typed and follower.ended and may_take_notes:
        await _save_notes(follower)
    return follower.exit_status(may_interrupt=typed)


async def _send(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    await follower.run_turn(Prompt(text=line, files=files), partial(ask, follower))


async def _obey(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    word, _, rest = line.strip().partition(" ")
    try:
        if line.startswith("!"):
            shell = RunShell(command=line.lstrip("!"), shared=not line.startswith("!!"))
            await follower.meanwhile(partial(follower.client.call, shell, follower.session))
        elif word == "/compact":
            say(await follower.compact(rest))
        elif word == "/help":
            print(await _help(follower), file=sys.stderr)
        else:
            folder = Path(follower.client.views[follower.session].info.folder)
            await _run_or_send(follower, line, (*files, *attachments(line, folder)))
    except Refused as refusal:
        if refusal.code not in ("invalid", "unwritable", "busy"):
            raise
        say(refusal.text)


async def _run_or_send(follower: Follower, line: str, files: tuple[str, ...]) -> None:
    word, before = line.split()[0], len(follower.ended)
    if ran := await slashes.attempt(follower, slashes.as_command(line.strip(), "", files)):
        if ran.prompted:
            await follower.finish_turn(before, partial(ask, follower))
        else:
            print(inert(slashes.plainly(ran.text)), file=sys.stderr)
    elif re.fullmatch(r"/[a-z]+", word) and not await trio.Path(word).exists():
        say(f"{word} needs the full screen; /help lists what there is here")
    else:
        await _send(follower, line, files)


async def _help(follower: Follower) -> str:
    listed = await follower.meanwhile(
        partial(follower.client.call, ListSlashCommands(), follower.session)
    )
    rows = [*_OWN, *((f"/{one.name} {one.usage}", one.description) for one in listed.commands)]
    return inert("\n".join(f"{typed:<24} {about}" for typed, about in rows))


async def _save_notes(follower: Follower) -> None:
    try:
        saved = await follower.meanwhile(
            partial(follower.client.call, SaveNotes(), follower.session)
        )
    except Refused as refusal:
        say(f"no notes were saved: {refusal.text}")
    else:
        for note in saved.notes:
            say(f"noted: {note}")
