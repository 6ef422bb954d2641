"""Many saved sessions, written by the store's own code without running any conversation."""

import time

from reprise.actors.protocol.content import AssistantMessage, Origin, Text, UserMessage, new_key
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Amendment, Commit
from reprise.actors.store import writes
from reprise.actors.store.database import Database

_PARAGRAPH = (
    "## Step {0}\n\nThe **cache** keeps `entry_{0}` until its lease ends, and then reads it again."
    "\n\n```python\ndef step_{0}(entries):\n    return [e for e in entries if e.fresh]\n```\n\n"
)


def store_at(path):
    """In memory if `path` is None."""
    if path:
        path.parent.mkdir(exist_ok=True)
    database = Database(path)
    database.prepare()
    return database


def add_session(
    sql, id, folder, title, prompt="hi", reply="hello", age_s=0, server="", **amendment
):
    at = time.time() - age_s
    asked = Entry(id=new_key(), parent=None, at=at, body=UserMessage(text=prompt))
    origin = Origin(api="chat", base_url=server, model="scripted")  # "": it has no provider yet
    answer = AssistantMessage(blocks=(Text(text=reply),), origin=origin)
    answered = Entry(id=new_key(), parent=asked.id, at=at, body=answer)
    commit = Commit(
        id=new_key(),
        session=f"reprise-{id}",
        lease=Lease(None, 1),
        create=SessionInfo(f"reprise-{id}", str(folder), at, at),
        expected_tip=None,
        tip=answered.id,
        entries=(asked, answered),
        amendments=(Amendment(title=title, **amendment),),
    )
    writes.commit(sql, commit)


def exchange(n):
    """The text of message `n` of a long session; the even ones are prompts."""
    return _PARAGRAPH.format(n) if n % 2 else f"And what about step {n}?"


def add_long_session(product, messages):
    """A session as long use leaves it: summarised up to its last few messages. Returns its id."""
    bodies = [
        AssistantMessage(blocks=(Text(text=exchange(n)),))
        if n % 2
        else UserMessage(text=exchange(n))
        for n in range(messages)
    ]
    ids = [new_key() for _ in range(messages + 1)]
    bodies.append(Compaction(summary="Many steps were explained.", covers=ids[messages - 5]))
    entries = [
        Entry(id=id, parent=parent, at=time.time(), body=body)
        for id, parent, body in zip(ids, [None, *ids], bodies, strict=False)
    ]
    info = SessionInfo(ids[0], str(product.folder), 0, 0, title="A long session", named=True)
    database = store_at(product.home / "reprise.sqlite")
    with database.writing(sync=False) as sql:
        write = Commit(
            id="fill",
            session=info.id,
            lease=Lease(None, 1),
            create=info,
            expected_tip=None,
            tip=ids[-1],
            entries=tuple(entries),
        )
        writes.commit(sql, write)
    database.close()
    return info.id
