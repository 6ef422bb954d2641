"""Showing what a slash command returns."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise

from reprise.actors.protocol.plugins import PluginInfo
from reprise.actors.text.diff_model import parse
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.session.commands.preview_lines import file_lines
from reprise.ui.session.commands.processes import PluginsResult, plugin_details
from reprise.ui.session.commands.results import (
    ChoiceList,
    Confirmation,
    DiffResult,
    MarkdownResult,
    Output,
    ShareResult,
    TableResult,
    TextResult,
)
from reprise.ui.session.commands.usage import WindowResult
from reprise.ui.terminal.canvas import pair_rows
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.diff_rows import diff_rows
from reprise.ui.terminal.review.page import show_diff
from reprise.ui.terminal.rows import Row, Span, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.blocks import Prose
from reprise.ui.terminal.transcript.render import RenderOptions
from reprise.ui.terminal.widgets.search_list import ListItem

_PLUGIN_STYLES = {"ready": "ok", "failed": "error", "restarting": "warning"}
_BAR_CELLS = 64
# Neighbours differ in pattern as well as in colour, for terminals that have none.
_SHARE_STYLES: dict[str, Span] = {
    "system prompt": ("code.keyword", "█"),
    "tool definitions": ("code.type", "▓"),
    "instructions": ("code.string", "▒"),
    "notes and skills": ("code.number", "▞"),
    "summary": ("warning", "▚"),
    "messages": ("accent", "█"),
    "tool results": ("ok", "▓"),
    "images": ("code.number", "▒"),
    "free": ("dim", "·"),
    "reserved": ("dim", "░"),
}


async def show_result(
    screen: Screen, conversation: ScreenSession, result: Output | Confirmation
) -> None:
    """`conversation` is the one that was on screen when the command was given."""
    match result:
        case WindowResult():
            screen.rows(partial(_window_rows, result))
        case PluginsResult(plugins=plugins):
            screen.rows(
                lambda options: [row for one in plugins for row in _plugin_rows(one, options.width)]
            )
        case TextResult():
            await _show_text(screen, conversation, result)
        case MarkdownResult():
            conversation.add(Prose(result.text))
        case TableResult(title=title, pairs=pairs):
            screen.rows(
                lambda options: indented([[("bold", title)], *pair_rows(pairs, options.width - 3)])
            )
        case DiffResult():
            await show_diff(screen, result)
        case ChoiceList():
            await _pick(screen, result)
        case Confirmation():
            if await screen.overlays.confirm(result.question, _detail(result)):
                await _show_text(screen, conversation, await result.accept())


def _detail(asked: Confirmation) -> str | Callable[[int], list[Row]]:
    changes = asked.changes
    if not (files := parse("".join(line.diff for line in changes.files))):
        return asked.detail
    listed = inert("\n".join((*file_lines(changes), *changes.caveats)))
    return lambda width: [*wrap([("", listed)], width), [], *diff_rows(files, width)]


async def _show_text(screen: Screen, conversation: ScreenSession, result: TextResult) -> None:
    if result.opened is not None:
        conversation = await screen.conversations.show(result.opened)
    for warning in result.warnings:
        conversation.notice(warning, "warning")
    if result.brief:
        screen.flash(result.text)
    elif result.text and not result.recorded:
        conversation.notice(result.text)
        conversation.viewport.top = None
    if result.draft is not None:
        await screen.sender.hand_back_with_uploads(result.draft, conversation)
    if isinstance(result, ShareResult):
        await screen.terminal.copy(inert(str(result.path)))
        screen.flash("Its path is copied; /unshare deletes it")


async def _pick(screen: Screen, listed: ChoiceList) -> None:
    for warning in listed.warnings:
        screen.notice(warning, "warning")
    chosen = await screen.overlays.choose(
        listed.title,
        [ListItem(one.line, one.label, one.detail, one.note) for one in listed.choices],
        selected=next((one.line for one in listed.choices if one.is_current), None),
        query=listed.query,
        empty=listed.empty,
        choose_hint=listed.verb,
    )
    if chosen is not None and chosen.key:
        await screen.run(chosen.key)


def _plugin_rows(plugin: PluginInfo, width: int) -> list[Row]:
    style = _PLUGIN_STYLES.get(plugin.state, "dim")
    heading = [(style, "● "), ("bold", one_line(plugin.name, 60)), (style, f"  {plugin.state}")]
    origin, trouble, *added = plugin_details(plugin)
    rows = wrap(heading, max(1, width))
    for span in (("dim", origin), ("warning", trouble), *(("", text) for text in added)):
        rows += indented(wrap([span], max(1, width - 3))) if span[1] else []
    return rows


def _window_rows(window: WindowResult, options: RenderOptions) -> list[Row]:
    width = max(1, options.width - 2)
    heading, *figures, notes = window.text.split("\n")
    lines = [[("bold", heading)], _bar(window.shares, min(_BAR_CELLS, width))]
    lines += [
        [_SHARE_STYLES[name], ("", text)] for name, text in zip(window.shares, figures, strict=True)
    ]
    return indented([row for line in (*lines, [("dim", notes)]) for row in wrap(line, width)])


def _bar(shares: dict[str, int], cells: int) -> Row:
    total = sum(shares.values())
    edges = (round(cells * tokens / total) for tokens in accumulate(shares.values(), initial=0))
    sized = zip(shares, pairwise(edges), strict=True)
    return [
        (_SHARE_STYLES[name][0], _SHARE_STYLES[name][1] * (end - start))
        for name, (start, end) in sized
    ]
