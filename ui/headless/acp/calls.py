"""Tool calls as editors show them."""

import os
from collections.abc import Sequence

from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.safe_text import as_printed
from reprise.actors.transcripts.calls import summarise_call
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.headless.acp.diffs import hunks
from reprise.ui.headless.acp.jsonrpc import Json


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
