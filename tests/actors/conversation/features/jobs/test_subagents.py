import threading

import pytest
import trio

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import (
    AnswerCard,
    Interrupt,
    MoveToBackground,
    Prompt,
    SetMode,
    StopJob,
)
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.gateway import DeleteSession, Follow
from tests.support.gateway import terminal, until
from tests.support.product import is_running, wait_for
from tests.support.script import Reply, call, calls


class Cast:
    """A script for each agent, known by its first message."""

    def __init__(self, model, **scripts):
        self.scripts = {name: list(script) for name, script in scripts.items()}
        self.seen = {name: [] for name in scripts}
        model.otherwise = self

    def __call__(self, seen):
        name = seen.messages[0][1].split("\n")[0]
        self.seen[name].append(seen)
        return self.scripts[name].pop(0) if self.scripts[name] else "ok"


def task(description, **more):
    return ("task", {"description": description, **more})


@pytest.mark.thorough
async def test_subagents_work_apart_and_their_records_and_costs_are_kept(reprise, model):
    both = threading.Event()
    server = call("execute", command="echo $$ > pid; sleep 600", background=True)
    waits = call("execute", command="until [ -s pid ]; do sleep 0.02; done")
    cast = Cast(
        model,
        main=[calls(task("writer"), task("reader", subagent_type="explore")), "both done"],
        writer=[
            call("write_file", path="a", content="x"),
            server,
            waits,
            Reply("wrote", hold=both),
        ],
        reader=[call("execute", command="touch b"), Reply("found", hold=both)],
    )
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.call(Prompt(text="main"))
        await until(lambda: len(cast.seen["writer"]) == 4 and len(cast.seen["reader"]) == 2)
        assert len(reprise.processes("conversation")) == 3
        (theirs,) = await until(lambda: talk.state.jobs)
        assert theirs.id.endswith("/j1") and theirs.label.endswith("sleep 600")
        both.set()
        (ended,) = await talk.turns(1)
        assert cast.seen["main"][-1].results == ["wrote", "found"]
        assert ended.totals.requests == 8
        await until(lambda: not is_running(int((reprise.folder / "pid").read_text())))

        writer, reader = cast.seen["writer"][0], cast.seen["reader"][-1]
        assert writer.messages == [("user", "writer")]
        assert "wait_jobs" in writer.tools and "task" not in writer.tools
        assert "wait_jobs" in cast.seen["main"][0].tools and "write_file" not in reader.tools
        assert reader.last.startswith("Not run") and not (reprise.folder / "b").exists()
        assert (await talk.bodies(FileChanges))[0].changes[0].path == str(reprise.folder / "a")
        record = next(one.record for one in await talk.bodies(ToolResult) if one.text == "wrote")
        fork = await screen.open("fork", talk.id)
        await screen.client.call(DeleteSession(session=talk.id))

    assert [one["id"] for one in reprise.sessions()] == [fork.id]
    assert "Call `write_file`" in reprise.run("sessions", "show", record).stdout
    reprise.run("sessions", "delete", fork.id)
    assert reprise.entries() == [] and reprise.sql("SELECT * FROM blobs") == []


async def test_a_background_subagents_cards_rules_and_plan_mode(reprise, model):
    go_on = threading.Event()
    makes = [call("execute", command=f"mkdir {name}") for name in "abc"]
    last = Reply(calls=call("execute", command="mkdir d").calls, hold=go_on)
    cast = Cast(
        model,
        main=[
            calls(task("helper", background=True)),
            "started",
            call("execute", command="touch m"),
        ],
        helper=[*makes, last, "my report"],
    )
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.ask("main")
        card = await talk.card()
        assert (card.asker, card.background) == ("j1 general-purpose", True)
        await until(lambda: talk.state.jobs[0].waiting)

        await talk.call(Prompt(text="meanwhile"))
        await until(lambda: len(talk.state.cards) == 2)
        assert [one.action.command for one in talk.state.cards] == ["touch m", "mkdir a"]
        await talk.call(Interrupt())
        assert talk.state.cards == (card,)

        await talk.call(AnswerCard(card=card.id, choice="reject", reason="not that name"))
        await talk.call(AnswerCard(card=(await talk.card()).id, choice="session"))
        await until(lambda: len(cast.seen["helper"]) == 4)
        assert talk.state.rules == ("execute(mkdir)",)
        await screen.client.call(Follow(session=talk.state.jobs[0].record))
        assert screen.views[talk.state.jobs[0].record].state.running
        await talk.call(SetMode(mode="read-only"))
        go_on.set()
        await until(lambda: talk.state.jobs[0].state == "done")

        assert sorted(path.name for path in reprise.folder.iterdir()) == ["b", "c"]
        assert "not that name" in cast.seen["helper"][-1].results[0]
        await until(lambda: reprise.entries("job_notice"))
        assert reprise.entries("job_notice")[0]["text"].endswith("\nmy report")
        assert "execute mkdir c" in await trio.Path(talk.state.jobs[0].log_file).read_text()


