"""The page of `/diff`: moving by file and hunk, reverting a hunk, and commenting on a line."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from reprise.actors.protocol.review import ShowChanges, Source
from reprise.actors.protocol.rewind import MakeMove, Move, Preview
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.session.commands import diff
from reprise.ui.session.commands.results import DiffResult
from reprise.ui.terminal.canvas import hints, restyled, rule
from reprise.ui.terminal.diff_rows import count_spans
from reprise.ui.terminal.review.listing import DiffListing, Place
from reprise.ui.terminal.rows import Row, head, indented, plain, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.page import WHEEL_ROWS, RowWidget, scroll_of
from reprise.ui.terminal.widgets.search_list import ListItem

_TABS: dict[Source, str] = {"session": "session", "working": "working tree", "branch": "branch"}
_FAR = 10**9


async def diff_command(screen: Screen, words: str) -> None:
    """Without words, a session that has changed nothing shows the working tree or the branch."""
    result = await diff.read(screen.session, words)
    for other in () if words else ("working", "branch"):
        if result.is_empty:
            with suppress(Refused):
                result = await diff.read(screen.session, other)
    if result.is_empty:
        screen.flash("No file was changed")
    else:
        await show_diff(screen, result)


async def show_diff(screen: Screen, result: DiffResult) -> None:
    listing = await _listing(result)
    await screen.overlays.show(partial(DiffPage, screen, result, listing), rows=None)


async def _listing(result: DiffResult) -> DiffListing:
    files = await trio.to_thread.run_sync(diff.shown_files, result.changes)
    return DiffListing(files, result.changes.caveats)


class DiffPage(RowWidget):
    """A diff that fills the screen. One request runs at a time, and keys that would change
    anything are ignored meanwhile, so none acts on a diff that is about to be replaced."""

    def __init__(
        self,
        screen: Screen,
        result: DiffResult,
        listing: DiffListing,
        close: Callable[[None], None],
    ) -> None:
        super().__init__()
        self._screen, self._session = screen, screen.session
        self._result, self._listing, self._close = result, listing, close
        self._status: Row = []
        self._comment: LineEdit | None = None
        self._is_busy = False
        self._reverted_at: list[str | None] = []  # the session's tip after each revert

    def keypress(self, size: Any, key: str) -> str | None:
        listing, self._status = self._listing, []
        key = key if self._comment else {"j": "down", "k": "up"}.get(key, key)
        actions = {"tab": self._next_source, "r": self._revert, "u": self._undo}
        if self._comment is not None:
            self._edit(self._comment, key)
        elif (rows := scroll_of(key, size[1] - 3)) is not None:
            listing.move(rows * _FAR if key in ("home", "end") else rows)
        elif key in ("n", "p"):
            listing.jump(listing.hunk_starts, 1 if key == "n" else -1)
        elif key in ("right", "left", "]", "["):
            listing.jump(listing.file_starts, 1 if key in ("right", "]") else -1)
        elif key == "f":
            self._start(self._pick_file)
        elif key in actions and self._source:
            self._start(actions[key])
        elif key in ("c", "enter") and self._source and not self._is_busy:
            self._begin_comment()
        elif key == "q":
            self._close(None)
        else:
            return key
        return None

    def mouse_event(
        self, size: Any, event: str, button: int, col: int, row: int, focus: bool
    ) -> bool:
        if self._comment is None:
            self._listing.move(WHEEL_ROWS.get(button, 0))
        return True

    def _start(self, work: Callable[[Place | None], Awaitable[str]]) -> None:
        """`work` is given the place of the cursor, and returns what to say."""

        async def run(place: Place | None) -> None:
            try:
                self._status = [("accent", inert(await work(place)))]
            except Refused as refusal:
                self._status = [("error", inert(refusal.text))]
            finally:
                self._is_busy = False

        if not self._is_busy:
            self._is_busy = True
            self._screen.spawn(run, self._listing.place)

    async def _next_source(self, _: Place | None) -> str:
        order = [*_TABS, *_TABS]
        request = ShowChanges(source=order[order.index(self._source or "session") + 1])
        try:
            await self._show(await diff.changes_of(self._session, request))
        except Refused as refusal:  # the next tab must still lead on from here
            await self._show(DiffResult("No diff", Preview(caveats=(refusal.text,)), request))
        return ""

    @property
    def _source(self) -> Source | None:
        """None for a preview, in which nothing can be changed."""
        return self._result.request.source if self._result.request else None

    async def _show(self, result: DiffResult) -> None:
        self._result, self._listing = result, await _listing(result)

    async def _read_again(self) -> None:
        old, cursor = self._result, self._listing.cursor
        if old.request is not None:
            await self._show(await diff.changes_of(self._session, old.request, old.title))
            self._listing.go_to(cursor)

    async def _pick_file(self, _: Place | None) -> str:
        listing = self._listing
        items = [
            ListItem(start, file.diff.name, note=plain(count_spans(*file.diff.counts)))
            for start, file in zip(listing.file_starts, listing.files, strict=True)
        ]
        if chosen := await self._screen.overlays.choose("Files", items):
            listing.go_to(chosen.key)
        return ""

    async def _revert(self, place: Place | None) -> str:
        if not (place and place.hunk and self._result.request):
            raise Refused("invalid", "Go to a hunk first: n goes to the next one")
        command = place.file.revert(self._result.request, place.hunk)
        kinds = [line.kind for line in place.hunk.lines]
        size = f"+{kinds.count('add')} -{kinds.count('del')}"
        question = f"Revert this hunk of {place.file.diff.name} ({size})?"
        is_new = place.file.line.action == "create"
        removes = "The file is new, so it is removed." if is_new else ""
        if not await self._screen.overlays.confirm(question, removes, "revert", by_enter=False):
            return ""
        try:
            await self._session.call(command)
            self._reverted_at.append(self._session.view.tip)
        finally:
            await self._read_again()
        return "Reverted · u or /undo takes that back"

    async def _undo(self, _: Place | None) -> str:
        if self._reverted_at[-1:] != [self._session.view.tip]:
            raise Refused("invalid", "u takes back only a revert that nothing has followed")
        await self._session.call(MakeMove(move=Move(to="undo")))
        self._reverted_at.pop()
        await self._read_again()
        return "The hunk is back"

    def _begin_comment(self) -> None:
        if (place := self._listing.place) and place.line is not None:
            self._comment = LineEdit("Comment: ", placeholder="for the model, about this line")
        else:
            self._status = [("error", "Go to a line first")]

    def _edit(self, comment: LineEdit, key: str) -> None:
        async def send(place: Place | None) -> str:
            assert place is not None and place.hunk is not None and place.line is not None
            text = place.file.comment(place.hunk, place.line, comment.text.strip())
            await self._screen.sender.send(text, (), steer=True)
            return "Sent to the model · q shows the conversation"

        if key == "enter" and comment.text.strip():
            self._start(send)
        if key in ("enter", "esc"):
            self._comment = None
        else:
            comment.press(key)

    def lines(self, width: int, height: int) -> list[Row]:
        listing, foot = self._listing, self._foot(width - 3)
        counts = [file.diff.counts for file in listing.files]
        total = count_spans(*map(sum, zip(*counts, strict=True))) if counts else []
        tabs: Row = []
        for source, name in _TABS.items() if self._source and width >= 72 else ():
            tabs += [("dim", " · "), ("menu.selected" if source == self._source else "dim", name)]
        space = max(1, height - 2 - len(foot))
        rows = listing.rows(width - 1, space)
        place = f"file {listing.file_number}/{len(counts)}" if len(counts) > 1 else ""
        hint = hints(self._hint(), width - 4 - (len(place) + 4 if place else 0))
        return [
            rule(width, [("bold", one_line(self._result.title, 200)), *total], tabs[1:]),
            *rows,
            *[[]] * (space - len(rows)),
            *indented(foot),
            rule(width, [("dim", hint)], [("dim", place)] if place else []),
        ]

    def _foot(self, width: int) -> list[Row]:
        if self._comment is not None:
            typed, column = self._comment.row(width)
            at = len(head(plain(typed), column))
            return [restyled([*typed, ("", " ")], at, at + 1, "selection")]
        has_card = bool(self._session.view.state.cards)
        waits = [("warning", "A card waits: q shows it")] if has_card else []
        return [row for span in (*self._status, *waits) if span[1] for row in wrap([span], width)]

    def _hint(self) -> str:
        if self._comment is not None:
            return "enter sends · esc cancels"
        changing = " · r revert · c comment · tab view" if self._source else ""
        return f"n p hunk · ← → file{changing} · esc back · f files"
