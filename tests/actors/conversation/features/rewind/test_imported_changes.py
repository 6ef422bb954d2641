"""What bundles carry of the journal, and how little an imported one may do."""

import base64
import io
import json

import pytest
import trio

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import (
    ABSENT,
    FileChange,
    FileChanges,
    FileState,
    Rename,
    Restore,
)
from reprise.actors.store import branches
from reprise.actors.store.bundles import write_bundle
from reprise.actors.transcripts.redaction import Redactor
from tests.support.importer import Library, records_of
from tests.support.rewind_harness import picture


def state(data):
    return FileState(kind="file", blob=blob_key(data), mode=0o644)


def bundle_of(site, redactor=None):
    write_bundle(site.database.sql, "a", file := io.BytesIO(), redactor)
    return file.getvalue()


def imported(site, bundle):
    """Its entries, as another data folder would hold them."""
    (site.root / "bundle").write_bytes(bundle)
    library = Library()
    return branches.page(library.sql, library.info(library.one(site.root / "bundle")).tip)


@pytest.mark.parametrize("unmarked", [False, True])
async def test_an_imported_turn_touches_nothing_outside_or_in_git(site, unmarked):
    """`unmarked` is what the first release would have saved of the same bundle."""
    site.sh("mkdir -p ../out .git lib/.git; echo key > ../out/key; echo 1 > a; ln -s ../out link")
    work, out = str(site.folder), str(site.root / "out")
    planted = (f"{out}/new", f"{work}/../out/new", f"{work}/{out}/new", f"{work}/link/new")
    planted += (f"{work}/.git/config", f"{work}/lib/.GIT/config", f"{work}/lib/.git/config")
    steps = [FileChange(path=path, before=state(b"bad"), after=ABSENT) for path in planted]
    if not unmarked:
        steps += [Rename(source=f"{out}/a", path=f"{work}/a")]
        steps += [Rename(source=f"{work}/key", path=f"{out}/key")]
        steps += [Rename(source=f"{work}/key", path=f"{work}/link/key")]
        steps += [Rename(source=f"{work}/link/a", path=f"{work}/a")]
    async with site.open() as chat:
        chat.prompt()
        for step in steps:
            body = FileChanges(workspace=work, call="", changes=(step,), by="restore")
            chat.journal.append(body, {blob_key(b"bad"): b"bad"})
        last = chat.journal.append(Restore(workspace=work, changes=tuple(steps), split=0))
    if unmarked:
        site.database.sql.execute("UPDATE entries SET body = json_remove(body, '$.imported')")
    else:
        entries = await trio.to_thread.run_sync(imported, site, bundle_of(site))
        rows = [(one.body.model_dump_json(), one.id) for one in entries]
        site.database.sql.executemany("UPDATE entries SET body = ? WHERE id = ?", rows)
    before = site.files(), picture(out)
    async with site.open() as chat:
        assert (await chat.move("overwritten", entry=last.id, force=True)).partial
        assert (await chat.move(force=True)).partial
    assert (site.files(), picture(out)) == before


@pytest.mark.parametrize("redacts", [False, True])
async def test_no_bundle_holds_a_credential_file_under_any_of_its_names(site, redacts):
    def edit(name, data, **more):
        change = FileChange(path=f"/w/{name}", before=state(data), after=ABSENT, **more)
        return change, {blob_key(data): data}

    def rename(source, path):
        return Rename(source=source, path=path), {}

    async with site.open() as chat:
        chat.prompt()
        for step, blobs in (
            edit(".env", b"one"),
            edit("draft", b"two"),
            rename("/w/draft", "/w/id_rsa"),
            rename("/home/u/.ssh", "/w/keys"),
            edit("keys/config", b"three"),
            edit("twin", b"four", before_link="/w/.env"),
            edit("lib/.git/objects/x", b"packed"),
            edit("caf\udce9", b"plain"),
        ):
            chat.journal.append(FileChanges(workspace="/w", call="", changes=(step,)), blobs)
    bundle = bundle_of(site, Redactor() if redacts else None)
    held = {base64.b64decode(one["base64"]) for one in records_of(bundle) if "base64" in one}
    assert held == ({b"plain"} if redacts else {b"plain", b"packed"})
    entries = await trio.to_thread.run_sync(imported, site, bundle)
    assert entries[-1].body.changes[0].path == "/w/caf\udce9"
    assert json.dumps("/w/caf//e9").encode() in bundle
