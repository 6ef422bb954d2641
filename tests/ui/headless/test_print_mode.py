import json
import os
import signal
import subprocess
import threading

import pytest

from tests.support.product import is_running, wait_for
from tests.support.screen import Screen
from tests.support.script import Call, Raw, Reply, call, calls


def test_a_model_changes_files_and_a_second_process_continues(reprise, model):
    model.say(call("write_file", path="a.txt", content="hi"), call("execute", command="cat a.txt"))
    model.say("Wrote it.", "Still here.")
    first = reprise.run("-p", "--yolo", "write a.txt")
    assert (first.stdout, first.stderr) == ("Wrote it.\n", "")
    assert (reprise.folder / "a.txt").read_text() == "hi"
    assert model.requests[-1].last == "hi"

    assert reprise.run("-p", "-c", "again").stdout == "Still here.\n"
    before, after = model.requests[-2:]
    assert after.messages == [*before.messages, ("assistant", "Wrote it."), ("user", "again")]
    assert (after.system, after.body["tools"]) == (before.system, before.body["tools"])
    wait_for(lambda: not reprise.processes(), "no process is left")
    assert list((reprise.home / "run").iterdir()) == []
    assert reprise.home.stat().st_mode & 0o777 == 0o700
    assert (reprise.home / "reprise.sqlite").stat().st_mode & 0o777 == 0o600


def test_json_mode_prints_each_event_on_an_ascii_line(reprise, model):
    answer = "one\u2028two\x85\x1b[2J"
    model.say(call("execute", command="echo ran"), answer)
    lines = reprise.run("--mode", "json", "--yolo", "go").stdout.splitlines()
    events = [json.loads(line) for line in lines]
    assert all(line.isascii() for line in lines)
    assert events[0] == {
        "type": "session",
        "version": 1,
        "id": reprise.sessions()[0]["id"],
        "folder": str(reprise.folder),
        "model": "scripted",
    }
    bodies = [event["entry"]["body"] for event in events if event["type"] == "entry_added"]
    assert [body["type"] for body in bodies] == ["user", "assistant", "tool_result", "assistant"]
    assert "".join(event["text"] for event in events if event["type"] == "streamed") == answer
    assert (events[-1]["type"], events[-1]["outcome"]) == ("turn_ended", "done")
    assert (events[-1]["text"], events[-1]["totals"]["requests"]) == (answer, 2)


def test_piped_input_and_files_go_before_the_prompt_and_bad_bytes_are_cleaned(reprise, model):
    (reprise.folder / "notes.txt").write_text("the notes")
    model.say("\x1b]0;title\x07\x1b[?1049hplain")
    piped = "café\r\n".encode("utf-16")
    done = reprise.run("-p", "@notes.txt", os.fsdecode(b"what \xff is it"), input=piped)
    assert model.requests[0].last.endswith("the notes\n</file>\n\ncafé\n\nwhat \ufffd is it")
    assert done.stdout == "plain\n"


@pytest.mark.thorough
@pytest.mark.long
def test_closed_and_full_streams(reprise):
    assert reprise.run("-p", "go", preexec_fn=lambda: os.close(0)).stdout == "ok\n"
    assert reprise.run("-p", "go", preexec_fn=lambda: os.close(1)).stderr == ""
    full = reprise.run("-p", "go", preexec_fn=lambda: os.dup2(os.open("/dev/full", 1), 1), status=1)
    assert full.stderr == "reprise: input or output failed: No space left on device\n"
    assert len(reprise.entries("assistant")) == 3


def test_a_call_that_would_ask_is_not_run_and_the_turn_goes_on(reprise, model):
    model.say(
        calls(
            ("execute", {"command": "touch no"}),
            ("execute", {"command": "mkdir yes"}),
            ("question", {"questions": [{"question": "Which?"}]}),
        ),
        "Did what I could.",
    )
    done = reprise.run("-p", "--allow", "execute(mkdir)", "go", status=3)
    assert [path.name for path in reprise.folder.iterdir()] == ["yes"]
    assert done.stdout == "Did what I could.\n"
    assert "not run" in done.stderr and "touch no" in done.stderr
    refused, _, unasked = model.requests[1].results
    assert "needs approval" in refused and "Nobody is there" in unasked


