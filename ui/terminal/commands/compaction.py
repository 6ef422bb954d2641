"""/compact, and /compaction: reading, editing and taking back what it wrote."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

import urwid

from reprise.actors.protocol.context import (
    Compact,
    Compaction,
    CompactionHalt,
    Compactions,
    CompactionUndo,
    EditSummary,
    ListCompactions,
    OpenBeforeCompaction,
    SavedCompaction,
    UndoCompaction,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import inert
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT, describe_record
from reprise.ui.terminal.editor import external
from reprise.ui.terminal.rows import Row, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.switch import switch_of
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.transcript.markdown import render_markdown
from reprise.ui.terminal.transcript.render import RenderOptions, marked
from reprise.ui.terminal.widgets.page import Page
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

_FORM = "Task:\n\nDone:\n\nFacts:\n\nNext:"


async def compact(screen: Screen, hint: str) -> None:
    if not await switch_of(screen).ensure():
        return
    if (await screen.call(Compact(hint=hint))).record is None:
        screen.flash(NOTHING_TO_COMPACT)


async def on_start(screen: Screen) -> None:
    options = screen.startup.options  # the list of sessions sees to its own choice
    if options.summarized and options.how != "pick" and screen.view.tip is not None:
        screen.spawn(compact, screen, "")


async def compaction(screen: Screen, words: str) -> None:
    if words not in _ACTIONS:
        raise Refused("usage", "/compaction takes edit, undo, history or write, or nothing")
    found = await screen.call(ListCompactions())
    if words != "write" and not found.newest_first:
        raise Refused("missing", "Nothing has been compacted on this branch; /compact does it now")
    await _ACTIONS[words](screen, found)


async def _show(screen: Screen, found: Compactions) -> None:
    def rows(width: int) -> list[Row]:
        lines = inert(found.sent).expandtabs(4).split("\n")
        inked = (("dim" if line.startswith("<") else "", line) for line in lines)
        return [row for span in inked for row in wrap([span], width) or [[]]]

    def build(done: Callable[[str | None], None]) -> urwid.Widget:
        title: Row = [("bold", "What the model reads in place of the earlier messages")]
        page = Page(title, rows, hint="e edit · u undo · h history · esc goes back")
        page.actions.update({name[0]: partial(done, name) for name in ("edit", "undo", "history")})
        return page

    if chosen := await screen.overlays.show(build, rows=None):
        await _ACTIONS[chosen](screen, found)


async def _edit(screen: Screen, found: Compactions) -> None:
    saved = found.newest_first[0]

    async def save(text: str) -> None:
        await screen.call(EditSummary(compaction=saved.entry, summary=text))

    await _in_editor(screen, saved.record.summary, save)


async def _write(screen: Screen, found: Compactions) -> None:
    async def save(text: str) -> None:
        if not text.strip():
            raise Refused("invalid", "a summary cannot be empty")
        record = (await screen.call(Compact(summary=text))).record
        if not isinstance(record, Compaction):
            raise Refused("invalid", record.reason if record else NOTHING_TO_COMPACT)

    so_far = found.newest_first[0].record.summary if found.newest_first else _FORM
    await _in_editor(screen, so_far, save)


async def _in_editor(screen: Screen, start: str, save: Callable[[str], Awaitable[None]]) -> None:
    """If the text is refused, the user may go back to it, so that their work is not lost."""
    if screen.view.state.running:
        raise Refused("invalid", "The summary cannot be changed while a turn is running")
    text = start
    while True:
        text = await external.edit(text, screen.terminal.suspended)
        if text.strip() == start:
            screen.flash("The summary is unchanged")
            return
        try:
            await save(text)
            return
        except Refused as refusal:
            if not await screen.overlays.confirm("Not saved", refusal.text, yes="edit it again"):
                return


async def _undo(screen: Screen, _: Compactions) -> None:
    await screen.call(UndoCompaction())


async def _history(screen: Screen, found: Compactions) -> None:
    items = [
        ListItem(one, time.strftime("%b %d %H:%M", time.localtime(one.at)), one.record.summary)
        for one in found.newest_first
    ]

    def build(done: Callable[[tuple[SavedCompaction, bool] | None], None]) -> urwid.Widget:
        return SearchList(
            "Open the history from before a compaction",
            items,
            on_choose=lambda item: done((item.key, False)),
            on_close=lambda: done(None),
            actions={"tab": ("in this session", lambda item: done((item.key, True)))},
            choose_hint="as a new session",
        )

    if chosen := await screen.overlays.show(build, rows=list_height(len(items))):
        saved, in_place = chosen
        if in_place:
            await screen.call(OpenBeforeCompaction(compaction=saved.entry))
            screen.notice("This is the history before that compaction. /tree leads back.")
        else:
            await screen.conversations.open("fork", screen.view.info.id, fork_tip=saved.before)


_ACTIONS: dict[str, Callable[[Screen, Compactions], Awaitable[None]]] = {
    "": _show,
    "edit": _edit,
    "undo": _undo,
    "history": _history,
    "write": _write,
}


def _rows(
    record: Compaction | CompactionHalt | CompactionUndo, options: RenderOptions
) -> list[Row]:
    failed = isinstance(record, CompactionHalt) and record.outcome == "failed"
    style, line = "error" if failed else "dim", inert(describe_record(record))
    if not isinstance(record, Compaction):
        return marked((style, "◇"), [(style, line)], options.width)
    rows = marked(("accent", "◆"), [(style, f"{line} · /compaction shows it")], options.width)
    if options.unfolded:
        rows += indented(render_markdown(record.summary, max(1, options.width - 2)))
    return rows


ROWS = dict.fromkeys((Compaction, CompactionHalt, CompactionUndo), _rows)
COMMANDS = [
    SlashCommand(
        "compact",
        "Replace older messages with a summary, to make room",
        compact,
        aliases=("condense", "summarize"),
        usage="[hint]",
    ),
    SlashCommand(
        "compaction",
        "Read or edit that summary, take it back, or open the history before it",
        compaction,
        usage="[edit|undo|history|write]",
    ),
]
