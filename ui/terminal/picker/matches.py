"""The sessions that a search found, and a preview of one's matches among their neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

from reprise.actors.protocol.hits import Hit, Match, Matches, MessageQuote
from reprise.actors.protocol.recall import Hits, ReadHits, SearchResults, SearchSessions
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.store import words as indexed
from reprise.actors.text.figures import ago, counted, short_path
from reprise.actors.text.safe_text import one_line
from reprise.ui.terminal.picker.session_rows import title_of
from reprise.ui.terminal.rows import Row, cells, filled, window_top, wrap
from reprise.ui.terminal.widgets.panel import Cursor, Panel, highlighted, hint_rows
from reprise.ui.terminal.widgets.search_list import moved

_SPEAKERS = {"user": "you", "assistant": "agent", "tool": "tool"}
_LABEL_CELLS = 8
_STANDINGS = {
    "current": "",
    "compacted": " · before a compaction",
    "abandoned": " · on an abandoned branch",
}


@dataclass(frozen=True)
class PickedMatch:
    info: SessionInfo
    summarized: bool
    tip: str | None = None  # go on in a copy that ends here


class MatchList(Panel):
    """The results of /recall. It does no I/O: it passes each query to `ask`, which must not block,
    and is given the reply through `take`. A reply to any but the latest query is ignored.
    """

    def __init__(
        self,
        words: str,
        folder: str,
        matches: Matches,
        ask: Callable[[SearchSessions | ReadHits], None],
        on_close: Callable[[PickedMatch | None], None],
    ) -> None:
        super().__init__(f"Recall: {words}")
        self._words = words
        self._folder = folder
        self._matches = matches
        self._ask = ask
        self._on_close = on_close
        self._asked: SearchSessions | ReadHits | None = None
        self._everywhere = True
        self._summarized = False
        self._index = self._top = 0
        self._page = 10
        self._previewed: Match | None = None
        self._hits: tuple[Hit, ...] | None = None
        self._marked = self._scroll = 0
        self._starts: list[int] = []  # the row at which each hit begins, and then the end

    def take(self, query: SearchSessions | ReadHits, reply: object) -> None:
        if query is not self._asked:
            return
        if isinstance(reply, Hits):
            self._hits = reply.hits
        elif isinstance(reply, SearchResults):
            self._matches, self._index = reply.matches, 0

    def press(self, key: str) -> bool:
        if key == "s":
            self._summarized = not self._summarized
        elif self._previewed is not None:
            self._preview_key(self._previewed, key)
        else:
            self._list_key(key)
        return True

    def _list_key(self, key: str) -> None:
        sessions = self._matches.sessions
        if (index := moved(key, self._index, len(sessions), self._page // 2 or 1)) is not None:
            self._index = index
        elif key == "enter" and sessions:
            match = self._previewed = sessions[self._index]
            self._hits, self._marked, self._scroll, self._starts = None, 0, 0, []
            hits = tuple(sorted(match.hits))
            self._request(ReadHits(session=match.info.id, hits=hits, words=self._words))
        elif key == "tab":
            self._everywhere = not self._everywhere
            folder = None if self._everywhere else self._folder
            self._request(SearchSessions(words=self._words, folder=folder))
        elif key == "esc":
            self._on_close(None)

    def _preview_key(self, match: Match, key: str) -> None:
        hits, starts = self._hits or (), self._starts
        steps = {"right": 1, "tab": 1, "left": -1, "shift tab": -1}
        if key == "esc":
            self._previewed = None
        elif key == "enter":
            self._on_close(PickedMatch(match.info, self._summarized))
        elif key == "b" and hits:
            self._on_close(PickedMatch(match.info, self._summarized, hits[self._marked].turn_end))
        elif key in steps and hits and starts:
            self._marked = (self._marked + steps[key]) % len(hits)
            self._scroll = starts[self._marked]
        elif hits and starts:
            last = max(starts[-1] - self._page, 0)
            scroll = moved(key, min(self._scroll, last), last + 1, self._page)
            if scroll is not None:
                self._scroll = scroll
                seen = [at for at in range(len(hits)) if 0 <= starts[at] - scroll < self._page]
                if seen and self._marked not in seen:
                    self._marked = min(seen, key=lambda at: abs(at - self._marked))

    def _request(self, query: SearchSessions | ReadHits) -> None:
        self._asked = query
        self._ask(query)

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        match = self._previewed
        foot = hint_rows(self._hints(), width)[: max(height - 5, 1)]
        space = self._page = max(height - len(foot) - 1, 1)
        rows = self._preview(width, space) if match else self._list(width, space)
        head: Row = [("list.dim", self._heading())]
        return [head, *rows, *[[]] * (space - len(rows)), *foot], None

    def _hints(self) -> list[tuple[str, str]]:
        toggle = ("s", f"summarized: {'on' if self._summarized else 'off'}")
        if self._previewed is None:
            scope = ("tab", "this project" if self._everywhere else "every project")
            return [("enter", "preview"), toggle, scope, ("esc", "close")]
        hints = [("enter", "resume summarized" if self._summarized else "resume"), toggle]
        if self._hits:
            hints.append(("b", "branch from this match"))
        if len(self._hits or ()) > 1:
            hints.append(("←→", "match"))
        return [*hints, ("↑↓", "scroll"), ("esc", "back")]

    def _heading(self) -> str:
        if match := self._previewed:
            info, cut = match.info, match.count > len(match.hits)
            facts = [title_of(info), info.id, short_path(info.folder)]
            if cut:
                facts.append(f"{len(match.hits)} of {match.count:,} hits")
            return one_line(" · ".join(facts), 400)
        matches = self._matches
        sessions = counted(matches.total, "session")
        facts = [sessions if self._everywhere else f"{sessions} in this project"]
        if matches.total > len(matches.sessions):
            facts.append(f"the best {len(matches.sessions)}")
        if matches.indexing:
            facts.append("older sessions are still being indexed")
        if matches.partial:
            facts.append("among the newest matches only")
        return " · ".join(facts)

    def _list(self, width: int, height: int) -> list[Row]:
        sessions, shown = self._matches.sessions, max(height // 2, 1)
        top = self._top = window_top(self._top, self._index, len(sessions), shown)
        rows: list[Row] = []
        for index, match in enumerate(sessions[top : top + shown], top):
            info = match.info
            kind = "hit" if match.has_all else "partial hit"
            facts = [counted(match.count, kind) if match.count else "title"]
            if info.folder != self._folder and width >= 64:
                facts.append(one_line(short_path(info.folder), 400)[-24:])
            if width >= 36:
                facts.append(ago(info.updated))
            right = "  " + " · ".join(facts)
            is_marked = index == self._index
            title = [("", "> " if is_marked else "  "), *self._with_matches("", title_of(info))]
            row = [*filled(title, max(width - cells(right), 1)), ("list.dim", right)]
            quote = match.quotes[0].text if match.quotes else info.gist
            if cells(quote) > width - 4:
                quote = indexed.quote(quote, self._words, max(width - 5, 10))
            rows.append(highlighted(row, width) if is_marked else row)
            rows.append([("", "    "), *self._with_matches("list.dim", one_line(quote, 200))])
        return rows[:height]

    def _preview(self, width: int, height: int) -> list[Row]:
        if not self._hits:
            why = "Reading…" if self._hits is None else "Only its title has the words"
            return [[("list.dim", f"  {why}")]]
        rows: list[Row] = []
        self._starts = []
        for index, hit in enumerate(self._hits):
            self._starts.append(len(rows))
            when = ago(hit.said.at)
            text = f"Match {index + 1} of {len(self._hits)} · {when}{_STANDINGS[hit.standing]}"
            is_marked = index == self._marked
            rows.append(
                highlighted([("", f"> {text}")], width)
                if is_marked
                else [("list.title", f"  {text}")]
            )
            for said in filter(None, (hit.before, hit.said, hit.after)):
                rows += self._message_rows(said, "" if said is hit.said else "list.dim", width)
            rows.append([])
        self._starts.append(len(rows) - 1)
        top = min(self._scroll, max(len(rows) - 1 - height, 0))
        return rows[top : top + height]

    def _message_rows(self, said: MessageQuote, style: str, width: int) -> list[Row]:
        rows = (self._with_matches(style, one) for one in said.text.expandtabs(4).split("\n"))
        lines = [line for row in rows for line in wrap(row, max(width - _LABEL_CELLS, 1))]
        labels = [f"  {_SPEAKERS[said.speaker]}", *[""] * len(lines)]
        pairs = zip(labels, lines, strict=False)
        return [[("list.dim", label.ljust(_LABEL_CELLS)), *line] for label, line in pairs]

    def _with_matches(self, style: str, text: str) -> Row:
        row: Row = []
        done = 0
        for start, end in indexed.places(text, self._words):
            row += [(style, text[done:start]), ("list.match", text[start:end])]
            done = end
        return [*row, (style, text[done:])]
