import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from reprise.actors.protocol.gateway import Activity
from reprise.actors.protocol.status import Status
from reprise.actors.protocol.store import Amendment
from reprise.actors.runtime.errors import Refused
from reprise.actors.store.queries import list_sessions
from reprise.ui.terminal.picker.sessions import SessionPicker
from tests.support.sessions import add_session, store_at
from tests.support.widgets import press, shown


class Rig:
    """The picker on a real store, with the changes that it asks for written down."""

    def __init__(self, nursery):
        self.database = store_at(None)
        self.spawn = nursery.start_soon
        self.activity = {}
        self.asked = []
        self.reads = 0

    def add(self, id, title, *more, folder="/work", **options):
        with self.database.writing(sync=False) as sql:
            add_session(sql, id, folder, title, *more, **options)

    async def open(self, **options):
        self.picker = SessionPicker(self, "/work", self.asked.append, **options)
        self.spawn(self.picker.run)

    async def press(self, *keys):
        press(self.picker, *keys)
        await wait_all_tasks_blocked()

    async def lines(self, width=80, height=14):
        """Inside the frame."""
        for _ in range(2):  # drawing asks for the rows that came into sight
            await wait_all_tasks_blocked()
            lines = shown(self.picker, width, height)
        return [line[2:-2].rstrip() for line in lines[1:-1]]

    async def browse(self, query):
        await trio.lowlevel.checkpoint()
        self.reads += 1
        with self.database.reading() as sql:
            return list_sessions(sql, query)

    async def amend(self, session, amendment):
        self.asked.append((session, amendment))

    async def delete(self, info):
        raise Refused("locked", f"{info.id} is open in another terminal")

    def redraw(self):
        pass


@pytest.fixture
async def rig(nursery, mock_clock):
    return Rig(nursery)


@pytest.fixture
async def full(rig):
    rig.add("0000000e", "Elsewhere", folder="/other", age_s=4e7)
    rig.add("0000000a", "hi", "hi", "hello there", age_s=2e5)
    rig.add("0000000b", "hi", "hi", "same", age_s=9e4)
    rig.add("0000000c", "hi", "hi", "same", age_s=7300, add_tags=("ci",))
    rig.add(
        "0000000d", "尾递归解释", "什么是尾递归", "A call in tail position reuses it", age_s=700
    )
    rig.add("0000000f", "Flaky [b test\x1b[2J", "why is the build flaky")
    for id, waiting in (("reprise-0000000f", False), ("reprise-0000000d", True)):
        status = Status("waiting_for_you" if waiting else "working")
        rig.activity[id] = Activity(
            session=id, title="", running=True, busy=True, waiting=waiting, status=status
        )
    await rig.open(current="reprise-0000000d")
    return rig


async def test_the_list_at_each_width(full):
    assert await full.lines() == [
        "This folder: /work                                       ctrl+o running work",
        "Search: titles and messages, or tag:NAME",
        "",
        "  Flaky [b test  why is the build flaky  ● working          2 msgs  just now",
        "> 尾递归解释  什么是尾递归               ◆ waiting for you  2 msgs   11m ago",
        "  hi · 0000000c #ci                                         2 msgs    2h ago",
        "  hi · 0000000b                                             2 msgs    1d ago",
        "  hi · hello there                                          2 msgs    2d ago",
        "",
        "  2 of 5 · reprise-0000000d · open now · 什么是尾递归",
        "enter open · tab all folders · esc close · ctrl+r rename · ctrl+k delete",
        "ctrl+t tags · s summarized",
    ]
    assert (await full.lines(160))[3].endswith("● working          scripted  2 msgs  just now")
    assert (await full.lines(56))[3] == "  Flaky [b test          ● working          just now"
    assert (await full.lines(40))[3:5] == [
        "  Flaky [b test          ●  just now",
        "> 尾递归解释             ◆   11m ago",
    ]
    for size in [(1, 1), (3, 2), (7, 30), (26, 7), (200, 3)]:
        assert len(shown(full.picker, *size)) == size[1]


async def test_searching(full):
    await full.press(*"reuses")
    assert (await full.lines())[3].startswith("> 尾递归解释  “…in tail position reuses")
    assert "reuses" in (await full.lines(48))[3]
    await full.press("esc", *"there")
    assert (await full.lines())[3].startswith("> hi · hello there  “hello there”")
    await full.press("esc", *"tag:ci")
    assert [line[:20] for line in (await full.lines())[3:5]] == ["> hi · 0000000c #ci ", ""]
    await full.press("esc", *'else "(*')
    assert (await full.lines())[3] == "  No matches"
    await full.press("ctrl w", "tab")
    lines = await full.lines()
    assert lines[0].startswith("Every folder  ")
    assert lines[3].split() == ["> ".strip(), "Elsewhere", "hi", "other", "2", "msgs", "1y", "ago"]
    await full.press("esc", "esc")
    assert full.asked == [None]


async def test_keys_typed_ahead_act_on_the_list_that_they_asked_for(full):
    await full.press(*"hi", "down", "ctrl s", "enter")
    [picked] = full.asked
    assert (picked.info.id, picked.summarized) == ("reprise-0000000b", True)


@pytest.mark.parametrize(
    ("keys", "session", "summarized"),
    [(["s"], "c", True), (["s", "s"], "c", False), ([*"same", "down"], "b", False)],
)
async def test_s_alone_switches_to_summarized_and_keeps_the_mark(full, keys, session, summarized):
    await full.press("down", *keys, "enter")
    assert [(one.info.id[-1], one.summarized) for one in full.asked] == [(session, summarized)]


async def test_renaming_tagging_and_deleting(full):
    await full.press("ctrl r", *"New", "enter")
    await full.press("ctrl r", "end", "2", "enter")
    await full.press("down", "ctrl t", "ctrl u", *"#db", "enter")
    assert full.asked == [
        ("reprise-0000000d", Amendment(title="New", named=True)),
        ("reprise-0000000d", Amendment(title="尾递归解释2", named=True)),
        ("reprise-0000000c", Amendment(add_tags=("db",), remove_tags=("ci",))),
    ]
    await full.press("up", "ctrl k", "x")
    assert "its turn, subagents and jobs are stopped" in " ".join(await full.lines(160))
    await full.press("n")
    assert "another terminal" not in " ".join(await full.lines())
    await full.press("ctrl k", "y")
    assert (await full.lines())[-1] == "reprise-0000000d is open in another terminal"


async def test_an_empty_folder(rig):
    await rig.open()
    await rig.press("down", "enter", "ctrl k")
    assert (await rig.lines())[3] == "  No sessions in this folder yet" and not rig.asked


async def test_a_long_list_opens_at_the_open_session_and_reads_only_what_is_seen(rig):
    for number in range(450):
        rig.add(f"{number:08}", "Twin" if number in (0, 449) else f"Session {number}", "x", "y")
    await rig.open(current="reprise-00000120")
    lines = await rig.lines()
    assert (lines[2], lines[8][:13], rig.reads) == ("  ↑ 324 above", "> Session 120", 1)
    await rig.press("ctrl end", "page up")
    assert (await rig.lines())[8].startswith("> Session 6 ")
    await rig.press("ctrl home")
    assert (await rig.lines())[3].startswith("> Twin · 00000449")
    assert rig.reads == 3
