"""A real import into a real database, with no process in between."""

import hashlib
import io
import json
from pathlib import Path

import trio

from reprise.actors.protocol.imports import DiscardDrafts, EndImport, Import, StageImport
from reprise.actors.runtime.message import decode
from reprise.actors.store import branches, catalog, imports, queries
from reprise.actors.store.bundles import write_bundle
from reprise.ui.session.importing import Wanted, run
from tests.support.sessions import store_at

TABLES = ("sessions", "entries", "reach", "blobs", "records", "words", "tool_words", "imports")


class Library:
    def __init__(self, here="/here"):
        self.database = store_at(None)
        self.sql = self.database.sql
        self.here = str(here)
        self.outcomes = []
        self.tally = None
        self.after_batch = lambda write: None

    def take(self, *paths, tool=None):
        """The receipts."""
        self.outcomes = []
        wanted = Wanted(self.here, {Path(path).name: Path(path) for path in paths}, tool)
        self.tally = trio.run(run, self._call, wanted, self)
        return [outcome.receipt for outcome in self.outcomes]

    def one(self, path):
        [receipt] = self.take(path)
        assert receipt.outcome != "refused", receipt.why
        return receipt.session

    def refusal(self, path):
        """Why it is refused, having checked that it leaves nothing behind."""
        before = self.counts()
        [receipt] = self.take(path)
        assert (receipt.outcome, self.counts()) == ("refused", before)
        return receipt.why

    def counts(self):
        return {
            name: self.sql.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in TABLES
        }

    def info(self, session):
        return catalog.get(self.sql, session)

    def listed(self):
        return [info for info, _ in catalog.newest(self.sql, None)[0]]

    def bodies(self, session, kind=None):
        """Of the current branch."""
        entries = branches.page(self.sql, self.info(session).tip)
        return [entry.body for entry in entries if kind in (None, entry.body.type)]

    def said(self, session):
        said = []
        for body in self.bodies(session):
            if body.type == "assistant":
                said += [
                    ("call", one.name, one.arguments)
                    if one.type == "tool_call"
                    else ("assistant", one.text)
                    for one in body.blocks
                    if one.type != "thinking"
                ]
            elif body.type == "tool_result":
                said.append(("result", body.name, body.text))
            elif body.type in ("user", "compaction"):
                said.append((body.type, body.text if body.type == "user" else body.summary))
        return said

    def prompts(self, session):
        """On any branch."""
        query = (
            "SELECT body FROM reach JOIN entries ON seq = entry WHERE session = ? AND kind = 'user'"
        )
        return [json.loads(body)["text"] for (body,) in self.sql.execute(query, (session,))]

    def bundle(self, session):
        write_bundle(self.sql, session, file := io.BytesIO())
        return file.getvalue()

    def write(self, write):
        with self.database.writing(sync=False) as sql:
            return imports.WRITES[type(write)](sql, decode(write.tag, write.encode()))

    def finished(self, outcome):
        self.outcomes.append(outcome)

    def progressed(self, tally):
        pass

    async def _call(self, request):
        if isinstance(request, Import):
            reply = self.write(write := StageImport(owner="test", chunks=request.chunks))
            return self.after_batch(write) or reply
        while isinstance(request, EndImport):
            if not self.write(DiscardDrafts(owner="test")).more:
                return None
        return queries.read_stamps(self.sql, request)


def records_of(bundle):
    return [json.loads(line) for line in bundle.split(b"\n") if line]


def resealed(records):
    """A bundle as someone who knows the format would make it. The last record is replaced."""
    text = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records[:-1]).encode()
    end = {"type": "end", "lines": len(records) - 1, "sha256": hashlib.sha256(text).hexdigest()}
    return text + json.dumps(end).encode() + b"\n"
