"""What holds for the sessions of all four agents."""

import codecs
import json
import os
import sqlite3
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.conversation.context.projection import Projector
from reprise.actors.protocol.content import Origin
from reprise.actors.providers import prepared_request
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelRequest
from reprise.actors.providers.thinking import ThinkingChoice
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches, catalog
from reprise.actors.transcripts.importers import positions, source
from reprise.ui.session import importing
from tests.support import other_agents
from tests.support.importer import Library
from tests.support.other_agents import BEGAN, TOOLS, Turn, Use, as_file, branch_of, in_home

each_tool = pytest.mark.parametrize("tool", TOOLS)
each_log = pytest.mark.parametrize("tool", TOOLS[:3])

READ = Use("read", {"path": "a.py"}, "print('é')\r\nline\u2028two")
TURNS = [
    Turn("naïve 数据库 question", ((READ, READ._replace(output="other")), (READ,)), "first"),
    Turn("a wrong turn", abandoned=True),
    Turn("go on", ((READ._replace(output=None),),), "second", summary="All so far."),
    Turn("and last"),
]

words = st.text(st.characters(codec="utf-8"), max_size=8).map(lambda text: f"w{text}w")
uses = st.builds(
    Use, st.sampled_from(["read", "mcp.a/b"]), st.fixed_dictionaries({"k": words}), words
)
turns = st.builds(
    Turn,
    words,
    st.lists(st.lists(uses, min_size=1, max_size=3).map(tuple), max_size=2).map(tuple),
    words,
    st.just("") | words,
    st.booleans(),
)
conversations = st.lists(turns, max_size=4).map(lambda some: [*some, Turn("the end")])
junk = st.sampled_from([None, True, -1, 1e308, 10**30, "", "\ud800", "s1-1", [], [None], [{}], {}])


def assert_sendable(library, session):
    """Each call is followed by its own result, under an id that no other has."""
    entries = branches.live(library.sql, library.info(session).tip)
    request = ModelRequest(system="", messages=Projector().project(entries).messages)
    origin = Origin(api="chat", base_url="http://127.0.0.1", model="ours")
    waiting, seen = [], []
    for turn in (
        prepared_request.Preparer().prepare(request, origin, ThinkingChoice(), Quirks(), None).turns
    ):
        if isinstance(turn, prepared_request.UserTurn) and turn.call:
            assert turn.call == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in getattr(turn, "calls", ())]
            seen += waiting
    assert not waiting and len(set(seen)) == len(seen)


@each_tool
@settings(max_examples=8)
@given(conversation=conversations)
def test_any_conversation_comes_through_whole_and_only_once(tool, tmp_path_factory, conversation):
    library = Library()
    path = as_file(tool, tmp_path_factory.mktemp("log") / "any name", conversation)
    session = library.one(path)
    assert library.said(session) == branch_of(conversation)
    kept = {turn.prompt for turn in conversation if tool != "opencode" or not turn.abandoned}
    assert set(library.prompts(session)) == kept
    assert not library.tally.skipped
    assert_sendable(library, session)
    counts = library.counts()
    [again] = library.take(path.rename(path.with_name("a copy")))
    assert (again.outcome, again.session) == ("known", session)
    assert library.counts() == counts | {"imports": 2}


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@pytest.mark.thorough
@each_tool
@settings(max_examples=15)
@given(chance=st.randoms(use_true_random=True), values=st.lists(junk, min_size=8, max_size=25))
@pytest.mark.long(but=["claude"])
def test_no_field_of_the_wrong_kind_crashes_it_or_bricks_the_session(
    tool, tmp_path_factory, chance, values
):
    written = getattr(other_agents, tool)(TURNS)
    records = json.loads(json.dumps([written] if tool == "opencode" else list(written)))
    places = [place for record in records for place in places_in(record)]
    for value in values:
        holder, key = chance.choice(places)
        holder[key] = value
    if tool != "opencode" and chance.random() < 0.3:
        chance.shuffle(records)
    path = tmp_path_factory.mktemp("log") / "log.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    library = Library()
    [receipt] = library.take(path)
    if receipt.outcome == "refused":
        assert not any(library.counts().values())
    else:
        assert_sendable(library, receipt.session)


@each_tool
def test_it_is_listed_with_its_own_facts_and_can_be_searched(tool, tmp_path):
    library = Library()
    info = library.info(library.one(as_file(tool, tmp_path / "log", TURNS, folder=str(tmp_path))))
    assert (info.folder, info.title, info.model) == (str(tmp_path), TURNS[0].prompt, "their-model")
    assert BEGAN <= info.created < info.updated < BEGAN + 100
    assert (info.tool_calls, info.gist, info.first_reply) == (3, TURNS[0].prompt, "first")
    totals = info.totals
    assert totals.requests == 7
    assert (totals.input_tokens, totals.cached_tokens, totals.output_tokens) == (70, 21, 14)
    assert totals.cost_usd == (1.75 if tool in ("pi", "opencode") else 0)
    assert catalog.newest(library.sql, None, search="数据")[1] == 1
    assert branches.live(library.sql, info.tip)[0].body.type == "compaction"
    elsewhere = as_file(tool, tmp_path / "other", TURNS[:1], session="s2", folder="relative")
    assert library.info(library.one(elsewhere)).folder == "/here"


