import base64
import json
import signal
import subprocess
import threading

import pytest

from reprise.ui.headless.rpc.schema import schema
from tests.support.product import is_running, wait_for
from tests.support.script import Reply, call
from tests.support.stdio_clients import Rpc

LEAVING = ("quit", "detach")


def test_a_conversation_with_cards_steering_and_settings(reprise, model):
    model.key = "sk-very-secret"
    model.advertise(100_000)
    rpc = Rpc(reprise, env={"REPRISE_API_KEY": model.key, "PRIVATE": "a-private-variable"})
    session = rpc.view["info"]["id"]
    assert rpc.lines[0]["type"] == "ready" and rpc.view["state"]["mode"] == "manual"

    question = {"question": "Which?", "options": ["a", "b"]}
    model.say(
        call("write_file", path="a.txt", content="one\n"),
        call("execute", command="touch b.txt"),
        call("question", questions=[question]),
        Reply("All\u2028done.", thinking="Hm."),
    )
    upload = {"name": "notes.txt", "base64": base64.b64encode(b"from memory").decode()}
    rpc.call("prompt", text="go", uploads=[upload])
    card = rpc.event("card_shown")["card"]
    assert "+one" in card["action"]["diff"] and "from memory" in model.requests[0].text
    rpc.call("prompt", text="never mind", steer=False)
    assert rpc.call("withdraw") == {"prompts": [{"text": "never mind", "files": []}]}
    rpc.call("prompt", text="and be brief")
    rpc.call("approve", card=card["id"], for_session=True)
    rpc.call("reject", card=rpc.event("card_shown", 2)["card"]["id"], reason="not today")
    asking = rpc.event("card_shown", 3)["card"]["id"]
    assert "needs 1 answers" in rpc.refused("approve", card=asking)
    rpc.call("answer", card=asking, answers=["b"])
    assert rpc.turn(1)["text"] == "All\u2028done."
    assert [path.name for path in reprise.folder.iterdir()] == ["a.txt"]
    assert model.requests[1].last == "and be brief"
    assert "not today" in model.requests[2].last and "→ b" in model.requests[3].last

    (rule,) = rpc.call("look")["state"]["rules"]
    rpc.call("revoke", rule=rule)
    rpc.call("set_mode", mode="auto")
    assert rpc.call("list_models") == {"names": ["scripted"]}
    rpc.call("set_model", model="other")
    rpc.call("set_thinking", level="max")
    rpc.call("reload")
    state = rpc.call("look")["state"]
    assert (state["model"], state["mode"], state["rules"]) == ("other", "auto", [])

    model.say(Reply("Half", hold=threading.Event()))
    rpc.call("prompt", text="more")
    rpc.until(lambda: rpc.events("streamed")[-1]["text"] == "Half")
    rpc.call("prompt", text="later", steer=False)
    assert rpc.call("interrupt")["prompts"][0]["text"] == "later"
    assert rpc.turn(2)["outcome"] == "interrupted"
    body = model.requests[-1].body
    assert (body["model"], body["reasoning_effort"]) == ("other", "max")

    heard = [one["entry"] for one in rpc.events("entry_added")]
    newest = rpc.call("history", limit=3)["entries"]
    assert rpc.call("history", tip=newest[0]["parent"])["entries"] + newest == heard
    assert {one["session"] for one in rpc.events("entry_added")} == {session}

    model.key = "another"  # its refusal quotes the key that it was given
    assert rpc.ask("again")["outcome"] == "failed"
    rpc.end()
    written = json.dumps(rpc.lines) + rpc.stderr
    for secret in ("sk-very-secret", "a-private-variable", (reprise.home / "token").read_text()):
        assert secret not in written
    assert str(reprise.home) not in written and "opaque" not in written


