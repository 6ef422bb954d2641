"""Why a slash command cannot run in a front end, and what does the same there."""

import difflib
import os
from collections.abc import Iterable

from reprise.actors.protocol.slash_commands import RESERVED, split_command
from reprise.actors.text.cleaning import one_line

COMPACT = ("compact", "condense", "summarize")

_IN_THE_SHELL = {
    "undo": "reprise sessions undo {id}",
    "redo": "reprise sessions redo {id}",
    "rewind restore checkpoints tree": "reprise sessions rewind {id}",
    "compact condense summarize": "reprise sessions compact {id}",
    "name rename": "reprise sessions rename {id} TITLE",
    "tag": "reprise sessions tag {id} TAG",
    "export": "reprise sessions export {id} FILE",
    "share": "reprise sessions export {id} --html",
    "import": "reprise sessions import FILE",
    "session usage cost": "reprise sessions show {id}",
    "recall find": "reprise sessions search WORDS",
    "resume sessions history open": "reprise --session ID",
    "continue": "reprise --continue",
    "new clear": "reprise --name TITLE",
    "fork clone": "reprise --fork {id}",
    "model": "reprise --model MODEL",
    "thinking": "reprise --thinking LEVEL",
    "plan": "reprise --permissions read-only",
    "approvals permissions": "reprise --permissions MODE",
    "sandbox": "reprise --sandbox",
    "detach": "reprise --detach MESSAGE",
    "jobs tasks": "reprise ps",
    "trust": "reprise trust",
    "web": "reprise web",
    "help": "reprise --help",
}


def begins_with_path(line: str) -> bool:
    """Whether a line such as "/tmp is full" is a message, given that no command has its name."""
    name, _ = split_command(line) or ("", "")
    return name not in RESERVED and os.path.exists(line.split()[0])


def not_available(name: str, session: str | None, offered: Iterable[str] = ()) -> str:
    """`session` is None if it is not saved. `offered` names the commands that do run here."""
    if name not in RESERVED:
        near = difflib.get_close_matches(name, [*offered, *sorted(RESERVED)], n=1, cutoff=0.75)
        advice = f"did you mean /{near[0]}? " if near else ""
        escape = "To send the line as a message, begin it with a space"
        return f"there is no command /{one_line(name, 80)}{': ' if near else '. '}{advice}{escape}"
    shell = next((line for names, line in _IN_THE_SHELL.items() if name in names.split()), None)
    advice = f"; from the shell, use `{shell.format(id=session or 'ID')}`" if shell else ""
    return f"/{name} needs the full screen{advice}"
