"""The session picker."""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

import trio

from reprise.actors.protocol.gateway import Activity
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import Amendment, ListSessions, SessionList
from reprise.actors.runtime.errors import Refused
from reprise.actors.store.folders import in_main_checkout
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.terminal.canvas import spread
from reprise.ui.terminal.picker.session_pages import SessionPages, query_for
from reprise.ui.terminal.picker.session_rows import RowOptions, session_rows, title_of
from reprise.ui.terminal.rows import Row, window_top, wrap
from reprise.ui.terminal.widgets.line_edit import LineEdit
from reprise.ui.terminal.widgets.panel import Cursor, Panel, highlighted, hint_rows
from reprise.ui.terminal.widgets.search_list import moved

# Other terminals add sessions, and titles arrive in the background.
REFRESH_S = 2.0


class SessionSource(Protocol):
    """What the picker needs of the terminal that shows it."""

    @property
    def activity(self) -> Mapping[str, Activity]: ...

    async def browse(self, query: ListSessions) -> SessionList: ...

    async def amend(self, session: str, amendment: Amendment) -> None: ...

    async def delete(self, info: SessionInfo) -> None: ...

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None: ...

    def redraw(self) -> None: ...


@dataclass(frozen=True)
class PickedSession:
    info: SessionInfo
    summarized: bool


@dataclass(frozen=True)
class _Question:
    """A question about one session. Without a line to edit, it is answered yes or no."""

    text: str
    line: LineEdit | None
    verb: str
    on_answer: Callable[[str], Awaitable[None]]


