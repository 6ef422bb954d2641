"""The workspace tools, loaded by their names in the table of tools."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from reprise.actors.settings.tool_table import TOOLS
from reprise.actors.tools.base import Tool

WORKSPACE_TOOLS: tuple[Tool[Any], ...] = tuple(
    replace(import_module(f"reprise.actors.tools.{info.name}").TOOL, writes=info.edits_files)
    for info in TOOLS.values()
    if not info.in_feature
)
