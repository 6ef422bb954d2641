import time
from contextlib import closing

from reprise.actors.protocol.files import ABSENT, FileChange, FileChanges
from reprise.actors.protocol.rewind import ReadRecentChanges
from reprise.actors.store import tree
from tests.support.sessions import store_at


def test_entries_that_an_import_dates_long_ago_or_ahead_hide_no_recent_change():
    now = time.time()
    times = {"recent": now - 1, "long ago": now - 10**6, "ahead": now + 10**6, "latest": now}
    with closing(store_at(None)) as database, database.writing(sync=False) as sql:
        for path, at in times.items():
            change = FileChange(path=path, before=ABSENT, after=ABSENT)
            body = FileChanges(workspace="/", call="c", changes=(change,))
            row = (path, body.type, at, body.model_dump_json())
            sql.execute("INSERT INTO entries (id, kind, at, body) VALUES (?, ?, ?, ?)", row)
        found = tree.read_recent_changes(sql, ReadRecentChanges(since=now - 5))
    assert [change.path for change in found.changes] == ["recent", "latest"]
