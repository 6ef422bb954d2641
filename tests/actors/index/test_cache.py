"""What the index holds, and that it stays right as files and the index itself change."""

import os
import sqlite3
import stat
import threading
from contextlib import closing

import pytest
import trio

from reprise.actors.index import actor, cache, update
from reprise.actors.protocol.index import SearchIndex
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.settings.paths import Home
from tests.support.code_search import search

DEFINITION = "def zeppelin():\n    pass\n"


def index_of(bench):
    return Home(bench.home).index(str(bench.folder))


async def test_hits_follow_every_change(bench):
    assert await bench.places("zeppelin") == []
    path = bench.put("a.py", f"\n{DEFINITION}")
    await trio.sleep(0.04)  # so that its times are trusted
    assert await bench.places("zeppelin") == ["a.py:2"]
    was = path.stat()
    path.write_text(f"{DEFINITION}\n")
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert await bench.places("zeppelin") == ["a.py:1"]
    path.rename(path.with_name("b.py"))
    assert await bench.places("zeppelin") == ["b.py:1"]
    ignores = bench.put(".gitignore", "b.*\n")
    assert await bench.places("zeppelin") == []
    ignores.unlink()
    assert await bench.places("zeppelin") == ["b.py:1"]
    path.with_name("b.py").unlink()
    assert await bench.places("zeppelin") == []


async def test_a_file_is_found_however_it_was_saved_and_named(bench):
    text = f"# café\x0c\u2028 déjà vu\n\n{DEFINITION}"
    bench.put("crlf.py", text.replace("\n", "\r\n").encode("utf-8-sig"))
    bench.put("cr.py", text.replace("\n", "\r"))
    bench.put("wide.PY", text.encode("utf-16"))
    bench.put("old.py", text.encode("cp1252", "ignore"))
    bench.put(os.fsdecode(b"a b\n\xff.py"), text)
    names = ["a b\\x0a\\xff.py", "cr.py", "crlf.py", "old.py", "wide.PY"]
    assert sorted(await bench.places("zeppelin")) == [f"{name}:3" for name in names]
    assert sorted(await bench.places("cafe\u0301")) == [f"{name}:1" for name in names]


