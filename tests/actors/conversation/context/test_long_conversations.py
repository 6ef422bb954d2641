"""Real actors and a server that enforces its window."""

import json
import re
import threading
from contextlib import asynccontextmanager, suppress

import pytest
import trio

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.context import (
    AskAside,
    Compact,
    Compaction,
    CompactionHalt,
    ContextUse,
    EditSummary,
    ListCompactions,
    MeasureWindow,
    OpenBeforeCompaction,
    SetPin,
    UndoCompaction,
)
from reprise.actors.protocol.conversation import (
    Interrupt,
    Prompt,
    Reconfigure,
    RunShell,
    SetMode,
)
from reprise.actors.protocol.events import StateChanged, Warned
from reprise.actors.protocol.gateway import CloseSession
from reprise.actors.protocol.store import LoadBranch, ReadHistory
from reprise.actors.runtime.errors import Refused
from tests.support.branches import prose
from tests.support.gateway import terminal, until
from tests.support.script import Call, Raw, Reply, call

pytestmark = pytest.mark.thorough

OVERFLOW = Raw(400, {"error": {"message": "too much", "code": "context_length_exceeded"}})


@asynccontextmanager
async def talking(reprise, window=None, context="ahead = false", **flags):
    reprise.configure(f"auto_title = false\npermissions = 'auto'\n[context]\n{context}\n")
    reprise.model.aside = "THE SUMMARY"
    async with terminal(reprise) as opened:
        yield await opened.open(context_window=window, **flags)


async def chat(talk, model, turns, tokens=1000, name="answer"):
    for number in range(turns):
        model.say(Reply(f"{name} {number} {prose(tokens)}", piece_chars=10_000))
        assert (await talk.ask(f"question {number}")).outcome == "done"


def step(text, name, **arguments):
    return Reply(text, calls=[Call(name, arguments)], piece_chars=10_000)


async def test_a_long_task_keeps_its_request_rules_todos_jobs_and_originals(reprise, model):
    model.window = 16_384
    (reprise.folder / "AGENTS.md").write_text("RULE-A")
    todos = [{"content": "finish Y", "status": "in_progress"}]
    async with talking(reprise, 16_384) as talk:
        model.say("X is done: the code is 7391.")
        await talk.ask("Do X. Always RULE-B.")
        await talk.call(RunShell(command="echo PRIVATE", shared=False))
        await until(lambda: not talk.state.running)
        model.say(
            call("write_todos", todos=todos),
            call("execute", command="sleep 600", background=True),
            call("write_file", path="y.txt", content="y"),
            *(step(f"step {n} {prose(900)}", "glob", pattern=f"*{n}") for n in range(24)),
            call("grep", pattern="code is 7|PRIVAT[E]", path="/conversation_history/"),
            "Y is done.",
        )
        ended = await talk.ask("Do Y, exactly so.")
        last, records = model.requests[-1], await talk.bodies(Compaction)
        assert (ended.outcome, model.overflows) == ("done", [])
        assert 2 <= len(records) <= 4
        assert ended.totals.requests == 29 + len(model.asides)
        assert "RULE-A" in last.system
        for carried in ("THE SUMMARY", "RULE-B", "[in_progress] finish Y", "j1 sleep 600", "y.txt"):
            assert carried in last.text.partition("Do Y, exactly so.")[0]
        steps = [int(number) for number in re.findall(r"step (\d+)", last.text)]
        assert steps == list(range(steps[0], 24))
        assert "X is done: the code is 7391." in last.last
        assert not any("PRIVATE" in seen.text for seen in (*model.requests, *model.asides))

        client = talk.terminal.client
        live = (await client.call(LoadBranch(session=talk.id))).entries
        assert live[0].parent == records[-1].covers
        await client.call(CloseSession(session=talk.id))
        asked = len(model.requests + model.asides)
        again = await talk.terminal.open("existing", talk.id, context_window=16_384)
        assert [todo.content for todo in again.state.todos] == ["finish Y"]
        assert again.state.context == ContextUse(tokens=last.tokens, window=16_384, estimated=False)
        assert len(model.requests + model.asides) == asked


async def test_cleared_and_spilled_output_can_be_read_again_and_is_summarised_whole(reprise, model):
    model.window = 32_768

    def read_the_stub(seen):
        return call("read_file", path=re.search(r"/conversation_history/\w+\.txt", seen.text)[0])

    async with talking(reprise, 32_768) as talk:
        model.say(*(call("execute", command=f"yes out{n} | head -1500") for n in range(8)))
        model.say(read_the_stub, call("execute", command="seq 100000 128000"), "done")
        await talk.ask("go")
        assert "output cleared" in model.requests[-2].results[0]
        assert model.requests[-2].last.count("out0") > 500
        assert "114000" not in model.requests[-1].text
        assert (await talk.call(MeasureWindow())).cleared >= 3
        await chat(talk, model, 2)
        record = (await talk.call(Compact())).record
        read = "".join(seen.last for seen in model.asides)
        assert (read.count("\n114000\n"), record.omissions, model.overflows) == (1, (), [])


