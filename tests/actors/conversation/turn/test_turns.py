import threading

import pytest
import trio

from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.conversation import (
    AnswerCard,
    Interrupt,
    Prompt,
    Reconfigure,
    RevokeRule,
    SetMode,
    Withdraw,
)
from reprise.actors.protocol.entries import Halt
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import terminal, until
from tests.support.script import Reply, call, calls
from tests.support.stand_ins import QuietHandler, serving


async def test_steering_queueing_withdrawing_and_interrupting(reprise, model):
    step = threading.Event()
    model.say(Reply(calls=call("ls", path=".").calls, hold=step), "first", "second")
    async with terminal(reprise) as screen:
        talk = await screen.open()
        assert reprise.entries() == []
        with pytest.raises(Refused, match="empty"):
            await talk.call(Prompt(text=" \n"))
        await talk.call(Prompt(text="start"))
        await until(lambda: model.requests)
        for text, steer in (("later", False), ("instead", True), ("oops", True)):
            await talk.call(Prompt(text=text, steer=steer))
        assert [one.text for one in (await talk.call(Withdraw())).prompts] == ["oops"]
        assert [one.text for one in talk.state.queue] == ["later", "instead"]
        step.set()
        assert [one.text for one in await talk.turns(2)] == ["first", "second"]
        assert [seen.last for seen in model.requests] == ["start", "instead", "later"]
        assert [one.steering for one in await talk.bodies(UserMessage)] == [False, True, False]

        model.say(Reply("half of it", hold=threading.Event()))
        await talk.call(Prompt(text="long one"))
        await until(lambda: talk.view.draft)
        await talk.call(Prompt(text="waiting"))
        assert [one.text for one in (await talk.call(Interrupt())).prompts] == ["waiting"]
        await talk.turns(3)
        await until(lambda: not talk.view.draft and reprise.entries("halt"))
        answer, halt = (await talk.bodies())[-2:]
        assert (type(answer), answer.text, answer.stop) == (
            AssistantMessage,
            "half of it",
            "interrupted",
        )
        assert halt == Halt(outcome="interrupted")


async def test_cards_rules_questions_and_plan_mode(reprise, model):
    def mkdir(name):
        return call("execute", command=f"mkdir {name}")

    asks = call("question", questions=[{"question": "Which?", "options": ["a", {"label": "b"}]}])
    todos = call("write_todos", todos=[{"content": "make folders", "status": "in_progress"}])
    model.say(asks, todos, mkdir("a"), mkdir("b"), "made")
    async with terminal(reprise) as screen:
        talk = await screen.open()
        await talk.call(Prompt(text="go"))
        question = await talk.card()
        assert question.questions[0].options == ("a", "b")
        with pytest.raises(Refused, match="1 answer"):
            await talk.call(AnswerCard(card=question.id))
        await talk.call(AnswerCard(card=question.id, answers=("b",)))
        await talk.call(AnswerCard(card=(await talk.card()).id, choice="session"))
        await talk.turns(1)
        assert model.requests[1].last == "Which?\n→ b" and (reprise.folder / "b").is_dir()
        await talk.call(SetMode(mode="auto"))

    async with terminal(reprise) as screen:
        talk = await screen.open("latest")
        assert (talk.state.mode, talk.state.rules) == ("manual", ("execute(mkdir)",))
        assert [todo.content for todo in talk.state.todos] == ["make folders"]
        await talk.call(RevokeRule(rule="execute(mkdir)"))
        model.say(mkdir("c"), "made")
        await talk.call(Prompt(text="more"))
        await talk.card()
        await talk.call(SetMode(mode="auto"))
        await talk.turns(1)

        plan = reprise.home / "plans" / f"{talk.id}.md"
        model.say(mkdir("d"), call("write_file", path=str(plan), content="1. Think."), "planned")
        await talk.call(SetMode(mode="read-only"))
        await talk.call(Reconfigure(setup=screen.setup(model="another")))
        await talk.ask("plan")
        last = model.requests[-1]
        assert last.text.count("Plan mode is on") == 1 and last.system == model.requests[0].system
        assert (last.body["model"], talk.state.model) == ("another", "another")
        assert sorted(path.name for path in reprise.folder.iterdir()) == ["a", "b", "c"]
        fork = await screen.open("fork", talk.id)
        assert await trio.Path(plan.with_stem(fork.id)).read_text() == "1. Think."


def test_neighbouring_reads_run_side_by_side_and_keep_their_order(reprise, model):
    together = threading.Barrier(3, timeout=30)

    class Page(QuietHandler):
        def do_GET(self):
            together.wait()
            self.send_response(200)
            self.send_header("content-type", "text/plain")
            self.end_headers()
            self.wfile.write(f"page {self.path}".encode())

    with serving(Page) as server:
        model.say(calls(*(("webfetch", {"url": f"{server.url}/{name}"}) for name in "abc")))
        reprise.run("-p", "--yolo", "go")
    assert [text.strip()[-7:] for text in model.requests[1].results] == [
        "page /a",
        "page /b",
        "page /c",
    ]
