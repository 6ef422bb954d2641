import math

import trio
import trio.testing

from reprise.actors.protocol.entries import Entry, Note
from reprise.actors.protocol.events import EntryAdded, OutputGrew, Streamed, TipMoved, TurnEnded
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import History
from reprise.actors.protocol.view import Snapshot
from reprise.supervisor.gateway.client import Client, Received
from reprise.ui.headless.serving.relay import BACKLOG, Relay

EMPTY = Snapshot(info=SessionInfo("s", "/", 0, 0))


class Rig:
    """A relay between a gateway and a reader that are both played by the test."""

    pass_events = Client.pass_events

    def __init__(self):
        self._arrive, self.events = trio.open_memory_channel(math.inf)
        self.saved, self.heard = {}, []
        self.reading = trio.Event()
        self.relay = Relay(self, lambda _, event, __: self.heard.append(event), self.reading.wait)

    async def start(self, nursery):
        nursery.start_soon(self.relay.gather)
        nursery.start_soon(self.relay.deliver)
        self.publish(EMPTY)
        await trio.testing.wait_all_tasks_blocked()
        self.relay.follow("s")
        return self

    def publish(self, *events):
        for event in events:
            self._arrive.send_nowait(Received("s", None, event))

    def save(self, id, parent):
        self.saved[id] = Entry(id=id, parent=parent, at=0, body=Note(text=id))
        return EntryAdded(entry=self.saved[id])

    async def call(self, read):
        page = [self.saved[read.tip]]
        while page[0].parent and len(page) < read.limit:
            page.insert(0, self.saved[page[0].parent])
        return History(entries=page)

    async def read(self):
        await trio.testing.wait_all_tasks_blocked()
        self.reading.set()
        await self.relay.caught_up()
        heard, self.heard = self.heard, []
        return heard


async def test_a_stalled_reader_costs_little_and_still_hears_all_that_lasts(nursery):
    rig = await Rig().start(nursery)
    lasting = []
    for number in range(2000):
        lasting.append(rig.save(str(number), str(number - 1) if number else None))
        rig.publish(lasting[-1], OutputGrew(call=None, tail="passing"))
        if number % 500 == 499:
            lasting.append(TurnEnded(id=f"turn {number}", outcome="done"))
            rig.publish(lasting[-1])
    rig.publish(*(Streamed(kind="text", text=letter) for letter in "unfinished"))
    await trio.testing.wait_all_tasks_blocked()
    assert len(rig.relay._queue) < BACKLOG + 10
    heard = [event for event in await rig.read() if not isinstance(event, OutputGrew)]
    assert heard == [*lasting, Streamed(kind="text", text="unfinished")]


async def test_a_snapshot_is_told_as_what_it_skipped(nursery):
    rig = await Rig().start(nursery)
    rig.publish(rig.save("a", None), Streamed(kind="text", text="be"))
    await rig.read()
    draft = (Streamed(kind="text", text="begun"),)
    skipped = rig.save("b", "a")
    rig.publish(EMPTY.model_copy(update={"tip": "b", "draft": draft}))
    assert await rig.read() == [skipped, Streamed(kind="text", text="gun")]
    rig.save("other branch", "a")
    rig.publish(EMPTY.model_copy(update={"tip": "other branch"}))
    assert await rig.read() == [TipMoved(tip="other branch")]
