"""What must be true of a data folder, whatever was killed while it was written."""

import itertools
import json
import re
from collections import Counter, defaultdict
from contextlib import closing

from reprise.actors.store.database import Database
from reprise.actors.tracing import seccomp
from tests.support.product import wait_for

MESSAGE = re.compile(r"msg-(\w+)-(\d+)")

# The database itself notes each commit that names an epoch other than the lease's.
AUDIT = """
CREATE TABLE late_writes (session, commit_id, epoch);
CREATE TRIGGER audit AFTER UPDATE OF last_commit ON sessions BEGIN
    INSERT INTO late_writes SELECT new.id, new.last_commit, epoch FROM leases
    WHERE session = new.id AND epoch != CAST(new.last_commit AS INTEGER);
END;
"""


def install_audit(product):
    product.home.mkdir(mode=0o700, exist_ok=True)
    with closing(Database(product.home / "reprise.sqlite")) as database:
        database.prepare()
        database.sql.executescript(AUDIT)


def branches(product):
    """Session -> the bodies from its root to its tip."""
    rows = product.sql("SELECT id, parent, body FROM entries")
    entries = {entry: (parent, json.loads(body)) for entry, parent, body in rows}
    found = {}
    for session, tip in product.sql("SELECT id, tip FROM sessions"):
        found[session] = []
        while tip:
            tip, body = entries[tip]
            found[session].append(body)
        found[session].reverse()
    return found


def violations(product, acknowledged, branched=()):
    """`acknowledged` holds (session, message); the session is None where it is not known."""
    found = [f"malformed request: {why}" for why in product.model.refused]
    found += [f"two writers: {row}" for row in product.sql("SELECT * FROM late_writes")]
    if (verdict := product.sql("PRAGMA integrity_check")) != [("ok",)]:
        found.append(f"integrity_check: {verdict}")
    if "Traceback" in product.log():
        found.append(f"a process crashed: {product.log().partition('Traceback')[2][:6000]}")
    try:
        wait_for(lambda: not product.processes(), patience_s=30)
    except AssertionError:
        found.append(f"processes left: {product.processes()}")
    saved = branches(product)
    reached = dict(product.sql("SELECT session, count(*) FROM reach GROUP BY session"))
    found += [
        f"two writers: {session} has entries off its branch"
        for session, bodies in saved.items()
        if len(bodies) != reached.get(session, 0) and session not in branched
    ]
    found += _trace_violations(product, saved)
    unfinished = product.sql(
        "SELECT id FROM slots JOIN sessions ON id = session WHERE key = 'work' AND parent IS NULL"
    )
    found += [f"work left on record: {session}" for (session,) in unfinished]
    found += _message_violations(saved, acknowledged) + _turn_violations(saved)
    return found + _call_violations(product, saved)


def _turn_violations(saved):
    """What would go wrong if a turn or a subagent went on from the wrong step, or not at all."""
    found = []
    for session, bodies in saved.items():
        said = [one for one in bodies if one["type"] not in ("file_changes", "restore")]
        for body, after in itertools.pairwise(said):
            if body["type"] == after["type"] == "assistant" and body["stop"] != "cut":
                found.append(f"two answers in a row: {session}")
        if any("without progress" in one["reason"] for one in bodies if one["type"] == "halt"):
            found.append(f"healthy work was given up: {session}")
        notices = Counter(one["job"]["id"] for one in bodies if one["type"] == "job_notice")
        found += [f"reported twice: {job} of {session}" for job, n in notices.items() if n > 1]
    return found


def _message_violations(saved, acknowledged):
    found, places = [], defaultdict(list)
    for session, bodies in saved.items():
        last = {}
        for body in bodies:
            for match in MESSAGE.finditer(body["text"] if body["type"] == "user" else ""):
                places[match[0]].append(session)
                # A refused message returns to the box, ahead of what is being typed. Enter then
                # sends it again, rightly after those that were accepted meanwhile.
                if "\n\n" in body["text"][match.end() :]:
                    continue
                if int(match[2]) < last.get(match[1], 0):
                    found.append(f"out of order: {match[0]} in {session}, as {body['text']!r}")
                last[match[1]] = int(match[2])
    for message, where in places.items():
        if len(where) > 1:
            texts = [one.get("text", "") for session in set(where) for one in saved[session]]
            found.append(f"saved twice: {message}, as {[one for one in texts if message in one]}")
    for session, message in acknowledged:
        if not places[message] or session not in (None, places[message][0]):
            found.append(f"acknowledged and lost: {message} of {session}")
    return found


def _trace_violations(product, saved):
    """The command that says `run-N` makes the file `traced-N`, and nothing else touches that."""
    if seccomp.obstacle():
        return []
    makers, journaled = {}, defaultdict(list)
    for body in (body for branch in saved.values() for body in branch):
        for block in body.get("blocks", ()):
            if block["type"] == "tool_call" and (run := re.search(r"run-(\d+)", str(block))):
                makers[f"traced-{run[1]}"] = block["id"]
        for step in body["changes"] if body["type"] == "file_changes" else ():
            journaled[step["path"]].append((body["call"], step["before"]["kind"]))
    found = [f"a spool is left: {one}" for one in product.home.glob("spools/*/*")]
    for file in product.folder.glob("traced-*"):
        maker, steps = makers.get(file.name), journaled[str(file)]
        if steps[:1] != [(maker, "absent")] or set(steps[1:]) - {(maker, "file")}:
            found.append(f"not journaled once, for its call: {file.name}, as {steps}")
    return found


def _call_violations(product, saved):
    ran = product.folder / "ran"
    runs = Counter(ran.read_text().split() if ran.exists() else [])
    bodies = [body for branch in saved.values() for body in branch]
    blocks = [block for body in bodies for block in body.get("blocks", ())]
    calls = [block for block in blocks if block["type"] == "tool_call"]
    recorded = set(re.findall(r"run-\d+", json.dumps(calls)))
    results = Counter(body["call"] for body in bodies if body["type"] == "tool_result")
    return [
        *(f"run {count} times: {token}" for token, count in runs.items() if count > 1),
        *(f"run but never saved: {token}" for token in runs.keys() - recorded),
        *(f"two results: {call}" for call, count in results.items() if count > 1),
    ]
