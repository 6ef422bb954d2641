"""Reading a branch through the gateway."""

from typing import Protocol, TypeVar

from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.runtime.message import Message, Returns

R = TypeVar("R", bound=Message)


class Caller(Protocol):
    async def call(self, request: Returns[R], session: str | None = None) -> R: ...


async def whole_branch(gateway: Caller, tip: str | None) -> list[Entry]:
    pages = []
    while tip is not None:
        page = (await gateway.call(ReadHistory(tip=tip, limit=2000))).entries
        pages.append(page)
        tip = page[0].parent if page else None
    return [entry for page in reversed(pages) for entry in page]
