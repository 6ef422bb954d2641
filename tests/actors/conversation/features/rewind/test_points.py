import pytest

from reprise.actors.protocol.content import AssistantMessage, ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.rewind import SearchTree, SetLabel
from reprise.actors.runtime.errors import Refused


async def test_a_point_leads_before_a_prompt_and_past_a_calls_results(site):
    async with site.open() as chat:
        chat.prompt("first")
        call = ToolCall(name="write_file", arguments={})
        chat.journal.append(AssistantMessage(blocks=(call,)))
        await chat.write("x", b"1")
        await chat.write("x", b"2")
        result = chat.journal.append(ToolResult(call=call.id, name=call.name, text="ok"))
        chat.journal.append(UserMessage(text="faster", steering=True))
        answer = chat.answer("long " * 99 + "Straße")
        tree = await chat.tree()
        found = await site.call("store", SearchTree(session="a", words="STRASSE long"))
        assert (await chat.move()).prompt == "first"
    assert [(one.kind, one.text[:10], one.tip, one.files) for one in tree.points] == [
        ("prompt", "first", "", 1),
        ("tools", "write_file", result.id, 0),
        ("steering", "faster", result.id, 0),
        ("answer", "long long ", answer.id, 0),
    ]
    assert found.entries == {answer.id}


async def test_a_tip_gives_the_same_entries_and_files_across_a_compaction(site):
    async with site.open() as chat:
        first = await chat.turn("echo 1 > x")
        whole = list(chat.journal.entries)
        covered = await chat.turn("echo 2 > x")
        chat.journal.append(Compaction(summary="so far", covers=covered, trigger="manual"))
        last = await chat.turn("echo 3 > x")
    async with site.open() as chat:
        compacted = list(chat.journal.entries)
        assert whole[0] not in compacted
        await chat.move("tip", entry=first)
        assert (chat.journal.entries, site.files()["x"][1]) == (whole, b"1\n")
        await chat.move("tip", entry=last)
        assert (chat.journal.entries, site.files()["x"][1]) == (compacted, b"3\n")


async def test_labels_are_kept_and_another_sessions_entries_are_out_of_reach(site):
    async with site.open("a") as a, site.open("b") as b:
        mine, theirs = a.prompt().id, b.prompt().id
        await a.send(SetLabel(entry=mine, label="two\nlines"))
        assert (await a.tree()).labels == {mine: "two lines"}
        await a.send(SetLabel(entry=mine, label=" "))
        assert (await a.tree()).labels == {}
        with pytest.raises(Refused, match="has no entry"):
            await a.move("tip", entry=theirs)
