"""The same commands have the same effect, whichever front end they are typed into."""

from contextlib import contextmanager

import pytest

from tests.support.product import PATIENCE_S, wait_for
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.stdio_clients import Editor, Rpc
from tests.support.web_client import WebProcess, chromium

# Each front end is a context manager for a function that types a line, agrees if the line `asks`,
# and returns once the front end has shown the words `says`.


@contextmanager
def print_mode(reprise, session):
    def enter(line, says, asks=False):
        if asks:
            before = (reprise.folder / "a.txt").read_text()
            assert "--yolo" in reprise.run("--session", session, "-p", line, status=1).stderr
            assert (reprise.folder / "a.txt").read_text() == before
        flags = ["--yolo"] * (asks or not line.startswith("/"))  # a mode does not outlast its run
        assert says in reprise.run("--session", session, "-p", line, *flags).stdout

    yield enter


@contextmanager
def line_mode(reprise, session):
    def enter(line, says, asks=False):
        screen.until(lambda: screen.text.rstrip().endswith(">"))
        screen.type(f"{line}\r")
        if asks:
            screen.until(lambda: screen.text.rstrip().endswith("[y/N]"))
            screen.type("y\r")
        screen.until(lambda: says in screen.text.rpartition(f"> {line}")[2], says)

    with Screen(reprise, "--line", "--session", session, ready=False) as screen:
        yield enter


@contextmanager
def full_screen(reprise, session):
    def enter(line, says, asks=False):
        screen.submit(line)
        if asks:
            screen.wait("enter takes 1")
            screen.press("enter")
        screen.wait(says)
        if line == "/diff":
            screen.press("q")
            screen.wait_gone(says)

    with Screen(reprise, "--session", session) as screen:
        yield enter


@contextmanager
def rpc(reprise, session):
    def enter(line, says, asks=False):
        if not line.startswith("/"):
            assert says in program.ask(line)["text"]
            return
        assert line.split()[0][1:] in listed
        ran = program.call("run_command", line=line)
        assert bool(ran["digest"]) == asks
        if asks:
            assert program.call("run_command", line=line, agreed="stale") == ran
            ran = program.call("run_command", line=line, agreed=ran["digest"])
        assert says in ran["text"]

    program = Rpc(reprise, "--session", session)
    listed = [one["name"] for one in program.call("list_commands")["commands"]]
    yield enter
    assert program.call("look")["info"]["id"] != session
    program.end()


@contextmanager
def acp(reprise, session):
    def enter(line, says, asks=False):
        before, request = len(editor.said()), editor.begin(session, line)
        if asks:
            asked.append(editor.asked(len(asked) + 1))
            editor.choose(asked[-1], "once")
        assert editor.result(request) == {"stopReason": "end_turn"}
        assert says in editor.said()[before:]

    editor, asked = Editor(reprise, official=False), []
    editor.load(session)
    yield enter
    editor.end()


@contextmanager
def browser(reprise, session):
    def enter(line, says, asks=False):
        page.fill("#text", line)
        page.keyboard.press("Enter")
        if asks:
            page.click("[data-agreed]")
        page.get_by_text(says).first.wait_for()
        if page.is_visible("#panel"):
            page.click("#panel .icon[data-close]")

    with chromium() as running:
        page = running.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(WebProcess(reprise, "--session", session).address)
        page.get_by_text("Wrote two").wait_for()
        yield enter
        assert session not in page.url and page.input_value("#text") == "second"


@pytest.mark.parametrize(
    "front_end",
    [
        *(
            pytest.param(one, marks=pytest.mark.thorough)
            for one in (print_mode, line_mode, full_screen, rpc, acp)
        ),
        pytest.param(browser, marks=pytest.mark.programs),
    ],
)
@pytest.mark.long(but=["rpc"])
def test_ten_commands_have_their_effect(reprise, model, front_end):
    reprise.configure("auto_title = false")
    file = reprise.folder / "a.txt"
    model.say(call("write_file", path="a.txt", content="one\n"), "Wrote one. " + "word " * 3000)
    model.say(call("write_file", path="a.txt", content="two\n"), "Wrote two.")
    reprise.run("--line", "--yolo", input="first\nsecond\n")
    session = reprise.sessions()[0]["id"]

    with front_end(reprise, session) as enter:
        enter("/diff", "What this session changed")
        enter("/undo", "Undid the last turn", asks=True)
        assert file.read_text() == "one\n"
        enter("/redo", "Redone")
        assert file.read_text() == "two\n"
        enter("/rewind 1 --files", "Rewound the files only", asks=True)
        assert not file.exists()

        enter("/name Ten commands", "now called")
        assert reprise.sessions()[0]["title"] == "Ten commands"
        enter("/export out.md", "Exported to")
        assert "Wrote two." in (reprise.folder / "out.md").read_text()

        enter("/model other", "uses other")
        enter("/approvals accept-edits", "edits run")
        model.say(call("write_file", path="b.txt", content="three\n" * 3000), "Wrote three.")
        enter("third", "Wrote three.")
        assert (reprise.folder / "b.txt").exists() and model.requests[-1].body["model"] == "other"

        model.aside = "Three files were written."
        enter("/compact", "Compacted")
        assert len(reprise.entries("compaction")) == 1

        enter("/fork 2", "A copy of")
        (fork,) = wait_for(lambda: [one for one in reprise.sessions() if one["id"] != session])
    exported = reprise.run("sessions", "export", fork["id"]).stdout
    assert "Wrote one." in exported and "Wrote two." not in exported


@pytest.mark.thorough
@pytest.mark.long
def test_a_script_gets_lists_and_fails_when_nothing_was_done(reprise, model):
    def enter(line, *flags, status=0):
        done = reprise.run("-c", "-p", line, *flags, status=status)
        return done.stderr if status else done.stdout

    model.say(call("write_file", path="a.txt", content="one\n"), "Wrote one.")
    reprise.run("-p", "--yolo", "first")
    assert "/rewind 1  › first · changed 1 file" in enter("/rewind")
    assert "there is no turn" in enter("/rewind 9", status=1)
    assert "nothing in the list" in enter("/pin absent", status=1)
    assert "cannot be saved" in enter("/fork 1", status=1)

    (file := reprise.folder / "a.txt").write_text("mine")
    assert "--force saves it" in enter("/undo", "--yolo", status=1)
    assert file.read_text() == "mine"
    enter("/undo --force", "--yolo")
    assert not file.exists()


@pytest.mark.thorough
@pytest.mark.long
def test_a_script_that_only_looks_leaves_a_saved_card_waiting(reprise, model):
    reprise.configure("auto_title = false")
    model.say(call("execute", command="touch marker"), "Touched.")
    program = Rpc(reprise)
    program.call("prompt", text="go")
    program.event("card_shown")
    program.process.stdin.close()
    assert program.exited() != 0 and "a card waited" in program.stderr
    before = reprise.entries()

    for line in ("/window", "/pin", "/diff", "/aside why?", "/summary"):
        reprise.run("-c", "-p", line)
        assert reprise.entries() == before, line
    assert "Nothing has been" in reprise.run("-c", "-p", "/compaction history", status=1).stderr
    assert reprise.entries() == before

    program = Rpc(reprise, "-c")
    (card,) = program.view["state"]["cards"] or [program.event("card_shown")["card"]]
    program.call("approve", card=card["id"])
    assert program.turn(1)["text"] == "Touched." and (reprise.folder / "marker").exists()
    program.end()
