import json
import shutil

import pytest

from tests.support.script import Reply, call


@pytest.mark.thorough
@pytest.mark.long
def test_list_rename_tag_export_and_delete(reprise, model):
    model.say(call("execute", command="printf '```\\n'"), Reply("Ran it.", thinking="Easy."))
    reprise.run("-p", "--yolo", "-n", "the first", "a secret zanzibar plan")
    reprise.run("-p", "--session-id", "job-2", "second")
    newer, older = reprise.sessions()
    assert (newer["id"], older["title"]) == ("job-2", "the first")
    assert (older["messages"], older["tool_calls"], older["usage"]["requests"]) == (3, 1, 2)

    reprise.run("sessions", "rename", older["id"][-6:], "中文", "\x1b[31mname")
    reprise.run("sessions", "tag", "中文 name", "bug", "old")
    reprise.run("sessions", "tag", older["id"], "-old")
    assert [one["title"] for one in reprise.sessions()] == ["second", "中文 name"]
    assert [one["tags"] for one in reprise.sessions("--tag", "bug")] == [["bug"]]
    assert "中文 name #bug" in reprise.run("sessions").stdout

    exported = reprise.run("sessions", "export", older["id"]).stdout
    assert exported.startswith("# 中文 name\n") and exported.endswith("> Easy.\n\nRan it.\n")
    assert "Result of `execute`:\n\n````\n```\n````" in exported
    reprise.run("sessions", "export", older["id"], "out.md")
    assert (reprise.folder / "out.md").read_text() == exported
    assert "--force" in reprise.run("sessions", "export", "job-2", "out.md", status=1).stderr
    shown = json.loads(reprise.run("sessions", "show", "job-2", "--json").stdout)
    assert [entry["body"]["type"] for entry in shown["entries"]] == ["user", "assistant"]

    reprise.run("sessions", "delete", older["id"])
    assert [one["id"] for one in reprise.sessions()] == ["job-2"]
    assert not any(b"zanzibar" in path.read_bytes() for path in reprise.home.glob("reprise.sql*"))
    assert "no session matches" in reprise.run("sessions", "show", older["id"], status=1).stderr


@pytest.mark.thorough
@pytest.mark.long
def test_a_session_follows_its_folder_when_that_moves(reprise, model):
    first, second, third, other = (reprise.root / name for name in ("a", "b", "c", "other"))
    for folder in (first, other):
        folder.mkdir()
    reprise.run("-p", "--session-id", "roaming", "one", cwd=first)

    said = reprise.run("-p", "--session", "roam", "two", cwd=other).stderr
    assert f"belongs to {first}" in said and f"Workspace: {first}" in model.requests[-1].system

    first.rename(second)
    first.symlink_to(second)
    for folder in (first, second):
        assert [one["id"] for one in reprise.sessions(cwd=folder)] == ["roaming"]

    first.unlink()
    first.mkdir()  # a stranger now has the old name
    reprise.run("-p", "-c", "three", cwd=second)
    assert f"The workspace is now {second}" in str(model.requests[-1].body["messages"][-1])
    assert reprise.sessions(cwd=first) == []

    shutil.copytree(second, third)
    shutil.rmtree(second)
    assert "(gone)" in reprise.run("sessions", "--all").stdout
    moved = reprise.run("-p", "--mode", "json", "--session", "roaming", "four", cwd=third)
    opening, warning = map(json.loads, moved.stdout.splitlines()[:2])
    assert opening["type"] == "session" and "now belongs to" in warning["text"]
    assert [one["messages"] for one in reprise.sessions(cwd=third)] == [8]
