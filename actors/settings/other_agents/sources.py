"""What one settings file of another agent's holds, in our terms."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import files
from reprise.actors.settings.other_agents import broken_json, hooks, rules
from reprise.actors.settings.other_agents.folders import SettingsFile
from reprise.actors.settings.other_agents.servers import server_table
from reprise.actors.settings.paths import project_of
from reprise.actors.settings.plugins import Hook, McpServer
from reprise.actors.settings.rules import check_denial
from reprise.actors.text.safe_text import clean_json, one_line, visible

_MAX_BYTES = 64 << 20  # ~/.claude.json also holds its history
_READ_KEYS = {"$schema", "permissions", "hooks", "mcpServers", "disableAllHooks"}
_READ_KEYS |= {"disabledMcpjsonServers", "enabledMcpjsonServers", "enableAllProjectMcpServers"}


@dataclass
class Source:
    """Only valid entries. One that is broken is named in `problems`, and costs only itself."""

    file: SettingsFile
    deny: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)  # as deny rules; no rule may allow their calls
    allow: list[str] = field(default_factory=list)
    hooks: list[dict[str, Any]] = field(default_factory=list)
    mcp_servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    disabled_servers: list[str] = field(default_factory=list)  # of .mcp.json
    left_out: list[str] = field(default_factory=list)  # what has no equivalent
    problems: list[str] = field(default_factory=list)  # what the start must name
    loses_denials: bool = False  # it may have deny rules that cannot be read
    loses_guards: bool = False  # it may have hooks that block calls, and that cannot be read

    @property
    def offers(self) -> dict[str, Any]:
        """The settings in it that run or permit something."""
        found = {"allow": self.allow, "hooks": self.hooks, "mcp_servers": self.mcp_servers}
        return {key: value for key, value in found.items() if value}


def read_all(found: list[SettingsFile], root: Path) -> list[Source]:
    """Each file's `ask` rules and disabled servers hold for all of them."""
    sources = [_read(file, root) for file in found]
    asked = [rule for source in sources for rule in source.ask]
    for source in sources:
        for rule in [one for one in source.allow if any(rules.overlap(one, it) for it in asked)]:
            source.allow.remove(rule)
            source.left_out.append(f"allow {rule}, since a rule that asks narrows it")
        for name in (name for one in sources for name in one.disabled_servers):
            if source.file.in_place:
                source.mcp_servers.pop(name, None)
    return sources


def _read(file: SettingsFile, root: Path) -> Source:
    source, path, text = Source(file), file.path, None
    broken = Source(file)
    with _reported(broken.problems, f"{path}: it was not loaded"):
        text = files.read_text(path, _MAX_BYTES if path.name == ".claude.json" else files.MAX_BYTES)
        if path.suffix == ".rules":
            _take_codex_rules(source, text)
        elif path.suffix == ".toml":
            _take_servers(source, files.read(path)[0].get("mcp_servers", {}))
        else:
            _take_json(source, clean_json(json.loads(text.strip() or "{}")), root)
        return source
    if text is None:  # a folder or a device holds nothing that could be lost
        broken.loses_denials = file.may_deny and os.path.isfile(path)
        broken.loses_guards = path.name == "hooks.json" and os.path.isfile(path)
    else:
        _take_restrictions(broken, text, root)
    return broken


def _take_restrictions(source: Source, text: str, root: Path) -> None:
    """Of a broken file, only what forbids something counts."""
    source.loses_guards = source.file.path.suffix == ".json" and "PreToolUse" in text
    if source.file.may_deny:
        deny, is_whole = broken_json.strings_under("deny", text)
        ask, _ = broken_json.strings_under("ask", text)
        source.loses_denials = not is_whole
        if deny and is_whole:
            source.problems[0] += "; its deny rules still hold"
        _take_claude_rules(source, clean_json({"deny": deny, "ask": ask}), root)


