"""The picker's list, of which only the pages that are looked at are read."""

from collections.abc import Awaitable, Callable

import trio

from reprise.actors.protocol.store import ListedSession, ListSessions, SessionList

PAGE = 100
TAG_PREFIX = "tag:"

Fetch = Callable[[ListSessions], Awaitable[SessionList]]


def query_for(search: str, folder: str | None) -> ListSessions:
    words = search.split()
    tags = [word.removeprefix(TAG_PREFIX) for word in words if word.startswith(TAG_PREFIX)]
    return ListSessions(
        folder=folder,
        words=" ".join(word for word in words if not word.startswith(TAG_PREFIX)),
        with_tag=next(filter(None, reversed(tags)), None),
        with_twins=True,
        limit=PAGE,
    )


class SessionPages:
    """The rows of one query, read through `fetch` a page at a time. The last query's rows stay
    until the next one's arrive, so the list never flickers.
    """

    def __init__(self, fetch: Fetch) -> None:
        self.rows: dict[int, ListedSession] = {}
        self.total = 0
        self.index = 0  # of the marked row
        self.shown: ListSessions | None = None
        self._fetch = fetch
        self._asked: ListSessions | None = None
        self._in_sight = range(0)
        self._pages: set[int] = set()
        self._woken = trio.Event()

    @property
    def current(self) -> ListedSession | None:
        return self.rows.get(self.index)

    @property
    def settled(self) -> bool:
        return self._asked is None and self.index // PAGE in self._pages

    def ask(self, query: ListSessions, mark: str | None = None, index: int = 0) -> None:
        """Start again, marking the session `mark` if it is there, and otherwise row `index`."""
        self._asked = query.model_copy(update={"around": mark, "offset": index})
        self._woken.set()

    def look_at(self, rows: range) -> None:
        self._in_sight = rows
        self._woken.set()

    async def changed(self) -> None:
        """Returns after one read. Reads are made one at a time, so fast typing skips some."""
        while True:
            if self._asked is not None:
                return await self._start_again(self._asked)
            wanted = {index // PAGE for index in (self.index, *self._in_sight)} - self._pages
            if wanted and self.shown is not None:
                more = self.shown.model_copy(update={"offset": min(wanted) * PAGE, "around": None})
                return self._keep(await self._fetch(more))
            self._woken = trio.Event()
            await self._woken.wait()

    async def _start_again(self, asked: ListSessions) -> None:
        page = await self._fetch(asked.model_copy(update={"offset": asked.offset // PAGE * PAGE}))
        if asked is not self._asked:
            return
        self.shown, self._asked, self.rows, self._pages = asked, None, {}, set()
        self._keep(page)
        places = (index for index, row in self.rows.items() if row.info.id == asked.around)
        self.index = next(places, max(min(asked.offset, self.total - 1), 0))

    def _keep(self, page: SessionList) -> None:
        self.rows.update(enumerate(page.sessions, page.offset))
        self._pages.add(page.offset // PAGE)
        self.total = page.total
        self.index = max(min(self.index, self.total - 1), 0)
