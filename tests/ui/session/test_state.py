from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    State,
    StateChanged,
    Streamed,
    TurnEnded,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.view import Holder, Snapshot
from reprise.ui.session.state import RECENT_ENTRIES, SessionState
from tests.support.sample_conversations import chain

EMPTY = Snapshot(info=SessionInfo("s", "/", 0, 0))
RUNNING = StateChanged(state=State(running=True))


def after(*events):
    """The first event arrives at second 0, the next at second 1, and so on."""
    state = SessionState(EMPTY)
    for second, event in enumerate(events):
        state = state.after(event, second)
    return state


def test_a_turn_is_timed_from_when_it_was_first_seen():
    assert after(RUNNING, Streamed(kind="text", text="a"), RUNNING).began == 0
    assert after(RUNNING, StateChanged(state=State())).began is None
    assert after(RUNNING, TurnEnded(id="t", outcome="done"), RUNNING).began == 1


def test_a_retry_is_waited_for_until_the_answer_begins():
    retrying = Retrying(reason="busy", delay_s=5, attempt=1, attempts=3)
    assert after(RUNNING, retrying, RUNNING).retry == (retrying, 6)
    assert after(RUNNING, retrying, Streamed(kind="text", text="a")).retry is None


def test_output_is_kept_only_while_its_command_runs():
    (result,) = chain(ToolResult(call="a", name="execute", text=""))
    grown = [OutputGrew(call=call, tail=f"of {call}") for call in ("a", "b", None)]
    events = [StateChanged(state=State(shell="make")), *grown]
    assert [after(*events).output(call) for call in ("a", None)] == ["of a", "of None"]
    assert after(*events, EntryAdded(entry=result), RUNNING).outputs == {"b": grown[1]}


def test_only_the_newest_entries_are_held():
    entries = chain(*(Note(text=str(number)) for number in range(RECENT_ENTRIES + 5)))
    state = after(*(EntryAdded(entry=entry) for entry in entries))
    assert (state.recent, state.view.tip) == (tuple(entries[5:]), entries[-1].id)


def test_a_closed_session_has_nothing_live_until_a_snapshot_reopens_it():
    live = State(model="m", mode="auto", running=True, cards=[Card(id="c")])
    holder = Holder(supervisor="x", pid=1, description="another")
    events = [Snapshot(info=EMPTY.info, tip="e", state=live, holder=holder), Closed(reason="why")]
    idle = Snapshot(info=EMPTY.info, tip="e", state=State(model="m", mode="auto"))
    assert after(*events) == SessionState(idle, closed="why")
    assert after(*events, EMPTY) == SessionState(EMPTY)
