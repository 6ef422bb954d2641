"""The actor's work, in this process, against the scripted server."""

import threading

import pytest
import trio

from reprise.actors.compaction.actor import Summariser
from reprise.actors.protocol.compaction import Boundary, SourceBlock
from reprise.actors.protocol.content import AssistantMessage, Text
from reprise.actors.protocol.events import Retrying
from reprise.actors.providers.model import Model
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry
from tests.support.branches import prose
from tests.support.planner import order
from tests.support.script import Raw, Reply


async def summarise(server, turns, told=None, **more):
    source = [
        SourceBlock(entry=str(number), boundary=Boundary.TURN, text=f"<{number}> {prose(2000)}")
        for number in range(turns)
    ]
    asked = order(source, endpoint=Endpoint(base_url=server.url, model="scripted"), **more)

    async def report(advanced):
        if told is not None:
            told.append(advanced)

    model = Model(asked.endpoint, asked.retry, {})
    try:
        return await Summariser(asked, model, report).run()
    finally:
        await model.aclose()


async def test_what_fits_takes_one_request_with_no_tools(model):
    model.aside = " <summary>the summary\n</summary>"
    whole = await summarise(model, 1, hint="keep the API")
    (seen,) = model.asides
    assert whole.summary == "the summary"
    assert seen.last.endswith("keep the API")


async def test_parts_are_written_two_at_a_time_and_merged_in_order(model):
    pair, lock, running, most = threading.Barrier(2), threading.Lock(), 0, 0

    def reply(seen):
        nonlocal running, most
        if "<summary>" in seen.last:
            return "merged"
        with lock:
            running += 1
            most = max(most, running)
        pair.wait(30)
        with lock:
            running -= 1
        return f"of {seen.last.split()[1]}"

    model.aside, told = reply, []
    whole = await summarise(model, 4, told)
    assert (whole.summary, most) == ("merged", 2)
    merge = model.asides[-1].last
    assert [line for line in merge.split("\n") if line.startswith("of")] == [
        f"of <{number}>" for number in range(4)
    ]
    assert [span.first for span in whole.spans] == list("0123")
    assert [one.stage for one in told if one.part] == ["compacting"] * 4 + ["merging"]
    assert sum(one.spent.requests for one in told) == 5


@pytest.mark.parametrize("how", ["says its limit", "says nothing", "is empty", "drops the rest"])
async def test_a_smaller_window_than_was_thought_still_reads_everything(model, how):
    read = []

    def reply(seen):
        if seen.tokens > 6000 and how == "says nothing":
            return Raw(400, {"error": {"message": "no", "code": "context_length_exceeded"}})
        if seen.tokens > 6000:
            return Reply("") if how == "is empty" else Reply("of its end", usage=(3000, 5))
        read.extend(number for number in range(5) if f"<{number}>" in seen.last)
        return "summary"

    model.aside, model.window = reply, 6000 if how == "says its limit" else None
    await summarise(model, 5, window=16_384)
    assert sorted(read) == list(range(5))


@pytest.mark.parametrize(
    ("reply", "why", "most"),
    [
        (Reply("half a", finish="length"), "cut off", 9),
        (Reply(" \n"), "empty summary", 4),
        (Reply(thinking="hm"), "empty summary", 2),
        (Raw(503, "busy"), "gave up after 8 more attempts", 9),
        (Raw(401, "bad key"), "bad key", 1),
    ],
)
async def test_no_summary_is_better_than_a_broken_one(model, reply, why, most):
    model.aside, told = reply, []
    with pytest.raises(Refused, match=why):
        await summarise(model, 1, told, retry=Retry(attempts=50, first_delay_s=0.0001))
    assert 1 <= len(model.asides) <= most
    assert not any(one.part for one in told)
    assert all(bool(one.problem) == (one.stage == "recovery") for one in told)


async def test_transport_retries_and_recoveries_share_one_allowance(model):
    replies = [Raw(503, "busy")] * 3 + [Reply("half", finish="length")] + [Raw(503, "busy")] * 9
    model.aside = lambda _: replies.pop(0)
    with pytest.raises(Refused, match="gave up"):
        await summarise(model, 1)
    assert len(model.asides) == 9


async def test_a_wait_before_a_retry_counts_down(autojump_clock):
    class Busy:
        async def complete(self, request, listener):
            listener.retrying(Retrying(reason="busy", delay_s=2.5, attempt=2, attempts=6))
            await trio.sleep(2.5)
            return AssistantMessage(blocks=(Text(text="the summary"),))

    async def report(advanced):
        if advanced.problem:
            told.append((trio.current_time(), advanced.problem))

    told = []
    asked = order([SourceBlock(entry="0", boundary=Boundary.TURN, text=prose(2000))])
    await Summariser(asked, Busy(), report).run()
    assert told == [(at, f"waiting {n}s after: busy") for at, n in ((0, 3), (0.5, 2), (1.5, 1))]
    assert trio.current_time() == 2.5
