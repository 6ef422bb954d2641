"""How plugins' tools are offered: whole if they are few, and otherwise by name.

With many, `find_tools` returns the descriptions as a result and `use_tool` makes the call. The list
of tools in a request therefore never changes, so it stays cached, and there is nothing to save.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import Field

from reprise.actors.conversation.feature import simple_tool
from reprise.actors.protocol.content import ToolCall
from reprise.actors.tools.base import Arguments, CallContext, Tool, ToolError, ToolOutput

_MOST_SENT = 40
_MOST_SENT_CHARS = 48_000
_NAMES_CHARS = 7000
_MOST_FOUND = 5

_FIND = (
    "Load tools that the system prompt only names. It returns the description and the arguments' "
    "schema of each. Give their names, or words that say what you need."
)
_USE = "Call a tool whose schema find_tools has shown you."
_USE_PARAMETERS = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "Its whole name"},
        "arguments": {"type": "object", "additionalProperties": True},
    },
    "required": ["name", "arguments"],
}


class FindArguments(Arguments):
    query: str = Field(max_length=2000)


class UseArguments(Arguments):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class PluginTool(Tool[Any]):
    """A tool of an MCP server or an extension. Its name has the form `kind__plugin__tool`."""

    advice: str = ""  # what its server says about using all of its tools


@dataclass(frozen=True)
class _UseTool(Tool[UseArguments]):
    """Its calls are saved as the calls that they stand for, which is all that rules, hooks and
    front ends see. They go back to the model as it wrote them."""

    tools: Mapping[str, PluginTool] = field(default_factory=dict)

    def normalised(self, call: ToolCall) -> ToolCall:
        call = super().normalised(call)
        try:
            given = self.parse(call.arguments)
            (tool,) = _named(given.name, self.tools)
        except (ToolError, ValueError):
            return call
        real = tool.normalised(call.model_copy(update={"arguments": given.arguments}))
        written = {"sent_name": call.name, "sent": call.sent or call.arguments}
        return real.model_copy(update={"name": tool.name, **written})


def deferred(tools: Iterable[Tool[Any]]) -> dict[str, PluginTool]:
    """The plugins' tools by name, if they are too many or too long to send."""
    added = {tool.name: tool for tool in tools if isinstance(tool, PluginTool)}
    sizes = (len(_text(tool)) for tool in added.values())
    return added if len(added) > _MOST_SENT or sum(sizes) > _MOST_SENT_CHARS else {}


def tools_for(tools: Mapping[str, PluginTool]) -> list[Tool[Any]]:
    return [
        simple_tool("find_tools", _FIND, FindArguments, partial(_find, tools), parallel=True),
        _UseTool("use_tool", _USE, UseArguments, _unknown, parameters=_USE_PARAMETERS, tools=tools),
    ]


def advice(tools: Iterable[Tool[Any]]) -> str:
    texts = (tool.advice for tool in tools if isinstance(tool, PluginTool) and tool.advice)
    return "\n\n".join(dict.fromkeys(texts))


def names(tools: Mapping[str, PluginTool]) -> str:
    """For the system prompt. Plugins take turns at the room, so that none crowds another out."""
    groups: dict[str, list[str]] = {}
    for name in tools:
        kind, plugin, own = name.split("__", 2)
        groups.setdefault(f"{kind}__{plugin}__", []).append(own)
    most = max(map(len, groups.values()))
    while most and sum(len(" ".join(own[:most])) for own in groups.values()) > _NAMES_CHARS:
        most = most * 9 // 10
    lines = (
        f"{prefix}: {' '.join(own[:most])}"
        + (f" and {len(own) - most} more" if len(own) > most else "")
        for prefix, own in groups.items()
    )
    return (
        "# More tools\nLoad these with find_tools, and then call them with use_tool. A whole name "
        "begins with its line's prefix.\n" + "\n".join(lines)
    )


async def _unknown(given: UseArguments, _: CallContext) -> Any:
    """Only a call that names no one tool gets here."""
    raise ToolError(f"{given.name!r} is not the whole name of a tool that find_tools loads.")


async def _find(
    tools: Mapping[str, PluginTool], given: FindArguments, context: CallContext
) -> ToolOutput:
    asked = [_named(word, tools) for word in re.findall(r"[\w-]+", given.query)]
    named = list({tool.name: tool for matches in asked for tool in matches}.values())
    others = [] if all(asked) else [one for one in _ranked(given.query, tools) if one not in named]
    found = [*named, *others[:_MOST_FOUND]]
    if not found:
        return ToolOutput("No tool fits. Try other words, or a name from the system prompt.")
    parts = [*map(_text, found), advice(found)]
    if more := others[_MOST_FOUND : 6 * _MOST_FOUND]:
        parts.append(f"These may also fit: {' '.join(tool.name for tool in more)}")
    return ToolOutput("\n\n".join(filter(None, parts)))


def _named(name: str, tools: Mapping[str, PluginTool]) -> list[PluginTool]:
    """The tool with this whole name, or those that have it after their prefix."""
    if name in tools:
        return [tools[name]]
    return [tool for whole, tool in tools.items() if whole.split("__", 2)[2] == name]


def _ranked(query: str, tools: Mapping[str, PluginTool]) -> list[PluginTool]:
    """A word counts more the rarer it is, and three times as much in a name."""
    scores = dict.fromkeys(tools, 0.0)
    words = {name: (_words(name), _words(tool.description)) for name, tool in tools.items()}
    for word in sorted(_words(query)):
        hits = {
            name: (3 if word in own else 0) + (1 if word in said else 0)
            for name, (own, said) in words.items()
        }
        rarity = math.log(1 + len(tools) / (1 + sum(map(bool, hits.values()))))
        for name, weight in hits.items():
            scores[name] += weight * rarity
    best = sorted(filter(scores.get, scores), key=lambda name: (-scores[name], len(name)))
    return [tools[name] for name in best]


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}


def _text(tool: PluginTool) -> str:
    schema = json.dumps(tool.parameters, ensure_ascii=False, separators=(",", ":"))
    return f"## {tool.name}\n{tool.description}\nArguments: {schema}"