@pytest.mark.thorough
def test_going_back_compacting_and_switching_sessions(reprise, model):
    rpc = Rpc(reprise, "--yolo", "-n", "First")
    first, file = rpc.view["info"]["id"], reprise.folder / "a.txt"
    assert rpc.call("tree") == {"points": [], "here": None}
    assert rpc.call("history") == {"entries": []}
    model.say(
        Reply("one " * 12_000, piece_chars=20_000),
        call("write_file", path="a.txt", content="new\n"),
        "two",
    )
    rpc.ask("alpha")
    rpc.ask("beta")
    assert [one["name"] for one in rpc.call("changes")["files"]] == ["a.txt"]

    preview = rpc.call("undo", preview=True)
    assert preview["prompt"] == "beta" and "-new" in preview["files"][0]["diff"] and file.exists()
    rpc.call("undo", agreed=preview["digest"])
    assert not file.exists() and rpc.events("tip_moved")
    rpc.call("redo")
    file.write_text("mine\n")
    assert "a.txt" in rpc.refused("undo")
    (beta,) = rpc.call("tree", words="beta")["points"]
    rpc.call("label", entry=beta["id"], label="risky")
    assert [one["label"] for one in rpc.call("tree")["points"] if one["label"]] == ["risky"]
    rpc.call("rewind", tip=beta["tip"], scope="conversation")
    assert file.read_text() == "mine\n" and rpc.call("look")["tip"] == beta["tip"]

    rpc.ask("gamma")
    model.aside = "Because."
    assert rpc.call("aside", text="why?") == {"text": "Because."}
    alpha = rpc.call("tree", words="alpha")["points"][0]["id"]
    rpc.call("pin", entry=alpha)
    assert "In short." in rpc.call("compact", summary="In short.")["compaction"]["summary"]
    listed = rpc.call("list_compactions")
    assert listed["pinned"] == [alpha]
    rpc.call("edit_summary", entry=listed["compactions"][0]["entry"], summary="Shorter.")
    rpc.ask("delta")
    assert "Shorter." in model.requests[-1].text and "one one" not in model.requests[-1].text
    used = sum(rpc.call("window")["shares"].values())
    rpc.call("undo_compaction")
    assert sum(rpc.call("window")["shares"].values()) > used

    elsewhere = reprise.root / "elsewhere"
    (elsewhere / ".reprise" / "commands").mkdir(parents=True)
    (elsewhere / ".reprise" / "config.toml").write_text("thinking = 'low'")
    (elsewhere / ".reprise" / "commands" / "greet.md").write_text("Say hello to $ARGUMENTS.")
    rpc.send("new", folder="../elsewhere")  # what follows it means the new session
    assert "greet" in [one["name"] for one in rpc.call("list_commands")["commands"]]
    assert rpc.call("run_command", line="/greet Ada")["prompted"]
    second = rpc.turn(5)["session"]
    assert second != first and "Say hello to Ada." in model.requests[-1].text
    assert model.requests[-1].body["reasoning_effort"] == "low"

    (found,) = rpc.call("search", words="gamma")["sessions"]
    assert (found["info"]["id"], found["quotes"][0]["text"]) == (first, "gamma")
    rpc.call("set_mode", session=first, mode="read-only")
    rpc.call("leave", session=first)
    assert "`resume` opens it" in rpc.refused("prompt", session=first, text="hello?")
    rpc.call("tag", session="First", add=["kept"])
    assert rpc.call("resume", session="First")["state"]["mode"] == "read-only"
    copy = rpc.call("fork", tip=beta["tip"], name="Copy")
    assert (copy["info"]["origin"], copy["tip"]) == (first, beta["tip"])
    rpc.call("rename", title="Renamed")
    rpc.call("close", session=first)
    rpc.call("delete", session=second)
    assert {one["session"] for one in rpc.events("closed")} == {first, second}
    listing = rpc.call("list_sessions", all=True)["sessions"]
    assert {one["title"]: one["tags"] for one in listing}["First"] == ["kept"]
    assert sorted(one["title"] for one in listing) == ["First", "Renamed"]
    rpc.end()


