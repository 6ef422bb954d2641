import pytest

from reprise.ui.terminal.editor.pastes import Paste
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList
from tests.support.widgets import press, shown

ITEMS = [ListItem(n, f"job {n} 解释\x1b[2J", "make test", f"{n}s") for n in range(30)]


def new_list(events):
    return SearchList(
        "Jobs",
        ITEMS,
        on_choose=lambda item: events.append(item.key),
        on_close=lambda: events.append("closed"),
        actions={"ctrl k": ("stop", lambda item: events.append(-item.key))},
        selected=12,
    )


def test_choosing_searching_and_acting():
    jobs = new_list(events := [])
    assert shown(jobs, 46, 8) == [
        "╭─ Jobs ─────────────────────────────────────╮",
        "│ Search: type to narrow the list            │",
        "│   ↑ 11 above                               │",
        "│   job 11 解释  make test               11s │",
        "│ > job 12 解释  make test               12s │",
        "│   ↓ 17 below                               │",
        "│ enter choose · ctrl+k stop · esc close     │",
        "╰────────────────────────────────────────────╯",
    ]
    assert "enter choose" in shown(jobs, 46, 7)[-2]
    jobs.set_items(ITEMS[5:])
    press(jobs, "page down", "ctrl k", Paste("MAKE\n7"), "down", "enter", "z", "enter")
    assert "No matches" in shown(jobs, 46, 8)[3]
    press(jobs, "esc", "enter", "esc")
    assert events == [-13, 17, 5, "closed"]


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (7, 3), (24, 7), (200, 2)])
def test_any_size(size):
    assert len(shown(new_list([]), *size)) == size[1]
