"""/pin: messages that are sent word for word, whatever is summarised."""

from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import ListCompactions, Pin, SetPin, Unpin
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import one_line
from reprise.actors.transcripts.compactions import describe_record
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.transcript.render import RenderOptions, marked
from reprise.ui.terminal.widgets.search_list import ListItem


async def pin(screen: Screen, words: str) -> None:
    pinned = {one.entry for one in (await screen.call(ListCompactions())).pins}
    items = [
        ListItem(
            entry.id,
            f"{'›' if isinstance(entry.body, UserMessage) else ' '} {text}",
            note="pinned" if entry.id in pinned else "",
        )
        for entry in reversed(await screen.branch())
        if isinstance(entry.body, UserMessage | AssistantMessage)
        and (text := one_line(entry.body.text, 400))
    ]
    if not items:
        raise Refused("missing", "There is no message to pin yet")
    items.sort(key=lambda item: item.key not in pinned)
    title = "Pin a message, so that it is always sent"
    chosen = await screen.overlays.choose(title, items, query=words, choose_hint="pin or unpin")
    if chosen is not None:
        await screen.call(SetPin(entry=chosen.key, pinned=chosen.key not in pinned))


def _rows(change: Pin | Unpin, options: RenderOptions) -> list[Row]:
    return marked(("dim", "◇"), [("dim", describe_record(change))], options.width)


ROWS = dict.fromkeys((Pin, Unpin), _rows)
COMMANDS = [
    SlashCommand("pin", "Pin or unpin a message: it outlasts summaries", pin, usage="[words]")
]
