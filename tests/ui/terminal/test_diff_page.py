"""Moving through `/diff`, reverting a hunk, and commenting on a line."""

import json

import pytest

from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.actors.tools.diffs import unified
from reprise.ui.session.commands.diff import shown_files
from reprise.ui.terminal.review.listing import DiffListing
from reprise.ui.terminal.rows import plain
from tests.support.repositories import git, repository
from tests.support.screen import Screen
from tests.support.script import call


def text(first="first", last="last"):
    return "".join(f"{line}\r\n" for line in (first, *range(40), last))


@pytest.mark.parametrize(("width", "height"), [(80, 20), (12, 4), (30, 9)])
def test_the_cursor_is_always_in_sight(width, height):
    changes = {"a.py": text("one " * 30, "two"), "b.py": text(last="x" * 5000), "c.py": None}
    lines = (
        FileLine(name=name, action="restore", diff=unified(name, text(), after))
        for name, after in changes.items()
    )
    listing = DiffListing(shown_files(Preview(files=tuple(lines))), ["a caveat"])

    def marked():
        rows = [plain(row) for row in listing.rows(width, height)]
        assert len(rows) <= height
        return [row for row in rows if row.startswith("▌")]

    for step in (*[1] * 70, *[-1] * 66, 17, -5, 1000):
        listing.move(step)
        assert marked()
    listing.go_to(0)
    visited = []
    for _ in range(5):
        listing.jump(listing.hunk_starts, 1)
        assert marked()
        visited.append((listing.file_number, listing.place.hunk.lines[listing.place.line].number))
    assert visited == [(1, 1), (1, 42), (2, 42), (3, 1), (3, 1)]


@pytest.mark.thorough
def test_a_hunk_is_reverted_and_brought_back_and_a_comment_reaches_the_model(reprise, model):
    top = repository(reprise.folder, {"b.txt": text(), "sub/gone.txt": "kept in git\n"})
    git(top, "checkout", "-q", "-b", "topic")
    git(top, "rm", "-q", "sub/gone.txt")
    file = top / "b.txt"
    file.write_bytes(text("FIRST", "LAST").encode())
    with Screen(reprise, "--yolo", columns=100, rows=30, env={"NO_COLOR": "1"}) as screen:

        def revert(says):
            screen.press("r")
            screen.wait("Revert this hunk")
            screen.press("y")
            screen.wait(says)

        screen.wait("· topic")
        screen.type("/")
        screen.wait("> /diff", "/undo", "/review")
        screen.press("enter")
        screen.wait("Uncommitted changes +3 -4", "b.txt +2 -2", "file 1/3")
        screen.press("right", "n", "n")
        revert("Reverted")
        assert file.read_bytes() == text("FIRST").encode()
        screen.press("u")
        screen.wait("The hunk is back")
        assert file.read_bytes() == text("FIRST", "LAST").encode()

        file.write_bytes(text("MINE", "LAST").encode())
        revert("b.txt has changed since it was shown")
        assert file.read_bytes() == text("MINE", "LAST").encode()

        screen.press("end")
        revert("Reverted")
        assert (top / "sub/gone.txt").read_text() == "kept in git\n"

        model.say(call("write_file", path="made.txt", content="by the model\n"), "Done so")
        screen.press("home", "n", "down", "c")
        screen.submit("why @this?")
        screen.wait("Sent to the model")
        screen.until(lambda: len(model.requests) == 2)
        sent = json.dumps(model.requests[0].body)
        assert "about a.txt:1" in sent and "-old\\n+new" in sent and "why @this?" in sent
        assert "The user reverted the hunk" in sent
        screen.press("tab")
        screen.wait("What this branch changed since main")
        screen.press("q")
        screen.wait("Done so")
        screen.idle()

        screen.submit("/diff turn")
        screen.wait("made.txt +1 -0 · new")
        revert("No file was changed")
        assert not (top / "made.txt").exists()
        screen.press("q")
        screen.submit("/undo")
        screen.wait("Undo the revert of a hunk in made.txt")
        screen.press("enter")
        screen.wait("Undid")
        assert (top / "made.txt").read_text() == "by the model\n"


@pytest.mark.long
def test_a_hunk_that_holds_the_users_own_line_is_not_reverted(reprise, model):
    file = repository(reprise.folder, {"f": "1\n2\n3\n"}) / "f"
    first, second = (call("execute", command=f"sed -i {n}s/$/x/ f") for n in (1, 3))
    model.say(first, "Done.", second, "Done.")
    reprise.run("-p", "--yolo", "one")
    file.write_text("1x\nMINE\n3\n")
    reprise.run("-p", "-c", "--yolo", "two")
    with Screen(reprise, "-c", columns=100, rows=30) as screen:
        screen.type("/diff")
        screen.wait("> /diff")
        screen.press("enter")
        screen.wait("includes an edit by someone else", "r revert")
        screen.press("r")
        screen.wait("Revert this hunk")
        screen.press("y")
        screen.wait("this diff includes someone else's edit")
    assert file.read_text() == "1x\nMINE\n3x\n"
