"""A tool call, or a rule about calls, in one line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reprise.actors.protocol.actions import in_folder
from reprise.actors.protocol.content import ToolCall, ToolResult
from reprise.actors.protocol.entries import Todo
from reprise.actors.settings.rules import parse_rule
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.figures import counted, duration, short_path
from reprise.actors.text.safe_text import one_line
from reprise.actors.text.unified import count_changes

# Besides our own, these have the names that imported sessions bring from other agents.
_PATH_ARGUMENTS = ("path", "file_path", "filePath", "notebook_path")
_TELLING_ARGUMENTS = (
    *("command", "cmd", "pattern", *_PATH_ARGUMENTS),
    *("url", "description", "id", "query", "input"),
)
_PATCH_ARGUMENTS = ("patch", "patchText", "input")
_RULE_WORDS = {
    "execute": "“{} …”",
    "edit": "edits of {}",
    "read": "reads of {}",
    "webfetch": "fetches from {}",
    "network": "connections to {}",
    "mcp": "calls of {}",
    "extension": "calls of {}",
}
_PATCHED_FILE = re.compile(
    r"^(?:\*\*\* \w+ File: |\+\+\+ (?!/dev/null)(?:b/)?|--- (?:a/)?(?=.*\n\+\+\+ /dev/null))"
    r"([^\t\n]+)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class CallSummary:
    """A call as every front end and export heads it. Each text is one line, without controls."""

    label: str  # such as "Read"
    subject: str  # what it acts on, such as a path or a command
    status: str = ""  # in words, if it ended otherwise than well
    changes: tuple[int, int] | None = None  # the lines that its diff adds and removes
    notes: tuple[str, ...] = ()  # such as "12 lines" and "3s"

    @property
    def title(self) -> str:
        return f"{self.label} {self.subject}".rstrip()


def summarise_call(
    call: ToolCall, result: ToolResult | None = None, folder: str | None = None, limit: int = 300
) -> CallSummary:
    """Given the `folder`, a path is shortened. `limit` is the subject's length."""
    summary = CallSummary(verb_of(call.name), subject(call, folder, limit))
    if result is None:
        return summary
    status, changes, notes = "", None, []
    if result.status != "ok":
        status = result.status.replace("_", " ")
    elif result.job:
        notes.append(f"in the background as {one_line(result.job, 20)}")
    elif result.diff:
        changes = count_changes(result.diff)
    elif result.media:
        notes.append(one_line(result.media[0].mime, 60))
    elif tool_info(call.name).display == "count":
        notes.append(counted(result.text.rstrip("\n").count("\n") + bool(result.text), "line"))
    if result.seconds >= 1:
        notes.append(duration(result.seconds))
    return replace(summary, status=status, changes=changes, notes=tuple(notes))


def describe_call(call: ToolCall) -> str:
    """For a model, which knows a tool by its name and not by its label."""
    return f"{one_line(call.name, 40)} {subject(call, limit=120)}".rstrip()


def verb_of(tool: str) -> str:
    return one_line(tool_info(tool).label, 60)


def subject(call: ToolCall, folder: str | None = None, limit: int = 300) -> str:
    """The argument that says most about a call, or else all of its arguments."""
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
    """An argument as text. It is empty for one that is too nested to read in a line."""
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
