"""A tool call, or a rule about calls, in one line."""

import re
from collections.abc import Sequence

from reprise.actors.protocol.actions import in_folder
from reprise.actors.protocol.content import ToolCall
from reprise.actors.protocol.entries import Todo
from reprise.actors.settings.rules import parse_rule
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import short_path

# Their results are shown as a count of lines.
COUNTED_TOOLS = ("read_file", "ls", "glob", "grep", "webfetch")
# Besides our own, these have the names that imported sessions bring from other agents.
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "notebook_path")
_TELLING_ARGUMENTS = (
    *("command", "cmd", "pattern", *_PATH_ARGUMENTS),
    *("url", "description", "id", "query", "input"),
)
_PATCH_ARGUMENTS = ("patch", "patchText", "input")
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
_PATCHED_FILE = re.compile(
    r"^(?:\*\*\* \w+ File: |\+\+\+ (?!/dev/null)(?:b/)?|--- (?:a/)?(?=.*\n\+\+\+ /dev/null))"
    r"([^\t\n]+)",
    re.MULTILINE,
)


def describe_call(call: ToolCall) -> str:
    return f"{one_line(call.name, 40)} {subject(call, limit=120)}".rstrip()


def verb_of(tool: str) -> str:
    if of_plugin := _PLUGIN_TOOL.fullmatch(tool):
        tool = f"{of_plugin[1]}/{of_plugin[2]}"
    return _VERBS.get(tool) or one_line(tool, 60)


def subject(call: ToolCall, folder: str | None = None, limit: int = 300) -> str:
    """What follows the verb in a call's heading. Given the `folder`, a path is shortened."""
    arguments = call.arguments
    for name in _PATCH_ARGUMENTS if "patch" in call.name else ():
        if files := _PATCHED_FILE.findall(str(arguments.get(name))):
            return one_line(", ".join(files), limit)
    for name in _TELLING_ARGUMENTS:
        if text := as_words(arguments.get(name)):
            if name in ("command", "cmd") and (workdir := as_words(arguments.get("workdir"))):
                where = short_path(workdir, folder) if folder else workdir
                text = in_folder(text, None if workdir in (".", folder) else where)
            is_path = name in _PATH_ARGUMENTS and folder is not None
            return one_line(short_path(text, folder or "") if is_path else text, limit)
    named = (f"{name}: {text}" for name, one in arguments.items() if (text := as_words(one)))
    return one_line(", ".join(named), limit)


def as_words(argument: object) -> str:
    """Nothing for one that is too nested to read in a line."""
    match argument:
        case [str(shell), "-c" | "-lc", str(script)] if shell.endswith("sh"):
            return script
        case list() if all(isinstance(one, str) for one in argument):
            return " ".join(argument)
        case bool():
            return str(argument).lower()
        case str() | int() | float():
            return str(argument)
    return ""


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
