"""Finding and reading the files that define types of subagent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import (
    Place,
    Unusable,
    markdown_files,
    name_among,
    reported,
)
from reprise.actors.protocol.plugins import AgentType
from reprise.actors.settings.other_agents.tools import TOOLS as CLAUDE_TOOLS
from reprise.actors.settings.tool_table import TOOLS
from reprise.actors.text.safe_text import one_line

MAX_DESCRIPTION_CHARS = 1024

_KNOWN = {name.lower(): ours for name, ours in CLAUDE_TOOLS.items()} | {
    name: (name,) for name in TOOLS if name not in ("glob", "grep")
}
_PLUGIN_TOOL = re.compile(r"(mcp|ext)__[\w*-]+")
_NOT_APPLIED = ("hooks", "mcpservers", "memory", "isolation")


@dataclass(frozen=True)
class AgentFile:
    agent: AgentType
    path: Path
    left_out: tuple[str, ...]  # its tools and fields that have no equivalent


def find(where: Sequence[Place], trusted: bool) -> tuple[dict[str, AgentFile], list[str]]:
    """The types by name, and what is wrong with the other files. The first of a name holds."""
    found: dict[str, AgentFile] = {}
    problems: list[str] = []
    for place in where:
        with reported(place.folder, problems):
            for path in markdown_files(place):
                with reported(path, problems):
                    one = _read(place, path, trusted or place.project is None)
                    found.setdefault(one.agent.name, one)
    return dict(sorted(found.items())), problems


def _read(place: Place, path: Path, trusted: bool) -> AgentFile:
    fields, body = front_matter.split(place.read(path))
    if not fields.get("description"):
        raise Unusable("its front matter has no description")
    listed = fields.get("tools") or fields.get("allowed-tools") or "*"
    granted = {name: _tools(name) for name in front_matter.items(listed)}
    denied = front_matter.items(fields.get("disallowedtools") or fields.get("disallowed-tools", ""))
    if skills := ", ".join(front_matter.items(fields.get("skills", ""))):
        body += f"\n\nBefore you begin, load these skills: {skills}."
        granted["Skill"] = ("skill",)
    turns = fields.get("maxturns", "")
    agent = AgentType(
        name=name_among(fields.get("name", ""), path.stem),
        description=one_line(fields["description"], MAX_DESCRIPTION_CHARS),
        instructions=body,
        read_only=fields.get("permissionmode") == "plan",
        tools=tuple(dict.fromkeys(tool for ours in granted.values() for tool in ours)),
        without=tuple(tool for name in denied for tool in _alike(name)),
        model=one_line(fields.get("model", ""), 200),
        may_choose_server=trusted,
        max_iterations=int(turns) if re.fullmatch(r"[1-9][0-9]{0,8}", turns) else None,
    )
    unknown = (name for name, ours in granted.items() if not ours)
    return AgentFile(agent, path, (*unknown, *filter(fields.get, _NOT_APPLIED)))


def _tools(name: str) -> tuple[str, ...]:
    """Patterns for the tools that a name grants. One that is unknown grants none, and nor does one
    with a limit that could not be kept, such as `Bash(git:*)`."""
    name = name.removesuffix("(*)")
    if name == "*" or _PLUGIN_TOOL.fullmatch(name):
        return (name, f"{name}__*") if name.count("__") == 1 else (name,)
    return _KNOWN.get(name.lower(), ())


def _alike(name: str) -> tuple[str, ...]:
    """Taking a tool away also takes those that could do its work."""
    tools = _tools(name.partition("(")[0])
    if {"write_file", "edit_file"} & {*tools}:
        return (*tools, "apply_patch", "delete")
    return tools