@pytest.mark.thorough
def test_wrong_calls_get_an_error_that_the_model_can_act_on(reprise, model):
    model.say(
        Reply(
            calls=[Call("read_fil", {}), Call("execute", {}), Call("execute", {"command": "a\0"})]
        ),
        Reply(calls=[Call("execute", {"command": "true"})], thinking="hm"),
        "done",
    )
    reprise.run("-p", "--yolo", "go")
    unknown, missing, nul, silent = model.requests[-1].results
    assert "Did you mean read_file?" in unknown
    assert "command: Field required" in missing
    assert "no NUL" in nul
    assert silent == "(no output)"


@pytest.mark.thorough
def test_the_loop_reminder_and_the_iteration_limit(reprise, model):
    model.otherwise = call("ls", path=".")
    done = reprise.run("-p", "--max-iterations", "4", "go", status=1)
    assert (done.stdout, len(model.requests)) == ("", 4)
    assert "limit of 4" in done.stderr
    assert ["same ls call 3 times" in seen.last for seen in model.requests] == [0, 0, 0, 1]
    assert (
        "same ls call" not in reprise.run("sessions", "export", reprise.sessions()[0]["id"]).stdout
    )


@pytest.mark.thorough
@pytest.mark.long
def test_a_session_whose_only_turn_was_refused_is_kept_but_not_listed(reprise, model):
    model.say(Raw(401, {"error": {"message": "Incorrect API key provided"}}))
    done = reprise.run("-p", "--session-id", "mine", "a long prompt", status=1)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    assert done.stderr.endswith("reprise --session mine\n")
    assert "Incorrect API key" in done.stderr
    assert reprise.sessions() == []
    assert "no session to continue" in reprise.run("-p", "-c", "x", status=1).stderr
    reprise.run("-p", "--session", "mine", "again")
    assert "a long prompt" in model.requests[-1].text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_command_and_keeps_its_output(reprise, model, number):
    model.say(call("execute", command="echo so far; echo $$ > pid; sleep 600"))
    process = reprise.start("-p", "--yolo", "go")
    pid_file = reprise.folder / "pid"
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    process.send_signal(number)
    done = reprise.finish(process)
    assert done.returncode == 130 and "reprise --session reprise-" in done.stderr
    assert not is_running(pid)
    assert [body["type"] for body in reprise.entries()][-2:] == ["tool_result", "halt"]
    assert reprise.entries("tool_result")[0]["text"].endswith("so far")


@pytest.mark.thorough
@pytest.mark.long
def test_a_locked_session_names_its_owner_and_can_be_forked(reprise, model):
    hold = threading.Event()
    model.say(Reply("half an", hold=hold), "from the fork")
    owner = reprise.start("-p", "--session-id", "busy", "first")
    wait_for(lambda: model.requests and reprise.sql("SELECT 1 FROM slots WHERE key = 'answer'"))
    supervisor = reprise.processes("super")[0].pid
    refused = reprise.run("-p", "-c", "x", status=1).stderr
    assert f"pid {supervisor}" in refused and "--fork busy" in refused
    assert "reprise stop busy" in reprise.run("sessions", "delete", "busy", status=1).stderr

    assert reprise.run("-p", "--fork", "busy", "second").stdout == "from the fork\n"
    assert model.requests[1].messages[:2] == [("user", "first"), ("assistant", "half an")]
    hold.set()
    assert reprise.finish(owner).stdout == "half an\n"
    assert "second" not in reprise.run("sessions", "show", "busy").stdout


@pytest.mark.thorough
def test_no_session_leaves_no_word_on_disk(reprise, model):
    model.say(call("execute", command="echo hush-hush", background=True), "started", "done")
    assert reprise.run("-p", "--yolo", "--no-session", "hush-hush").stdout.startswith("started\n")
    files = [path for path in reprise.home.rglob("*") if path.is_file()]
    assert not any(b"hush-hush" in path.read_bytes() for path in files)
    assert not (reprise.home / "reprise.sqlite").exists()


def test_instructions_come_from_the_user_and_from_the_root_down(reprise, model):
    inner = reprise.folder / "pkg" / "inner"
    inner.mkdir(parents=True)
    (reprise.folder / ".git").mkdir()
    reprise.home.mkdir()
    (reprise.root / "AGENTS.md").write_text("above the repository")
    (reprise.home / "AGENTS.md").write_bytes("mine: naïve\r\n".encode("utf-16"))
    (reprise.folder / "AGENTS.md").write_bytes("root: café rules\r\nhere".encode("cp1252"))
    (inner.parent / "AGENTS.md").symlink_to(reprise.root / "AGENTS.md")
    (inner / "AGENTS.md").write_bytes("inner".encode("utf-8-sig"))
    done = reprise.run("-p", "pkg/inner", "go")
    system = model.requests[0].system
    places = [system.index(text) for text in ("mine: naïve", "café rules\nhere", "\ninner\n")]
    assert places == sorted(places) and f"Workspace: {inner}" in system
    assert "above the repository" not in system and "outside the repository" in done.stderr


