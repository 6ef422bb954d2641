from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol.actions import Action, Card
from reprise.actors.protocol.content import AssistantMessage, Text
from reprise.actors.protocol.entries import Entry, Note
from reprise.actors.protocol.events import Streamed
from reprise.actors.protocol.store import History
from reprise.actors.tools.diffs import split_lines, unified
from reprise.ui.headless.acp import calls, dialogs, params
from reprise.ui.headless.acp.calls import Hunk, hunks
from reprise.ui.headless.acp.prompts import prompt_of
from reprise.ui.headless.acp.replay import pages
from reprise.ui.headless.acp.updates import UpdateBuilder

LINES = st.sampled_from(
    ["a\n", "b\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1,1 +1,1 @@\n", "\\ c\r\n"]
)
TEXTS = st.builds(
    lambda lines, end: "".join(lines) + end, st.lists(LINES), st.sampled_from(["", "z"])
)


@given(TEXTS, TEXTS)
def test_the_hunks_of_a_diff_turn_the_old_text_into_the_new(before, after):
    lines = split_lines(before)
    for hunk in hunks(unified("f", before, after), "/w"):
        old, new = split_lines(hunk.old), split_lines(hunk.new)
        starts = range(max(0, hunk.line - 4), hunk.line + 1)
        start = next(at for at in starts if lines[at : at + len(old)] == old)
        lines[start : start + len(old)] = new
        assert hunk.path == "/w/f"
    assert "".join(lines) == after


def test_new_deleted_and_outside_files_have_their_own_paths():
    diff = unified("/etc/x", None, "1\n") + unified("etc/y", "2\n", None)
    assert list(hunks(diff, "/w", ["/etc/x", "/w/etc/y"])) == [
        Hunk("/etc/x", None, "1\n", 1),
        Hunk("/w/etc/y", "2\n", "", 1),
    ]


def test_a_diff_that_was_cut_short_gives_what_there_is():
    diff = unified("f", None, "1\n2\n3\n").removesuffix("+3\n") + "\\ 1 more lines\n"
    assert [hunk.new for hunk in hunks(diff, "/w")] == ["1\n2\n"]


def test_output_cannot_leave_its_fence():
    assert calls.verbatim("```\n# big")["content"]["text"] == "````\n```\n# big\n````"


def test_an_approval_shows_all_of_a_command_with_its_controls_spelt_out():
    action = Action(tool="execute", kind="run", command="x" * 300 + "\x1b[2K\rrm -rf .")
    shown = dialogs.subject(Card(id="c", action=action), action, "/w")["content"][0]
    assert "x" * 300 + "\\x1b[2K\\rrm -rf ." in shown["content"]["text"]


def test_only_an_option_that_was_offered_approves():
    card = Card(id="c", action=Action(tool="execute"))
    for response in (None, {}, {"outcome": "once"}, {"outcome": {"outcome": "selected"}}):
        assert dialogs.ruling(card, dialogs.chosen(response)).choice == "reject"
    assert dialogs.ruling(card, "session").choice == "reject"


def test_mentions_join_the_text_around_them():
    def link(uri):
        return {"type": "resource_link", "uri": uri}

    def text(words):
        return {"type": "text", "text": words}

    blocks = [text("one"), text("see"), link("file:///w/a%20b"), text(", "), link("http://[x")]
    prompt = params.SessionPrompt.model_validate({"sessionId": "s", "prompt": blocks}).prompt
    assert prompt_of(prompt, "/w").text == "one\nsee `a b`, `http://[x`"


def test_an_answer_is_told_once_and_apart_from_the_next():
    narrator, begun = UpdateBuilder("/w", has_notices=False), Streamed(kind="text", text="An an")
    answer = AssistantMessage(blocks=(Text(text="An answer."),))
    told = [*narrator.streamed(begun), *narrator.entry(answer, [begun]), *narrator.entry(answer)]
    assert [one["content"]["text"] for one in told] == ["An an", "swer.", "\n\nAn answer."]


@pytest.mark.parametrize("count", [0, 500, 1001])
async def test_a_long_history_is_replayed_whole_and_in_order(count):
    saved = [
        Entry(id=str(at), parent=str(at - 1) if at else None, at=0, body=Note(text=""))
        for at in range(count)
    ]

    async def call(read):
        return History(entries=saved[: int(read.tip) + 1][-read.limit :])

    tip = saved[-1].id if saved else None
    assert [one async for page in pages(SimpleNamespace(call=call), tip) for one in page] == saved
