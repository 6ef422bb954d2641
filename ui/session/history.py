"""Reading a branch through the gateway."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.runtime.message import R, Returns

_FIRST_PAGE_ENTRIES = 200
_PAGE_ENTRIES = 2000


class Caller(Protocol):
    async def call(self, request: Returns[R], /) -> R: ...


class Missed(NamedTuple):
    entries: list[Entry]  # oldest first; the last one is the tip
    follows: bool  # whether they begin right after the known entry


async def catch_up(
    store: Caller, known: str | None, tip: str | None, limit: float, held: Iterable[Entry] = ()
) -> Missed:
    """The entries that lead from `known` to `tip`. If `tip` is on another branch, or more than
    `limit` entries away, the newest `limit` entries of its branch. Those in `held` are not read
    again. Raises `Refused`."""
    by_id = {entry.id: entry for entry in held}
    newest_first: list[Entry] = []
    page_entries = _FIRST_PAGE_ENTRIES
    while tip is not None and tip != known and len(newest_first) < limit:
        if tip not in by_id:
            read = ReadHistory(tip=tip, limit=int(min(page_entries, limit - len(newest_first))))
            by_id = {entry.id: entry for entry in (await store.call(read)).entries}
            page_entries = _PAGE_ENTRIES
            if tip not in by_id:
                break
        newest_first.append(by_id[tip])
        tip = by_id[tip].parent
    return Missed(newest_first[::-1], follows=tip == known)


async def whole_branch(store: Caller, tip: str | None) -> list[Entry]:
    return (await catch_up(store, None, tip, math.inf)).entries