@pytest.mark.thorough
def test_a_small_window_gets_a_lean_prompt_and_few_tools(reprise, model):
    reprise.run("-p", "go", env={"REPRISE_CONTEXT_WINDOW": "4096"})
    assert model.requests[0].tools == ["read_file", "write_file", "edit_file", "execute"]
    assert len(json.dumps(model.requests[0].body)) < 2000


def test_line_mode_takes_a_message_from_each_line(reprise, model):
    model.say("one", call("execute", command="read x < fifo", background=True), "two", "three")
    os.mkfifo(reprise.folder / "fifo")
    process = reprise.start("--yolo", stdin=subprocess.PIPE, bufsize=0)
    process.stdin.write("a\u2028b\r\n\nstart it\n".encode())
    assert [process.stdout.readline(), process.stdout.readline()] == [b"one\n", b"two\n"]
    (reprise.folder / "fifo").write_text("\n")
    assert process.stderr.readline() == b"Background job j1 ended.\n"
    done = reprise.finish(process, "!last")
    assert (done.returncode, done.stdout, len(model.requests)) == (0, "three\n", 4)
    assert model.requests[0].last == "a\u2028b"
    assert "Job j1" in model.requests[3].text and model.requests[3].last == "!last"


def test_line_mode_on_a_terminal_asks_and_ignores_what_was_typed_ahead(reprise, model):
    typed = threading.Event()
    first = Reply(calls=call("execute", command="touch no # \x1b[2K").calls, hold=typed)
    asks = call("question", questions=[{"question": "Which?", "options": ["red", "blue"]}])
    model.say(first, call("execute", command="mkdir a"), call("execute", command="mkdir b"), asks)
    (reprise.root / "notes.txt").write_text("the notes")
    with Screen(reprise, "--line", "go", ready=False) as screen:
        screen.type("y\n")
        screen.wait("y")
        typed.set()
        screen.wait("touch no # \\x1b[2K", "[y]es")
        screen.type("n not that\n")
        screen.wait("[a]lways execute(mkdir)")
        screen.type("a\n")
        screen.wait("2. blue", "answer:")
        model.say("asked", call("execute", command="touch never"))
        screen.type("2\nonce more\n")
        screen.wait("touch never")
        screen.press("ctrl c")
        screen.wait("reprise: interrupted")
        screen.type("/copy\n!echo $((6 * 7))\nread @../notes.txt, @nobody\n/exit\n")
        assert screen.exit_status() == 0
        screen.wait("/copy needs the full screen", "42")
    assert "the notes" in model.requests[-1].last and "42" in model.requests[-1].text
    assert sorted(path.name for path in reprise.folder.iterdir()) == ["a", "b"]
    results = model.requests[-1].results
    assert results[0].endswith("not that") and results[-2].endswith("blue")


@pytest.mark.thorough
@pytest.mark.long
def test_print_mode_waits_for_jobs_but_not_for_what_was_left_running(reprise, model):
    server = ("execute", {"command": "sleep 600 & echo $! > pid"})
    build = "while [ ! -e pid ] || kill -0 $(cat pid); do sleep 0.05; done 2>&-; echo built"
    model.say(calls(server, ("execute", {"command": build, "background": True})), "waiting", "fine")
    assert reprise.run("-p", "--yolo", "go").stdout == "waiting\nfine\n"
    assert "built" in model.requests[-1].last

    model.say(call("execute", command="sleep 600", background=True), "left it")
    done = reprise.run("-p", "-c", "--yolo", "go", env={"REPRISE_JOB_WAIT": "0"}, status=3)
    assert done.stdout == "left it\n" and "stopping what still runs: j3" in done.stderr
    assert "j3 sleep 600" in reprise.entries("note")[0]["text"]

    model.say(call("execute", command="sleep 600", background=True), "building")
    done = reprise.run("--mode", "json", "--yolo", "go", env={"REPRISE_JOB_WAIT": "0.2"}, status=3)
    assert '{"type": "jobs_stopped", "jobs": ["j1"]}' in done.stdout.splitlines()
