"""An actor that cannot start, and an installation that changes under an open terminal."""

import shutil

import pytest

from tests.support.installation import install_copy
from tests.support.product import wait_for
from tests.support.screen import Screen

pytestmark = pytest.mark.thorough

RAISES = "\n\nasync def main(*_):\n    raise TypeError('no such argument')\n"
CANNOT_CONNECT = "\n\ndef connect(*_, **__):\n    raise TypeError('no such argument')\n"


@pytest.mark.parametrize(
    ("module", "addition", "cause"),
    [
        ("store/database.py", CANNOT_CONNECT, "TypeError: no such argument"),
        ("store/actor.py", "\nimport absent_library\n", "No module named 'absent_library'"),
        ("store/actor.py", "\n\nasync def main(*_):\n    pass\n", "the store process has ended"),
        ("conversation/actor.py", RAISES, "TypeError: no such argument"),
    ],
    ids=["connecting", "importing", "silent exit", "conversation"],
)
@pytest.mark.long
def test_an_actor_that_cannot_start_is_an_error_with_its_cause(reprise, module, addition, cause):
    with open(install_copy(reprise) / "actors" / module, "a") as source:
        source.write(addition)
    for flags in ([], ["--no-session"]):
        said = reprise.run("-p", *flags, "hello", status=1).stderr
        assert cause in said and said.count("\n") == 1
    with Screen(reprise, columns=200, ready=False) as screen:
        assert screen.exit_status() == 1
        screen.wait(cause)
    wait_for(lambda: not reprise.processes())
    (reprise.home / "reprise.log").unlink()


def test_a_database_that_cannot_be_opened_is_an_error(reprise):
    (reprise.home / "reprise.sqlite").mkdir(parents=True)
    assert "reprise.sqlite: unable to open" in reprise.run("-p", "hello", status=1).stderr


@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.long(but=["False"])
def test_a_changed_installation_says_to_restart_and_loses_nothing(reprise, model, is_replaced):
    installed = install_copy(reprise)
    with Screen(reprise, columns=200) as screen:
        screen.submit("first")
        wait_for(lambda: reprise.entries("assistant"))
        screen.idle()
        installed.rename(old := reprise.root / "old")
        if is_replaced:
            shutil.copytree(old, installed)
            for path in installed.glob("actors/transcripts/**/*.py"):
                path.write_text("from reprise.actors.protocol.entries import OfTheNextRelease\n")
        screen.wait("so restart it soon")
        screen.submit("/export out.html")
        screen.wait("so restart it. Your sessions are saved")
        screen.submit("second")
        wait_for(lambda: len(reprise.entries("assistant")) == 2)
        screen.idle()
        screen.leave()
        screen.wait("To resume this session")
        assert b"A bug" not in screen.raw
    (reprise.home / "reprise.log").unlink()


def test_a_database_upgraded_under_the_screen_gives_that_reason_and_the_message(reprise):
    with Screen(reprise, columns=200) as screen:
        screen.submit("first")
        wait_for(lambda: reprise.entries("assistant"))
        screen.idle()
        reprise.sql("PRAGMA user_version = 99")
        screen.submit("the second message")
        screen.wait("This session was closed: restart Reprise", "the second message")
        assert b"process has ended" not in screen.raw
