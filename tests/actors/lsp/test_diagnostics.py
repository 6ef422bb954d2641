import json
import os
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

from tests.support.diagnostics import edit, reports, trust
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import call

SERVER = str(Path(__file__).parents[2] / "support/language_server.py")


def configure(reprise, *moods, wait_s=30, trusted=True, notes=None):
    args = json.dumps([SERVER, notes or str(reprise.root), *moods])
    server = f'command = "{sys.executable}"\nargs = {args}\nextensions = ["toy", ".py"]'
    table = f"[diagnostics]\nwait_s = {wait_s}\n[diagnostics.servers.toy]\n{server}"
    reprise.configure(trust(reprise) * trusted + table)


def started(reprise):
    return {int(one.stem): one for one in reprise.root.glob("*.started")}


@pytest.mark.thorough
@pytest.mark.long(but=["push"])
@pytest.mark.parametrize("mood", ["push", "pull"])
def test_only_new_errors_are_told_once_and_masked(reprise, model, mood):
    configure(reprise, mood)
    (reprise.folder / "a.toy").write_text("one\nBAD_old\n")
    (reprise.folder / ".env").write_text("SERVICE_TOKEN=opaque-8f3a91c2d7\n")
    (reprise.folder.parent / "outside.txt").write_text("private\n")

    def kill(_):
        (pid,) = started(reprise)
        os.kill(pid, signal.SIGKILL)
        return edit("a.toy", "two", "BAD_after_crash")

    model.say(
        call("read_file", path="a.toy"),
        lambda _: (
            edit("a.toy", "one", "one\n😀 BAD_opaque-8f3a91c2d7 WARN_x")
            if not started(reprise)
            else ""
        ),
        call("execute", command="echo BAD_command >> a.toy"),
        call("read_file", path="a.toy"),
        edit("a.toy", "one", "one\ntwo"),
        call("find_symbol", path="a.toy", name="two"),
        kill,
        edit("a.toy", "BAD_after_crash", "BAD_syntax"),
        edit("a.toy", "BAD_syntax", "BAD_syntax still"),
        edit("a.toy", "BAD_syntax", "BAD_last"),
        "done",
    )
    reprise.run("-p", "--yolo", "go", env={"DEPLOY_TOKEN": "tok-91c2d78f3a91c2d7"})

    first, second, *mending = reports(model)
    assert first[0].startswith("a.toy:2:3: BAD_") and len(first) == 1 and "8f3a" not in first[0]
    assert second == ["a.toy:2:1: BAD_after_crash"]
    assert mending == [["a.toy:2:1: BAD_syntax"], ["a.toy:2:1: BAD_last"]]
    listed = [f"{reprise.folder.parent}/outside.txt:1", ".env:1", "a.toy:1: one"]
    assert model.requests[-1].results[-5].split("\n") == listed
    assert len(started(reprise)) == 2
    for pid, note in started(reprise).items():
        assert {"DEPLOY_TOKEN", "REPRISE_API_KEY"}.isdisjoint(json.loads(note.read_text()))
        wait_for(lambda pid=pid: not psutil.pid_exists(pid))


@pytest.mark.thorough
def test_a_slow_servers_errors_come_later_and_a_syntax_error_comes_once(reprise, model):
    configure(reprise, "held", "pull", wait_s=0.1)
    (hold := reprise.root / "hold").touch()

    def release(_):
        assert reports(model) == [["a.py:2: syntax error: '(' was never closed"]]
        hold.unlink()
        return call("find_symbol", path="a.py", name="BAD_one")  # which waits for the server

    model.say(call("write_file", path="a.py", content="BAD_one\nBAD_two(\n"), release, "done")
    reprise.run("-p", "--yolo", "go")
    assert reports(model)[1:] == [["a.py:1:1: BAD_one"]]
    assert model.requests[-1].text.count("syntax error") == 1


@pytest.mark.thorough
def test_a_script_waits_for_the_errors_of_its_last_edit(reprise, model):
    configure(reprise, "held", "pull", wait_s=2)
    (hold := reprise.root / "hold").touch()
    model.say(call("write_file", path="a.toy", content="BAD_last\n"))
    model.say(lambda _: threading.Timer(0.5, hold.unlink).start() or "done", "mended")
    assert reprise.run("-p", "--yolo", "go").stdout == "mended\n"
    assert reports(model) == [["a.toy:1:1: BAD_last"]]