async def test_one_tip_gives_one_context_through_forks_edits_and_taking_back(reprise, model):
    async def sent_by(talk):
        await talk.ask("probe")
        return model.requests[-1].messages[:-1]

    async def probes_in_the_history_of(talk):
        model.say(call("grep", pattern="^probe$", path="/conversation_history"))
        await talk.ask("look back")
        return model.requests[-1].last.count(":probe")

    async with talking(reprise, 32_768) as talk:
        assert (await talk.call(Compact())).record is None
        await chat(talk, model, 6)
        whole = await sent_by(talk)
        first_answer = (await talk.terminal.client.call(ReadHistory(tip=talk.view.tip))).entries[1]
        await talk.call(Compact(hint="keep the API"))
        assert "keep the API" in model.asides[-1].last
        assert talk.state.context.estimated
        fork = await talk.terminal.open("fork", talk.id, context_window=32_768)
        assert await sent_by(fork) == await sent_by(talk)
        assert "answer 0" not in model.requests[-1].text

        await talk.call(SetPin(entry=first_answer.id))
        await talk.call(SetMode(mode="read-only"))
        await chat(talk, model, 5, name="later")
        await talk.call(Compact())
        second, first = (await talk.call(ListCompactions())).newest_first
        for summary, why in ((" ", "empty"), (prose(30_000), "too long")):
            with pytest.raises(Refused, match=why):
                await talk.call(EditSummary(compaction=second.entry, summary=summary))
        await talk.call(EditSummary(compaction=second.entry, summary="MY OWN WORDS"))
        await sent_by(talk)
        text = model.requests[-1].text
        assert "THE SUMMARY" not in text and "later 0" not in text
        assert all(kept in text for kept in ("MY OWN WORDS", "answer 0", "Plan mode is on"))
        assert (await talk.call(ListCompactions())).newest_first[0].before == second.before
        await talk.call(SetMode(mode="auto"))

        await talk.call(UndoCompaction())
        await sent_by(talk)
        assert all(
            kept in model.requests[-1].text for kept in ("THE SUMMARY", "later 0", "later 4")
        )
        await talk.call(UndoCompaction())
        twin = await talk.terminal.open("fork", talk.id, context_window=32_768)
        assert (undone := await sent_by(talk)) == await sent_by(twin)
        assert undone[: len(whole)] == whole
        with pytest.raises(Refused, match="nothing has been compacted"):
            await talk.call(UndoCompaction())

        archive = await talk.terminal.open("fork", talk.id, first.before, context_window=32_768)
        assert await probes_in_the_history_of(fork) == 2
        await sent_by(fork)
        assert await probes_in_the_history_of(fork) == 3
        await fork.call(OpenBeforeCompaction(compaction=first.entry))
        assert (before := await sent_by(archive)) == await sent_by(fork)
        assert (before[: len(whole)], archive.view.info.origin) == (whole, talk.id)
        assert await probes_in_the_history_of(fork) == 2


async def test_a_subagent_compacts_its_own_conversation(reprise, model):
    model.window = 16_384
    steps = (step(prose(2000), "glob", pattern=f"*{number}") for number in range(7))
    model.say(call("task", description="Explore it all."), *steps, "Explored.", "done")
    async with talking(reprise, 16_384, "") as talk:
        assert (await talk.ask("go")).text == "done"
        assert "THE SUMMARY" in model.requests[-2].text
        assert ("user", "Explore it all.") in model.requests[-2].messages
        assert (await talk.bodies(Compaction), model.overflows) == ([], [])


