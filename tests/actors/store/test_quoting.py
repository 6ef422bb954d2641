"""What recall quotes to a model holds nothing of a credential file."""

from contextlib import closing

import pytest

from reprise.actors.protocol import recall
from reprise.actors.protocol.content import ToolResult
from reprise.actors.store import recall as store
from tests.support.histories import answer, save
from tests.support.sessions import store_at

VALUE = "Zq81hd73kd92lsX7"
HELD = f"1\tSIGNING={VALUE}\n2\tHOST=inside"


@pytest.mark.parametrize(
    "call, output",
    [
        (answer("", "read_file", path=".env"), HELD),
        (answer("", "Read", file_path="/work/.env"), HELD),  # as Claude Code names them
        (answer("", "execute", command="cat -n .env"), HELD),
        (answer("", "write_file", path=".env", content=HELD), "Wrote it."),
    ],
)
def test_credential_files_and_answers_that_repeat_them_are_left_out(call, output, tmp_path):
    code = answer("", "read_file", path="app.py")
    with closing(store_at(None)) as database:
        sql = database.sql
        entries = save(
            sql,
            "earlier",
            "How is signing set up?",
            call,
            ToolResult(call=call.calls[0].id, name=call.calls[0].name, text=output),
            code,
            ToolResult(call=code.calls[0].id, name="read_file", text="def signing(): pass"),
            f"For signing it uses {VALUE}.",
        )
        scope = recall.RecallScope(home=str(tmp_path), session="now", folder="/", everywhere=True)
        search = recall.SearchSessions(words="signing", scope=scope)
        (match,) = store.search_sessions(sql, search).matches.sessions
        hits = recall.ReadHits(session="earlier", hits=(2, 3, 5, 6), words="signing", chars=500)
        around = recall.ReadSurroundings(scope=scope, entry=entries[2], words="", chars=5000)
        last = recall.Stretch(entry=6, start=0)
        related = recall.ReadExchanges(scope=scope, stretches=(last,), known=(), limit=1)
        searched = str(store.read_hits(sql, hits.model_copy(update={"redacted": True})))
        opened = str(store.read_surroundings(sql, around))
        for text in (searched, opened, str(store.read_exchanges(sql, related)), str(match.info)):
            assert "it uses [redacted]" in text and VALUE not in text and "inside" not in text
        assert "def signing" in searched and "def signing" in opened
        assert "HOST=inside" in str(store.read_hits(sql, hits))  # the user's own search
