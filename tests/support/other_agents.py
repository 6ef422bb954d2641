"""One conversation, written down as each of the other agents would.

A conversation is a list of `Turn`s. The writers are generators, so that one can be of any size.
"""

import itertools
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

BEGAN = 1_700_000_000


class Use(NamedTuple):
    name: str
    arguments: dict
    output: str | None  # None: the agent died first


class Turn(NamedTuple):
    prompt: str
    steps: tuple = ()  # each a tuple of `Use`s that were made together
    answer: str = "done"
    summary: str = ""  # a compaction follows it
    abandoned: bool = False  # the user went back to before it


def branch_of(turns):
    """What `importer.said` should give for the branch that the conversation ends on."""
    said = []
    for turn in (turn for turn in turns if not turn.abandoned):
        said.append(("user", turn.prompt))
        for uses in turn.steps:
            said += [("call", use.name, use.arguments) for use in uses]
            said += [("result", use.name, use.output) for use in uses if use.output is not None]
        said.append(("assistant", turn.answer))
        said += [("compaction", turn.summary)] if turn.summary else []
    return said


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(one, ensure_ascii=False) + "\n" for one in records)
    return path


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")


def claude(turns, session="s1", folder="/gone", began=BEGAN):
    numbers, tip = itertools.count(), None

    def record(kind, parent, content=None, id=None, **more):
        nonlocal tip
        tip = f"{session}-{(number := next(numbers))}"
        message = {"role": kind, "content": content}
        if kind == "assistant":
            usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 2}
            message |= {"id": id, "model": "their-model", "usage": usage}
        facts = {"sessionId": session, "cwd": folder, "timestamp": iso(began + number)}
        said = {} if content is None else {"message": message}
        return {"parentUuid": parent, "type": kind, "uuid": tip, **facts, **said, **more}

    for turn in turns:
        before = tip
        yield record("user", tip, turn.prompt)
        for uses in turn.steps:
            id, holders = f"msg-{tip}", []
            for use in uses:
                block = {"type": "tool_use", "id": f"{tip}t", "name": use.name}
                yield record("assistant", tip, [block | {"input": use.arguments}], id)
                holders.append((tip, block["id"], use.output))
            for holder, call, output in holders:
                if output is not None:
                    yield record("progress", holder)
                    block = {"type": "tool_result", "tool_use_id": call, "content": output}
                    yield record("user", holder, [block])
        yield record("assistant", tip, [{"type": "text", "text": turn.answer}], f"msg-{tip}")
        if turn.summary:
            yield record("system", None, subtype="compact_boundary", logicalParentUuid=tip)
            yield record("user", tip, turn.summary, isCompactSummary=True)
        tip = before if turn.abandoned else tip


def pi(turns, session="s1", folder="/gone", began=BEGAN):
    numbers, tip = itertools.count(), None

    def entry(kind="message", **fields):
        nonlocal tip
        parent, tip = tip, f"{(number := next(numbers)):08x}"
        place = {"type": kind, "id": tip, "parentId": parent, "timestamp": iso(began + number)}
        return place | ({"message": fields} if kind == "message" else fields)

    def answer(*content):
        usage = {"input": 7, "cacheRead": 3, "output": 2, "cost": {"total": 0.25}}
        return entry(role="assistant", content=content, model="their-model", usage=usage)

    yield {"type": "session", "version": 3, "id": session, "timestamp": iso(began), "cwd": folder}
    for turn in turns:
        before = tip
        yield entry(role="user", content=[{"type": "text", "text": turn.prompt}])
        for uses in turn.steps:  # a local server numbers the calls of each answer afresh
            calls = [
                {
                    "type": "toolCall",
                    "id": f"call|{at}",
                    "name": use.name,
                    "arguments": use.arguments,
                }
                for at, use in enumerate(uses)
            ]
            yield answer(*calls)
            for call, use in zip(calls, uses, strict=True):
                if use.output is not None:
                    names = {"toolCallId": call["id"], "toolName": use.name}
                    yield entry(role="toolResult", content=use.output, **names)
        yield answer({"type": "text", "text": turn.answer})
        if turn.summary:
            yield entry("compaction", summary=turn.summary)
        tip = before if turn.abandoned else tip


