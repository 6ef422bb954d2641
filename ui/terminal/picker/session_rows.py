"""Sessions as rows whose columns line up."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reprise.actors.protocol.gateway import Activity
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import Phase, Status
from reprise.actors.protocol.store import ListedSession
from reprise.actors.text.figures import ago
from reprise.actors.text.safe_text import one_line
from reprise.ui.terminal.rows import Row, Span, cells, clip, filled, pad, width_of
from reprise.ui.terminal.widgets.search_list import with_matches

_GAP = 2
_SHORT_ID_CELLS = 11
# A column is shown only if it leaves this many cells for the title and gist. Earlier columns
# claim their cells first, so in a narrow window the model is the first to be dropped.
_MIN_CELLS_LEFT = {"age": 8, "state": 20, "folder": 12, "messages": 16, "model": 64}
_ORDER = ("state", "folder", "model", "messages", "age")
_MARKS: dict[Phase, tuple[str, str]] = {
    "working": ("list.running", "●"),
    "waiting_for_you": ("list.waiting", "◆"),
    "waiting_until": ("list.running", "◷"),
    "background": ("list.running", "○"),
    "cut_off": ("list.waiting", "!"),
    "failed": ("list.error", "✗"),
    "stopped": ("list.dim", "■"),
    "done": ("list.dim", ""),
}


@dataclass(frozen=True)
class RowOptions:
    activity: Mapping[str, Activity]
    words: str = ""
    with_folders: bool = False


def title_of(info: SessionInfo) -> str:
    return one_line(info.title or info.gist, 200) or "(untitled)"


def status_span(status: Status) -> Span:
    style, mark = _MARKS[status.phase]
    return (style, f"{mark} {status.label}".lstrip())


def _state(session: ListedSession, activity: Activity | None) -> Span:
    """This terminal's own work is known sooner than the list knows it."""
    status = (activity and activity.status) or session.status
    return ("", "") if status.phase == "done" else status_span(status)


def _columns(session: ListedSession, options: RowOptions) -> dict[str, Span]:
    info = session.info
    folder = clip(one_line(os.path.basename(info.folder) or "/", 60), 18)
    return {
        "state": _state(session, options.activity.get(info.id)),
        "folder": ("list.dim", folder if options.with_folders else ""),
        "model": ("list.dim", clip(one_line(info.model.rpartition("/")[2], 60), 20)),
        "messages": ("list.dim", f"{info.messages:,} msg" + ("s" if info.messages != 1 else " ")),
        "age": ("list.dim", ago(info.updated)),
    }


def _gist(info: SessionInfo) -> str:
    """The gist, or nothing if it only repeats the title."""
    title, gist = (re.sub(r"@\S+|\W", "", text.casefold()) for text in (info.title, info.gist))
    begins = re.match(f"(please|请问?)?{title}", gist)
    repeats = begins is not None and not info.named
    return "" if repeats or title == gist else one_line(info.gist, 160)


def _name(session: ListedSession, words: str, width: int) -> Row:
    """A long title leaves a little room for what tells it apart, and for why it was found."""
    info = session.info
    space = max(width * 3 // 5, width - cells(session.quote) - 4) if session.quote else width
    twin = f" · {one_line(session.twin, 40)}" if session.twin else ""
    twin = clip(twin, max(space - cells(title_of(info)), min(_SHORT_ID_CELLS, space // 2)))
    title = clip(title_of(info), max(space - cells(twin), 1))
    row = [*with_matches("", title, words), ("list.dim", twin)]
    if session.quote:
        quote = one_line(session.quote, 160)
        spare = width - width_of(row) - 3
        first = re.search("|".join(map(re.escape, words.split())), quote, re.IGNORECASE)
        if first and cells(quote[: first.end()]) >= spare:
            quote = "…" + quote[first.start() :]
        return [*row, *with_matches("list.dim", f"  “{quote}”", words)]
    if info.tags:
        row.append(("list.title", "".join(f" #{one_line(tag, 30)}" for tag in info.tags)))
    if (gist := _gist(info)) and width - width_of(row) >= 12:
        row.append(("list.dim", f"  {gist}"))
    return row


def session_rows(sessions: Sequence[ListedSession], options: RowOptions, width: int) -> list[Row]:
    table = [_columns(session, options) for session in sessions]
    widths = {}
    for name, min_left in _MIN_CELLS_LEFT.items():
        size = max((cells(columns[name][1]) for columns in table), default=0)
        if name == "state" and size and width - size - _GAP < min_left:
            size, min_left = 1, 4
        if size and width - size - _GAP >= min_left:
            widths[name] = size
            width -= size + _GAP
    rows = []
    for session, columns in zip(sessions, table, strict=True):
        row = filled(_name(session, options.words, width), width)
        for name in filter(widths.__contains__, _ORDER):
            (style, text), size = columns[name], widths[name]
            text = text.rjust(size) if name in ("messages", "age") else text[:size]
            row.append((style, " " * _GAP + pad(text, size)))
        rows.append(row)
    return rows
