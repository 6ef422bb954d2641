from contextlib import closing

import pytest

from reprise.actors.protocol.recall import SearchSessions
from reprise.actors.store.queries import QUERIES
from reprise.ui.terminal.picker.matches import MatchList
from tests.support.histories import save
from tests.support.sessions import store_at
from tests.support.widgets import press, shown

SIZE = (72, 14)


@pytest.fixture
def opened():
    with closing(store_at(None)) as database:
        sql, closed = database.sql, []
        turns = [text for n in range(6) for text in (f"question {n}", f"the 缓存 cache, part {n}")]
        entries = save(sql, "long", *turns, folder="/here", title="Many")
        save(sql, "far", "x " * 90 + "a cache \x1b[31mfar away", "ok", folder="/far", title="One")

        def ask(query):
            panel.take(query, QUERIES[type(query)](sql, query))

        matches = QUERIES[SearchSessions](sql, SearchSessions(words="cache")).matches
        panel = MatchList("cache", "/here", matches, ask, closed.append)
        yield panel, closed, entries


def lines(panel):
    return [line.strip("│ ") for line in shown(panel, *SIZE)[1:-1] if line.strip("│ ")]


def test_sessions_are_grouped_and_narrowed_to_the_project(opened):
    panel, closed, _ = opened
    assert [" ".join(line.split()) for line in lines(panel)[:5]] == [
        "2 sessions",
        "> Many 6 hits · just now",
        "the 缓存 cache, part 5",
        "One 1 hit · /far · just now",
        "…" + "x " * 15 + "a cache far away",
    ]
    press(panel, "tab")
    assert lines(panel)[0] == "1 session in this project"
    press(panel, "esc")
    assert closed == [None]


def test_a_preview_shows_neighbours_scrolls_and_goes_back(opened):
    panel, closed, entries = opened
    press(panel, "enter")
    assert lines(panel)[1:5] == [
        "> Match 1 of 6 · just now",
        "you   question 0",
        "agent the 缓存 cache, part 0",
        "you   question 1",
    ]
    press(panel, *["page down"] * 5)
    assert "agent the 缓存 cache, part 5" in lines(panel)
    assert any(line.startswith("> Match 5") for line in lines(panel))
    press(panel, "right", "s", "b", "enter")
    assert [(one.info.id, one.summarized, one.tip) for one in closed] == [
        ("long", True, entries[-1]),
        ("long", True, None),
    ]
    press(panel, "esc")
    assert lines(panel)[0] == "2 sessions"


@pytest.mark.parametrize("size", [(1, 1), (9, 3), (24, 7), (40, 10), (200, 60)])
def test_it_fits_any_terminal(opened, size):
    panel, _, _ = opened
    for key in ("down", "enter", "page down", "left", "esc"):
        press(panel, key)
        canvas = panel.render(size, True)
        assert (canvas.cols(), canvas.rows()) == size