@pytest.mark.thorough
@pytest.mark.long
def test_bad_lines_get_errors_in_order_and_a_piped_prompt_is_finished(reprise, model):
    model.say("An answer.")
    rpc = Rpc(reprise)
    bad = {
        b"{oops": "not JSON",
        b'{"type": "prompt", "text": "\xff"}': "not UTF-8",
        b"[" * 100_000: "nested more than 64",
        b"x" * ((64 << 20) + 1): "at most 67,108,864 bytes",
        b"[]": "a JSON object",
        b'{"type": "promt"}': "did you mean prompt?",
        b'{"type": "attend"}': "there is no command",
        b'{"type": "undo", "preveiw": true}': "preveiw: there is no such field",
        b'{"type": "rename", "titel": "x"}': "titel: there is no such field",
        b'{"type": "prompt", "text": 1}': "text: Input should be a valid string",
        b'{"type": "look", "id": [1]}': "a string or an integer",
        b'{"type": "new", "folder": "\\u0000"}': "there is no folder",
        b'{"type": "prompt", "text": " "}': "the message is empty",
        b'{"type": "history", "tip": "nowhere"}': "nowhere",
    }
    rpc.write(*bad, b"", {"type": "prompt", "text": "half a pair: \ud83d"})
    rpc.end()
    texts = [one["text"] for one in rpc.events("error")]
    assert len(texts) == len(bad), texts
    assert all(expected in text for expected, text in zip(bad.values(), texts, strict=True)), texts
    assert rpc.events("turn_ended")[0]["text"] == "An answer."
    assert model.requests[0].last == "half a pair: \ufffd"


@pytest.mark.thorough
@pytest.mark.long
def test_no_odd_value_in_any_field_brings_anything_down(reprise, model):
    odd = {
        "string": ["", '\0"*(\n' + "../" * 2000],
        "integer": [-1, 1 << 70],
        "array": [["\0", ""]],
    }
    usual = {"string": " ", "boolean": True, "array": ["x"]}
    rpc = Rpc(reprise)
    session = rpc.ask("hello")["session"]
    for definition in schema()["$defs"].values():
        fields = definition.get("properties", {})
        if "x-result" not in definition or (command := fields["type"]["const"]) in LEAVING:
            continue
        kinds = {name: field.get("anyOf", [field])[0] for name, field in fields.items()}
        needed = [name for name in definition["required"] if name != "type"]
        given = {name: kinds[name].get("enum", [usual[kinds[name]["type"]]])[0] for name in needed}
        for name in kinds.keys() - {"type", "id"}:
            for value in odd.get(kinds[name]["type"], ()):
                request = rpc.send(command, **given | {name: value})
                assert rpc.answer_to(request).get("code") != "gone", (command, name, value)
        if command in ("new", "fork", "leave", "close"):
            rpc.call("resume", session=session)
    assert rpc.ask("still there?")["outcome"] == "done"
    rpc.end()


@pytest.mark.thorough
def test_jobs_are_events_and_their_ends_start_turns(reprise, model):
    waits = "echo begun; until [ -e go ]; do sleep 0.05; done"
    model.say(call("execute", command=waits, background=True), "Started.", "It has ended.")
    rpc = Rpc(reprise, "--yolo")
    rpc.ask("start it")
    job = rpc.event("job_started")["job"]["id"]
    wait_for(lambda: rpc.call("job_log", job=job) == {"text": "begun\n"})
    (reprise.folder / "go").touch()
    assert rpc.event("job_ended")["job"]["exit_code"] == 0
    assert rpc.turn(2)["text"] == "It has ended."

    rpc.call("hold_notices", held=True)
    rpc.call("shell", command="echo mine; sleep 600")
    rpc.until(lambda: [one for one in rpc.events("output_grew") if "mine" in one["tail"]])
    rpc.call("background")
    rpc.call("stop_job", job=rpc.event("job_started", 2)["job"]["id"])
    assert rpc.event("job_ended", 2)["job"]["state"] == "stopped"

    hold = threading.Event()
    model.say(call("task", description="look around"), Reply("Found.", hold=hold), "Over.")
    rpc.call("prompt", text="delegate")
    record = rpc.until(lambda: rpc.events("output_grew")[-1]["record"])
    wait_for(lambda: len(model.requests) == 5)
    assert rpc.call("follow", session=record)["info"]["parent"] == rpc.view["info"]["id"]
    hold.set()
    assert rpc.event("closed")["session"] == record
    rpc.end()
    assert [one["text"] for one in rpc.events("turn_ended")][2:] == ["Found.", "Over."]


