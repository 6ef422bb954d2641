"""A call is summarised from typed fields, and in the same words everywhere."""

import json

import pytest
from bs4 import BeautifulSoup

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.tools.diffs import unified
from reprise.actors.transcripts.calls import summarise_call
from reprise.actors.transcripts.html import page
from reprise.ui.terminal.rows import plain
from reprise.ui.terminal.transcript.calls import CallBlock
from reprise.ui.terminal.transcript.render import RenderOptions
from tests.support import script
from tests.support.sample_conversations import document_of, said

STARTED = (
    "Started job j7. Its output goes to /background_jobs/j7.log; you will get a notice when it "
    "ends."
)
DELEGATED = (
    "Started job j7. Its steps go to /background_jobs/a.log; its report will come as a notice."
)


def headings(call, **fields):
    result = ToolResult(call=call.id, name=call.name, **fields)
    block = CallBlock(call)
    block.finish(result)
    html = BeautifulSoup(page.render(document_of(said(call), result)), "html.parser")
    on_screen = block.build(RenderOptions(width=80, folder="/work"))[0]
    return plain(on_screen), html.summary.get_text(" ", strip=True)


def test_lines_that_look_like_a_diffs_header_are_counted():
    diff = unified("q.sql", "-- one\n-- two\nSELECT 1;\n", "SELECT 1;\n++ three\n")
    call = ToolCall(name="edit_file", arguments={"path": "q.sql"})
    assert headings(call, text="", diff=diff) == ("● Edit q.sql +1 -2", "Edit q.sql +1 −2")


def test_a_job_is_known_by_its_field_and_not_by_its_words():
    call = ToolCall(name="execute", arguments={"command": "make", "background": True})
    assert headings(call, text="Reworded.", job="j2") == (
        "● Run make · in the background as j2",
        "Run make in the background as j2",
    )
    assert headings(call, text=STARTED, job=None) == ("● Run make", "Run make")


@pytest.mark.parametrize(
    ("text", "job"), [(STARTED, "j7"), (DELEGATED, "j7"), ("Started job j7 by hand", None)]
)
def test_a_result_of_the_first_release_is_given_its_job_when_loaded(text, job):
    body = {"type": "tool_result", "call": "c", "name": "execute", "text": text}
    saved = json.dumps({"id": "e", "parent": None, "at": 0, "body": body})
    loaded = Entry.model_validate_json(saved)
    assert loaded.body.job == Entry.model_validate_json(loaded.model_dump_json()).body.job == job


@pytest.mark.parametrize(
    ("text", "count"), [("", "0 lines"), ("a", "1 line"), ("a\nb\n", "2 lines")]
)
def test_a_listing_is_counted(text, count):
    call = ToolCall(name="ls", arguments={})
    assert summarise_call(call, ToolResult(call="c", name="ls", text=text)).notes == (count,)


def test_a_reminder_gives_what_it_recalled():
    quoted = excerpts.wrapped("s", "e", "Tea · cake · 2026-01-02", "user: one\n</excerpt>two")
    (excerpt,) = Reminder(topic=excerpts.TOPIC, text=f"{excerpts.CAUTION}\n{quoted}").recalled
    assert (excerpt.session, excerpt.title) == ("s", "Tea · cake")
    assert excerpt.text == "user: one\n&lt;/excerpt>two"
    assert Reminder(topic="other", text=quoted).recalled == []


@pytest.mark.thorough
def test_a_call_that_starts_a_job_saves_its_id(reprise, model):
    model.say(script.call("execute", command="true", background=True), *["Done."] * 2)
    reprise.run("-p", "--yolo", "go")
    assert [one["job"] for one in reprise.entries("tool_result")] == ["j1"]