def codex(turns, session="s1", folder="/gone", began=BEGAN, first=0, **meta):
    numbers, requests = itertools.count(first), itertools.count(1)

    def line(kind, **payload):
        number = next(numbers)
        place = {"timestamp": iso(began + number), "ordinal": number}
        return place | {"type": kind, "payload": payload}

    def message(role, text):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        return line("response_item", type="message", role=role, content=content)

    def receipt():
        last = {"input_tokens": 10, "cached_input_tokens": 3, "output_tokens": 2}
        info = {"last_token_usage": last, "total_token_usage": {"total": next(requests)}}
        return line("event_msg", type="token_count", info=info)

    yield line("session_meta", id=session, cwd=folder, **meta)
    yield message("developer", "Rules of the house")
    yield message("user", "<environment_context>\n<shell>sh</shell>\n</environment_context>")
    for turn in turns:
        yield line("turn_context", model="their-model")
        yield message("user", turn.prompt)
        yield line("event_msg", type="user_message", message=turn.prompt)
        for uses in turn.steps:
            ids = [f"call_{next(requests)}" for _ in uses]
            for id, use in zip(ids, uses, strict=True):
                call = {"name": use.name, "arguments": json.dumps(use.arguments), "call_id": id}
                yield line("response_item", type="function_call", **call)
            for id, use in zip(ids, uses, strict=True):
                if use.output is not None:
                    result = {"call_id": id, "output": use.output}
                    yield line("response_item", type="function_call_output", **result)
            yield receipt()
        yield line("event_msg", type="agent_message", message=turn.answer)
        yield message("assistant", turn.answer)
        yield receipt()
        if turn.summary:
            yield line("compacted", message=turn.summary, replacement_history=[])
        if turn.abandoned:
            yield line("event_msg", type="thread_rolled_back", num_turns=1)


def opencode(turns, session="s1", folder="/gone", began=BEGAN):
    """An export. It deletes what the user went back from."""
    messages = []

    def message(role, *parts, **more):
        info = {"id": f"msg_{session}_{len(messages):07}", "role": role, **more}
        info["time"] = {"created": (began + len(messages)) * 1000}
        if role == "assistant":
            tokens = {"input": 7, "output": 1, "reasoning": 1, "cache": {"read": 3, "write": 0}}
            info |= {"modelID": "their-model", "tokens": tokens, "cost": 0.25}
        messages.append({"info": info, "parts": list(parts)})

    def tool(use):
        state = {"status": "running" if use.output is None else "completed"}
        state |= {"input": use.arguments, "output": use.output}
        return {"type": "tool", "tool": use.name, "callID": "same", "state": state}

    for turn in (turn for turn in turns if not turn.abandoned):
        message("user", {"type": "text", "text": turn.prompt})
        for uses in turn.steps:
            message("assistant", {"type": "step-start"}, *map(tool, uses))
        message("assistant", {"type": "text", "text": turn.answer})
        if turn.summary:
            message("user", {"type": "compaction", "auto": True})
            message("assistant", {"type": "text", "text": turn.summary}, summary=True)
    info = {"id": f"ses_{session}", "directory": folder, "time": {"created": began * 1000}}
    return {"info": info | {"title": "New session - 2023-11-14"}, "messages": messages}


_OPENCODE_TABLES = """
PRAGMA journal_mode = wal;
CREATE TABLE IF NOT EXISTS session
    (id PRIMARY KEY, parent_id, directory, title, revert, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, time_updated, data);
CREATE INDEX IF NOT EXISTS of_session ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS of_message ON part (message_id, id);
CREATE INDEX IF NOT EXISTS parts_of_session ON part (session_id);
CREATE INDEX IF NOT EXISTS of_parent ON session (parent_id);
"""


def opencode_database(path, exports):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.executescript(_OPENCODE_TABLES)
        for export in exports:
            info, at = export["info"], export["info"]["time"]["created"]
            facts = (info.get("parentID"), info["directory"], info["title"])
            revert = json.dumps(info["revert"]) if "revert" in info else None
            values = (info["id"], *facts, revert, at, at)
            sql.execute("REPLACE INTO session VALUES (?, ?, ?, ?, ?, ?, ?)", values)
            for message in export["messages"]:
                data = dict(message["info"])
                id, at = data.pop("id"), data["time"]["created"]
                values = (id, info["id"], at, at, json.dumps(data))
                sql.execute("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", values)
                for number, part in enumerate(message["parts"]):
                    values = (f"{id}_{number:03}", id, info["id"], at, json.dumps(part))
                    sql.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", values)
    return path


TOOLS = ("claude", "codex", "pi", "opencode")
_LOGS = {
    "claude": (claude, ".claude/projects/-gone"),
    "codex": (codex, ".codex/sessions/2023/11/14"),
    "pi": (pi, ".pi/agent/sessions/--gone--"),
}


def as_file(tool, path, turns, **facts):
    if tool == "opencode":
        text = json.dumps(opencode(turns, **facts), indent=2, ensure_ascii=False)
        path.write_bytes(text.encode())
        return path
    return write_lines(path, _LOGS[tool][0](turns, **facts))


def in_home(tool, user, turns, session="s1", **facts):
    """Where the agent itself would keep it."""
    if tool == "opencode":
        path = user / ".local/share/opencode/opencode.db"
        return opencode_database(path, [opencode(turns, session, **facts)])
    return as_file(
        tool, user / _LOGS[tool][1] / f"{session}.jsonl", turns, session=session, **facts
    )
