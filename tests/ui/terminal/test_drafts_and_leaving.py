import json
import threading
from dataclasses import replace

import pytest

from reprise.ui.terminal.editor.drafts import DraftFiles, SavedDraft
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call


def saved(reprise):
    return "".join(path.read_text() for path in reprise.home.glob("drafts/*.json"))


def test_a_draft_is_taken_only_once_its_terminal_is_gone_and_only_by_one(tmp_path):
    first, second, third = (DraftFiles(tmp_path / "drafts") for _ in range(3))
    one = SavedDraft("s", "/work", False, "one \udfff")
    first.save(one)
    second.save(replace(one, text="two"))
    (tmp_path / "drafts/s.torn.json").write_text('{"sess')
    assert third.abandoned() == []
    first.close()
    assert third.abandoned() == [one]
    assert (third.adopt(one, one), first.adopt(one, one)) == (True, False)
    second.close()
    third.remove("s")
    assert [draft.text for draft in first.abandoned()] == ["two"]


@pytest.mark.thorough
def test_a_draft_outlives_a_kill_until_it_is_sent_or_its_session_deleted(reprise, model):
    with Screen(reprise) as screen:
        screen.paste("!touch ran")
        wait_for(lambda: "touch ran" in saved(reprise))
        with Screen(reprise) as other:
            other.type("/login sk-1")
            other.wait("sk-1")
            assert "touch ran" not in other.text
    (path,) = reprise.home.glob("drafts/*")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)

    with Screen(reprise) as screen:
        screen.wait("› !touch ran")
        screen.press("enter")
        wait_for(lambda: reprise.entries("assistant") and not saved(reprise))
        assert model.requests[0].last == "!touch ran"
        screen.type("and then")
        wait_for(lambda: "and then" in saved(reprise))
        reprise.kill_all()
    session = reprise.sessions()[0]["id"]
    with Screen(reprise) as screen:
        screen.wait(f"An unsent draft was kept: /resume {session}")
        screen.submit(f"/resume {session}")
        screen.wait("› and then")
        reprise.kill_all()
    assert "and then" in saved(reprise)
    reprise.run("sessions", "delete", session)
    assert list(reprise.home.glob("drafts/*")) == []


@pytest.mark.thorough
def test_no_draft_is_written_without_a_session(reprise):
    with Screen(reprise, "--no-session") as screen:
        screen.type("a secret")
        screen.wait("a secret")
        screen.process.terminate()
        screen.exit_status()
    assert not (reprise.home / "drafts").exists()


@pytest.mark.thorough
def test_leaving_asks_while_another_conversation_works(reprise, model):
    model.say(Reply("Working", hold=(hold := threading.Event())))
    with Screen(reprise, "go") as screen:
        screen.wait("Working")
        screen.submit("/new")
        screen.wait("1 working")
        screen.press("ctrl d")
        screen.wait("Still running: 1 other conversation")
        screen.press("enter")
        screen.wait_gone("Still running")
        screen.submit("/exit")
        screen.wait("Still running")
        screen.press("down", "enter")
        assert screen.exit_status() == 0
    assert json.loads(reprise.run("ps", "--json").stdout)[0]["state"] == "detached"
    hold.set()
    wait_for(lambda: [one["stop"] for one in reprise.entries("assistant")] == ["done"])


@pytest.mark.thorough
@pytest.mark.parametrize(("flags", "keys"), [((), ["down", "down"]), (("--line",), ["s"])])
def test_leaving_asks_while_a_job_runs(reprise, model, flags, keys):
    model.say(call("execute", command="sleep 600", background=True), "Started.")
    with Screen(reprise, *flags, "--yolo", "go", ready=False) as screen:
        screen.wait("Started.")
        screen.submit("/exit") if not flags else screen.type("/exit\r")
        screen.wait("Still running")
        screen.press(*keys, "enter")
        assert screen.exit_status() == 0
    wait_for(lambda: not reprise.processes())
