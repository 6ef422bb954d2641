import trio
import trio.testing

from reprise.actors.protocol.entries import Entry, Note
from reprise.actors.protocol.events import EntryAdded, OutputGrew, Streamed, TipMoved, TurnEnded
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import History
from reprise.actors.protocol.view import Snapshot
from reprise.supervisor.gateway.client import Received
from reprise.supervisor.launch import Launched
from reprise.ui.session.client import SessionClient
from reprise.ui.session.event_queue import BACKLOG, EventQueue

EMPTY = Snapshot(info=SessionInfo("s", "/", 0, 0))


class Rig:
    """A queue between a supervisor and a reader that are both played by the test."""

    def __init__(self):
        self.saved, self.heard = {}, []
        self.reading = trio.Event()
        self.queue = EventQueue(lambda _, event, __: self.heard.append(event), self.reading.wait)
        self.client = SessionClient(Launched("/unused/socket", "token"), self.queue.put)
        self.client.call = self.call

    async def start(self, nursery):
        nursery.start_soon(self.queue.run)
        self.publish(EMPTY)
        self.queue.follow(self.client.sessions["s"])
        return self

    def publish(self, *events):
        for event in events:
            self.client.receive(Received("s", None, event))

    def save(self, id, parent):
        self.saved[id] = Entry(id=id, parent=parent, at=0, body=Note(text=id))
        return EntryAdded(entry=self.saved[id])

    async def call(self, read, _session):
        page = [self.saved[read.tip]]
        while page[0].parent and len(page) < read.limit:
            page.insert(0, self.saved[page[0].parent])
        return History(entries=page)

    async def read(self):
        await trio.testing.wait_all_tasks_blocked()
        self.reading.set()
        await self.queue.caught_up()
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
    assert len(rig.queue._queue) < BACKLOG + 10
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


async def test_entries_are_read_back_after_a_restart_but_not_after_a_redo(nursery):
    rig = await Rig().start(nursery)
    unannounced, restart = rig.save("a", None), TipMoved(tip="a", reloaded=True)
    rig.publish(restart)
    assert await rig.read() == [unannounced, restart]
    rig.save("b", "a")
    rig.publish(TipMoved(tip="b"))
    assert await rig.read() == [TipMoved(tip="b")]
