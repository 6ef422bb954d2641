from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reprise.actors.protocol.content import UserMessage, new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.rewind import ReadTree, SearchTree
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Commit, EraseSession, ForkSession
from reprise.actors.protocol.titles import ReadOpening
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import mounts
from reprise.actors.settings.paths import Home
from reprise.actors.store import branches, catalog, queries, text_index, tree, writes
from reprise.actors.store.database import Database
from reprise.actors.store.schema import MIGRATIONS
from reprise.supervisor.leases import runs

LEASE = Lease("me", 1)
NEXT = (*MIGRATIONS, "ALTER TABLE sessions ADD COLUMN extra TEXT")


def opened(path, migrations=MIGRATIONS):
    database = Database(path, migrations)
    database.prepare()
    return database


@pytest.fixture
def sql():
    with closing(opened(None)) as database:
        yield database.sql


def say(sql, session, text, at=0.0, lease=LEASE, parent=...):
    if parent is ...:
        row = sql.execute("SELECT tip FROM sessions WHERE id = ?", (session,)).fetchone()
        parent = row and row[0]
    entry = Entry(id=new_key(), parent=parent, at=at, body=UserMessage(text=text))
    commit = Commit(
        id=new_key(),
        session=session,
        lease=lease,
        create=SessionInfo(session, "/", at, at),
        expected_tip=parent,
        tip=entry.id,
        entries=(entry,),
    )
    writes.commit(sql, commit)
    return entry.id


def texts(sql, session):
    return [entry.body.text for entry in branches.page(sql, catalog.get(sql, session).tip)]


def test_a_commit_checks_the_epoch_and_the_tip(sql):
    first = say(sql, "s", "one")
    say(sql, "s", "two")
    for wrong in ({"lease": Lease("me", 2)}, {"lease": Lease("you", 1)}, {"parent": first}):
        with pytest.raises(Refused) as raised:
            say(sql, "s", "intruder", **wrong)
        assert raised.value.code == "fenced"
    assert texts(sql, "s") == ["one", "two"]


def test_order_does_not_depend_on_the_clock(sql):
    say(sql, "a", "first", at=2000)
    say(sql, "b", "second", at=1400)
    say(sql, "b", "third", at=800)
    assert texts(sql, "b") == ["second", "third"]
    assert [info.id for info, _ in catalog.newest(sql, "/")[0]] == ["b", "a"]


def test_a_fork_shares_entries_and_outlives_its_source(sql):
    shared = say(sql, "source", "shared")
    say(sql, "source", "only there")
    fork = ForkSession(source="source", tip=shared, session="fork", folder="/", lease=LEASE)
    for _ in range(2):
        writes.fork_session(sql, fork)
    assert sql.execute("SELECT count(*) FROM entries").fetchone()[0] == 2
    for _ in range(2):
        writes.erase_session(sql, EraseSession(session="source", lease=LEASE))
    assert texts(sql, "fork") == ["shared"]
    assert [catalog.newest(sql, None, search=word)[1] for word in ("shared", "there")] == [1, 0]


def test_a_reference_is_an_id_or_its_start_or_end(sql):
    for session in ("reprise-3f9a1c2e", "reprise-3f00aa2e"):
        say(sql, session, "x")
    for reference in ("3f9", "reprise-3f9", "1c2e", "reprise-3f9a1c2e"):
        assert catalog.find(sql, reference).id == "reprise-3f9a1c2e"
    with pytest.raises(Refused, match=r"fits 2 sessions: reprise-3f00aa2e.*reprise-3f9a1c2e"):
        catalog.find(sql, "2e")
    for reference in ("", "%", "_"):
        with pytest.raises(Refused, match="no session"):
            catalog.find(sql, reference)


@pytest.mark.parametrize(
    "work",
    [
        lambda sql: branches.page(sql, catalog.get(sql, "s").tip),
        lambda sql: tree.read_tree(sql, ReadTree(session="s")),
        lambda sql: tree.search_tree(sql, SearchTree(session="s", words="needle")),
        lambda sql: queries.read_opening(sql, ReadOpening(session="s")),
        lambda sql: catalog.newest(sql, None, search="needle"),
        lambda sql: text_index.unquote(sql, "quoted"),
    ],
    ids=["branch", "tree", "tree search", "title", "picker", "unquoting"],
)
def test_an_entry_that_is_not_json_is_damage_whatever_reads_it(work):
    with closing(opened(None)) as database:
        say(database.sql, "s", "needle")
        database.sql.execute("UPDATE entries SET body = '{'")
        database.sql.execute("INSERT INTO quotations SELECT 'quoted', seq FROM entries")
        with pytest.raises(Refused, match="doctor --salvage"), database.reading() as sql:
            work(sql)


def test_racing_upgrades_migrate_once_after_a_backup_and_old_code_then_stops(tmp_path):
    path = tmp_path / "db"
    with closing(opened(path)) as old:
        with old.writing(sync=False) as sql:
            say(sql, "s", "kept")
        with ThreadPoolExecutor(8) as pool:
            for database in list(pool.map(lambda _: opened(path, NEXT), range(8))):
                assert texts(database.sql, "s") == ["kept"]
                database.close()
        with pytest.raises(Refused, match="upgrade Reprise"), old.writing(sync=False):
            pass
    with closing(opened(tmp_path / f"db.v{len(MIGRATIONS)}.backup")) as backup:
        assert texts(backup.sql, "s") == ["kept"]


def test_a_migration_that_loses_rows_is_rolled_back(tmp_path):
    with closing(opened(tmp_path / "db")) as old:
        say(old.sql, "s", "kept")
        with pytest.raises(Refused, match="would lose rows"):
            opened(tmp_path / "db", (*MIGRATIONS, "DELETE FROM entries"))
        with old.reading() as sql:
            assert texts(sql, "s") == ["kept"]


def test_a_network_mount_gets_a_rollback_journal_and_one_host(tmp_path, monkeypatch):
    home = Home(tmp_path / "my home")
    home.create()
    opened(home.database).close()
    table = f"/dev/a / ext4 rw 0 0\nhost:/x {tmp_path}/my\\040home nfs4 rw 0 0\n"
    monkeypatch.setattr(mounts, "_mounts", lambda: mounts.parse_mounts(table))
    assert mounts.network_filesystem(tmp_path / "my homework") is None
    with closing(opened(home.database)) as database:
        assert database.sql.execute("PRAGMA journal_mode").fetchone()[0] == "delete"

    runs.Run(home, "socket")
    runs.refuse_second_host(home)
    monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
    with pytest.raises(Refused, match="one host at a time"):
        runs.refuse_second_host(home)
