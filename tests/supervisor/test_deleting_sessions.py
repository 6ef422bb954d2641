"""Deleting, pruning and retention."""

import json
import re
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import DeleteSession
from reprise.actors.protocol.retention import DueSession, EraseUnowned, PruneSessions
from reprise.actors.protocol.store import Amendment
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Retention
from reprise.actors.store import backups, erasure, expiry, writes
from reprise.actors.store.expiry import Candidate
from reprise.actors.transcripts import shares
from tests.support import histories
from tests.support.gateway import terminal, until
from tests.support.script import call
from tests.support.sessions import add_session, store_at

DAY_S = 86400


def save(database, *sessions):
    """Each is (id, folder, days old, amendment)."""
    with closing(store_at(database)) as store, store.writing(sync=False) as sql:
        for id, folder, days, amendment in sessions:
            add_session(sql, id, folder, id, f"words{id}", age_s=days * DAY_S, **amendment)


def ids(reprise):
    return sorted(id.removeprefix("reprise-") for (id,) in reprise.sql("SELECT id FROM sessions"))


def holders(reprise, word):
    """Read by another process: closing a database's file here would drop this one's locks."""
    found = subprocess.run(["grep", "-rlF", word, reprise.home], capture_output=True, text=True)
    return sorted(Path(line).name for line in found.stdout.splitlines())


def warnings(screen):
    return [event.text for _, _, event in screen.seen if isinstance(event, Warned)]


def test_either_limit_makes_a_session_due_and_an_unlisted_one_takes_no_place():
    sessions = [Candidate(str(age), "/", -age * DAY_S, age != 1) for age in range(5)]

    def due(**limits):
        return "".join(one.id for one in expiry.due(sessions, Retention(**limits), now=0))

    assert (due(), due(days=2.5), due(max_sessions=2)) == ("", "34", "34")
    assert (due(days=3.5, max_sessions=1), due(days=0.5, max_sessions=9)) == ("1234", "1234")


def test_each_folder_answers_to_its_own_settings(tmp_path):
    home, folders = Home(tmp_path / "data"), ("eager", "hoards", "plain", "untrusted", "broken")
    texts = ("days = 1", "days = 0", "", "days = 1", "days = ")
    for name, text in zip(folders, texts, strict=True):
        (tmp_path / name / ".reprise").mkdir(parents=True)
        (tmp_path / name / ".reprise/config.toml").write_text(f"[retention]\n{text}\n")
        save(home.database, *((f"{name}{age}", tmp_path / name, age, {}) for age in (5, 50)))
    trusted = json.dumps([str(tmp_path / name) for name in ("eager", "hoards")])
    home.config.write_text(f"trusted_folders = {trusted}\n[retention]\ndays = 30\n")
    with closing(store_at(home.database)) as store:
        due = expiry.expired(store.sql, partial(expiry.configured, home))
    assert [one.id[8:] for one in due] == ["eager5", "eager50", "plain50", "untrusted50"]


@pytest.mark.parametrize("line", ["days = -1", "days = true", "days = nan", "max_sessions = 1.5"])
def test_a_limit_that_makes_no_sense_is_a_settings_error(tmp_path, line):
    (tmp_path / "config.toml").write_text(f"[retention]\n{line}\n")
    with pytest.raises(Refused, match=r"config.toml:2: retention\."):
        loader.load(Home(tmp_path), tmp_path, {}, {})


def test_only_the_backups_that_hold_a_session_are_named(tmp_path):
    database = tmp_path / "a #?.sqlite"
    with_it, without, torn, empty = (
        tmp_path / f"{database.name}.{name}.backup" for name in ("v1", "v2", "damaged-1", "v3")
    )
    save(with_it, ("a1", "/", 0, {}))
    save(without, ("a12", "/", 0, {}))
    torn.write_bytes(with_it.read_bytes()[100:])
    empty.touch()
    assert backups.holding(database, ["reprise-a1", "reprise-b"]) == {with_it: 1, torn: 1}


