"""The spelling of permission rules: `execute(npm test)`, `edit(src/**)`, `webfetch`."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from reprise.actors.settings.tool_table import TOOLS
from reprise.actors.text.globs import Glob

READING = ("read", *(tool.name for tool in TOOLS.values() if tool.reads_files))
WRITING = ("edit", *(tool.name for tool in TOOLS.values() if tool.edits_files))
_NAMES: tuple[str, ...]
_NAMES = ("execute", "webfetch", "network", "mcp", "extension", "session_recall", "secret")
_NAMES += ("web_search", "send_to_job", *WRITING, *READING)
_SHAPE = re.compile(r"(\w+)\s*(?:\((.*)\))?", re.DOTALL)
_HOST = re.compile(r"(?:(?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::\d+)?", re.IGNORECASE)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")


@dataclass(frozen=True)
class Rule:
    name: str  # a tool, or one of the kinds `read` and `edit`
    target: str | None = None  # a command prefix, a host, a path glob or "plugin/tool"


def parse_rule(text: str) -> Rule:
    """Raises `ValueError` with what is wrong, and how to write it."""
    match = _SHAPE.fullmatch(text.strip())
    if match is None or match[1] not in _NAMES:
        raise ValueError(
            f"{text!r} is not a rule; write one such as execute(npm test), edit(src/**) or "
            f"webfetch(example.com), beginning with one of {', '.join(_NAMES)}"
        )
    name, target = match[1], match[2] and match[2].strip()
    if name == "secret" and not target:
        raise ValueError(f"{text!r} must name a file or a variable, as in secret(.env)")
    if target == "":
        raise ValueError(f"{text!r} has nothing in its brackets; {name} alone covers every call")
    if target is not None and (problem := _problem(name, target)):
        raise ValueError(f"{text!r} {problem}")
    return Rule(name, target)


def parse_denial(text: str) -> Rule:
    """A rule that denies may also name any tool, one skill or one type of subagent, and have `*` in
    a command or a host. Raises `ValueError`."""
    match = _SHAPE.fullmatch(text.strip())
    name, target = (match[1], match[2] and match[2].strip()) if match else ("", None)
    if name == "secret":
        raise ValueError(f"{text!r} cannot be denied; write read(FILE)")
    if target and "\0" not in target:
        is_host = name in ("webfetch", "network") and _HOST.fullmatch(target.replace("*", "x"))
        if is_host or name in ("execute", "task", "skill"):
            return Rule(name, target)
    return Rule(name) if name in TOOLS and target is None else parse_rule(text)


def check_denial(text: str) -> str:
    """A validator for settings: returns `text`, or raises `ValueError`."""
    parse_denial(text)
    return text


def granted_secrets(rules: Iterable[str]) -> list[str]:
    """The hidden files and variables that these rules let confined commands have."""
    shapes = (_SHAPE.fullmatch(text.strip()) for text in rules)
    return [one[2].strip() for one in shapes if one and one[1] == "secret" and one[2]]


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a tool's name fits one of the patterns, in which only `*` is special."""
    return any(fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", one)) for one in patterns)


def check_rule(text: str) -> str:
    """A validator for settings: returns `text`, or raises `ValueError`."""
    parse_rule(text)
    return text


def _problem(name: str, target: str) -> str | None:
    if "\0" in target:
        return "holds a NUL character"
    if name in ("session_recall", "web_search"):
        return "takes nothing in brackets"
    if name in ("webfetch", "network") and not _HOST.fullmatch(target):
        return f"must name a host alone, as in {name}(example.com)"
    if name in (*READING, *WRITING):
        try:
            Glob(target)
        except ValueError as error:
            return f"has a pattern that cannot be used: {error}"
    if name == "execute":
        try:
            shlex.split(target)
        except ValueError:
            return "has a quote that is not closed"
        unquoted = _QUOTED.sub("", target.removesuffix(" $"))
        if "*" in unquoted:
            return "needs no *: it allows every command that begins with its words"
        if re.search(r"[;&|<>()$`\n]", unquoted):
            return "must be the first words of one command; give each command its own rule"
    return None
