"""Tool calls as editors show them, with a diff as pairs of old and new text."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.safe_text import as_printed
from reprise.actors.text.unified import diff_lines
from reprise.actors.transcripts.calls import summarise_call
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.headless.acp.jsonrpc import Json

_ABSENT = "/dev/null"
_NO_NEWLINE = "\\ No newline"


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def verbatim(text: str) -> Json:
    """Editors render text as Markdown, which output is not."""
    return {"type": "content", "content": text_block(fenced(text))}


def announced(call: ToolCall, folder: str) -> Json:
    kind = tool_info(call.name).kind
    fields: Json = {
        "toolCallId": call.id,
        "title": summarise_call(call, folder=folder, limit=120).title,
        "kind": kind,
        "status": "pending",
        "rawInput": call.arguments,
    }
    path, line = call.arguments.get("path"), call.arguments.get("offset")
    if kind != "other" and isinstance(path, str) and "\0" not in path:
        place: Json = {"path": os.path.normpath(os.path.join(folder, os.path.expanduser(path)))}
        if kind == "read" and type(line) is int and 0 < line < 1 << 32:
            place["line"] = line
        fields["locations"] = [place]
    return fields


def changes(diff: str | None, folder: str, paths: Sequence[str]) -> Json:
    """`content` and `locations`, or nothing if the diff changes no text."""
    if not (found := list(hunks(diff or "", folder, paths))):
        return {}
    return {
        "content": [
            {"type": "diff", "path": one.path, "oldText": one.old, "newText": one.new}
            for one in found
        ],
        "locations": [{"path": one.path, "line": one.line} for one in found],
    }


def finished(result: ToolResult, folder: str, paths: Sequence[str]) -> Json:
    return {
        "toolCallId": result.call,
        "status": "completed" if result.status == "ok" else "failed",
        "content": [verbatim(as_printed(result.text))] if result.text.strip() else [],
        **changes(result.diff, folder, paths),
    }


class Hunk(NamedTuple):
    path: str  # absolute
    old: str | None  # None: the file is new
    new: str
    line: int  # the first that changes, from 1


def hunks(diff: str, folder: str, paths: Sequence[str] = ()) -> Iterator[Hunk]:
    """A diff's names have lost their leading slash; `paths` tells which ones had one."""
    old_name = new_name = ""
    lines: list[str] = []
    found: list[tuple[str, str, str, list[str]]] = []  # each hunk's names, header and lines
    for kind, number, line in diff_lines(diff):
        if kind == "file":
            old_name, new_name = new_name, line[4:]
        elif kind == "hunk" and line.startswith("@@"):
            found.append((old_name, new_name, line, lines := []))
        elif number and line:
            lines.append(line + "\n")
        elif lines and line.startswith(_NO_NEWLINE):
            lines[-1] = lines[-1].removesuffix("\n")
    for old_name, new_name, header, lines in (one for one in found if one[3]):
        old, new = ("".join(one[1:] for one in lines if one[0] != sign) for sign in "+-")
        lead = next((n for n, one in enumerate(lines) if one[0] != " "), 0)
        start = int(header.split()[2].partition(",")[0])
        name = (old_name if new_name == _ABSENT else new_name)[2:]
        inside = os.path.join(folder, name)
        path = f"/{name}" if f"/{name}" in paths and inside not in paths else inside
        yield Hunk(path, None if old_name == _ABSENT else old, new, max(1, start + lead))