def test_a_scrub_takes_the_blobs_that_no_entry_and_no_queue_needs():
    with closing(store_at(None)) as store, store.writing(sync=False) as sql:
        add_session(sql, "a", "/", "a")
        sql.executemany("INSERT INTO blobs VALUES (?, x'00')", [("used",), ("queued",), ("left",)])
        sql.execute("INSERT INTO blob_uses SELECT min(seq), 'used' FROM entries")
        sql.execute("INSERT INTO slots VALUES ('reprise-a', 'inbox', ?)", ('{"blob":"queued"}',))
        erasure.remove_blobs(sql, 100)
        assert {key for (key,) in sql.execute("SELECT key FROM blobs")} == {"used", "queued"}


def test_prune_previews_and_deletes_only_when_told(reprise):
    here, database = reprise.folder, reprise.home / "reprise.sqlite"
    kept = [("named", here, 9, {"named": True}), ("tagged", here, 9, {"add_tags": ["a"]})]
    save(database, *kept, ("old", here, 9, {}), ("new", here, 1, {}), ("other", "/gone", 9, {}))
    save(reprise.home / "reprise.sqlite.v1.backup", ("old", here, 9, {}))
    assert "--days N" in reprise.run("sessions", "prune", status=2).stderr
    preview = reprise.run("sessions", "prune", "--days", "5", "--all", "--json")
    assert [(one["id"], one["deleted"]) for one in json.loads(preview.stdout)] == [
        ("reprise-other", False),
        ("reprise-old", False),
    ]
    (reprise.home / "history").write_text('"wordsold"\n"wordsnew"\n"!! wordsold"\n')
    done = reprise.run("sessions", "prune", "--max-sessions", "1", "--yes")
    assert (reprise.home / "history").read_text() == '"wordsnew"\n'
    assert "v1.backup still holds reprise-old" in done.stderr and "deleted 1 session" in done.stderr
    assert ids(reprise) == ["named", "new", "other", "tagged"]


@pytest.mark.thorough
async def test_retention_runs_behind_an_open_and_spares_what_is_in_use(reprise):
    names = ("due", "mine", "theirs")
    save(reprise.home / "reprise.sqlite", *((name, reprise.folder, 9, {}) for name in names))
    async with terminal(reprise) as other, terminal(reprise) as screen:
        await other.open("existing", "reprise-theirs")
        reprise.configure("[retention]\ndays = 5\n")
        await screen.open("existing", "reprise-mine")
        await until(lambda: "retention deleted 1 old session" in warnings(screen))
        assert ids(reprise) == ["mine", "theirs"] and holders(reprise, "wordsdue") == []

        # Between a preview and the answer to it, one went on and one was tagged.
        save(reprise.home / "reprise.sqlite", ("on", "/", 9, {}), ("tag", "/", 9, {}))
        seen = dict(reprise.sql("SELECT id, updated FROM sessions")) | {"reprise-on": 0, "no": 0}
        await screen.client.call(Amend(amendment=Amendment(add_tags=("a",))), "reprise-tag")
        stale = tuple(DueSession(session=id, updated=updated) for id, updated in seen.items())
        assert (await screen.client.call(PruneSessions(sessions=stale))).deleted == ()


async def test_deleting_leaves_no_word_in_the_data_folder_and_takes_no_other_file(reprise, model):
    def read_spill(seen):
        return call("read_file", path=re.search(r"/tool_results/\w+\.txt", seen.last)[0], limit=1)

    async with terminal(reprise) as screen:
        talks = {}
        for word in ("zebrafish", "bystander"):
            model.say(
                call("execute", command=f"echo {word}; sleep 600", background=True),
                call("execute", command=f"yes {word} | head -9000"),
                read_spill,
                call("grep", pattern=word, path="/history"),
                "done",
            )
            talk = talks[word] = await screen.open(permissions="auto", auto_title=False)
            await talk.ask(f"about {word}")
            Home(reprise.home).plan(talk.id).parent.mkdir(exist_ok=True)
            Home(reprise.home).plan(talk.id).write_text(word)
            page = shares.folder(Home(reprise.home)) / f"{len(talks)}.html"
            shares.write(Home(reprise.home), talk.id, page, word.encode())
        doomed = talks["zebrafish"].id
        await until(lambda: any(name.endswith(".log") for name in holders(reprise, "bystander")))
        files = [name for name in holders(reprise, "bystander") if "sqlite" not in name]
        assert {Path(name).suffix for name in files} == {".html", ".log", ".md", ".txt"}
        (reprise.home / "history").write_text('"about zebrafish"\n"about bystander"\n')
        await screen.client.call(DeleteSession(session=doomed))
        assert holders(reprise, "zebrafish") == []
        assert {*files, "history"} <= set(holders(reprise, "bystander"))
        assert not list((reprise.home / "deleting").iterdir())


