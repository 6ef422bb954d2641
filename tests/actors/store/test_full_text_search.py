import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import Attachment, ToolResult, UserMessage
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.entries import Reminder, ShellRun
from reprise.actors.store import catalog, neighbours, search, text_index, words
from reprise.actors.store.schema import MIGRATIONS
from tests.support.histories import answer, fork, save
from tests.support.sessions import store_at


@pytest.fixture
def sql():
    with closing(store_at(None)) as database:
        yield database.sql


def found(sql, text, folder=None, every=False):
    matches = search.search(sql, text, folder, limit=99).sessions
    return [one.info.id for one in matches if one.has_all or not every]


def result(text, name="execute"):
    return ToolResult(call="c", name=name, text=text)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("请修复数据库连接的超时问题", ["数据库", "超时", "题", "连接 修复"]),
        ("ログインが失敗します", ["ログイン", "失敗"]),
        (unicodedata.normalize("NFD", "데이터베이스 がぎ café"), ["베이스", "がぎ", "café"]),
        ("检查user_id字段", ["user_id", "user_id字段"]),
        ("Zoe retried the running queries", ["retry", "runs", "query", "runn", "Zoe's retries"]),
        ("deploy the cachedValues", ["deployments", "deploying", "caching", "value"]),
        ("Le résumé de Zoë", ["resume", "RÉSUMÉ", "zoe"]),
        ("call fetchUserProfile()", ["fetchuserprofile", "UserProfile", "user_profile", "profile"]),
        ("see parse_http_response", ["parse_http_response", "parseHTTPResponse", "http_resp"]),
        ("os.path.join in src/auth/login.ts:42", ["path.join", "auth/login.ts", "login.ts:42"]),
        ('he said "NEAR" OR NOT (x*) col:y', ['"NEAR" OR', "NOT", "(x*)", "col:y", "^said -he"]),
    ],
)
def test_what_is_found_and_marked(sql, text, typed):
    save(sql, "s", "filler " * 60 + text + " filler" * 60)
    save(sql, "other", "数字 库存 with a user, a path")
    for one in typed:
        assert found(sql, one, every=True) == ["s"]
        (match,) = search.search(sql, one, None, limit=1).sessions
        assert words.places(match.quotes[0].text, one), (one, match.quotes)


@given(st.text() | st.text("\"'*^:(){}+-, \0ANDOR\u0301・ー"))
def test_nothing_that_is_typed_is_syntax(typed):
    with closing(store_at(None)) as database:
        save(database.sql, "s", "plain words")
        search.search(database.sql, typed, "/", limit=5)
        catalog.newest(database.sql, None, search=typed.replace("\0", ""))
        assert found(database.sql, "absent " + typed, every=True) == []


def test_calls_and_the_ends_of_output_are_found_but_not_by_the_picker(sql):
    output = "firstline " + "x " * 5000 + "middleline " + "y " * 5000 + "lastline"
    call = answer("Looking", "execute", command="pytest tests/test_cart.py")
    save(sql, "s", "run them", call, result(output), "Done")
    for typed in ("test_cart.py", "firstline", "lastline"):
        assert found(sql, typed) == ["s"]
        assert catalog.newest(sql, None, search=typed)[1] == 0
    assert found(sql, "middleline") == []
    assert search.search(sql, "pytest", None, limit=1).sessions[0].quotes[0].speaker == "tool"


def test_the_picker_quotes_the_name_of_a_file_that_matched(sql):
    save(sql, "s", UserMessage(text="see", attachments=(Attachment(name="ledger.csv", text=""),)))
    [(_, quote)], _ = catalog.newest(sql, None, search="ledger")
    assert quote == "see ledger.csv"


def test_what_was_recalled_or_kept_from_the_model_is_not_indexed(sql):
    private = ShellRun(command="echo kept", output="kept", shared=False)
    shared = ShellRun(command="echo told", output="", shared=True)
    asked = answer("", excerpts.TOOL, query="kept")
    reminder = Reminder(topic=excerpts.TOPIC, text="kept")
    save(sql, "s", "hi", private, shared, reminder, asked, result("kept", excerpts.TOOL))
    assert (found(sql, "kept"), found(sql, "told")) == ([], ["s"])


def test_titles_and_messages_outrank_tool_output_and_then_the_newest_is_first(sql):
    save(sql, "title", "hi", "there", title="Quöta errors")
    save(sql, "old", "the quota")
    save(sql, "new", "the quota")
    save(sql, "tool", "hi", result("quota"))
    assert found(sql, "quota") == ["title", "new", "old", "tool"]


def test_every_word_comes_first_and_then_the_rarest_and_the_shortest(sql):
    save(sql, "every", "what about that flaky websocket in the weather app? " + "and so on " * 500)
    save(sql, "two", "the flaky websocket test")
    save(sql, "two, but long", "flaky websockets " + "and so on " * 500)
    save(sql, "rare", "a websocket")
    for n in range(9):
        save(sql, f"s{n}", "the weather")
    save(sql, "none", "what about it")
    assert found(sql, "what about flaky websocket weather")[:1] == ["every"]
    ranked = found(sql, "what about flaky websocket weather")
    assert ranked.index("two") < ranked.index("two, but long") and "none" not in ranked
    assert ranked.index("two") < ranked.index("rare") < ranked.index("s8")


