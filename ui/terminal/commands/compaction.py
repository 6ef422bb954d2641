"""/compaction with a page and an editor, and the rows of compactions and pins."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import get_args

import urwid

from reprise.actors.protocol.context import (
    Compact,
    Compaction,
    CompactionHalt,
    Compactions,
    ContextBody,
    EditSummary,
    OpenBeforeCompaction,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT, describe_record
from reprise.ui.session.commands.context import history_choices, read_compactions
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.editor import external
from reprise.ui.terminal.rows import Row, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.markdown import render_markdown
from reprise.ui.terminal.transcript.render import Renderers, RenderOptions, marked
from reprise.ui.terminal.widgets.page import Page
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

_FORM = "Task:\n\nDone:\n\nFacts:\n\nNext:"


async def compaction(screen: Screen, words: str) -> Result | None:
    if words not in _ACTIONS:
        return await screen.run_shared("compaction", words)
    await _ACTIONS[words](screen, await read_compactions(screen.session, words))
    return None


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
        await screen.run(f"/compaction {chosen}")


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


async def _history(screen: Screen, found: Compactions) -> None:
    listed = history_choices(found)
    items = [ListItem(index, one.label, one.detail) for index, one in enumerate(listed.choices)]

    def build(done: Callable[[tuple[int, bool] | None], None]) -> urwid.Widget:
        return SearchList(
            listed.title,
            items,
            on_choose=lambda item: done((item.key, False)),
            on_close=lambda: done(None),
            actions={"tab": ("in this session", lambda item: done((item.key, True)))},
            choose_hint="as a new session",
        )

    if chosen := await screen.overlays.show(build, rows=list_height(len(items))):
        index, in_place = chosen
        if in_place:
            await screen.call(OpenBeforeCompaction(compaction=found.newest_first[index].entry))
            screen.notice("This is the history before that compaction. /tree leads back.")
        else:
            await screen.run(listed.choices[index].line)


_ACTIONS: dict[str, Callable[[Screen, Compactions], Awaitable[None]]] = {
    "": _show,
    "edit": _edit,
    "history": _history,
    "write": _write,
}


def _rows(record: ContextBody, options: RenderOptions) -> list[Row]:
    failed = isinstance(record, CompactionHalt) and record.outcome == "failed"
    style, line = "error" if failed else "dim", inert(describe_record(record))
    if not isinstance(record, Compaction):
        return marked((style, "◇"), [(style, line)], options.width)
    rows = marked(("accent", "◆"), [(style, f"{line} · /compaction shows it")], options.width)
    if options.unfolded:
        rows += indented(render_markdown(record.summary, max(1, options.width - 2)))
    return rows


ROWS: Renderers = dict.fromkeys(get_args(ContextBody), _rows)
