"""What a script may delete, what a preview may write, and how a failed first turn is found."""

import pytest

from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Raw, call

pytestmark = pytest.mark.thorough


@pytest.mark.long
def test_a_script_deletes_only_by_a_whole_id_or_with_yes(reprise):
    for session in ("feature", "other"):
        reprise.run("-p", "--session-id", session, "-n", f"{session} work", "hello")
    for reference in ("f", "ure", "feature work"):
        said = reprise.run("sessions", "delete", reference, input="y\n", status=1).stderr
        assert "stands for feature" in said and "--yes" in said
    assert len(reprise.sessions()) == 2
    reprise.run("sessions", "delete", "feature")
    reprise.run("sessions", "delete", "o", "--yes")
    assert reprise.sessions() == []


@pytest.mark.long
def test_previews_leave_a_session_with_a_waiting_card_and_no_folder_as_it_is(reprise, model):
    model.say(call("write_file", path="a.txt", content="new\n"), call("execute", command="touch b"))
    with Screen(reprise, "--permissions", "accept-edits", "--session-id", "s") as screen:
        screen.submit("go")
        wait_for(lambda: len(reprise.entries("assistant")) == 2)
        screen.wait("touch b", "Allow once")
        assert "-new" in reprise.run("sessions", "undo", "s", "--dry-run").stdout
        screen.process.terminate()
        screen.exit_status()
    wait_for(lambda: not reprise.processes())
    elsewhere = reprise.folder.rename(reprise.root / "elsewhere")
    before = (reprise.home / "reprise.sqlite").read_bytes()
    for words in (["undo", "s"], ["rewind", "s", "1"]):
        assert "-new" in reprise.run("sessions", *words, "--dry-run", cwd=elsewhere).stdout
        assert "add --yes" in reprise.run("sessions", *words, cwd=elsewhere, status=1).stderr
    for words in (["show", "s"], ["export", "s"], ["search", "go"], ["prune", "--days=1"]):
        reprise.run("sessions", *words, cwd=elsewhere)
    wait_for(lambda: not reprise.processes())
    assert (reprise.home / "reprise.sqlite").read_bytes() == before
    assert (elsewhere / "a.txt").exists()


@pytest.mark.long
def test_a_compaction_with_nothing_to_do_keeps_a_waiting_card(reprise, model):
    model.say(call("execute", command="touch b"))
    with Screen(reprise, "--session-id", "s") as screen:
        screen.submit("go")
        screen.wait("touch b", "Allow once")
        screen.process.terminate()
        screen.exit_status()
    wait_for(lambda: not reprise.processes())
    assert "Nothing to compact" in reprise.run("-c", "-p", "/compact").stdout
    assert reprise.entries("tool_result") == []
    reprise.run("-c", "-p", "go on")
    assert [one["status"] for one in reprise.entries("tool_result")] == ["not_run"]


@pytest.mark.long
def test_a_fork_does_not_repeat_the_warnings_of_its_source(reprise):
    (reprise.folder / "AGENTS.md").write_text("See @missing.md")
    reprise.run("-p", "first")
    assert reprise.run("-c", "-p", "/clone").stderr.count("imports missing.md") == 1


@pytest.mark.long
def test_a_first_message_that_is_too_large_is_found_again(reprise, model):
    small = {"REPRISE_CONTEXT_WINDOW": "8000"}
    said = reprise.run("-p", "sum up", input="walrus " * 20_000, env=small, status=1).stderr
    assert "It is saved" in said and "not listed" not in said
    (session,) = reprise.sessions()
    assert session["id"] in reprise.run("sessions", "search", "walrus").stdout
    reprise.run("-p", "-c", "go on", env=small)
    assert "walrus" in model.requests[-1].text


def test_a_first_message_that_the_endpoint_refuses_is_not_listed_but_has_a_way_back(reprise, model):
    model.say(Raw(400, {"error": {"message": "no"}}))
    said = reprise.run("-p", "about narwhals", status=1).stderr
    assert "not listed" in said and reprise.sessions() == []
    reprise.run("-p", "--session", said.split()[-1], "again")
    assert "narwhals" in model.requests[-1].text and len(reprise.sessions()) == 1