async def test_what_is_not_source_is_left_out_and_no_text_is_kept(bench):
    for name in (".env", "keys/id_rsa", ".git/config", "node_modules/a.js", "a.min.js"):
        bench.put(name, DEFINITION)
    bench.put("a.bin", bytes(range(256)) * 9 + b" zeppelin ")
    bench.put("huge.txt", "zeppelin\n" * 300_000)
    bench.put("bundle.js", "zeppelin();" * 1000)
    (bench.folder / "link.py").symlink_to(bench.folder / ".env")
    os.mkfifo(bench.folder / "pipe.py")
    bench.home = bench.put("home/notes.txt", "zeppelin").parent
    bench.put("kept.py", DEFINITION)
    assert await bench.places("zeppelin") == ["kept.py:1"]
    for path in (index_of(bench), *index_of(bench).iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        assert path.is_dir() or not any(word in path.read_bytes() for word in (b"zepp", b"id_rsa"))


async def test_denied_and_hidden_files_are_not_indexed(bench):
    for n in range(30):
        bench.put(f"{('denied', 'hidden')[n % 2]}/{n}.py", DEFINITION)
    bench.put("notes.txt", "zeppelin")
    kept_out = {"deny": ("read(denied/**)",), "hidden": (str(bench.folder / "hidden"),)}
    found = await search(bench.home, bench.folder, "zeppelin", **kept_out)
    assert [hit.path for hit in found.hits] == ["notes.txt"]
    stored = (index_of(bench) / "index.sqlite").read_bytes()
    assert b"notes.txt" in stored and b"denied" not in stored and b"hidden" not in stored
    assert len(await bench.places("zeppelin")) == 10  # once the rules are gone
    found = await search(bench.home, bench.folder, "zeppelin", **kept_out)
    assert [hit.path for hit in found.hits] == ["notes.txt"]


@pytest.mark.parametrize("damage", ["text", "empty", "cut", "zeroed", "PRAGMA user_version = 99"])
async def test_a_damaged_or_foreign_index_is_rebuilt(bench, damage):
    bench.put("a.py", DEFINITION)
    await bench.places("zeppelin")
    file = index_of(bench) / "index.sqlite"
    data = file.read_bytes()
    if damage.startswith("PRAGMA"):
        with closing(sqlite3.connect(file)) as sql:
            sql.executescript(f"{damage}; UPDATE sections SET heading = 2")
    else:
        spoilt = {"text": b"x" * 9000, "cut": data[:5000], "zeroed": data[:8192].ljust(len(data))}
        file.write_bytes(spoilt.get(damage, b""))
    assert await bench.places("zeppelin") == ["a.py:1"]


async def test_searches_at_once_all_get_the_whole_answer(bench):
    for n in range(50):
        bench.put(f"{n}.py", f"def only{n}(): pass\n")

    async def check(n):
        assert (await bench.places(f"only{n}"))[0] == f"{n}.py:1"

    async with trio.open_nursery() as nursery:
        for n in range(0, 50, 10):
            nursery.start_soon(check, n)


async def test_a_search_that_cannot_wait_says_so_and_has_no_stale_line(bench, monkeypatch, nursery):
    bench.put("same.py", DEFINITION)
    bench.put("moved.py", DEFINITION)
    await bench.places("zeppelin")
    bench.put("moved.py", f"\n{DEFINITION}")
    request = SearchIndex(workspace=str(bench.folder), query="zeppelin")
    bench.search_index = lambda _: actor.Search(Home(bench.home), request).answer(nursery)
    with monkeypatch.context() as patch:
        patch.setattr(actor, "WAIT_S", 0)
        async with cache.writing(index_of(bench), bench.folder):  # as another terminal would
            hit, note = await bench.rows("zeppelin")
    assert hit.startswith("same.py:1:") and "partial" in note
    assert sorted(await bench.places("zeppelin")) == ["moved.py:2", "same.py:1"]


async def test_a_cancelled_search_updates_the_index_only_if_it_had_begun(bench, monkeypatch):
    bench.put("a.py", DEFINITION)
    bench.home.mkdir(exist_ok=True)
    updated, begun, may_go_on = [], trio.Event(), threading.Event()

    def slow_update(database, request, *more):
        trio.from_thread.run_sync(begun.set)
        may_go_on.wait(30)
        update.update(database, request, *more)
        updated.append(request.query)

    monkeypatch.setattr(actor, "update", slow_update)
    async with trio.open_nursery() as updates:
        for query in ("first", "second", "third"):
            request = SearchIndex(workspace=str(bench.folder), query=query)
            async with trio.open_nursery() as asking:
                asking.start_soon(actor.Search(Home(bench.home), request).answer, updates)
                await begun.wait()
                asking.cancel_scope.cancel()
        may_go_on.set()
    assert updated == ["first"]


async def test_too_many_files_are_refused(bench, monkeypatch):
    monkeypatch.setattr(update, "MAX_FILES", 0)
    bench.put("a.py")
    with pytest.raises(ExceptionGroup) as raised:
        await bench.places("zeppelin")
    assert isinstance(refusal := first_cause(raised.value), Refused)
    assert refusal.text == "the workspace has over 0 files"


async def test_indexes_that_are_no_longer_needed_are_removed(bench, monkeypatch):
    folders = {}
    for name in ("gone", "unused", "kept"):
        (bench.root / name).mkdir()
        await search(bench.home, bench.root / name, "x")
        folders[name] = Home(bench.home).index(str(bench.root / name))
    (bench.root / "gone").rmdir()
    os.utime(folders["unused"] / "workspace", (0, 1))
    await bench.places("x")
    assert {*index_of(bench).parent.iterdir()} == {folders["kept"], index_of(bench)}
    monkeypatch.setattr(cache, "_KEPT_BYTES", 1)
    await bench.places("x")
    assert [*index_of(bench).parent.iterdir()] == [index_of(bench)]
