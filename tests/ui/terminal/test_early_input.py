"""The input box that stands in for the screen while Reprise loads."""

import re
import signal

import pytest

from reprise.ui.terminal.early_input import shown
from tests.support.screen import Screen

# Holds the launch in the middle of its imports, until the file `go` exists. Like a finalizer or a
# weak reference's callback, it lets no exception out.
SLOW_DISK = """
import os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a script's background job inherits it
class Finder:
    def find_spec(self, name, *_):
        while name == "trio" and not os.path.exists("go"):
            try:
                time.sleep(0.01)
            except BaseException:
                pass
sys.meta_path.insert(0, Finder())
"""


def loading(reprise):
    reprise.own_installation(SLOW_DISK)
    screen = Screen(reprise, ready=False)
    screen.wait("starting…")
    return screen


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (b"tyop\x7f\x7fpo", "typo"),
        (b"gone\x15kept", "kept"),
        (b"a\x1b[D\x1bOAb\x1b[200~1\r2\x1b[201~\x1b[", "ab1 2"),
        (b"\x1b]0;title\x07\x9b\xc2\x9b2J\xd0", "0;title2J"),
        (b"0123456789abcdef", "6789abcdef"),
        ("一二三四五六".encode(), "二三四五六"),
    ],
)
def test_it_shows_only_text_and_no_more_than_fits(typed, text):
    assert shown(typed, 10) == text


def test_what_is_typed_while_loading_is_shown_and_then_acted_on(reprise, model):
    model.say("Heard")
    with loading(reprise) as screen:
        screen.type("helo\x7flo")
        screen.wait("› hello")
        screen.paste(" one\rtwo")
        screen.press("enter")
        screen.wait("one two")
        (reprise.folder / "go").touch()
        screen.wait("Heard")
        assert model.requests[0].last == "hello one\ntwo"
        assert screen.leave() == 0
        assert screen.modes == screen.first_modes


@pytest.mark.parametrize("way", ["ctrl+c", "SIGTERM", "bad settings"])
def test_ending_while_loading_gives_the_terminal_back(reprise, way):
    reprise.configure("nonsense = 1")
    with loading(reprise) as screen:
        if way == "ctrl+c":
            screen.press("ctrl z", "ctrl c")
        elif way == "SIGTERM":
            screen.process.send_signal(signal.SIGTERM)
        else:
            (reprise.folder / "go").touch()
        assert screen.exit_status() == (2 if way == "bad settings" else 130)
        assert screen.modes == screen.first_modes
        assert set(dict(re.findall(rb"\x1b\[\?(\d+)([hl])", screen.raw)).values()) == {b"l"}
        assert (b"nonsense" in screen.raw.rpartition(b"\x1b[?1049l")[2]) == (way == "bad settings")
