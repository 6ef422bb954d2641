"""Whenever a page's connection drops, it ends up with the rows that the export has."""

from dataclasses import replace
from types import SimpleNamespace

import trio
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.content import ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.entries import Reminder
from reprise.actors.protocol.events import EntryAdded, Progress, Queued, State, TipMoved
from reprise.actors.protocol.rewind import FindLastTurn
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import History, ListedSession, SessionList
from reprise.actors.protocol.view import Holder, Snapshot
from reprise.actors.transcripts.html.rows import Rows
from reprise.ui.session.session import Session
from reprise.ui.web import panels
from reprise.ui.web.frames import PAGE_ENTRIES, FrameBuilder, older_rows
from reprise.ui.web.listing import list_sessions
from reprise.ui.web.page_session import PageSession
from reprise.ui.web.requests import ReadSessions
from tests.support.sample_conversations import MARKUP, chain, said

INFO = SessionInfo("reprise-0000", "/work", 0, 0)


def turn(calls):
    asked = [ToolCall(name="ls", arguments={"path": str(number)}) for number in range(calls)]
    results = [ToolResult(call=one.id, name="ls", text="a") for one in asked]
    return [UserMessage(text="go"), said("looking", *asked), *results]


class Store:
    def __init__(self, entries):
        self.entries = entries
        self.read = 0

    async def call(self, request, _session):
        if isinstance(request, FindLastTurn):
            return History(entries=())
        end = [entry.id for entry in self.entries].index(request.tip) + 1
        page = self.entries[max(0, end - request.limit) : end]
        self.read += len(page)
        return History(entries=page)


def hear(page_session, event):
    page_session.session.state = page_session.session.state.after(event, 0)


class Page:
    """What the script in the browser does with frames."""

    def __init__(self):
        self.rows, self.tip, self.older = {}, None, None

    def paint(self, frame):
        if frame is not None:
            if frame.get("afresh"):
                self.rows, self.older = {}, frame["older"]
            self.rows.update(frame["rows"])
            self.tip = frame["tip"]

    async def read_all(self, page_session):
        while self.older:
            page = await older_rows(page_session, self.older)
            self.rows, self.older = {**dict(page["rows"]), **self.rows}, page["older"]
        return list(self.rows.items())


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([0, 1, 3, PAGE_ENTRIES + 5]), min_size=1, max_size=5),
    st.lists(st.tuples(st.sampled_from([1, 2, 5, 70]), st.booleans()), max_size=8),
)
def test_no_row_is_lost_or_repeated(turns, moments):
    entries = chain(*(body for calls in turns for body in turn(calls)))
    page_session, page = PageSession(Session(Store(entries), Snapshot(info=INFO))), Page()

    async def run():
        frames, heard = FrameBuilder(page_session, None), 0
        for count, drops in (*moments, (len(entries), False)):
            for entry in entries[heard : heard + count]:
                hear(page_session, EntryAdded(entry=entry))
            heard += count
            frame = await frames.frame()
            if drops:  # with the frame on its way
                frames = FrameBuilder(page_session, page.tip)
            else:
                page.paint(frame)
        assert await frames.frame() is None
        assert await page.read_all(page_session) == Rows(page_session).draw(entries)

    trio.run(run)


async def test_a_long_session_costs_one_page_and_a_rewind_draws_it_afresh():
    entries = chain(*(body for _ in range(300) for body in turn(1)))
    store, page = Store(entries), Page()
    page_session = PageSession(Session(store, Snapshot(info=INFO, tip=entries[-1].id)))
    frames = FrameBuilder(page_session, None)
    page.paint(await frames.frame())
    assert store.read == PAGE_ENTRIES and page.older
    hear(page_session, TipMoved(tip=entries[2].id))
    page.paint(await frames.frame())
    assert (list(page.rows.items()), page.older) == (Rows(page_session).draw(entries[:3]), None)


def shown(state, **more):
    page_session = PageSession(Session(None, Snapshot(info=INFO, state=state, **more)))
    parts = panels.parts(page_session, page_session.view)
    return BeautifulSoup(parts["status"] + parts["cards"], "html.parser")


def test_a_card_shows_exactly_what_would_run_and_a_viewer_gets_no_controls():
    action = Action(tool="execute", command="ls\r\x1b[2K\u202e; rm a")
    state = State(cards=[Card(id="c", action=action)], progress=Progress(label="compacting"))
    assert shown(state).pre.text == r"ls\r\x1b[2K\u202e; rm a"
    buttons = shown(state).select("button:not([hidden])")
    assert [one.text for one in buttons] == ["Stop", "Allow once", "Reject"]
    viewed = shown(state, holder=Holder(supervisor="s", pid=1, description="another"))
    assert [one.text for one in viewed.select("button")] == ["Take over"]


def test_a_card_keeps_the_order_of_a_command_and_says_how_long_a_diff_is():
    command = Action(tool="execute", command="cat שלום עולם > ב \u200f<\u200f c\u200b")
    card = shown(State(cards=[Card(id="c", action=command)]))
    assert card.pre.text == r"cat שלום עולם > ב \u200f<\u200f c\u200b"
    assert [one.text for one in card.select("pre bdi")] == ["שלום עולם", "ב"]
    edit = Action(tool="edit_file", paths=["/work/a"], diff="@@ -1 +1,40 @@\n-a\n" + "+b\n" * 40)
    assert "40 lines added, 1 removed" in shown(State(cards=[Card(id="c", action=edit)])).text


def test_the_live_page_shows_what_was_recalled_and_leads_to_it():
    quotes = [excerpts.wrapped(f"reprise-{n}", "e", f"Title {n}", f"{MARKUP}\n{n}") for n in "ab"]
    reminder = Reminder(topic=excerpts.TOPIC, text="\n".join([excerpts.CAUTION, *quotes]))
    (row,) = Rows(PageSession(Session(None, Snapshot(info=INFO)))).draw(chain(reminder))
    page = BeautifulSoup(row.html, "html.parser")
    assert [one["href"] for one in page.select("a")] == ["#reprise-a", "#reprise-b"]
    assert [one.text for one in page.select(".plain")] == [f"{MARKUP}\na", f"{MARKUP}\nb"]


async def test_the_list_shows_markup_as_text_and_marks_the_shown_session_at_once():
    info = replace(INFO, folder=f"/{MARKUP}", title=MARKUP, tags=(MARKUP,))

    async def browse(_):
        return SessionList(sessions=[ListedSession(info=info, quote=MARKUP)], offset=0, total=1)

    request = ReadSessions(id=1, do="sessions", everywhere=True)
    view = Snapshot(info=info, state=State(cards=[Card(id="c")]))
    services = SimpleNamespace(folder="/", drafts=SimpleNamespace(unsent=set))
    listed = await list_sessions(SimpleNamespace(call=browse), services, request, view)
    page = BeautifulSoup(listed["html"], "html.parser")
    assert page.select(".waiting_for_you") and not page.select("script, img, a a")
    assert page.text.count("<script>") == 4


def test_markup_stays_text_in_cards_and_the_status():
    text = MARKUP
    cards = [
        Card(id=text, action=Action(tool=text, paths=[text], diff=text), rules=[text], asker=text),
        Card(id="c", action=Action(tool="t", source=text, arguments=text), reason=text),
        Card(id="c", questions=[Question(question=text, options=[text])]),
    ]
    for card in cards:
        queue = [Queued(id="q", text=text, steering=True)]
        page = shown(State(cards=[card], queue=queue, shell=text, not_saved=text))
        assert not page.select("script, img, a, [onerror]")
        assert page.form.text.count("<script>") >= 2
