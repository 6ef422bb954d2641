"""Saved conversations of any shape, and a stand-in for an embeddings endpoint."""

import json
import re
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reprise.actors.protocol.content import AssistantMessage, Text, ToolCall, UserMessage, new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Amendment, Commit, EraseSession, ForkSession
from reprise.actors.store import writes

LEASE = Lease(None, 1)


def answer(text="", name=None, **arguments):
    calls = [ToolCall(name=name, arguments=arguments)] if name else []
    return AssistantMessage(blocks=(Text(text=text), *calls))


def save(sql, session, *bodies, folder="/", under=..., title=None, move_to=None):
    """Strings are prompts and answers by turns. Returns the entries' ids."""
    row = sql.execute("SELECT tip FROM sessions WHERE id = ?", (session,)).fetchone()
    tip, at, entries = row and row[0], time.time(), []
    parent = tip if under is ... else under
    for place, body in enumerate(bodies):
        if isinstance(body, str):
            body = answer(body) if place % 2 else UserMessage(text=body)
        entries.append(Entry(id=new_key(), parent=parent, at=at, body=body))
        parent = entries[-1].id
    commit = Commit(
        id=new_key(),
        session=session,
        lease=LEASE,
        create=SessionInfo(session, str(folder), at, at),
        expected_tip=tip,
        tip=parent,
        entries=tuple(entries),
        amendments=(Amendment(title=title),) if title else (),
        folder=move_to and str(move_to),
    )
    writes.commit(sql, commit)
    return [entry.id for entry in entries]


def fork(sql, source, session, folder="/"):
    write = ForkSession(source=source, tip=None, session=session, folder=str(folder), lease=LEASE)
    writes.fork_session(sql, write)


def erase(sql, session):
    writes.erase_session(sql, EraseSession(session=session, lease=LEASE))


def bag_of_words(text):
    """Texts are as close as the long words that they share."""
    vector = [0.0] * 384
    for word in re.findall(r"\w{4,}", text.lower()):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector


class Embeddings:
    """`texts` is all that it was sent. `reply` replaces its answer, and it waits for `hold`."""

    def __init__(self):
        self.texts, self.keys, self.reply, self.hold = [], set(), None, None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        if self.hold:
            self.hold.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # its client was killed
            super().handle()

    def do_POST(self):
        owner = self.server.owner
        assert self.path == "/v1/embeddings"
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        owner.texts += texts
        owner.keys.add(self.headers["authorization"])
        if owner.hold:
            owner.hold.wait()
        rows = [{"index": at, "embedding": bag_of_words(text)} for at, text in enumerate(texts)]
        status, reply = owner.reply or (200, {"data": rows[::-1]})
        body = json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
