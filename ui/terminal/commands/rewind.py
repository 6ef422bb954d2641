"""/undo, /redo, /rewind, /tree, /fork, /clone and /diff."""

from collections.abc import Awaitable, Callable
from importlib import import_module

from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand


def _later(module: str, name: str) -> Callable[[Screen, str], Awaitable[None]]:
    """The handlers are imported when one is first used, which keeps them out of the start."""

    async def handle(screen: Screen, words: str) -> None:
        await getattr(import_module(f"reprise.ui.terminal.rewind.{module}"), name)(screen, words)

    return handle


COMMANDS = [
    SlashCommand("undo", "Take back the last turn, with its files", _later("going", "undo")),
    SlashCommand("redo", "Take back the last undo or rewind", _later("going", "redo")),
    SlashCommand(
        "rewind",
        "Go back to before a message: files, conversation or both",
        _later("going", "rewind"),
        aliases=("restore", "checkpoints"),
        usage="[words]",
    ),
    SlashCommand(
        "tree", "Go to any message, on any branch", _later("going", "show_tree"), usage="[words]"
    ),
    SlashCommand(
        "fork",
        "Start a new session from before a message",
        _later("copying", "fork"),
        usage="[--worktree] [words]",
    ),
    SlashCommand(
        "clone",
        "Go on in a copy of this branch",
        _later("copying", "clone"),
        usage="[--worktree] [title]",
    ),
    SlashCommand(
        "diff",
        "Show what the session or a turn changed",
        _later("changes", "diff"),
        usage="[turn|N]",
    ),
]