def _take_json(source: Source, values: Any, root: Path) -> None:
    path = source.file.path
    if path.name == ".claude.json":
        here = values.get("projects", {}).get(str(project_of(root)), {})
        _take_servers(source, values.get("mcpServers", {}) | here.get("mcpServers", {}))
    elif source.file.in_place:
        _take_servers(source, values.get("mcpServers", values))
    else:
        _take_claude_rules(source, values.get("permissions") or {}, root)
        with _reported(source.problems, f"{path}: its servers were not loaded"):
            source.disabled_servers = [*map(str, values.get("disabledMcpjsonServers", ()))]
            _take_servers(source, values.get("mcpServers", {}))
        _take_hooks(source, {} if values.get("disableAllHooks") else values.get("hooks") or {})
        source.left_out += (f"the setting {key}" for key in sorted(values.keys() - _READ_KEYS))


def _take_claude_rules(source: Source, permissions: Any, root: Path) -> None:
    for kind, given in permissions.items():
        if kind not in ("deny", "ask", "allow"):
            source.left_out.append(f"the setting permissions.{kind}")
            continue
        base = (
            source.file.path.parent if source.file.is_users else root if kind == "allow" else None
        )
        listed = given if isinstance(given, list) else [] if given is None else [given]
        if kind == "deny" and any(isinstance(one, dict | list) for one in listed):
            raise ValueError("permissions.deny must be a list of strings")
        for text in map(str, listed):
            ours = rules.from_claude(text, base, denies=kind != "allow")
            getattr(source, kind).extend(ours)
            if kind == "deny" and not ours:
                source.problems.append(_not_understood(source, f"the deny rule {text}"))
            elif kind == "ask" or not ours:
                source.left_out.append(f"{kind} {text}")


def _take_codex_rules(source: Source, text: str) -> None:
    kinds = {"forbidden": source.deny, "prompt": source.ask, "allow": source.allow}
    for decision, rule in rules.from_codex(text):
        if decision in kinds:
            kinds[decision].append(rule)
        else:
            source.loses_denials |= decision == rules.LOST
            source.problems.append(_not_understood(source, rule))
    source.left_out += (f"ask {rule}" for rule in source.ask)


def _not_understood(source: Source, what: str) -> str:
    return visible(
        f"{source.file.path}: {one_line(what, 200)} is not understood, and does not hold"
    )


def _take_hooks(source: Source, events: Any) -> None:
    for event, groups in events.items():
        with _reported(source.problems, f"{source.file.path}: its {event} hooks were not loaded"):
            entries = [(group, entry) for group in groups or () for entry in group["hooks"]]
            for group, entry in entries:
                _take_hook(source, event, group.get("matcher") or "", entry)
            continue
        source.loses_guards |= event == "PreToolUse"


def _take_hook(source: Source, event: str, matcher: str, entry: Any) -> None:
    with _reported(source.left_out, f"a {event} hook, {one_line(str(entry), 100)}"):
        table = hooks.hook_table(event, matcher, entry)
        Hook.model_validate(table)
        source.hooks.append(table)
        if event in hooks.CANNOT_BLOCK:
            source.left_out.append(f"blocking by a {event} hook, which runs but only warns")


def _take_servers(source: Source, entries: Any) -> None:
    notes = source.problems if source.file.in_place else source.left_out
    start = f"{source.file.path}: " if source.file.in_place else ""
    for name, entry in entries.items():
        with _reported(notes, f"{start}the MCP server {one_line(name, 80)} is left out"):
            if not name.strip():
                raise ValueError("it has no name")
            table, unknown = server_table(entry)
            McpServer.model_validate(table)
            source.deny += [
                check_denial(f"mcp({name}/{one})") for one in entry.get("disabled_tools", ())
            ]
            source.mcp_servers[name] = table
            if unknown:
                notes.append(
                    visible(f"{start}ignoring {', '.join(unknown)} of the MCP server {name}")
                )


@contextmanager
def _reported(notes: list[str], what: str) -> Iterator[None]:
    """These files follow no schema of ours, so any value in them may be of another type."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        why = " ".join((*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")))
    except Refused as refusal:
        why = refusal.text
    except (ValueError, SyntaxError, re.error) as error:
        why = str(error)
    except (AttributeError, TypeError, KeyError, RecursionError, MemoryError):
        why = "it does not have the usual shape"
    else:
        return
    notes.append(visible(f"{what}: {why}"))