@pytest.mark.thorough
@pytest.mark.long
def test_a_session_that_is_held_is_view_only_until_taken_over(reprise, model):
    model.say("one", call("write_file", path="a.txt", content=""), "two")
    owner = Rpc(reprise)
    session = owner.ask("first")["session"]
    viewer = Rpc(reprise, "--session", session)
    assert "on RPC" in viewer.view["held_by"]
    assert viewer.refused("prompt", text="mine").startswith("locked: ")
    assert viewer.refused("set_model", model="mine").startswith("locked: ")
    owner.call("prompt", text="second")
    viewer.event("card_shown")

    view = viewer.call("take_over")
    assert view["held_by"] is None and owner.event("owner_changed")["held_by"]
    card = viewer.event("card_shown", 2)["card"]
    assert card["restored"]
    viewer.call("approve", card=card["id"])
    for rpc in (viewer, owner):
        rpc.until(lambda rpc=rpc: "two" in [one["text"] for one in rpc.events("turn_ended")])
    heard = [one["entry"] for one in owner.events("entry_added")]
    assert heard == viewer.call("history")["entries"]
    viewer.end()
    assert owner.event("owner_changed", 2)["held_by"] is None
    owner.end()


@pytest.mark.thorough
@pytest.mark.long
def test_a_reader_that_stalls_holds_up_nothing_and_misses_no_entry(reprise, model):
    steps = [call("write_todos", todos=[{"content": f"{n} " + "x" * 3000}]) for n in range(40)]
    model.say(*steps, "The end.")
    rpc = Rpc(reprise, "work", reading=False, env={"REPRISE_CONTEXT_WINDOW": "1000000"})
    wait_for(lambda: len(reprise.entries("assistant")) == 41, "the turn's end")
    rpc.start_reading()
    assert rpc.turn(1)["text"] == "The end."
    heard = [one["entry"] for one in rpc.events("entry_added")]
    assert heard == rpc.call("history", limit=5000)["entries"]
    rpc.end()


@pytest.mark.thorough
@pytest.mark.parametrize("how", ["signal", "no reader", "no supervisor"])
@pytest.mark.long(but=["signal"])
def test_every_way_out_saves_the_answer_and_leaves_no_process(reprise, model, how):
    model.say(Reply("Half an answer", hold=threading.Event()))
    rpc = Rpc(reprise, "hello", reading=how != "no reader")
    wait_for(
        lambda: model.requests and reprise.sql("SELECT 1 FROM slots WHERE value LIKE '%Half%'")
    )
    started = [process.pid for process in reprise.processes()]
    if how == "signal":
        rpc.process.send_signal(signal.SIGTERM)
    elif how == "no reader":
        rpc.process.stdout.close()
    else:
        reprise.processes("super")[0].kill()
        assert rpc.turn(1)["text"] == "ok" and len(rpc.events("turn_started")) == 1
        rpc.call("quit")
    status = rpc.process.wait(60) if how == "no reader" else rpc.exited()
    assert status == {"signal": 130, "no reader": 1, "no supervisor": 0}[how]
    wait_for(lambda: not any(map(is_running, started)), "the end of every process")
    (answer,) = reprise.entries("assistant")
    assert answer["blocks"][0]["text"] == ("ok" if how == "no supervisor" else "Half an answer")
    if how == "signal":
        assert rpc.events("turn_ended")[0]["outcome"] == "interrupted"


@pytest.mark.thorough
@pytest.mark.long
def test_a_card_outlasts_the_input_and_detached_work_goes_on(reprise, model):
    hold = threading.Event()
    model.say(call("write_file", path="a.txt", content=""), Reply("Done alone.", hold=hold))
    done = reprise.run("--mode", "rpc", "write it", stdin=subprocess.DEVNULL, status=3)
    assert "while a card waited" in done.stderr
    rpc = Rpc(reprise, "-c")
    rpc.call("approve", card=rpc.event("card_shown")["card"]["id"])
    rpc.call("detach")
    assert rpc.exited() == 0
    hold.set()
    wait_for(lambda: not reprise.processes(), "the end of the work")
    assert reprise.entries("assistant")[-1]["stop"] == "done"


@pytest.mark.thorough
def test_a_job_that_the_end_of_input_stops_is_work_left_undone(reprise, model):
    model.say(call("execute", command="sleep 600", background=True), "It is building.")
    reprise.run("--mode", "rpc", "--yolo", "build it", stdin=subprocess.DEVNULL, status=3)