async def test_messages_to_a_subagent_and_the_limits(reprise, model):
    step, never = threading.Event(), threading.Event()

    def send(text, job="j1"):
        return ("send_to_job", {"id": job, "message": text})

    sends = [send(f"note {n}") for n in range(9)] + [
        send("a\nb"),
        send("x" * 4001),
        send("x", "j5"),
    ]
    cast = Cast(
        model,
        main=[
            calls(task("helper", background=True), *[task("idler", background=True)] * 4),
            call("execute", command="sleep 600", background=True),
            "started",
            calls(*sends),
            "sent",
            calls(send("too late"), ("stop_job", {"id": "j1"}), send("after")),
        ],
        helper=[Reply(calls=call("list_jobs").calls, hold=step), Reply("busy", hold=never)],
        idler=[Reply("busy", hold=never)] * 3,
    )
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.ask("main")
        assert sum("4 background subagents" in one for one in cast.seen["main"][1].results) == 1
        assert talk.state.jobs[0].label == "helper"
        await until(lambda: cast.seen["helper"])
        await talk.ask("tell it")
        ninth, lines, long, command = cast.seen["main"][-1].results[-4:]
        assert "8 messages already wait" in ninth and "one line" in lines
        assert "4000" in long and "printed nothing new" in command

        step.set()
        await until(lambda: len(cast.seen["helper"]) == 2)
        assert cast.seen["helper"][1].text.endswith("\n".join(f"note {n}" for n in range(8)))
        await talk.ask("stop it")
        assert "has ended" in cast.seen["main"][-1].results[-1]
        assert talk.state.jobs[0].state == "stopped"
        shown = reprise.run("sessions", "show", talk.state.jobs[0].record).stdout
        assert "never delivered: too late" in shown


async def test_a_subagents_command_moves_to_the_background_and_it_waits_for_it(reprise, model):
    slow = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo built"
    cast = Cast(
        model,
        main=[
            calls(task("helper")),
            "done",
            calls(task("doomed")),
            "carried on",
            calls(task("slow")),
        ],
        helper=[call("execute", command=slow), call("wait_jobs"), "report"],
        doomed=[Reply("half", hold=threading.Event()), "whole"],
        slow=[call("execute", command=f"echo $$ > pid{n}; sleep 600") for n in (2, 3)],
    )
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        (parent,) = reprise.processes("conversation")
        await talk.call(Prompt(text="main"))
        await until((reprise.folder / "pid").exists)
        await talk.call(MoveToBackground())
        await until(lambda: len(cast.seen["helper"]) == 2)
        (reprise.folder / "go").touch()
        await talk.turns(1)
        assert "built" in cast.seen["helper"][-1].text and talk.state.jobs == ()

        await until(lambda: reprise.processes("conversation") == [parent])
        await talk.call(Prompt(text="again"))
        await until(lambda: cast.seen["doomed"])
        next(one for one in reprise.processes("conversation") if one != parent).kill()
        assert (await talk.turns(2))[1].text == "carried on"
        assert cast.seen["main"][-1].last == "whole"

        await talk.call(Prompt(text="once more"))
        pid = int(await until(lambda: "".join(p.read_text() for p in reprise.folder.glob("pid2"))))
        await talk.call(MoveToBackground())
        await talk.call(StopJob(job=(await until(lambda: talk.state.jobs))[0].id))
        assert not is_running(pid)
        pid = int(await until(lambda: "".join(p.read_text() for p in reprise.folder.glob("pid3"))))
        await talk.call(Interrupt())
        assert not is_running(pid)
        assert (await talk.bodies(ToolResult))[-1].record is not None


@pytest.mark.thorough
def test_the_record_of_a_subagent_that_a_crash_cut_off_says_so(reprise, model):
    Cast(
        model,
        main=[calls(task("helper"))],
        helper=[call("execute", command="echo in; >up; sleep 600")],
    )
    reprise.start("-p", "--yolo", "main")
    wait_for(
        lambda: (
            (reprise.folder / "up").exists()
            and "in"
            in "".join(
                log.read_text() for log in reprise.home.glob("projects/*/background_jobs/*/*.log")
            )
        )
    )
    reprise.kill_all()
    reprise.run("-p", "-c", "what happened?")
    record = next(body["record"] for body in reprise.entries("tool_result") if body["record"])
    shown = reprise.run("sessions", "show", record).stdout
    assert "Its output so far:\nin" in shown and "*Interrupted*" in shown