class SessionPicker(Panel):
    """A searchable list of saved sessions, in which they can also be renamed, tagged and deleted. A
    key never acts on a stale list: it waits for the results of the keys before it. `on_close` is
    called with the choice, with "running" for the page of running work, or with None for esc.
    """

    def __init__(
        self,
        sessions: SessionSource,
        folder: str,
        on_close: Callable[[PickedSession | Literal["running"] | None], None],
        *,
        current: str | None = None,
        search: str = "",
        summarized: bool = False,
    ) -> None:
        super().__init__("Sessions")
        self._sessions = sessions
        self._folder = folder
        self._on_close = on_close
        self._open_session = current
        self._summarized_by_key = summarized
        self._everywhere = False
        self._search = LineEdit("Search: ", placeholder="titles and messages, or tag:NAME")
        self._search.set(search)
        self._question: _Question | None = None
        self._status: Row = []
        self._early_keys: list[str] = []
        self._top = 0
        self._page = 10
        self.pages = SessionPages(sessions.browse)
        self._ask()

    async def run(self) -> None:
        """Keeps the list filled until it is cancelled."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._fill)
            while True:
                await trio.sleep(REFRESH_S)
                if not self._words:
                    self._read_again()

    async def _fill(self) -> None:
        while True:
            try:
                await self.pages.changed()
            except Refused as refusal:
                self._status = [("list.error", inert(refusal.text))]
                self._sessions.redraw()
                await trio.sleep(1)
            while self._early_keys and self.pages.settled:
                self._take(self._early_keys.pop(0))
            self._sessions.redraw()

    @property
    def _words(self) -> str:
        """A lone `s` toggles "summarized". It stays in the line, as it may yet begin a word."""
        return self._search.text if self._search.text.strip("s") else ""

    @property
    def _summarized(self) -> bool:
        switches = 0 if self._words else len(self._search.text)
        return self._summarized_by_key != bool(switches % 2)

    def _query(self) -> ListSessions:
        return query_for(self._words, None if self._everywhere else self._folder)

    def _ask(self) -> None:
        self._top = 0
        self.pages.ask(self._query(), None if self._words else self._open_session)

    def _read_again(self) -> None:
        if self.pages.settled:
            marked = self.pages.current
            self.pages.ask(self._query(), marked.info.id if marked else None, self.pages.index)

    # Keys

    def press(self, key: str) -> bool:
        """A key about the marked row waits for the list that the keys before it asked for."""
        about_a_row = key in _ROW_KEYS or moved(key, 0, 1, 1) is not None
        waits = self._early_keys or (about_a_row and not (self.pages.settled or self._question))
        if waits and key != "esc":
            self._early_keys.append(key)
            return True
        self._early_keys.clear()
        return self._take(key)

    def _take(self, key: str) -> bool:
        self._status, pages, words = [], self.pages, self._words
        if self._question is not None:
            self._answer(self._question, key)
        elif key in _ROW_KEYS:
            if pages.current is not None:
                _ROW_KEYS[key](self, pages.current.info)
        elif (index := moved(key, pages.index, pages.total, self._page)) is not None:
            pages.index = index
            pages.look_at(range(0))
        elif key == "tab":
            self._everywhere = not self._everywhere
            self._ask()
        elif key == "ctrl o":
            self._on_close("running")
        elif key == "ctrl s":
            self._summarized_by_key = not self._summarized_by_key
        elif key == "esc" and self._search.text:
            self._search.set("")
        elif key in ("esc", "meta s"):
            self._on_close(None)
        elif not self._search.press(key):
            return False
        if self._words != words:
            self._ask()
        return True

    def _answer(self, question: _Question, key: str) -> None:
        if key == "enter" or (question.line is None and key in ("y", "Y")):
            self._question = None
            self._sessions.spawn(partial(self._carry_out, question))
        elif key == "esc" or (question.line is None and key in ("n", "N")):
            self._question = None
        elif question.line is not None:
            question.line.press(key)

    async def _carry_out(self, question: _Question) -> None:
        try:
            await question.on_answer(question.line.text.strip() if question.line else "")
        except Refused as refusal:
            self._status = [("list.error", inert(refusal.text))]
        self._read_again()
        self._sessions.redraw()

    def _open(self, info: SessionInfo) -> None:
        self._on_close(PickedSession(info, self._summarized))

    def _rename(self, info: SessionInfo) -> None:
        async def rename(title: str) -> None:
            if not title:
                raise Refused("invalid", "A title cannot be empty, so the old one stays")
            await self._sessions.amend(info.id, Amendment(title=title, named=True))

        self._question = _Question("", LineEdit("Rename: ", info.title), "rename", rename)

    def _tag(self, info: SessionInfo) -> None:
        async def tag(text: str) -> None:
            tags = {word.lstrip("#-") for word in text.split()} - {""}
            change = Amendment(add_tags=tuple(tags), remove_tags=tuple(set(info.tags) - tags))
            await self._sessions.amend(info.id, change)

        line = LineEdit("Tags: ", placeholder="words, with spaces between them")
        line.set(" ".join(info.tags))
        self._question = _Question("", line, "save", tag)

    def _delete(self, info: SessionInfo) -> None:
        async def delete(_: str) -> None:
            self._status = [("list.dim", "Deleting…")]
            await self._sessions.delete(info)
            self._status = [("", f"Deleted “{title}”")]

        title, activity = one_line(title_of(info), 40), self._sessions.activity.get(info.id)
        text = f"Delete “{title}” and its messages?"
        if activity and (activity.busy or activity.waiting):
            text += " It is running: its turn, subagents and jobs are stopped first."
        self._question = _Question(text, None, "delete", delete)

    # Drawing

    def _foot(self, width: int) -> list[Row]:
        if question := self._question:
            keys = [("enter" if question.line else "y", question.verb), ("esc", "cancel")]
            text = wrap([("list.error", question.text)], width) if question.text else []
            return [*text, *hint_rows(keys, width)]
        if self._status:
            return wrap(self._status, width)
        marked, verb = self.pages.current, "open"
        if (
            marked
            and in_main_checkout(marked.info.folder) != in_main_checkout(self._folder)
            and self._everywhere
        ):
            verb = "copy here" if os.path.isdir(marked.info.folder) else "move here"
        hints = [
            ("enter", f"{verb} summarized" if self._summarized else verb),
            ("tab", "this folder" if self._everywhere else "all folders"),
            ("esc", "clear" if self._search.text else "close"),
            ("ctrl r", "rename"),
            ("ctrl k", "delete"),
            ("ctrl t", "tags"),
            ("ctrl s" if self._words else "s", "whole" if self._summarized else "summarized"),
        ]
        return hint_rows(hints, width, most=4)

    def _empty_text(self) -> str:
        shown = self.pages.shown
        if shown is None:
            return ""
        if shown.words or shown.with_tag:
            return "No matches"
        return "No sessions in this folder yet" if shown.folder else "No sessions yet"

    def _list(self, width: int, height: int) -> list[Row]:
        pages = self.pages
        top = self._top = window_top(self._top, pages.index, pages.total, height)
        in_sight = range(top, min(top + height, pages.total))
        pages.look_at(in_sight)
        if pages.shown is None or not pages.total:
            return [[("list.dim", f"  {self._empty_text()}")]]
        read = [index for index in in_sight if index in pages.rows]
        activity, query = self._sessions.activity, pages.shown
        options = RowOptions(activity, query.words, query.folder is None)
        drawn = session_rows([pages.rows[index] for index in read], options, width - 2)
        rows = dict(zip(read, drawn, strict=True))
        return [
            highlighted([("", "> "), *rows.get(index, [])], width)
            if index == pages.index
            else [("", "  "), *rows.get(index, [])]
            for index in in_sight
        ]

    def _details(self) -> Row:
        if (marked := self.pages.current) is None:
            return []
        info = marked.info
        facts = [f"{self.pages.index + 1:,} of {self.pages.total:,}", info.id]
        if info.id == self._open_session:
            facts.append("open now")
        if info.folder != self._folder:
            facts.append(short_path(info.folder))
        return [("list.dim", "  " + " · ".join([*facts, one_line(info.gist, 160)]).rstrip(" ·"))]

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        question = self._question
        line, column = (question.line if question and question.line else self._search).row(width)
        if question is None and self._search.text and not self._words:
            state = "on" if self._summarized else "off"
            line.append(("list.dim", f"   summarized: {state} · type on to search"))
        scope = "Every folder" if self._everywhere else f"This folder: {short_path(self._folder)}"
        other = hint_rows([("ctrl o", "running work")], width)[0] if width >= 50 else []
        head: list[Row] = (
            [spread([("list.dim", scope)], other, width), line] if height >= 9 else [line]
        )
        foot = self._foot(width)[: max(height - 8, 1 if question is None else height - 4)]
        space = self._page = max(height - len(head) - len(foot) - 2, 1)
        rows = self._list(width, space)
        above: Row = [("list.dim", f"  ↑ {self._top:,} above" if self._top else "")]
        cursor = None if question and not question.line else (column, len(head) - 1)
        return [*head, above, *rows, *[[]] * (space - len(rows)), self._details(), *foot], cursor


_ROW_KEYS = {
    "enter": SessionPicker._open,
    "ctrl r": SessionPicker._rename,
    "ctrl t": SessionPicker._tag,
    "ctrl k": SessionPicker._delete,
}
