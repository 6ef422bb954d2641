import socket

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.link import FrameLink
from reprise.actors.runtime.mailbox import CREDIT, Mailbox
from reprise.actors.runtime.message import Message, Returns
from reprise.supervisor.processes.router import Router


class Echoed(Message):
    text: str


class Echo(Message, Returns[Echoed]):
    text: str = ""


@pytest.fixture
def join(nursery):
    """Makes a mailbox that is connected to a router by a real socket pair."""
    router = Router()

    def join(address, handler=None):
        near, far = map(FrameLink, socket.socketpair())
        mailbox, route = Mailbox(address, far.send), router.add(address, near.send)
        nursery.start_soon(far.run, mailbox.deliver)
        nursery.start_soon(near.run, lambda frame: router.route(route, frame))
        nursery.start_soon(mailbox.serve, {Echo: handler} if handler else {})
        mailbox.die = lambda: router.remove(route)
        return mailbox

    return join


async def test_two_actors_that_flood_each_other_do_not_deadlock(join):
    pair = [join(name, lambda echo: Echoed(text=echo.text)) for name in "ab"]

    async def ask(mailbox, to, text):
        assert (await mailbox.call(to, Echo(text=text))).text == text

    async with trio.open_nursery() as nursery:
        for number in range(300):
            nursery.start_soon(ask, pair[0], "b", f"{number}" * 10_000)
            nursery.start_soon(ask, pair[1], "a", f"{number}" * 10_000)


async def test_a_sender_waits_for_credit_but_an_urgent_message_does_not(join, nursery):
    arrived, go_on = [], trio.Event()

    async def slow(echo):
        arrived.append(echo.text)
        if echo.text != "urgent":
            await go_on.wait()

    async def flood():
        for number in range(CREDIT * 2):
            await sender.cast("slow", Echo(text=str(number)))

    sender, _ = join("sender"), join("slow", slow)
    nursery.start_soon(flood)
    await wait_all_tasks_blocked(0.05)
    await sender.call("slow", Echo(text="urgent"), urgent=True)
    assert arrived == [*map(str, range(CREDIT)), "urgent"]
    go_on.set()
    await sender.call("slow", Echo())
    await wait_all_tasks_blocked(0.05)
    assert [text for text in arrived if text.isdigit()] == [*map(str, range(CREDIT * 2))]


async def test_a_cancel_or_a_death_reaches_the_other_side(join, nursery):
    began, cancelled = trio.Semaphore(0), trio.Semaphore(0)

    async def never(_):
        began.release()
        try:
            await trio.sleep_forever()
        finally:
            cancelled.release()

    caller, doomed, server = join("caller"), join("doomed"), join("server", never)
    async with trio.open_nursery() as calls:
        calls.start_soon(caller.call, "server", Echo())
        await began.acquire()
        calls.cancel_scope.cancel()
    await cancelled.acquire()

    await doomed.cast("server", Echo())
    await began.acquire()
    doomed.die()
    await cancelled.acquire()

    async def die_once_called():
        await began.acquire()
        server.die()

    nursery.start_soon(die_once_called)
    for _ in range(CREDIT + 1):  # each failure returns its credit
        with pytest.raises(Refused, match="has ended"):
            await caller.call("server", Echo())


def test_a_process_is_known_by_its_start_time_as_well_as_its_pid():
    me = processes.current()
    assert me.is_alive() and not me._replace(started=me.started - 1).is_alive()


def test_the_portable_fallback_sees_the_same_processes(monkeypatch):
    me = processes.current()
    monkeypatch.setattr(processes, "LINUX", False)
    portable = processes.current()
    assert (portable.parent, portable.session) == (me.parent, me.session)
    assert portable.is_alive() and portable in processes.everyone()
