import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol.content import (
    AssistantMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.entries import Entry, Halt, Note, Reminder
from reprise.actors.protocol.events import Streamed
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import History
from reprise.actors.protocol.view import Snapshot
from reprise.ui.session.session import Session
from reprise.ui.terminal.conversation import ScreenServices, ScreenSession
from reprise.ui.terminal.find_bar import search
from reprise.ui.terminal.rows import plain
from reprise.ui.terminal.transcript.blocks import Notice
from reprise.ui.terminal.transcript.log import BlockLog
from reprise.ui.terminal.transcript.render import RenderOptions
from reprise.ui.terminal.transcript.viewport import RowPosition, Viewport


def chain(bodies):
    return [
        Entry(id=str(n), parent=str(n - 1) if n else None, at=0, body=body)
        for n, body in enumerate(bodies)
    ]


def turn(number):
    call = ToolCall(id=f"c{number}", name="read_file", arguments={"path": f"/work/f{number}"})
    return [
        UserMessage(text=f"question {number}"),
        AssistantMessage(blocks=(Thinking(text="hm", seconds=2), call)),
        ToolResult(call=call.id, name=call.name, text=f"hidden {number} words"),
        Reminder(topic="loop", text="never shown"),
        AssistantMessage(blocks=(Text(text=f"answer {number}\n\nand more"),)),
    ]


TURNS = chain([body for number in range(200) for body in turn(number)])


def viewport_of(entries, renderers=None):
    log = BlockLog(renderers or {})
    for entry in entries:
        log.append(entry)
    return Viewport(log, "/work")


def lines(viewport, height=10_000, width=40):
    shown = viewport.lay_out(viewport.options._replace(width=width), height)
    return [plain(row).rstrip() for _, row in shown]


def test_a_turn_reads_as_it_happened():
    failed = Halt(outcome="failed", reason="no credit")
    assert [line for line in lines(viewport_of(chain([*turn(1), failed]))) if line] == [
        "› question 1",
        "∴ Thought 2.0s",
        "● Read f1 · 1 line",
        "  answer 1",
        "  and more",
        "✖ Failed · no credit",
    ]


@given(st.integers(1, 19))
def test_paging_in_gives_the_same_rows_wherever_the_page_ends(cut):
    viewport = viewport_of([])
    viewport.log.prepend(TURNS[cut:20])
    viewport.log.prepend(TURNS[:cut])
    assert lines(viewport) == lines(viewport_of(TURNS[:20]))


@given(st.integers(1, 30), st.lists(st.integers(-25, 25), max_size=10))
def test_scrolling_is_a_window_on_all_the_rows(height, steps):
    viewport = viewport_of(TURNS[:20])
    whole = lines(viewport)
    top = last = len(whole) - height
    lines(viewport, height)
    for step in steps:
        viewport.scroll(step)
        top = max(0, min(last, top + step))
        assert lines(viewport, height) == whole[top : top + height]
        assert (viewport.top is None) == (top == last)


def test_the_view_holds_through_streaming_a_notice_saving_and_paging():
    viewport, text = viewport_of([]), "".join(f"line {n}\n\n" for n in range(30))
    log = viewport.log
    log.prepend(TURNS[5:10])
    log.set_draft([Streamed(kind="thinking", text="hm"), Streamed(kind="text", text=text)])
    lines(viewport, 8)
    viewport.scroll(-20)
    held = lines(viewport, 8)
    log.add(Notice("meanwhile"))
    assert lines(viewport, 8) == held
    answer = AssistantMessage(blocks=(Thinking(text="hm"), Text(text=text + "end")))
    log.append(Entry(id="a", parent="9", at=0, body=answer))
    log.prepend(TURNS[:5])
    assert lines(viewport, 8) == held


def test_only_what_is_in_view_is_built_and_a_faulty_block_spoils_only_itself():
    built = []

    def draw(note, _options):
        built.append(note.text)
        return [[("", str(1000 // (999 - int(note.text))))]]

    viewport = viewport_of(chain([Note(text=str(n)) for n in range(1000)]), {Note: draw})
    for _ in range(3):
        assert lines(viewport, 3) == ["1000", "", "✖ This could not be drawn; /export has it."]
    assert built == ["999", "998"]


@pytest.mark.parametrize("width", [1, 7, 26, 200])
def test_a_huge_message_or_diff_folds_to_a_few_rows(width):
    call = ToolCall(id="c", name="write_file", arguments={"path": "big"})
    diff = "--- a/big\n+++ b/big\n@@ -0,0 +1,50000 @@\n" + "+宽 line\n" * 50_000
    result = ToolResult(call="c", name=call.name, text="", diff=diff)
    bodies = [UserMessage(text="word " * 1_000_000), AssistantMessage(blocks=(call,)), result]
    shown = lines(viewport_of(chain(bodies)), width=width)
    assert len(shown) < 38
    assert width < 26 or "● Write big +50000 -0" in shown


class Store:
    """Answers `ReadHistory` from `TURNS`."""

    def __init__(self):
        self.read = 0

    async def call(self, request, _session):
        page = TURNS[: int(request.tip) + 1][-request.limit :]
        self.read += len(page)
        return History(entries=tuple(page))


def at(tip):
    return Snapshot(info=SessionInfo("s", "/work", 0, 0), tip=tip)


def jump(conversation, view):
    conversation.session.state = conversation.session.state.after(view, 0)
    conversation.on_event(view)


async def test_a_search_pages_back_and_unfolds_its_hit(nursery):
    store = Store()
    conversation = ScreenSession(
        Session(store, at("999")), ScreenServices(nursery, {}, lambda: None)
    )
    await conversation.catch_up()
    assert store.read < 200
    viewport, end = conversation.viewport, RowPosition(conversation.log.end, 0)
    viewport.lay_out(RenderOptions(13), 5)
    hit = await search(conversation, "HIDDEN 3 words", end, -1)
    assert plain(viewport.rows_of(hit.block)[hit.row]).strip() == "│ hidden 3"
    assert await search(conversation, "hidden 3 words", hit, 1) is None
    assert await search(conversation, "never shown", end, -1) is None


async def test_missed_entries_are_added_in_place_and_another_branch_starts_afresh(nursery):
    conversation = ScreenSession(
        Session(Store(), at("49")), ScreenServices(nursery, {}, lambda: None)
    )
    await conversation.catch_up()
    lines(conversation.viewport, 5)
    conversation.viewport.scroll(-12)
    held = lines(conversation.viewport, 5)
    jump(conversation, at("99"))
    await conversation.catch_up()
    assert lines(conversation.viewport, 5) == held

    jump(conversation, at("4"))
    conversation.notice("Went back")
    await conversation.catch_up()
    assert lines(conversation.viewport, 5) == ["  answer 0", "", "  and more", "", "· Went back"]
