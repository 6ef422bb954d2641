"""A saved conversation, told again from its start."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import ReadBlob, ReadHistory
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.acp.session import EditorSession
from reprise.ui.session.history import Caller

_PAGE_ENTRIES = 500


async def replay(opened: EditorSession) -> None:
    async for page in pages(opened.session, opened.view.tip):
        for entry in page:
            images = await _images(opened.session, entry)
            opened.update(opened.updates.entry(entry.body, images=images))
            await opened.front_end.output.wait_for_space()


async def pages(store: Caller, tip: str | None) -> AsyncIterator[Sequence[Entry]]:
    """Oldest first. History is read backwards, so all but the oldest page are read twice rather
    than held."""
    tips: list[str] = []
    page: Sequence[Entry] = ()
    while tip is not None:
        tips.append(tip)
        page = (await store.call(ReadHistory(tip=tip, limit=_PAGE_ENTRIES))).entries
        tip = page[0].parent if page else None
    yield page
    for later in reversed(tips[:-1]):
        yield (await store.call(ReadHistory(tip=later, limit=_PAGE_ENTRIES))).entries


async def _images(store: Caller, entry: Entry) -> dict[str, bytes]:
    found = {}
    for media in entry.body.media if isinstance(entry.body, UserMessage) else ():
        if media.mime.startswith("image/"):
            with suppress(Refused):  # it is then only named
                found[media.blob] = (await store.call(ReadBlob(key=media.blob))).data
    return found
