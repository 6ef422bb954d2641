"""/help, and keeping the list of the user's own commands fresh for it and for completion."""

from reprise.ui.session.commands.runner import help_pairs, with_built_in
from reprise.ui.terminal.bindings import Bindings
from reprise.ui.terminal.canvas import Pairs, key_label, pair_rows
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.screen import Screen

# These belong to the input box and the mouse, which the table of keys does not reach.
TYPING: Pairs = (
    ("enter", "Send; during a turn, steer it after the current step"),
    ("ctrl+q, tab", "Queue the message as a turn of its own"),
    ("ctrl+j, alt+enter", "A new line"),
    ("↑ ↓, ctrl+r", "Walk through earlier messages, or search them"),
    ("↓", "In an empty box, select a running subagent or job"),
    ("ctrl+a e k u w y", "Edit as in a shell, and so do alt+b f d; ctrl+_ undoes"),
    ("ctrl+g", "Edit the draft in $EDITOR"),
    ("@file", "Attach a file or an image"),
    ("!command", "Run it, and share its output with the model"),
    ("!!command", "Run it, and keep its output from the model"),
    ("mouse", "The wheel scrolls, a click unfolds a call or opens a record, a drag copies"),
)


def key_pairs(bindings: Bindings) -> Pairs:
    return [*TYPING, *sorted((key_label(key.key), key.help) for key in bindings.keys.values())]


async def help_page(screen: Screen, _words: str) -> None:
    def rows(width: int) -> list[Row]:
        commands = pair_rows(help_pairs(with_built_in(screen.user_commands)), width, "accent")
        keys = pair_rows(key_pairs(screen.bindings), width, "accent")
        return [[("bold", "Keys")], *keys, [], [("bold", "Commands")], *commands]

    await screen.review_commands()
    await screen.overlays.page("Help", rows)


def on_key(screen: Screen) -> None:
    if screen.box.is_empty:
        screen.spawn(_after_first_key, screen)


async def _after_first_key(screen: Screen) -> None:
    if screen.box.text.startswith("/"):
        await screen.review_commands()
