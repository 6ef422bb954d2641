import threading

from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply
from tests.support.sessions import add_session, store_at


def saved(reprise, *sessions):
    database = store_at(reprise.home / "reprise.sqlite")
    with database.writing(sync=False) as sql:
        for session in sessions:
            add_session(sql, *session, server=reprise.model.url)
    database.close()


def titles(reprise):
    return [title for (title,) in reprise.sql("SELECT title FROM sessions ORDER BY rowid")]


def test_picking_naming_and_deleting(reprise, model):
    here = reprise.folder
    saved(
        reprise,
        ("0000000a", here, "Fourth is not", "fourth is not recent enough"),
        ("0000000b", here, "Parser notes", "about the parser", "It has an ambiguity"),
        ("0000000c", here, "what is TCP", "what is TCP"),
        ("0000000d", here, "Newest"),
    )
    model.aside = "TCP overview"
    with Screen(reprise, "-r", ready=False) as screen:
        screen.wait("> Newest", "TCP overview")
        assert len(model.asides) == 1
        screen.type("ambig")
        screen.press("enter")
        screen.wait("Resumed reprise-0000000b · Parser notes")
        screen.submit("/rename Grammar")
        screen.submit("/tag db -old")
        screen.wait("now called “Grammar”", "Tags: #db")
        screen.submit("/history --tag db")
        screen.wait("> Grammar #db", "1 of 1")
        screen.press("esc", "esc")

        model.say(Reply("Working on it", hold=threading.Event()))
        screen.submit("/resume 1")
        screen.wait("Resumed reprise-0000000d")
        screen.submit("go")
        screen.wait("Working on it")
        screen.press("meta s")
        screen.wait("● working")
        screen.press("ctrl k")
        screen.wait("It is running")
        screen.press("y")
        screen.wait("Deleted “Newest”", "Resumed reprise-0000000c")
        screen.press("ctrl r", *"Mine", "enter")
        screen.wait("> Mine")
        screen.press("esc")
        screen.submit("/resume 9")
        screen.wait("There is no session 9: this folder has 3")
        assert screen.leave() == 0
    assert titles(reprise) == ["Fourth is not", "Grammar", "Mine"]


def test_other_folders_sessions_are_copied_or_moved_here(reprise, model):
    (other := reprise.root / "other").mkdir()
    saved(reprise, ("0000000a", reprise.root / "gone", "Orphan"), ("0000000b", other, "Far away"))
    with Screen(reprise) as screen:
        screen.submit("/resume")
        screen.wait("No sessions in this folder yet")
        screen.press("tab")
        screen.wait("> Far away", "enter copy here")
        screen.press("enter")
        screen.wait("a copy of reprise-0000000b, which stays in ~/other")
        screen.press("meta s", "tab", *"orph", "ctrl s", "enter")
        screen.wait("Its own folder, ~/gone, is gone")
        screen.press("y")
        screen.wait("Resumed reprise-0000000a", "Nothing to compact")
    folders = [(str(folder),) for folder in (reprise.folder, other, reprise.folder)]
    wait_for(lambda: reprise.sql("SELECT folder FROM sessions ORDER BY rowid") == folders)
