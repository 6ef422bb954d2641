"""A tool call, or a rule about calls, in one line."""

import json
import re
from collections.abc import Sequence

from reprise.actors.protocol.content import ToolCall
from reprise.actors.protocol.entries import Todo
from reprise.actors.settings.rules import parse_rule
from reprise.actors.text.cleaning import one_line

# Their results are shown as a count of lines.
COUNTED_TOOLS = ("read_file", "ls", "glob", "grep", "webfetch")
_TELLING_ARGUMENTS = ("command", "pattern", "path", "url", "description", "id", "query")
_VERBS = {
    "read_file": "Read",
    "write_file": "Write",
    "edit_file": "Edit",
    "apply_patch": "Patch",
    "delete": "Delete",
    "ls": "List",
    "glob": "Glob",
    "grep": "Grep",
    "execute": "Run",
    "webfetch": "Fetch",
    "task": "Task",
    "question": "Ask",
    "skill": "Skill",
    "write_todos": "Plan",
    "list_jobs": "List jobs",
    "stop_job": "Stop job",
    "wait_jobs": "Wait for jobs",
    "send_to_job": "Tell job",
    "session_recall": "Recall",
    "remember": "Remember",
}
_RULE_WORDS = {
    "execute": "“{} …”",
    "edit": "edits of {}",
    "read": "reads of {}",
    "webfetch": "fetches from {}",
    "mcp": "calls of {}",
    "extension": "calls of {}",
}
_PLUGIN_TOOL = re.compile(r"(?:mcp|ext)__(.+?)__(.+)")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/)?)(.+)$", re.MULTILINE)


def subject_of(call: ToolCall, limit: int = 120) -> str:
    """The argument that says most about a call."""
    name = next((name for name in _TELLING_ARGUMENTS if name in call.arguments), None)
    if name is not None:
        return one_line(str(call.arguments[name]), limit)
    return one_line(json.dumps(call.arguments, ensure_ascii=False), limit) if call.arguments else ""


def describe_call(call: ToolCall) -> str:
    return f"{one_line(call.name, 40)} {subject_of(call)}".rstrip()


def verb_of(tool: str) -> str:
    if of_plugin := _PLUGIN_TOOL.fullmatch(tool):
        tool = f"{of_plugin[1]}/{of_plugin[2]}"
    return _VERBS.get(tool) or one_line(tool, 60)


def subject(call: ToolCall) -> str:
    """What follows the verb in a call's heading."""
    if call.name == "apply_patch":
        return one_line(", ".join(_PATCHED_FILE.findall(str(call.arguments.get("patch")))), 300)
    return "" if call.name in ("question", "write_todos") else subject_of(call, 300)


def in_words(rule: str) -> str:
    """What a rule allows, to follow the word "Allow"."""
    try:
        parsed = parse_rule(rule)
    except ValueError:
        return rule
    if parsed.target is None:
        return "edits in this folder" if parsed.name == "edit" else rule
    return _RULE_WORDS[parsed.name].format(parsed.target) if parsed.name in _RULE_WORDS else rule


def todo_tally(todos: Sequence[Todo]) -> str:
    return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done"
