"""A server's tools, in a form that no provider refuses: one bad schema would fail every request."""

import json
import re
from collections.abc import Sequence
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from mcp import types

from reprise.actors.protocol.plugins import DeclaredTool, Manifest
from reprise.actors.settings.plugins import McpServer
from reprise.actors.settings.rules import is_named
from reprise.actors.text.safe_text import head_and_tail, one_line

_MAX_TOOLS = 2000
_MAX_SCHEMA_CHARS = 64_000
_MAX_TEXT_CHARS = 8000
_MAX_PROBLEMS = 5
# OpenAI refuses all of these at the top of a schema, and Anthropic the first three.
_NOT_ON_TOP = ("oneOf", "anyOf", "allOf", "not", "enum")
_HOLD_NAMED = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalProperties", "contains", "propertyNames"),
    *("oneOf", "anyOf", "allOf", "not", "if", "then", "else"),
)


def make(
    tools: Sequence[types.Tool], instructions: str, server: McpServer, known: Sequence[str] = ()
) -> Manifest:
    """Sorted by name, since a server may list them in any order, and requests are cached.
    `known` are the problems found so far."""
    wanted = {tool.name: tool for tool in tools if is_named(tool.name, server.tools)}
    declared, problems = [], [*known]
    if len(wanted) > _MAX_TOOLS:
        problems.append(f"has {len(wanted):,} tools, and only {_MAX_TOOLS} are offered")
    for setting, patterns in (("tools", server.tools), ("read_only_tools", server.read_only_tools)):
        problems += (
            f"has no tool that {one_line(pattern, 60)!r} in its {setting} setting names; it has "
            + one_line(", ".join(sorted(tool.name for tool in tools)), 300)
            for pattern in patterns
            if pattern != "*" and not any(is_named(tool.name, [pattern]) for tool in tools)
        )
    for name in sorted(wanted)[:_MAX_TOOLS]:
        try:
            declared.append(_declared(wanted[name], server))
        except (ValueError, SchemaError, RecursionError) as error:
            why = one_line(getattr(error, "message", str(error)), 120)
            problems.append(f"has a tool, {one_line(name, 60)}, whose schema cannot be used: {why}")
    if (more := len(problems) - _MAX_PROBLEMS) > 0:
        problems[_MAX_PROBLEMS:] = [f"has {more} more such problems"]
    return Manifest(
        tools=tuple(declared),
        instructions=_shortened(instructions.strip()),
        problems=tuple(problems),
    )


def _declared(tool: types.Tool, server: McpServer) -> DeclaredTool:
    if len(json.dumps(tool.input_schema, allow_nan=False)) > _MAX_SCHEMA_CHARS:
        raise ValueError(f"it is longer than {_MAX_SCHEMA_CHARS:,} characters")
    schema = _modern(tool.input_schema)
    schema.pop("$schema", None)
    Draft202012Validator.check_schema(schema, format_checker=None)
    schema = _resolved(schema, schema)
    description = _shortened(tool.description or tool.title or tool.name)
    if lifted := {key: schema.pop(key) for key in _NOT_ON_TOP if key in schema}:
        description += f"\n\nThe arguments must also satisfy this JSON Schema: {json.dumps(lifted)}"
    is_whole = "properties" in schema and not lifted
    properties = _of_branches(lifted, schema) | schema.get("properties", {})
    return DeclaredTool(
        name=tool.name,
        description=description,
        parameters={**schema, "properties": properties, "type": "object"},
        full_schema=None if is_whole else {**schema, **lifted, "type": "object"},
        read_only=is_named(tool.name, server.read_only_tools),
    )


def _resolved(part: Any, root: dict[str, Any]) -> dict[str, Any]:
    """A part of a schema, with the definition that its `$ref` names written out."""
    if not isinstance(part, dict):
        return {}
    place, _, name = part.get("$ref", "").removeprefix("#/").partition("/")
    found = root.get(place, {}).get(name) if place in ("$defs", "definitions") else None
    if not isinstance(found, dict):
        return part
    return found | {key: one for key, one in part.items() if key != "$ref"}


def _of_branches(lifted: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """The properties that a union's branches name. Some models write only what a schema lists."""
    found: dict[str, list[Any]] = {}
    for branch in (one for key in ("oneOf", "anyOf", "allOf") for one in lifted.get(key, ())):
        for name, one in _resolved(branch, root).get("properties", {}).items():
            if one not in found.setdefault(name, []):
                found[name].append(one)
    return {name: {"anyOf": forms} if forms[1:] else forms[0] for name, forms in found.items()}


def _modern(schema: Any) -> Any:
    """Convert a schema to draft 2020-12, and add the `items` that OpenAI requires."""
    if isinstance(schema, list):
        return [_modern(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: one for key, one in schema.items() if not _is_noise(key, one)}
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], schema.pop("additionalItems", {})
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(pattern := schema.get("pattern"), str) and not _compiles(pattern):
        note = f"It must match the pattern {schema.pop('pattern')}"
        schema["description"] = f"{schema.get('description', '')} {note}".strip()
    if isinstance(keyed := schema.get("patternProperties"), dict) and not all(
        map(_compiles, keyed)
    ):
        note = f"Its keys and values must fit {json.dumps(schema.pop('patternProperties'))}"
        schema["description"] = f"{schema.get('description', '')} {note}".strip()
        schema["additionalProperties"] = True
    kind = schema.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        schema.setdefault("items", {})
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            schema[key] = _modern(value)
        elif key in _HOLD_NAMED and isinstance(value, dict):
            schema[key] = {name: _modern(one) for name, one in value.items()}
    return schema


def _is_noise(key: str, value: Any) -> bool:
    """Generators write these, and draft 2020-12 refuses them. The server still checks the call."""
    if key == "$id":
        return str(value).startswith("#")
    if key == "required" and isinstance(value, bool):
        return True
    if value == []:  # PHP writes an empty object so
        return key in (*_HOLD_NAMED, *_HOLD_SCHEMAS)
    return value is None and key not in ("const", "default")


def _compiles(pattern: str) -> bool:
    """OpenAI refuses a pattern that Python cannot read, such as one with a Unicode property."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _shortened(text: str) -> str:
    return head_and_tail(text, _MAX_TEXT_CHARS, "it is too long")
