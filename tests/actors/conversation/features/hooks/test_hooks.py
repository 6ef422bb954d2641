import json

import pytest

from reprise.actors.protocol.context import Compact, Compaction, CompactionHalt
from reprise.actors.protocol.conversation import Interrupt, Prompt
from reprise.actors.protocol.events import Warned
from tests.support.branches import prose
from tests.support.gateway import terminal, until
from tests.support.manual import examples
from tests.support.product import is_running
from tests.support.script import Reply, call, calls
from tests.support.tracing import needs_tracing


def hook(event, command, **more):
    fields = {"event": event, "command": command, **more}
    return "[[hooks]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items())


def test_the_examples_in_the_manual(reprise, model):
    reprise.configure(examples("hooks.md", "toml")[0])
    (reprise.folder / "README").touch()
    model.say(
        call("execute", command="touch pushed; git push"),
        calls(
            ("write_file", {"path": "bad.py", "content": "def ("}),
            ("write_file", {"path": "good.py", "content": "pass"}),
        ),
        "done",
    )
    assert reprise.run("-p", "--yolo", "go").stderr == ""
    assert "The folder holds: README" in model.requests[0].text
    blocked = "Not run: the hook no pushing blocked it: Leave pushing to the user."
    assert model.requests[1].results == [blocked] and not (reprise.folder / "pushed").exists()
    assert "syntax found fault after write_file" in model.requests[2].last
    assert model.requests[2].text.count("SyntaxError") == 1


@needs_tracing
@pytest.mark.thorough
def test_each_event_is_told_in_order_and_what_hooks_change_can_be_undone(reprise, model):
    log = reprise.root / "events"
    events = ("session.start", "session.end", "turn.start", "turn.end", "tool.before", "tool.after")
    reprise.configure(
        "".join(hook(event, f"cat >> {log}") for event in events)
        + hook("tool.after", "echo formatted$REPRISE_API_KEY >> a", tools=["write_*"])
        + hook("turn.end", "echo ended >> a")
    )
    model.say(call("task", description="write"), call("write_file", path="a", content="é\n"))
    model.say("wrote", "done")
    reprise.run("-p", "--yolo", "--session-id", "s", "go", env={"REPRISE_API_KEY": "secret"})
    assert (reprise.folder / "a").read_text() == "é\nformatted\nended\n"
    told = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(one["event"], one.get("tool"), bool(one["subagent"])) for one in told] == [
        ("session.start", None, False),
        ("turn.start", None, False),
        ("tool.before", "task", False),
        ("tool.before", "write_file", True),
        ("tool.after", "write_file", True),
        ("tool.after", "task", False),
        ("turn.end", None, False),
        ("session.end", None, False),
    ]
    common = {"event": "turn.end", "session": "s", "subagent": None, "folder": str(reprise.folder)}
    assert told[6] == common | {"outcome": "done", "text": "done", "reason": ""}
    assert (told[0]["resumed"], told[1]["prompt"], told[5]["output"]) == (False, "go", "wrote")
    assert (told[3]["paths"], told[4]["status"]) == ([str(reprise.folder / "a")], "ok")

    reprise.run("sessions", "undo", "s", "--yes", status=3)  # the log is outside, and stays
    assert not (reprise.folder / "a").exists()
    assert len(log.read_text().splitlines()) == len(told)  # an errand is no session


async def test_a_broken_guard_blocks_its_call_and_leaves_nothing_running(reprise, model):
    stays = "setsid sleep 600 & echo $! >> pids"
    reprise.configure(
        "auto_title = false\n"
        + hook("tool.before", "echo oops >&2; kill -SEGV $$", name="crashes", tools=["ls"])
        + hook("tool.before", "sleep 600", name="hangs", tools=["glob"], timeout_s=0.2)
        + hook("tool.before", "yes >&2", name="floods", tools=["grep"])
        + hook("tool.before", "true", name="lost", tools=["list_jobs"], cwd="nowhere")
        + hook("tool.before", f"{stays}; printf '\\xff'", tools=["write_file"])
        + hook("tool.before", f"{stays}; sleep 600", tools=["execute"])
        + hook("turn.start", "exit 2", name="grumbles")
        + hook("turn.end", "cat > ended")
    )
    big = {"path": "big", "content": "x" * 300_000}  # more than a pipe holds, and never read
    guarded = [
        ("ls", {}),
        ("glob", {"pattern": "*"}),
        ("grep", {"pattern": "x"}),
        ("list_jobs", {}),
    ]
    reply = calls(*guarded, ("write_file", big), ("execute", {"command": "touch ran"}))
    reply.piece_chars = 1_000_000
    model.say(reply)
    pids, ended = reprise.folder / "pids", reprise.folder / "ended"
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.call(Prompt(text="go"))
        await until(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        await talk.call(Interrupt())
        await until(lambda: not any(is_running(int(pid)) for pid in pids.read_text().split()))
        await until(lambda: ended.exists() and '"interrupted"' in ended.read_text())
        statuses = [one["status"] for one in reprise.entries("tool_result")]
        assert statuses == [*["denied"] * 4, "ok", "not_run"]
        warnings = "\n".join(one.text for one in talk.events(Warned))
    for said in (
        "the turn.start hook grumbles ended with exit code 2 (going on)",
        "crashes was ended by signal 11",
        ": oops (ls was not run)",
        "hangs did not end within 0.2s",
        "floods was ended for printing more than 1 MiB",
        "lost could not start: No such file or directory",
    ):
        assert said in warnings


@pytest.mark.thorough
async def test_a_blocked_compaction_fails_the_turn_only_when_the_request_cannot_fit(reprise, model):
    reprise.configure(
        "auto_title = false\ncontext.ahead = false\n"
        + hook("compact.before", "exit 1", name="broken")
        + hook("compact.before", "cat > asked; [ -e yes ] || { echo not now; exit 2; }", name="nay")
        + hook("compact.after", "cat > compacted")
    )
    model.window, model.aside = 16_000, "THE SUMMARY"
    model.otherwise = Reply(prose(700), piece_chars=10_000)
    async with terminal(reprise) as screen:
        talk = await screen.open(context_window=16_000)
        for _ in range(40):
            if (ended := await talk.ask("more")).outcome != "done":
                break
        assert (
            "no longer fits" in ended.reason and "the hook nay blocked it: not now" in ended.reason
        )
        assert len(await talk.bodies(CompactionHalt)) > 1 and not model.overflows
        assert not model.asides and not await talk.bodies(Compaction)
        assert isinstance((await talk.call(Compact(hint="keep"))).record, CompactionHalt)
        asked = json.loads((reprise.folder / "asked").read_text())
        assert (asked["trigger"], asked["hint"]) == ("manual", "keep")

        (reprise.folder / "yes").touch()
        assert (await talk.ask("more")).outcome == "done"
        assert "broken ended with exit code 1 (the compaction goes" in talk.events(Warned)[-1].text
    told = json.loads((reprise.folder / "compacted").read_text())
    assert (told["trigger"], told["summary"]) == ("auto", "THE SUMMARY")
    assert told["tokens_after"] < told["tokens_before"]


def test_a_hook_is_told_the_folder_that_an_earlier_command_changed_to(reprise, model):
    log = reprise.root / "calls"
    reprise.configure(hook("tool.before", f"cat >> {log}"))
    model.say(call("execute", command="mkdir docs; cd docs"), call("execute", command="pwd"))
    reprise.run("-p", "--yolo", "go")
    told = [json.loads(line)["arguments"].get("workdir") for line in log.read_text().splitlines()]
    assert told == [None, str(reprise.folder / "docs")]