@pytest.mark.thorough
def test_errors_that_come_after_the_turn_reach_the_user_and_the_model(reprise, model):
    configure(reprise, "held", "pull", wait_s=0)
    (hold := reprise.root / "hold").touch()
    model.say(call("write_file", path="a.toy", content="BAD_last\n"), "Written.", "Mended.")
    with Screen(reprise, "--yolo") as screen:
        screen.submit("go")
        screen.wait("Written.")
        hold.unlink()
        screen.wait("a.toy:1:1: BAD_last")
        screen.submit("go on")
        screen.wait("Mended.")
    assert str(model.requests[-1].messages).count("a.toy:1:1: BAD_last") == 1


@pytest.mark.thorough
def test_a_script_names_what_was_never_checked(reprise, model):
    configure(reprise, "hang", wait_s=0)
    model.say(call("write_file", path="a.toy", content="BAD_last\n"), "done")
    assert "had not finished checking a.toy" in reprise.run("-p", "--yolo", "go").stderr


@pytest.mark.thorough
def test_late_errors_of_an_edit_that_was_taken_back_are_not_told(reprise, model):
    configure(reprise, "held", "pull", wait_s=0.1)
    (hold := reprise.root / "hold").touch()
    (reprise.folder / "a.toy").write_text("one\n")

    def take_back(_):
        wait_for((reprise.root / "opened").exists)
        (reprise.folder / "a.toy").write_text("one\n")
        hold.unlink()
        return call("find_symbol", path="a.toy", name="one")

    other = call("write_file", path="b.toy", content="BAD_stays\n")
    model.say(call("read_file", path="a.toy"), edit("a.toy", "one", "BAD_undone"), other)
    model.say(call("ls"), take_back, "done")
    reprise.run("-p", "--yolo", "go")
    assert reports(model) == [["b.toy:1:1: BAD_stays"]]


@pytest.mark.thorough
def test_a_server_does_not_outlive_a_conversation_that_is_killed(reprise, model):
    configure(reprise, "hang", wait_s=0)

    def kill(_):
        wait_for(lambda: started(reprise))
        (conversation,) = reprise.processes("conversation")
        conversation.kill()
        wait_for(lambda: not any(map(psutil.pid_exists, started(reprise))))
        return "cut off"

    model.say(call("write_file", path="a.toy", content="one\n"), kill, "done")
    assert reprise.run("-p", "--yolo", "go").stdout == "done\n"
    assert not any(map(psutil.pid_exists, started(reprise)))


@pytest.mark.programs
def test_in_the_sandboxed_mode_a_server_reads_no_credential_and_writes_nothing(reprise, model):
    configure(reprise, "bounds", notes="/tmp")  # the sandbox's own
    (reprise.folder / ".env").write_text("SERVICE_TOKEN=opaque-8f3a91c2d7\n")
    model.say(call("write_file", path="a.toy", content="BAD_one\n"), "done")
    reprise.run("-p", "--permissions", "sandboxed", "go")
    assert reports(model) == [["a.toy:1:1: BAD_one writes=False reads=False"]]


@pytest.mark.thorough
@pytest.mark.long(but=["hang", "untrusted"])
@pytest.mark.parametrize("mood", ["hang", "garbage", "untrusted"])
def test_without_a_working_server_the_turn_goes_on_and_syntax_is_checked(reprise, model, mood):
    configure(reprise, mood, wait_s=0.1 if mood == "hang" else 30, trusted=mood != "untrusted")
    model.say(call("write_file", path="a.py", content="BAD_one(\n"), "done")
    done = reprise.run("-p", "--yolo", "go")
    assert done.stdout == "done\n" and model.requests[-1].text.count("never closed") == 1
    assert ("toy language server sent what cannot be read" in done.stderr) == (mood == "garbage")
    assert mood != "untrusted" or not started(reprise)
    wait_for(lambda: not any(map(psutil.pid_exists, started(reprise))))


@pytest.mark.thorough
def test_a_server_that_no_file_would_lead_to_is_named(reprise):
    names = ("pyton", "python")
    reprise.configure("".join(f'[diagnostics.servers.{one}]\ncommand = "x"\n' for one in names))
    said = reprise.run("-p", "hello").stderr
    assert "servers.pyton is not used" in said and "servers.python" not in said