@each_tool
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: ("\n" + text.replace("\n", " \n\n").rstrip()).encode(),
    ],
)
def test_how_it_was_saved_changes_nothing(tool, saved, tmp_path):
    library, path = Library(), as_file(tool, tmp_path / "log", TURNS)
    path.write_bytes(saved(path.read_bytes().decode()))
    assert library.said(library.one(path)) == branch_of(TURNS)
    assert not library.tally.skipped


@each_log
def test_unknown_records_and_a_torn_line_are_counted(tool, tmp_path):
    library, path = Library(), as_file(tool, tmp_path / "log", TURNS)
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(first + b'\n{"type":"hologram"}\n[1]\n' + rest + b'{"type":"user","x":"\xc3')
    assert library.said(library.one(path)) == branch_of(TURNS)
    assert library.tally.summary() == (
        "imported 1 session; skipped 3 records (unreadable: 2, hologram: 1)"
    )


@each_log
def test_past_a_limit_nothing_is_imported(tool, tmp_path, monkeypatch):
    library, path = Library(), as_file(tool, tmp_path / "log", TURNS * 5)
    good, lines = path.read_bytes(), path.read_bytes().count(b"\n") + 1
    monkeypatch.setattr(importing, "BATCH_ROWS", 7)
    for depth in (101, 500, 100_000):
        path.write_bytes(good + b'{"a":' + b"[" * depth + b"]" * depth + b"}\n")
        assert library.refusal(path) == f"line {lines} is nested more than 100 levels deep"
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 1 << 20)
    path.write_bytes(good + b"x" * (2 << 20))
    assert library.refusal(path) == f"line {lines} is over 1 MiB"
    os.truncate(path, source.MAX_FILE_BYTES + 1)
    assert library.refusal(path) == "it is over 16 GiB"


@each_log
def test_a_session_larger_than_memory_finds_its_old_records(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(positions, "_IN_MEMORY", 3)
    monkeypatch.setattr(importing, "BATCH_ROWS", 2)
    library = Library()
    assert library.said(library.one(as_file(tool, tmp_path / "log", TURNS))) == branch_of(TURNS)


def test_a_pipe_is_read_like_a_file(tmp_path):
    data = as_file("claude", tmp_path / "log", TURNS).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    library = Library()
    assert library.said(library.one(pipe)) == branch_of(TURNS)


HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
    "opencode": ("XDG_DATA_HOME", ".local/share"),
}


@each_tool
def test_a_whole_history_is_found_and_followed_as_it_grows(tool, user, monkeypatch):
    library = Library()
    with pytest.raises(Refused, match=f"there is no history at {user}"):
        library.take(tool=tool)
    in_home(tool, user, TURNS[:1], "newer", began=BEGAN + 500)
    in_home(tool, user, [Turn("older")], "older")
    in_home(tool, user, [], "empty")
    assert [one.outcome for one in library.take(tool=tool)] == ["new", "new"]
    newer, older = library.listed()
    assert (newer.title, older.title) == (TURNS[0].prompt, "older")
    assert [one.outcome for one in library.take(tool=tool)] == ["known", "known"]
    assert library.tally.entries == 0

    in_home(tool, user, TURNS, "newer", began=BEGAN + 500)
    variable, folder = HOMES[tool]
    monkeypatch.setenv(variable, str((user / folder).rename(user / "moved")))
    assert sorted(one.outcome for one in library.take(tool=tool)) == ["grown", "known"]
    assert library.said(newer.id) == branch_of(TURNS)
    afresh = Library()
    afresh.take(tool=tool)
    facts = [
        [(one.messages, one.tool_calls, one.totals, one.updated) for one in which.listed()]
        for which in (library, afresh)
    ]
    assert facts[0] == facts[1]


def test_opencode_is_read_while_it_writes(user):
    path = in_home("opencode", user, TURNS)
    writer = sqlite3.connect(path, isolation_level=None)
    writer.execute("UPDATE session SET title = 'Only in the log'")
    writer.execute("BEGIN IMMEDIATE")
    writer.execute("DELETE FROM message")
    library = Library()
    [receipt] = library.take(tool="opencode")
    writer.close()
    assert library.info(receipt.session).title == "Only in the log"
    assert library.said(receipt.session) == branch_of(TURNS)
