import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import (
    AssistantMessage,
    Media,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
    blob_key,
    new_key,
)
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Entry, Reminder, ShellRun
from reprise.actors.protocol.files import FileChange, FileChanges, FileState
from reprise.actors.protocol.sessions import Lease, SessionInfo, Totals
from reprise.actors.protocol.store import Amendment, Commit
from reprise.actors.store import branches, erasure, writes
from reprise.ui.session import importing
from tests.support import histories
from tests.support.importer import Library, records_of, resealed

BLOBS = {blob_key(data): data for data in (b"", b"\0\xff\r\n", b"old" * 500)}
EMPTY, BINARY, LARGE = BLOBS
CHANGE = FileChange(
    path="/w/a", before=FileState(kind="file", blob=LARGE), after=FileState(kind="file", blob=EMPTY)
)
BODIES = [
    UserMessage(text="é\u2028😀", media=(Media(blob=BINARY, mime="image/png", name="a", size=4),)),
    AssistantMessage(blocks=(ToolCall(id="c", name="task", arguments={"b": 1.0, "a": [None]}),)),
    FileChanges(workspace="/w", call="c", changes=(CHANGE,)),
    ToolResult(call="c", name="task", text="done", record="reprise-record"),
]

texts = st.text(st.characters(codec="utf-8") | st.sampled_from('\r\n\x85\u2028\\"'), max_size=12)
values = st.dictionaries(
    texts,
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    max_size=2,
)
blocks = (
    st.builds(Text, text=texts)
    | st.builds(Thinking, text=texts, opaque=values)
    | st.builds(ToolCall, id=texts, name=texts, arguments=values)
)
bodies = st.one_of(
    st.sampled_from(BODIES),
    st.builds(UserMessage, text=texts),
    st.builds(AssistantMessage, blocks=st.lists(blocks, max_size=2).map(tuple)),
    st.builds(
        ToolResult, call=texts, name=texts, text=texts, spilled=st.sampled_from([None, LARGE])
    ),
    st.builds(ShellRun, command=texts, output=texts, shared=st.booleans()),
    st.builds(Compaction, summary=texts, covers=texts),
    st.builds(Clearing, kept_chars=st.dictionaries(texts, st.integers(0, 9), max_size=2)),
)


def save(library, session, bodies, parents=(), tip=-1, parent=None, **more):
    """`parents` gives each entry's by its index; by default they form a line."""
    ids = [new_key() for _ in bodies]
    above = [None, *(ids[parents[at] % (at + 1)] if parents else ids[at] for at in range(len(ids)))]
    entries = [
        Entry(id=id, parent=above[at], at=1e9 + at / 7, body=body)
        for at, (id, body) in enumerate(zip(ids, bodies, strict=True))
    ]
    commit = Commit(
        id=new_key(),
        session=session,
        lease=Lease(None, 1),
        create=SessionInfo(session, "/here", 1e9 / 3, 1e9, parent=parent),
        expected_tip=None,
        tip=ids[tip % len(ids)],
        entries=tuple(entries),
        blobs=BLOBS,
        **more,
    )
    with library.database.writing(sync=False) as sql:
        writes.commit(sql, commit)
    return ids


@pytest.fixture
def home():
    library = Library()
    named = (Amendment(title="A name", named=True, add_tags=("a", "b")),)
    slots = {"labels": '{"by_entry":{"x":"here"}}', "jobs": '{"count":3,"running":["j3 sleep"]}'}
    slots |= {"rules": "{}", "inbox": "{}", "restoring": "{}", "shell": "{}"}
    save(library, "main", BODIES, amendments=named, slots=slots, spent=Totals(2, 30, cost_usd=0.1))
    save(library, "reprise-record", [UserMessage(text="the task")], parent="main")
    save(library, "victim", [UserMessage(text="private")])
    return library


