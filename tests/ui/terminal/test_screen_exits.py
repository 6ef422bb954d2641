"""Every way out gives the terminal back, and leaves nothing running."""

import re
import signal
import threading

import pytest

from tests.support.screen import Screen
from tests.support.script import Reply

pytestmark = pytest.mark.thorough

MOUSE_MOVES = "\x1b[<32;5;5M" * 50
# A bug, as the screen's own tasks would meet it.
FAULT = """
import signal
def fail(*_):
    from reprise.ui.terminal import terminal
    terminal.Terminal.resized = lambda self: 1 / 0
    signal.raise_signal(signal.SIGWINCH)
signal.signal(signal.SIGUSR1, fail)
"""


def assert_restored(screen):
    switched = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", screen.raw))
    assert {mode for mode, last in switched.items() if last == b"h"} == {b"25"}, "only the cursor"
    assert {b"1049", b"1002", b"2004"} <= set(switched)
    assert screen.modes == screen.first_modes
    assert b"[<32;5;5M" not in screen.raw, "a mouse report was echoed"
    assert not screen.unread_input()


@pytest.mark.parametrize("way", ["ctrl+d", "ctrl+c", "SIGTERM", "a bug"])
@pytest.mark.long(but=["ctrl+d"])
def test_leaving_in_a_turn_restores_the_terminal(reprise, model, way):
    model.say(Reply("Half", hold=threading.Event()))
    reprise.own_installation(FAULT)
    with Screen(reprise, "go") as screen:
        screen.wait("Half")
        screen.before_status_report = MOUSE_MOVES
        if way.startswith("ctrl"):
            screen.press(*["ctrl c"] * 2 if way == "ctrl+c" else ["ctrl d"])
        else:
            screen.process.send_signal(signal.SIGTERM if way == "SIGTERM" else signal.SIGUSR1)
        assert screen.exit_status() == {"SIGTERM": 130, "a bug": 1}.get(way, 0)
        assert_restored(screen)
        screen.until(lambda: not reprise.processes())
        session = reprise.sql("SELECT id FROM sessions")[0][0]
        hint = f"To resume this session: reprise --session {session}"
        assert (b"ZeroDivisionError" if way == "a bug" else hint.encode()) in screen.raw
        assert reprise.entries("assistant")[0]["blocks"][0]["text"] == "Half"


def test_typing_ahead_suspending_and_leaving_with_nothing_said(reprise):
    with Screen(reprise, ready=False, shell=True) as screen:
        screen.wait("$")
        screen.type("reprise\rtyped ahead")
        screen.wait("› typed ahead", "manual")
        screen.before_status_report = MOUSE_MOVES
        screen.press("ctrl z")
        screen.wait("Stopped")
        assert_restored(screen)
        entered = screen.raw.count(b"\x1b[?1049h")
        screen.type("fg\r")
        screen.until(lambda: screen.raw.count(b"\x1b[?1049h") > entered)
        screen.until(lambda: screen.modes != screen.first_modes)
        screen.type(" more")
        screen.wait("› typed ahead more")
        screen.press("ctrl u", "ctrl d")
        screen.until(lambda: not reprise.processes("super"))
        assert b"To resume" not in screen.raw


@pytest.mark.parametrize(
    ("leads", "on_hangup"), [(True, "stop"), (False, "stop"), (True, "detach")]
)
@pytest.mark.long(but=["True-stop"])
def test_a_closed_terminal_leaves_nothing_behind(reprise, model, leads, on_hangup):
    hold = threading.Event()
    model.say(Reply("Half", hold=hold))
    reprise.configure(f'on_hangup = "{on_hangup}"')
    with Screen(reprise, "go", leads=leads) as screen:
        screen.wait("Half")
        screen.hang_up()
        screen.until(lambda: screen.process.poll() is not None)
        assert screen.process.returncode == 130
        if on_hangup == "detach":
            hold.set()
        screen.until(lambda: not reprise.processes())
    [answer] = reprise.entries("assistant")
    assert answer["stop"] == ("done" if on_hangup == "detach" else "interrupted")
    assert reprise.sql("SELECT owner FROM leases") == [(None,)]


def test_a_session_that_cannot_be_opened_is_one_line_and_status_1(reprise):
    with Screen(reprise, "-c", ready=False) as screen:
        assert screen.exit_status() == 1
        assert b"reprise: no session to continue" in screen.raw.rpartition(b"\x1b[?1049l")[2]
        assert_restored(screen)
