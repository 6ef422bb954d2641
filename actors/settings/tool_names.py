"""Checking the tool names that a setting or a model gives, and suggesting the one that is meant."""

import difflib
import re

from reprise.actors.settings.rules import is_named
from reprise.actors.settings.tool_table import TOOLS

BUILT_IN = tuple(TOOLS)
_PLUGIN_PREFIXES = ("mcp__", "ext__")


def meant_by(name: str) -> tuple[str, ...]:
    """The built-in tools that another agent's name, or a misspelt one, probably stands for."""
    plain = name.lower().replace("_", "")
    aliased = tuple(tool.name for tool in TOOLS.values() if plain in tool.aliases.split())
    return aliased or tuple(difflib.get_close_matches(name.lower()[:100], BUILT_IN, n=1))


def check_filter(pattern: str) -> str:
    """A validator for settings: returns `pattern`, or raises `ValueError` if no tool can fit it.

    Another agent's name is refused, and not translated. A guard that was written for that agent
    reads other fields of its input, so it would run and let every call through.
    """
    if any(is_named(name, [pattern]) for name in BUILT_IN) or _may_fit_a_plugin(pattern):
        return pattern
    meant = dict.fromkeys(name for part in re.findall(r"\w+", pattern) for name in meant_by(part))
    names = ", ".join(f'"{name}"' for name in meant)
    advice = f"write {names}" if meant else f"the built-in tools are {', '.join(BUILT_IN)}"
    if pattern.startswith(_PLUGIN_PREFIXES) or pattern == ".*":
        advice = 'only * is special, as in "mcp__SERVER__*"'
    raise ValueError(f"{pattern!r} fits no tool, so the hook would never run for it; {advice}")


def _may_fit_a_plugin(pattern: str) -> bool:
    start, star, _ = pattern.partition("*")
    if not re.fullmatch(r"[A-Za-z0-9_*-]+", pattern):
        return False
    if not star:
        return re.fullmatch(r"(mcp|ext)__.+__.+", pattern) is not None
    return any(one.startswith(start) or start.startswith(one) for one in _PLUGIN_PREFIXES)