async def test_a_failed_or_cancelled_compaction_changes_nothing_and_keeps_its_parts(reprise, model):
    async with talking(reprise, 200_000, "ahead = false\nparts_at_once = 1") as talk:
        await chat(talk, model, 12)
        before = model.requests[-1].messages
        await talk.call(Reconfigure(setup=talk.terminal.setup(context_window=4096)))
        for reply, why in ((Reply("half", finish="length"), "cut off"), (Reply(" "), "empty")):
            model.aside = reply
            ended = await talk.ask("go on")
            assert (ended.outcome, why in ended.reason) == ("failed", True)

        replies = ["part one", "part two", Reply("part", hold=threading.Event())]
        model.aside = lambda _: replies.pop(0)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(talk.call, Compact())
            await until(lambda: not replies and talk.state.progress.done == 3)
            assert talk.state.progress.label == "compacting"
            await talk.call(Interrupt())
        halts = [(one.outcome, one.parts_kept) for one in await talk.bodies(CompactionHalt)]
        assert halts == [("failed", 0), ("failed", 0), ("interrupted", 2)]
        assert talk.state.progress is None
        await until(lambda: not reprise.processes("compaction"))

        await talk.call(Reconfigure(setup=talk.terminal.setup(context_window=200_000)))
        hold = threading.Event()
        model.say(Reply("fine", hold=hold))
        await talk.call(Prompt(text="still there?"))
        await until(lambda: "still there?" in model.requests[-1].last)
        assert model.requests[-1].messages[: len(before)] == before
        with pytest.raises(Refused, match="cannot start while a turn"):
            await talk.call(Compact())
        model.aside = "an aside"
        assert (await talk.call(AskAside(kind="question", text="why?"))).text == "an aside"
        hold.set()
        await until(lambda: not talk.state.running)

        await talk.call(Reconfigure(setup=talk.terminal.setup(context_window=8192)))
        model.aside, model.asides, model.window = "the rest", [], 8192
        assert (await talk.ask("and now")).outcome == "done"
        assert not any("answer 0" in seen.last for seen in model.asides)
        assert "part one" in model.asides[-1].last
        assert ("why?" in model.requests[-1].text, model.overflows) == (False, [])


async def test_a_summary_written_ahead_is_applied_without_a_wait(reprise, model):
    async with talking(reprise, 32_768, "") as talk:
        while sum((await talk.call(MeasureWindow())).shares.values()) < 0.61 * 22_938:
            await chat(talk, model, 1, tokens=2000)
        await until(lambda: reprise.sql("SELECT 1 FROM slots WHERE value LIKE '%\"ready\":{%'"))
        assert (await talk.call(MeasureWindow())).summary_ready
        assert not await talk.bodies(Compaction)
        while "THE SUMMARY" not in model.requests[-1].text:
            assert model.requests[-1].tokens < 0.76 * 22_938
            await chat(talk, model, 1)
        (record,) = await talk.bodies(Compaction)
        assert (record.trigger, record.spent.requests, len(model.asides)) == ("ahead", 1, 1)
        assert not any(event.state.progress for event in talk.events(StateChanged))


async def test_receipts_that_are_missing_or_wrong_do_not_keep_it_from_compacting(reprise, model):
    model.window = 8192
    async with talking(reprise, 8192) as first:
        for usage in (False, lambda _: 0, lambda _: 9_000_000):
            model.usage = usage
            talk = await first.terminal.open(context_window=8192)
            await chat(talk, model, 7)
            assert talk.state.context.estimated
            assert (len(await talk.bodies(Compaction)), model.overflows) == (1, [])


@pytest.mark.parametrize("how", ["cuts tokens", "drops messages"])
async def test_a_server_that_silently_reads_only_part_of_the_prompt(reprise, model, how):
    def reply(seen):
        if seen.tokens > 16_384:
            return Reply("GUESSED", usage=(16_384 if how == "cuts tokens" else 14_100, 2))
        return Reply(prose(1000), piece_chars=10_000)

    model.otherwise = reply
    async with talking(reprise, 128_000) as talk:
        while not model.requests or model.requests[-1].tokens < 14_000:
            await talk.ask("go on")
        for tokens in (4000, 500, 500):
            ended = await talk.ask(prose(tokens))
            assert (ended.outcome, "GUESSED" in ended.text) == ("done", False)
        (warning,) = talk.events(Warned)
        assert "its answer is discarded" in warning.text
        assert 14_000 <= talk.state.context.window <= 16_384
    assert sum(seen.tokens > 16_384 for seen in model.requests) == 1
    assert not any("GUESSED" in seen.text for seen in model.requests)


async def test_the_allowance_gives_way_before_the_conversation_does(reprise, model):
    def refuse_a_large_allowance(seen):
        return OVERFLOW if seen.tokens + seen.max_tokens > 20_000 else "ok"

    model.window = 32_768
    async with talking(reprise, 32_768, max_output_tokens=30_000) as talk:
        await chat(talk, model, 4, tokens=2000)
        assert model.requests[-1].max_tokens > 15_000
        model.otherwise = refuse_a_large_allowance
        assert (await talk.ask("again")).outcome == "done"
        assert (model.requests[-1].max_tokens, model.overflows, model.asides) == (8192, [], [])


