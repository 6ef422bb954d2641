"""Moving about in the transcript, and taking things out of it."""

import re
from collections.abc import Awaitable, Callable

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.find_bar import show_find
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.viewport import RowPosition

_FENCED = re.compile(r"^( *)(`{3,}|~{3,})[^\n]*\n(.*?)\n *\2[`~]* *$", re.MULTILINE | re.DOTALL)


def _leaf(direction: int) -> Callable[[Screen], Awaitable[None]]:
    async def scroll(screen: Screen) -> None:
        viewport = screen.conversations.current.viewport
        viewport.scroll(direction * max(1, viewport.height - 2))

    return scroll


async def to_start(screen: Screen) -> None:
    conversation, asked_at = screen.conversations.current, screen.keys_pressed
    while conversation.log.older is not None and screen.keys_pressed == asked_at:
        screen.flash("Reading back to the start; any key stops")
        await conversation.read_older(1000)
    conversation.viewport.top = RowPosition(conversation.log.first, 0)


async def to_end(screen: Screen) -> None:
    screen.conversations.current.viewport.top = None


async def unfold(screen: Screen) -> None:
    screen.pane.unfolded = not screen.pane.unfolded
    screen.flash(f"Calls are {'unfolded' if screen.pane.unfolded else 'folded'}")


async def show_thinking(screen: Screen) -> None:
    screen.pane.thinking = not screen.pane.thinking
    screen.flash(f"Thinking is {'shown' if screen.pane.thinking else 'folded'}")


async def repaint(screen: Screen) -> None:
    screen.terminal.repaint()


def last_code_block(markdown: str) -> str | None:
    if not (blocks := _FENCED.findall(markdown)):
        return None
    margin, _, code = blocks[-1]
    return "\n".join(line.removeprefix(margin) for line in code.split("\n"))


async def copy(screen: Screen, what: str) -> None:
    if what not in ("", "code"):
        raise Refused("invalid", "Use /copy for the last answer, or /copy code for its last block.")
    answer = screen.conversations.current.log.last_answer
    text = last_code_block(answer) if what else answer
    if not text:
        raise Refused("missing", "The last answer has no code." if answer else "No answer yet.")
    await screen.copy(text)


KEYS = [
    Key("page up", "Scroll up", _leaf(-1)),
    Key("page down", "Scroll down", _leaf(1)),
    Key("ctrl home", "Scroll to the start", to_start, lambda screen: screen.box.is_empty),
    Key("ctrl end", "Scroll to the end", to_end, lambda screen: screen.box.is_empty),
    Key("ctrl o", "Unfold or fold calls and long messages", unfold),
    Key("ctrl t", "Show or fold the thinking", show_thinking),
    Key("ctrl s", "Search this conversation", show_find),
    Key("ctrl l", "Redraw the screen", repaint, everywhere=True),
]
