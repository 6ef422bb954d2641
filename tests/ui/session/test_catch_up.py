import math

import pytest

from reprise.actors.protocol.entries import Entry, Note
from reprise.actors.protocol.store import History
from reprise.ui.session.history import catch_up, whole_branch

TRUNK = [
    Entry(id=str(n), parent=str(n - 1) if n else None, at=0, body=Note(text=""))
    for n in range(3000)
]


class Store:
    def __init__(self):
        self.read = 0

    async def call(self, request):
        page = TRUNK[: int(request.tip) + 1][-request.limit :] if request.tip.isdigit() else []
        self.read += len(page)
        return History(entries=page)


@pytest.mark.parametrize(
    ("known", "tip", "limit", "expected", "follows"),
    [
        ("7", "7", 10, [], True),
        ("4", "7", 10, TRUNK[5:8], True),
        ("4", "7", 3, TRUNK[5:8], True),
        (None, "2", 10, TRUNK[:3], True),
        ("9", "2999", math.inf, TRUNK[10:], True),
        ("4", "99", 10, TRUNK[90:100], False),
        ("7", "2", 10, TRUNK[:3], False),
        ("7", None, 10, [], False),
        ("7", "deleted", 10, [], False),
    ],
)
async def test_it_finds_what_was_missed_or_else_the_newest(known, tip, limit, expected, follows):
    store = Store()
    assert await catch_up(store, known, tip, limit) == (expected, follows)
    assert store.read <= limit


async def test_entries_that_are_held_are_not_read_again():
    store = Store()
    assert await catch_up(store, "4", "7", 10, TRUNK[5:8]) == (TRUNK[5:8], True)
    assert store.read == 0
    assert await catch_up(store, "2", "7", 10, TRUNK[5:8]) == (TRUNK[3:8], True)


async def test_a_whole_branch_is_read_once():
    store = Store()
    assert (await whole_branch(store, "2999"), store.read) == (TRUNK, len(TRUNK))