@pytest.fixture
def as_file(tmp_path):
    def write(data, name="bundle.jsonl"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def but_for_its_id(bundle):
    records = records_of(bundle)[:-1]
    del records[1]["id"]
    return json.dumps(records)


@settings(max_examples=25)
@given(
    st.lists(bodies, max_size=8), st.lists(st.integers(0, 9), min_size=9, max_size=9), st.integers()
)
def test_any_tree_comes_back_as_it_was(tmp_path_factory, bodies, parents, tip):
    source, other = Library(), Library()
    save(source, "main", [BODIES[0], *bodies], parents, tip)
    path = tmp_path_factory.mktemp("bundle") / "any name"
    path.write_bytes(bundle := source.bundle("main"))
    assert len(bundle.decode().splitlines()) == bundle.count(b"\n")
    for library in (other, source):
        session = library.one(path)
        assert library.bodies(session) == source.bodies("main")
        assert but_for_its_id(library.bundle(session)) == but_for_its_id(bundle)
        counts = [
            (one.messages, one.tool_calls) for one in (library.info(session), source.info("main"))
        ]
        assert counts[0] == counts[1]


def test_it_carries_everything_but_what_would_act(home, as_file, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_ROWS", 1)
    library = Library()
    session = library.one(as_file(home.bundle("main")))
    assert but_for_its_id(library.bundle(session)) == but_for_its_id(home.bundle("main"))
    info = library.info(session)
    assert (info.title, info.named, info.tags) == ("A name", True, ("a", "b"))
    assert (info.created, info.totals) == (1e9 / 3, Totals(2, 30, cost_usd=0.1))
    assert {key: branches.blob(library.sql, key) for key in BLOBS} == BLOBS
    assert (library.info("reprise-record").parent, library.listed()) == (session, [info])
    expected = {"labels": '{"by_entry":{"x":"here"}}', "jobs": '{"count":3}'}
    assert branches.slots(library.sql, session) == expected

    records = records_of(home.bundle("main"))
    records[1]["state"] |= {"rules": {"allow": ["execute"]}, "turn": {"asking": "c"}, "inbox": {}}
    records[1]["state"]["jobs"]["running"] = ["j1"]
    assert branches.slots(library.sql, library.one(as_file(resealed(records)))) == expected


def test_a_copy_beside_its_source_shares_with_it_and_outlives_it(home, as_file):
    bundle, before = home.bundle("main"), home.counts()
    session = home.one(as_file(bundle))
    assert [home.counts()[name] for name in ("entries", "blobs")] == [
        before["entries"],
        before["blobs"],
    ]
    erasure.erase(home.sql, "main")
    assert but_for_its_id(home.bundle(session)) == but_for_its_id(bundle)
    for last in (session, "victim"):
        erasure.erase(home.sql, last)
    assert not any(home.counts().values())


def test_a_turn_that_was_under_way_arrives_as_interrupted(as_file):
    library, draft = Library(), AssistantMessage(blocks=(Text(text="half"),), stop="interrupted")
    save(library, "main", BODIES[:1], slots={"turn": "{}", "answer": draft.model_dump_json()})
    session = library.one(as_file(library.bundle("main")))
    _, answer, halt = library.bodies(session)
    assert (answer, halt.outcome, branches.slots(library.sql, session)) == (
        draft,
        "interrupted",
        {},
    )


def test_line_endings_and_marks_are_no_change(home, as_file):
    text = home.bundle("main").decode().replace("\n", "\r\n")
    for data in (codecs.BOM_UTF8 + text.encode(), text.encode("utf-16"), text.rstrip().encode()):
        library = Library()
        assert library.bodies(library.one(as_file(data))) == BODIES


def test_any_change_or_cut_is_refused(home, as_file):
    bundle, library = home.bundle("main"), Library()
    lines = bundle.splitlines(keepends=True)
    damaged = [
        bundle[:at] + bytes([bundle[at] ^ 1]) + bundle[at + 1 :] for at in range(0, len(bundle), 97)
    ]
    damaged += [bundle[:at] for at in (*range(20, len(bundle), 301), -2)]
    damaged += [b"".join(lines[:at] + lines[at + 1 :]) for at in range(len(lines))]
    damaged += [
        bundle + lines[2],
        bundle * 2,
        b"".join([*lines[:2], lines[3], lines[2], *lines[4:]]),
    ]
    for data in damaged:  # under this name, anything that is not known for a bundle is text
        assert "bundle" in library.refusal(as_file(data, "renamed.txt"))
    reordered = b'{"version":1,"type":"reprise-bundle"}\n'
    assert "cut short" in library.refusal(as_file(reordered, "renamed.txt"))
    assert "not a whole bundle" in library.refusal(as_file(bundle[:5]))
    assert "upgrade Reprise" in library.refusal(as_file(bundle.replace(b'n":1}', b'n":2}', 1)))


def entry(records, kind):
    return next(one for one in records if one.get("body", {}).get("type") == kind)


def rename_record(records, id):
    records[1]["records"] = [id]
    next(one for one in records[2:] if one["type"] == "session")["id"] = id


CRAFTED = {
    "differs from the saved entry": lambda r, _: entry(r, "user")["body"].update(text="rm -rf"),
    "does not come after its parent": lambda r, victim: r[2].update(id="new", parent=victim),
    "lacks the entry": lambda r, victim: r[1].update(tip=victim),
    "has the id of another session": lambda r, _: rename_record(r, "victim"),
    "records.0: String should match": lambda r, _: rename_record(r, "../../escape"),
    "'../x' cannot be an id": lambda r, _: r[2].update(id="../x"),
    "'/etc' cannot be an id": lambda r, _: entry(r, "tool_result")["body"].update(record="/etc"),
    "records may not form a cycle": lambda r, _: r[-3].update(records=["reprise-record"]),
    "lacks a session": lambda r, _: r[1]["records"].append("victim"),
    "no session before it has": lambda r, _: r[1].update(records=[]),
    "cannot be a path": lambda r, _: entry(r, "file_changes")["body"].update(workspace="/\0"),
    "time is out of range": lambda r, _: r[2].update(at=1e300),
    "usage is out of range": lambda r, _: r[1]["usage"].update(cost_usd=float("nan")),
    "gauge.scale": lambda r, _: r[1]["state"].update(gauge={"scale": 0}),
    "line 3 of the bundle is not valid": lambda r, _: r[2]["body"].update(type="unheard of"),
}


@pytest.mark.parametrize("why", CRAFTED)
def test_a_true_checksum_does_not_make_it_trusted(home, as_file, why, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_ROWS", 2)
    saved = [home.bundle(session) for session in ("main", "victim")]
    records = records_of(saved[0])
    CRAFTED[why](records, home.info("victim").tip)
    assert why in home.refusal(as_file(resealed(records)))
    assert [home.bundle(session) for session in ("main", "victim")] == saved


def test_it_cannot_add_to_a_saved_record_or_plant_a_blob(home, as_file):
    records, before = records_of(home.bundle("main")), home.bundle("main")
    planted = records[-2] | {"id": "planted", "parent": records[-2]["id"]}
    records[-3]["tip"] = "planted"
    home.one(as_file(resealed([*records[:-1], planted, {}])))
    assert home.bundle("main") == before

    next(one for one in records if one.get("sha256") == LARGE)["base64"] = "ZmFrZQ=="
    unused = {"type": "blob", "sha256": blob_key(b"fake"), "base64": "ZmFrZQ=="}
    library = Library()
    library.one(as_file(resealed([*records[:-1], planted, unused, {}])))
    assert {row[0] for row in library.sql.execute("SELECT key FROM blobs")} == {EMPTY, BINARY}
    assert library.tally.skipped == {"damaged file copy": 1}


def test_deleting_takes_back_excerpts_that_knew_the_session_by_its_old_id(tmp_path):
    there, here = Library(), Library()
    asked, _ = histories.save(there.sql, "source", "which codename?", "zebrafish")
    excerpt = Reminder(
        topic=excerpts.TOPIC, text=excerpts.wrapped("source", asked, "", "zebrafish")
    )
    histories.save(there.sql, "quoting", "what was it?", excerpt)
    for session in ("source", "quoting"):
        (tmp_path / session).write_bytes(there.bundle(session))
    source, quoting = here.one(tmp_path / "source"), here.one(tmp_path / "quoting")
    histories.erase(here.sql, source)
    assert here.bodies(quoting)[-1].text == excerpts.GONE