@pytest.mark.thorough
async def test_words_that_a_reader_held_in_the_log_go_at_the_next_start(reprise):
    database = reprise.home / "reprise.sqlite"
    with closing(store_at(database)) as reader:
        save(database, ("held", reprise.folder, 0, {}))
        async with terminal(reprise) as screen:
            with reader.reading():
                await screen.client.call(DeleteSession(session="reprise-held"))
                await until(lambda: any("stay in its log" in one for one in warnings(screen)))
            assert holders(reprise, "wordsheld")
            await screen.open()
            await until(lambda: not list((reprise.home / "deleting").iterdir()))
            assert holders(reprise, "wordsheld") == []


def test_one_write_erases_those_that_are_still_due_and_have_no_owner():
    with closing(store_at(None)) as store, store.writing(sync=False) as sql:
        for id in ("due", "owned", "continued", "named"):
            add_session(sql, id, "/here", id, named=id == "named")
        sql.execute("UPDATE leases SET owner = 'someone' WHERE session = 'reprise-owned'")
        seen = dict(sql.execute("SELECT id, updated FROM sessions").fetchall())
        seen |= {"reprise-continued": 0, "gone": 0}
        due = tuple(DueSession(session=id, updated=updated) for id, updated in seen.items())
        erased = writes.erase_unowned(sql, EraseUnowned(sessions=due))
        assert erased.folders == {"reprise-due": "/here"}
        assert [one.session for one in erased.leased] == ["reprise-owned"]
        assert sql.execute("SELECT count(*) FROM sessions").fetchone()[0] == 3


def test_a_prune_of_many_also_finishes_one_that_a_crash_cut_off(reprise):
    home = Home(reprise.home)
    save(home.database, *((f"{n:02}", reprise.folder, 9, {}) for n in range(50)))
    save(home.database, ("kept", reprise.folder, 0, {}))
    with closing(store_at(home.database)) as store:
        store.sql.execute("UPDATE leases SET owner = 'dead' WHERE session = 'reprise-45'")
    (reprise.home / "deleting").mkdir()
    home.plan("any").parent.mkdir()
    for session in ("reprise-cut", "reprise-kept"):
        (reprise.home / "deleting" / session).write_text("dead")
        home.plan(session).write_text("planned")
    assert "deleted 50 sessions" in reprise.run("sessions", "prune", "--days=5", "-y").stderr
    assert (ids(reprise), holders(reprise, "planned")) == (["kept"], ["reprise-kept.md"])
    assert not holders(reprise, "words45") and not list((reprise.home / "deleting").iterdir())


@pytest.mark.thorough
async def test_an_open_conversation_forgets_what_it_quoted_of_a_deleted_one(reprise, model):
    with closing(store_at(reprise.home / "reprise.sqlite")) as store:
        histories.save(store.sql, "old", "which codename?", "zebrafish", folder=reprise.folder)
        histories.save(store.sql, "other", "a codename?", "bystander", folder=reprise.folder)
        histories.fork(store.sql, "other", "its-fork")
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False)
        history = call("grep", pattern=".", path="/conversation_history")
        model.say(call("session_recall", query="codename"), history, "done")
        await talk.ask("what was it?")
        assert "zebrafish" in model.requests[-1].text
        assert "shared" not in reprise.run("sessions", "delete", "old").stderr
        assert holders(reprise, "zebrafish") == []
        await talk.ask("and now?")
        assert [word in model.requests[-1].text for word in ("zebra", "bystander")] == [False, True]
        await screen.client.call(DeleteSession(session="other"))
        told = "the messages that other shared with its-fork stay there"
        await until(lambda: told in warnings(screen))
