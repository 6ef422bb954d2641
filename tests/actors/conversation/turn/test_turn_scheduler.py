import pytest
import trio

from reprise.actors.conversation.inbox import Inbox, InboxItem
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.scheduler import GATHER_NOTICES_S, TurnScheduler
from reprise.actors.conversation.turn.state import NoticesHeld, PromptQueued
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.secrets.mask import Mask

TURN_S = 10


class Rig:
    """A scheduler over a journal that is never saved. Its turns only take time."""

    def __init__(self, nursery):
        self.starts, self.finished, self.saving_s = [], 0, 0
        self.publisher = Publisher(None, "a", Mask())
        info = SessionInfo("a", "/", 0, 0)
        self.journal = Journal(None, self.publisher, info, Lease("test", 1), Mask())
        self.inbox = Inbox(self.journal, self.publisher)
        parts = (nursery, self.publisher, self.journal, self.inbox)
        self.scheduler = TurnScheduler(*parts, run_turn=self.run, notices_start_turns=lambda: True)

    async def run(self, scope, resumed):
        self.starts.append(trio.current_time())
        with scope:
            await trio.sleep(TURN_S)
            self.finished += 1
        await trio.sleep(self.saving_s)

    def prompt(self, text):
        self.inbox.add(InboxItem(body=UserMessage(text=text), prompt=Prompt(text=text)))
        self.scheduler.send(PromptQueued())

    def notice(self):
        self.inbox.add(InboxItem(body=Note(text="a job ended"), wakes=True))
        self.scheduler.start_turn_if_due()


@pytest.fixture
def rig(nursery):
    return Rig(nursery)


async def test_a_prompt_and_its_turn_are_recorded_with_no_await_between(rig, autojump_clock):
    rig.prompt("first")
    rig.prompt("second")
    assert [entry.body.text for entry in rig.journal.entries] == ["first"]
    assert recovery.TURN in rig.journal.slots and rig.publisher.state.running
    await trio.sleep(3 * TURN_S)
    assert rig.starts == [0, TURN_S] and not rig.publisher.state.running


async def test_an_interrupt_cancels_the_turn_and_starts_no_other(rig, autojump_clock):
    rig.prompt("first")
    rig.prompt("second")
    await rig.scheduler.interrupt()
    assert trio.current_time() == 0 and rig.scheduler.holder is None
    rig.notice()
    await trio.sleep(TURN_S)
    assert rig.starts == [0]


async def test_a_message_sent_while_an_interrupted_turn_ends_gets_a_whole_turn(
    rig, nursery, autojump_clock
):
    rig.saving_s = 1
    rig.prompt("first")
    nursery.start_soon(rig.scheduler.interrupt)
    await trio.sleep(0.5)
    rig.prompt("second")
    await trio.sleep(3 * TURN_S)
    assert rig.starts == [0, 1] and rig.finished == 1


async def test_notices_that_come_together_share_a_turn_and_wait_while_the_user_types(
    rig, autojump_clock
):
    rig.notice()
    await trio.sleep(GATHER_NOTICES_S / 2)
    rig.notice()
    assert rig.publisher.state.notice_due
    await trio.sleep_until(100)
    rig.scheduler.send(NoticesHeld(True))
    rig.notice()
    await trio.sleep_until(200)
    rig.scheduler.send(NoticesHeld(False))
    await trio.sleep_until(300)
    assert rig.starts == [GATHER_NOTICES_S, pytest.approx(200, abs=0.3)]


async def test_the_timer_of_an_earlier_notice_does_not_hurry_a_later_one(rig, autojump_clock):
    rig.notice()
    await trio.sleep(GATHER_NOTICES_S / 2)
    rig.prompt("go")
    rig.notice()
    await trio.sleep(100)
    assert rig.starts == [GATHER_NOTICES_S / 2, GATHER_NOTICES_S * 1.5 + TURN_S]