@pytest.mark.parametrize("how", ["names its limit", "names none", "replies with nothing"])
async def test_an_unknown_window_is_found_by_meeting_it(reprise, model, how):
    limit = 14_000
    refusal = OVERFLOW if how == "names none" else Reply("")
    model.window = limit if how == "names its limit" else None
    model.otherwise = lambda seen: (
        refusal if seen.tokens > limit else Reply(prose(1500), piece_chars=9999)
    )
    async with talking(reprise) as talk:
        for number in range(16):
            assert (await talk.ask(f"question {number}")).outcome == "done"
        refused = [seen for seen in model.requests + model.overflows if seen.tokens > limit]
        assert len(refused) == (2 if how == "replies with nothing" else 1)
        assert talk.state.context.window == model.window

        model.otherwise, asked = refusal, len(model.requests)
        assert (await talk.ask("hopeless")).outcome == "failed"
        assert len(model.requests) - asked <= 4


async def test_a_model_loaded_anew_is_noticed_before_the_next_prompt(reprise, model):
    model.advertise(65_536)
    async with talking(reprise) as talk:
        model.say(call("ls", path="."))
        await talk.ask("look")
        assert (talk.state.context.window, model.fetched.count("/v1/models")) == (65_536, 1)
        await chat(talk, model, 3, tokens=5000)
        model.advertise(16_384)
        model.window = 16_384
        assert (await talk.ask("go on")).outcome == "done"
        assert (talk.state.context.window, model.overflows) == (16_384, [])
        assert "THE SUMMARY" in model.requests[-1].text


async def test_a_message_larger_than_the_window_gets_a_clear_answer(reprise, model):
    model.window = 4096
    async with talking(reprise, 4096) as talk:
        ended = await talk.ask(f"{prose(9000)}\nNEEDLE\n{prose(9000)}")
        assert re.match(
            r"this message is about 18,0\d\d tokens, and a window of 4,096", ended.reason
        )
        assert model.requests + model.asides == []
        model.say(
            lambda seen: call(
                "read_file", path=re.search(r"/conv\S+", seen.text)[0], offset=3, limit=1
            ),
            "found",
        )
        assert (await talk.ask("what is in the middle?")).outcome == "done"
        assert "NEEDLE" in model.requests[-1].last
        assert len((await talk.bodies(UserMessage))[0].text) > 70_000


@pytest.mark.parametrize("victim", ["compaction", "conversation", "store", "everything"])
async def test_killed_at_each_stage_it_loses_only_the_request_in_hand(reprise, model, victim):
    written, fatal = [], ["first part", "third part", "merge"]

    def summarise(seen):
        is_merge = "<summary>" in seen.last
        stage = "merge" if is_merge else {0: "first part", 2: "third part"}.get(len(written))
        if stage in fatal:
            fatal.remove(stage)
            if victim == "everything":
                reprise.kill_all()
            else:
                (process,) = reprise.processes(victim)
                process.kill()
            if victim != "store":
                return Reply("too late", cut=True)
        written.append(seen.last)
        return "THE SUMMARY" if is_merge else f"part {len(written)}"

    async def compacts(talk):
        """Asks again for as long as its terminal lives."""
        while not talk.terminal.client.closed.is_set() and len(model.asides) < 20:
            assert not reprise.entries("compaction")
            with suppress(Refused):
                if isinstance((await talk.call(Compact())).record, Compaction):
                    return (await talk.ask("go on")).outcome == "done"
        return False

    async with talking(reprise, 200_000, "ahead = false\nparts_at_once = 1") as talk:
        await chat(talk, model, 8)
        model.aside, original = summarise, reprise.entries()
        await talk.call(Reconfigure(setup=talk.terminal.setup(context_window=4096)))
        done = await compacts(talk)
    for _ in range(0 if done else 3):
        async with terminal(reprise) as opened:
            asked = len(model.asides)
            talk = await opened.open("existing", talk.id, context_window=4096)
            assert (talk.state.progress, len(model.asides)) == (None, asked)
            await compacts(talk)
    assert not fatal
    assert "THE SUMMARY" in model.requests[-1].text
    assert len(set(written)) == len(written)
    assert sum("answer 0" in text for text in written) == 1
    assert reprise.entries()[: len(original)] == original
    halts = [(one["outcome"], one["parts_kept"]) for one in reprise.entries("compaction_halt")]
    kept = len(written) - 1
    crashes = [("interrupted", parts) for parts in (0, 2, kept)]
    assert halts == {"compaction": [("failed", kept)], "store": []}.get(victim, crashes)
    assert "compaction" not in json.dumps(reprise.sql("SELECT key FROM slots"))
