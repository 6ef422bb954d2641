"""The data folder or the database is removed, moved or replaced under open sessions."""

import shutil
import threading

import pytest

from reprise.actors.protocol.events import Warned
from tests.support.gateway import terminal, until
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call

pytestmark = pytest.mark.thorough


def remove_folder(home):
    shutil.rmtree(home)


def move_folder(home):
    home.rename(home.with_name("moved"))


def remove_file(home):
    (home / "reprise.sqlite").unlink()


def remove_log(home):
    (home / "reprise.sqlite-wal").unlink()


def move_file(home):
    (home / "reprise.sqlite").rename(home.with_name("moved.sqlite"))


def restore_backup(home):
    home.with_name("backup.sqlite").replace(home / "reprise.sqlite")


def swap_for_copy(home):
    shutil.copytree(home, home.with_name("copy"))
    shutil.rmtree(home)
    home.with_name("copy").rename(home)


@pytest.mark.parametrize(
    "mishap",
    [remove_folder, move_folder, remove_file, remove_log, move_file, restore_backup, swap_for_copy],
)
@pytest.mark.long(but=["remove_folder"])
async def test_the_sessions_of_every_terminal_are_saved_again(reprise, model, mishap):
    async with terminal(reprise) as one, terminal(reprise) as other:
        first, second = await one.open(permissions="auto"), await other.open()
        await second.ask("apples")
        reprise.sql("VACUUM INTO ?", str(reprise.root / "backup.sqlite"))
        (reprise.folder / "a.txt").write_text("old\n")
        model.say(call("execute", command="echo new > a.txt"), "changed")
        await first.ask("pears")
        await second.ask("plums")
        with reprise.paused():  # or its repairs would get in the way of the mishap's later steps
            mishap(reprise.home)
        model.say(call("execute", command="echo $((6 * 7))"), "ran")
        assert (await first.ask("quinces")).text == "ran" and "42" in model.requests[-1].text
        if mishap is not remove_log:  # the idle one needs no message to be saved
            await until(lambda: any(isinstance(seen.event, Warned) for seen in other.seen))
            said = reprise.run("-p", "--session", second.id, "x", status=1).stderr
            assert "is open in another Reprise" in said
        await second.ask("figs")
        reprise.kill_all()
    assert reprise.sql("PRAGMA integrity_check") == [("ok",)]
    shown = reprise.run("sessions", "show", second.id).stdout
    assert all(word in shown for word in ("apples", "plums", "figs"))
    assert first.id in reprise.run("sessions", "search", "pears").stdout
    reprise.run("sessions", "rewind", first.id, "1", "--yes")
    assert (reprise.folder / "a.txt").read_text() == "old\n"
    if mishap is move_file:
        assert b"plums" in (reprise.root / "moved.sqlite").read_bytes()


async def test_a_token_that_is_removed_comes_back(reprise):
    token = reprise.home / "token"
    async with terminal(reprise) as one:
        await one.open()
        before = token.read_bytes()
        token.unlink()
        await until(token.exists)
        assert token.read_bytes() == before


async def test_a_token_that_is_replaced_is_named_and_not_waited_for(reprise):
    async with terminal(reprise) as one:
        session = await one.open()
        await session.ask("apples")
        (reprise.home / "token").write_bytes(b"another")
        said = reprise.run("-p", "--session", session.id, "x", status=1).stderr
        assert f"{reprise.home / 'token'} was replaced after it started" in said
        reprise.run(*said.rpartition("or run: reprise ")[2].split())
        reprise.run("-p", "--session", session.id, "x")


def test_a_script_fails_if_there_is_nowhere_to_save_again(reprise, model):
    reprise.configure("database_wait_s = 1")
    model.say(Reply("the answer", hold=(hold := threading.Event())))
    process = reprise.start("-p", "go")
    wait_for(lambda: model.requests)
    move_folder(reprise.home)
    reprise.home.write_text("in the way")
    hold.set()
    done = reprise.finish(process)
    assert done.returncode == 1 and "was taken away" in done.stderr
    assert "--session" not in done.stderr


def test_the_screen_gives_no_way_back_to_a_session_that_is_not_there(reprise, model):
    with Screen(reprise, columns=200) as screen:
        screen.submit("first")
        wait_for(lambda: reprise.entries("assistant"))
        screen.idle()
        move_folder(reprise.home)
        reprise.home.write_text("in the way")
        screen.submit("second")
        screen.wait("Not saved: the database was taken away")
        screen.process.terminate()
        assert screen.exit_status() != 0
        screen.wait("was not saved", "is not saved")
        assert b"To resume" not in screen.raw