def test_a_path_or_a_name_is_not_taken_apart(sql):
    save(sql, "parts", "login to auth, then the tests of files, and users with profiles")
    assert [found(sql, one) for one in ("auth/login", "file_test", "profile_user")] == [[]] * 3


def test_a_cjk_question_finds_its_words(sql):
    save(sql, "s", "连接超时了")
    save(sql, "other", "库存")
    assert found(sql, "为什么数据连接总是超时") == ["s"]


def test_of_many_common_words_only_some_are_read(sql, monkeypatch):
    monkeypatch.setattr(search, "_COMMON_FROM", 3)
    monkeypatch.setattr(search, "_RANKING_WORK", 10)
    for word in ("alpha", "beta", "gamma"):
        save(sql, word, *[word] * 4)
    save(sql, "rare", "delta")
    matches = search.search(sql, "alpha beta gamma delta", None, limit=9)
    assert ([one.info.id for one in matches.sessions], matches.partial) == (["rare", "alpha"], True)


@pytest.mark.parametrize("large_from", [0, 99])
def test_a_common_word_is_found_in_a_project_however_much_came_later(sql, monkeypatch, large_from):
    monkeypatch.setattr(search, "_LARGE_PROJECT", large_from)
    monkeypatch.setattr(search, "_NEWEST_ENTRIES", 8)
    monkeypatch.setattr(search, "NEWEST_MATCHES", 5)
    monkeypatch.setattr(search, "_COMMON_FROM", 3)
    save(sql, "mine", "the one", folder="/mine")
    for n in range(8):
        save(sql, f"s{n}", "the others", folder="/theirs")
    fork(sql, "s0", "copy", "/mine")
    assert sorted(found(sql, "the", "/mine")) == ["copy", "mine"]
    everywhere = search.search(sql, "the", None, limit=2)
    assert (everywhere.partial, everywhere.total, len(everywhere.sessions)) == (True, 5, 2)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 6))), st.integers(1, 4))
def test_joined_spans_cover_each_entry_once(starts, most):
    spans = [(first, first + length) for first, length in starts]
    joined = search.joined(spans, most)
    covered = [at for first, last in joined for at in range(last, first - 1, -1)]
    assert len(joined) <= most and covered == sorted(set(covered), reverse=True)
    assert {at for first, last in spans for at in range(first, last + 1)} <= set(covered)


def test_a_hit_knows_its_neighbours_and_its_standing(sql):
    call = answer("Looking", "grep", pattern="x")
    first = save(sql, "s", "first question", call, result("needle one"), "first answer")
    left = save(sql, "s", "needle two", "left behind")
    summary = Compaction.model_construct(summary="", covers=first[-1])
    last = save(sql, "s", "third", "needle three", summary, under=first[-1])
    (match,) = search.search(sql, "needle", None, limit=1).sessions
    hits = neighbours.hits(sql, "s", sorted(match.hits), "needle", 80)
    assert [(h.before.text, h.after and h.after.text, h.standing, h.turn_end) for h in hits] == [
        ("first question", "first answer", "compacted", first[-1]),
        ("first answer", "left behind", "abandoned", left[-1]),
        ("third", None, "current", last[-1]),
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_stems_are_indexed_in_steps_that_a_restart_takes_up(tmp_path, monkeypatch, version):
    def look(sql):
        exact, by_stem = (search.search(sql, one, None, limit=9) for one in ("saved", "saving"))
        return exact.total, by_stem.total, by_stem.indexing

    monkeypatch.setattr(text_index, "_CATCH_UP_ENTRIES", 4)
    dump = Path(__file__).with_name("format_2.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript(";\n".join([dump, *MIGRATIONS[2:version]]))
        old.executescript(f"DELETE FROM unindexed; PRAGMA user_version = {version}")
    seen = []
    while not seen or seen[-1][2]:
        with closing(store_at(tmp_path / "db")) as database:
            seen.append(look(database.sql))
            database.sql.execute("BEGIN")
            text_index.catch_up(database.sql)  # a kill takes this step back
            database.sql.execute("ROLLBACK")
            text_index.catch_up(database.sql)
    assert seen[0] == (1, 0, True) and seen[-1] == (1, 1, False)
    assert len(seen) > 3 and all(exact == 1 for exact, _, _ in seen)


def test_an_upgraded_store_is_searchable_at_once_and_catches_up_in_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(text_index, "_CATCH_UP_ENTRIES", 4)
    dump = Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript(dump.replace("{workspace}", "/old"))
    with closing(store_at(tmp_path / "db")) as database:
        sql = database.sql
        assert (found(sql, "first question"), found(sql, "sleep 600")) == (["kept"], [])
        while text_index.backlog(sql):
            text_index.catch_up(sql)
        assert found(sql, "first question") == found(sql, "sleep 600", "/old") == ["kept"]
        assert {row[0] for row in sql.execute("SELECT folder FROM provenance")} == {"/old"}


def test_the_newest_dump_is_upgraded_to_the_schema_of_a_new_database(sql):
    dump = Path(__file__).with_name("format_2.sql").read_text(encoding="utf-8")
    query = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY name"
    with closing(sqlite3.connect(":memory:")) as dumped:
        dumped.executescript(dump)
        dumped.executescript(";\n".join(MIGRATIONS[2:]))
        assert dumped.execute(query).fetchall() == list(map(tuple, sql.execute(query)))


def test_a_quotation_begins_with_a_whole_word():
    text = "the first and other reply with zebra"
    assert words.quote(text, "zebra") == "…other reply with zebra"
