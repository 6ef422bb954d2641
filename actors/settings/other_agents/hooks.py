"""Hooks that were written for Claude Code: their settings, input and answers. No I/O."""

import json
import os
import re
import shlex
from contextlib import suppress
from typing import Any

from reprise.actors.settings.other_agents.tools import TOOLS
from reprise.actors.settings.plugins import Hook
from reprise.actors.settings.tool_table import TOOLS as OUR_TOOLS

# Their event, ours, and a value that its matcher must fit.
EVENTS = {
    "PreToolUse": ("tool.before", ""),
    "PostToolUse": ("tool.after", ""),
    "SessionStart": ("session.start", "startup"),
    "SessionEnd": ("session.end", "other"),
    "UserPromptSubmit": ("turn.start", ""),
    "Stop": ("turn.end", ""),
    "PreCompact": ("compact.before", "auto"),
    "PostCompact": ("compact.after", "auto"),
    "Notification": ("work.blocked", "permission_prompt"),
}
CANNOT_BLOCK = ("UserPromptSubmit", "Stop")
_TIMEOUT_S = 600
_THEIR_NAMES = {ours[0]: theirs for theirs, ours in reversed(TOOLS.items())}


def hook_table(event: str, matcher: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Not yet validated. Raises `ValueError` or `re.error` if it has no equivalent."""
    if event not in EVENTS:
        raise ValueError("there is no such event")
    if entry.get("type", "command") != "command" or "if" in entry:
        raise ValueError("it is not a plain command")
    ours, sample = EVENTS[event]
    command = entry.get("command")
    if "args" in entry:
        command = shlex.join([entry["command"], *entry["args"]])
        command = re.sub(r"\$\{CLAUDE_PROJECT_DIR\}", "'\"\\g<0>\"'", command)
    table = {"event": ours, "command": command, "dialect": "claude"}
    table["timeout_s"] = entry.get("timeout", _TIMEOUT_S)
    if matcher in ("", "*", ".*"):
        return table
    if ours.startswith("tool."):
        return table | {"tools": _tools(matcher, is_guard=ours == "tool.before")}
    if sample and not _fits(matcher, sample):
        raise ValueError("there is no such event")
    return table


def _fits(matcher: str, name: str) -> bool:
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return name in re.findall(r"[\w-]+", matcher)
    return re.search(matcher, name) is not None


def _tools(matcher: str, *, is_guard: bool) -> list[str]:
    tools = [
        ours[0] for name, ours in TOOLS.items() if _fits(matcher, name) and ours[0] in OUR_TOOLS
    ]
    if {"write_file", "edit_file"} & {*tools}:
        tools.append("apply_patch")
        if is_guard:
            tools.append("delete")
    for part in re.split(r"[|,]", matcher):
        if re.fullmatch(r"mcp__[\w*-]*", pattern := part.strip(" ^$").replace(".*", "*")):
            tools.append(pattern)
        elif "mcp__" in part:
            raise ValueError("its pattern for MCP tools is not understood")
    if not tools:
        raise ValueError("there is no such tool")
    return list(dict.fromkeys(tools))


def inputs(hook: Hook, given: dict[str, Any]) -> list[dict[str, Any]]:
    """What it is to be given in place of our input. A patch is an edit of each of its files."""
    event = next(theirs for theirs, (ours, _) in EVENTS.items() if ours == hook.event)
    common = given | {
        "hook_event_name": event,
        "session_id": given["session"],
        "cwd": given["folder"],
    }
    common |= {"transcript_path": "", "stop_hook_active": False}
    if "tool" not in given:
        return [common | {"source": "resume" if given.get("resumed") else "startup"}]
    tool, arguments = given["tool"], given["arguments"]
    if tool in ("apply_patch", "delete"):
        tool = (
            "write_file"
            if "edit_file" not in hook.tools and "write_file" in hook.tools
            else "edit_file"
        )
        arguments = dict.fromkeys(("content", "new_string"), arguments.get("patch", ""))
    if isinstance(workdir := arguments.get("workdir"), str):
        common["cwd"] = os.path.join(given["folder"], workdir)
    common |= {"tool_name": _THEIR_NAMES.get(tool, tool), "tool_use_id": given["call"]}
    if "output" in given:
        common["tool_response"] = {"stdout": given["output"], "success": given["status"] == "ok"}
    paths = [{"file_path": path} for path in given["paths"]] or [{}]
    return [common | {"tool_input": arguments | path} for path in paths]


def answer(hook: Hook, output: str) -> tuple[str | None, str]:
    """Of a hook that exited with 0: why it objects, if it does, and what the model is to read."""
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        said = json.loads(output)
        said |= said.get("hookSpecificOutput") or {}
        decisions = (said.get("permissionDecision"), said.get("decision"))
        if said.get("continue") is False or any(
            one in decisions for one in ("deny", "ask", "block")
        ):
            reasons = map(said.get, ("permissionDecisionReason", "reason", "stopReason"))
            return str(next(filter(None, reasons), "")), ""
        return None, str(said.get("additionalContext", ""))
    return None, "" if hook.event == "tool.after" else output
