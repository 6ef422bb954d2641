"""`reprise sessions import` and /import, and what the model is sent afterwards."""

import base64
import json
import os
import signal
import time
from contextlib import closing

import pytest

from reprise.actors.protocol.content import blob_key
from tests.support import other_agents
from tests.support.gateway import terminal
from tests.support.importer import records_of, resealed
from tests.support.model_client import APIS
from tests.support.other_agents import TOOLS, Turn, Use, as_file, in_home
from tests.support.pictures import png
from tests.support.product import Product, wait_for
from tests.support.screen import Screen
from tests.support.script import Call, Reply, call

pytestmark = pytest.mark.thorough

each_dialect = pytest.mark.parametrize("api", APIS)


@each_dialect
@pytest.mark.long
def test_after_an_import_the_next_request_is_the_same(reprise, model, tmp_path, api):
    reprise.environment["REPRISE_API"] = api
    (reprise.folder / "a.png").write_bytes(png())
    looks = Reply(thinking="Hmm", calls=[Call("read_file", {"path": "a.png"})])
    model.say(
        looks, call("write_file", path="b", content="\u2028"), call("task", description="sub")
    )
    reprise.run("-p", "--yolo", "--session-id", "s", "look")
    reprise.run("sessions", "export", "s", "s.jsonl")
    asked = len(model.requests + model.asides)
    with closing(Product(tmp_path / "other", model)) as other:
        other.environment["REPRISE_API"] = api
        done = other.run("sessions", "import", str(reprise.folder / "s.jsonl"))
        session = done.stdout.strip()
        assert f"{session} belongs to {reprise.folder}" in done.stderr
        assert len(model.requests + model.asides) == asked
        other.run("-p", "--session", session, "next", cwd=reprise.folder)
    reprise.run("-p", "--session", "s", "next")
    imported, original = model.requests[-2:]
    assert imported.media and (imported.signatures or api == "chat")
    assert (json.dumps(imported.body), imported.size) == (json.dumps(original.body), original.size)


@each_dialect
@pytest.mark.long(but=["anthropic"])
async def test_every_agents_session_can_be_continued(reprise, model, api):
    reprise.environment["REPRISE_API"] = api
    uses = (Use("mcp.read", {"path": "a"}, "its text"), Use("Bash", {"command": "touch ran"}, None))
    turns = [
        Turn("early", summary="So far"),
        Turn("wrong", abandoned=True),
        Turn("late", (uses,) * 2),
    ]
    files = [as_file(tool, reprise.folder / tool, turns).name for tool in TOOLS]
    done = reprise.run("sessions", "import", *files, "absent", status=1)
    assert "absent was not imported: No such file" in done.stderr
    assert done.stderr.endswith("imported 4 sessions; 1 refused\n")
    async with terminal(reprise) as opened:
        for session in done.stdout.split():
            await (await opened.open("existing", session)).ask("next")
    assert len(model.requests) == 4
    for seen in model.requests:
        assert "So far" in seen.text and "early" not in seen.text and "wrong" not in seen.text
        assert (len(seen.calls), seen.results.count("its text")) == (4, 2)
    assert not (reprise.folder / "ran").exists()


@pytest.mark.long
def test_undo_works_on_a_bundle_and_never_leaves_the_workspace(reprise, model, tmp_path):
    model.say(call("write_file", path="made", content="x"))
    reprise.run("-p", "--yolo", "--session-id", "s", "make it")
    reprise.run("sessions", "export", "s", "s.jsonl")
    reprise.run("sessions", "delete", "s")
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("x")
    (reprise.folder / "old link").symlink_to(outside)
    records = records_of((reprise.folder / "s.jsonl").read_bytes())
    body = next(one["body"] for one in records if "changes" in one.get("body", {}))
    [made], target = body["changes"], os.fsencode(outside)
    body["workspace"], records[1]["folder"] = "/gone", "/gone"
    link = {"kind": "link", "blob": blob_key(target)}
    names = ("/gone/made", "/gone/../outside/kept", "/gone/old link/kept", str(outside / "kept"))
    body["changes"] = [made | {"path": name} for name in (*names, "/gone/" + str(outside / "kept"))]
    body["changes"] += [
        {"path": "/gone/link/planted", "before": made["after"], "after": made["before"]},
        {"path": "/gone/link", "before": link, "after": made["before"]},
    ]
    blob = {"type": "blob", "sha256": link["blob"], "base64": base64.b64encode(target).decode()}
    (reprise.folder / "s.jsonl").write_bytes(resealed([*records[:-1], blob, {}]))
    session = reprise.run("sessions", "import", "s.jsonl").stdout.strip()
    reprise.run("sessions", "undo", session, "--yes", "--force", status=3)
    assert not (reprise.folder / "made").exists() and (reprise.folder / "link").is_symlink()
    assert [(one.name, one.read_text()) for one in outside.iterdir()] == [("kept", "x")]


@pytest.mark.long
def test_a_kill_half_way_leaves_nothing_to_see_and_the_next_start_clears_it(reprise):
    in_home("pi", reprise.root, (Turn(f"prompt {number}") for number in range(5000)))
    process = reprise.start("sessions", "import", "--from", "pi")
    assert process.stderr.readline().startswith(b"reprise: 0 of 1 sessions")
    process.send_signal(signal.SIGSTOP)
    reprise.kill_all()
    assert reprise.entries() and reprise.sessions("--all") == []
    in_home("pi", reprise.root, [Turn("short")])
    with Screen(reprise) as screen:
        wait_for(lambda: not list(reprise.home.glob("run/.import-*")), "the clean-up")
        assert reprise.entries() == reprise.sql("SELECT * FROM sessions") == []
        screen.submit("/import --from pi")
        screen.wait("Imported 1 session. /resume lists them.")
    assert [one["title"] for one in reprise.sessions()] == ["short"]


def test_ctrl_c_stops_it_and_leaves_nothing(reprise):
    in_home("pi", reprise.root, (Turn(f"prompt {number}") for number in range(5000)))
    process = reprise.start("sessions", "import", "--from", "pi")
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert (
        reprise.finish(process).returncode,
        reprise.sql("SELECT id FROM sessions WHERE listed"),
    ) == (130, [])


def test_the_full_screen_opens_what_it_imports(reprise, model):
    (reprise.folder / "my notes.txt").write_bytes("Café \x1b[31mnotes\r\n".encode("utf-16"))
    (reprise.folder / "cut.jsonl").write_text('{"type":"reprise-bundle","version":1}\n')
    with Screen(reprise) as screen:
        screen.submit("/import cut.jsonl")
        screen.wait("cut.jsonl was not imported: the bundle is cut short")
        screen.submit("/import 'my notes.txt'")
        screen.wait("Café notes", "Imported 1 session")
        assert not model.requests
        screen.submit("what did it say?")
        wait_for(lambda: model.requests)
    assert "my notes.txt, which the user imported:\n\nCafé" in model.requests[0].text


def test_it_wants_files_or_a_tool(reprise):
    assert "--from TOOL" in reprise.run("sessions", "import", status=2).stderr
    assert "opencode" in reprise.run("sessions", "import", "--from", "vim", status=2).stderr


def test_it_warns_when_a_retention_would_take_what_it_imports(reprise):
    reprise.configure("[retention]\ndays = 30\n")
    for name, began in (("old", other_agents.BEGAN), ("new", time.time())):
        records = other_agents.pi([Turn(name)], name, began=began)
        other_agents.write_lines(reprise.folder / name, records)
    said = reprise.run("sessions", "import", "old", "new").stderr
    assert "retention setting will delete 1 imported session " in said
